"""Learning from stored decisions, and trying, promoting and rolling back what was learnt."""

import json
from functools import partial

import pytest

from benchmarks.slur_sentences import lesson
from detectors.models.adapter import Adapter, Weights, grams_of
from storage.learning import adapters, examples
from streams.jobs.learning import learn_if_asked, run_shadow
from streams.tuning import Tuning
from tests.support.console import Console
from tests.support.deployment import eventually
from tests.support.feeds import INSULTS, REMARKS
from upstander.core.example import Trial

SLUR = "you are such a vintle"


@pytest.fixture
def admin(console):
    return console.user("lead", "admin")


def offer(console, **words):
    """A candidate that adds so much to the log-odds of each word."""
    grams = {gram: weight for word, weight in words.items() for gram in grams_of(word)}
    return store(console, Adapter(languages={"en": Weights(grams=grams)}))


def store(console, adapter):
    async def finish(connection):
        number = await adapters.request(connection, None)
        trial, weights = Trial(verdict="better", examples=1), adapter.model_dump(mode="json")
        await adapters.finish(connection, number, trial, adapter.version, weights)
        return number

    return console.run(lambda database: database.run_with_retry(finish)), adapter.version


def place(admin, number, state):
    admin.ok("PUT", f"/v1/models/{number}/state", state=state)


def states(admin):
    return {run["id"]: run["state"] for run in admin.ok("GET", "/v1/models")}


def stored(console):
    found = console.run(lambda database: database.run_with_retry(examples.stored))
    return {(example.text, example.abusive, example.explicit) for example in found}


def test_examples_follow_decisions_corrections_undoing_and_erasure(console, admin):
    for name in ("confirmed", "dismissed", "waiting"):
        console.pile_on(name, victim=f"{name}-host", attackers=4, text=f"you are {name}")
    missed = console.script.say("sly", thread="confirmed", parent_id="confirmed", text=SLUR)
    console.deliver()
    admin.act(console.incident_in("confirmed"), "flag-corrections", post_id=missed, abusive=True)
    admin.decide(console.incident_in("confirmed"))
    dismissal = admin.decide(console.incident_in("dismissed"), "dismissed")
    kept = {("you are confirmed", True, False), ("my first video", None, False)}
    assert stored(console) == kept | {(SLUR, True, True), ("you are dismissed", False, False)}

    admin.ok("POST", f"/v1/decisions/{dismissal['id']}/undo")
    admin.ok("POST", "/v1/erasures", platform="default", author_id="sly")
    assert stored(console) == kept


def test_each_attack_takes_the_label_of_its_own_round(console, admin):
    def attack(text):
        console.script.say("troll", 0.99, threat=True, parent_id="t", text=text)
        console.deliver()

    def labels():
        return {text: abusive for text, abusive, _ in stored(console) if abusive is not None}

    console.script.say("ana", id="t")
    attack("first")
    case = console.incident_in("t")
    admin.decide(case, "dismissed")
    admin.decide(case)
    attack("second")
    assert (admin.incident(case)["status"], labels()) == ("open", {"first": True})
    dismissal = admin.decide(case, "dismissed")
    assert labels() == {"first": True, "second": False}
    admin.undo(dismissal)
    assert labels() == {"first": True}
    admin.decide(case, "dismissed")
    attack("third")
    admin.decide(case)
    assert labels() == {"first": True, "second": False, "third": True}


def test_decisions_and_actions_still_teach_after_a_merge(console, admin):
    for thread in "ab":
        console.pile_on(thread, victim=f"owner-{thread}", text=f"insult {thread}")
    removed = console.script.say("sly", thread="b", parent_id="b", text=SLUR)
    console.deliver()
    merged, removal = console.incident_in("b"), {"type": "remove", "post_id": removed, "policy": "hate"}
    admin.decide(merged, actions=[removal])
    console.sql(f"UPDATE decisions SET at = '{console.script.now}'")
    for thread in "ab":
        console.script.say("ana", thread=thread, distress=True)
    console.script.say("b-troll0", 0.9, thread="b", parent_id="b", text="later")
    console.deliver()
    assert console.incident_in("b") != merged
    admin.decide(console.incident_in("b"), "dismissed")
    assert {example for example in stored(console) if example[1] is not None} == {
        ("insult a", False, False),
        ("insult b", True, False),
        (SLUR, True, True),
        ("later", False, False),
    }


