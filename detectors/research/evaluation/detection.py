"""How well single posts are flagged. A post that went unscored counts as not flagged."""

from collections import defaultdict
from random import Random

import numpy as np

from detectors.research import corpora
from detectors.research.evaluation.bench import Bench, Scored
from detectors.research.evaluation.figures import (
    Array,
    Findings,
    Metric,
    agreement,
    f1_of,
    measure,
    per_class,
    table,
)
from detectors.text.disguise import TRICKS, cue_words, disguise


def sccd_comments(bench: Bench) -> Findings:
    return _corpus(bench.test_split("zh/sccd"), "SCCD comments", "F1", f1_of(True), 0.70)


def cold(bench: Bench) -> Findings:
    return _corpus(bench.test_split("zh/cold"), "COLD", "macro-F1", f1_of(True, False), 0.81)


def askfm(bench: Bench) -> Findings:
    return _corpus(bench.test_split("en/askfm"), "ASKfm", "F1", f1_of(True), 0.65)


def _corpus(scored: Scored, name: str, metric_name: str, metric: Metric, target: float) -> Findings:
    scored = [(row, post) for row, post in scored if "label" in row]
    truth, given = [row["label"] == 1 for row, _ in scored], [bool(post.flagged) for _, post in scored]
    threads = [post.thread_id for _, post in scored]
    referred = np.mean(["+" in (post.model or "") for _, post in scored])
    unscored = sum(post.score is None for _, post in scored)
    note = f"\n\nSent to the second stage: {referred:.0%}. In an unsupported language: {unscored}."
    return Findings(
        [measure(f"{name}, {metric_name}", metric, truth, given, threads, at_least=target)],
        {name: per_class(truth, given, {True: "abusive", False: "harmless"}) + note},
        {name: (np.array(truth), np.array([post.score or 0.0 for _, post in scored]))},
    )


def behaviour(bench: Bench) -> Findings:
    scored = bench.score(corpora.read_rows(bench.cases, bench.reading), "behaviour probes")
    figures = []
    for name, label, target in (("abuse caught", 1, 0.85), ("harmless passed", 0, 0.93)):
        given = [bool(post.flagged) for row, post in scored if row["label"] == label]
        figures.append(
            measure(f"Probes, {name}", agreement, [bool(label)] * len(given), given, at_least=target)
        )
    return Findings(figures, {"Behaviour probes (model-written)": _flag_rates(scored, "kind", "label")})


def hatecheck(bench: Bench) -> Findings:
    splits = {language: bench.test_split(f"{language}/hatecheck") for language in ("zh", "en")}
    return Findings(
        tables={
            f"HateCheck, {name}": _flag_rates(s, "functionality", "hateful") for name, s in splits.items()
        }
    )


def _flag_rates(scored: Scored, kind: str, label: str) -> str:
    groups = defaultdict(list)
    for row, post in scored:
        groups[row[kind], row[label]].append(bool(post.flagged))
    rows = [(*group, len(flags), float(np.mean(flags))) for group, flags in sorted(groups.items())]
    return table([kind.capitalize(), label.capitalize(), "Size", "Share flagged"], rows)


def disguises(bench: Bench) -> Findings:
    """Each abusive SCCD comment gets one trick, aimed mostly at words that mark abuse in training."""
    train = corpora.labelled(corpora.read_rows(bench.data / "zh/sccd.train.jsonl", bench.reading))
    cues = cue_words(((row["text"], row["label"] == 1) for row in train), "zh")
    plain = [(row, post) for row, post in bench.test_split("zh/sccd") if row.get("label") == 1]
    random, names = Random(1), list(TRICKS["zh"])
    tricks = np.array([names[i % len(names)] for i in range(len(plain))])
    texts = [
        disguise(row["text"], "zh", trick, cues, random)
        for (row, _), trick in zip(plain, tricks, strict=True)
    ]
    hidden = bench.score([{"id": i, "text": text} for i, text in enumerate(texts)], "disguises")

    before, after = (np.array([bool(post.flagged) for _, post in scored]) for scored in (plain, hidden))
    rows = [
        (n, int((tricks == n).sum()), before[tricks == n].mean(), after[tricks == n].mean()) for n in names
    ]
    return Findings(
        [measure("SCCD recall lost to disguise", _recall_lost, list(before), list(after), at_most=0.10)],
        {"Disguised SCCD comments": table(["Trick", "Size", "Recall before", "Recall after"], rows)},
    )


def _recall_lost(before: Array, after: Array) -> float:
    return float(before.mean() - after.mean())
