"""Telling people's names from a slur. Attacks on one person all hold that name, and so do defences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from detectors.models.adapter import grams_of
from detectors.text.patterns import pattern
from detectors.text.preparation import prepare
from upstander.core.example import Example

# A few characters or words that are set off at the start of a text.
_ADDRESS = pattern(r"\s*+(\p{Han}{2,4}(?=[\s,，:：])|\p{Latin}++(?: \p{Latin}++)?(?=[,:]))")
_LEAST_ADDRESSED, _MOSTLY = 3, 0.8  # texts, and their share of those that hold the words at all
_MOST_ADDRESSES = 50


def names_in(examples: Sequence[Example], language: str) -> set[str]:
    """The parts of the names of those who abused nobody, and of those whom the texts only ever address."""
    abusers = {example.author_name for example in examples if example.abusive}
    others = {name for example in examples if (name := example.author_name) and name not in abusers}
    names = others.union(_addressed([example.text.lower() for example in examples]))
    parts = (part for name in names for part in grams_of(prepare(name, language)).values())
    return {part for part in parts if len(part) > 1}


def _addressed(texts: Sequence[str]) -> Iterator[str]:
    """A slur may open a sentence too, but it also stands inside others."""
    found = Counter(address[1] for text in texts if (address := _ADDRESS.match(text)))
    for name, count in found.most_common(_MOST_ADDRESSES):
        if count >= max(_LEAST_ADDRESSED, _MOSTLY * sum(name in text for text in texts)):
            yield name
