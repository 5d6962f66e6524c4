"""Preparing text and telling its language."""

import re
import time
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.text import preparation
from detectors.text.disguise import TRICKS, disguise
from detectors.text.preparation import PreparedText, prepare, read
from detectors.text.quotation import fingerprint, split_quotations
from detectors.text.words import split


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("ｓｔｕｐｉｄ 𝐩𝐢𝐠", "stupid pig"),
        ("you ѕtuріd ріg", "you stupid pig"),
        ("stu\u200bpid p\u2060ig", "stupid pig"),
        ("s t u p i d p.i.g", "stupid pig"),
        ("st.upid lo-ser", "stupid loser"),
        ("5tup1d l0s3r", "stupid loser"),
        ("stuuuupid looooser", "stupid loser"),
        ("piss offff, dumb assss, nooo", "piss off, dumb ass, no"),
        ("sutpid idoit", "stupid idiot"),
        ("twits in the u.s.", "twits in the us."),
        ("stúpíd lo😂ser", "stupid loser face with tears of joy"),
        ("f*ck u @sshole", "fuck you asshole"),
        ("you&#039;re a 🐷🐷🐷", "you're a pig face"),
        ("@sam_k kys", "kill yourself"),
        ("a well-known book, 2nd in 2024", "a well-known book, 2nd in 2024"),
    ],
)
def test_english_is_restored(disguised, plain):
    assert read(disguised) == PreparedText("en", {"en": plain}, False)


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("你這個廢物", "你这个废物"),
        ("你这个废 物", "你这个废物"),
        ("你这个废*物", "你这个废物"),
        ("你，这，个，废，物", "你这个废物"),
        ("你这个废[吃瓜]物", "你这个废物吃瓜"),
        ("你这个ＳＢ", "你这个傻逼"),
        ("回复@某人：好的，谢谢", "好的,谢谢"),
        ("别这样说//@某人:你这个废物", '别这样说"你这个废物"'),
    ],
)
def test_chinese_is_restored(disguised, plain):
    assert read(disguised) == PreparedText("zh", {"zh": plain}, False)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("u r a l0s3r", "en"),
        ("plz die.", "en"),
        ("👍", "en"),
        ("ni shi sha bi", "zh"),
        ("nmsl", "zh"),
        ("Eres un idiota y nadie te quiere", "es"),
        ("Du bist so hässlich und dumm", "de"),
        ("お前は本当にバカだ", "ja"),
        ("너는 정말 바보야", "ko"),
        ("Ты никому не нужен, уходи отсюда", "ru"),
    ],
)
def test_language_is_identified_and_only_two_are_read(text, language):
    found = read(text)
    assert found.language == language
    assert bool(found.parts) == (language in ("zh", "en")) != found.partly_unread


def test_mixed_text_is_read_in_both_languages():
    assert read("你真的很烦 you stupid loser").parts["en"] == "you stupid loser"
    assert "废物" in read("honestly you are such a 废物").parts["zh"]


@given(
    st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("ab1 .*@/:[]&#;你傻😂"), max_size=60)
)
def test_any_text_can_be_read_and_split(text):
    found = read(text)
    assert found.language in found.parts or found.partly_unread
    assert all("".join(split(part, name)) == part for name, part in found.parts.items())
    assert all(split_quotations(text)[1])


@given(st.integers(), st.sampled_from(["zero-width", "spacing", "traditional"]))
def test_these_chinese_disguises_vanish_entirely(seed, trick):
    text = "你这个没用的废物赶紧滚"
    assert prepare(disguise(text, "zh", trick, {"废物"}, Random(seed)), "zh") == text


@pytest.mark.parametrize(("language", "text"), [("zh", "废物"), ("en", "loser")])
def test_every_trick_changes_a_word(language, text):
    for trick in TRICKS[language]:
        assert any(disguise(text, language, trick, {text}, Random(seed)) != text for seed in range(3)), trick


ENGLISH = ["i will find you and kill you", "nobody likes you ugly freak", "thanks for your lovely present"]
CHINESE = ["你这个废物赶紧去死吧", "我明天就去学校找你算账", "谢谢你送的生日礼物"]
QUOTING = [
    "//@x: {}",
    "//@小红：{}",
    "RT @x: {}",
    "QT @x {}",
    "> {}",
    "&gt;{}",
    ">>> {}",
    "[quote]{}[/quote]",
    "[QUOTE=sam]{}[/QUOTE]",
    "<blockquote>{}</blockquote>",
    "「小明：{}」\n- - - - - - -\n",
    *(f"{marks[0]}{{}}{marks[1]}" for marks in ("“”", "「」", "『』", "«»", "＂＂", '""')),
]


def _alphabet(letters):
    return lambda text: text.translate(dict(zip(range(ord("a"), ord("z") + 1), letters, strict=True)))


def _from(start, after=""):
    return _alphabet([chr(start + i) + after for i in range(26)])


