"""Finding the participants whom a post names."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache

import regex

from detectors.text.characters import HAN, plain, visible
from detectors.text.patterns import pattern
from detectors.text.spelling import zipf
from upstander.core.post import Post, ScoredPost

_HANDLE = pattern(r"@[\w-]+")
_WORD = pattern(r"@?[^\W\p{Han}]+")
_LONGEST_HAN_NAME = 12
SMALL_GROUP = 40  # among more people than this, some are called "love" or "哈哈", so only an @ names anybody
_EVERYDAY_WORD = 5.0  # on the Zipf scale


class Names:
    """Looks each of a post's words up, so that the cost does not grow with the number of participants."""

    def __init__(self, posts: Sequence[Post | ScoredPost]) -> None:
        people = {(post.author_id, post.author_name) for post in posts} | {
            (post.target_id, None) for post in posts
        }
        self._small = len({person for person, _ in people}) <= SMALL_GROUP
        owners = defaultdict(set)
        for person, name in people:
            shown = plain(visible(name)).strip() if name else ""
            spellings = [f"@{plain(person or '')}", f"@{shown}"]
            if self._small:
                bare = (shown, *_WORD.findall(shown)[:1])
                spellings += [word for word in bare if len(word) > 1 and zipf(word) < _EVERYDAY_WORD]
            for spelling in spellings if person else ():
                owners[spelling].add(person)
        self._people = {name: str(*ids) for name, ids in owners.items() if len(ids) == 1 and name != "@"}
        self._han_lengths = sorted(
            {len(n) for n in self._people if HAN.search(n) and len(n) <= _LONGEST_HAN_NAME}
        )
        self._person_called = cache(self._look_up)

    def take_from(self, text: str) -> tuple[str, set[str]]:
        """Plain text without the participants' names, and who they were."""
        named = set()

        def take(word: regex.Match[str]) -> str:
            if person := self._person_called(word[0]):
                named.add(person)
            return "" if person else word[0]

        text = _WORD.sub(take, _HANDLE.sub(take, text))
        for length in reversed(self._han_lengths):
            for piece in sorted({text[i : i + length] for i in range(len(text))} & self._people.keys()):
                if HAN.search(piece):
                    named.add(self._people[piece])
                    text = text.replace(piece, "")
        return text, named

    def _look_up(self, word: str) -> str | None:
        """In a small group, people misspell each other's names."""
        if word in self._people or not self._small or not word.isalpha() or len(word) < 4 or zipf(word) > 4.3:
            return self._people.get(word)
        close = get_close_matches(
            word, [name for name in self._people if name[0] == word[0]], n=1, cutoff=0.8
        )
        return self._people[close[0]] if close else None
