"""Erasing people from what arrives after their erasure: a backlog, a replay, a late edit or a late repost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from storage.pipeline import posts
from storage.pipeline.locks import Locks
from storage.privacy import tombstones
from storage.privacy.sweep import Sweep, without_links_to
from storage.privacy.tombstones import Tombstone
from upstander.core.post import ScoredPost
from upstander.core.redaction import Context, Redaction, words_left
from upstander.core.traces import NAME, POST, THREAD, Traces
from upstander.core.versions import as_kept

Sent = Mapping[tuple[str, str], datetime]  # by platform and id, when Kafka got each post


async def apply_erasures(
    connection: AsyncConnection, locks: Locks, platform: str, batch: Sequence[ScoredPost], sent: Sent
) -> list[ScoredPost]:
    """It gives nobody immunity: what they post afterwards, and what is sent to them, is kept as usual."""
    if not await tombstones.any_stored(connection):
        return list(batch)

    def before(post: ScoredPost, moment: datetime) -> bool:
        return min(post.moment, sent.get((platform, post.id), post.moment)) <= moment

    stones = await tombstones.find(connection, platform, (who for p in batch for who in _people(p)))
    for who, stone in stones.items():
        theirs = [post for post in batch if who in _people(post)]
        stored = await posts.by_id(connection, platform, [post.id for post in theirs])
        aliased = {post.id for post in stored if stone.alias in _people(post)}
        if theirs := [post for post in theirs if post.id in aliased or before(post, stone.erased_at)]:
            locks.require_platform()
            await _learn(connection, platform, who, stone, theirs)

    nobody, names = Traces(platform), defaultdict(set)
    clues = [
        {nobody.digest(THREAD, post.thread_id), nobody.digest(POST, post.id)} | nobody.clues(post.text)
        for post in batch
    ]
    for post in (post for post in batch if post.author_name and post.author_id not in stones):
        names[post.thread_id].add(str(post.author_name))
    batch, known = list(batch), set()
    for i, people in enumerate(await tombstones.concerned(connection, platform, clues)):
        post = batch[i]
        for erased in people:
            if erased.redaction.traces.has(POST, post.id):
                known.add((i, erased.redaction.alias))
            near = erased.redaction.traces.has(THREAD, post.thread_id)
            context = Context(near, names[post.thread_id], earlier=before(post, erased.at))
            batch[i] = _without(erased.redaction, batch[i], context)

    def alias(i: int, who: str | None) -> str | None:
        stone = stones.get(who or "")
        return (
            stone.alias
            if stone and ((i, stone.alias) in known or before(batch[i], stone.erased_at))
            else None
        )

    for i, post in enumerate(batch) if stones else ():
        batch[i] = post = post.replace(target_id=alias(i, post.target_id) or post.target_id)
        if author := alias(i, post.author_id):
            batch[i] = as_kept(post.replace(author_id=author, erased=True, terms=()))
    return batch


async def without_erased(connection: AsyncConnection, platform: str, text: str) -> str:
    """For text that reaches the database by another way than Kafka."""
    [people] = await tombstones.concerned(connection, platform, [Traces(platform).clues(text)])
    for erased in people:
        text = erased.redaction.text(text, Context(earlier=False))[0]
    return text


async def _learn(
    connection: AsyncConnection, platform: str, who: str, stone: Tombstone, theirs: list[ScoredPost]
) -> None:
    """Posts that were still in Kafka may show names, words and threads that the erasure did not know of."""
    own, traces = [post for post in theirs if post.author_id == who], Traces(platform)
    names, threads = {who, *filter(None, (post.author_name for post in own))}, {p.thread_id for p in theirs}
    traces.add(names, threads, texts := {post.text for post in own}, (post.id for post in theirs))
    if new := await tombstones.remember(connection, stone, traces):
        sweep = Sweep(
            connection, platform, who, Redaction(stone.alias, traces, texts), names, stone.erased_at
        )
        await sweep.run(threads, everywhere=any(digest.startswith(NAME) for digest in new))


def _people(post: ScoredPost) -> list[str]:
    return [who for who in (post.author_id, post.target_id) if who]


def _without(redaction: Redaction, post: ScoredPost, context: Context) -> ScoredPost:
    text, _ = redaction.text(post.text, context)
    post = post.replace(text=text, words=words_left(post.words, post.text, text))
    if not context.near:
        return post
    return post.replace(
        id=redaction.post_id(post.id),
        parent_id=post.parent_id and redaction.post_id(post.parent_id),
        thread_id=redaction.identifier(post.thread_id),
        url=None,  # the address of a reply often holds the name of whoever began the thread
        media=without_links_to(redaction, post.media),
    )
