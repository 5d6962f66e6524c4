"""Signing in through OpenID Connect, against a provider that the test runs on loopback."""

import pytest
from playwright.sync_api import expect

from tests.support.console import Console
from tests.support.openid import CLIENT_ID, CLIENT_SECRET, Provider

NAME = "ana@example.test"


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Provider() as running:
        yield running


@pytest.fixture
def console(database_url, builder, provider):
    client = {"oidc_client_id": CLIENT_ID, "oidc_client_secret": CLIENT_SECRET}
    with Console(database_url, builder, oidc_issuer=provider.issuer, **client) as running:
        yield running


def test_the_provider_sends_a_moderator_back_to_the_page_that_she_wanted(browser, console, provider):
    console.invitation(NAME, "moderator")
    with browser.new_context(base_url=console.url) as context:
        page = context.new_page()
        page.goto("/appeals")
        page.get_by_role("link", name="Sign in with your organisation").click()
        page.wait_for_url(f"{provider.issuer}/**")
        page.goto(provider.authorise(page.url, {"sub": "ana", "email": NAME, "email_verified": True}))
        expect(page.locator("h1")).to_have_text("Appeals")
        expect(page.locator(".bar")).to_contain_text(NAME)
