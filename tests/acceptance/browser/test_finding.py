"""Tabs, search, flagged posts and the report."""

from playwright.sync_api import expect

from tests.acceptance.browser.keyboard import follow, leave, press


def test_search_shows_its_hit_and_lands_on_it(console, visit):
    console.pile_on("dance", attackers=4)
    console.script.crowd(130, thread="dance", text="nice")
    console.script.say(
        "u1", author_name="張偉Wang", thread="dance", id="hit", text="meet me at the Harbour gate"
    )
    console.pile_on("song", victim="ben")
    console.script.say("cai", thread="diary", distress=True, text="i can't go on, goodbye everyone")
    console.deliver()
    page = visit("mod")
    rows, tabs = page.locator("#queue [data-row]"), page.locator("#tabs a")
    expect(tabs).to_contain_text(["Welfare 1", "Open 3"])
    expect(rows.first).to_contain_text("At risk cai")

    def search(words):
        page.goto("/incidents?status=open")
        page.fill("[name=q]", words)
        leave(page, "Enter")
        expect(rows).to_have_count(1)

    search("harbour")
    expect(tabs).to_contain_text(["Welfare 0", "Open 1"])
    expect(rows.locator(".hit mark")).to_have_text("Harbour")
    press(page, "j")
    leave(page, "Enter")
    expect(page.locator("#post-hit.current")).to_be_in_viewport()
    follow(page.get_by_role("link", name="From the first post"))
    expect(page.locator(".post").first).to_have_id("post-dance")
    search("张伟w")
    expect(rows.locator(".hit")).to_have_text("張偉Wang")
    follow(rows.locator(".subject > a"))
    expect(page.locator(".post")).to_have_id("post-hit")


def test_a_flagged_post_outside_any_incident_is_found_acted_on_and_reported(console, visit):
    console.script.say("host", thread="news", id="news", text="the minister has resigned")
    console.script.say(
        "loner", 0.9, thread="news", parent_id="news", id="pig", aim="figure", text="corrupt pig"
    )
    console.script.say("other", 0.9, thread="sport", aim="figure", text="useless referee")
    console.deliver()
    page = visit("mod")
    follow(page.get_by_role("link", name="Flagged posts"))
    expect(page.locator(".post")).to_have_count(2)
    page.fill("[name=q]", "PIG")
    leave(page, "Enter")
    press(page, "j")
    leave(page, "Enter")
    expect(page.locator(".post")).to_have_count(2)  # with what it answers
    expect(page.locator(".post.current")).to_have_id("post-pig")
    press(page, "c", "Alt+1")
    expect(page.locator("#tally")).to_contain_text("Remove × 1")
    press(page, "Enter")
    expect(page.locator("#actions")).to_contain_text("Remove → loner")

    follow(page.get_by_role("link", name="Activity report"))
    expect(page.locator("[data-measure=actions]")).to_contain_text("Remove · Bullying and harassment 1")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert "default,actions,remove,Bullying and harassment,1" in download.value.path().read_text("utf-8-sig")
