"""Who can get in, and what they can reach."""

import logging
import re

import asyncpg
import pytest

from dashboards import health
from dashboards.pages import access, alerts, incident, policy, review
from dashboards.scoring import Scorer
from storage.accounts import accounts
from storage.review import queue
from tests.support.deployment import PASSWORD

KEYED = {"POST /v1alpha1/comments:analyze"}  # test_scoring_apis.py tries its keys
PUBLIC = {
    "GET /sign-in",
    "GET /welcome",
    "POST /v1/session",
    "POST /v1/welcome",
    "GET /healthz",
    "GET /readyz",
    "GET /$discovery/rest",
}
SCOPES = {
    "account": """GET /settings, GET /v1/me, PATCH /v1/me, PUT /v1/me/password, DELETE /v1/session,
        GET /v1/tokens, POST /v1/tokens, DELETE /v1/tokens/1""",
    "read": """GET /, GET /incidents, GET /incidents/1, GET /incidents/1/participants, GET /people,
        GET /overview, GET /v1/openapi.json, GET /v1/incidents, GET /v1/incidents/1,
        GET /v1/incidents/1/summary,
        GET /v1/incidents/1/posts, GET /v1/incidents/1/participants, GET /v1/people, GET /v1/people/incidents,
        GET /v1/overview, GET /v1/alert.schema.json, GET /v1/incidents/1/suggestions, GET /appeals,
        GET /v1/appeals, GET /flagged-posts, GET /v1/flagged-posts, GET /activity, GET /v1/activity,
        GET /v1/playbook, GET /v1/community, GET /v1/watchlist""",
    "review": """POST /v1/claims, PUT /v1/incidents/1/claim, DELETE /v1/incidents/1/claim, POST /v1/decisions,
        POST /v1/incidents/1/decisions, POST /v1/decisions/1/undo, POST /v1/incidents/1/notes,
        POST /v1/incidents/1/role-corrections, POST /v1/incidents/1/flag-corrections,
        POST /v1/incidents/1/severity-corrections, POST /v1/incidents, POST /v1/appeals/1/outcome""",
    "export": """GET /v1/exports/incidents.csv, GET /v1/exports/incidents.json,
        GET /v1/exports/corrections.jsonl, GET /v1/exports/activity.csv""",
    "ingest": "POST /v1/posts, POST /v1/reports, POST /v1/appeals",
    "score": "POST /v1/score, POST /v1/moderations",
    "metrics": "GET /metrics",
    "admin": """GET /accounts, GET /audit, GET /v1/accounts, POST /v1/accounts, PATCH /v1/accounts/1,
        POST /v1/accounts/1/invitation, GET /v1/audit, POST /v1/erasures, GET /subscriptions,
        GET /subscriptions/1, GET /v1/subscriptions, POST /v1/subscriptions, PATCH /v1/subscriptions/1,
        DELETE /v1/subscriptions/1, GET /v1/subscriptions/1/deliveries, POST /v1/subscriptions/1/replay,
        POST /v1/subscriptions/1/test, POST /v1/subscriptions/1/secret, GET /policy, GET /policy/actions,
        GET /policy/watchlist, GET /policy/models, PUT /v1/playbook/actions, PUT /v1/playbook/policies,
        PATCH /v1/playbook/1/1, PATCH /v1/community,
        PUT /v1/watchlist, GET /v1/models, POST /v1/models, PUT /v1/models/1/state,
        POST /v1/models/1/roll-back, GET /v1/models/1/shadow""",
}
NEEDED = {route.strip(): scope for scope, routes in SCOPES.items() for route in routes.split(",")}
ROLES = {
    "viewer": {"account", "read"},
    "moderator": {"account", "read", "review", "export"},
    "admin": set(SCOPES),
}


def test_every_route_is_refused_without_the_right_role_or_scope(console, monkeypatch):
    routes = [(m.upper(), path) for path, item in console.app.openapi()["paths"].items() for m in item]
    routes += [
        (m, route.path)
        for pages in (access, alerts, health, incident, policy, review)
        for route in pages.router.routes
        for m in route.methods
    ]
    assert {
        f"{method} {re.sub(r'{[a-z_]+}', '1', path)}" for method, path in routes
    } == NEEDED.keys() | PUBLIC | KEYED

    users = {role: console.user(role, role) for role in ROLES}
    callers = [(users[role], scopes) for role, scopes in ROLES.items()]
    monkeypatch.setattr(Scorer, "warm_up", lambda self: None)
    users["admin"].ok("POST", "/v1/tokens", name="spare", scopes=["read"])
    for scope in SCOPES:
        token = users["admin"].ok("POST", "/v1/tokens", name=scope, scopes=[scope])["secret"]
        callers.append((console.client(token), {scope}))
    strangers = [console.client(), console.client("upstander_guess")]
    for route in sorted(NEEDED, key=lambda route: route == "DELETE /v1/session"):
        for stranger in strangers:
            response = stranger.call(*route.split())
            assert response.status_code == 401 or response.headers["location"].startswith("/sign-in"), route
        for caller, scopes in callers:
            status = caller.call(*route.split()).status_code
            assert (status == 403) == (NEEDED[route] not in scopes) and status != 401 and status < 500, route


