"""Erasure, retention, and what is kept of edits."""

import json
from datetime import UTC, datetime, timedelta
from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from storage.pipeline import assessments, dead_letters, episodes, posts
from storage.tables import metadata
from streams.agents.detect import commit
from streams.jobs.housekeeping import enforce_retention
from tests.support.feeds import START
from tests.support.pipeline import deliver
from upstander.core.record import Record
from upstander.core.redaction import ERASED, Redaction, claimed_author

ID, NAME, TEXT = "u-8841", "王小雷Zed", "你这个没人要的 quokka"


def traces(console, *needles):
    """The tables that hold any of these, as text, as bytes or escaped."""
    spellings = {s.lower() for needle in needles for s in (needle, json.dumps(needle)[1:-1])}

    def holds(value):
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        return any(spelling in text.lower() for spelling in spellings)

    return {t for t in metadata.tables for row in console.sql(f"SELECT * FROM {t}") if any(map(holds, row))}


def reject(console, *values, start=0):
    letters = [
        (Record("posts", 0, start + i, START, None, value), "unreadable") for i, value in enumerate(values)
    ]
    console.run(lambda database: database.run_with_retry(partial(dead_letters.add, rejects=letters)))


def test_erasure_reaches_every_table_and_a_replay_brings_nothing_back(console, builder):
    admin, say = console.user("lead", "admin"), console.script.say
    admin.ok("POST", "/v1/subscriptions", name="chat", url="json://hooks.test/", paused=True)
    console.pile_on("dance")
    own = say(ID, 0.9, thread="dance", parent_id="dance", text=TEXT, author_name=NAME, words=("quokka",))
    say(ID, thread="dance", id=own, text="quokka is a nice word", edited_at=console.script.now)
    say(
        "fan",
        0.9,
        thread="dance",
        parent_id=own,
        text=f"{NAME.upper()}说得对 you idiot",
        words=("zed", "idiot"),
    )
    say("sharer", thread="elsewhere", text=f"look //@{NAME}:{TEXT}//@other:hello")
    say(None, 0.9, thread="inbox", threat=True, target_id=ID)
    say(ID, thread="same-id", platform="other", text="somebody else")
    console.deliver()
    case = console.incident_in("dance")
    admin.act(case, "role-corrections", author_id=ID, role="harasser")
    admin.act(case, "flag-corrections", post_id=own, abusive=True)
    admin.ok("POST", f"/v1/incidents/{case}/notes", text=f"{NAME} wrote {TEXT}")
    admin.act(case, "decisions", outcome="confirmed", reason=f"{NAME} led it")
    broken = json.dumps({"author_id": ID, "text": TEXT}).encode()[:-2]
    others = json.dumps({"author_id": "fan", "text": f"hi @{NAME}"}).encode()
    reject(console, broken, others, f"plain {NAME}".encode(), b"unrelated")
    assert traces(console, NAME, "quokka") >= {
        "posts",
        "versions",
        "participants",
        "passages",
        "notes",
        "decisions",
        "outbox",
        "deliveries",
        "dead_letters",
    }

    done = admin.ok("POST", "/v1/erasures", platform="default", author_id=ID)
    assert done == {"posts": 1, "mentions": 2, "incidents": len(admin.found()), "dead_letters": 3}
    assert traces(console, NAME, "quokka", "zed") == set()
    assert console.sql(f"SELECT text FROM posts WHERE author_id = '{ID}'") == [("somebody else",)]
    console.sql("DELETE FROM posts WHERE platform = 'other'")
    assert traces(console, ID) == set()

    say(ID, 0.9, thread="backlog", text=TEXT, author_name=NAME)  # still in Kafka at the erasure
    replayed = [post for post in console.script.posts if post.platform == "default"]
    console.run(partial(deliver, builder=builder, batch=replayed))
    reject(console, broken, others)
    reject(console, broken, start=10)
    assert traces(console, ID, NAME, "quokka") == set()
    assert admin.incident(case)["status"] == "confirmed" and admin.found(q="quokka") == []
    assert console.sql("SELECT text FROM posts WHERE author_id = 'sharer'") == [
        (f"look {ERASED}//@other:hello",)
    ]
    assert (b"unrelated",) in console.sql("SELECT value FROM dead_letters")
    assert "Erased on request" in admin.get(f"/incidents/{case}").text

    say(ID, thread="later", distress=True, created_at=datetime.now(UTC) + timedelta(seconds=5))
    console.run(partial(deliver, builder=builder, batch=console.script.posts[-1:]))
    assert admin.found(participant=ID) == [console.incident_in("later")]


