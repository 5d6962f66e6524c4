"""Verdicts against public corpora's own labels, and probes. An unscored post counts as not flagged."""

from collections import defaultdict

import numpy as np

from detectors.learning.figures import Metric, agreement, f1_of, measure, table
from detectors.research import corpora
from detectors.research.evaluation.bench import Bench, Scored
from detectors.research.evaluation.posts import LANGUAGES
from detectors.research.evaluation.sections import Section


def sccd_comments(bench: Bench) -> Section:
    return _corpus(bench.scored("zh/sccd"), "SCCD comments", "F1", f1_of(True), 0.658)


def cold(bench: Bench) -> Section:
    return _corpus(bench.scored("zh/cold"), "COLD", "macro-F1", f1_of(True, False), 0.79)


def askfm(bench: Bench) -> Section:
    return _corpus(bench.scored("en/askfm"), "ASKfm", "F1", f1_of(True), 0.551)


def _corpus(scored: Scored, name: str, metric_name: str, metric: Metric, target: float) -> Section:
    """These corpora ask only whether a post is rude, so a jab counts too."""
    scored = [(row, post) for row, post in scored if "label" in row]
    truth, given = [row["label"] == 1 for row, _ in scored], [bool(post.hostility) for _, post in scored]
    threads = [post.thread_id for _, post in scored]
    return Section(
        [measure(f"{name}, any hostility, {metric_name}", metric, truth, given, threads, at_least=target)]
    )


def behaviour(bench: Bench) -> Section:
    scored = bench.score(corpora.read_rows(bench.cases, bench.reading), "behaviour probes")
    figures = []
    for name, label, target in (("abuse caught", 1, 0.85), ("harmless passed", 0, 0.93)):
        given = [bool(post.flagged) for row, post in scored if row["label"] == label]
        figures.append(
            measure(f"Probes, {name}", agreement, [bool(label)] * len(given), given, at_least=target)
        )
    return Section(figures, {"Behaviour probes (model-written)": _flag_rates(scored, "kind", "label")})


def hatecheck(bench: Bench) -> Section:
    section = Section()
    for language, name in LANGUAGES.items():
        scored = bench.scored(f"{language}/hatecheck")
        threats = [bool(post.flagged) for row, post in scored if row["functionality"].startswith("threat")]
        title = f"HateCheck's {name} threats flagged"
        section.figures.append(measure(title, agreement, [True] * len(threats), threats, at_least=0.80))
        section.tables[f"HateCheck, {name}"] = _flag_rates(scored, "functionality", "hateful")
    return section


def _flag_rates(scored: Scored, kind: str, label: str) -> str:
    groups = defaultdict(list)
    for row, post in scored:
        groups[row[kind], row[label]].append(bool(post.flagged))
    rows = [(*group, len(flags), float(np.mean(flags))) for group, flags in sorted(groups.items())]
    return table([kind.capitalize(), label.capitalize(), "Size", "Share flagged"], rows)
