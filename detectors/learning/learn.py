"""Learning an adapter from a team's examples, and trying it on examples that it has not seen."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np
from scipy.stats import binom

from detectors import examples as bundled
from detectors.detector import Detector
from detectors.learning.figures import f1_of
from detectors.learning.fitting import Case, fit, margins
from detectors.models.adapter import Adapter, Weights
from detectors.models.outputs import ABUSE
from upstander.core.example import Example, Trial

_FOLDS = 5
_REMINDERS, _CHECKS = 3000, 1000  # bundled examples in each language: to keep scores on, and to check by
_REMINDER_WEIGHT, _INFERRED_WEIGHT = 0.5, 0.4
_SIGNIFICANT, _MOST_FORGOTTEN = 0.05, 0.02


def learn(detector: Detector, examples: Sequence[Example]) -> tuple[Adapter | None, Trial]:
    """It goes on from the detector's own adapter. Each example is held back from one of several fits."""
    start, plain = detector.adapter or Adapter(), detector.with_adapter(None)
    cases = _cases(plain, examples)
    languages, right_before, right_after, changes = dict(start.languages), list[bool](), list[bool](), [0.0]
    for language, pairs in cases.items():
        if not (judged := [(case, fold) for case, fold in pairs if case.abusive is not None]):
            continue
        weights, some = start.languages.get(language, Weights()), [case for case, _ in judged]
        reminders = [case for case, _ in pairs if case.abusive is None] + _bundled(
            plain, language, learnt=True
        )
        for fold in range(_FOLDS):
            held = [case for case, number in judged if number == fold]
            right_before += _right(held, weights)
            right_after += (
                _right(held, fit([c for c, n in judged if n != fold] + reminders, weights)) if held else []
            )
        if not all(_right(some, weights)):
            languages[language] = fit(some + reminders, weights)
            checks = _bundled(plain, language, learnt=False)
            changes.append(_f1(checks, languages[language]) - _f1(checks, weights))

    before, after = np.array(right_before, bool), np.array(right_after, bool)
    fixed, broken, change = int((after & ~before).sum()), int((before & ~after).sum()), round(min(changes), 3)
    judged_count = sum(example.abusive is not None for example in examples)
    trial = Trial(
        verdict="too_close",
        examples=len(before),
        unread=judged_count - len(before),
        wrong_before=int((~before).sum()),
        fixed=fixed,
        broken=broken,
        general_change=change,
    )
    if languages == start.languages:
        return None, trial.model_copy(update={"verdict": "nothing"})
    if _surely_more(broken, fixed) or change < -_MOST_FORGOTTEN:
        trial = trial.model_copy(update={"verdict": "worse"})
    elif _surely_more(fixed, broken):
        trial = trial.model_copy(update={"verdict": "better"})
    return Adapter(languages=languages), trial


def _cases(detector: Detector, examples: Sequence[Example]) -> dict[str, list[tuple[Case, int]]]:
    """By language, each with its fold. A thread is in one fold, and so is a repeated text."""
    found, folds = defaultdict(list), dict[str, int]()
    for example, (language, result) in zip(
        examples, detector.read([(e.text, e.language) for e in examples]), strict=True
    ):
        if language:
            weight = (
                _REMINDER_WEIGHT if example.abusive is None else 1.0 if example.explicit else _INFERRED_WEIGHT
            )
            explicit = example.explicit and example.abusive is not None
            case = Case(
                result.text,
                result.verdict.signals,
                result.thresholds[ABUSE],
                example.abusive,
                weight,
                explicit,
            )
            fold = folds.setdefault(
                result.text, zlib.crc32((example.thread or result.text).encode()) % _FOLDS
            )
            found[language].append((case, fold))
    if len({fold for pairs in found.values() for _, fold in pairs}) == 1:  # they are all one thread
        return (
            _cases(detector, [replace(e, thread=None) for e in examples])
            if any(e.thread for e in examples)
            else found
        )
    return found


def _bundled(detector: Detector, language: str, *, learnt: bool) -> list[Case]:
    rows = [
        row for row in bundled.written(language, "train" if learnt else "dev") if row["label"] is not None
    ]
    rows = Random(0).sample(rows, min(len(rows), _REMINDERS if learnt else _CHECKS))
    examples = [Example(row["text"], None if learnt else bool(row["label"]), language) for row in rows]
    return [case for case, _ in _cases(detector, examples).get(language, ())]


def _right(cases: Sequence[Case], weights: Weights) -> list[bool]:
    return list((margins(cases, weights) >= 0) == np.array([case.abusive for case in cases], bool))


def _f1(cases: Sequence[Case], weights: Weights) -> float:
    return f1_of(True)(np.array([case.abusive for case in cases]), margins(cases, weights) >= 0)


def _surely_more(these: int, those: int) -> bool:
    """By a one-sided sign test."""
    return bool(these > those and binom.sf(these - 1, these + those, 0.5) < _SIGNIFICANT)
