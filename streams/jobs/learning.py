"""Learning an adapter when an admin asks, and running a candidate in shadow."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial

from detectors.detector import Detector
from detectors.incidents.builder import IncidentBuilder
from detectors.scan import scan
from storage.database import Database
from storage.learning import adapters, examples, shadow
from streams.tuning import Tuned, Tuning
from upstander.core.errors import without_text
from upstander.core.policy import Kind
from upstander.core.post import VERDICT_FIELDS, Post, ScoredPost

log = logging.getLogger(__name__)
_SECONDS = 3.0
_REST = 9  # times as long as a round took, so that a shadow takes a tenth of a worker's time at most


async def learn_for_ever(database: Database, tuning: Tuning, builder: IncidentBuilder) -> None:
    clock = asyncio.get_running_loop().time
    while True:
        await learn_if_asked(database, tuning.installed)
        began = clock()
        await run_shadow(database, tuning, builder)
        await asyncio.sleep(max(_SECONDS, _REST * (clock() - began)))


async def learn_if_asked(database: Database, detector: Detector) -> None:
    if (adapter_id := await database.run_with_retry(adapters.begin)) is None:
        return
    from detectors.learning.learn import learn  # most workers never need its libraries

    finish = partial(adapters.finish, adapter_id=adapter_id, trial=None)
    try:
        adapter, trial = await asyncio.to_thread(
            learn, detector, await database.run_with_retry(examples.stored)
        )
        finish = partial(
            finish,
            trial=trial,
            version=adapter and adapter.version,
            weights=adapter and adapter.model_dump(mode="json"),
        )
    except Exception as error:
        log.error("Learning failed: %s", without_text(error))
    await database.run_with_retry(finish)


async def run_shadow(database: Database, tuning: Tuning, builder: IncidentBuilder) -> None:
    tuned = await database.run_with_retry(tuning.current)
    if tuned.shadow:
        adapter_id, candidate = tuned.shadow
        threads = await database.run_with_retry(partial(shadow.sample, adapter_id=adapter_id))
        outcomes = await asyncio.to_thread(
            lambda: [_outcome(tuned, candidate, builder, posts) for posts in threads]
        )
        await database.run_with_retry(partial(shadow.record, adapter_id=adapter_id, outcomes=outcomes))


def _outcome(
    tuned: Tuned, candidate: Detector, builder: IncidentBuilder, thread: Sequence[ScoredPost]
) -> shadow.Outcome:
    def scored(detector: Detector) -> list[ScoredPost]:
        posts = [
            Post.model_construct(id=p.id, platform=p.platform, text=p.text, language=p.language)
            for p in thread
        ]
        verdicts = detector.judge(posts, explain=False, communities=tuned.communities)
        return [
            post.replace(**{name: getattr(verdict, name) for name in VERDICT_FIELDS}) if post.text else post
            for post, verdict in zip(thread, verdicts, strict=True)
        ]

    def kinds(posts: list[ScoredPost]) -> list[Kind]:
        return sorted(
            {kind for found in scan(posts, builder, communities=tuned.communities) for kind in found.kinds}
        )

    before, after = scored(tuned.live), scored(candidate)
    telling, _ = max(
        zip(before, after, strict=True), key=lambda pair: abs((pair[0].score or 0) - (pair[1].score or 0))
    )
    return shadow.Outcome(thread[0], telling, kinds(before), kinds(after))
