"""The quick way to tokens gives what the tokenizer itself does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, normalizers

from detectors.models.catalogue import BUNDLED
from detectors.models.tokenizing import encoder_of

PIECES = ["你", "废物", " ", "\n", "\x1f", "Idiot", "é", "\u0301", "[SEP]", "##", ",", "😡", "㐀", "ha" * 20]
TEXT = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=12).map("".join)


def bundled(language):
    return Tokenizer.from_file(str(BUNDLED / f"{language}-compact/tokenizer.json"))


@pytest.fixture(scope="module", params=["zh", "en", "joined characters"])
def pair(request):
    tokenizer = bundled("en" if request.param == "en" else "zh")
    if request.param == "joined characters":
        tokenizer.normalizer = normalizers.BertNormalizer(handle_chinese_chars=False)
    return tokenizer, encoder_of(tokenizer)


@given(st.lists(TEXT, max_size=3))
def test_any_text_gets_the_tokenizers_own_tokens(pair, texts):
    tokenizer, encode = pair
    assert encode(texts) == [tokenizer.encode(text).ids for text in texts]


@pytest.mark.parametrize(
    ("added", "text"),
    [
        ("废物", "你这废物"),
        ("foo\tbar", "foo bar"),
        (AddedToken("[X]", single_word=True, normalized=False), "你[X]好"),
    ],
)
def test_added_tokens_that_depend_on_their_neighbours_are_still_found_rightly(added, text):
    (tokenizer := bundled("zh")).add_tokens([added])
    assert encoder_of(tokenizer)([text]) == [tokenizer.encode(text).ids]
