"""Errors whose messages are written for a person."""

import traceback
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError


class UpstanderError(Exception):
    """Names a cause and, where there is one, the next step. Commands print it without a traceback."""


def without_text(error: BaseException) -> str:
    """For a log: its type and where it was raised. A library's own message might quote a post."""
    if isinstance(error, BaseExceptionGroup):
        return without_text(error.exceptions[0])
    cause = str(error) if isinstance(error, UpstanderError) else type(error).__name__
    return f"{cause}\n{''.join(traceback.format_tb(error.__traceback__))}"


def explain(error: ValidationError) -> str:
    """Each field at fault and why, without the values: they may be somebody's words or a password."""
    return describe_faults(error.errors())


def describe_faults(details: Iterable[Mapping[str, Any]]) -> str:
    faults = [(".".join(map(str, d["loc"])), d["msg"].removeprefix("Value error, ")) for d in details]
    return "; ".join(f"{field}: {reason}" if field else reason for field, reason in faults)


class RefusalError(UpstanderError):
    """A request that cannot be met. The console translates `template`, and programs read `code`."""

    code = "refused"

    def __init__(self, template: str, **values: object) -> None:
        super().__init__(template % values)
        self.template = template
        self.values = values


class InvalidError(RefusalError):
    code = "invalid"


class NotFoundError(RefusalError):
    code = "not_found"


class ConflictError(RefusalError):
    code = "conflict"


class StaleError(ConflictError):
    code = "stale"


class HeldError(ConflictError):
    code = "held"


class UnauthenticatedError(RefusalError):
    code = "unauthenticated"


class ForbiddenError(RefusalError):
    code = "forbidden"


class TooManyError(RefusalError):
    """Its values include `seconds`, after which it is worth trying again."""

    code = "too_many"
