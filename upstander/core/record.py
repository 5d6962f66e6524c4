"""A Kafka message, exactly as it came."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Record:
    topic: str
    partition: int
    offset: int
    sent_at: datetime
    key: bytes | None
    value: bytes | None
