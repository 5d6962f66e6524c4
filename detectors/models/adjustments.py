"""Changing the post models' results by what a team has taught, and by its own terms."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import expit

from detectors.models.adapter import Span, Weights, digest_of, log_odds
from detectors.models.outputs import Floats
from detectors.models.stages import StageResult
from detectors.models.verdicts import decide
from detectors.text.characters import HAN
from detectors.text.terms import Found
from upstander.core.policy import VIOLENT, Harm
from upstander.core.signals import CERTAIN, Signal, with_abuse

_WITH_ABUSE = [Signal.ABUSE, Signal.HOSTILE]
_OBJECTING = (Signal.DEFEND, Signal.PROTEST)
_LIKELIER = 2  # than abuse, before a post counts as an objection
# What the models read in place of a word that is new to them. They flag swearing even in a report.
_KNOWN: dict[str, dict[Harm | None, str]] = {
    "en": {None: "idiot", Harm.THREAT: "kill you", Harm.DEATH: "kill yourself"},
    "zh": {None: "傻逼", Harm.THREAT: "杀了你", Harm.DEATH: "去死"},
}
Judge = Callable[[str, Sequence[str]], Sequence[StageResult]]  # a language's models alone, on prepared texts
Places = Mapping[Span, Harm | None]  # in order


def reported_words(texts: Sequence[str], weights: Weights, language: str, judge: Judge) -> set[int]:
    """Which texts only report or object to their taught words. People's label for a whole text stands."""
    taught = {
        i: (text, dict.fromkeys(spans))
        for i, text in enumerate(texts)
        if digest_of(text) not in weights.texts and (spans := weights.taught(text))
    }
    return _reports(taught, language, judge)


def reported_terms(applied: Mapping[int, tuple[str, Found | None]], language: str, judge: Judge) -> set[int]:
    """Which texts only report or object to the terms that they hold outside quotations."""
    placed = {i: (text, found.places) for i, (text, found) in applied.items() if found and found.places}
    return _reports(placed, language, judge)


def adapted(
    results: Sequence[StageResult], texts: Sequence[str], weights: Weights, version: str, judge: Judge
) -> list[StageResult]:
    """Results in one language. What was taught never raises the score of a post that only reports it."""
    signals = [result.verdict.signals for result in results]
    logits = log_odds(signals)
    shifts = weights.shifts(texts, signals)
    if raised := np.flatnonzero(shifts > 0).tolist():
        reported = reported_words([texts[i] for i in raised], weights, results[0].verdict.language, judge)
        shifts[[raised[i] for i in reported]] = 0
    logits[:, _WITH_ABUSE] += shifts[:, None]
    chances, changed = expit(logits), list(results)
    for model in {result.verdict.model for result in results}:
        places = [i for i, result in enumerate(results) if result.verdict.model == model]
        first = results[places[0]]
        verdicts = decide(chances[places], first.thresholds, first.verdict.language, f"{model}+{version}")
        for i, verdict in zip(places, verdicts, strict=True):
            window = results[i].window or texts[i][:200] * bool(verdict.flagged)
            if verdict.flagged and not results[i].verdict.flagged:  # the models' own words would mislead
                verdict = replace(verdict, words=weights.telling(texts[i]))
            changed[i] = replace(results[i], verdict=verdict, window=window)
    return changed


def with_terms(result: StageResult, found: Found, *, reported: bool) -> StageResult:
    """A term that is quoted or reported counts only if the post is flagged without it."""
    verdict = result.verdict
    counted = [*(found.counted | found.quoted if verdict.flagged else () if reported else found.counted)]
    if counted:
        harms = {term.harm for term in counted if term.harm}
        severe = () if VIOLENT.isdisjoint(harms) else (Signal.SEVERE, Signal.SEVERE_THREAT)
        signals = with_abuse(verdict.signals, *(Signal[harm.name] for harm in harms), *severe)
        chances: Floats = np.array([signals]) / CERTAIN
        [verdict] = decide(chances, result.thresholds, verdict.language, str(verdict.model))
        verdict = replace(verdict, words=tuple(term.text for term in counted))
    return replace(
        result, verdict=replace(verdict, terms=(*(term.text for term in counted), *found.harmless))
    )


def _reports(placed: Mapping[int, tuple[str, Places]], language: str, judge: Judge) -> set[int]:
    """Those that are not flagged with known abuse in these places, and that quote it or object."""
    asked: dict[str, dict[int, str]] = defaultdict(dict)
    for i, (text, places) in placed.items():
        english = _with_known(text, places, "en")
        if language == "zh" and HAN.search(english):
            asked["zh"][i] = _with_known(text, places, "zh")
        else:  # also a Chinese word in an English sentence
            asked["en"][i] = english
    return {
        i
        for reader, texts in asked.items()
        for i, result in zip(texts, judge(reader, [*texts.values()]), strict=True)
        if not result.verdict.flagged and (_objects(result) or _all_quoted(*placed[i]))
    }


def _with_known(text: str, places: Places, language: str) -> str:
    known, pieces, position = _KNOWN[language], [], 0
    for (start, end), harm in places.items():
        word = known.get(harm, known[None])
        if language == "en":  # Chinese is prepared with no spaces around it
            word = " " * text[start - 1 : start].isalnum() + word + " " * text[end : end + 1].isalnum()
        pieces += [text[position:start], word]
        position = end
    return "".join([*pieces, text[position:]])


def _objects(result: StageResult) -> bool:
    """Whether its author defends somebody or protests. Else a sly attack that the models miss would pass."""
    signals = result.verdict.signals
    least = np.maximum(result.thresholds * CERTAIN, _LIKELIER * signals[Signal.ABUSE])
    return any(signals[signal] >= least[signal] for signal in _OBJECTING)


def _all_quoted(text: str, places: Places) -> bool:
    """Each must have an odd number of quotation marks before it, so an even number since the last."""
    first, *others = (text.count('"', *pair) % 2 for pair in pairwise([0, *(start for start, _ in places)]))
    return bool(first) and not any(others)
