"""Taking a person out of a text, and nobody else."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upstander.core.redaction import Context, Redaction, claimed
from upstander.core.traces import Traces

NEAR, FAR = Context(near=True, others=["李明亮"]), Context()
OWN = "my secret plum marmalade recipe. Thanks everybody"


def redaction(*names):
    traces = Traces("p")
    traces.add(names, texts=[OWN])
    return Redaction("alias", traces)


@pytest.mark.parametrize(
    ("name", "text", "context", "result", "doubtful"),
    [
        ("Will", "we will find you", NEAR, "we will find you", True),
        ("Will", "we will find you", FAR, "we will find you", False),
        ("Will", "shut up Will, William is right", NEAR, "shut up #, William is right", False),
        ("Will", "＠ＷＩＬＬ hi, mail bob@will.org", FAR, "# hi, mail bob@will.org", False),
        ("Zorblatt", "ask zor\u200bblatt or zorblatt2", FAR, "ask # or zorblatt2", False),
        ("李明", "李明亮和李明是同学", NEAR, "李明亮和#是同学", False),
        ("Dagny Orlovsk", "DagnyOrlovsk, @dagny_orlovsk, DAGNY\nORLOVSK", FAR, "#, #, #", False),
        ("Dagny Orlovsk", "hi Dagny, Ms Orlovsk", NEAR, "hi #, Ms #", False),
        ("Dagny Orlovsk", "/u/Dagny%20Orlovsk?q=dagny+orlovsk", FAR, "/u/#?q=#", False),
        ("Tom", "talk to m and Tomas", NEAR, "talk to m and Tomas", False),
        ("_jo_", "@_jo_ hi", FAR, "# hi", False),
        ("欧阳凤仪", "欧阳 凤仪 来了", FAR, "# 来了", False),
        ("A B", "RT @A B: my secret plum marmalade recipe", Context(earlier=False), "RT #: #", False),
        ("x", "it's 'my secret plum marmalade recipe' ok", FAR, "it's '#' ok", False),
        (
            "x",
            "<blockquote>my secret plum marmalade recipe</blockquote>",
            FAR,
            "<blockquote>#</blockquote>",
            False,
        ),
        ("x", "> my secret plum\n> marmalade recipe. Thanks everybody\nwow", FAR, "> #\nwow", False),
        ("李明", "李明华来了", NEAR, "李明华来了", True),
        ("李明", "@李明亮 你好 @李明:滚", FAR, "@李明亮 你好 #:滚", True),
        ("張曉華", "张晓华去死", FAR, "#去死", False),
        ("7", "7 of them, @7 @77", NEAR, "7 of them, # @77", False),
        ("erased", "[erased] said", NEAR, "# said", False),
        ("Zorblatt", "no //@Zorblatt: words//@b: more", FAR, "no #//@b: more", False),
        ("Zorblatt", "//@Zorblatt: i will kill you", Context(earlier=False), "//#: i will kill you", False),
        ("x", "> My secret plum marmalade recipe!\nlol", FAR, "> #\nlol", False),
        ("x", 'she said "thanks everybody"', NEAR, 'she said "#"', False),
        ("x", 'she said "thanks everybody"', FAR, 'she said "thanks everybody"', False),
        ("x", "thanks everybody", NEAR, "thanks everybody", False),
    ],
)
def test_only_what_means_them_goes(name, text, context, result, doubtful):
    assert redaction(name).text(text, context) == (result.replace("#", "[erased]"), doubtful)


def test_an_id_goes_from_a_threads_id_but_not_from_a_longer_number():
    ids = ["dm:8841002:5", "inbox8841002", "188410027", "t-7", "t-77"]
    renamed = ["dm:alias:5", "inboxalias", "188410027", "t-alias", "t-77"]
    assert [*map(redaction("8841002", "7").identifier, ids)] == renamed


@given(st.text(st.sampled_from('Zorblatt李明 @＠/:>"“”\n\\u0['), max_size=40), st.binary(max_size=20))
def test_redacting_twice_changes_nothing_and_any_message_can_be_redacted(text, noise):
    theirs = redaction("Zorblatt", "李明")
    once, _ = theirs.text(f"{text} Zorblatt", NEAR)
    assert not once.endswith("Zorblatt") and theirs.text(once, NEAR)[0] == once
    assert theirs.message(noise) == noise
    assert json.loads(theirs.message(json.dumps({"text": f"{text} Zorblatt"}).encode())) == {"text": once}


@given(st.text(min_size=1, max_size=20).map(str.strip).filter(bool), st.booleans(), st.binary(max_size=20))
def test_a_broken_messages_author_is_found_however_it_is_escaped_or_ends(author, escaped, rest):
    message = json.dumps({"platform": "p", "author_id": author}, ensure_ascii=escaped).encode()[:-1] + rest
    assert (claimed(message, "platform"), claimed(message, "author_id")) == ("p", author)
