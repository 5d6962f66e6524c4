"""Choosing how a set of posts is cast into roles."""

from collections.abc import Collection, Sequence

from detectors.roles.attacks import Attack
from detectors.roles.chat import ChatModel, cast_chat, is_chat
from detectors.roles.remarks import Remark
from detectors.roles.replies import Casting, cast_replies


def cast(
    remarks: Sequence[Remark], attacks: Sequence[Attack], targets: Collection[str], chat: ChatModel | None
) -> Casting:
    return cast_chat(remarks, chat) if chat and is_chat(remarks) else cast_replies(remarks, attacks, targets)
