"""The pages on which an admin sets policy and tries models."""

from playwright.sync_api import expect

from tests.acceptance.browser.keyboard import follow, leave, press
from tests.acceptance.browser.scene import (
    finish_learning,
    sample_in_shadow,
)


def test_a_platforms_settings_and_terms_are_saved_apart(console, visit):
    for platform in ("chat", "my forum"):
        console.pile_on(platform, platform=platform)
    console.deliver()
    page = visit("lead", "admin")
    page.goto("/policy")
    follow(page.get_by_role("link", name="my forum"))
    expect(page.locator(".levels label", has_text="Normal")).to_have_text("Normal 1")
    page.fill("[data-harm=identity]", "zorblat, foozle\n\n 呆瓜，zorblat ")
    page.fill("[name=harmless]", "zorblat")
    page.check("[name=sensitivity][value=high]")
    page.uncheck("[name=opening_kinds][value=quarrel]")
    page.evaluate("for (const id of ['opening', 'terms']) document.getElementById(id).requestSubmit()")
    expect(page.locator("#toast")).to_contain_text("Saved")
    expect(page.locator("#terms .failure")).to_contain_text("cannot both count and be harmless")
    page.fill("[name=harmless]", "killer")
    page.locator("#terms button").click()
    expect(page.locator("#terms .failure")).to_be_hidden()

    expect(page.locator("[data-harm=identity]")).to_have_value("zorblat\nfoozle\n呆瓜")

    page.reload()
    expect(page.locator("[name=sensitivity]:checked")).to_have_value("high")
    expect(page.locator("[name=opening_kinds][value=quarrel]")).not_to_be_checked()
    expect(page.locator("[data-harm=identity]")).to_have_value("zorblat\nfoozle\n呆瓜")
    expect(page.locator("[name=harmless]")).to_have_value("killer")
    assert console.sql("SELECT platform FROM communities") == [("my forum",)]


def test_an_old_page_of_terms_keeps_what_a_colleague_changed(console, visit):
    colleague, path = console.user("colleague", "admin"), "/v1/community?platform=default"
    colleague.ok("PATCH", path, terms=[{"text": "vintle"}, {"text": "drubbo"}])
    page = visit("lead", "admin")
    page.goto("/policy")
    colleague.ok("PATCH", path, terms=[{"text": "vintle"}, {"text": "foozle"}], harmless_terms=["noob"])
    insults = page.locator("[data-harm='']")
    insults.fill("drubbo\nzorblat")
    page.locator("#terms button").click()
    expect(insults).to_have_value("foozle\nzorblat")
    expect(page.locator("[name=harmless]")).to_have_value("noob")

    insults.fill("zorblat, vintle")
    page.locator("#terms button").click()
    expect(insults).to_have_value("zorblat\nvintle")
    saved = colleague.ok("GET", path)["settings"]
    assert ([term["text"] for term in saved["terms"]], saved["harmless_terms"]) == (
        ["zorblat", "vintle"],
        ["noob"],
    )


def test_an_old_page_of_actions_keeps_what_a_colleague_changed(console, visit):
    colleague, page = console.user("colleague", "admin"), visit("lead", "admin")
    page.goto("/policy/actions")
    colleague.ok("PATCH", "/v1/playbook/actions/warn", enabled=False)
    colleague.ok("PUT", "/v1/playbook/policies", id="calm", name="Calm", rule="Keep cool.")
    assert colleague.refused("PATCH", "/v1/playbook/actions/warn", notice=" ") == "invalid"
    assert colleague.refused("PATCH", "/v1/playbook/policies/warn", name="x") == "not_found"

    for name, value in {"id": "calm", "name": "Quiet", "rule": "No shouting."}.items():
        page.locator("#policies form").last.locator(f"[name={name}]").fill(value)
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("already has that code")
    page.locator("#actions form:has([name=id][value=warn]) [name=name]").fill("Caution")
    press(page, "Enter")
    expect(page.locator("#policies [name=id][value=calm]")).to_be_visible()
    expect(page.locator("#policies form").last.locator("[name=rule]")).to_have_value("No shouting.")
    saved = colleague.ok("GET", "/v1/playbook")
    assert [(a["name"], a["enabled"]) for a in saved["actions"] if a["id"] == "warn"] == [("Caution", False)]
    assert saved["policies"][-1]["name"] == "Calm"


def test_a_new_action_is_offered_when_one_attack_on_a_watched_person_opens_an_incident(console, visit):
    page = visit("lead", "admin")
    page.goto("/policy/actions")
    new = page.locator("#actions form").last
    for name, value in {"id": "warn", "name": "Slow down", "notice": "You may post once an hour."}.items():
        new.locator(f"[name={name}]").fill(value)
    expect(new.locator("[name=id]:invalid")).to_be_visible()  # the warning has that code
    new.locator("[name=id]").fill("slow")
    new.locator("[name=suggested_from]").select_option("medium")
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("Saved")

    follow(page.get_by_role("link", name="Watchlist"))
    page.fill("[name=platform]", "default")
    page.fill("[name=author_id]", "ana")
    press(page, "Enter")
    expect(page.locator("#watched a")).to_have_text("ana")
    console.pile_on("dance", attackers=1)
    console.deliver()
    page.goto("/")
    leave(page, "n")
    expect(page.locator("h1")).to_contain_text("somebody on the watchlist was attacked")
    press(page, "c", "Alt+1")
    page.check("[data-author=dance-troll0] [value=slow]")
    press(page, "Enter")
    expect(page.locator("#actions")).to_contain_text("Slow down → dance-troll0")

    follow(page.locator("#post-dance .name"))
    follow(page.get_by_role("button", name="Take off the watchlist"))
    assert console.sql("SELECT * FROM watchlist") == []


def test_a_model_is_learnt_tried_made_live_and_rolled_back(console, visit):
    console.script.say("troll", text="what a zorblat")
    console.deliver()
    page = visit("lead", "admin")
    page.goto("/policy/models")
    models = page.locator("#models")

    def click(button, state):
        page.get_by_role("button", name=button).click()
        expect(models.locator("h2 .badge")).to_have_text(state)

    click("Learn from our decisions", "Learning")
    finish_learning(console)
    expect(models).to_contain_text("It is better.")  # with no reload
    click("Try it in shadow", "In shadow")
    sample_in_shadow(console, console.script.posts[0])
    page.reload()
    expect(models).to_contain_text("It would newly open 1, drop 0")
    expect(models.locator(".post .text")).to_have_text("what a zorblat")
    click("Make it live", "Live")
    expect(models).not_to_contain_text("as they were installed")
    click("Roll back", "Candidate")
    expect(models).to_contain_text("as they were installed")