def test_first_admins_link_works_once_and_there_is_no_other_way_in(console):
    def first_link():
        return console.run(lambda database: database.run_with_retry(accounts.invite_first_admin))

    visitor, link, spare = console.client(), first_link(), first_link()
    assert visitor.refused("POST", "/v1/session", name="admin", password="admin") == "unauthenticated"
    assert (
        visitor.refused("POST", "/v1/welcome", token="guess", name="lead", password=PASSWORD) == "not_found"
    )
    assert visitor.refused("POST", "/v1/welcome", token=link, name="lead", password="short") == "invalid"
    assert visitor.get("/welcome", params={"token": link}).is_success
    assert (
        visitor.ok("POST", "/v1/welcome", token=link, name="lead", password=PASSWORD)["account"]["role"]
        == "admin"
    )
    for token in (link, spare):
        assert (
            console.client().refused("POST", "/v1/welcome", token=token, name="x", password=PASSWORD)
            == "not_found"
        )
    assert first_link() is None
    stored = str(console.sql("SELECT * FROM accounts") + console.sql("SELECT * FROM credentials"))
    assert (
        "$argon2id$" in stored
        and PASSWORD not in stored
        and next(iter(visitor.cookies.values())) not in stored
    )


def test_changes_under_a_cookie_need_the_csrf_token_and_this_site(console):
    mod = console.user()
    assert mod.post("/v1/claims", headers={"X-CSRF-Token": "forged"}).status_code == 403
    assert mod.post("/v1/claims", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert mod.post("/v1/claims").is_success
    credentials = {"name": "MOD", "password": PASSWORD}
    visitor = console.client()
    assert (
        visitor.post("/v1/session", json=credentials, headers={"Sec-Fetch-Site": "cross-site"}).status_code
        == 403
    )
    as_a_form = visitor.post(
        "/v1/session", content=str(credentials).replace("'", '"'), headers={"Content-Type": "text/plain"}
    )
    assert as_a_form.status_code == 422
    signed_in = visitor.post("/v1/session", json=credentials)
    assert {"HttpOnly", "SameSite=lax"} <= set(signed_in.headers["set-cookie"].split("; "))
    for path in ("/sign-in", "/incidents", "/nowhere", "/v1/me"):
        assert "default-src 'none'" in visitor.get(path).headers["content-security-policy"]
    assert 'data-goes="/"' in visitor.get("/sign-in", params={"next": "//elsewhere.invalid"}).text


def test_guessing_is_limited_whether_or_not_the_name_exists(console):
    console.user()
    visitor = console.client()
    for name in ("mod", "nobody"):
        codes = [visitor.refused("POST", "/v1/session", name=name, password="wrong") for _ in range(6)]
        assert codes == ["unauthenticated"] * 5 + ["too_many"]
    assert visitor.refused("POST", "/v1/session", name="Mod", password=PASSWORD) == "too_many"
    console.sql("UPDATE sign_in_attempts SET at = at - interval '16 minutes'")
    visitor.ok("POST", "/v1/session", name="mod", password=PASSWORD)


def test_access_ends_with_revoking_demoting_disabling_and_a_new_password(console):
    admin, mod = console.user("lead", "admin"), console.user()
    mod_id = mod.ok("GET", "/v1/me")["id"]
    assert mod.refused("POST", "/v1/tokens", name="more", scopes=["admin"]) == "forbidden"
    tokens = [mod.ok("POST", "/v1/tokens", name="bot", scopes=["read", "review"]) for _ in range(2)]
    revoked, kept = (console.client(token["secret"]) for token in tokens)
    mod.ok("DELETE", f"/v1/tokens/{tokens[0]['id']}")
    assert revoked.refused("GET", "/v1/incidents") == "unauthenticated"

    elsewhere = console.client()
    elsewhere.ok("POST", "/v1/session", name="mod", password=PASSWORD)
    mod.ok("PUT", "/v1/me/password", current=PASSWORD, password=PASSWORD * 2)
    assert elsewhere.refused("GET", "/v1/me") == "unauthenticated" and mod.found() == []

    admin.ok("PATCH", f"/v1/accounts/{mod_id}", role="viewer")
    assert kept.refused("POST", "/v1/claims") == "forbidden" and kept.found() == []
    admin.ok("PATCH", f"/v1/accounts/{mod_id}", disabled=True)
    assert {client.refused("GET", "/v1/incidents") for client in (kept, mod)} == {"unauthenticated"}
    assert (
        admin.refused("PATCH", f"/v1/accounts/{admin.ok('GET', '/v1/me')['id']}", role="viewer") == "conflict"
    )

    actions = {entry["action"] for entry in admin.walk("/v1/audit", limit=4)}
    assert {
        "account.created",
        "account.changed",
        "account.password_set",
        "token.created",
        "token.revoked",
    } <= actions
    for statement in ("DELETE FROM audit_log", "UPDATE audit_log SET account = 'x'", "TRUNCATE audit_log"):
        with pytest.raises(asyncpg.RaiseError, match="append-only"):
            console.sql(statement)


def test_bad_requests_are_refused_and_faults_are_logged_without_their_text(console, monkeypatch, caplog):
    mod = console.user()
    assert mod.call("POST", "/v1/incidents/1/notes", text="x" * 2_000_000).status_code == 413
    nested = mod.post("/v1/decisions", content="[" * 100_000, headers={"Content-Type": "application/json"})
    assert nested.is_client_error
    assert mod.get("/v1/incidents/%00").status_code == mod.get("/incidents/%00").status_code == 422
    assert mod.refused("POST", f"/v1/decisions/{2**70}/undo") == "invalid"

    async def broken(connection, actor, filters, paging):
        raise ValueError(filters.q)

    monkeypatch.setattr(queue, "listing", broken)
    with caplog.at_level(logging.INFO, "dashboards"):
        assert mod.get("/v1/incidents", params={"q": "private-words"}).status_code == 500
    assert "ValueError" in caplog.text and "private-words" not in caplog.text


def test_what_a_token_makes_ends_when_it_does(console):
    admin, scopes = console.user("lead", "admin"), ["account", "admin", "read"]
    first = admin.ok("POST", "/v1/tokens", name="first", scopes=scopes, days=1)
    child = console.client(first["secret"]).ok("POST", "/v1/tokens", name="child", scopes=scopes)
    grandchild = console.client(child["secret"]).ok(
        "POST", "/v1/tokens", name="last", scopes=["read"], days=99
    )
    link = console.client(child["secret"]).ok("POST", "/v1/accounts", name="later", role="admin")["link"]
    [end] = {token["expires_at"] for token in admin.ok("GET", "/v1/tokens")}
    assert end is not None
    admin.ok("DELETE", f"/v1/tokens/{first['id']}")
    assert console.client(grandchild["secret"]).get("/v1/incidents").status_code == 401
    token = link.partition("token=")[2]
    assert console.client().refused("POST", "/v1/welcome", token=token, password=PASSWORD) == "not_found"


def test_a_new_password_ends_a_lock_out(console):
    admin, stranger = console.user("lead", "admin"), console.client()
    codes = [
        stranger.refused("POST", "/v1/session", name="lead", password="not the password") for _ in range(6)
    ]
    assert codes[-1] == "too_many"
    link = admin.ok("POST", f"/v1/accounts/{admin.ok('GET', '/v1/me')['id']}/invitation")["link"]
    console.client().ok("POST", "/v1/welcome", token=link.partition("token=")[2], password=PASSWORD)
    stranger.ok("POST", "/v1/session", name="lead", password=PASSWORD)


def test_the_audit_log_has_views_of_people_and_refused_sign_ins_and_can_be_filtered(console):
    console.pile_on("dance", victim="u-8841", platform="weibo")
    console.deliver()
    admin, mod, case = console.user("lead", "admin"), console.user(), console.incident_in("dance")
    mod.person("u-8841", "weibo")
    assert mod.get("/people", params={"platform": "weibo", "author_id": "dance-troll0"}).is_success
    mod.decide(case)
    for name in ["MOD"] * 6 + ["a-mistyped-password"]:
        console.client().refused("POST", "/v1/session", name=name, password="wrong")

    def actions(**filters):
        return [entry["action"] for entry in admin.walk("/v1/audit", **filters)][::-1]

    assert actions(action="person") == ["person.viewed"] * 2
    assert actions(author_id="u-8841") == ["person.viewed"]
    assert actions(incident_id=case) == ["incident.confirmed"]
    assert actions(platform="weibo") == ["person.viewed", "person.viewed", "incident.confirmed"]
    assert actions(account="mod", action="account")[1:] == ["account.sign_in_failed"] * 5 + [
        "account.locked_out"
    ]
    assert len(actions(action="account.sign_in_failed")) == 6
    assert actions(until="2020-01-01") == [] and actions(since="2020-01-01") == actions()
    logged = str(console.sql("SELECT * FROM audit_log"))
    assert "u-8841" not in logged and "mistyped" not in logged
