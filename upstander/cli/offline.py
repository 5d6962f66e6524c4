"""Commands that read files and need no services."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated

import typer

from upstander.cli.output import warn
from upstander.cli.reading import Files, Rejects, conclude, reads_files
from upstander.core.post import Post, ScoredPost
from upstander.core.read_options import ReadOptions
from upstander.core.settings import load_settings
from upstander.core.versions import REUSED_ID
from upstander.feeds.feed import Feed

_SCORE_FIELDS = (
    "id",
    "language",
    "score",
    "flagged",
    "threat",
    "words",
    "model",
    "hostility",
    "harms",
    "distress",
)


@reads_files
def score(files: Files, reading: ReadOptions, rejects: Rejects = None) -> None:
    """Score posts: a JSON line for each."""
    feed, settings, scored = Feed(files, warn, reading, rejects=rejects), load_settings(), 0
    posts = _begun(feed)
    from detectors.detector import Detector

    for post in Detector(settings).score(posts, "Scoring"):
        print(json.dumps({name: getattr(post, name) for name in _SCORE_FIELDS}, ensure_ascii=False))
        scored += 1
    conclude(feed, f"Posts: {scored:,}.")


@reads_files
def scan(
    files: Files,
    reading: ReadOptions,
    all_threads: Annotated[
        bool, typer.Option("--all-threads", help="Give a line for every thread, even one of no kind.")
    ] = False,
    rejects: Rejects = None,
) -> None:
    """Find incidents as the stream would: a JSON line for each."""
    feed, settings = Feed(files, warn, reading, rejects=rejects), load_settings()
    unscored = _begun(feed)
    from detectors.detector import Detector
    from detectors.incidents.builder import IncidentBuilder
    from detectors.scan import scan as find_incidents

    builder = IncidentBuilder(settings)
    posts = list(Detector(settings).score(unscored, "Scoring"))

    def refuse(post: ScoredPost) -> None:
        feed.accepted -= 1
        feed.refuse(f"post {post.id}", REUSED_ID, post.as_json())

    for incident in find_incidents(posts, builder, all_threads=all_threads, refuse=refuse):
        print(incident.model_dump_json())
    if unsupported := sum(post.score is None for post in posts):
        warn(f"{unsupported} of {len(posts)} posts were not scored: they are not all Chinese or English")
    conclude(feed, f"Posts: {len(posts):,}.")


def _begun(feed: Feed) -> Iterator[Post]:
    """A file that cannot be read should not wait for the models to load."""
    posts = iter(feed)
    return chain(list(islice(posts, 1)), posts)
