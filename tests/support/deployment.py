"""Driving Upstander from outside, as its users do."""

import asyncio
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import asyncpg
import psutil
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from streams.status import read_status
from upstander.core.errors import UpstanderError
from upstander.core.settings import load_settings
from upstander.local.processes import alive

UPSTANDER = str(Path(sys.executable).with_name("upstander"))
PASSWORD = "only-for-tests"
PATIENCE = 240


@dataclass
class Servers:
    postgres: object
    kafka: object
    secure_address: str
    ca_file: Path


def complete(coroutine):
    """In a thread of its own, because Playwright keeps an event loop running in the main one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def sql(url, statement):
    async def execute():
        connection = await asyncpg.connect(url.replace("+asyncpg", ""))
        try:
            return await connection.fetch(statement)
        finally:
            await connection.close()

    return complete(execute())


def eventually(condition, what, pause=0.2):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def listening(pid):
    """The TCP addresses on which a process and its descendants listen."""
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return [
        c.laddr for p in family if alive(p) for c in p.net_connections() if c.status == psutil.CONN_LISTEN
    ]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Deployment:
    def __init__(self, folder, variables):
        self.folder = folder
        self.variables = {"HOME": str(folder / "home"), **variables}
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            process.wait(PATIENCE)
        print(self.log())  # pytest shows it if the test failed

    def environment(self, **overrides):
        return os.environ | {
            f"UPSTANDER_{name}": value for name, value in (self.variables | overrides).items()
        }

    def run(self, *arguments, check=True, input=None, **overrides):
        result = subprocess.run(
            [UPSTANDER, *map(str, arguments)],
            env=self.environment(**overrides),
            cwd=self.folder,
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def start(self, *arguments, program=(UPSTANDER,)):
        with (self.folder / "out.txt").open("ab") as out, (self.folder / "log.txt").open("ab") as log:
            process = subprocess.Popen(
                [*program, *arguments], env=self.environment(), cwd=self.folder, stdout=out, stderr=log
            )
        self._processes.append(process)
        return process

    def output(self):
        return (self.folder / "out.txt").read_text()

    def log(self):
        return (self.folder / "log.txt").read_text() if self._processes else ""

    def ingest(self, posts):
        self.run("ingest", "-", input="".join(json.dumps(post) + "\n" for post in posts))

    def sql(self, statement):
        return sql(self.variables["DATABASE_URL"], statement)

    def stored(self):
        return self.sql("SELECT count(*) FROM posts")[0][0]

    def settled(self):
        """The status, once nothing is left to do."""

        def status():
            try:  # first without starting the command, which would take the worker's core
                if complete(read_status(settings))["lag"]:
                    return False
            except UpstanderError:
                return False
            result = self.run("status", "--json", check=False)
            return result.returncode == 0 and (totals := json.loads(result.stdout))["lag"] == 0 and totals

        with mock.patch.dict(os.environ, self.environment()):
            settings = load_settings()
        return eventually(status, "a lag of zero", pause=0.5)

    def incidents(self):
        return json_lines(self.run("incidents", "--json").stdout)

    def topic(self, channel):
        return f"{self.variables.get('TOPIC_PREFIX', 'upstander')}.{channel}"

    def produce(self, values, *, abort=False, **options):
        """Send raw values with no key. With a transactional id, each goes in a transaction of its own."""

        async def send():
            async with AIOKafkaProducer(bootstrap_servers=self.variables["KAFKA"], **options) as producer:
                for value in values:
                    if "transactional_id" in options:
                        await producer.begin_transaction()
                        await producer.send_and_wait(self.topic("posts"), value)
                        await (producer.abort_transaction() if abort else producer.commit_transaction())
                    else:
                        await producer.send(self.topic("posts"), value, key=b"k" if value is None else None)

        asyncio.run(send())

    def alerts(self):
        async def read():
            async with AIOKafkaConsumer(
                self.topic("alerts"), bootstrap_servers=self.variables["KAFKA"], auto_offset_reset="earliest"
            ) as consumer:
                values = []
                for partition, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
                    while await consumer.position(partition) < end:
                        values.append(json.loads((await consumer.getone(partition)).value))
                return values

        return asyncio.run(read())
