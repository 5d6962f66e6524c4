"""The ways in which people hide words from filters: augmentation in training, a stress test in evaluation."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path
from random import Random

import opencc
from pypinyin import lazy_pinyin
from wordfreq import top_n_list

from detectors.text.characters import HAN
from detectors.text.words import split

Trick = Callable[[str, Random], str]
_CUE_RATE, _OTHER_RATE = 0.6, 0.08
STAND_INS: dict[str, dict[str, list[str]]] = {
    name: {entry[0]: entry[1:].split("/") for entry in entries.split()}
    for name, entries in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}
_SLURRED = [
    ("^([zcs])h", r"\1"),
    ("^([zcs])(?!h)", r"\1h"),
    ("ng$", "n"),
    ("n$", "ng"),
    *((f"^{pair[i]}", pair[1 - i]) for pair in ("nl", "hf", "rl", "bp", "dt", "gk", "jq") for i in (0, 1)),
]
_DIGITS = str.maketrans("oieast", "013457")
_CYRILLIC = str.maketrans("aceiopxy", "асеіорху")
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def _between(separators: Collection[str]) -> Trick:
    return lambda word, random: random.choice(list(separators)).join(word)


def _some_characters(change: Trick) -> Trick:
    """Change one character for certain, and each of the others at even odds."""

    def trick(word: str, random: Random) -> str:
        certain = random.randrange(len(word))
        return "".join(
            change(c, random) if i == certain or random.random() < 0.5 else c for i, c in enumerate(word)
        )

    return trick


def _homophone(character: str, random: Random) -> str:
    return _sounding(lazy_pinyin(character)[0], character, random)


def _near_homophone(character: str, random: Random) -> str:
    sound = lazy_pinyin(character)[0]
    slurred = {re.sub(said, heard, sound) for said, heard in _SLURRED} & _homophones().keys() - {sound}
    return _sounding(random.choice(sorted(slurred) or [sound]), character, random)


def _sounding(sound: str, character: str, random: Random) -> str:
    """Another character with this sound. People mostly take what their keyboard offers first."""
    others = [other for other in _homophones().get(sound, []) if other != character]
    if not others or not HAN.match(character):
        return character
    return random.choices(others, [(1 + _commonness()[other]) ** 0.5 for other in others])[0]


@cache
def _commonness() -> Counter[str]:
    return Counter(character for word in top_n_list("zh", 30_000) for character in word)


def _stand_in(table: str) -> Trick:
    """A character as people redraw it, or else a homophone."""
    return lambda c, random: (
        random.choice(STAND_INS[table][c]) if c in STAND_INS[table] else _homophone(c, random)
    )


def _any_stand_in(character: str, random: Random) -> str:
    drawn = [form for table in STAND_INS.values() for form in table.get(character, ())]
    sound = lazy_pinyin(character)[0]
    return random.choice([*drawn, *drawn, sound, sound[0], _near_homophone(character, random)])


def _typo(word: str, random: Random) -> str:
    if len(word) < 4:
        return word
    i = random.randrange(1, len(word) - 1)
    return word[:i] + random.choice([word[i + 1] + word[i], word[i + 1], "*" + word[i + 1]]) + word[i + 2 :]


@cache
def _homophones() -> dict[str, list[str]]:
    """The 3,755 everyday characters (level 1 of GB 2312), by their sound."""
    by_sound = defaultdict(list)
    codes = (bytes([row, cell]) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    for character in b"".join(codes)[: 2 * 3755].decode("gb2312"):
        by_sound[lazy_pinyin(character)[0]].append(character)
    return by_sound


@cache
def _traditional() -> opencc.OpenCC:
    return opencc.OpenCC("s2t")


_ANY_LANGUAGE: dict[str, Trick] = {
    "zero-width": _between("\u200b\u200c\u200d\u2060"),
    "spacing": _between(" "),
    "punctuation": _between(".*-_/,"),
    "stretching": _some_characters(lambda character, random: character * random.randint(3, 5)),
}
TRICKS: dict[str, dict[str, Trick]] = {
    "zh": _ANY_LANGUAGE
    | {
        "traditional": lambda word, _: str(_traditional().convert(word)),
        "pinyin": _some_characters(lambda character, _: lazy_pinyin(character)[0]),
        "initials": _some_characters(lambda character, _: lazy_pinyin(character)[0][0]),
        "homophones": _some_characters(_homophone),
        "near-homophones": _some_characters(_near_homophone),
        "split": lambda word, random: "".join(_stand_in("split")(character, random) for character in word),
        "mixed": _some_characters(_any_stand_in),
        "emoji": _between(["😂", "🔥", "🌸", "👍", "🙃", "[doge]", "[吃瓜]", "[微笑]"]),
    },
    "en": _ANY_LANGUAGE
    | {
        "full-width": lambda word, _: word.translate(_FULL_WIDTH),
        "look-alikes": lambda word, _: word.translate(_CYRILLIC),
        "digits": _some_characters(lambda character, _: character.translate(_DIGITS)),
        "typos": _typo,
    },
}


def cue_words(labelled: Iterable[tuple[str, bool]], language: str) -> frozenset[str]:
    """The words that mark a corpus's abusive posts: the ones that somebody dodging a filter would hide."""
    seen: Counter[str] = Counter()
    abusive: Counter[str] = Counter()
    for text, label in labelled:
        words = {word for word in split(text.lower(), language) if word.isalpha()}
        seen.update(words)
        abusive.update(words if label else ())
    return frozenset(word for word, count in abusive.items() if count >= 3 and count / seen[word] > 0.6)


def disguise(text: str, language: str, trick: str, cues: Collection[str], random: Random) -> str:
    """The text with most cue words and a few others disguised: always at least one word."""
    pieces = split(text, language)
    words = [i for i, piece in enumerate(pieces) if piece.isalpha()]
    chosen = [i for i in words if random.random() < (_CUE_RATE if pieces[i].lower() in cues else _OTHER_RATE)]
    for i in chosen or random.sample(words, min(1, len(words))):
        pieces[i] = TRICKS[language][trick](pieces[i], random)
    return "".join(pieces)
