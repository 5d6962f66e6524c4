"""Reaching Kafka: addresses, credentials, topics and producers."""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from upstander.errors import UpstanderError
from upstander.settings import Settings

POSTS = "posts"
CHANNELS = (POSTS, "flagged", "alerts")
REQUEST_MS = 20_000


class KafkaUnavailableError(UpstanderError):
    pass


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        listed = settings.kafka_address().replace(";", ",").split(",")
        self.servers = [server.strip().removeprefix("kafka://") for server in listed if server.strip()]
        if any("/" in server or "@" in server for server in self.servers):
            raise UpstanderError(
                "UPSTANDER_KAFKA is a list such as host1:9092,host2:9092; credentials have their own settings"
            )
        self.group = settings.topic_prefix
        self.security: dict[str, Any] = (
            _security(settings) if settings.kafka else {"security_protocol": "PLAINTEXT"}
        )

    def topic(self, channel: str) -> str:
        return f"{self._settings.topic_prefix}.{channel}"

    def client_options(self) -> dict[str, Any]:
        return {"bootstrap_servers": self.servers, "request_timeout_ms": REQUEST_MS, **self.security}

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns Kafka's failures into a message for a person."""
        try:
            yield
        except (KafkaError, TimeoutError) as error:
            raise KafkaUnavailableError(
                f"Kafka at {','.join(self.servers)} cannot be used: {str(error) or 'no answer'}. "
                "Check that `upstander up` is running, or UPSTANDER_KAFKA and its TLS and SASL settings."
            ) from error

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        client = AIOKafkaAdminClient(**self.client_options())
        with self.explained():
            try:
                await client.start()
                yield client
            finally:
                await client.close()

    @asynccontextmanager
    async def producer(self) -> AsyncIterator[AIOKafkaProducer]:
        # Not idempotent: aiokafka would then wait for a dead broker for ever. Repeats are harmless here.
        client = AIOKafkaProducer(**self.client_options(), acks="all", linger_ms=5, max_batch_size=256 * 1024)
        with self.explained():
            try:
                await client.start()
                yield client
            finally:
                await client.stop()

    async def create_topics(self) -> None:
        """Make the topics that are missing. Existing ones are left exactly as they are."""
        async with self.admin() as admin:
            missing = {self.topic(channel) for channel in CHANNELS} - set(await admin.list_topics())
            if not missing:
                return
            replicas = min(3, len((await admin.describe_cluster())["brokers"]))
            response = await admin.create_topics(
                [NewTopic(name, self._settings.partitions, replicas) for name in missing]
            )
            for name, code, *_ in response.topic_errors:
                if (error := for_code(code)) not in (NoError, TopicAlreadyExistsError):
                    raise UpstanderError(
                        f"Kafka refused to create {name} ({error.__name__}); create it yourself."
                    )


def _security(settings: Settings) -> dict[str, Any]:
    """A password or a certificate turns TLS on, unless kafka_tls says otherwise."""
    implied = bool(settings.kafka_password or settings.kafka_ca_file or settings.kafka_cert_file)
    tls = implied if settings.kafka_tls is None else settings.kafka_tls
    options: dict[str, Any] = {"security_protocol": "SSL" if tls else "PLAINTEXT"}
    if tls:
        try:
            options["ssl_context"] = context = ssl.create_default_context(cafile=settings.kafka_ca_file)
            if settings.kafka_cert_file:
                context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
        except OSError as error:
            raise UpstanderError(
                f"UPSTANDER_KAFKA_CA_FILE, _CERT_FILE or _KEY_FILE cannot be read: {error}"
            ) from error
    if settings.kafka_password:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.kafka_sasl_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": settings.kafka_password.get_secret_value(),
        }
    return options