def test_an_assessment_begun_before_an_erasure_cannot_restore_the_name(console, builder):
    console.script.say(ID, distress=True, author_name=NAME)

    async def begin(database):
        await database.run_with_retry(partial(commit, scored=console.script.posts, rejects=[], sent={}))
        [episode] = await database.run_with_retry(episodes.unassessed)
        return episode, builder.build(
            episode, await database.run_with_retry(partial(posts.context, episode=episode))
        )

    episode, incident = console.run(begin)
    console.user("lead", "admin").ok("POST", "/v1/erasures", platform="default", author_id=ID)
    console.run(
        lambda database: database.run_with_retry(
            partial(assessments.save, episode=episode, incident=incident, size=1)
        )
    )
    assert [alert.type for alert in console.deliver()] == ["incident.opened"]
    assert traces(console, ID, NAME) == set()


def test_a_flagged_post_keeps_every_version_and_is_marked(console):
    say = console.script.say
    console.threaten("t")
    say("troll", 0.9, id="1", parent_id="t", threat=True, text="first threat")
    console.deliver()
    say("troll", 0.8, id="1", threat=True, text="second threat", edited_at=console.script.now)
    say("troll", id="1", text="have a nice day", edited_at=console.script.now)
    say("troll", id="1", text="", deleted=True)
    console.deliver()
    mod, case = console.user(), console.incident_in("t")
    *_, post = mod.walk(f"/v1/incidents/{case}/posts")
    assert (post["text"], post["flagged"], post["edited"], post["deleted"]) == (
        "second threat",
        True,
        True,
        True,
    )
    assert [(v["text"], v["flagged"]) for v in post["versions"]] == [
        ("first threat", True),
        ("have a nice day", False),
    ]
    assert all(
        text in mod.get(f"/incidents/{case}").text for text in ("Edited", "Deleted", "have a nice day")
    )


def test_retention_removes_what_has_had_its_time_and_never_an_incident_that_waits(console):
    for thread in ("closed", "waiting"):
        console.pile_on(thread, victim=thread, text=f"{thread}-insult", words=(f"{thread}-word",))
    console.script.say(
        "closed-troll0", thread="closed", id="p0", text="closed-edit", edited_at=console.script.now
    )
    console.script.say("loner", 0.9, thread="lone", text="lone-insult")
    console.deliver()
    mod = console.user()
    mod.ok("POST", f"/v1/incidents/{console.incident_in('closed')}/notes", text="closed-note")
    mod.decide(console.incident_in("closed"))
    console.deliver()
    reject(console, b"dead-letter")
    old = ("closed-insult", "closed-word", "closed-edit", "closed-note", "lone-insult", "dead-letter")

    def enforce(**periods):
        console.run(partial(enforce_retention, settings=console.settings.model_copy(update=periods)))

    enforce(context_hours=1e-9)
    assert all(traces(console, text) for text in old)
    enforce(incident_days=1e-7, dead_letter_days=1e-7)
    assert traces(console, *old) == set()
    assert mod.found(q="waiting-insult") == mod.found() == [console.incident_in("waiting")]
    assert console.sql("SELECT count(*) FROM posts WHERE text = 'waiting-insult'") == [(8,)]


@given(st.text(min_size=1, max_size=20).map(str.strip).filter(bool), st.booleans(), st.binary(max_size=20))
def test_a_broken_messages_author_is_found_however_it_is_escaped_or_ends(author, escaped, rest):
    message = json.dumps({"platform": "p", "author_id": author}, ensure_ascii=escaped).encode()[:-1] + rest
    assert claimed_author(message) == ("p", author)


def test_a_short_id_or_name_takes_no_other_words_with_it():
    redaction = Redaction("7", ["Al"], ["ok"])
    assert (
        redaction.everything("Al, ok, 7 of them, @7 @77 also")
        == f"{ERASED}, ok, 7 of them, {ERASED} @77 also"
    )
