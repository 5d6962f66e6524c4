"""The words that drove a score, found by asking the model what it makes of the text without each."""

from collections.abc import Sequence

from detectors.models.description import ABUSE
from detectors.models.model import Model
from detectors.text.words import split

MOST_WORDS = 5
_LEAST_SHARE = 0.25  # of the strongest word's effect


def driving_words(model: Model, texts: Sequence[str]) -> list[tuple[str, ...]]:
    """For each prepared text, the words whose removal lowers the score most, strongest first."""
    pieces = [split(text, model.description.language) for text in texts]
    words = [[word for word in dict.fromkeys(row) if any(map(str.isalnum, word))] for row in pieces]
    # Every occurrence goes at once, or a repeated insult would seem to matter to nothing.
    variants = [
        "".join(piece for piece in row if piece != removed)
        for row, candidates in zip(pieces, words, strict=True)
        for removed in [None, *candidates]
    ]
    logits = iter(model.logits(variants)[:, ABUSE])
    results = []
    for candidates in words:
        whole = next(logits)
        drops = sorted(((whole - next(logits), word) for word in candidates), key=lambda drop: -drop[0])
        strong = [word for drop, word in drops[1:MOST_WORDS] if drop > max(0, _LEAST_SHARE * drops[0][0])]
        results.append((drops[0][1], *strong) if drops else ())
    return results
