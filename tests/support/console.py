"""A console on a real socket and a real database, and people to use it."""

import json
import threading
from functools import partial

import httpx
import uvicorn

from dashboards.app import create_app
from storage.accounts import accounts
from storage.pipeline import outbox
from tests.support.deployment import PASSWORD, eventually, sql
from tests.support.feeds import Script
from tests.support.pipeline import deliver, run
from upstander.core.settings import Settings
from upstander.local.sockets import LOOPBACK, address_of, listen


class Console:
    def __init__(self, database_url, builder, **settings):
        self.database_url, self._builder = database_url, builder
        self.script, self._delivered = Script(), 0
        self._clients = []
        self.run(
            lambda database: database.run_with_retry(partial(outbox.take, channel=outbox.ALERTS))
        )  # migrates
        listener = listen(LOOPBACK, 0)
        self.url = address_of(listener)
        self.settings = Settings(database_url=database_url, console_url=self.url, **settings)
        self.app = create_app(self.settings)
        self._server = uvicorn.Server(uvicorn.Config(self.app, log_config=None, access_log=False, ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]])

    def __enter__(self):
        self._thread.start()
        eventually(lambda: self._server.started, "the console", pause=0.02)
        return self

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        self._server.should_exit = True
        self._thread.join()

    def run(self, scenario):
        return run(self.database_url, scenario)

    def sql(self, statement):
        return [tuple(row) for row in sql(self.database_url, statement)]

    def deliver(self):
        """Take the script's new posts through both agents. Returns the alerts queued since the last call."""
        posts, self._delivered = self.script.posts[self._delivered :], len(self.script.posts)
        return self.run(
            partial(deliver, builder=self._builder, batch=posts, quiet_alerts=self.settings.quiet_alerts)
        )

    def forget(self):
        """Start again with no posts, keeping the accounts."""
        self.sql(
            "TRUNCATE posts, episodes, tallies, volumes, outbox, watchlist, subscriptions, user_reports,"
            " seen, tombstones, traces CASCADE"
        )
        self.script, self._delivered = Script(), 0

    def pile_on(self, thread, victim="ana", attackers=8, text="you are worthless", **fields):
        self.script.say(victim, thread=thread, id=thread, text="my first video", **fields)
        for n in range(attackers):
            self.script.say(f"{thread}-troll{n}", 0.9, thread=thread, parent_id=thread, text=text, **fields)

    def threaten(self, thread, victim="ana", author="troll", **fields):
        """Two threats against whoever opened the thread, which make a critical incident."""
        self.script.say(victim, thread=thread, id=thread, text="my first video", **fields)
        for _ in range(2):
            self.script.say(
                author, 0.99, threat=True, thread=thread, parent_id=thread, text="i will hurt you", **fields
            )

    def incident_in(self, thread):
        [(found,)] = self.sql(
            f"SELECT id FROM incidents WHERE '{thread}' = ANY(thread_ids) AND status != 'merged'"
        )
        return found

    def invitation(self, name, role, platforms=()):
        async def invite(connection):
            account = await accounts.create(connection, None, name, role, platforms)
            return await accounts.invite(connection, None, account.id)

        return self.run(lambda database: database.run_with_retry(invite))

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._clients.append(
            Client(base_url=self.url, headers=headers, trust_env=False, timeout=60, verify=False)
        )
        return self._clients[-1]

    def user(self, name="mod", role="moderator", platforms=()):
        client, token = self.client(), self.invitation(name, role, platforms)
        session = client.ok("POST", "/v1/welcome", token=token, password=PASSWORD)
        client.headers["X-CSRF-Token"] = session["csrf_token"]
        return client


class Client(httpx.Client):
    def call(self, method, path, **values):
        if method == "GET":
            return self.get(path, params=values or None)
        return self.request(
            method, path, content=json.dumps(values), headers={"Content-Type": "application/json"}
        )

    def ok(self, method, path, **values):
        response = self.call(method, path, **values)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refused(self, method, path, **values):
        response = self.call(method, path, **values)
        assert response.is_client_error, response.text
        return response.json()["code"]

    def incident(self, incident_id):
        return self.ok("GET", f"/v1/incidents/{incident_id}")

    def act(self, incident_id, what, **values):
        """Look at the incident, then change it."""
        return self.ok(
            "POST",
            f"/v1/incidents/{incident_id}/{what}",
            version=self.incident(incident_id)["version"],
            **values,
        )

    def decide(self, incident_id, outcome="confirmed", **particulars):
        return self.act(incident_id, "decisions", outcome=outcome, reason="checked", **particulars)

    def undo(self, decision):
        return self.ok("POST", f"/v1/decisions/{decision['id']}/undo")

    def person(self, author_id, platform="default"):
        return self.ok("GET", "/v1/people", platform=platform, author_id=author_id)

    def found(self, **filters):
        return [incident["id"] for incident in self.ok("GET", "/v1/incidents", **filters)["items"]]

    def walk(self, path, **query):
        page = self.ok("GET", path, **query)
        return page["items"] + (
            self.walk(path, **query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        )