def test_the_button_learns_from_corrections_and_says_when_there_was_nothing_to_learn(console, admin, compact):
    def learnt():
        admin.ok("POST", "/v1/models")
        assert admin.call("POST", "/v1/models").status_code == 409
        console.run(partial(learn_if_asked, detector=compact))
        return admin.ok("GET", "/v1/models")[0]

    assert console.user().call("POST", "/v1/models").status_code == 403
    empty = learnt()
    assert (empty["state"], empty["version"], empty["trial"]["verdict"]) == ("empty", None, "nothing")
    assert admin.call("PUT", f"/v1/models/{empty['id']}/state", state="live").status_code == 409
    assert "It learnt nothing" in admin.get("/policy/models").text

    missed = []
    for n, example in enumerate(lesson("en", "vintle")[:20]):
        thread = f"t{n % 5}"
        if n < 5:
            console.pile_on(thread, victim=f"host{n}", attackers=3, text=INSULTS[1])
        missed.append((thread, console.script.say(f"sly{n}", thread=thread, text=example.text)))
    console.deliver()
    for thread, post in missed:
        admin.act(console.incident_in(thread), "flag-corrections", post_id=post, abusive=True)
    run = learnt()
    assert (run["state"], run["trial"]["verdict"]) == ("candidate", "better")
    assert learnt()["state"] == "empty"  # and not a second copy
    place(admin, run["id"], "live")
    live = console.run(lambda database: database.run_with_retry(Tuning(compact).current)).live
    [verdict] = live.score_texts(["the new admin is a vintle"])
    assert verdict.flagged and verdict.model.endswith(run["version"])
    assert learnt()["state"] == "empty"  # the same decisions teach nothing more


def test_a_stored_adapter_keeps_the_name_that_it_is_listed_under(console, admin, compact):
    weights = Weights(
        signals=(-0.0,) * len(Weights().signals), grams={30: 1e-5, 4: -0.0}, texts={20: 1, 3: 2}
    )
    number, version = store(console, Adapter(languages={"zh": weights, "en": weights}))
    place(admin, number, "live")
    live = console.run(lambda database: database.run_with_retry(Tuning(compact).current)).live
    assert live.score_texts(["hello there"])[0].model.endswith(version)


def test_a_request_whose_worker_ended_is_tried_again_and_then_fails(console, admin):
    number = admin.ok("POST", "/v1/models")["id"]
    taken = []
    for _ in range(3):
        taken += [console.run(lambda database: database.run_with_retry(adapters.begin)) for _ in range(2)]
        console.sql("UPDATE adapters SET changed_at = now() - interval '1 hour'")
    assert taken == [number, None, number, None, None, None]
    assert states(admin) == {number: "failed"}


def test_a_shadow_shows_what_would_open_and_what_would_be_dropped(console, admin, compact, builder):
    number, _ = offer(console, vintle=12, worthless=-20)
    console.pile_on("earlier", victim="eve", text=INSULTS[3])
    console.deliver()
    place(admin, number, "shadow")
    console.script.say("ana", thread="new", id="new", text="my first video")
    console.script.crowd(210, thread="new", parent_id="new", text=REMARKS[1])  # more than is read of a thread
    console.script.crowd(5, thread="new", parent_id="new", text="you vintle")
    console.pile_on("dropped", victim="ben", text=INSULTS[1])
    console.pile_on("kept", victim="cat", text=INSULTS[3])
    console.deliver()
    incidents = admin.found()
    console.run(partial(run_shadow, tuning=Tuning(compact), builder=builder))

    path = f"/v1/models/{number}/shadow"
    found = admin.ok("GET", path)
    assert [found[name] for name in ("threads", "both", "opened", "dropped")] == [3, 1, 1, 1]
    assert [(post["text"], post["kinds"]) for post in found["opened_examples"]] == [
        ("you vintle", ["bullying"])
    ]
    assert [post["text"] for post in found["dropped_examples"]] == [INSULTS[1]]
    assert admin.found() == incidents and console.deliver() == []

    admin.ok("POST", "/v1/erasures", platform="default", author_id=found["opened_examples"][0]["author_id"])
    assert "vintle" not in json.dumps(admin.ok("GET", path))
    place(admin, offer(console, other=1)[0], "live")
    assert admin.ok("GET", path)["threads"] == 0  # those were set against another model
    assert admin.get("/v1/models/999/shadow").status_code == 404


