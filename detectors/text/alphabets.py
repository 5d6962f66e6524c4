"""Reading the fancy alphabets that Unicode's own normalisation leaves alone."""

import emoji
import regex

from detectors.text.patterns import pattern
from detectors.text.spelling import KNOWN, zipf

_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_SMALL_CAPITALS = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ"
# Letters in brackets (small and capital), in black circles and in black squares.
_ENCLOSED = {start + i: c for start in (0x249C, 0x1F110, 0x1F150, 0x1F170) for i, c in enumerate(_LETTERS)}
_ALWAYS = _ENCLOSED | dict(zip(map(ord, _SMALL_CAPITALS), _LETTERS, strict=True))
_INDICATORS = {0x1F1E6 + i: letter for i, letter in enumerate(_LETTERS)}
_INDICATOR_RUN = pattern(r"\p{Regional_Indicator}[\p{Regional_Indicator}\p{Cf}\ufe0f]*+")
# These borrow the letters of real scripts, so they are read only where they spell English.
_BORROWED = [
    str.maketrans(alphabet, _LETTERS)
    for alphabet in (
        "ᗩᗷᑕᗪEᖴGᕼIᒍKᒪᗰᑎOᑭᑫᖇᔕTᑌᐯᗯ᙭Yᘔ",
        "卂乃匚ᗪ乇千Ꮆ卄丨ﾌҜㄥ爪几ㄖ卩Ɋ尺丂ㄒㄩᐯ山乂ㄚ乙",
        "ค๒ς๔єŦﻮђเןкɭ๓ภ๏קợгรՇยשฬאץչ",
        "αв¢∂єƒgнιנкℓмησρqяѕтυνωχуz",
        "ꍏꌃꉓꀸꍟꎇꁅꃅꀤꀭꀘ꒒ꎭꈤꂦꉣꆰꋪꌗ꓄ꀎꃴꅏꊼꌩꁴ",
        "ᏗᏰፈᎴᏋᎦᎶᏂᎥᏠᏦᏝᎷᏁᎧᎮᎤᏒᏕᏖᏬᏉᏇጀᎩፚ",
        "₳฿₵ĐɆ₣₲ⱧłJ₭Ⱡ₥₦Ø₱QⱤ₴₮ɄV₩ӾɎⱫ",
    )
]
_UPSIDE_DOWN = str.maketrans("ɐqɔpǝɟƃɥᴉıɾʞʃןɯudbɹʇnʌʍʎ˙'¡¿", "abcdefghiijkllmnpqrtuvwy.,!?")
_TURNED = pattern(r"[ɐɔǝɟƃɥᴉɾʞɯɹʇʌʍʎ]")
_FANCY = pattern(
    r"[^\x00-\x7f\p{Han}\p{P}\u2100-\u2134\u2600-\u27bf\uff00-\uff5e\U0001F300-\U0001FAFF]|[乇卂丨丂匚]"
)
_STRETCH = pattern(r"[^\s!-/:-@，。！？]++")


def plain_alphabet(text: str) -> str:
    """The text with Latin letters in place of small capitals, flag letters and other fancy alphabets."""
    if not _FANCY.search(text):
        return text
    text = _read_indicators(text)
    if pattern(r"[ᴀ-ᴢɪʟɴʀ]").search(text):
        text = text.replace("ғ", "f").replace("ǫ", "q")
    if _TURNED.search(text):
        text = "\n".join(map(_turn_over, text.split("\n")))
    text = text.translate(_ALWAYS)
    used = {ord(character) for character in set(text) if not character.isascii()}
    table = max(_BORROWED, key=lambda table: len(used & table.keys()))
    return _read_borrowed(text, table) if len(used & table.keys()) >= 3 else text


def _read_indicators(text: str) -> str:
    """Spell out regional indicators, unless they pair up as real flags."""
    spelt = any(not _is_flag_emoji(run) for run in _INDICATOR_RUN.findall(text))

    def spell(run: regex.Match[str]) -> str:
        letters = _spell(run[0])
        # Among spelt words, "me" is a word and not Montenegro.
        return (
            letters
            if not _is_flag_emoji(run[0]) or (spelt and (len(letters) > 2 or zipf(letters) >= 5))
            else " "
        )

    return _INDICATOR_RUN.sub(spell, text)


def _spell(run: str) -> str:
    return "".join(_INDICATORS.get(ord(character), "") for character in run)


def _is_flag_emoji(run: str) -> bool:
    unbroken = pattern(r"\p{Regional_Indicator}+").findall(run)
    paired = all(part[i : i + 2] in emoji.EMOJI_DATA for part in unbroken for i in range(0, len(part), 2))
    letters = _spell(run)
    return paired and (len(letters) == 2 or zipf(letters) < (KNOWN + 0.5 if len(letters) == 4 else KNOWN))


def _turn_over(line: str) -> str:
    words = line.split(" ")
    turned = [i for i, word in enumerate(words) if _TURNED.search(word)]
    if not turned:
        return line
    start, end = turned[0], turned[-1] + 1
    upright = " ".join(words[start:end])[::-1].translate(_UPSIDE_DOWN)
    if not _is_english(_STRETCH.findall(upright)):
        return line
    return " ".join([*words[:start], upright, *words[end:]])


def _read_borrowed(text: str, table: dict[int, int]) -> str:
    def spell(word: str) -> str:
        spelt = word.translate(table)
        return spelt.lower() if spelt.isascii() and not word.isascii() else word

    changed = [spelt for word in _STRETCH.findall(text) if (spelt := spell(word)) != word]
    return _STRETCH.sub(lambda word: spell(word[0]), text) if _is_english(changed) else text


def _is_english(words: list[str]) -> bool:
    known = sum(len(word) for word in words if len(word) > 2 and zipf(word) >= KNOWN + 0.8)
    return known >= 3 and known * 2 > sum(map(len, words))
