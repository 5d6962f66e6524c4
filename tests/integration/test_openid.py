"""Signing in through OpenID Connect, against a provider that the tests run on loopback."""

import pytest

from storage.accounts import accounts
from tests.support.console import Console
from tests.support.openid import CLIENT_ID, CLIENT_SECRET, Provider, new_key

NAME = "ana@example.test"
ANA = {"sub": "ana", "email": "Ana@example.test", "email_verified": True}


@pytest.fixture
def console(database_url, builder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Provider() as provider:
        client = {"oidc_client_id": CLIENT_ID, "oidc_client_secret": CLIENT_SECRET}
        with Console(database_url, builder, oidc_issuer=provider.issuer, **client) as running:
            running.provider, running.admin = provider, running.user("lead", "admin")
            made = running.admin.ok("POST", "/v1/accounts", name=NAME, role="moderator", platforms=["weibo"])
            running.account_id = made["id"]
            yield running


def visit_provider(console, claims, *, goes="/", **options):
    """A new browser, and the address that the provider sends it back to."""
    browser = console.client()
    address = browser.get("/sign-in/openid", params={"next": goes}).headers["location"]
    return browser, console.provider.authorise(address, claims, **options)


def sign_in(console, claims, **options):
    """The name of the account that they get, or None."""
    browser, back = visit_provider(console, claims, **options)
    status, me = browser.get(back).status_code, browser.get("/v1/me")
    assert (status, me.status_code) in ((303, 200), (403, 401))
    return me.json().get("name")


def test_an_account_is_found_by_its_verified_name_and_then_belongs_to_one_person(console):
    assert "/sign-in/openid" in console.client().get("/sign-in").text
    for doubt in ({"email_verified": False}, {"email_verified": None}, {"email": "ben@example.test"}):
        assert sign_in(console, ANA | doubt) is None

    browser, back = visit_provider(console, ANA, goes="/appeals")
    assert browser.get(back).headers["location"] == "/appeals"
    assert browser.ok("GET", "/v1/me").items() >= {"role": "moderator", "platforms": ["weibo"]}.items()
    assert sign_in(console, ANA | {"email": "renamed@example.test"}) == NAME
    assert sign_in(console, successor := ANA | {"sub": "successor"}) is None

    account = f"/v1/accounts/{console.account_id}"
    console.admin.ok("PATCH", account, disabled=True)
    assert sign_in(console, ANA) is None
    console.admin.ok("PATCH", account, disabled=False)
    assert sign_in(console, {"sub": "stranger"}, userinfo=successor) is None
    assert sign_in(console, {"sub": "successor"}, userinfo=successor) == NAME

    logged = [e["action"] for e in console.admin.walk("/v1/audit") if e["detail"].get("method") == "openid"]
    assert (logged.count("account.signed_in"), logged.count("account.sign_in_failed")) == (3, 5)

    async def at_another_provider(connection):
        return await accounts.of_subject(connection, "https://new.test", "7", NAME)

    assert console.run(lambda database: database.run_with_retry(at_another_provider)).id == console.account_id


def test_only_a_sound_token_for_this_browser_signs_in_and_only_once(console):
    for fault in ({"aud": "another"}, {"iss": "https://other.test"}, {"nonce": "old"}, {"exp": 1}):
        assert sign_in(console, ANA | fault) is None, fault
    assert sign_in(console, ANA, key=new_key()) is None
    assert sign_in(console, None) is None

    browser, back = visit_provider(console, ANA, goes="//elsewhere.invalid")
    assert console.client().get(back).status_code == 403
    assert browser.get(back).headers["location"] == "/"
    assert browser.get(back).status_code == 403
