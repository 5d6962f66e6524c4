"""Reaching Kafka: addresses, credentials, topics and producers."""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from aiokafka import AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from upstander.core.errors import UpstanderError
from upstander.core.settings import Settings

CHANNELS = POSTS, ROLE_REQUESTS, ALERTS = "posts", "flagged", "alerts"
REQUEST_MS = 20_000
DEFAULT_TOPIC_DAYS = 7
_SEGMENT_MS = 6 * 3_600_000
_SET_ON_THE_TOPIC = 1  # as a setting's source
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
_FORBIDDEN = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
)


class KafkaUnavailableError(UpstanderError):
    pass


class KafkaRefusalError(UpstanderError):
    """Kafka will never take this message, however often it is sent."""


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

    def sources(self) -> list[str]:
        """The topics that posts are read from."""
        return list(dict.fromkeys([self.topic(POSTS), *self._settings.topics]))

    def client_options(self) -> dict[str, Any]:
        return {"bootstrap_servers": self.servers, "request_timeout_ms": REQUEST_MS, **self.security}

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns Kafka's failures into a message for a person."""
        try:
            yield
        except _TOO_LARGE as error:
            raise KafkaRefusalError(
                "Kafka refuses a message as too large. Raise its topic's max.message.bytes to 1048576."
            ) from error
        except _FORBIDDEN as error:
            raise KafkaUnavailableError(
                f"Kafka's ACLs forbid this ({type(error).__name__}). docs/deployment.md lists those needed."
            ) from error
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
            present = set(await admin.list_topics())
            missing = {self.topic(channel) for channel in CHANNELS} - present
            if unknown := self._settings.topics.keys() - present - missing:
                raise UpstanderError(f"The `topics` setting names {min(unknown)}, which Kafka does not have.")
            if not missing:
                return
            replicas = min(3, len((await admin.describe_cluster())["brokers"]))
            retention = _retention(self._settings.topic_days or DEFAULT_TOPIC_DAYS)
            response = await admin.create_topics(
                [
                    NewTopic(name, self._settings.partitions, replicas, topic_configs=retention)
                    for name in missing
                ]
            )
            for name, code, *_ in response.topic_errors:
                if (error := for_code(code)) not in (NoError, TopicAlreadyExistsError):
                    raise UpstanderError(
                        f"Kafka refused to create {name} ({error.__name__}); create it yourself."
                    )

    async def enforce_retention(self) -> None:
        """Apply `topic_days`. Unless it is set, topics that exist keep whatever their owner chose."""
        if self._settings.topic_days is None:
            return
        async with self.admin() as admin:
            for name in map(self.topic, CHANNELS):
                [described] = await admin.describe_configs([ConfigResource("topic", name)])
                [(code, *_, entries)] = described.resources
                if not code:
                    # This request resets each setting that it does not name.
                    own = {key: value for key, value, _, source, *_ in entries if source == _SET_ON_THE_TOPIC}
                    wanted = ConfigResource("topic", name, own | _retention(self._settings.topic_days))
                    [altered] = await admin.alter_configs([wanted])
                    [(code, *_)] = altered.resources
                if code:
                    raise UpstanderError(
                        f"Kafka refused to set the retention of {name} ({for_code(code).__name__}). "
                        "Set it yourself, and unset UPSTANDER_TOPIC_DAYS."
                    )


def _retention(days: float) -> dict[str, str]:
    """Kafka deletes whole segments, so one must also close in good time."""
    milliseconds = max(1000, round(days * 86_400_000))
    return {"retention.ms": str(milliseconds), "segment.ms": str(min(milliseconds, _SEGMENT_MS))}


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
