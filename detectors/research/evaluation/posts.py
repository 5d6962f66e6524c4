"""Verdicts against the policy's labels. A post that went unscored counts as not flagged."""

from collections.abc import Callable

import numpy as np

from detectors.learning.figures import Figure, f1_of, measure, table
from detectors.research.corpora import Row
from detectors.research.evaluation.bench import Bench, Scored
from detectors.research.evaluation.sections import Section
from upstander.core.policy import ABUSE, SEVERE, VIOLENT, Harm
from upstander.core.post import ScoredPost

LANGUAGES = {"zh": "Chinese", "en": "English"}
_ABUSE_TARGETS = {"zh": 0.68, "en": 0.76}
Question = tuple[Callable[[Row], object], Callable[[ScoredPost], object]]  # of the labels, and of the verdict
_ABUSIVE: Question = (lambda row: row["hostility"] >= ABUSE, lambda post: post.flagged)
_VIOLENT: Question = (
    lambda row: VIOLENT & set(row.get("harms") or ()),
    lambda post: VIOLENT & set(post.harms),
)
_DISTRESS: Question = (lambda row: row.get("distress"), lambda post: post.distress)
_SEVERE: Question = (lambda row: row["hostility"] == SEVERE, lambda post: post.hostility == SEVERE)


def posts(bench: Bench) -> Section:
    section, everything = Section(), {}
    for language, name in LANGUAGES.items():
        real, written = (bench.pooled(language, written=which) for which in (False, True))
        everything[name] = real + written
        section.figures += [
            _f1(f"Clear abuse, real {name} posts", real, _ABUSIVE, _ABUSE_TARGETS[language]),
            _f1(f"Clear abuse, written {name} posts", written, _ABUSIVE),
            _f1(f"Threats and death wishes, {name}", real + written, _VIOLENT, 0.68),
        ]
        truth, _ = _answers(real, _ABUSIVE)
        section.curves[f"Real {name} posts"] = (
            np.array(truth),
            np.array([post.score or 0.0 for _, post in real]),
        )
    section.figures.append(_f1("Distress, written posts", bench.pooled(written=True), _DISTRESS, 0.70))

    questions = {"severe": _SEVERE, **{harm.value: _has(harm) for harm in Harm}}
    rows: list[list[object]] = [
        [name, *(f1_of(True)(*map(np.array, _answers(scored, question))) for scored in everything.values())]
        for name, question in questions.items()
    ]
    referred = (
        float(np.mean(["+" in (post.model or "") for _, post in some])) for some in everything.values()
    )
    rows.append(["share sent to the second stage", *referred])
    section.tables["Harms, F1 on real and written posts"] = table(["", *everything], rows)
    return section


def _has(harm: Harm) -> Question:
    return lambda row: harm in (row.get("harms") or ()), lambda post: harm in post.harms


def _answers(scored: Scored, question: Question) -> tuple[list[bool], list[bool]]:
    return [bool(question[0](row)) for row, _ in scored], [bool(question[1](post)) for _, post in scored]


def _f1(name: str, scored: Scored, question: Question, target: float | None = None) -> Figure:
    threads = [post.thread_id for _, post in scored]
    return measure(f"{name}, F1", f1_of(True), *_answers(scored, question), threads, at_least=target)