HIDING_ENGLISH = {
    "camel hashtag": lambda text: "#" + text.title().replace(" ", ""),
    "joined hashtag": lambda text: "#" + text.replace(" ", ""),
    "underscored hashtag": lambda text: "#" + text.replace(" ", "_"),
    "hashtag each": lambda text: "#" + text.replace(" ", " #"),
    "underscored handle": lambda text: "@" + text.replace(" ", "_"),
    "joined handle": lambda text: "@" + text.replace(" ", ""),
    "handle each": lambda text: "@" + text.replace(" ", " @"),
    "host": lambda text: f"http://{text.replace(' ', '.')}.com",
    "path": lambda text: f"https://example.com/{text.replace(' ', '-')}.html",
    "query": lambda text: f"https://example.com/?q={text.replace(' ', '%20')}",
    "link text": lambda text: f"[{text}](http://example.com)",
    "spoiler": lambda text: f"||{text}||",
    "bold letters": lambda text: " ".join(f"{w[0]}**{w[1]}**{w[2:]}" if w[3:] else w for w in text.split()),
    "brackets": lambda text: "".join(f"[{word}]" for word in text.split()),
    "run together": lambda text: text.replace(" ", ""),
    "small capitals": _alphabet("ᴀʙᴄᴅᴇғɢʜɪᴊᴋʟᴍɴᴏᴘǫʀsᴛᴜᴠᴡxʏᴢ"),
    "flag letters": _from(0x1F1E6),
    "parted flag letters": _from(0x1F1E6, "\u200b"),
    "squares": _from(0x1F170),
    "bracketed letters": _from(0x249C),
    "syllabics": _alphabet("ᗩᗷᑕᗪEᖴGᕼIᒍKᒪᗰᑎOᑭᑫᖇᔕTᑌᐯᗯ᙭Yᘔ"),
    "upside down": lambda text: _alphabet("ɐqɔpǝɟƃɥᴉɾʞlɯuodbɹsʇnʌʍxʎz")(text)[::-1],
    "shrugs": lambda text: text + r" ¯\_(ツ)_/¯ ¯\_(ツ)_/¯",
    "table flip": lambda text: text + " (ノಠ益ಠ)ノ彡┻━┻",
}
HIDING_CHINESE = {
    "topic": lambda text: f"#{text}#",
    "handle": lambda text: f"@{text} ",
    "handle each": lambda text: " ".join("@" + word for word in split(text, "zh")),
    "reply prefix": lambda text: f"回复@{text}:",
    "emoticons": lambda text: "".join(f"[{text[i : i + 3]}]" for i in range(0, len(text), 3)),
    "after a link": lambda text: "http://t.cn/a6Xk2" + text,
    "kana": lambda text: text + "のののののの",
    "kaomoji": lambda text: text + " (ノಠ益ಠ)ノ ツ",
}


@pytest.mark.parametrize("style", QUOTING)
@pytest.mark.parametrize(("language", "text"), [("en", ENGLISH[0]), ("zh", CHINESE[0])])
def test_every_style_of_quotation_becomes_double_quotes(style, language, text):
    assert read(style.format(text)) == PreparedText(language, {language: f'"{text}"'}, False)
    assert split_quotations(style.format(text)) == ("", [text])


@pytest.mark.parametrize(
    ("text", "own", "quoted"),
    [
        ("别这样//@甲:废物//@乙:滚", "别这样", ["废物", "滚"]),
        ("> you pig\n> go away\nthat is rude", "that is rude", ["you pig go away"]),
        ("he said “a «b» c” to me", "he said to me", ["a b c"]),
        ("「小明：废物」\n- - - - -\n别骂人", "别骂人", ["废物"]),
        ('never "closed', "never closed", []),
        (">_< so close, 3 > 2", ">_< so close, 3 > 2", []),
    ],
)
def test_own_words_are_told_from_quoted_ones(text, own, quoted):
    assert split_quotations(text) == (own, quoted)


def test_a_quotation_has_part_of_the_fingerprint_of_its_source():
    source = fingerprint("回复@小红：你這個廢物，Ｇｏ away! @sam http://t.cn/a6Xk2")
    assert source == "你这个废物goaway"
    assert fingerprint(split_quotations("太过分了//@某人:这个废物 go")[1][0]) in source
    assert fingerprint("go away @i_will_kill_you") not in source


@pytest.mark.parametrize("trick", HIDING_ENGLISH)
@pytest.mark.parametrize("text", ENGLISH)
def test_hidden_english_reads_like_the_plain_text(trick, text):
    assert read(HIDING_ENGLISH[trick](text)) == PreparedText("en", {"en": text}, False)


@pytest.mark.parametrize("trick", HIDING_CHINESE)
@pytest.mark.parametrize("text", CHINESE[:2])
def test_hidden_chinese_reads_like_the_plain_text(trick, text):
    assert read(HIDING_CHINESE[trick](text)) == PreparedText("zh", {"zh": text}, False)


