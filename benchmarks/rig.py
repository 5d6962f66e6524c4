"""Real servers and workers in a folder of their own, and a webhook receiver."""

import asyncio
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TypeVar

import asyncpg
import httpx
from standardwebhooks import Webhook, WebhookVerificationError

from storage.accounts import accounts, credentials
from storage.database import connect_once
from streams.delivery.webhook import new_secret
from streams.provision import provision
from upstander.core.access import AccountRole, Scope
from upstander.core.errors import UpstanderError
from upstander.core.home import PASS_THROUGH, Home
from upstander.core.settings import Settings
from upstander.local.kafka import LocalKafka
from upstander.local.postgres import LocalPostgres
from upstander.local.processes import Child
from upstander.local.sockets import LOOPBACK, address_of, listen

T = TypeVar("T")
_PATIENCE = 1800


def say(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)


@contextmanager
def temporary_home() -> Iterator[Home]:
    """It is left behind, with its logs, if the run fails."""
    folder = Path(tempfile.mkdtemp(prefix="upstander-"))
    folder.chmod(PASS_THROUGH)
    say(f"Working in {folder}")
    yield Home(folder)
    shutil.rmtree(folder)


class Rig(ExitStack):
    """One deployment at a time on one broker and one Postgres."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        cache = Settings().cache
        self.home, self.postgres, self.kafka = home, LocalPostgres(home, cache), LocalKafka(home, cache)
        self.workers: list[Child] = []
        self.callback(self.postgres.stop)
        self.callback(self.kafka.stop)
        self.callback(self.stop_workers)

    def deploy(
        self,
        name: str,
        workers: int,
        *,
        threads: int | None = 1,
        compact_only: bool = True,
        program: str = "upstander.cli",
        **settings: object,
    ) -> None:
        """An empty database and topics. The workers start at the first `until`."""
        self.stop_workers()
        self.postgres.start()
        self.kafka.start()
        asyncio.run(_fetch(self.postgres.url, f"CREATE DATABASE {name}"))
        values = {
            "home": str(self.home.path),
            "kafka": self.kafka.address,
            "database_url": self.postgres.url.replace("/upstander?", f"/{name}?"),
            "topic_prefix": name,
            "compact_only": str(compact_only),
            "allowed_networks": LOOPBACK,
        } | {key: str(value) for key, value in settings.items()}
        for variable in (f"UPSTANDER_{key.upper()}" for key in values):
            os.environ.pop(variable, None)  # they would win over these, and may name a real deployment
        self.settings = Settings(**values)  # type: ignore[arg-type]
        asyncio.run(provision(self.settings))
        self.env = os.environ | {f"UPSTANDER_{key.upper()}": value for key, value in values.items()}
        self.env |= {"PYTHONPATH": str(Path(__file__).parents[1])}
        self.env |= {"OMP_NUM_THREADS": str(threads)} if threads else {}
        argv = [sys.executable, "-P", "-m", program, "worker"]
        self.workers = [Child(self.home, f"worker{n}", argv, env=self.env, log=True) for n in range(workers)]

    def stop_workers(self) -> None:
        for worker in self.workers:
            worker.stop()

    def until(self, condition: Callable[[], T], what: str, pause: float = 0.5) -> T:
        """Wait, restarting any worker that ends, as a supervisor would."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            for worker in self.workers:
                worker.start()
            try:
                if result := condition():
                    return result
            except UpstanderError as error:
                say(f"Still waiting for {what}: {error}")
            time.sleep(pause)
        raise SystemExit(f"FAILED: gave up waiting for {what}")

    def value(self, statement: str) -> Any:
        return asyncio.run(_fetch(self.settings.database_address(), statement))

    @contextmanager
    def console(self) -> Iterator[tuple[httpx.Client, Child]]:
        """The deployment's console, and an admin's client of it."""
        with listen(LOOPBACK, 0) as listener:
            argv = [sys.executable, "-P", "-m", "upstander.cli", "serve", "--socket", str(listener.fileno())]
            env = self.env | {f"UPSTANDER_{sent}_PER_MINUTE": str(10**9) for sent in ("POSTS", "SCORES")}
            console = Child(self.home, "console", argv, env=env, log=True, pass_fds=[listener.fileno()])
            token = asyncio.run(_token(self.settings.database_address()))
            headers = {"Authorization": f"Bearer {token}", "X-Goog-Api-Key": token}
            console.start()
            try:
                with httpx.Client(
                    base_url=address_of(listener), headers=headers, timeout=600, trust_env=False
                ) as client:
                    yield client, console
            finally:
                console.stop()

    def stored(self) -> int:
        return int(self.value("SELECT coalesce(sum(posts), 0) FROM volumes"))


async def _token(url: str) -> str:
    async with connect_once(url) as connection:
        account = await accounts.create(connection, None, "benchmark", AccountRole.ADMIN)
        scopes = [Scope.READ, Scope.SCORE, Scope.INGEST, Scope.EXPORT]
        _, secret = await credentials.issue(
            connection, credentials.Kind.TOKEN, account.id, None, name="", scopes=scopes
        )
        return secret


async def _fetch(url: str, statement: str) -> Any:
    connection = await asyncpg.connect(url.replace("+asyncpg", ""))
    try:
        return await connection.fetchval(statement)
    finally:
        await connection.close()


class Receiver:
    """A webhook's endpoint on loopback. It keeps what Standard Webhooks' own library accepts."""

    def __init__(self) -> None:
        self.secret = new_secret()
        self.alerts: list[dict[str, Any]] = []
        self.requests = 0
        self.answer: Callable[[], tuple[int, dict[str, str]]] = lambda: (204, {})
        self.body = b""
        self.port = 0
        self.start()

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/hook"

    def read(self, body: bytes, headers: dict[str, str]) -> dict[str, Any]:
        if not self.secret:  # standing in for a chat
            return dict(json.loads(body))
        return dict(Webhook(self.secret).verify(body, headers))

    def start(self) -> None:
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                receiver.requests += 1
                try:
                    alert = receiver.read(
                        self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)
                    )
                    status, headers = receiver.answer()
                except WebhookVerificationError:
                    status, headers = 401, {}
                status = 200 if receiver.body else status
                if status < 300:
                    receiver.alerts.append(alert)
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(receiver.body)

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, self.port), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()
