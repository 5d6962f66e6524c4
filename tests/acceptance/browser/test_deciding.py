"""Deciding incidents, with their actions, and hearing appeals."""

from playwright.sync_api import expect

from tests.acceptance.browser.keyboard import follow, press
from tests.acceptance.browser.scene import (
    decisions_in,
    open_incident,
    penalise,
)


def test_a_confirmation_sends_only_what_is_ticked_and_undo_takes_it_back(console, visit):
    console.pile_on("dance", attackers=3)
    reply = {"thread": "dance", "parent_id": "dance"}
    console.script.say("friend", stance="defend", text="leave her alone", **reply)
    console.script.say("ana", 0.9, id="retort", text="shut up, idiots", **reply)
    page = open_incident(console, visit, "dance")
    press(page, "h")
    expect(page.locator("#incident .held")).to_be_visible()
    press(page, "c", "Alt+1")
    expect(page.locator("#tally b")).to_have_text(["Offer support × 1", "Warn × 3", "Remove × 3"])
    expect(page.locator("[name=affirm]:checked")).to_have_count(0)
    page.uncheck("[data-author=dance-troll2] [value=warn]")
    page.check("[data-author=dance-troll0] [name=affirm]")
    page.select_option("[data-author=dance-troll0] select", label="Hate")
    expect(page.locator("#tally")).to_contain_text("Warn × 2")
    page.locator("#decide-confirmed .primary").click()
    expect(page.locator("#actions li")).to_have_count(6)
    expect(page.locator("#participants .badge", has_text="✓")).to_have_count(1)
    [decision] = decisions_in(console.deliver())
    assert {(a.type, a.author_id, a.policy) for a in decision.actions if not a.post_id} == {
        ("support", "ana", None),
        ("warn", "dance-troll0", "Hate"),
        ("warn", "dance-troll1", "Bullying and harassment"),
    }
    assert "retort" not in {action.post_id for action in decision.actions}

    press(page, "u")
    expect(page.locator("#actions .badge")).to_have_text(["Taken back"] * 6)
    expect(page.locator("#participants .badge", has_text="✓")).to_have_count(0)
    expect(page.locator("#incident .held")).to_have_text("With mod")
    assert decisions_in(console.deliver(), "incident.undone")[0].actions == decision.actions


def test_a_decision_is_undone_from_the_history_after_a_merge(console, visit):
    for thread in "ab":
        console.pile_on(thread, victim=f"owner-{thread}", attackers=3)
    page = open_incident(console, visit, "b")
    press(page, "c", "Alt+1", "Enter")
    expect(page.locator("#toast")).to_contain_text("Confirmed")
    penalise(console, console.user("colleague"), "a")
    for thread in "ab":
        console.script.say("ana", thread=thread, distress=True)
    own, _ = decisions_in(console.deliver())
    page.reload()
    assert page.url.endswith(console.incident_in("a"))
    undo = page.get_by_role("button", name="Undo")
    expect(undo).to_have_count(1)  # the colleague's decision is not theirs to undo
    undo.click()
    expect(page.locator("#actions .badge", has_text="Taken back")).to_have_count(len(own.actions))
    expect(undo).to_have_count(0)
    assert decisions_in(console.deliver(), "incident.undone") == [own]


def test_a_refusal_does_not_bring_back_a_penalty_that_was_unticked(console, visit):
    console.pile_on("dance", attackers=3)
    page = open_incident(console, visit, "dance")
    press(page, "c", "Alt+1")
    page.uncheck("[data-author=dance-troll2] [value=warn]")
    console.user("colleague").act(
        console.incident_in("dance"), "flag-corrections", post_id="dance", abusive=True
    )
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("Refused")
    press(page, "c")
    expect(page.locator("#decide-confirmed [name=reason]")).to_have_value("Targeted harassment")
    expect(page.locator("[data-author=dance-troll2] [value=warn]")).not_to_be_checked()
    expect(page.locator("#tally")).to_contain_text("Warn × 2")


