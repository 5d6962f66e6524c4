"""The local PostgreSQL and Kafka, run for real."""

import asyncio
import hashlib
import json
import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from sqlalchemy import text
from sqlalchemy.ext.asyncio import create_async_engine

from upstander.core.errors import UpstanderError
from upstander.core.home import Home, default_cache
from upstander.local.downloads import COMPLETE
from upstander.local.kafka import CHECKSUMS, LocalKafka
from upstander.local.postgres import LocalPostgres
from upstander.local.processes import alive, wait_for_end


@pytest.fixture
def started():
    servers = []

    def start(server):
        servers.append(server)
        server.start()
        return server

    yield start
    for server in reversed(servers):
        server.stop()


def kill(server):
    os.kill(server.pid, signal.SIGKILL)
    assert wait_for_end(server.running, timeout=10)


def listening(server):
    return [c.laddr for c in psutil.Process(server.pid).net_connections() if c.status == psutil.CONN_LISTEN]


def sql(url, statement):
    async def execute():
        engine = create_async_engine(url)
        try:
            async with engine.begin() as connection:
                result = await connection.execute(text(statement))
                return result.scalar() if result.returns_rows else None
        finally:
            await engine.dispose()

    return asyncio.run(execute())


@pytest.mark.parametrize("name", ["我 100%", "long, " * 20], ids=["not ASCII", "too long for a socket"])
def test_postgres_keeps_its_data_and_url_under_a_closed_folder(tmp_path_factory, started, name):
    closed = tmp_path_factory.mktemp("pg")
    home = Home(closed / name)
    first = started(LocalPostgres(home, default_cache()))
    sql(first.url, "CREATE TABLE kept AS SELECT '你好' AS word")
    assert sql(first.url, "SHOW listen_addresses") == ""

    second = started(LocalPostgres(home, default_cache()))  # as after a kill of the parent
    assert not first.running()
    assert second.url == first.url
    second.stop()
    assert not second.running()
    second.start()

    assert sql(first.url, "SELECT word FROM kept") == "你好"
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (closed, home.path / "postgres")} == {0o700}


def test_postgres_comes_back_from_a_kill_in_the_middle_of_a_long_query(tmp_path, started):
    postgres = started(LocalPostgres(Home(tmp_path), default_cache()))
    sql(postgres.url, "CREATE TABLE kept AS SELECT 1 AS one")
    find_busy = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'DO %' AND state = 'active'"
    with ThreadPoolExecutor() as threads:
        query = threads.submit(sql, postgres.url, "DO 'BEGIN FOR i IN 1..2000000000 LOOP END LOOP; END'")
        assert wait_for_end(lambda: sql(postgres.url, find_busy) is None, timeout=10)
        backend = psutil.Process(sql(postgres.url, find_busy))
        kill(postgres)
        postgres.start()
        assert not alive(backend)
        assert query.exception() is not None
    assert sql(postgres.url, "SELECT one FROM kept") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs Postgres under another account")
def test_programs_behind_a_closed_folder_are_refused_with_the_chmod_that_opens_it(tmp_path):
    with pytest.raises(UpstanderError, match=f"chmod o\\+x .*{tmp_path.name}`"):
        LocalPostgres(Home(tmp_path), default_cache(), programs=tmp_path).start()


def test_a_jar_that_changed_in_the_cache_is_not_run(tmp_path):
    folder = tmp_path / "cache" / f"kafka-{hashlib.sha256(CHECKSUMS.read_bytes()).hexdigest()[:8]}"
    folder.mkdir(parents=True)
    (folder / COMPLETE).touch()
    for path in CHECKSUMS.read_text().split()[1::2]:
        (folder / path.rpartition("/")[2]).write_bytes(b"not the jar")
    with pytest.raises(UpstanderError, match=f"has changed. Delete .*{folder.name}"):
        LocalKafka(Home(tmp_path / "home"), folder.parent).start()


def test_kafka_stays_on_loopback_and_keeps_its_messages_and_address_through_a_kill(tmp_path, started):
    async def send(address):
        admin = AIOKafkaAdminClient(bootstrap_servers=address)
        await admin.start()
        await admin.create_topics([NewTopic("kept", 1, 1)])
        await admin.close()
        async with AIOKafkaProducer(bootstrap_servers=address) as producer:
            await producer.send_and_wait("kept", b"hello")

    async def receive(address):
        async with AIOKafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest") as consumer:
            consumer.assign([TopicPartition("kept", 0)])
            return (await asyncio.wait_for(consumer.getone(), 60)).value

    home = Home(tmp_path / "我的, home")
    kafka = started(LocalKafka(home, default_cache()))
    address = kafka.address
    assert [listener.ip for listener in listening(kafka)] == ["127.0.0.1"] * 2
    asyncio.run(send(address))

    kill(kafka)
    taken = json.loads((home.path / "kafka" / "ports.json").read_text())["controller"]
    with socket.create_server(("127.0.0.1", taken)):
        kafka.start()

    assert kafka.address == address
    assert asyncio.run(receive(address)) == b"hello"
