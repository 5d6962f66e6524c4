"""Reading the AMiCA corpus's BRAT files: NAME.txt and NAME.ann for each conversation."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from upstander.core.errors import UpstanderError
from upstander.core.incident import Role

_ROLES = {
    "Harasser": Role.HARASSER,
    "Victim": Role.VICTIM,
    "Bystander_defender": Role.DEFENDER,
    "Bystander_assistant": Role.ASSISTANT,
}
_POST = re.compile(r"(?<![^\r\n])\ufeff?(¶)[ \t]*([^\r\n]*)")
_SPAN = re.compile(r"T\d+\t(\S+) (\d+) \d+(?:;\d+ \d+)*\t")
_ROLE_LABEL = re.compile(r"[12]_(.+)")  # the digit is harmfulness, which the paper ignores


def read_amica(folder: Path) -> list[dict[str, Any]]:
    """A row for each post. One with any of the four roles has `label` 1, as in the paper."""
    if not (notes := sorted(folder.rglob("*.ann"))):
        raise UpstanderError(f"{folder} has no BRAT files (NAME.txt with NAME.ann)")
    return [
        row for path in notes for row in _conversation(path, str(path.relative_to(folder).with_suffix("")))
    ]


def _conversation(notes: Path, name: str) -> Iterator[dict[str, Any]]:
    marks = _read(notes).removeprefix("\ufeff")
    raw = _read(notes.with_suffix(".txt"))
    # Offsets count the characters as annotated, but saving on Windows may since have added some.
    faults = []
    for text in dict.fromkeys((raw, raw.removeprefix("\ufeff").replace("\r\n", "\n"))):
        posts = list(_POST.finditer(text))
        try:
            roles = _roles(marks, [post.start(1) for post in posts])
        except ValueError as fault:
            faults.append(fault)
            continue
        for number, post in enumerate(posts):
            if words := post[2].strip():
                row = {"id": f"{name}-{number}", "thread_id": name, "text": words}
                yield row | {"label": int(number in roles), "role": roles.get(number)}
        return
    raise UpstanderError(f"{notes}, {faults[0]}")


def _roles(marks: str, starts: list[int]) -> dict[int, Role]:
    """By the post's number."""
    roles: dict[int, Role] = {}
    for place, line in enumerate(re.split(r"\r\n?|\n", marks), 1):
        if not line.startswith("T"):
            continue  # blank, or one of BRAT's notes, attributes and relations
        if not (span := _SPAN.match(line)):
            raise ValueError(f"line {place}: expected T<number>, a tab, a label, two offsets and a tab")
        if not (label := _ROLE_LABEL.fullmatch(span[1])):
            continue  # a category, such as Threat_Blackmail
        if label[1] not in _ROLES:
            raise ValueError(f"line {place}: {span[1]} is not one of the roles {', '.join(_ROLES)}")
        number = bisect_right(starts, int(span[2])) - 1
        if number < 0 or starts[number] != int(span[2]):
            raise ValueError(f"line {place}: there is no post's ¶ at offset {span[2]} of the .txt file")
        if roles.setdefault(number, _ROLES[label[1]]) != _ROLES[label[1]]:
            raise ValueError(f"line {place}: the post at offset {span[2]} has two different roles")
    return roles


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8")
    except OSError as error:
        raise UpstanderError(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UpstanderError(f"{path} is not UTF-8 at byte {error.start}; save it as UTF-8") from None
