"""An account that is limited to one platform, on every route."""

import re

from storage.tables import metadata
from tests.integration.test_access import NEEDED, ROLES

OWN, OTHER = "forum", "zz-site"  # "zz" marks whatever is the other platform's
MADE_BY_ASKING = {"audit_log", "credentials", "accounts"}


def fill(console, admin, platform, mark):
    """The same threads, posts and people on each platform, so that a query which forgets it is found out."""
    say, fields = console.script.say, {"platform": platform, "author_name": f"{mark}-name"}
    say("ana", id="t", **fields)
    for n in range(6):
        say(
            f"troll{n}",
            0.9,
            id=f"p{n}",
            parent_id="t",
            text=f"{mark}-insult",
            words=(f"{mark}-word",),
            **fields,
        )
    say("loner", 0.6, id="lone", thread="lone", text=f"{mark}-insult", **fields)
    say(f"{mark}-person", thread="diary", id="diary", distress=True, text=f"{mark}-diary", **fields)
    console.deliver()
    [case] = admin.found(platform=platform, kind="bullying")
    admin.ok("PUT", "/v1/watchlist", platform=platform, author_id=f"{mark}-person")
    admin.ok("PATCH", f"/v1/community?platform={platform}", terms=[{"text": f"{mark}-term"}])
    admin.ok("POST", f"/v1/incidents/{case}/notes", text=f"{mark}-note")
    admin.act(case, "flag-corrections", post_id="p1", abusive=True)
    decision = admin.decide(case, actions=[{"type": "warn", "author_id": "troll0", "policy": "bullying"}])
    action = decision["actions"][0]["id"]
    admin.ok("POST", "/v1/appeals", id=f"{mark}-appeal", action_id=action, text=f"{mark}-plea")
    admin.decide(case, "escalated")
    return {"incidents": case, "decisions": decision["id"], "appeals": action}


def requests(ids, platform, version):
    """Each route that a moderator may use, with what it needs in order to succeed."""
    seen, person = {"version": version}, {"platform": platform, "author_id": "troll0"}
    ruling = {"outcome": "dismissed", "reason": "x"}
    needs = {
        "people": person,
        "people/incidents": person,
        "community": {"platform": platform},
        "incidents/1/notes": {"text": "x"},
        "incidents/1/decisions": seen | ruling,
        "incidents/1/role-corrections": seen | {"author_id": "troll1", "role": "victim", "by_name": True},
        "incidents/1/flag-corrections": seen | {"post_id": "p0", "abusive": False},
        "incidents/1/severity-corrections": seen | {"severity": "low"},
        "appeals/1/outcome": {"outcome": "upheld", "reason": "x"},
        "POST /v1/incidents": {"platform": platform, "post_id": "lone"},
        "POST /v1/decisions": ruling | {"incidents": [seen | {"id": ids["incidents"]}]},
    }
    for route in (route for route, scope in NEEDED.items() if scope in ROLES["moderator"] - {"account"}):
        method, path = route.split()
        values = needs.get(route) or needs.get(path.removeprefix("/v1").lstrip("/"), {})
        yield method, re.sub(r"(\w+)/1\b", lambda found: f"{found[1]}/{ids[found[1]]}", path), values


def test_nothing_of_another_platform_shows_or_changes(console):
    admin, mod = console.user("lead", "admin"), console.user(platforms=[OWN])
    token = console.client(
        mod.ok("POST", "/v1/tokens", name="bot", scopes=["read", "review", "export"])["secret"]
    )
    own = fill(console, admin, OWN, "own")
    reads = [(path, values) for method, path, values in requests(own, OWN, 0) if method == "GET"]
    lists = ("/incidents", "/v1/incidents", "/flagged-posts", "/v1/flagged-posts")
    lists += ("/v1/exports/incidents.csv", "/v1/exports/incidents.json")
    searches = [{"q": "insult"}, {"q": "zz"}, {"participant": "name"}, {"participant": "zz-person"}]
    reads += [
        (path, values)
        for path in lists
        for values in (*searches, {"platform": OTHER}, {"author_id": "loner"})
    ]

    def everything_seen():
        answers = {(path, str(values)): mod.call("GET", path, **values) for path, values in reads}
        assert [key for key, answer in answers.items() if answer.status_code >= 400] == []
        clock = r'"oldest_wait_seconds":[\d.]+|\d+ (sec|min)\w*'
        return {key: re.sub(clock, "", answer.text) for key, answer in answers.items()}

    before = everything_seen()
    admin.ok("POST", "/v1/subscriptions", name="zz-chat", url="json://hooks.test/", platforms=[OTHER])
    other = fill(console, admin, OTHER, "zz")
    console.sql("UPDATE deliveries SET failures = 1")
    assert everything_seen() == before  # so no count, total or warning gives it away

    def stored():
        tables = metadata.tables.keys() - MADE_BY_ASKING
        rows = " UNION ALL ".join(f"SELECT to_jsonb(each)::text FROM {table} AS each" for table in tables)
        return sorted(console.sql(rows))

    unchanged = stored()
    for method, path, values in requests(other, OTHER, admin.incident(other["incidents"])["version"]):
        if values or re.search(r"(incidents|decisions|appeals)/[\da-f-]+(/|$)", path):
            for client in (mod, token):
                answer = client.call(method, path, **values)
                if path == "/v1/decisions":
                    assert answer.json()[0]["failure"]["code"] == "not_found"
                else:
                    assert answer.status_code == (403 if "platform" in values else 404), path
    assert mod.ok("POST", f"/v1/claims?platform={OTHER}")["incident"] is None
    assert stored() == unchanged

    after = mod.ok("POST", f"/v1/claims?status=open&status=escalated&after={own['incidents']}")
    assert after["incident"]["platform"] == OWN
    admin.ok("PATCH", f"/v1/accounts/{mod.ok('GET', '/v1/me')['id']}", platforms=[])
    assert token.incident(other["incidents"])["platform"] == OTHER


def test_an_admin_cannot_be_limited(team):
    assert team.admin.refused("POST", "/v1/accounts", name="x", role="admin", platforms=[OWN]) == "invalid"
    me = f"/v1/accounts/{team.admin.ok('GET', '/v1/me')['id']}"
    assert team.admin.refused("PATCH", me, platforms=[OWN]) == "invalid"
