"""What is in the console when a test looks at it."""

from functools import partial

from dashboards.links import link
from storage.alerts import deliveries
from storage.learning import adapters, shadow
from upstander.core.example import Trial
from upstander.core.policy import Kind


def open_incident(console, visit, thread, name="mod", role="moderator", **options):
    """Deliver the script's posts, and look at the incident in a thread."""
    console.deliver()
    page = visit(name, role, **options)
    page.goto(f"/incidents/{console.incident_in(thread)}")
    return page


def decisions_in(alerts, kind="incident.decided"):
    return [alert.decision for alert in alerts if alert.type == kind]


def penalise(console, decider, thread, appeal=None, policy="bullying"):
    """Confirm an incident and warn its first attacker, who may appeal. Returns the action's id."""
    warning = {"type": "warn", "author_id": f"{thread}-troll0", "policy": policy}
    decision = decider.act(
        console.incident_in(thread),
        "decisions",
        outcome="confirmed",
        reason=appeal or "checked",
        actions=[warning],
    )
    action_id = decision["actions"][0]["id"]
    if appeal:
        decider.ok("POST", "/v1/appeals", id=f"appeal-{thread}", action_id=action_id, text=appeal)
    return action_id


def answer_deliveries(console, result):
    """Record that every alert which waits was tried, and got this answer."""
    outcome = deliveries.Outcome(delivered=result == "HTTP 200", result=result)
    waiting = console.sql("SELECT id FROM deliveries WHERE state = 'pending'")

    async def record(connection):
        for (delivery_id,) in waiting:
            await deliveries.record(connection, delivery_id, outcome)

    console.run(lambda database: database.run_with_retry(record))


def finish_learning(console, version="learnt-1"):
    """Do a worker's part, for a run that an admin has asked for."""
    trial = Trial(verdict="better", examples=80, wrong_before=30, fixed=21, broken=2, general_change=-0.002)

    async def finish(connection):
        await adapters.finish(connection, await adapters.begin(connection), trial, version, {"format": 2})

    console.run(lambda database: database.run_with_retry(finish))


def sample_in_shadow(console, post):
    """Record that the candidate in shadow would open this post's thread."""

    async def record(connection):
        running = (await adapters.in_use(connection))[adapters.State.SHADOW]
        await shadow.record(connection, running, [shadow.Outcome(post, post, [], [Kind.BULLYING])])

    console.run(lambda database: database.run_with_retry(record))


def furnish(console, *, name, text, platform):
    """Put these words wherever a user or a colleague can. Returns the address of every page, by a name."""
    lead, say, on = console.user(name[:64], "admin"), console.script.say, {"platform": platform}
    hook = lead.ok(
        "POST", "/v1/subscriptions", name=name[:64], url=f"{console.url}/hook", platforms=[platform]
    )
    lead.ok("POST", "/v1/tokens", name=name[:64], scopes=["read", "review", "export", "ingest", "score"])
    lead.ok("PUT", "/v1/watchlist", author_id=name, **on)
    lead.ok(
        "PATCH",
        link("/v1/community", **on),
        terms=[{"text": text[:60]}],
        harmless_terms=[f"dear {name}"[:60]],
    )
    lead.ok("PUT", "/v1/playbook/policies", id="own", name=name[:64], rule=text, harms=[])

    say(name, thread="dance", id="dance", text="my first video", url="https://example.org/v/1", **on)
    reply = partial(say, thread="dance", parent_id="dance", **on)
    for n in range(4):
        reply(f"dance-troll{n}", 0.9, text=text, author_name=None if n else f"{name} 2")
    reply("troll", 0.99, threat=True, text="i will hurt you", words=("hurt",))
    reply("friend", stance="defend", text=f"leave {name} alone")
    reply("lurker", None, text="", media=["https://example.org/a.png", text])
    for thread in ("song", "poem"):
        console.pile_on(
            thread, victim=f"{thread}-writer", attackers=4, text="你这个废物", language="zh", **on
        )
    say("ben", thread="diary", id="diary", distress=True, text="i can't go on, goodbye everyone", **on)
    console.script.quarrel("phones")
    say("loner", 0.9, thread="alone", text=text, author_name=name, aim="figure", harms=("rumour",), **on)
    console.deliver()

    dance = console.incident_in("dance")
    lead.ok("POST", f"/v1/incidents/{dance}/notes", text=text)
    lead.ok("PUT", f"/v1/incidents/{console.incident_in('diary')}/claim")
    penalise(console, lead, "song", text, "own")
    heard = penalise(console, lead, "poem", text, "own")
    console.user("second").ok("POST", f"/v1/appeals/{heard}/outcome", outcome="upheld", reason=text)
    run = lead.ok("POST", "/v1/models")["id"]
    finish_learning(console)
    lead.ok("PUT", f"/v1/models/{run}/state", state="shadow")
    sample_in_shadow(console, console.script.posts[-1])
    answer_deliveries(console, "HTTP 503")
    return {
        "queue": "/incidents",
        "search": link("/incidents", q=text.split()[0]),
        "welfare tab": "/incidents?status=open&welfare=true",
        "incident": f"/incidents/{dance}",
        "decided": f"/incidents/{console.incident_in('song')}",
        "welfare": f"/incidents/{console.incident_in('diary')}",
        "own posts": link(f"/incidents/{dance}", author_id=name),
        "participants": f"/incidents/{dance}/participants",
        "victim": link("/people", author_id=name, **on),
        "attacker": link("/people", author_id="song-troll0", **on),
        "appeals": "/appeals",
        "heard": "/appeals?heard=true",
        "flagged": "/flagged-posts",
        "overview": "/overview",
        "report": "/activity",
        "platform": link("/policy", **on),
        "playbook": "/policy/actions",
        "watchlist": "/policy/watchlist",
        "models": "/policy/models",
        "accounts": "/accounts",
        "subscriptions": "/subscriptions",
        "subscription": f"/subscriptions/{hook['id']}",
        "audit": "/audit",
        "settings": "/settings",
        "missing": "/incidents/none",
        "sign-in": "/sign-in?next=/",
        "welcome": f"/welcome?token={console.invitation('newcomer', 'viewer')}",
    }
