"""A post that people have judged, and what came of learning from such posts."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field


@dataclass(frozen=True)
class Example:
    text: str
    abusive: bool | None  # None for context, which nobody judged and whose score should stay as it is
    language: str | None = None
    thread: str | None = None
    explicit: bool = True  # somebody judged this post, and not only its incident
    author_name: str | None = None


class Trial(BaseModel, frozen=True):
    """How a candidate did on examples that it had not learnt from."""

    verdict: Literal["better", "worse", "too_close", "nothing"]
    examples: int = 0
    unread: int = Field(0, description="Left out, as no model reads their language.")
    wrong_before: int = 0
    fixed: int = 0
    broken: int = 0
    general_change: float = Field(0, description="In F1, on bundled examples of abuse at large.")
