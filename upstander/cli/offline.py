"""Commands that read files and need no services."""

import json
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from dashboards.reporting.outcome import Outcome, Unread
from upstander.cli.output import warn
from upstander.cli.reading import Files, Rejects, conclude, reads_files
from upstander.cli.report_file import ReportFile
from upstander.cli.summary import printable, summary
from upstander.core.access import Language
from upstander.core.incident import Incident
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
    html: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report, as one web page.")
    ] = None,
    html_language: Annotated[
        Language | None, typer.Option(help="The report's language. [default: that of most posts]")
    ] = None,
) -> None:
    """Find incidents as the stream would: a summary in a terminal, or else a JSON line for each."""
    notices: list[str] = []

    def notice(message: str) -> None:
        notices.append(printable(message))
        warn(notices[-1])

    if html_language and not html:
        raise typer.BadParameter("--html-language needs --html FILE.html")
    feed, settings = Feed(files, notice, reading, rejects=rejects), load_settings()
    report = html and ReportFile(html, inputs=files, rejects=rejects)
    unscored = _begun(feed)
    from detectors.detector import Detector
    from detectors.incidents.builder import IncidentBuilder
    from detectors.scan import scan as find_incidents

    builder = IncidentBuilder(settings)
    posts = list(Detector(settings).score(unscored, "Scoring"))
    refused_rows = feed.refused
    filed: list[ScoredPost] = []
    incidents: list[Incident] = []
    in_terminal = sys.stdout.isatty()

    def refuse(post: ScoredPost) -> None:
        feed.accepted -= 1
        feed.refuse(f"post {post.id}", REUSED_ID, post.as_json())

    for incident in find_incidents(posts, builder, all_threads=all_threads, refuse=refuse, keep=filed.append):
        if not in_terminal:
            print(incident.model_dump_json())
        if in_terminal or report:
            incidents.append(incident)
    outcome = Outcome(filed, incidents, rejected=feed.refused)
    if outcome.unopened:
        notice(_without_openings(outcome.unopened))
    if in_terminal:
        print(summary(outcome), flush=True)
    elif unsupported := outcome.unread[Unread.LANGUAGE] + outcome.unread[Unread.MEDIA]:
        warn(
            f"{unsupported:,} of {len(outcome.posts):,} posts were not scored: "
            "they have only media, or are not all Chinese or English"
        )
    if report:
        from dashboards.reporting.page import report_page

        report.write(report_page(outcome, files, notices, html_language, reading.time_zone))
        warn(printable(f"The report is in {html}."))
    elif in_terminal and posts:
        warn("For a page with the evidence, add --html report.html.")
    repeats = len(posts) - len(outcome.posts) - (feed.refused - refused_rows)
    joined = f" Repeats and edits of those: {repeats:,}." if repeats else ""
    conclude(feed, f"Posts: {len(outcome.posts):,}.{joined}")


def _without_openings(missing: list[tuple[str, str]]) -> str:
    platform, post_id = missing[0]
    row = {"platform": platform, "id": post_id, "author_id": "ITS AUTHOR'S ID", "text": "ITS TEXT"}
    threads = "1 thread" if len(missing) == 1 else f"{len(missing):,} threads"
    return (
        f"The opening post is missing from {threads}, so the victim may be named wrongly. "
        "Pass the file of posts too, such as MediaCrawler's contents file, "
        f"or a file with a line like this for each: {json.dumps(row, ensure_ascii=False)}"
    )


def _begun(feed: Feed) -> Iterator[Post]:
    """A file that cannot be read should not wait for the models to load."""
    posts = iter(feed)
    return chain(list(islice(posts, 1)), posts)
