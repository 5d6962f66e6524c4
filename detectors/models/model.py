"""A trained classifier as its callers see it: prepared text in, logits out, whatever runs the network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex
from tokenizers import Tokenizer
from tokenizers.models import WordPiece

from detectors.models.description import Description
from detectors.models.outputs import OUTPUTS, Engine, Floats
from detectors.models.tokenizing import encoder_of
from detectors.models.words import cut_into_words
from upstander.core.errors import UpstanderError

_CHUNK = 4096  # texts; a batch of the longest posts has a quarter of a million windows
_PUNCTUATION = regex.compile(r"\p{P}+")


@dataclass
class Model:
    description: Description
    tokenizer: Tokenizer
    engine: Engine

    def __post_init__(self) -> None:
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self._by_character = isinstance(self.tokenizer.model, WordPiece)
        if self.description.architecture.words:
            self.tokenizer = cut_into_words(self.tokenizer, self.description.language)
        self._encode = encoder_of(self.tokenizer)

    def windows(self, text: str) -> list[str]:
        """The text whole if it fits, else overlapping half-size windows, where a short insult stands out."""
        room = (window := self.description.architecture.window) - 2
        if len(text if self._by_character else text.encode()) < room:  # no token is shorter
            return [text]
        if len(self._encode([text])[0]) <= window:
            return [text]
        offsets = self.tokenizer.encode(text, add_special_tokens=False).offsets
        size = room // 2
        starts = [*range(0, len(offsets) - size, size * 2 // 3), len(offsets) - size]
        # The last words get a window to themselves too: a parting shot is the usual way to end a long post.
        spans = [*((start, start + size) for start in starts), (len(offsets) - size // 3, len(offsets))]
        return [text[offsets[start][0] : offsets[end - 1][1]] for start, end in spans]

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        architecture = self.description.architecture
        if not architecture.punctuation:
            texts = [_PUNCTUATION.sub(lambda mark: "" if mark[0] == "'" else " ", text) for text in texts]
        rows, window = self._encode(texts), architecture.window
        return [row if len(row) <= window else [*row[: window - 1], row[-1]] for row in rows]

    def raw_logits(self, texts: Sequence[str]) -> Floats:
        return self.run(texts)[:, :OUTPUTS]

    def logits(self, texts: Sequence[str]) -> Floats:
        """Calibrated log-odds, a column for each Signal."""
        return self.calibrated(self.raw_logits(texts))

    def calibrated(self, raw_logits: Floats) -> Floats:
        scales, shifts = np.array([(c.scale, c.shift) for c in self.description.calibrations()]).T
        return np.asarray(raw_logits * scales + shifts)

    def features(self, texts: Sequence[str]) -> Floats:
        return self.run(texts)[:, OUTPUTS:]

    def run(self, texts: Sequence[str]) -> Floats:
        """Each text's raw logits, followed by its features."""
        chunks = [texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK)] or [[""]]
        results = np.concatenate([self.engine(self.tokens(chunk)) for chunk in chunks])[: len(texts)]
        if not np.isfinite(results).all():
            raise UpstanderError(f"The model {self.description.version} gave a score that is not a number")
        return results
