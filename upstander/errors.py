"""Errors whose messages are written for a person."""

from pydantic import ValidationError


class UpstanderError(Exception):
    """Names a cause and, where there is one, the next step. Commands print it without a traceback."""


def explain(error: ValidationError) -> str:
    """Each field at fault and why, without the values: they may be somebody's words or a password."""
    faults = [
        (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "))
        for fault in error.errors()
    ]
    return "; ".join(f"{field}: {reason}" if field else reason for field, reason in faults)
