"""`upstander up`: starting the parts, restarting what dies, and stopping them in order."""

import asyncio
import logging
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from streams.provision import provision
from upstander.cli.watch import watch
from upstander.core.errors import UpstanderError
from upstander.core.home import Home
from upstander.core.settings import Settings
from upstander.local.kafka import LocalKafka
from upstander.local.postgres import LocalPostgres
from upstander.local.processes import Child
from upstander.local.sockets import DEFAULT_PORT, LOOPBACK, address_of, listen

log = logging.getLogger(__name__)
_CHECK_SECONDS = 1.0
_RETRY_SECONDS = 5.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Parts:
    def __init__(self, settings: Settings, home: Home, listener: socket.socket) -> None:
        self.settings, self.home = settings, home
        self.postgres = (
            None if settings.database_url else LocalPostgres(home, settings.cache, settings.postgres_programs)
        )
        self.kafka = (
            None if settings.kafka else LocalKafka(home, settings.cache, settings.java, settings.kafka_jars)
        )
        self.servers = {
            name: part for name, part in (("Postgres", self.postgres), ("Kafka", self.kafka)) if part
        }
        # -P, or a folder named `commands` in the user's working directory would be imported instead of ours.
        upstander = [sys.executable, "-P", "-m", "upstander.cli"]
        # The worker loads its models while the servers start, and reads nothing until this pipe is closed.
        waiting, self._holding = os.pipe()
        work = [*upstander, "worker", "--after", str(waiting)]
        self.worker = Child(home, "worker", work, pass_fds=[waiting], grace_seconds=15)
        # The socket stays ours, so the port is kept, and requests wait, while the console restarts.
        self.console_url = address_of(listener)
        serve = [*upstander, "serve", "--socket", str(listener.fileno())]
        self.console = Child(home, "console", serve, pass_fds=[listener.fileno()], grace_seconds=10)

    def release_worker(self) -> None:
        os.close(self._holding)

    def record_addresses(self) -> bool:
        """Say whether they have changed. Given addresses are never recorded: they may hold a password."""
        addresses = {"console": self.console_url}
        addresses |= {"kafka": self.kafka.address} if self.kafka else {}
        addresses |= {"database_url": self.postgres.url} if self.postgres else {}
        changed = addresses != self.home.addresses()
        self.home.record_addresses(**addresses)
        return changed

    def revive(self) -> bool:
        """Restart whatever has ended, and say whether Kafka has had to move to another port."""
        moved = False
        self.home.require_room()  # a server that is started on a full disk may damage its files
        for name, server in self.servers.items():
            if not server.running():
                log.warning("%s has ended; starting it again", name)
                server.start()
                moved |= self.record_addresses()
        if moved:
            self.worker.stop()
        for child in (self.worker, self.console):
            if not child.running():
                log.warning("The %s ended with status %s; starting it again", child.name, child.returncode)
                child.start()
        return moved


def supervise(settings: Settings, *, demo: bool, port: int | None) -> None:
    home = Home(settings.home)
    _interrupt_once()
    with suppress(KeyboardInterrupt), home.lock(), ExitStack() as stack:
        home.require_room()
        for name in ("worker", "console"):
            Child(home, name, []).end_leftover()
        parts = _Parts(settings, home, stack.enter_context(_listen(port)))
        for part in (*parts.servers.values(), parts.worker, parts.console):
            stack.callback(part.stop)
        # Entered last, so that a restart in progress finishes before anything is stopped.
        restarts = stack.enter_context(ThreadPoolExecutor(1))
        parts.worker.start()
        for name, server in parts.servers.items():
            log.info("Starting %s", name)
            server.start()
        parts.record_addresses()
        asyncio.run(provision(settings))
        log.info("Starting the worker. Data is in %s. Ctrl-C stops everything.", home.path)
        asyncio.run(_run(parts, restarts, demo=demo))


async def _run(parts: _Parts, restarts: ThreadPoolExecutor, *, demo: bool) -> None:
    watching = await watch(parts.settings, demo=demo)
    parts.release_worker()
    parts.console.start()
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        if parts.worker.returncode == os.EX_CONFIG:
            raise UpstanderError("The worker cannot start, for the reason above.")
        try:
            moved = await asyncio.wrap_future(restarts.submit(parts.revive))
            if moved or watching.done():
                watching.cancel()
                await asyncio.gather(watching, return_exceptions=True)
                watching = await watch(parts.settings, demo=demo)
        except (UpstanderError, OSError) as error:
            log.error("%s", error)
            await asyncio.sleep(_RETRY_SECONDS)


def _listen(port: int | None) -> socket.socket:
    if port:
        return listen(LOOPBACK, port)
    try:
        return listen(LOOPBACK, DEFAULT_PORT)
    except UpstanderError:
        return listen(LOOPBACK, 0)  # two homes can run at once


def _interrupt_once() -> None:
    """Any stop signal interrupts once. A second must not cut the stopping short and strand servers."""

    def interrupt(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup is respected
            signal.signal(number, interrupt)
