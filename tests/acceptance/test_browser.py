"""The console in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from storage.accounts import accounts
from tests.support.deployment import PASSWORD

MARKUP = '"><img src=x onerror=document.title=1><script>document.title=1</script>{{7*7}}'
# Chromium looks for its maker's services unless it is told not to.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as running,
    ):
        yield running


@pytest.fixture
def visit(browser, console):
    """Opens a one-time link in a browser of its own. No page may break its script or its security policy."""
    contexts, faults = [], []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def open_link(name, token=None, **options):
        contexts.append(
            browser.new_context(base_url=console.url, viewport={"width": 1366, "height": 768}, **options)
        )
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", note)
        page.goto(f"/welcome?token={token or console.invitation(name, 'moderator')}")
        if page.locator("[name=name]").is_editable():
            page.fill("[name=name]", name)
        page.fill("[name=password]", PASSWORD)
        leave(page, "Enter")
        return page

    yield open_link
    for context in contexts:
        context.close()
    assert faults == []


def leave(page, key):
    """Press a key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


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
    press(page, "2", "Enter")
    expect(page.locator("#toast")).to_contain_text("Dismissed")
    press(page, "u")
    expect(page.locator("#toast")).to_contain_text("undone")
    press(page, "c")
    page.keyboard.type("a clear pile-on by 7 people")
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("Confirmed")
    assert [a.decision.reason for a in console.deliver() if a.type == "incident.decided"] == [
        "Banter between friends",
        "a clear pile-on by 7 people",
    ]
    press(page, "k")
    leave(page, "p")
    expect(page.locator("#confirmed [data-row]")).to_contain_text("Victim")

    console.script.say("dance-troll1", 0.9, thread="dance", parent_id="dance")
    console.deliver()
    leave(page, "q")
    press(page, "j", "x", "j", "x", "e", "3", "Enter")
    expect(page.locator("#toast")).to_contain_text("Escalated × 2")
    expect(page.locator("#queue [data-row]")).to_have_count(0)
    press(page, "u")
    expect(page.locator("#queue [data-row]")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(download.value.path().read_text("utf-8-sig").splitlines()) == 3
    leave(page, "o")
    expect(page.locator("#backlog .figure")).to_have_text("2")


def test_each_kind_is_shown_for_what_it_is(console, visit, tmp_path):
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
        page.screenshot(path=tmp_path / f"{thread}.png")

    expect(page.locator("#queue [data-row]")).to_have_count(3)
    page.screenshot(path=tmp_path / "queue.png")
    page.get_by_role("link", name="Quarrels and outrage").click()
    expect(page.locator("#queue [data-row]")).to_have_count(1)
    leave(page, "n")
    expect(page.locator("h1")).to_contain_text("people traded abuse")
    expect(page.locator(".badge.harasser, .badge.victim")).to_have_count(0)
    look_at("phones")

    look_at("dance")
    expect(page.locator("#incident .facts")).to_contain_text("Bullying")
    expect(page.locator(".tags").first).to_have_text("Abuse Exclusion → ana")
    look_at("video")
    expect(page.locator(".diagram .node.outside")).to_contain_text("Not in thread")
    look_at("diary")
    expect(page.locator("#welfare")).to_contain_text("ben")
    expect(page.locator("#picture")).to_be_hidden()
    expect(page.locator(".post.distress .text")).to_have_css("filter", "none")
    press(page, "c", "1", "Enter")
    expect(page.locator("#history")).to_contain_text("Support was offered")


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
    press(loser, "d", "1")
    press(winner, "c", "1", "Enter")
    expect(winner.locator("#toast")).to_contain_text("Confirmed")
    expect(loser.locator("#changed")).to_be_visible()
    press(loser, "Enter")
    expect(loser.locator("#toast")).to_contain_text("has changed since you saw it")
    expect(loser.locator("#incident .facts")).to_contain_text("Confirmed")
    assert console.sql("SELECT outcome FROM decisions") == [("confirmed",)]


def test_markup_in_posts_and_names_stays_text_on_every_page(console, visit):
    console.pile_on(
        MARKUP, victim=MARKUP, text=MARKUP, author_name=MARKUP, platform=MARKUP, words=("script",)
    )
    console.deliver()
    admin = MARKUP[:60]
    page = visit(admin, console.run(lambda database: database.run_with_retry(accounts.invite_first_admin)))

    def check(text=MARKUP):
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("body script, main img").count() == 0 and page.title().endswith("Upstander")

    page.fill("[name=q]", MARKUP)
    leave(page, "Enter")
    check()
    leave(page, "n")
    expect(page.locator(".post .text").nth(1)).to_have_text(MARKUP)
    page.fill("[name=text]", MARKUP)
    press(page, "Enter")
    expect(page.locator("#history")).to_contain_text(MARKUP)
    press(page, "j", "r")
    expect(page.locator("#role-title")).to_contain_text(MARKUP)
    press(page, "Escape", "c")
    page.keyboard.insert_text(MARKUP)
    press(page, "Enter")
    expect(page.locator("#history .confirmed")).to_be_visible()
    check()
    incident = page.url
    leave(page, "p")
    check()
    page.goto(f"{incident}/participants")
    check()
    for path in ("/accounts", "/audit"):
        page.goto(path)
        check(admin)


def test_admin_invites_a_colleague_who_works_in_chinese_without_the_blur(console, visit):
    console.pile_on("dance")
    console.script.crowd(250, thread="dance", text="nice")
    console.deliver()
    admin = visit("lead", console.run(lambda database: database.run_with_retry(accounts.invite_first_admin)))
    admin.goto("/accounts")
    admin.get_by_label("Name").fill("小林")
    press(admin, "Enter")
    expect(admin.locator("#secret")).to_be_visible()
    token = admin.input_value("#secret input").partition("token=")[2]

    page = visit("小林", token, locale="zh-CN", timezone_id="Asia/Shanghai")
    expect(page.locator("#queue")).to_contain_text("围攻")
    expect(page.locator("#queue time")).to_have_text("2026-01-05 17:09")
    page.goto("/settings")
    page.get_by_role("button", name="创建令牌").locator("..").locator("[name=name]").fill("bot")
    press(page, "Enter")
    expect(page.locator("#secret")).to_be_visible()
    assert len(console.client(page.input_value("#secret input")).found()) == 1
    press(page, "Escape")
    page.uncheck("[name=blur]")
    with page.expect_navigation():
        page.get_by_role("button", name="保存").click()
    with page.expect_navigation():
        page.get_by_role("button", name="退出").click()

    page.goto(shared := f"/incidents/{console.incident_in('dance')}?flagged=true")
    page.fill("[name=name]", "小林")
    page.fill("[name=password]", "wrong")
    press(page, "Enter")
    expect(page.locator(".failure")).to_have_text("名称或密码不正确。")
    page.fill("[name=password]", PASSWORD)
    leave(page, "Enter")
    assert page.url.endswith(shared)
    expect(page.locator(".post .text").first).to_have_css("filter", "none")
    for key, posts in (("t", 100), ("]", 100), ("]", 59)):
        leave(page, key)
        expect(page.locator(".post")).to_have_count(posts)


def test_saving_a_role_on_an_old_page_does_not_enable_a_disabled_account(console, visit):
    console.user("colleague")
    page = visit("lead", console.invitation("lead", "admin"))
    page.goto("/accounts")
    row = page.locator("tr", has_text="colleague")
    row.locator("select").select_option("viewer")
    console.sql("UPDATE accounts SET disabled = true WHERE name = 'colleague'")
    with page.expect_response(lambda response: response.request.method == "PATCH"):
        row.get_by_role("button", name="Save").click()
    assert console.sql("SELECT role, disabled FROM accounts WHERE name = 'colleague'") == [("viewer", True)]
