"""Workers side by side, and incidents too long to read at once, on real Postgres."""

import asyncio
from functools import partial
from random import Random

import pytest

from detectors.scan import scan
from storage.pipeline import episodes
from streams.agents import commit as committing
from streams.agents.commit import commit
from tests.support.deployment import sql
from tests.support.feeds import Script
from tests.support.pipeline import deliver, run, stored
from upstander.core.assessment import CHAPTER_POSTS


def attack(script, thread, victim, author):
    script.say(author, 0.95, thread=thread, target_id=victim, threat=True)
    return script.posts[-1:]


@pytest.mark.parametrize(
    ("other", "waits"),
    [(("u", "ben", "imp"), False), (("t", "ben", "imp"), True), (("u", "ana", "imp"), True)],
    ids=["nothing shared", "one thread", "one target"],
)
def test_a_worker_waits_only_for_one_that_shares_its_thread_or_target(
    database_url, monkeypatch, other, waits
):
    script, save = Script(), committing.posts.save
    held, released = asyncio.Event(), asyncio.Event()

    async def slow(connection, changed):
        await save(connection, changed)
        if not held.is_set():
            held.set()
            await released.wait()

    async def scenario(database):
        def start(*names):
            batch = attack(script, *names)
            return asyncio.create_task(database.run_with_retry(partial(commit, scored=batch, sent={})))

        first = start("t", "ana", "troll")
        await held.wait()
        second, blocked = start(*other), False
        while not (second.done() or blocked):
            async with database.transaction() as connection:
                waiting = await connection.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted")
                blocked = bool(waiting.scalar())
        released.set()
        await asyncio.gather(first, second)
        return blocked, len(await database.run_with_retry(episodes.unassessed))

    monkeypatch.setattr(committing.posts, "save", slow)
    assert run(database_url, scenario) == (waits, 1 if waits else 2)


def test_detection_does_not_wait_for_a_first_assessment_that_is_being_stored(database_url):
    script = Script()

    async def scenario(database):
        await database.run_with_retry(partial(commit, scored=attack(script, "t", "ana", "troll"), sent={}))
        [episode] = await database.run_with_retry(episodes.unassessed)
        async with database.transaction() as assessing, database.transaction() as detecting:
            await episodes.lock_assessment(assessing, episode.id)
            await detecting.exec_driver_sql("SET LOCAL lock_timeout = '2s'")
            await commit(detecting, attack(script, "t", "ana", "imp"), {})
        [later] = await database.run_with_retry(episodes.unassessed)
        return later.revision > episode.revision

    assert run(database_url, scenario)


def test_saving_a_post_again_does_not_hold_up_its_use_as_evidence(database_url):
    async def scenario(database):
        posts = attack(Script(), "t", "ana", "troll")
        await database.run_with_retry(partial(commit, scored=posts, sent={}))
        async with database.transaction() as saving, database.transaction() as citing:
            await committing.posts.save(saving, posts)
            locked = await citing.exec_driver_sql("SELECT id FROM posts FOR KEY SHARE NOWAIT")
            return len(locked.all()) == len(posts)

    assert run(database_url, scenario)


@pytest.mark.parametrize("seed", range(3))
def test_eight_workers_with_tangled_batches_store_what_one_would(database_url, builder, seed):
    script, random = Script(), Random(seed)
    for n in range(12):
        script.say(f"host{n}", thread=f"t{n}", id=f"t{n}")
    for _ in range(300):
        n = random.randrange(12)
        script.say(
            f"u{random.randrange(200)}", random.choice([0.02, 0.95]), thread=f"t{n}", parent_id=f"t{n}"
        )
    shuffled = random.sample(script.posts, len(script.posts))

    async def scenario(database):
        async def work(share):
            for start in range(0, len(share), 7):
                await database.run_with_retry(partial(commit, scored=share[start : start + 7], sent={}))

        await asyncio.gather(*(work(shuffled[n::8]) for n in range(8)))
        await deliver(database, builder, [])
        return (await stored(database)).values()

    def outline(incidents):
        return sorted(
            (i.thread_ids, i.kinds, sorted((p.author_id, p.role) for p in i.participants)) for i in incidents
        )

    assert outline(run(database_url, scenario)) == outline(scan(script.posts, builder)) != []
    assert sql(database_url, "SELECT sum(posts) FROM volumes")[0][0] == len(script.posts)
    assert sql(database_url, "SELECT count(*) FROM locks")[0][0] == 0


@pytest.mark.parametrize(
    "history",
    [[("default", 50)], [("old", 50), None, ("default", 50)], [("default", 10**6), None]],
    ids=["a new database", "a new platform", "one long thread"],
)
def test_a_batch_reads_few_rows_whatever_postgres_has_counted(database_url, history):
    """Each step of a history is a platform with the length of its threads, or None for a count."""
    batch = long_thread(200).posts
    fill = """INSERT INTO posts
        (platform, id, thread_id, parent_id, text, created_at, deleted, language, threat, words)
        SELECT '{0}', n, n / {1}, n / {1}, '', now(), false, 'en', false, '{{}}'
        FROM generate_series(1, 9000) n"""

    async def prepare(connection):
        for step in history:
            await connection.exec_driver_sql(fill.format(*step) if step else "ANALYZE posts")

    async def rows_read(connection):
        await commit(connection, batch, {})
        read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'posts'"
        return (await connection.exec_driver_sql(read)).scalar()

    async def scenario(database):
        await database.run_with_retry(prepare)
        return await database.run_with_retry(rows_read)

    assert run(database_url, scenario) < 5 * len(batch)


def long_thread(posts):
    script = Script()
    script.say("ana", id="t")
    for n in range(posts - 1):
        script.say(
            f"u{n % 1500}", 0.95 if n % 7 == 0 else 0.02, parent_id="t", created_at=script.posts[0].created_at
        )
    return script


def test_a_long_incident_is_streamed_as_it_is_scanned(database_url, builder):
    posts = long_thread(2 * CHAPTER_POSTS + 300).posts

    async def scenario(database):
        for start in range(0, len(posts), 700):
            await deliver(database, builder, posts[start : start + 700])
        return await stored(database)

    [streamed], [scanned] = run(database_url, scenario).values(), scan(posts, builder)
    assert streamed.model_dump() == scanned.model_dump()
    assert (len(streamed.posts), streamed.participants[0].author_id) == (len(posts), "ana")


def test_a_change_to_a_long_incident_has_only_its_chapter_read_again(database_url, builder, monkeypatch):
    script, read, chapters = long_thread(3 * CHAPTER_POSTS + 10), builder.read, []

    def counted(episode, chapter, *others, **options):
        chapters.append(chapter.number)
        return read(episode, chapter, *others, **options)

    async def scenario(database):
        await deliver(database, builder, script.posts)
        monkeypatch.setattr(builder, "read", counted)
        script.say("latecomer", 0.95, parent_id="t", threat=True)
        await deliver(database, builder, script.posts[-1:])
        old = script.posts[CHAPTER_POSTS + 500]
        await deliver(database, builder, [old.replace(text="changed", edited_at=script.now)])
        return await stored(database)

    [incident] = run(database_url, scenario).values()
    assert chapters == [3, 1]
    assert incident.severity == "critical"
    assert {p.author_id: p.role for p in incident.participants}["latecomer"] in ("harasser", "assistant")
