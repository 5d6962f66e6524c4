"""Errors whose messages are written for a person."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError


class UpstanderError(Exception):
    """Names a cause and, where there is one, the next step. Commands print it without a traceback."""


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
