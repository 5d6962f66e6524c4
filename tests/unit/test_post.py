"""Reading posts from messages and files."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upstander.core.post import MAX_TEXT_CHARACTERS, Post, UnreadablePostError, parse_post

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def parse(**fields):
    return parse_post(json.dumps({"id": "1", "text": "hi"} | fields).encode())


@given(
    st.binary()
    | st.dictionaries(st.sampled_from(list(Post.model_fields)), JSON).map(
        lambda d: json.dumps({"id": 1, "text": "a"} | d).encode()
    )
)
def test_any_message_is_refused_or_is_a_post_that_survives_being_sent_on(message):
    try:
        post = parse_post(message)
    except UnreadablePostError as error:
        assert str(error)
    else:
        sent = post.model_dump_json(exclude_defaults=True)
        assert parse_post(sent.encode()) == post
        assert "\\u0000" not in sent.replace("\\\\", "")


@given(st.integers(0, 10**40))
def test_numeric_ids_are_exact(number):
    assert parse(id=number, parent_id=number).id == str(number)


def test_blank_and_null_fields_are_absent_and_unknown_ones_ignored():
    assert parse(platform=None, author_id=" ", created_at="", deleted=None, likes=3) == parse()


@pytest.mark.parametrize(
    "moment", ["2024-03-05T08:00:00+08:00", "2024-03-05 00:00:00", 1709596800, 1709596800000]
)
def test_spellings_of_one_moment_agree(moment):
    assert parse(created_at=moment).created_at == datetime(2024, 3, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("tag", "language"), [("zh-Hant", "zh"), ("EN_us", "en"), ("und", None), ("fr", "fr")]
)
def test_language_tags_are_reduced_to_the_language(tag, language):
    assert parse(language=tag).language == language


def test_a_deletion_needs_no_text():
    assert parse_post(b'{"id": "1", "deleted": true}').deleted


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"id": 4.9e15}, "lost digits"),
        ({"id": True}, "id: "),
        ({"id": "x" * 201}, "200"),
        ({"text": None}, "text: Field required"),
        ({"text": "secret" * MAX_TEXT_CHARACTERS}, "20000"),
        ({"created_at": "3/4/24"}, "created_at"),
        ({"created_at": "0001-01-01T00:00:00+08:00"}, "1970"),
    ],
)
def test_refusal_names_the_cause_without_quoting_the_post(fields, cause):
    with pytest.raises(UnreadablePostError, match=cause) as refusal:
        parse(**fields)
    assert "secret" not in str(refusal.value)
