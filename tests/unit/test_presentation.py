"""Search keys, marked words, spreadsheets and the Chinese catalogue."""

import csv
import io
import json
import re

import pytest
from babel.messages.pofile import read_po
from hypothesis import given
from hypothesis import strategies as st

from dashboards import spreadsheet
from dashboards.audit_wording import NAMES, details
from dashboards.language import CATALOGUE
from dashboards.pages.marking import marked
from storage.privacy.erasure import Counts
from storage.review.playbook import ActionType, Policy
from storage.review.queue import Filters
from tests.support.catalogue import messages
from upstander.core.community import Community
from upstander.core.folding import fold, grams

TEXT = st.text(
    st.sampled_from('aB 1廢物乾杯ßＡé\u200b\n=;"😡@-\t') | st.characters(codec="utf-8"), max_size=12
)


@given(TEXT, TEXT, TEXT)
def test_any_part_of_a_text_finds_it(before, part, after):
    whole, term = fold(before + part + after), fold(part)
    assert term in whole and set(grams(term)) <= set(grams(whole))


@pytest.mark.parametrize(
    ("text", "word", "language", "expected"),
    [
        ("你这种廢 物就该滚", "废物", "zh", ["廢 物"]),
        ("an ugly FR3AK!", "freak", "en", ["FR3AK!"]),
        ("first class ass", "ass", "en", ["ass"]),
        ("l.o.s.e.r", "loser", "en", ["l.o.s.e.r"]),
    ],
)
def test_driving_words_are_marked_through_their_disguise(text, word, language, expected):
    assert [piece for piece, driving in marked(text, [word], language) if driving] == expected


@given(TEXT, st.lists(TEXT, max_size=3))
def test_marking_changes_no_text(text, words):
    assert "".join(piece for piece, _ in marked(text, words, "en")) == text


@given(TEXT, st.lists(TEXT, max_size=3), st.sampled_from(",;\t"))
def test_no_cell_starts_a_formula_whichever_separator_the_spreadsheet_expects(text, ids, separator):
    line = spreadsheet.line(["id", text, ids])
    cells = [cell for row in csv.reader(io.StringIO(line, newline=""), delimiter=separator) for cell in row]
    assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for cell in cells)
    assert json.loads(next(csv.reader(io.StringIO(line, newline="")))[2]) == ids


def test_chinese_catalogue_has_every_message_with_its_placeholders():
    with CATALOGUE.open("rb") as file:
        entries = [entry for entry in read_po(file) if entry.id]
    assert {entry.id for entry in entries} == messages()
    for entry in entries:
        english, chinese = (entry.id[1], entry.string[0]) if entry.pluralizable else (entry.id, entry.string)
        assert chinese and set(re.findall(r"%\(\w+\)", english)) == set(re.findall(r"%\(\w+\)", chinese))


def test_audit_details_are_in_chinese_but_for_what_somebody_typed():
    ours = {"kind": "flag", "abusive": False, "role": None, "scopes": ["read"], "state": "live"}
    ours["filters"] = {"status": ["open"], "q": "(not recorded)"}
    assert not re.search("[A-Za-z]", "".join(name + value for name, value in details("zh", ours)))
    assert details("en", {"name": "admin", "role": "admin"}) == [("Name", "admin"), ("Role", "Admin")]
    assert NAMES.keys() >= {*Community.model_fields, *Counts.model_fields, *Filters.model_fields}
    assert NAMES.keys() >= {*ActionType.model_fields, *Policy.model_fields}
