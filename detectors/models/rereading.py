"""Reading a text again without its padding, and with its homophones restored, since both hide abuse."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from detectors.models.homophones import Homophones
from detectors.models.model import Model
from detectors.models.outputs import ABUSE, Floats
from detectors.text.patterns import pattern
from detectors.text.words import split
from upstander.core.signals import AIMS, GRAVE, STANCES

_TRIMMED_DISCOUNT = 0.15  # log-odds; out of its context, any suspect sentence looks a little worse
_LEAST_PADDING = 30  # bytes; a few words such as "only joking" are part of what is said
_HARMLESS, _SUSPECT, _SHARE_OF_WORST = 0.03, 0.02, 0.25
_CUTS = slice(-11, None)  # before each of the last words
_SHORTEST_RUN_ON = 4  # characters
_WORSE, _MUCH_WORSE, _LIKELY = 0.15, 1.0, -1.0  # log-odds
_HARMFUL = [ABUSE, *GRAVE]
_CLAUSE = pattern(r"(?:[^。!?,.]|\.(?! ))*+[。!?,. ]*+")
Read = Callable[[Sequence[str]], Floats]


class _Other(NamedTuple):
    row: int
    text: str
    weight: float = 1.0  # against the first reading
    discount: float = 0.0


class Rereading:
    def __init__(
        self, model: Model, texts: Sequence[str], logits: Floats, read: Read, homophones: Homophones | None
    ) -> None:
        """`logits` are what `read` gave the texts. Even padded, an attack scores above the most harmless."""
        self._texts = texts
        doubted = {i: texts[i] for i in np.flatnonzero(_worst(logits) >= _HARMLESS).tolist()}
        trimmed, chinese = dict(_trimmed(model, doubted)), model.description.language == "zh"
        shortest = _without_run_on(model, trimmed) if chinese else ()
        self._others = [
            _Other(i, text, discount=_TRIMMED_DISCOUNT) for i, text in (*trimmed.items(), *shortest)
        ]
        for restored in homophones.restore(texts) if homophones else ():
            self._others.append(_Other(restored.place, restored.text, weight=restored.confidence))
        again = read([other.text for other in self._others]) if self._others else logits[:0]
        rises = (again - logits[[other.row for other in self._others]])[:, _HARMFUL].max(1)
        self._rises = rises * [other.weight for other in self._others]
        self.logits = _revised(logits, self._others, again)

    def second_opinions(self, chosen: Sequence[int], read: Read) -> Floats:
        """A costlier model's logits for some texts. It reads again only what the first found worse for it."""
        logits, rows = read([self._texts[i] for i in chosen]), {i: row for row, i in enumerate(chosen)}
        others = [
            other._replace(row=rows[other.row])
            for other, rise in zip(self._others, self._rises, strict=True)
            if other.row in rows and rise >= (_MUCH_WORSE if logits[rows[other.row], ABUSE] > 0 else _WORSE)
        ]
        return _revised(logits, others, read([other.text for other in others])) if others else logits


def _revised(logits: Floats, others: Sequence[_Other], second: Floats) -> Floats:
    """The logits after their second readings. None becomes milder."""
    revised = logits.copy()
    for (row, _, weight, discount), again in zip(others, second, strict=True):
        moved = weight * again + (1 - weight) * logits[row]
        aims = (moved if moved[ABUSE] - discount > revised[row, ABUSE] else revised[row])[[*AIMS]]
        revised[row] = np.maximum(revised[row], moved - discount)
        revised[row, AIMS], revised[row, STANCES] = aims, logits[row, STANCES]
    return revised


def _worst(logits: Floats) -> Floats:
    return np.asarray(expit(logits[:, _HARMFUL].max(1)))


def _trimmed(model: Model, texts: Mapping[int, str]) -> Iterator[tuple[int, str]]:
    """Texts without the harmless sentences before their suspect words, and the harmless clauses after.

    A clause in front may deny or report what follows, and so may anything around a quotation. Those stay.
    """
    divided = {
        i: clauses
        for i, text in texts.items()
        if '"' not in text and len(text.encode()) > _LEAST_PADDING and len(clauses := _clauses(text)) > 1
    }
    if not divided:
        return
    logits = model.logits([clause.strip(" ,.。") for clauses in divided.values() for clause in clauses])
    chances = iter(_worst(logits).tolist())
    for i, clauses in divided.items():
        own = [next(chances) for _ in clauses]
        least = max(_SUSPECT, _SHARE_OF_WORST * max(own))
        if suspect := [n for n, chance in enumerate(own) if chance >= least]:
            start = suspect[0]
            while start and clauses[start - 1].rstrip().endswith(","):
                start -= 1
            kept = "".join(clauses[start : suspect[-1] + 1]).strip(" ,.。")
            if len(texts[i].encode()) - len(kept.encode()) >= _LEAST_PADDING:
                yield i, kept


def _without_run_on(model: Model, texts: Mapping[int, str]) -> Iterator[tuple[int, str]]:
    """Chinese padding needs no mark before it. This cuts a last clause where it is much worse than whole."""
    readings = {}
    for i, text in texts.items():
        last = _clauses(text)[-1]
        beginnings = [*accumulate(split(last, "zh"))][_CUTS] if len(last) > _SHORTEST_RUN_ON + 1 else []
        if cut := [each for each in beginnings if 1 < len(each) <= len(last) - _SHORTEST_RUN_ON]:
            readings[i] = [last, *cut]
    scores = iter(model.logits([text for some in readings.values() for text in some])[:, ABUSE].tolist())
    for i, (last, *cut) in readings.items():
        whole, (score, worst) = next(scores), max((next(scores), text) for text in cut)
        if score >= max(whole + _MUCH_WORSE, _LIKELY):
            yield i, texts[i].removesuffix(last) + worst


def _clauses(text: str) -> list[str]:
    return [*filter(None, _CLAUSE.findall(text))] or [""]
