"""Hashing and checking passwords, off the event loop."""

import asyncio
import secrets
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from upstander.core.errors import InvalidError

SHORTEST = 12
_HASHER = PasswordHasher()
_THREADS = ThreadPoolExecutor(2)  # each hash takes 64 MB


async def hashed(password: str) -> str:
    if len(password) < SHORTEST:
        raise InvalidError("A password needs at least %(least)s characters.", least=SHORTEST)
    return await asyncio.wrap_future(_THREADS.submit(_HASHER.hash, _as_typed_anywhere(password)))


async def matches(password_hash: str | None, password: str) -> bool:
    """With no hash it takes as long, so that time does not tell which names exist."""
    return await asyncio.wrap_future(_THREADS.submit(_verify, password_hash, password))


def _verify(password_hash: str | None, password: str) -> bool:
    try:
        return _HASHER.verify(password_hash or _decoy(), _as_typed_anywhere(password))
    except VerifyMismatchError:
        return False


def _as_typed_anywhere(password: str) -> str:
    return unicodedata.normalize("NFKC", password)


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_hex())
