"""A home's own Apache Kafka: one KRaft node that listens on loopback only."""

import asyncio
import base64
import hashlib
import json
import os
import random
import shutil
import socket
import uuid
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path, PurePosixPath

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from tqdm import tqdm

from upstander.core.errors import UpstanderError
from upstander.core.home import Home, write_whole
from upstander.local.downloads import conda_package, fetch_once
from upstander.local.processes import Child, server_environment

JAVA_VERSION = "21"
# In sha256sum's format, by path in a Maven repository. To change versions, list what jgo resolves for
# org.apache.kafka:kafka_2.13:4.3.2!+org.apache.logging.log4j:log4j-slf4j-impl:2.25.3!
CHECKSUMS = files("upstander.local") / "kafka_jars.sha256"
HOST = "127.0.0.1"
# Below the ports that systems lend to outgoing connections, one of which could take ours during a restart.
PORTS = range(20_000, 32_000)
START_SECONDS = 300.0
PROBE_SECONDS = 10

JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # the optimising compiler would take the cores that the models need
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",  # a dead broker is restarted, a crippled one is not
    "-Djava.net.preferIPv4Stack=true",
)

# Paths here and in LOGGING are relative to the broker's folder, so a home may move and have any name.
PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    # With no replica, only the disk can keep an acknowledged batch through a power cut.
    "log.flush.interval.messages": "1",
    # Messages expire a segment at a time, and by default a segment stays open for a week.
    "log.roll.hours": "6",
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    "metadata.max.idle.interval.ms": "0",  # or an idle node writes to disk twice a second
}

# The file is also the process's standard error, so that Java's own complaints are in the same place.
LOGGING = {
    "rootLogger.level": "WARN",
    "rootLogger.appenderRef.file.ref": "file",
    "appender.file.type": "RollingFile",
    "appender.file.name": "file",
    "appender.file.fileName": "../logs/kafka.log",
    "appender.file.filePattern": "../logs/kafka.%i.log",
    "appender.file.layout.type": "PatternLayout",
    "appender.file.layout.pattern": "%d %p %c{1}: %m%n",
    "appender.file.policy.type": "SizeBasedTriggeringPolicy",
    "appender.file.policy.size": "10MB",
    "appender.file.strategy.type": "DefaultRolloverStrategy",
    "appender.file.strategy.max": "2",
}


class LocalKafka:
    """`java` is a program and `jars` a folder such as Kafka's `libs`, to use instead of downloading them.

    `extra_properties` override the broker's, except that listeners and their protocols are added to its own.
    """

    def __init__(
        self,
        home: Home,
        cache: Path,
        java: Path | None = None,
        jars: Path | None = None,
        extra_properties: Mapping[str, str] | None = None,
    ) -> None:
        self._home = home
        self._cache = cache
        self._java = java.expanduser().absolute() if java else None
        self._jars = jars.expanduser().absolute() if jars else None
        self._extra_properties = dict(extra_properties or {})
        self._folder = home.path / "kafka"
        self._ports: dict[str, int] = {}
        self._server: Child | None = None

    @property
    def address(self) -> str:
        """Known once started. A later start changes it only if another program has taken the port."""
        if not self._ports:
            raise RuntimeError("Kafka has no address until it is started")
        return f"{HOST}:{self._ports['broker']}"

    @property
    def pid(self) -> int | None:
        return self._server.pid if self._server else None

    def running(self) -> bool:
        return self._server is not None and self._server.running()

    def start(self) -> None:
        """Return once the broker answers, downloading it and formatting its storage if need be."""
        if self.running():
            return
        self._home.folder(self._folder.name)
        class_path = _own_jars(self._jars) if self._jars else _checked_jars(self._cache)
        java = self._java or _download_java(self._cache)

        def child(name: str, cwd: Path, *arguments: str) -> Child:
            argv = (str(java), *JAVA_OPTIONS, "-cp", os.pathsep.join(map(str, class_path)), *arguments)
            # In an ASCII locale Java cannot open a path that is not ASCII.
            return Child(self._home, name, argv, env=server_environment(LC_ALL="C.UTF-8"), log=True, cwd=cwd)

        logging = "-Dlog4j2.configurationFile=log4j2.properties"
        self._server = child("kafka", self._folder, logging, "kafka.Kafka", "server.properties")
        self._server.end_leftover()  # first, or its ports would look taken
        self._choose_ports()
        _write_properties(self._folder / "server.properties", self._properties())
        _write_properties(self._folder / "log4j2.properties", LOGGING)
        if not (self._folder / "data").exists():
            draft = self._folder / "draft"
            new_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            command = ("format", f"--cluster-id={new_id}", "--config=../server.properties")
            self._format(child("kafka-format", draft, "kafka.tools.StorageTool", *command), draft)
        self._server.start()
        self._server.wait_until(self._ready, START_SECONDS)

    def stop(self) -> None:
        if self._server:
            self._server.stop()

    def _choose_ports(self) -> None:
        record = self._folder / "ports.json"
        recorded = json.loads(record.read_bytes()) if record.exists() else {}
        ports = {name: port for name, port in recorded.items() if _is_free(port)}
        unused = (
            port for port in random.sample(PORTS, 1000) if port not in ports.values() and _is_free(port)
        )
        for name in ("broker", "controller"):
            if name not in ports:
                ports[name] = next(unused)
        if ports != recorded:
            write_whole(record, json.dumps(ports))
        self._ports = ports

    def _properties(self) -> dict[str, str]:
        extra = self._extra_properties
        broker, controller = f"PLAINTEXT://{self.address}", f"{HOST}:{self._ports['controller']}"
        lists = {
            "listeners": (broker, f"CONTROLLER://{controller}", extra.get("listeners")),
            "advertised.listeners": (broker, extra.get("advertised.listeners", extra.get("listeners"))),
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
                extra.get("listener.security.protocol.map"),
            ),
        }
        joined = {name: ",".join(filter(None, items)) for name, items in lists.items()}
        return PROPERTIES | {"controller.quorum.voters": f"1@{controller}"} | extra | joined

    def _format(self, storage_tool: Child, draft: Path) -> None:
        """Only a finished draft becomes the data folder, so an interrupted first run is simply repeated."""
        storage_tool.end_leftover()
        if draft.exists():
            shutil.rmtree(draft)
        draft.mkdir()
        storage_tool.run(START_SECONDS)
        (draft / "data").rename(self._folder / "data")
        draft.rmdir()

    def _ready(self) -> bool:
        try:
            # Knock first, because aiokafka logs an error for each refused connection.
            socket.create_connection((HOST, self._ports["broker"]), PROBE_SECONDS).close()
            cluster_id = asyncio.run(_cluster_with_a_broker(self.address))
        except (OSError, KafkaError):
            return False
        # Another home's broker may have taken the port since we chose it.
        return f"cluster.id={cluster_id}" in (self._folder / "data" / "meta.properties").read_text().split()


