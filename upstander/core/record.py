"""A Kafka message, exactly as it came."""

from dataclasses import dataclass
from datetime import datetime

HISTORY_HEADER = "upstander-history"


@dataclass(frozen=True)
class Record:
    topic: str
    partition: int
    offset: int
    sent_at: datetime
    key: bytes | None
    value: bytes | None
    history: bool = False  # it came from a file of past posts, so its date is to be trusted
