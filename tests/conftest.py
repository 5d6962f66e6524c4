"""Real services and real models, shared by the whole run."""

import asyncio
import os
import socket
import uuid

import pytest
import trustme
from hypothesis import HealthCheck, settings

from detectors.detector import Detector
from detectors.incidents.builder import IncidentBuilder
from tests.support import workshop as small_models
from tests.support.console import Console
from tests.support.deployment import PASSWORD, Deployment, Servers, sql
from tests.support.pipeline import run
from upstander.core.home import Home, default_cache
from upstander.core.settings import Settings
from upstander.local.kafka import LocalKafka
from upstander.local.postgres import LocalPostgres

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A developer's own addresses must never reach the tests. Their choice of programs and models may.
_KEPT = {
    f"UPSTANDER_{name}" for name in ("CACHE", "MODELS", "DEVICE", "JAVA", "KAFKA_JARS", "POSTGRES_PROGRAMS")
}
for name in [name for name in os.environ if name.startswith("UPSTANDER_") and name not in _KEPT]:
    del os.environ[name]
os.environ["UPSTANDER_CONFIG"] = os.devnull


@pytest.fixture(scope="session")
def detector():
    return Detector(Settings(second_opinions="unsure"))


@pytest.fixture(scope="session")
def compact():
    return Detector(Settings(compact_only=True))


@pytest.fixture(scope="session")
def builder():
    return IncidentBuilder(Settings())


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    return small_models.furnish(tmp_path_factory.mktemp("workshop"))


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    server = LocalPostgres(Home(tmp_path_factory.mktemp("postgres")), default_cache())
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def _migrated(postgres):
    postgres.start()
    sql(postgres.url, "CREATE DATABASE migrated")
    run(postgres.url.replace("/upstander?", "/migrated?"), lambda _: asyncio.sleep(0))
    return "migrated"


@pytest.fixture
def database_url(postgres, _migrated, request):
    """A database with empty tables, or with none for a test that is marked `unmigrated`."""
    postgres.start()
    name = f"test_{uuid.uuid4().hex}"
    template = "template1" if request.node.get_closest_marker("unmigrated") else _migrated
    sql(postgres.url, f"CREATE DATABASE {name} TEMPLATE {template}")
    yield postgres.url.replace("/upstander?", f"/{name}?")
    postgres.start()
    sql(postgres.url, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def console(database_url, builder):
    with Console(database_url, builder) as running:
        yield running


@pytest.fixture(scope="session")
def _staffed(postgres, builder):
    postgres.start()
    sql(postgres.url, "CREATE DATABASE staffed")
    with Console(postgres.url.replace("/upstander?", "/staffed?"), builder) as running:
        running.admin = running.user("lead", "admin")
        running.mod, running.colleague = running.user("mod"), running.user("colleague")
        token = running.admin.ok("POST", "/v1/tokens", name="platform", scopes=["ingest"])
        running.platform = running.client(token["secret"])
        yield running


@pytest.fixture
def team(postgres, _staffed):
    """A console with no posts, and its `admin`, `mod`, `colleague` and `platform`. Tests share it."""
    postgres.start()
    _staffed.forget()
    return _staffed


@pytest.fixture(scope="session")
def servers(postgres, tmp_path_factory):
    """One broker, with a second listener that demands TLS and a password."""
    folder = tmp_path_factory.mktemp("kafka")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    key = certificate.private_key_pem.bytes()
    (folder / "broker.pem").write_bytes(_pkcs8(key) + certificate.cert_chain_pems[0].bytes())
    with socket.create_server(("127.0.0.1", 0)) as probe:
        secure = f"127.0.0.1:{probe.getsockname()[1]}"
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_monitor="{PASSWORD}";'
    kafka = LocalKafka(
        Home(folder / "home"),
        default_cache(),
        extra_properties={
            "listeners": f"SASL_SSL://{secure}",
            "listener.security.protocol.map": "SASL_SSL:SASL_SSL",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(folder / "broker.pem"),
        },
    )
    kafka.start()
    yield Servers(postgres, kafka, secure, folder / "ca.pem")
    kafka.stop()


def _pkcs8(key):
    """The only form of private key that Kafka reads."""
    from cryptography.hazmat.primitives import serialization as s

    loaded = s.load_pem_private_key(key, None)
    return loaded.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption())


@pytest.fixture
def deployment(servers, database_url, tmp_path):
    """Topics and a database of its own on the shared servers, migrated and with no worker yet."""
    servers.kafka.start()
    variables = {
        "KAFKA": servers.kafka.address,
        "DATABASE_URL": database_url,
        "TOPIC_PREFIX": f"test-{uuid.uuid4().hex[:8]}",
        "PARTITIONS": "3",
        "BATCH_SIZE": "32",
        "COMPACT_ONLY": "true",
    }
    with Deployment(tmp_path, variables) as deployment:
        deployment.run("migrate")
        yield deployment
