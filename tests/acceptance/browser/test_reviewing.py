"""Reading and correcting an incident."""

from playwright.sync_api import expect

from tests.acceptance.browser.keyboard import leave, press
from tests.acceptance.browser.scene import (
    open_incident,
)


def test_a_moderators_whole_path_by_keyboard(console, visit):
    page = visit("mod")
    expect(page.locator("#queue")).to_contain_text("No incidents here")
    console.pile_on("dance", text="you are w0rthless", words=("worthless",))
    console.pile_on("song", victim="ben", attackers=4, text="你这个废物", language="zh")
    console.deliver()
    expect(page.locator("#queue [data-row]")).to_have_count(2)  # with no reload
    press(page, "?")
    expect(page.locator("#help")).to_contain_text("Claim the next incident")
    press(page, "Escape", "/")
    page.keyboard.type("w0rthless")
    leave(page, "Enter")
    assert page.url.endswith("/incidents?status=open&q=w0rthless")
    expect(page.locator("#queue [data-row]")).to_have_count(1)

    leave(page, "n")
    expect(page.locator("h1")).to_contain_text("Opened because people joined in attacking somebody")
    expect(page.locator("#incident")).to_contain_text("With mod")
    expect(page.locator(".diagram .node.victim")).to_contain_text("ana")
    attack = page.locator(".post").nth(1)
    expect(attack.locator(".text")).to_have_css("filter", "blur(5px)")
    press(page, "j", "j", "v")
    expect(attack.locator(".text")).to_have_css("filter", "none")
    expect(attack.locator("mark")).to_have_text("w0rthless")
    press(page, "r", "4")
    expect(attack.locator(".badge").first).to_have_text("Defender ✓")
    press(page, "f")
    expect(attack).to_contain_text("Not abusive")
    press(page, "m")
    page.keyboard.type("checked the profile")
    press(page, "Enter")
    expect(page.locator("#history")).to_contain_text("checked the profile")

    press(page, "d", "Enter")
    expect(page.locator("#decide-dismissed")).to_be_visible()  # a reason is required
    press(page, "Alt+2", "Enter")
    expect(page.locator("#toast")).to_contain_text("Dismissed")
    press(page, "u")
    expect(page.locator("#toast")).to_contain_text("undone")
    press(page, "c")
    page.keyboard.type("a clear pile-on by 7 people")
    page.check("[data-author=ana] [name=affirm]")
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("Confirmed")
    assert [a.decision.reason for a in console.deliver() if a.type == "incident.decided"] == [
        "Banter between friends",
        "a clear pile-on by 7 people",
    ]
    press(page, "k")
    leave(page, "p")
    expect(page.locator("#confirmed [data-row]")).to_contain_text("Victim")

    console.script.say("stalker", 0.99, threat=True, thread="dance", parent_id="dance")  # reopens it
    console.deliver()
    leave(page, "q")
    press(page, "j", "x", "j", "x", "e", "Alt+3", "Enter")
    expect(page.locator("#toast")).to_contain_text("Escalated × 2")
    expect(page.locator("#queue [data-row]")).to_have_count(0)
    press(page, "u")
    expect(page.locator("#queue [data-row]")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(download.value.path().read_text("utf-8-sig").splitlines()) == 3
    leave(page, "o")
    expect(page.locator("#backlog .figure")).to_have_text("2")


def test_each_kind_is_shown_for_what_it_is(console, visit):
    say = console.script.say
    console.pile_on("dance", attackers=4, harms=("exclusion",), text="nobody here wants you")
    say("friend", thread="dance", parent_id="dance", stance="defend", text="leave her alone")
    console.pile_on("video", victim="uploader", attackers=0)
    console.script.crowd(6, 0.9, thread="video", parent_id="video", aim="private", text="she is a slut")
    say("ben", thread="diary", id="diary", distress=True, text="i can't go on, goodbye everyone")
    say("cai", thread="diary", parent_id="diary", text="please call me")
    console.script.quarrel("phones")
    console.deliver()
    page = visit("mod")

    def look_at(thread):
        page.goto(f"/incidents/{console.incident_in(thread)}")

    expect(page.locator("#queue [data-row]")).to_have_count(3)
    page.get_by_role("link", name="Quarrels and outrage").click()
    expect(page.locator("#queue [data-row]")).to_have_count(1)
    leave(page, "n")
    expect(page.locator("h1")).to_contain_text("people traded abuse")
    expect(page.locator(".badge.harasser, .badge.victim")).to_have_count(0)

    look_at("dance")
    expect(page.locator("#incident .facts")).to_contain_text("Bullying")
    expect(page.locator(".tags").first).to_have_text("Abuse Exclusion → ana")
    look_at("video")
    expect(page.locator(".diagram .node.outside")).to_contain_text("Not in thread")
    look_at("diary")
    expect(page.locator("#welfare")).to_contain_text("ben")
    expect(page.locator("#picture")).to_be_hidden()
    expect(page.locator(".post.distress .text")).to_have_css("filter", "none")
    press(page, "c", "Alt+1", "Enter")
    expect(page.locator("#history")).to_contain_text("Support was offered")


def test_badges_severity_and_picture_follow_corrections(console, visit):
    console.pile_on("dance", attackers=3)
    reply = {"thread": "dance", "parent_id": "dance"}
    console.script.say("joker", 0.99, threat=True, id="joke", text="i will end you at chess", **reply)
    console.script.say("u77", author_name="Zoë Müller", text="hello", **reply)
    page = open_incident(console, visit, "dance")
    severity, joke = page.locator("h1 .badge"), page.locator("#post-joke")
    expect(severity).to_have_text("Critical")
    joke.get_by_role("button", name="Unflag").click()
    expect(joke).to_contain_text("Not abusive")
    expect(page.locator(".badge.threat")).to_have_count(0)
    expect(severity).to_have_text("Medium")

    press(page, "s", "2")
    expect(severity).to_have_text("High ✓")
    press(page, "s", "5")
    expect(severity).to_have_text("Medium")

    page.get_by_role("button", name="Add somebody").click()
    page.keyboard.insert_text("zoë müller")
    press(page, "Enter", "1")
    expect(page.locator("#participants li", has_text="Zoë")).to_contain_text("Victim ✓")
    page.locator("#participants li", has_text="ana").locator(".badge").click()
    press(page, "5")
    expect(page.locator(".diagram .node.victim text")).to_have_text(["Zoë Müller"])
    expect(page.locator(".diagram .arrow.attack title").first).to_contain_text("→ Zoë Müller")


def test_keys_leave_alone_what_is_typed_composed_or_out_of_sight(console, visit):
    console.pile_on("dance", attackers=40)
    page = open_incident(console, visit, "dance")
    press(page, "d")
    page.keyboard.type("3 threats in one day")
    page.locator("#decide-dismissed").get_by_role("button", name="Cancel").focus()
    press(page, "2")
    expect(page.locator("#decide-dismissed [name=reason]")).to_have_value("3 threats in one day")
    press(page, "Escape")

    for composing in ({"isComposing": True}, {"keyCode": 229}):
        page.dispatch_event("body", "keydown", {"key": "c", **composing})
        assert page.locator("dialog[open]").count() == 0

    press(page, "j", "j")
    page.locator(".post").last.scroll_into_view_if_needed()
    press(page, "f", "j", "j")
    seen = page.locator(".post.current")
    expect(seen).to_be_in_viewport()
    press(page, "f")
    expect(seen).to_contain_text("Not abusive")
    assert console.sql("SELECT 'post-' || post_id FROM corrections") == [(seen.get_attribute("id"),)]


def test_links_and_media_are_shown_and_never_fetched(console, visit):
    console.pile_on("dance", url="https://example.org/posts/1")
    media = ["https://example.org/a.png", "javascript:alert(1)"]
    console.script.say("lurker", None, thread="dance", parent_id="dance", id="picture", text="", media=media)
    page = open_incident(console, visit, "dance")
    expect(page.locator("#post-dance .links a")).to_have_attribute("href", "https://example.org/posts/1")
    expect(page.locator("#post-picture")).to_contain_text("Not read: it has only media")
    expect(page.locator("#post-picture .links a")).to_have_attribute("href", media[0])


def test_a_link_shows_the_host_that_the_browser_would_visit(console, visit):
    disguised = [
        "https://evil.example?.good.example",
        "https://evil.example#.good.example",
        "https://evil.example\\@good.example/",
        "https://good.example:1@EVIL.example:8443/",
        "https://g\u043e\u043ed.example/",
    ]
    malformed = ["https:///evil.example", "https://[good.example/"]
    console.pile_on("dance")
    console.script.say("lurker", thread="dance", parent_id="dance", id="links", media=disguised + malformed)
    links = open_incident(console, visit, "dance").locator("#post-links .links a")
    expect(links).to_have_count(len(disguised))
    assert links.locator("bdi").all_inner_texts() == links.evaluate_all("all => all.map(a => a.hostname)")
