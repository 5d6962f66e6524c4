"""A page that is open while posts arrive, colleagues work, or the connection fails."""

import re

from playwright.sync_api import expect

from tests.acceptance.browser.keyboard import follow, leave, press
from tests.acceptance.browser.scene import (
    open_incident,
)
from tests.support.deployment import PASSWORD


def threaten(console, post_id):
    console.script.say(
        "stalker", 0.99, threat=True, thread="dance", parent_id="dance", id=post_id, text="i will hurt you"
    )
    console.deliver()


def test_a_threat_at_the_end_of_a_long_thread_cannot_be_dismissed_unseen(console, visit):
    console.pile_on("dance", attackers=4)
    console.script.crowd(220, thread="dance", text="nice")
    page = open_incident(console, visit, "dance")
    console.script.say("ana", thread="dance", text="please stop")
    threaten(console, "threat")
    follow(page.get_by_role("link", name="Next page"))  # before the page has heard of it
    expect(page.locator("#news")).to_contain_text(
        "New posts: 2. Of those, flagged, reported or in distress: 1."
    )
    press(page, "d", "Alt+2")
    leave(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("Read them first")
    expect(page.locator(".post.new")).to_have_id("post-threat")

    threaten(console, "another")
    press(page, "d")
    expect(page.locator("#decide-dismissed [name=reason]")).to_have_value("Banter between friends")
    leave(page, "Enter")
    expect(page.locator(".post.new")).to_have_count(2)
    leave(page, "b")
    expect(page.locator(".post")).to_have_count(4)
    leave(page, "w")
    expect(page.locator(".post.new")).to_have_count(3)
    assert console.sql("SELECT outcome FROM decisions") == []
    press(page, "d", "Enter")
    expect(page.locator("#incident .facts")).to_contain_text("Dismissed")
    expect(page.locator("#news")).to_be_hidden()


def test_notes_and_new_posts_reach_an_open_page_and_outlast_a_reload(console, visit):
    console.pile_on("dance")
    page = open_incident(console, visit, "dance")
    page.fill("[name=text]", "half a note")
    console.user("colleague").ok(
        "POST", f"/v1/incidents/{console.incident_in('dance')}/notes", text="she is 14"
    )
    expect(page.locator("#history")).to_contain_text("she is 14")
    console.script.say("ana", thread="dance", text="please stop")
    console.deliver()
    expect(page.locator("#news")).to_contain_text("New posts: 1.")
    expect(page.locator("[name=text]")).to_be_focused()
    page.reload()
    expect(page.locator(".post.new")).to_contain_text("please stop")

    console.sql("DELETE FROM credentials")
    page.reload()
    page.fill("[name=name]", "mod")
    page.fill("[name=password]", PASSWORD)
    leave(page, "Enter")
    expect(page.locator("[name=text]")).to_have_value("half a note")


def test_a_live_pile_on_is_confirmed_as_it_was_seen_and_then_reopens(console, visit):
    console.pile_on("dance")
    page = open_incident(console, visit, "dance")
    press(page, "c", "Alt+1")
    threaten(console, "threat")
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("Confirmed")
    expect(page.locator("#history")).to_contain_text("Reopened")
    expect(page.locator(".post.new")).to_have_id("post-threat")


def test_a_saved_decision_looks_saved_though_its_answer_is_lost(console, visit):
    console.pile_on("dance")
    page = open_incident(console, visit, "dance")

    def lose_answer(route):
        route.fetch()
        route.abort()

    page.route("**/v1/decisions", lose_answer, times=1)
    page.route(re.compile(r"/incidents/[\w-]+\?since="), lambda route: route.abort(), times=1)
    press(page, "d", "Alt+1", "Enter")
    expect(page.locator("#toast span")).to_have_text("Dismissed")
    expect(page.locator("#changed")).to_be_visible()  # the page could not be loaded again at once
    press(page, "l")
    expect(page.locator("#incident .facts")).to_contain_text("Dismissed")
    assert console.sql("SELECT outcome FROM decisions") == [("dismissed",)]


def test_reloading_the_queue_does_not_let_an_unread_threat_be_dismissed(console, visit):
    console.pile_on("dance")
    console.deliver()
    page = visit("mod")
    press(page, "a")
    threaten(console, "threat")
    for _ in range(2):
        press(page, "d", "Alt+1", "Enter")
        expect(page.locator("#toast")).to_contain_text("Read them first")
        page.reload()
        press(page, "a")
    follow(page.locator(".subject > a"))
    expect(page.locator(".post.new")).to_have_id("post-threat")
    press(page, "d", "Alt+1", "Enter")
    expect(page.locator("#incident .facts")).to_contain_text("Dismissed")


def test_a_note_and_a_draft_follow_a_merge(console, visit):
    for thread in "ab":
        console.threaten(thread, victim=f"owner-{thread}", author=f"troll-{thread}")
    page = open_incident(console, visit, "b")
    press(page, "e", "Alt+1", "Escape")
    page.fill("[name=text]", "she is 14")
    for thread in "ab":
        console.script.say("ana", thread=thread, distress=True)
    console.deliver()
    leave(page, "Enter")
    assert page.url.endswith(console.incident_in("a"))
    expect(page.locator("#history")).to_contain_text("she is 14")
    expect(page.locator("#decide-escalated [name=reason]")).to_have_value("Somebody may be in danger")
    expect(page.locator("[name=text]")).to_have_value("")
    assert page.evaluate("Object.keys(sessionStorage).filter((key) => key.startsWith('draft')).length") == 1
