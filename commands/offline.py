"""Commands that read files and need no services."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated

import typer

from commands.output import warn
from commands.reading import Files, Rejects, conclude, reads_files
from upstander.feeds.feed import Feed
from upstander.feeds.options import Reading
from upstander.post import Post
from upstander.settings import load_settings

_SCORE_FIELDS = ("id", "language", "score", "flagged", "threat", "words", "model")


@reads_files
def score(files: Files, reading: Reading, rejects: Rejects = None) -> None:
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
    reading: Reading,
    all_threads: Annotated[
        bool, typer.Option("--all-threads", help="Treat every thread as flagged.")
    ] = False,
    rejects: Rejects = None,
) -> None:
    """Find incidents as the stream would: a JSON line for each."""
    feed, settings = Feed(files, warn, reading, rejects=rejects), load_settings()
    unscored = _begun(feed)
    from detectors.detector import Detector
    from detectors.reporter import Reporter
    from detectors.scan import scan as find_episodes

    reporter = Reporter(settings)
    posts = list(Detector(settings).score(unscored, "Scoring"))
    for episode, context in find_episodes(posts, all_threads=all_threads):
        print(reporter.report(episode, context).model_dump_json())
    if unsupported := sum(post.score is None for post in posts):
        warn(f"{unsupported} of {len(posts)} posts were not scored: they are in neither Chinese nor English")
    conclude(feed, f"Posts: {len(posts):,}.")


def _begun(feed: Feed) -> Iterator[Post]:
    """A file that cannot be read should not wait for the models to load."""
    posts = iter(feed)
    return chain(list(islice(posts, 1)), posts)
