"""Filling in the report's template."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath
from types import SimpleNamespace

from markupsafe import Markup

from dashboards.language import translations
from dashboards.pages import diagram
from dashboards.pages.marking import marked
from dashboards.pages.rendering import environment_for
from dashboards.reporting.outcome import Outcome
from dashboards.reporting.sections import Section
from upstander.core.access import Language
from upstander.core.read_options import zone_of
from upstander.feeds.shapes import KNOWN

_IN_FULL, _LISTED = 50, 5000  # incidents
_POSTS, _POSTS_EACH = 2000, 500
_LOOSE, _NOTICES = 100, 20
# Whom the console's templates are filled in for: somebody who may only read, and is on no page.
_READER = {
    "actor": SimpleNamespace(scopes=()),
    "request": SimpleNamespace(url=SimpleNamespace(path="")),
    "reviewer": False,
    "since": 0,
    "sought": [],
}


def report_page(
    outcome: Outcome,
    sources: Sequence[str],
    notices: Sequence[str] = (),
    language: Language | None = None,
    time_zone: str | None = None,
) -> str:
    """One page that loads nothing. `sources` are the files' paths, and `notices` what their reader said."""
    language, zone = language or _commonest_language(outcome), _zone(outcome, time_zone)
    room = min(_POSTS_EACH, _POSTS // max(1, min(len(outcome.incidents), _IN_FULL)))
    sections = [
        Section(number, incident, outcome.posts, room)
        for number, incident in enumerate(outcome.incidents[:_LISTED], 1)
    ]
    said = list(notices[:_NOTICES])
    for source in sources:  # the report is passed on, and a folder's name may be private
        said = [notice.replace(source, PurePath(source).name) for notice in said]
    styles = (files("dashboards") / "static" / name for name in ("console.css", "report.css"))
    template = environment_for(language).get_template("report.html")
    return template.render(
        _READER,
        outcome=outcome,
        sections=sections,
        in_full=_IN_FULL,
        at_risk=list(dict.fromkeys(name for section in sections for name in section.at_risk)),
        most_loose=_LOOSE,
        sources=[PurePath(source).name for source in sources],
        notices=said,
        more_notices=len(notices) - len(said),
        language=language,
        translator=translations(language).gettext,
        zone=zone,
        now=datetime.now(UTC),
        local=lambda moment, pattern="%Y-%m-%d %H:%M": moment.astimezone(zone).strftime(pattern),
        version=version("upstander"),
        style=Markup("\n".join(style.read_text("utf-8") for style in styles)),
        sizes=diagram,
        marked=marked,
    )


def _commonest_language(outcome: Outcome) -> Language:
    counts = Counter(post.language for post in outcome.posts.values())
    return "zh" if counts["zh"] > counts["en"] else "en"


def _zone(outcome: Outcome, given: str | None) -> tzinfo:
    """The one that the files' times were read in, so that the report shows them as they were written."""
    if given:
        return zone_of(given)
    usual = {shape.platform: shape.zone for shape in KNOWN.values()}
    zones = {usual.get(platform, UTC) for platform, _ in outcome.posts}
    return zones.pop() if len(zones) == 1 else UTC
