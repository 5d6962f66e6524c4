"""`upstander backtest`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.cli.services import AsJson
from upstander.core.errors import UpstanderError
from upstander.core.review import CLOSED
from upstander.core.settings import load_settings

if TYPE_CHECKING:
    from detectors.learning.backtest import Comparison


def backtest(
    models: Annotated[Path | None, typer.Option(help="A folder of model folders to try.")] = None,
    thresholds: Annotated[
        list[str] | None, typer.Option("--threshold", help="Such as 0.5, or for one language zh=0.5.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what another model or threshold would change in decided incidents. Stores and sends nothing."""
    settings, chosen = load_settings(), _thresholds(thresholds or [])
    address = settings.database_address()
    from tqdm import tqdm

    from detectors.detector import Detector
    from detectors.incidents.builder import IncidentBuilder
    from detectors.learning.backtest import compare, set_thresholds
    from storage.pipeline import posts
    from storage.review import incidents
    from storage.schema import current

    settings = settings.model_copy(update={"models": models}) if models else settings
    detector, builder = Detector(settings), IncidentBuilder(settings)
    set_thresholds(detector, chosen)

    async def run() -> list["Comparison"]:
        async with current(address) as connection:
            decided = await incidents.decided(connection)
        if not decided:
            raise UpstanderError(
                "No incident has been confirmed or dismissed yet, so there is nothing to compare."
            )
        found = []
        for incident_id, status in tqdm(decided, "Scoring", unit="incident", delay=3):
            async with current(address, snapshot=True) as connection:
                stored, corrections = await posts.in_evidence(connection, incident_id)
            found.append(compare(detector, builder, incident_id, status, stored, corrections))
        return found

    comparisons = asyncio.run(run())
    print("\n".join([c.model_dump_json() for c in comparisons] if as_json else _table(comparisons)))


def _thresholds(given: list[str]) -> dict[str, float]:
    chosen: dict[str, float] = {}
    for text in given:
        language, _, number = text.rpartition("=")
        try:
            threshold = float(number)
        except ValueError:
            threshold = -1
        if language not in ("", "zh", "en") or not 0 < threshold < 1:
            raise typer.BadParameter(f"{text}: a threshold is between 0 and 1, alone or after zh= or en=")
        chosen |= dict.fromkeys([language] if language else ["zh", "en"], threshold)
    return chosen


def _table(comparisons: list["Comparison"]) -> list[str]:
    lines = [f"{'':<34}{'stored':>8}{'new':>8}{'of':>8}"]
    for status in CLOSED:
        group = [c for c in comparisons if c.status == status]
        before, after = sum(bool(c.kinds_before) for c in group), sum(bool(c.kinds_after) for c in group)
        lines.append(f"{status.capitalize() + ' incidents opened':<34}{before:>8}{after:>8}{len(group):>8}")
    agreement = (
        sum(getattr(c, name) for c in comparisons)
        for name in ("agreeing_before", "agreeing_after", "corrected_posts")
    )
    lines += [
        f"{'Corrected flags agreed with':<34}" + "".join(f"{count:>8}" for count in agreement),
        f"Posts newly flagged: {sum(len(c.newly_flagged) for c in comparisons)}. "
        f"No longer flagged: {sum(len(c.no_longer_flagged) for c in comparisons)}. "
        f"Without text, so not scored again: {sum(c.without_text for c in comparisons)}.",
    ]
    for c in comparisons:
        if c.kinds_before != c.kinds_after:
            change = " -> ".join(", ".join(side) or "not opened" for side in (c.kinds_before, c.kinds_after))
            lines.append(f"{c.incident_id}  {c.status}  {change}")
    return lines
