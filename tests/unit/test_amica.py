"""AMiCA's BRAT files, as its papers and readers describe them. The posts are invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.research.corpora import read_rows
from upstander.core.errors import UpstanderError

LABELS = {
    "1_Harasser": "harasser",
    "2_Victim": "victim",
    "1_Bystander_defender": "defender",
    "2_Bystander_assistant": "assistant",
    None: None,
}
posts = st.lists(
    st.tuples(st.text("ab é😀¶\t", min_size=1).map(str.strip).filter(bool), st.sampled_from(list(LABELS))),
    min_size=1,
)


def conversation(written, newline="\n"):
    text, marks = "", []
    for words, label in written:
        if label:
            marks.append(f"T{len(marks)}\t{label} {len(text)} {len(text) + 1}\t¶")
            marks.append(f"T{len(marks)}\tThreat_Blackmail {len(text) + 2} {len(text) + 3};0 1\t{words[0]}")
            marks.append("#1\tAnnotatorNotes T1\tunsure")
        text += f"¶ {words}{newline}{newline}"
    return text, "\n".join(marks)


@given(posts, st.sampled_from(["as annotated", "annotated on Windows", "saved on Windows", "saved with CR"]))
def test_every_post_gets_its_own_role_however_the_files_were_saved(tmp_path_factory, written, history):
    folder = tmp_path_factory.mktemp("amica")
    files = conversation(written, "\r\n" if history == "annotated on Windows" else "\n")
    for name, text in zip(("one.txt", "one.ann"), files, strict=True):
        newline = {"saved on Windows": "\r\n", "saved with CR": "\r"}.get(history, "")
        (folder / name).write_text(text, "utf-8-sig" if newline == "\r\n" else "utf-8", newline=newline)
    rows = [(row["text"], row["role"], row["label"]) for row in read_rows(folder)]
    assert rows == [(words, LABELS[label], int(bool(label))) for words, label in written]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ("T1\t1_Harasser 3 4\t¶", r"one\.ann, line 1: there is no post's ¶ at offset 3"),
        ("\nT1 1_Harasser 0 1 ¶", "line 2: expected T<number>"),
        ("T1\t1_Bully 0 1\t¶", "1_Bully is not one of the roles"),
        ("T1\t1_Harasser 0 1\t¶\nT2\t1_Victim 0 1\t¶", "two different roles"),
    ],
)
def test_a_mark_that_cannot_be_placed_is_named(tmp_path, marks, message):
    (tmp_path / "one.txt").write_text("¶ hello\n", "utf-8")
    (tmp_path / "one.ann").write_text(marks, "utf-8")
    with pytest.raises(UpstanderError, match=message):
        read_rows(tmp_path)


def test_missing_files_are_named(tmp_path):
    with pytest.raises(UpstanderError, match="no BRAT files"):
        read_rows(tmp_path)
    (tmp_path / "one.ann").touch()
    with pytest.raises(UpstanderError, match=r"one\.txt cannot be read"):
        read_rows(tmp_path)
