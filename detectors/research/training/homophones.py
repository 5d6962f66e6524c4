"""Counting the tables by which homophones are restored."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from pypinyin import lazy_pinyin
from wordfreq import get_frequency_dict

from detectors import examples as bundled
from detectors.models.homophones import FIRST_SYLLABLE, TABLES_FILE, Table, Tables, code_points
from detectors.research.corpora import read_matching, read_rows
from detectors.text.disguise import STAND_INS
from detectors.text.preparation import prepare
from upstander.core.policy import ABUSE

SOURCES = ("threads/zh/*.train.jsonl", "zh/*.train.jsonl*")
_HAN = range(0x4E00, 0xA000)
_CHARACTERS, _READINGS = 4000, 32
_ABUSE_WEIGHT = 15  # it is abuse that people disguise
_DICTIONARY = 20_000_000  # wordfreq counts as this many words of text, since the posts lack many plain words
_FEWEST, _DISCOUNT = 2, 0.9  # of a pair's count
_UNITS, _MOST = 20, 255  # in a power of ten, and in a byte
_SAME_SOUND, _NEAR_SOUND, _LOOK_ALIKE, _SPELT, _INITIAL, _LATIN = 42, 52, 30, 20, 30, 100
_CONFUSED = str.maketrans("lrfptkq", "nnhbdgj")
_RARE = 1  # the number of any character that is too rare to have its own


def train_homophones(data: Path, out: Path) -> None:
    rows = [*read_matching(data, SOURCES[0]), *bundled.written("zh", "train")]
    for path in sorted(data.glob(SOURCES[1])):
        public = read_rows(path)
        rows += [*public, *bundled.with_bundled_labels(public, str(path))]
    prepared = {text: prepare(text, "zh") for text in dict.fromkeys(row["text"] for row in rows)}
    abusive = {row["text"] for row in rows if (row.get("hostility") or 0) >= ABUSE}
    tables = count_tables([*prepared.values()], [prepared[text] for text in sorted(abusive)])
    out.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(out / TABLES_FILE, **vars(tables))


def count_tables(texts: Sequence[str], abusive: Sequence[str]) -> Tables:
    """From prepared texts, and those of them that are abuse."""
    everything, abuse = (code_points("\n".join(some)) for some in (texts, abusive))
    counts, in_abuse = (np.bincount(points, minlength=_HAN.stop)[_HAN] for points in (everything, abuse))
    counts += _ABUSE_WEIGHT * in_abuse
    commonest = np.argsort(-counts, stable=True)[: min(_CHARACTERS, np.count_nonzero(counts))] + _HAN.start
    alphabet = np.append([0, 0], commonest)
    numbers = np.zeros(max(_HAN.stop, everything.max() + 1), np.intp)
    numbers[_HAN] = _RARE
    numbers[commonest] = np.arange(2, len(alphabet))

    seen, abused = (_pair_counts(numbers[points], len(alphabet)) for points in (everything, abuse))
    for word, share in get_frequency_dict("zh").items():
        for first, second in pairwise(numbers[[*map(ord, word)]] if max(word) < chr(_HAN.stop) else ()):
            seen[first, second] += round(share * _DICTIONARY)
    weighted = seen + _ABUSE_WEIGHT * abused
    known = (weighted - _DISCOUNT) * (seen >= _FEWEST) / weighted.sum(1, keepdims=True).clip(1)
    unseen = 1 - known.sum(1)
    alone = (seen > 0).sum(0) + 1.0  # as Kneser and Ney count
    alone /= alone.sum()
    pairs = np.where(seen >= _FEWEST, _costs(known + np.outer(unseen, alone)).clip(1), 0)
    return Tables(
        alphabet.astype(np.uint32),
        _costs(alone),
        pairs,
        np.minimum(_costs(unseen), _MOST - _costs(alone).max()),
        *_readings(numbers, commonest, _costs(counts[commonest - _HAN.start] / counts.sum())),
    )


def _pair_counts(numbers: Table, size: int) -> Table:
    counts = np.bincount(numbers[:-1] * size + numbers[1:], minlength=size * size).reshape(size, size)
    counts[0, 0] = 0
    return counts


def _costs(chances: Table) -> Table:
    return np.asarray((-_UNITS * np.log10(chances)).round().clip(0, _MOST), np.uint8)


def _readings(numbers: Table, commonest: Table, rarity: Table) -> tuple[Table, Table, Table, Table]:
    """The tables `syllables`, `written`, `meant` and `changes`."""
    rarities = dict(zip(map(chr, commonest), rarity.tolist(), strict=True))
    by_sound, by_blur, by_initial, by_look = (defaultdict(list) for _ in range(4))
    for character in rarities:
        by_sound[sound := _sound(character)].append(character)
        by_blur[_blurred(sound)].append(character)
        by_initial[sound[0]].append(character)
        for form in STAND_INS["look_alike"].get(character, ()):
            by_look[form].append(character)
    syllables = sorted({*filter(str.isascii, by_sound), *ascii_lowercase})

    options = {0: (0, 0, dict[str, int]())}
    for code in _HAN:
        sound = _sound(chr(code))
        others = dict.fromkeys(by_blur[_blurred(sound)], _NEAR_SOUND)
        others |= dict.fromkeys(by_sound[sound], _SAME_SOUND) | dict.fromkeys(by_look[chr(code)], _LOOK_ALIKE)
        options[code] = (
            numbers[code],
            0,
            {other: cost for other, cost in others.items() if ord(other) != code},
        )
    for code, syllable in enumerate(syllables, FIRST_SYLLABLE):
        others = dict.fromkeys(by_initial[syllable], _INITIAL) | dict.fromkeys(by_sound[syllable], _SPELT)
        options[code] = 0, _LATIN, others

    meant = np.zeros((len(options), _READINGS), np.uint16)
    changes = np.full(meant.shape, _MOST, np.uint8)
    for row, (own, cost, others) in enumerate(options.values()):
        meant[row], changes[row, 0] = own, cost
        best = sorted(others, key=lambda other: others[other] + rarities[other])[: _READINGS - 1]
        meant[row, 1 : len(best) + 1] = [numbers[ord(other)] for other in best]
        changes[row, 1 : len(best) + 1] = [others[other] for other in best]
    return np.array(syllables), np.array([*options], np.uint32), meant, changes


def _sound(character: str) -> str:
    return str(lazy_pinyin(character)[0])


def _blurred(sound: str) -> str:
    """Without the differences that accents lose."""
    sound = re.sub(r"(?<=[zcs])h|(?<=n)g", "", sound)
    return sound[0].translate(_CONFUSED) + sound[1:]