async def _cluster_with_a_broker(address: str) -> str | None:
    admin = AIOKafkaAdminClient(bootstrap_servers=address, request_timeout_ms=PROBE_SECONDS * 1000)
    try:
        await admin.start()
        cluster = await admin.describe_cluster()
    finally:
        await admin.close()
    return str(cluster["cluster_id"]) if cluster["brokers"] else None


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def _write_properties(path: Path, properties: Mapping[str, str]) -> None:
    # Java reads these files as Latin-1, and understands JSON's escapes.
    write_whole(path, "".join(f"{name}={json.dumps(value)[1:-1]}\n" for name, value in properties.items()))


def _download_java(cache: Path) -> Path:
    advice = f"set UPSTANDER_JAVA to Java {JAVA_VERSION}, or set UPSTANDER_KAFKA"
    return conda_package(cache, "openjdk", JAVA_VERSION, offline_advice=advice) / "lib/jvm/bin/java"


def _own_jars(folder: Path) -> list[Path]:
    if not (jars := sorted(folder.glob("*.jar"))):
        raise UpstanderError(f"There are no jars in {folder}. Name the libs folder of Apache Kafka 4.")
    return jars


def _checked_jars(cache: Path) -> list[Path]:
    """The pinned jars. They are checked at every start, which takes a tenth of a second."""
    listing = CHECKSUMS.read_text()
    digests = {PurePosixPath(path): digest for digest, path in map(str.split, listing.splitlines())}
    folder = fetch_once(
        cache,
        f"kafka-{hashlib.sha256(listing.encode()).hexdigest()[:8]}",
        lambda folder: _download_jars(digests, folder),
        offline_advice="set UPSTANDER_KAFKA_JARS to Apache Kafka 4's libs folder, or set UPSTANDER_KAFKA",
    )
    for path, digest in digests.items():
        if not _matches(folder / path.name, digest):
            raise UpstanderError(
                f"{path.name} is missing or has changed. Delete {folder} to download it again."
            )
    return [folder / path.name for path in digests]


def _download_jars(digests: Mapping[PurePosixPath, str], folder: Path) -> None:
    from jgo.maven import MavenContext  # slow to import, and needed on the first run only

    maven = MavenContext(repo_cache=folder / "repository", timeout=60)
    for path, digest in tqdm(digests.items(), desc=folder.name, unit="jar", leave=False, disable=None):
        *group, name, version, _ = path.parts
        jar = maven.project(".".join(group), name).at_version(version).artifact().resolve()
        if not _matches(jar, digest):
            raise UpstanderError(
                f"The download of {path.name} has the wrong SHA-256 sum, so it will not be run. "
                "Try again; if it repeats, check the proxy or mirror that it came through."
            )
        shutil.copyfile(jar, folder / path.name)
    shutil.rmtree(maven.repo_cache)


def _matches(jar: Path, digest: str) -> bool:
    return jar.is_file() and hashlib.sha256(jar.read_bytes()).hexdigest() == digest
