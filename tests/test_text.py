"""Preparing text and telling its language."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.text.disguise import TRICKS, disguise
from detectors.text.preparation import PreparedText, prepare, read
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
    found, parts = read(text).language, read(text).parts
    assert found == language
    assert bool(parts) == (language in ("zh", "en"))


def test_mixed_text_is_read_in_both_languages():
    assert read("你真的很烦 you stupid loser").parts["en"] == "you stupid loser"
    assert "废物" in read("honestly you are such a 废物").parts["zh"]


@given(
    st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("ab1 .*@/:[]&#;你傻😂"), max_size=60)
)
def test_any_text_can_be_read_and_split(text):
    language, parts = read(text).language, read(text).parts
    assert (language in parts) == (language in ("zh", "en"))
    assert all("".join(split(part, name)) == part for name, part in parts.items())


@given(st.integers(), st.sampled_from(["zero-width", "spacing", "traditional"]))
def test_these_chinese_disguises_vanish_entirely(seed, trick):
    text = "你这个没用的废物赶紧滚"
    assert prepare(disguise(text, "zh", trick, {"废物"}, Random(seed)), "zh") == text


@pytest.mark.parametrize(("language", "text"), [("zh", "废物"), ("en", "loser")])
def test_every_trick_changes_a_word(language, text):
    for trick in TRICKS[language]:
        assert any(disguise(text, language, trick, {text}, Random(seed)) != text for seed in range(3)), trick
