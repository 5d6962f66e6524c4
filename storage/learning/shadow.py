"""A sample of live threads, each with what the live models and a candidate made of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field
from sqlalchemy import func, literal, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.learning.adapters import State
from storage.pipeline.posts import SCORED
from storage.tables import adapters, posts, shadow_threads
from upstander.core.errors import NotFoundError
from upstander.core.policy import Kind
from upstander.core.post import ScoredPost

_LOOKED_AT, _THREADS, _THREAD_POSTS = 500, 40, 200  # in one round
_SHOWN = 30


@dataclass(frozen=True)
class Outcome:
    first: ScoredPost  # stands for its thread
    telling: ScoredPost  # one that the two judge differently, if there is one
    live: list[Kind]
    candidate: list[Kind]


class Difference(BaseModel):
    platform: str
    post_id: str
    author_id: str | None
    author_name: str | None
    text: str
    kinds: list[Kind]


class Comparison(BaseModel):
    threads: int = Field(description="In the sample.")
    both: int = Field(description="Those that would be incidents with either.")
    opened: int = Field(description="Those that only the candidate would open.")
    dropped: int = Field(description="Those that only the live models would.")
    opened_examples: list[Difference]
    dropped_examples: list[Difference]


async def sample(connection: AsyncConnection, adapter_id: int) -> list[list[ScoredPost]]:
    """Some of the threads that have had a post since any worker last asked."""
    this = (adapters.c.id == adapter_id) & (adapters.c.state == State.SHADOW)
    since = await connection.scalar(
        select(adapters.c.changed_at).where(this).with_for_update(skip_locked=True)
    )
    if since is None:
        return []
    latest = select(*posts.c["platform", "thread_id", "context_since"]).where(posts.c.context_since > since)
    rows = (await connection.execute(latest.order_by(posts.c.context_since.desc()).limit(_LOOKED_AT))).all()
    if rows:
        await connection.execute(update(adapters).where(this).values(changed_at=rows[0].context_since))
    threads = []
    for platform, thread in [*dict.fromkeys((row.platform, row.thread_id) for row in rows)][:_THREADS]:
        query = SCORED.where(posts.c.platform == platform, posts.c.thread_id == thread)
        newest = list(await connection.execute(query.order_by(posts.c.arrival.desc()).limit(_THREAD_POSTS)))
        if len(newest) == _THREAD_POSTS:  # the opening post says whose thread it is
            newest[-1:] = (await connection.execute(query.order_by(posts.c.arrival).limit(1))).all()
        threads.append([ScoredPost(*row) for row in reversed(newest)])
    return list(filter(None, threads))


async def record(connection: AsyncConnection, adapter_id: int, outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        values = {"live": outcome.live, "candidate": outcome.candidate, "adapter_id": adapter_id}
        row = select(*(literal(value, shadow_threads.c[name].type) for name, value in values.items()))
        row = row.add_columns(func.md5(outcome.first.thread_id), posts.c.platform, posts.c.id)
        row = row.where(posts.c.platform == outcome.telling.platform, posts.c.id == outcome.telling.id)
        statement = insert(shadow_threads).from_select([*values, "thread", "platform", "post_id"], row)
        await connection.execute(
            statement.on_conflict_do_update(
                index_elements=shadow_threads.primary_key, set_=dict(statement.excluded)
            )
        )


async def comparison(connection: AsyncConnection, adapter_id: int) -> Comparison:
    if not await connection.scalar(select(adapters.c.id).where(adapters.c.id == adapter_id)):
        raise NotFoundError("There is no such model.")
    mine = shadow_threads.c.adapter_id == adapter_id
    live, candidate = (func.cardinality(shadow_threads.c[name]) > 0 for name in ("live", "candidate"))
    sorts = {"both": live & candidate, "opened": candidate & ~live, "dropped": live & ~candidate}
    counts = select(
        func.count().label("threads"),
        *(func.count().filter(sort).label(name) for name, sort in sorts.items()),
    )
    shown = select(
        *shadow_threads.c["platform", "post_id"], *posts.c["author_id", "author_name", "text"]
    ).join_from(shadow_threads, posts)
    shown = shown.add_columns((shadow_threads.c.live + shadow_threads.c.candidate).label("kinds")).order_by(
        posts.c.arrival.desc()
    )
    examples = {
        f"{name}_examples": [
            row._asdict() for row in await connection.execute(shown.where(mine, sorts[name]).limit(_SHOWN))
        ]
        for name in ("opened", "dropped")
    }
    return Comparison.model_validate(
        (await connection.execute(counts.where(mine))).one()._asdict() | examples
    )
