"""Separating English words that were run together, as in hashtags, handles and links."""

from functools import cache, lru_cache

from detectors.text.patterns import pattern
from detectors.text.slang import SLANG
from detectors.text.spelling import KNOWN, common_words, zipf

_RUN = pattern(r"(?<![a-z0-9'])[a-z]{5,}+(?![0-9])")
_CHAIN = pattern(r"(?<![a-z'])[a-z']++(?:(?:_++[a-z']++)++|(?:[./+][a-z']++){2,}+|(?:-[a-z']++){3,}+)")
_PIECE = pattern(r"[A-Z]?[a-z']++|[A-Z]+(?![a-z])|[0-9]++|\p{Han}++")
_WORD_COST, _STRAY_LETTER_COST = 9.0, 10.0  # on the Zipf scale, where 9 is certainty
_LISTED = 1.3
_CLAUSE_WORDS = frozenset({"you", "u", "your", "yourself", "myself", "go", "off", "up"})
_LONGEST_CACHED = 64


def separate(text: str) -> str:
    """Lower-case text with spaces between the words of "killyourself" and "kill_yourself"."""
    if pattern(r"[a-z][_./+-]+[a-z]").search(text):
        text = _CHAIN.sub(lambda chain: pattern(r"[_./+-]+").sub(" ", chain[0]), text)
    if all(_separate_run(run) == run for run in _RUN.findall(text)):
        return text
    return _RUN.sub(lambda run: _separate_run(run[0]), text)


def words_in(name: str) -> list[str]:
    """The lower-case words of a name such as KillYourself, kill_yourself or killyourself."""
    return [word for piece in _PIECE.findall(name) for word in _separate_run(piece.lower()).split()]


def _separate_run(run: str) -> str:
    return _split_remembered(run) if len(run) <= _LONGEST_CACHED else _split(run)


def _split(run: str) -> str:
    """The likeliest words in a run of letters, or the run itself if it is a word or is not made of words."""
    if len(run) < 5 or zipf(run) >= KNOWN or not run.strip("ah"):
        return run
    costs = _costs()
    best = [i * _STRAY_LETTER_COST + 1 for i in range(len(run) + 1)]
    best[0], starts = 0, [0] * len(best)
    for start in range(len(run)):
        if (total := best[start] + _STRAY_LETTER_COST) < best[start + 1]:
            best[start + 1], starts[start + 1] = total, start
        for end in range(start + 1, len(run) + 1):
            if (cost := costs.get(run[start:end])) is None:
                break
            if cost and best[start] + cost < best[end]:
                best[end], starts[end] = best[start] + cost, start
    # A name or a foreign word splits only into many or rare pieces. Long runs are never one word.
    allowed = max(7.2, len(run) * (1.15 if len(run) < 12 else 1.4 if len(run) < 20 else 2.5))
    if best[-1] > allowed or (len(run) < 12 and starts[-1] == len(run) - 1 and run[-1] != "u"):
        return run
    words, end = [], len(run)
    while end:
        words.append(run[starts[end] : end])
        end = starts[end]
    # "impolite" is rare but a word, while "fuckyou" is listed only because people type it.
    if zipf(run) >= _LISTED and _CLAUSE_WORDS.isdisjoint(words):
        return run
    return " ".join(reversed(words))


_split_remembered = lru_cache(maxsize=100_000)(_split)


@cache
def _costs() -> dict[str, float]:
    """How unlikely each word is. The beginning of a word that is no word itself has 0."""
    least = {1: 9.0, 2: 5.2, 3: 3.6}  # any two or three letters are some rare abbreviation
    words = {word: zipf(word) for word in common_words() if zipf(word) >= least.get(len(word), 0)}
    words |= {word: max(zipf(word), 4.0) for word in SLANG["en"] if len(word) > 2}
    words |= {"a": 7.0, "i": 7.0, "u": 5.5, "ur": 5.0, "im": 5.5, "yo": 5.0}
    beginnings = {word[:end]: 0.0 for word in words for end in range(1, len(word))}
    return beginnings | {word: _WORD_COST - frequency for word, frequency in words.items()}
