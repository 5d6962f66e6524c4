"""F1 against the number of corrections, on a corpus that the model was trained without.

python -m benchmarks.learning --data DATA --work runs/learning --plot docs/learning.png
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from matplotlib.figure import Figure

from detectors.detector import Detector
from detectors.learning.figures import Array, f1_of, measure, table
from detectors.learning.labelled import read_examples
from detectors.learning.learn import learn
from detectors.research.training.classifier import train_classifier
from detectors.research.training.presets import load_recipe
from upstander.core.example import Example
from upstander.core.post import Verdict
from upstander.core.read_options import ReadOptions
from upstander.core.settings import Settings

LEFT_OUT = ("askfm", "football", "game", "roleplay")  # each in turn
SIZES, DRAWS = (50, 100, 250, 500, 1000), 3
SUSPECT = 0.1  # the score from which a post might come before a moderator
# The bundled models saw every corpus. This is a short form of their first stage's recipe, with no teacher.
SHORT = {
    "architecture": {"bigrams": 0, "dropout": 0.1},
    "learning_rate": 2e-3,
    "rates": {"embeddings": 6.0, "encoder": 0.2, "output": 6.0},
    "batch_tokens": 1536,
    "epochs": 1,
    "rude_dev": "",
}
SOURCES = [
    {"file": "threads/en/*.train.jsonl", "longest": 200, "passes": 1.5},
    {"file": "written", "longest": 200},
    *(
        {"file": f"en/{name}", "labels": "bundled", "longest": 140}
        for name in ("comments.train.jsonl.gz", "olid.train.jsonl", "davidson.train.jsonl")
    ),
]


@dataclass(frozen=True)
class Point:
    size: int
    flags: Array  # a row for each post that is measured on, and a column for each draw


def trained_without(corpus: str, data: Path, work: Path) -> Detector:
    """Neither its training nor its calibration sees that corpus."""
    folder = work / "models" / "en-compact"
    if not (folder / "model.json").exists():
        for path in [*data.glob("threads/en/*.jsonl"), *data.glob("en/*.train.*")]:
            link = work / "data" / path.relative_to(data)
            if path.name.partition(".")[0] != corpus and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path.absolute())
        recipe = load_recipe("en-compact", SHORT, {"name": "en-without", "sources": SOURCES})
        train_classifier(recipe, work / "data", folder, [], Settings())
    return Detector(Settings(models=folder.parent, compact_only=True))


def verdicts(detector: Detector, examples: Sequence[Example]) -> list[Verdict]:
    return [result.verdict for _, result in detector.read([(e.text, e.language) for e in examples])]


def flags(detector: Detector, examples: Sequence[Example]) -> list[bool]:
    return [bool(verdict.flagged) for verdict in verdicts(detector, examples)]


def pools(detector: Detector, examples: Sequence[Example]) -> dict[str, list[Example]]:
    """Three ways in which a team might come by its labels."""
    pairs = list(zip(examples, verdicts(detector, examples), strict=True))
    return {
        "suspect posts": [e for e, verdict in pairs if (verdict.score or 0) >= SUSPECT],
        "random posts": list(examples),
        "only errors": [e for e, verdict in pairs if bool(verdict.flagged) != e.abusive],
    }


def curve(detector: Detector, pool: list[Example], held: Sequence[Example]) -> Iterator[Point]:
    yield Point(0, np.array([flags(detector, held)]).T)
    for size in sorted({min(size, len(pool)) for size in SIZES}):
        draws = [Random(seed).sample(pool, size) for seed in range(DRAWS if size < len(pool) else 1)]
        taught = (detector.with_adapter(learn(detector, draw)[0]) for draw in draws)
        yield Point(size, np.array([flags(each, held) for each in taught]).T)


def mean_f1(truth: Array, draws: Array) -> float:
    return float(np.mean([f1_of(True)(truth, given) for given in draws.T]))


def errors(truth: Array, draws: Array) -> float:
    return float((draws != truth[:, None]).sum(0).mean())


def share_removed(truth: Array, both: Array) -> float:
    """The first column is from before learning."""
    return 1 - errors(truth, both[:, 1:]) / max(1.0, errors(truth, both[:, :1]))


def row_for(truth: Array, before: Point, after: Point) -> list[object]:
    removed = measure("", share_removed, list(truth), list(np.hstack([before.flags, after.flags])))
    return [
        after.size,
        f"{mean_f1(truth, before.flags):.3f} → {mean_f1(truth, after.flags):.3f}",
        f"{errors(truth, before.flags):.0f} → {errors(truth, after.flags):.1f}",
        f"{removed.value:.0%} ({removed.low:.0%} to {removed.high:.0%})",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("runs/learning"), help="keeps the trained models")
    parser.add_argument("--plot", type=Path, default=Path("learning.png"))
    parser.add_argument("--split", choices=["test", "dev"], default="test")
    options = parser.parse_args()
    figure, rows = Figure(figsize=(9, 6.4), layout="constrained"), []
    for corpus, axes in zip(LEFT_OUT, figure.subplots(2, 2).flat, strict=True):
        detector = trained_without(corpus, options.data, options.work / corpus)
        train, held = (
            read_examples(options.data / f"threads/en/{corpus}.{split}.jsonl", ReadOptions())
            for split in ("train", options.split)
        )
        truth = np.array([example.abusive for example in held])
        for name, pool in pools(detector, train).items():
            points = list(curve(detector, pool, held))
            axes.plot([p.size for p in points], [mean_f1(truth, p.flags) for p in points], "o-", label=name)
            rows.append([corpus, name, *row_for(truth, points[0], [p for p in points if p.size <= 500][-1])])
        title = f"{corpus}: {len(held):,} {options.split} posts, {truth.sum()} abusive"
        axes.set(title=title, xlabel="Corrections", ylabel="F1")
        axes.legend()
    figure.savefig(options.plot, dpi=100)
    print(table(["Corpus", "Drawn from", "Corrections", "F1", "Errors", "Errors removed"], rows))


if __name__ == "__main__":
    main()