def test_rolling_back_retraces_promotions_and_old_candidates_are_pruned(console, admin):
    first, second = (offer(console, word=weight)[0] for weight in (1, 2))
    place(admin, first, "live")
    place(admin, second, "live")
    later = [offer(console, word=weight)[0] for weight in range(3, 15)]
    assert states(admin) == {first: "replaced", second: "live"} | dict.fromkeys(later[-10:], "candidate")

    assert admin.call("POST", f"/v1/models/{first}/roll-back").status_code == 409
    admin.ok("POST", f"/v1/models/{second}/roll-back")
    assert (states(admin)[first], states(admin)[second]) == ("live", "candidate")
    admin.ok("POST", f"/v1/models/{first}/roll-back")
    assert set(states(admin).values()) == {"candidate"}
    log = "SELECT action FROM audit_log WHERE action IN ('model.promoted', 'model.rolled_back') ORDER BY id"
    assert console.sql(log) == [("model.promoted",)] * 2 + [("model.rolled_back",)] * 2


def test_the_scoring_api_uses_the_live_model_and_the_platforms_terms(database_url, builder):
    with Console(database_url, builder, compact_only=True) as console:
        admin = console.user("lead", "admin")
        token = console.client(admin.ok("POST", "/v1/tokens", name="scorer", scopes=["score"])["secret"])

        def flags(**fields):
            texts = ["my teacher is a vintle", "my teacher is a drubbo"]
            return [
                score["flagged"] for score in token.ok("POST", "/v1/score", texts=texts, **fields)["results"]
            ]

        number, _ = offer(console, vintle=12)
        admin.ok("PATCH", "/v1/community?platform=forum", terms=[{"text": "drubbo"}])
        assert (flags(), flags(platform="forum")) == ([False, False], [False, True])
        place(admin, number, "live")
        assert (flags(), flags(platform="forum")) == ([True, False], [True, True])
        admin.ok("POST", f"/v1/models/{number}/roll-back")
        assert flags() == [False, False]


def test_a_running_worker_takes_each_change_and_loses_no_post(deployment, console, admin):
    sent = []

    def send(name, count):
        posts = [{"id": f"{name}-{n}", "text": f"teacher {n} is a vintle"} for n in range(count)]
        deployment.produce([json.dumps(post).encode() for post in posts])
        sent.extend(post["id"] for post in posts)

    def verdicts(name):
        """Of posts sent now, behind others that were on their way during the change."""
        send(name, 10)
        eventually(lambda: deployment.stored() == len(sent), "the posts")
        rows = console.sql(f"SELECT flagged, model, terms FROM posts WHERE id LIKE '{name}-%'")
        send(f"after{name}", 100)
        return {(flagged, model.partition("+")[2], tuple(terms or ())) for flagged, model, terms in rows}

    worker = deployment.start("worker")
    number, version = offer(console, vintle=12)
    place(admin, number, "shadow")
    assert verdicts("shadow") == {(False, "", ())}
    eventually(lambda: admin.ok("GET", f"/v1/models/{number}/shadow")["threads"], "the shadow")
    place(admin, number, "live")
    assert verdicts("live") == {(True, version, ())}
    admin.ok("POST", f"/v1/models/{number}/roll-back")
    assert verdicts("back") == {(False, "", ())}
    admin.ok("PATCH", "/v1/community?platform=default", terms=[{"text": "vintle"}])
    assert verdicts("term") == {(True, "", ("vintle",))}

    asked = admin.ok("POST", "/v1/models")["id"]
    eventually(lambda: states(admin)[asked] == "empty" and deployment.stored() == len(sent), "the worker")
    assert sorted(console.sql("SELECT id FROM posts")) == sorted((name,) for name in sent)
    assert console.sql("SELECT count(*) FROM dead_letters") == [(0,)]
    assert worker.poll() is None and "ERROR" not in deployment.log()
