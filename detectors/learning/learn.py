"""Learning an adapter from a team's examples, and trying it on examples that it has not seen."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import numpy as np
from scipy.stats import binom

from detectors import examples as bundled
from detectors.detector import Detector
from detectors.learning.figures import Array, f1_of
from detectors.learning.fitting import Case, fit, margins
from detectors.learning.names import names_in
from detectors.models.adapter import Adapter, Weights
from detectors.models.adjustments import reported_words
from detectors.models.outputs import ABUSE
from upstander.core.example import Example, Trial
from upstander.core.signals import CERTAIN

_FOLDS, _SHOWN_WORDS = 5, 12
_REMINDERS, _CHECKS = 3000, 1000  # bundled examples in each language: to keep scores on, and to check by
_INFERRED_WEIGHT = 0.4
_CAUTIONS = (0.2, 0.6, 1.8, 5.4)  # tried in turn, until the checks show that little is forgotten
_AFFORDABLE, _MOST_FORGOTTEN = 0.01, 0.02  # in F1 on the checks
# Shares of the checks whose flag may change. Examples that are mostly errors cannot show what that breaks.
_MOST_MOVED, _MOST_MOVED_BY_ERRORS, _NARROW = 0.06, 0.025, 0.01
_SIGNIFICANT = 0.05
# Median scores that suggest swapped labels. The models' true errors mostly lie nearer to the threshold.
_PLAINLY_HARMLESS, _PLAINLY_ABUSIVE, _LEAST_OF_EACH = 0.15, 0.65, 3
Folded = list[tuple[Case, int]]


@dataclass(frozen=True)
class _Lesson:
    """What came of one language's examples."""

    weights: Weights | None  # None if it learnt nothing
    fixed: list[str]  # texts that were held back
    broken: list[str]
    general_change: float = 0.0
    untested: bool = False  # it changes much, and had few right answers to break


def learn(detector: Detector, examples: Sequence[Example]) -> tuple[Adapter | None, Trial]:
    """It goes on from the detector's own adapter. Each example is held back from one of several fits."""
    start, plain = detector.adapter or Adapter(), detector.with_adapter(None)
    lessons, right = {}, list[bool]()
    for language, pairs in _cases(plain, examples).items():
        weights = start.languages.get(language, Weights())
        judged = [case for case, _ in pairs if case.abusive is not None]
        right += (some := _right(plain, language, judged, weights)).tolist()
        if not some.all():
            lessons[language] = _lesson(plain, language, pairs, weights, names_in(examples, language))

    fixed = [text for lesson in lessons.values() for text in lesson.fixed]
    broken = [text for lesson in lessons.values() for text in lesson.broken]
    change = min((lesson.general_change for lesson in lessons.values()), default=0.0)
    learnt = {language: lesson.weights for language, lesson in lessons.items() if lesson.weights}
    trial = Trial(
        verdict="too_close",
        examples=len(right),
        unread=sum(example.abusive is not None for example in examples) - len(right),
        wrong_before=right.count(False),
        fixed=len(fixed),
        broken=len(broken),
        general_change=round(change, 3) or 0.0,
    )
    if not learnt:
        return None, trial.model_copy(update={"verdict": "nothing"})
    if _surely_more(broken, fixed) or change < -_MOST_FORGOTTEN:
        trial = trial.model_copy(update={"verdict": "worse"})
    elif _surely_more(fixed, broken) and not any(lesson.untested for lesson in lessons.values()):
        trial = trial.model_copy(update={"verdict": "better"})
    return Adapter(languages=start.languages | learnt), trial


def taught_words(detector: Detector, adapter: Adapter, examples: Sequence[Example]) -> list[str]:
    """The words of the abusive examples that now count most against a post, commonest first."""
    words = Counter(
        word
        for language, pairs in _cases(detector.with_adapter(None), examples).items()
        for case, _ in pairs
        if case.abusive and language in adapter.languages
        for word in adapter.languages[language].telling(case.text)
    )
    return [word for word, _ in words.most_common(_SHOWN_WORDS)]


def look_swapped(detector: Detector, examples: Sequence[Example]) -> bool:
    """Whether most examples labelled abusive are plainly harmless to the models, and the reverse."""
    cases = [case for pairs in _cases(detector.with_adapter(None), examples).values() for case, _ in pairs]
    abusive, harmless = (
        [case.signals[ABUSE] / CERTAIN for case in cases if case.abusive == label] for label in (True, False)
    )
    return min(len(abusive), len(harmless)) >= _LEAST_OF_EACH and bool(
        np.median(abusive) <= _PLAINLY_HARMLESS and np.median(harmless) >= _PLAINLY_ABUSIVE
    )


