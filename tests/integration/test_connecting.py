"""Reaching Postgres as managed services offer it, and telling an outage from work that is too slow."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import time
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest
from sqlalchemy import text

from storage.connecting import Address
from storage.database import Database, TooSlowError
from tests.support.console import Console
from tests.support.deployment import eventually
from tests.support.pipeline import run
from upstander.core.errors import UpstanderError

pytestmark = pytest.mark.unmigrated

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
MANAGED = "channel_binding=prefer&connect_timeout=1&keepalives=1&keepalives_idle=30&gssencmode=disable"


def one(database):
    return database.run_with_retry(lambda connection: connection.scalar(text("SELECT 1")))


def test_a_managed_services_options_are_not_sent_to_the_server(database_url):
    assert run(f"{database_url}&{MANAGED}&target_session_attrs=read-write", one) == 1


def test_addresses_keep_their_passwords_and_bad_ones_are_named():
    address = Address.parse("postgres://me:a/b#c%40@one:1,[::1]:2/db?ssl=require&channel_binding=require")
    assert [url.partition("?")[0] for url in address.urls] == [
        f"postgresql://me:a%2Fb%23c%40@{host}/db" for host in ("one:1", "[::1]:2")
    ]
    for bad in ("mysql://db", "postgresql://db/x?connect_timeout=soon"):
        with pytest.raises(UpstanderError, match="UPSTANDER_DATABASE_URL"):
            Address.parse(bad)


@pytest.mark.skipif(PGBOUNCER is None, reason="PgBouncer is not installed")
@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_everything_works_through_pgbouncer_as_the_second_of_two_hosts(database_url, builder, postgres, mode):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server, url = psutil.Process(postgres.pid), urlsplit(database_url)
    # As Postgres's own account, which can reach the socket, though not through the folders above it.
    folder = os.open(parse_qs(url.query)["host"][0], os.O_RDONLY)
    settings = os.memfd_create("settings")
    os.write(
        settings,
        f"""[databases]\npooled = host=/proc/self/fd/{folder} dbname={url.path[1:]} user=upstander
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any
pool_mode = {mode}\nserver_round_robin = 1\nmin_pool_size = 3\n""".encode(),
    )
    pooler = subprocess.Popen(
        [PGBOUNCER, f"/proc/self/fd/{settings}"],
        user=server.uids().real,
        pass_fds=[folder, settings],
        cwd="/",
    )
    try:
        eventually(lambda: pooler.poll() or socket.socket().connect_ex(("127.0.0.1", port)) == 0, "PgBouncer")
        assert pooler.poll() is None
        with socket.create_server(("127.0.0.1", 0)) as silent:
            hosts = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{port}"
            assert run(f"postgresql://upstander@{hosts}/pooled?{MANAGED}", one) == 1
        with Console(f"postgresql://upstander@127.0.0.1:{port}/pooled", builder) as console:
            console.pile_on("dance")
            [alert] = console.deliver()
            moderator = console.user()
            moderator.decide(alert.incident_id)
            assert moderator.found(q="worthless", status="confirmed") == [alert.incident_id]
    finally:
        pooler.kill()
        pooler.wait()
        os.close(folder)
        os.close(settings)


def test_a_query_that_always_times_out_is_given_up_and_is_no_excuse(database_url):
    async def slow(connection):
        await connection.execute(text("SET LOCAL statement_timeout = 10"))
        await connection.execute(text("SELECT pg_sleep(5)"))

    async def scenario(_):
        database = Database(database_url, on_wait=pytest.fail)
        with pytest.raises(TooSlowError):
            await asyncio.wait_for(database.run_with_retry(slow), 60)
        await database.aclose()

    run(database_url, scenario)


def test_readiness_fails_for_a_stuck_outbox_and_answers_while_postgres_is_frozen(console, postgres):
    client = console.client()
    eventually(lambda: client.get("/readyz").text == "ok", "readiness")
    console.sql("INSERT INTO outbox (channel, key, value, due_at) VALUES ('alerts', 'k', '', '2020-01-01')")
    eventually(lambda: "outbox has waited" in client.get("/readyz").text, "the fault")
    console.sql("DELETE FROM outbox")
    family = [psutil.Process(postgres.pid), *psutil.Process(postgres.pid).children()]
    try:
        for process in family:
            if process.is_running():
                process.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        assert [client.get("/readyz", timeout=9).status_code for _ in range(2)] == [503, 503]
    finally:
        for process in family:
            if process.is_running():
                process.send_signal(signal.SIGCONT)
    eventually(lambda: client.get("/readyz").text == "ok", "readiness again")