def test_the_queue_decides_only_what_is_ticked_and_warns_before_overturning(console, visit):
    console.pile_on("dance")
    console.pile_on("song", victim="ben")
    console.deliver()
    penalise(console, console.user("colleague"), "song")
    page = visit("mod")
    page.goto("/incidents")
    press(page, "j", "x", "x", "d")
    expect(page.locator("#selected")).to_have_text("0")
    assert page.locator("dialog[open]").count() == 0

    press(page, "a", "d", "Alt+1", "Enter")
    dialog = page.locator("#decide-dismissed")
    assert sorted(text.partition("→ ")[2] for text in dialog.locator(".subjects li").all_inner_texts()) == [
        "ana · default · Open",
        "ben · default · Confirmed",
    ]
    expect(dialog.locator(".overturn")).to_contain_text("Their actions will be taken back")
    assert console.sql("SELECT outcome FROM decisions") == [("confirmed",)]
    dialog.locator(".overturn input").check()
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("Dismissed × 2")
    assert sorted(len(decision.reversed) for decision in decisions_in(console.deliver())[1:]) == [0, 1]


def test_two_moderators_racing(console, visit):
    console.pile_on("dance")
    console.deliver()
    pages, address = (
        [visit("first"), visit("second")],
        f"/incidents/{console.incident_in('dance')}",
    )
    for page in pages:
        page.goto(address)
    for page in pages:
        page.keyboard.press("h")
    for page in pages:
        expect(page.locator("#incident .held")).to_be_visible()
    [(holder,)] = console.sql("SELECT name FROM incidents JOIN accounts ON accounts.id = holder_id")
    winner, loser = pages if holder == "first" else pages[::-1]
    expect(loser.locator("#toast")).to_contain_text(f"{holder} is working on this incident")
    expect(loser.locator("[data-do=decide]")).to_have_count(0)

    console.sql("UPDATE incidents SET held_until = now()")
    loser.reload()
    press(loser, "d", "Alt+1")
    press(winner, "c", "Alt+1", "Enter")
    expect(winner.locator("#toast")).to_contain_text("Confirmed")
    expect(loser.locator("#changed")).to_be_visible()
    press(loser, "Enter")
    expect(loser.locator("#toast")).to_contain_text("has changed since you saw it")
    expect(loser.locator("#incident .facts")).to_contain_text("Confirmed")
    assert console.sql("SELECT outcome FROM decisions") == [("confirmed",)]


def test_an_appeal_is_heard_by_somebody_other_than_the_decider(console, visit):
    console.pile_on("dance", attackers=3)
    decider = open_incident(console, visit, "dance", "decider")
    press(decider, "c", "Alt+1", "Enter")
    expect(decider.locator("#toast")).to_contain_text("Confirmed")
    removal = next(a for a in decisions_in(console.deliver())[0].actions if a.type == "remove")
    console.user("platform", "admin").ok(
        "POST", "/v1/appeals", id="a1", action_id=removal.id, text="it is a lyric"
    )
    decider.goto("/appeals")
    expect(decider.locator("#appeals")).to_contain_text("Somebody else must hear")
    expect(decider.locator("#appeals form")).to_have_count(0)

    page = visit("second")
    follow(page.locator("#tabs").get_by_role("link", name="Appeals 1"))
    expect(page.locator("#appeals dd")).to_have_text([removal.statement, "it is a lyric"])
    page.fill("[name=reason]", "so it is")
    press(page, "Enter")  # chooses neither outcome
    follow(page.get_by_role("link", name="Read the evidence"))
    expect(page.locator(".post.current")).to_have_id(f"post-{removal.post_id}")
    page.goto("/appeals")
    expect(page.locator("[name=reason]")).to_have_value("so it is")
    page.get_by_role("button", name="Uphold").click()
    expect(page.locator("#appeals")).to_contain_text("No appeals here")
    assert [(a.appeal.outcome, a.appeal.action.id) for a in console.deliver()] == [("upheld", removal.id)]
    follow(page.get_by_role("link", name="Heard", exact=True))
    expect(page.locator("#appeals")).to_contain_text("Upheld so it is")
