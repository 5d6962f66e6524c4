"""The right answers to the cascade's questions, from a thread's labels."""

import numpy as np

from detectors.models.outputs import Floats
from detectors.research.threads import PRIVATE, LabelledThread
from detectors.roles.cascade import Question
from detectors.roles.conduct import SORTS
from detectors.roles.conversation import Conversation
from upstander.core.incident import ATTACKERS, Role
from upstander.core.policy import ABUSE, Aim


def answers(question: Question, thread: LabelledThread, talk: Conversation) -> Floats:
    """1 or 0 for each row, or NaN where the question does not arise."""
    outside = talk.sort_of(talk.every_target[len(talk.people) :])
    names = [*talk.people, *(SORTS[sort].value for sort in outside)]
    subjects, roles = question.subjects.tolist(), thread.roles
    given: list[bool | None]
    match question.name:
        case "abuse":
            given = [thread.rows[post]["hostility"] >= ABUSE for post in subjects]
        case "aim" | "final_aim":
            assert question.targets is not None
            pairs = [(post, names[target]) for post, target in zip(subjects, question.targets, strict=True)]
            found = {post for post, name in pairs if name == thread.aims[post]}
            # A participant who is not among the candidates is somebody whom we cannot identify.
            aims = [aim if post in found else aim and Aim.YOU for post, aim in enumerate(thread.aims)]
            given = [name == aims[post] if aims[post] else None for post, name in pairs]
        case "incident":
            given = [bool(thread.kinds)]
        case "victim":
            # A victim with no id is whichever of these two the posts are aimed at.
            unknown = max((PRIVATE, Aim.YOU.value), key=thread.aims.count)
            victims = {unknown if victim == PRIVATE else victim for victim in thread.victims}
            given = [names[who] in victims for who in subjects]
        case "provoked":
            given = [
                names[who] in thread.provoked if names[who] in thread.victims else None for who in subjects
            ]
        case "attacking":
            given = [roles.get(names[who]) in ATTACKERS for who in subjects]
        case "defending":
            given = [roles.get(names[who]) == Role.DEFENDER for who in subjects]
        case "leading":
            parts = [roles.get(names[who]) for who in subjects]
            given = [role == Role.HARASSER if role in ATTACKERS else None for role in parts]
        case kind:
            given = [kind in thread.kinds]
    return np.array(given, float)
