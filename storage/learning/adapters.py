"""Adapters, from the request to learn one until it is live, rolled back or pruned."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import delete, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.database import lock
from storage.tables import adapters, shadow_threads
from upstander.core.access import Actor
from upstander.core.errors import ConflictError, NotFoundError
from upstander.core.example import Trial

_KEPT = 10  # each of candidates, replaced adapters, and runs that gave none
_PATIENCE, _MOST_TRIES = timedelta(minutes=30), 2


class State(StrEnum):
    LEARNING = "learning"
    FAILED = "failed"
    EMPTY = "empty"  # it learnt nothing
    CANDIDATE = "candidate"
    SHADOW = "shadow"
    LIVE = "live"
    REPLACED = "replaced"  # a roll-back brings back the latest of these


class Run(BaseModel):
    id: int
    state: State
    version: str | None = Field(description="As it appears in a verdict's `model`.")
    created_at: datetime
    trial: Trial | None


_IN_USE = select(*adapters.c["state", "id"]).where(adapters.c.state.in_([State.LIVE, State.SHADOW]))
_RUNS = select(*(adapters.c[name] for name in Run.model_fields)).order_by(adapters.c.id.desc())


async def everything(connection: AsyncConnection) -> list[Run]:
    return [Run(**row._asdict()) for row in await connection.execute(_RUNS)]


async def in_use(connection: AsyncConnection) -> dict[State, int]:
    return {State(state): number for state, number in await connection.execute(_IN_USE)}


async def weights(connection: AsyncConnection, adapter_id: int) -> Any:
    return await connection.scalar(select(adapters.c.weights).where(adapters.c.id == adapter_id))


async def request(connection: AsyncConnection, actor: Actor | None) -> int:
    await lock(connection, "adapters")
    if actor and await connection.scalar(select(exists().where(adapters.c.state == State.LEARNING))):
        raise ConflictError("Upstander is already learning.")
    made = await connection.execute(insert(adapters).values(state=State.LEARNING).returning(adapters.c.id))
    await audit.record(connection, actor, "model.requested", None, id=(adapter_id := made.scalar_one()))
    return int(adapter_id)


async def begin(connection: AsyncConnection) -> int | None:
    """Take a request that nobody has begun, or whose worker has evidently ended."""
    free = (adapters.c.state == State.LEARNING) & func.coalesce(
        adapters.c.changed_at < func.now() - _PATIENCE, True
    )
    await connection.execute(
        update(adapters).where(free, adapters.c.tries >= _MOST_TRIES).values(state=State.FAILED)
    )
    taken = update(adapters).where(free).values(changed_at=func.now(), tries=adapters.c.tries + 1)
    adapter_id: int | None = await connection.scalar(taken.returning(adapters.c.id))
    return adapter_id


async def finish(
    connection: AsyncConnection,
    adapter_id: int,
    trial: Trial | None,
    version: str | None = None,
    weights: Any = None,
) -> State:
    """With no trial, it failed. A copy of an adapter that is in use or on offer is nothing new."""
    await lock(connection, "adapters")
    listed = adapters.c.state.in_([State.LIVE, State.SHADOW, State.CANDIDATE])
    if (
        trial
        and version
        and await connection.scalar(select(exists().where(listed, adapters.c.version == version)))
    ):
        trial, version, weights = trial.model_copy(update={"verdict": "nothing"}), None, None
    state = State.CANDIDATE if version else State.EMPTY if trial else State.FAILED
    values = {"state": state, "version": version, "weights": weights, "trial": trial and trial.model_dump()}
    await connection.execute(update(adapters).where(adapters.c.id == adapter_id).values(values))
    for states in ([State.FAILED, State.EMPTY], [State.CANDIDATE], [State.REPLACED]):
        old = (
            select(adapters.c.id)
            .where(adapters.c.state.in_(states))
            .order_by(adapters.c.id.desc())
            .offset(_KEPT)
        )
        await connection.execute(delete(adapters).where(adapters.c.id.in_(old)))
    return state


async def move(connection: AsyncConnection, actor: Actor, adapter_id: int, state: State) -> None:
    """Put it in shadow, make it live, or make it a mere candidate again. One that was there gives way."""
    await lock(connection, "adapters")
    if (row := (await connection.execute(_RUNS.where(adapters.c.id == adapter_id))).first()) is None:
        raise NotFoundError("There is no such model.")
    if row.state == state:
        return
    if row.state not in (State.CANDIDATE, State.SHADOW, State.REPLACED):
        raise ConflictError("That model is not on offer.")
    if state != State.CANDIDATE:
        await _set(
            connection, adapters.c.state == state, State.REPLACED if state == State.LIVE else State.CANDIDATE
        )
    await _set(connection, adapters.c.id == adapter_id, state)
    if state != State.CANDIDATE:
        await _forget_shadows(connection)
    action = "model.promoted" if state == State.LIVE else "model.shadowed"
    await audit.record(connection, actor, action, None, id=adapter_id, version=row.version, state=state)


async def roll_back(connection: AsyncConnection, actor: Actor, adapter_id: int) -> None:
    """Back to the one that was live before it, or else to the models as they are installed."""
    await lock(connection, "adapters")
    if (await in_use(connection)).get(State.LIVE) != adapter_id:
        raise ConflictError("That model is not live.")
    await _set(connection, adapters.c.id == adapter_id, State.CANDIDATE)
    earlier = (
        select(adapters.c.id).where(adapters.c.state == State.REPLACED).order_by(adapters.c.changed_at.desc())
    )
    await _set(connection, adapters.c.id == earlier.limit(1).scalar_subquery(), State.LIVE)
    await _forget_shadows(connection)
    await audit.record(connection, actor, "model.rolled_back", None, id=adapter_id)


async def _forget_shadows(connection: AsyncConnection) -> None:
    """A comparison holds only for the two models that made it."""
    await connection.execute(delete(shadow_threads))


async def _set(connection: AsyncConnection, which: Any, state: State) -> None:
    await connection.execute(
        update(adapters).where(which).values(state=state, changed_at=func.clock_timestamp())
    )
