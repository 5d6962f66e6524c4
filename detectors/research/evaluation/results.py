"""Running the evaluation's parts and writing them up."""

from collections.abc import Callable, Sequence
from pathlib import Path

from detectors.detector import Detector
from detectors.incidents.builder import IncidentBuilder
from detectors.learning.figures import table
from detectors.research.evaluation import detection, posts, roles, threads, tricks
from detectors.research.evaluation.bench import Bench
from detectors.research.evaluation.plots import plot
from detectors.research.evaluation.sections import Section
from detectors.text.preparation import SCORED_LANGUAGES
from upstander.core.errors import UpstanderError
from upstander.core.read_options import ReadOptions
from upstander.core.settings import Settings

PARTS: dict[str, Callable[[Bench], Section]] = {
    "posts": posts.posts,
    "roles": roles.labelled_threads,
    "ordinary": threads.ordinary,
    "tricks": tricks.tricks,
    "sccd": detection.sccd_comments,
    "threads": threads.sccd_threads,
    "cold": detection.cold,
    "askfm": detection.askfm,
    "roleplay": roles.roleplay,
    "behaviour": detection.behaviour,
    "hatecheck": detection.hatecheck,
}
_TEST_ONLY = ("ordinary", "behaviour", "hatecheck")
_USUAL_CASES = "../cases/behaviour.jsonl"
RESULTS_FILE, PLOT_FILE = "evaluation.md", "curves.png"


def write_results(
    settings: Settings,
    data: Path,
    cases: Path | None,
    out: Path,
    only: Sequence[str],
    reading: ReadOptions,
    split: str = "test",
) -> str:
    if unknown := set(only) - PARTS.keys():
        raise UpstanderError(
            f"There is no part called {', '.join(sorted(unknown))}. The parts: {', '.join(PARTS)}"
        )
    usual = PARTS.keys() - (() if split == "test" else _TEST_ONLY)
    if cases is None:
        cases = data / _USUAL_CASES
        if not cases.is_file():
            usual.discard("behaviour")
    names = [name for name in PARTS if name in (only or usual)]
    if "behaviour" in names and not cases.is_file():
        raise UpstanderError(
            f"There are no behaviour probes at {cases}. Pass --cases, or choose parts with --only."
        )
    out.mkdir(parents=True, exist_ok=True)
    bench = Bench(Detector(settings), IncidentBuilder(settings), data, cases, reading, split)
    findings = [PARTS[name](bench) for name in names]

    stages = [bench.detector.stages(language) for language in SCORED_LANGUAGES]
    versions = [model.description.version for pair in stages for model in (pair.first, pair.second) if model]
    versions.append(bench.builder.model.description.version)
    sections = [
        "# Evaluation",
        f"Written by `upstander evaluate` on the {split} splits, for {', '.join(versions)}.",
    ]
    if rows := [figure.row() for found in findings for figure in found.figures]:
        sections.append(table(["Measure", "Figure", "95% interval", "Size", "Target", "Met"], rows))
    if curves := {name: curve for found in findings for name, curve in found.curves.items()}:
        plot(curves, out / PLOT_FILE)
        sections.append(f"![Precision-recall and calibration plots]({PLOT_FILE})")
    sections += [f"## {title}\n\n{body}" for found in findings for title, body in found.tables.items()]
    report = "\n\n".join(sections)
    (out / RESULTS_FILE).write_text(report + "\n", "utf-8")
    return report