def _lesson(detector: Detector, language: str, pairs: Folded, start: Weights, names: set[str]) -> _Lesson:
    judged = [case for case, _ in pairs if case.abusive is not None]
    reminders = [case for case, _ in pairs if case.abusive is None]
    reminders += _bundled(detector, language, learnt=True)
    checks = _bundled(detector, language, learnt=False)
    flagged, right = partial(_flagged, detector, language), partial(_right, detector, language)
    truth, flags = np.array([case.abusive for case in checks]), flagged(checks, start)
    wrong = ~right(judged, start)
    mostly_errors = wrong.mean() > 0.5
    for caution in _CAUTIONS:
        weights = fit(judged + reminders, start, caution, names)
        now = flagged(checks, weights)
        change, moved = f1_of(True)(truth, now) - f1_of(True)(truth, flags), (now != flags).mean()
        if change >= -_AFFORDABLE and moved <= (_MOST_MOVED_BY_ERRORS if mostly_errors else _MOST_MOVED):
            break
    if not (wrong & right(judged, weights)).any():
        return _Lesson(None, [], [])

    fixed, broken = list[str](), list[str]()
    for fold in range(_FOLDS):
        if held := [case for case, number in pairs if number == fold and case.abusive is not None]:
            rest = [case for case, number in pairs if number != fold and case.abusive is not None]
            tried = fit(rest + reminders, start, caution, names)
            for case, before, after in zip(held, right(held, start), right(held, tried), strict=True):
                if before != after:
                    (fixed if after else broken).append(case.text)
    return _Lesson(weights, fixed, broken, change, bool(mostly_errors and moved > _NARROW))


def _cases(detector: Detector, examples: Sequence[Example]) -> dict[str, Folded]:
    """By language, each with its fold. A thread is in one fold, and so is a repeated text."""
    found, folds = defaultdict(list), dict[str, int]()
    results = detector.read([(example.text, example.language) for example in examples])
    for example, (language, result) in zip(examples, results, strict=True):
        if language:
            judged = example.abusive is not None
            case = Case(
                result.text,
                result.verdict.signals,
                result.thresholds[ABUSE],
                example.abusive,
                _INFERRED_WEIGHT if judged and not example.explicit else 1.0,
                judged and example.explicit,
            )
            fold = zlib.crc32((example.thread or result.text).encode()) % _FOLDS
            found[language].append((case, folds.setdefault(result.text, fold)))
    used = {fold for pairs in found.values() for case, fold in pairs if case.abusive is not None}
    if len(used) == 1 and any(example.thread for example in examples):  # nothing would be left to learn from
        return _cases(detector, [replace(example, thread=None) for example in examples])
    return found


def _bundled(detector: Detector, language: str, *, learnt: bool) -> list[Case]:
    rows = [
        row for row in bundled.written(language, "train" if learnt else "dev") if row["label"] is not None
    ]
    rows = Random(0).sample(rows, min(len(rows), _REMINDERS if learnt else _CHECKS))
    examples = [Example(row["text"], None if learnt else bool(row["label"]), language) for row in rows]
    return [case for case, _ in _cases(detector, examples).get(language, ())]


def _flagged(detector: Detector, language: str, cases: Sequence[Case], weights: Weights) -> Array:
    """The flags that a detector with these weights would give."""
    flags = margins(cases, weights) >= 0
    new = np.flatnonzero(flags & (margins(cases, Weights()) < 0))
    reported = reported_words([cases[i].text for i in new.tolist()], weights, language, detector.unadjusted)
    flags[new[[*reported]]] = False
    return flags


def _right(detector: Detector, language: str, cases: Sequence[Case], weights: Weights) -> Array:
    labels = np.array([case.abusive for case in cases], bool)
    return np.asarray(_flagged(detector, language, cases, weights) == labels)


def _surely_more(these: Sequence[str], those: Sequence[str]) -> bool:
    """By a one-sided sign test, in which a repeated text counts once."""
    more, fewer = len(set(these)), len(set(those))
    return bool(more > fewer and binom.sf(more - 1, more + fewer, 0.5) < _SIGNIFICANT)
