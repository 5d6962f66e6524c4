"""What must hold on every page, in both languages."""

from playwright.sync_api import expect

from tests.acceptance.browser.keyboard import follow
from tests.acceptance.browser.scene import (
    furnish,
)

MARKUP = '"><img src=x onerror=document.title=1><script>document.title=1</script>{{7*7}}' + "W" * 40
PHONE = {"width": 390, "height": 800}
EXAMINE = """() => ({
    language: document.documentElement.lang,
    sideways: [...document.querySelectorAll("html, dialog, .scrolls")]
        .some((box) => box.scrollWidth > box.clientWidth),
    injected: Boolean(document.querySelector("body script, body img:not(.brand img)")),
    shown: document.querySelector("main").innerHTML.includes("onerror"),
})"""
DIALOGS = {
    "queue": ["[data-do=all]", "[data-do=decide][data-outcome=dismissed]"],
    "incident": ["[data-do=decide][data-outcome=confirmed]"],
    "participants": [".badge.victim"],
    "victim": ["[data-do=previewErasure]"],
}
SIGNED_OUT = {"sign-in", "welcome"}
WITHOUT_USERS_TEXT = {"overview", "missing", *SIGNED_OUT}


def test_every_page_fits_a_phone_and_keeps_users_text_as_text(console, visit):
    pages = furnish(console, name=MARKUP, text=MARKUP, platform=MARKUP)
    page, too_wide = visit(MARKUP[:60], "admin", viewport=PHONE), []
    for language, tag in (("en", "en"), ("zh", "zh-Hans")):
        console.sql(f"UPDATE accounts SET language = '{language}'")
        for name, address in pages.items():
            asked = f"{address}&lang={language}" if name in SIGNED_OUT else address
            assert page.goto(asked).status == (404 if name == "missing" else 200), name
            for control in DIALOGS.get(name, ()):
                page.click(control)
            if name in DIALOGS:
                expect(page.locator("dialog[open]")).to_contain_text(MARKUP)
                expect(page.locator("dialog[open] .buttons")).to_be_in_viewport()
            found = page.evaluate(EXAMINE)
            too_wide += [(name, language)] * found.pop("sideways")
            assert found == {"language": tag, "injected": False, "shown": name not in WITHOUT_USERS_TEXT}, (
                name
            )
    assert too_wide == []


def test_a_phone_shows_the_queue_first_and_who_attacks_whom_before_the_posts(console, visit):
    console.pile_on("dance", author_name="Alexandra Montgomery")
    console.deliver()
    page = visit("watcher", "viewer", viewport=PHONE)
    expect(page.locator("#queue [data-row]")).to_be_in_viewport(ratio=1)
    assert page.locator("#queue .subject").bounding_box()["width"] > 200
    page.get_by_role("button", name="More filters").click()
    page.select_option("[name=kind]", "bullying")
    follow(page.get_by_role("button", name="Filter", exact=True))
    expect(page.locator("[name=kind]")).to_be_visible()

    follow(page.locator("#queue .subject > a"))
    assert page.locator("#picture").bounding_box()["y"] < page.locator("#posts").bounding_box()["y"]
    assert page.locator(".post.attack .name").first.evaluate("name => name.scrollWidth <= name.clientWidth")
    # A viewer can change nothing.
    expect(page.locator("main button:visible:not([data-do=revealAll])")).to_have_count(0)
    follow(page.get_by_role("link", name="What opened it"))
    expect(page.locator(".post").first).to_be_in_viewport(ratio=1)
