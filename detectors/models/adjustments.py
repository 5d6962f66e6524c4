"""Changing the post models' results by what a team has taught, and by its own terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from detectors.models.adapter import Weights, log_odds
from detectors.models.outputs import Floats
from detectors.models.stages import StageResult
from detectors.models.verdicts import decide
from detectors.text.terms import Found
from upstander.core.policy import VIOLENT
from upstander.core.signals import CERTAIN, Signal, with_abuse

_WITH_ABUSE = [Signal.ABUSE, Signal.HOSTILE]


def adapted(
    results: Sequence[StageResult], texts: Sequence[str], weights: Weights, version: str
) -> list[StageResult]:
    signals = [result.verdict.signals for result in results]
    logits = log_odds(signals)
    logits[:, _WITH_ABUSE] += weights.shifts(texts, signals)[:, None]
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


def with_terms(result: StageResult, found: Found) -> StageResult:
    """A term in a quotation counts only if the models would have flagged an insult in its place."""
    counted = [*found.counted, *(found.quoted if result.verdict.flagged else ())]
    verdict = result.verdict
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