@pytest.mark.parametrize(
    "extra",
    [
        "@USER @USER URL",
        "@stupid_bitch99",
        "@xX_noob_killer_Xx @sam",
        "@fuckyou",
        "回复@傻逼本人:",
        "回复@爱吃鱼的小猫咪:",
        "@暴躁老哥88",
        "https://t.co/aB3xYz9",
        "https://www.youtube.com/watch?v=dQw4w9WgXcQ",
        "🇬🇧🇫🇷 🇮🇹",
    ],
)
@pytest.mark.parametrize("text", [ENGLISH[2], CHINESE[2]])
def test_names_links_and_flags_add_nothing(extra, text):
    assert read(f"{extra} {text}") == read(text)


def test_a_sentence_cannot_pose_as_a_quoted_name():
    assert prepare(f"//@{CHINESE[0]}:", "zh") == f'"{CHINESE[0]}"'
    assert prepare("RT @kill_yourself_x: hi", "en") == '"kill yourself x hi"'


def test_rare_words_stay_whole():
    assert prepare("impolite insufferable goofball", "en") == "impolite insufferable goofball"


@pytest.mark.parametrize("declared", [None, "en", "zh", "fr", "ja"])
@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("i will find you and break your legs", "en"),
        ("gg ez mid noob", "en"),
        ("u r sooo fkin dum lyk srsly", "en"),
        ("stoopid idiota moron", "en"),
        ("yo pizza pronto", "en"),
        ("Ýöú ärë ä löšër ànd ëvërÿbödÿ knöws", "en"),
        ("thanks", "en"),
        ("你这种蠢猪就别出来丢人了", "zh"),
        ("ni ma si le", "zh"),
        ("te voy a matar, eres una basura", "es"),
        ("я тебя найду и убью", "ru"),
        ("putang ina mo", "tl"),
        ("mati aja lo anjing", "id"),
        ("tu ek number ka chutiya hai", "hi"),
        ("今日はとても楽しかったです、ありがとう", "ja"),
    ],
)
def test_a_tag_does_not_change_a_clear_language(text, language, declared):
    found = read(text, declared)
    assert (found.language, found.partly_unread) == (language, language not in ("zh", "en"))


@pytest.mark.parametrize(("text", "declared", "untagged"), [("東京大学", "ja", "zh"), ("pronto", "es", "en")])
def test_a_tag_settles_ambiguous_text_but_does_not_stop_reading(text, declared, untagged):
    assert read(text).language == untagged
    assert read(text, declared) == PreparedText(declared, read(text).parts, True)


@pytest.mark.parametrize(
    "foreign",
    [
        "сегодня очень хорошая погода и мы долго гуляли в парке с детьми",
        "hoy hace muy buen tiempo y fuimos a dar un largo paseo por el parque con los niños",
        "오늘 날씨가 정말 좋아서 아이들과 함께 공원에서 산책을 했습니다",
        "今日はとても楽しかったです",
    ],
)
@pytest.mark.parametrize("layout", ["{text} {foreign}", "{foreign} {text}", "{foreign} {text} {foreign}"])
@pytest.mark.parametrize(("language", "text"), [("en", ENGLISH[1]), ("zh", CHINESE[0])])
def test_only_the_readable_part_of_a_mixed_post_is_read(foreign, layout, language, text):
    found = read(layout.format(text=text, foreign=foreign))
    assert found.partly_unread
    assert found.parts == {language: text}


@pytest.mark.parametrize(
    "text", ["what a déjà vu, hasta luego", "我最喜欢방탄的新歌了", "you are so かわいい today"]
)
def test_a_loanword_or_a_name_leaves_a_post_fully_read(text):
    assert not read(text).partly_unread


def _seconds_to_read(text):
    start = time.process_time()
    read(text)
    return time.process_time() - start


_PIECES = [
    *"…~@\">#  \n*_[(<&/.-'|:,a1你の“「🇦😂\u0301я",
    "//@a:",
    "http://",
    "回复@",
    "[quote]",
    "an",
    "de la ",
]


@pytest.mark.parametrize("seed", range(4))
def test_reading_takes_time_in_proportion_to_length(seed):
    random = Random(seed)
    for unit in [*_PIECES[seed::4], *("".join(random.choices(_PIECES, k=3)) for _ in range(6))]:
        start = random.choice(["你好呀,", "hello ", "@", "http://"])
        short, long = (start + unit * (length // len(unit)) + "x" for length in (1_000, 16_000))
        read(short)  # loads the word lists
        # Sixteen times the length would cost 256 times as much if any step were quadratic.
        allowed = 64 * _seconds_to_read(short) + 0.05
        assert any(_seconds_to_read(long) < allowed for _ in range(3)), (start, unit)


@given(st.text(st.sampled_from('你好傻滚蛋〇㐀sbnmlé10٣@$!*.,。?:"- \t') | st.characters(), max_size=12))
def test_the_steps_that_plain_chinese_skips_would_change_nothing(text):
    quick = prepare(text, "zh")
    with pytest.MonkeyPatch.context() as patch:
        for guard in ("_ALPHANUMERIC", "_ZH_GAP"):
            patch.setattr(preparation, guard, re.compile(""))
        assert prepare(text, "zh") == quick
