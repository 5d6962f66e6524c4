"""The words that drove a score, found by asking the model what it makes of the text without each."""

from collections.abc import Sequence
from functools import partial

from detectors.models.cache import BatchCache
from detectors.models.model import Model
from detectors.models.outputs import ABUSE
from detectors.text.words import split

MOST_WORDS = 3
_LONGEST = 40  # characters
_LEAST_SHARE = 0.25  # of the strongest word's effect
_REMEMBERED_WORDS = 100_000


class Attribution:
    """Trying every word would cost the square of the length, so only the worst on their own are tried."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._alone = partial(BatchCache[str, float](_REMEMBERED_WORDS).get_many, work_out=self._logits)

    def words(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        """For each prepared text, the words whose removal lowers the score most, strongest first."""
        pieces = [split(text, self._model.description.language) for text in texts]
        words = [[word for word in dict.fromkeys(row) if any(map(str.isalnum, word))] for row in pieces]
        everyone = list({word: None for row in words for word in row})
        alone = dict(zip(everyone, self._alone(everyone), strict=True))
        suspects = [sorted(row, key=lambda word: -alone[word])[:MOST_WORDS] for row in words]
        # Every occurrence goes at once, or a repeated insult would seem to matter to nothing.
        variants = [
            "".join(piece for piece in row if piece != removed)
            for row, candidates in zip(pieces, suspects, strict=True)
            for removed in [None, *candidates]
        ]
        logits = iter(self._logits(variants))
        results = []
        for candidates in suspects:
            whole = next(logits)
            drops = sorted(((whole - next(logits), word) for word in candidates), key=lambda drop: -drop[0])
            strong = [word for drop, word in drops[1:] if drop > max(0, _LEAST_SHARE * drops[0][0])]
            results.append(tuple(word[:_LONGEST] for word in (drops[0][1], *strong)) if drops else ())
        return results

    def _logits(self, texts: list[str]) -> list[float]:
        return list(self._model.logits(texts)[:, ABUSE].tolist())
