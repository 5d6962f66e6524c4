"""Gathering runs of messages into batches."""

import asyncio
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from streams.agents.batching import batches
from tests.support.deployment import complete


async def gathered(lengths, size, wait, message=b"{}"):
    """A stream that falls silent after these runs, and the batches that hold them."""

    async def stream():
        for run in runs:
            yield run
        await asyncio.Event().wait()

    records = ([SimpleNamespace(run=n, value=message)] * length for n, length in enumerate(lengths))
    runs, found = [SimpleNamespace(value=some) for some in records], []
    async for batch in batches(stream(), size, wait):
        found.append([record.run for run in batch for record in run.value])
        if batch[-1] is runs[-1]:
            break
    return found


@settings(max_examples=30)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=30), st.integers(5, 20))
def test_every_record_comes_once_and_in_order_and_no_batch_is_too_large(lengths, size):
    found = complete(gathered(lengths, size, 0.01))
    assert [n for batch in found for n in batch] == [
        n for n, length in enumerate(lengths) for _ in range(length)
    ]
    assert max(map(len, found)) <= size


def test_a_full_batch_does_not_wait():
    assert complete(gathered([2, 1, 3, 1], 4, 3600)) == [[0, 0, 1], [2, 2, 2, 3]]


def test_long_messages_make_smaller_batches():
    assert complete(gathered([1] * 4, 100, 0.01, b"x" * 80_000)) == [[0, 1], [2, 3]]
    assert complete(gathered([1] * 4, 100, 0.01, None)) == [[0, 1, 2, 3]]
