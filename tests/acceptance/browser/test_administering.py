"""Accounts, alerts, erasure and the audit log."""

import re

from playwright.sync_api import expect

from storage.accounts import accounts
from tests.acceptance.browser.keyboard import follow, leave, press
from tests.acceptance.browser.scene import (
    answer_deliveries,
    open_incident,
)
from tests.support.deployment import PASSWORD


def test_admin_invites_a_colleague_who_works_in_chinese_without_the_blur(console, visit):
    console.pile_on("dance")
    console.script.crowd(250, thread="dance", text="nice")
    console.deliver()
    admin = visit(
        "lead", token=console.run(lambda database: database.run_with_retry(accounts.invite_first_admin))
    )
    admin.goto("/accounts")
    admin.get_by_label("Name", exact=True).fill("小林")
    press(admin, "Enter")
    expect(admin.locator("#secret")).to_be_visible()
    token = admin.input_value("#secret input").partition("token=")[2]

    page = visit("小林", token=token, locale="zh-CN", timezone_id="Asia/Shanghai")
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
    page = visit("lead", "admin")
    page.goto("/accounts")
    row = page.locator(".entry", has_text="colleague")
    row.locator("select").select_option("viewer")
    console.sql("UPDATE accounts SET disabled = true WHERE name = 'colleague'")
    with page.expect_response(lambda response: response.request.method == "PATCH"):
        row.get_by_role("button", name="Save").click()
    assert console.sql("SELECT role, disabled FROM accounts WHERE name = 'colleague'") == [("viewer", True)]


def test_an_old_page_does_not_give_back_a_platform_that_a_colleague_took_away(console, visit):
    console.user("colleague")
    console.sql("UPDATE accounts SET platforms = '{weibo}' WHERE name = 'colleague'")
    page = visit("lead", "admin")
    page.goto("/accounts")
    console.sql("UPDATE accounts SET platforms = '{forum}' WHERE name = 'colleague'")
    platforms = page.locator(".entry", has_text="colleague").locator("[name=platforms]")
    platforms.fill("weibo, chat")
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("Nothing was saved")
    expect(platforms).to_have_value("forum")
    platforms.fill("forum, chat")
    press(page, "Enter")
    expect(page.locator("#toast")).to_have_text("Saved.", use_inner_text=True)
    assert console.sql("SELECT platforms FROM accounts WHERE name = 'colleague'") == [(["forum", "chat"],)]


def test_an_open_incident_says_when_it_is_no_longer_ones_to_see(console, visit):
    console.pile_on("dance")
    console.deliver()
    page = visit("colleague")
    page.goto(f"/incidents/{console.incident_in('dance')}")
    console.sql("UPDATE accounts SET platforms = '{weibo}'")
    expect(page.locator("#offline")).to_have_text("This is no longer available to you.", timeout=20_000)


def test_an_admin_limits_a_colleague_to_platforms_and_lowers_her_own_role(console, visit):
    for platform in ("forum", "微博", "chat"):
        console.pile_on(platform, platform=platform)
    console.deliver()
    console.user("other", "admin")
    colleague, page = visit("colleague"), visit("lead", "admin")
    page.goto("/accounts")
    page.locator(".entry", has_text="colleague").locator("[name=platforms]").fill("forum, 微博")
    press(page, "Enter")
    expect(page.locator("#toast")).to_have_text("Saved.", use_inner_text=True)
    colleague.reload()
    expect(colleague.locator("#queue [data-row]")).to_have_count(2)
    assert colleague.goto(f"/incidents/{console.incident_in('chat')}").status == 404
    page.goto("/audit?action=account.changed")
    expect(page.locator("tbody")).to_contain_text("Platforms forum, 微博")

    page.goto("/accounts")
    own = page.locator(".entry", has_text="lead")
    own.locator("select").select_option("moderator")
    follow(own.get_by_role("button", name="Save"))
    expect(page.locator("#queue")).to_be_visible()
    expect(page.locator("#offline")).to_be_hidden()


def test_erasing_a_person_shows_first_what_will_change(console, visit):
    console.pile_on("dance", victim="ana_dances", attackers=3, text="@ana_dances you are worthless")
    page = open_incident(console, visit, "dance", "lead", "admin")
    incident = page.url
    press(page, "j")
    leave(page, "p")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#erase .figure")).to_have_text(["1", "3", "0", "1"])
    expect(page.locator("#redacted")).not_to_contain_text("ana_dances")
    press(page, "Enter")  # cancels
    assert console.sql("SELECT count(*) FROM tombstones") == [(0,)]
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Erase. This cannot be undone.").click()
    expect(page.locator("main")).to_have_text("They have been erased.")
    page.goto(incident)
    expect(page.locator("#post-dance")).to_contain_text("Erased on request")
    assert "ana_dances" not in page.content()

    console.client().call("POST", "/v1/session", name="lead", password="wrong")
    page.goto("/audit")
    expect(page.locator("tbody tr")).to_contain_text(["Sign-in failed", "Person erased", "Person viewed"])
    page.select_option("[name=action]", label="Person viewed")
    follow(page.get_by_role("button", name="Filter"))
    expect(page.locator("tbody tr")).to_have_count(1)


def test_a_failing_subscription_shows_in_chinese_in_its_log_and_on_the_queue(console, visit):
    page = visit("lead", "admin", locale="zh-CN")
    page.goto("/subscriptions")
    page.fill("[name=name]", "平台")
    page.fill("[name=url]", f"{console.url}/hook")
    boxes = page.locator("[name=types]:checked")
    while boxes.count():
        boxes.first.uncheck()
    press(page, "Enter")
    expect(page.locator("#toast.failed span")).to_have_text(re.compile(r"^[^a-z]+$"))
    page.check("[value='incident.opened']")
    press(page, "Enter")
    expect(page.locator("#secret")).to_be_visible()
    press(page, "Escape")
    follow(page.get_by_role("link", name="平台"))

    console.pile_on("dance")
    console.deliver()
    answer_deliveries(console, "HTTP 503")
    expect(page.locator("#deliveries")).to_contain_text("HTTP 503")  # with no reload
    expect(page.locator("#deliveries")).to_contain_text("事件建立")
    page.goto("/")
    expect(page.locator("#failing a")).to_be_visible()
    answer_deliveries(console, "HTTP 200")
    expect(page.locator("#failing")).to_be_hidden()
