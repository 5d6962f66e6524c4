"""Fitting the group-chat model."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from detectors.roles.chat import ChatModel, Question, is_chat
from detectors.roles.conduct import conduct
from detectors.roles.remarks import Remark
from upstander.incident import ATTACKERS, Role

# With so few chats to learn from, each question gets only the measures that bear on it, and small weights.
_VICTIM = ("victim", "plea", "says_i", "asks", "named", "named_in_attacks", "posts", "spoke_early")
_BULLYING = (
    *("harasser", "assistant", "defender", "support", "score", "attacks", "attacked_early"),
    *("says_we", "says_he_or_she", "says_you_all", "laughs", "denies"),
)
_LEADING = (
    "harasser",
    "assistant",
    "score",
    "posts",
    "attacks",
    "spoke_early",
    "attacked_early",
    "named",
    "attacks_by_name",
)
_REGULARISATION = 0.03
Person = tuple[Role, dict[str, float]]


def fit_chat(chats: Iterable[tuple[Sequence[Remark], Mapping[str, Role]]]) -> ChatModel | None:
    people: list[Person] = []
    for remarks, roles in chats:
        # An incident is reported while its chat is still going on, so beginnings are examples too.
        for part in filter(is_chat, (remarks[: len(remarks) * quarters // 4] for quarters in (1, 2, 3, 4))):
            present, measures = conduct(part)
            for i, person in enumerate(present):
                people.append(
                    (
                        roles.get(person, Role.BYSTANDER),
                        {name: values[i] for name, values in measures.items()},
                    )
                )
    if not people:
        return None
    return ChatModel(
        victim=_fit(people, _VICTIM, {Role.VICTIM}, among=set(Role)),
        bullying=_fit(people, _BULLYING, ATTACKERS, among={*ATTACKERS, Role.DEFENDER}),
        leading=_fit(people, _LEADING, {Role.HARASSER}, among=ATTACKERS),
    )


def _fit(
    people: list[Person], names: Sequence[str], yes: Collection[Role], *, among: Collection[Role]
) -> Question:
    rows = np.array([[measures[name] for name in names] for role, measures in people if role in among])
    spread = rows.std(0) + 1e-9
    fitted = LogisticRegression(C=_REGULARISATION).fit(
        rows / spread, [role in yes for role, _ in people if role in among]
    )
    weights = (fitted.coef_[0] / spread).round(4).tolist()
    return Question(weights=dict(zip(names, weights, strict=True)), bias=round(fitted.intercept_[0], 4))
