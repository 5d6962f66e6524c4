"""Flagged posts that are in no incident."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts.platforms import within
from storage.paging import Page, Paging, decode, encode, fetch_page
from storage.review import search
from storage.spelling import spelt
from storage.tables import evidence, posts
from upstander.core.access import Actor
from upstander.core.policy import Harm
from upstander.core.post import Id, storable

SEARCHED = 10_000  # posts for one page, so that a page costs the same however many are stored


class Filters(Paging):
    platform: Id | None = None
    author_id: Id | None = None
    harm: Harm | None = None
    q: Annotated[str, Field(max_length=200), AfterValidator(storable)] | None = Field(
        None, description='Words or "quoted phrases", all of which the text or its author\'s name must hold.'
    )


class FlaggedPost(BaseModel):
    platform: str
    id: str
    thread_id: str
    author_id: str | None
    author_name: str | None
    target_id: str | None
    text: str
    url: str | None
    media: list[str]
    created_at: datetime
    language: str
    score: float
    hostility: int | None
    harms: list[Harm]
    words: list[str]
    terms: list[str]


async def listing(connection: AsyncConnection, actor: Actor, filters: Filters) -> Page[FlaggedPost]:
    """Newest first. A page may be short, or empty, and still have a next one."""
    key = [posts.c.arrival]
    looked_at = [
        posts.c.flagged,
        *([posts.c.arrival < decode(filters.cursor, key)[0]] if filters.cursor else []),
    ]
    if filters.author_id and filters.platform:  # few enough, by their own index
        oldest = None
    else:
        oldest = await connection.scalar(
            select(posts.c.arrival)
            .where(*looked_at)
            .order_by(posts.c.arrival.desc())
            .offset(SEARCHED)
            .limit(1)
        )
    in_incident = exists().where(evidence.c.platform == posts.c.platform, evidence.c.post_id == posts.c.id)
    query = select(*(posts.c[name] for name in FlaggedPost.model_fields)).where(
        *looked_at, ~in_incident, ~posts.c.erased
    )
    query = query.where(within(actor, posts.c.platform), posts.c.arrival > (oldest or 0))
    for name in ("platform", "author_id"):
        query = query.where(posts.c[name] == value) if (value := getattr(filters, name)) else query
    if filters.harm:
        query = query.where(posts.c.harms.contains([filters.harm]))
    searched = func.concat_ws("\n", posts.c.text, func.coalesce(posts.c.author_name, posts.c.author_id))
    query = query.where(*(searched.regexp_match(spelt(term)) for term in search.terms(filters.q or "")))
    page = await fetch_page(connection, query, key, filters, FlaggedPost, descending=True)
    return Page(items=page.items, next_cursor=page.next_cursor or (encode([oldest + 1]) if oldest else None))
