"""Commands that read files and need no services."""

import json
from typing import Annotated

import typer

from commands.output import warn
from streams.feeds import Feed
from upstander.errors import UpstanderError
from upstander.settings import load_settings

Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="JSON Lines of posts, or - for standard input.")
]
_SCORE_FIELDS = ("id", "language", "score", "flagged", "threat", "words", "model")


def score(files: Files) -> None:
    """Score posts: a JSON line for each."""
    feed, settings = Feed(files, warn), load_settings()
    from detectors.detector import Detector

    for post in Detector(settings).score(feed, "Scoring"):
        print(json.dumps({name: getattr(post, name) for name in _SCORE_FIELDS}, ensure_ascii=False))
    fail_if_refused(feed)


def scan(
    files: Files,
    all_threads: Annotated[
        bool, typer.Option("--all-threads", help="Treat every thread as flagged.")
    ] = False,
) -> None:
    """Find incidents as the stream would: a JSON line for each."""
    feed, settings = Feed(files, warn), load_settings()
    from detectors.detector import Detector
    from detectors.reporter import Reporter
    from detectors.scan import scan as find_episodes

    reporter = Reporter(settings)
    posts = list(Detector(settings).score(feed, "Scoring"))
    for episode, context in find_episodes(posts, all_threads=all_threads):
        print(reporter.report(episode, context).model_dump_json())
    if unsupported := sum(post.score is None for post in posts):
        warn(f"{unsupported} of {len(posts)} posts were not scored: they are in neither Chinese nor English")
    fail_if_refused(feed)


def fail_if_refused(feed: Feed) -> None:
    if feed.refused:
        raise UpstanderError(f"Lines refused: {feed.refused}, listed above. Every other line was handled.")
