"""How long the console's pages take over a large database, against its emptiest page in the same run."""

import asyncio
import statistics
import sys
import time
from collections.abc import Callable
from random import Random

import httpx
import typer
from sqlalchemy.ext.asyncio import AsyncConnection

from benchmarks.history import History, fill
from benchmarks.rig import say, temporary_home
from dashboards.links import link
from storage import schema
from storage.accounts import accounts, credentials
from storage.database import connect_once
from upstander.core.access import AccountRole, Scope
from upstander.core.settings import Settings
from upstander.local.postgres import LocalPostgres
from upstander.local.processes import Child, server_environment
from upstander.local.sockets import LOOPBACK, address_of, listen


def main(posts: int = 1_000_000, incidents: int = 50_000, requests: int = 60) -> None:
    with temporary_home() as home, listen(LOOPBACK, 0) as listener:
        postgres = LocalPostgres(home, Settings().cache)
        argv = [sys.executable, "-P", "-m", "upstander.cli", "serve", "--socket", str(listener.fileno())]
        env = server_environment(UPSTANDER_DATABASE_URL=postgres.url)
        console = Child(home, "console", argv, env=env, log=True, pass_fds=[listener.fileno()])
        try:
            postgres.start()
            token = asyncio.run(_prepare(postgres.url))
            history = asyncio.run(fill(postgres.url, posts, incidents))
            console.start()
            measure(address_of(listener), token, history, requests)
        finally:
            console.stop()
            postgres.stop()


async def _prepare(url: str) -> str:
    connection: AsyncConnection
    async with connect_once(url) as connection:
        await schema.migrate(connection)
        account = await accounts.create(connection, None, "benchmark", AccountRole.ADMIN)
        scopes = [Scope.READ, Scope.REVIEW, Scope.ADMIN]  # an incident costs more with the actions on offer
        return (
            await credentials.issue(
                connection, credentials.Kind.TOKEN, account.id, None, name="", scopes=scopes
            )
        )[1]


def measure(address: str, token: str, history: History, requests: int) -> None:
    pick = Random(1).choice
    largest = f"/incidents/{history.incidents[0]}"

    audited = [{}, {"action": "person.viewed"}, {"author_id": "0-victim"}, {"until": history.last_day}]

    def queue(**filters: object) -> str:
        return link("/incidents", **{"status": "open"} | filters)

    pages: dict[str, Callable[[], str]] = {
        "Sign-in, for comparison": lambda: "/sign-in",
        "Queue": lambda: queue(
            status=pick(["open", "escalated", "confirmed", None]), sort=pick(["priority", "newest"])
        ),
        "Queue, filtered": lambda: queue(
            severity=pick(["critical", "low"]),
            language=pick(["zh", "en"]),
            platform=pick(["weibo", "askfm"]),
            since=pick([None, history.last_day]),
        ),
        "Queue, by participant": lambda: queue(status=None, participant=pick(history.people)),
        "Queue, by part of a name": lambda: queue(status=None, participant=pick(history.people)[2:-1]),
        "Queue, welfare": lambda: queue(welfare="true"),
        "Search, two Chinese characters": lambda: queue(
            status=pick(["open", None]), q=pick(history.words["zh"])
        ),
        "Search, an English word": lambda: queue(status=pick(["open", None]), q=pick(history.words["en"])),
        "Search, two words": lambda: queue(
            q=" ".join(pick(words) for words in [history.words[pick(["zh", "en"])]] * 2)
        ),
        "Search, a rare word": lambda: queue(status=None, q=pick(history.rare)),
        "Incident": lambda: f"/incidents/{pick(history.incidents)}",
        "Incident of 10,000 posts": lambda: link(
            largest, start=f"0-{pick(range(10_000))}", flagged=pick([False, True])
        ),
        "Person": lambda: link(
            "/people", platform="weibo", author_id=f"{pick(range(0, len(history.incidents), 2))}-victim"
        ),
        "Overview": lambda: link("/overview", days=pick([1, 7, 30])),
        "Activity report": lambda: link("/activity", since=pick([None, history.last_day])),
        "Appeals": lambda: link("/appeals", heard=pick([False, True])),
        "Flagged posts": lambda: link("/flagged-posts", platform=pick([None, "weibo"])),
        "Flagged posts, searched": lambda: link(
            "/flagged-posts", q=pick(pick([history.rare, *history.words.values()]))
        ),
        "A platform's policy": lambda: link("/policy", platform=pick(["weibo", "askfm"])),
        "Watchlist": lambda: "/policy/watchlist",
        "Delivery log": lambda: "/subscriptions/1",
        "Audit log": lambda: link("/audit", **pick(audited)),
    }
    say("Measuring")
    print("| Page | Median, ms | 95th percentile, ms | Against sign-in |\n|---|---|---|---|")
    floor = None
    with httpx.Client(
        base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False
    ) as client:
        for name, page in pages.items():
            client.get(page()).raise_for_status()  # compiles its template
            times = []
            for path in [page() for _ in range(requests)]:
                began = time.perf_counter()
                client.get(path).raise_for_status()
                times.append(1000 * (time.perf_counter() - began))
            slow = statistics.quantiles(times, n=20)[-1]
            floor = floor or slow
            print(f"| {name} | {statistics.median(times):.0f} | {slow:.0f} | {slow / floor:.0f} × |")


if __name__ == "__main__":
    typer.run(main)
