"""Reading a text again without its padding, and with its homophones restored, since both hide abuse."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.special import expit

from detectors.models.model import Model
from detectors.models.outputs import ABUSE, Floats
from detectors.text.homophones import restore_homophones
from detectors.text.patterns import pattern
from upstander.core.signals import AIMS, GRAVE, STANCES

# How far a graver second reading moves the first. A restored word is only a guess: 你哥 is "your brother".
_TRIMMED_WEIGHT, _RESTORED_WEIGHT = 0.85, 0.6
_LEAST_PADDING = 30  # bytes; a few words such as "only joking" are part of what is said
_SUSPECT, _SHARE_OF_WORST = 0.04, 0.15
_CLAUSE = pattern(r"(?:[^。!?,.]|\.(?! ))*+[。!?,. ]*+")


class Rereading:
    def __init__(self, model: Model, texts: Sequence[str]) -> None:
        self._texts = texts
        self._others = [(i, text, _TRIMMED_WEIGHT) for i, text in _trimmed(model, texts)]
        for i, text in enumerate(texts) if model.description.language == "zh" else ():
            if (restored := restore_homophones(text)) != text:
                self._others.append((i, restored, _RESTORED_WEIGHT))

    def logits(self, read: Callable[[Sequence[str]], Floats], chosen: Sequence[int]) -> Floats:
        """What `read` makes of the chosen texts. A second reading can only make one graver."""
        rows = {i: row for row, i in enumerate(chosen)}
        others = [(rows[i], text, weight) for i, text, weight in self._others if i in rows]
        logits = read([*(self._texts[i] for i in chosen), *(text for _, text, _ in others)])
        first = logits[: len(chosen)].copy()
        for (row, _, weight), again in zip(others, logits[len(chosen) :], strict=True):
            moved = weight * again + (1 - weight) * logits[row]
            aims = (moved if moved[ABUSE] > first[row, ABUSE] else first[row])[[*AIMS]]
            first[row] = np.maximum(first[row], moved)
            first[row, AIMS], first[row, STANCES] = aims, logits[row, STANCES]
        return first


def _trimmed(model: Model, texts: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Texts without the harmless sentences before their suspect words, and the harmless clauses after.

    A clause in front may deny or report what follows, and so may anything around a quotation. Those stay.
    """
    divided = {
        i: clauses
        for i, text in enumerate(texts)
        if '"' not in text
        and len(text.encode()) > _LEAST_PADDING
        and len(clauses := [*filter(None, _CLAUSE.findall(text))]) > 1
    }
    if not divided:
        return
    logits = model.logits([clause.strip(" ,.。") for clauses in divided.values() for clause in clauses])
    chances = iter(expit(logits[:, [ABUSE, *GRAVE]].max(1)).tolist())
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
