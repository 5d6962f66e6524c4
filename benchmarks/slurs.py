"""Teach made-up slurs in 40 examples each, and measure what is caught and what is forgotten.

python -m benchmarks.slurs --data DATA
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.slur_sentences import SLURS, lesson, look_alikes, new_sentences, rude_lesson
from detectors.detector import Detector
from detectors.learning.figures import f1_of, table
from detectors.learning.labelled import read_examples
from detectors.learning.learn import learn
from detectors.models.adjustments import adapted
from upstander.core.read_options import ReadOptions

LESSONS = {
    "40 with the slur": lesson,
    "20 with it, 20 harmless": lambda language, slur: lesson(language, slur, harmless=20),
    "40 with it, 30 also with a known insult": rude_lesson,
}


def flags(detector: Detector, texts: list[str]) -> int:
    return sum(bool(verdict.flagged) for verdict in detector.score_texts(texts))


def rows_for(detector: Detector, data: Path, language: str, split: str) -> list[list[object]]:
    files = sorted(data.glob(f"threads/{language}/*.{split}.jsonl"))
    examples = [example for path in files for example in read_examples(path, ReadOptions())]
    truth = np.array([example.abusive for example in examples])
    read = detector.read([(example.text, example.language) for example in examples])
    before = np.array([bool(result.verdict.flagged) for _, result in read])
    places = [i for i, (found, _) in enumerate(read) if found == language]
    results, alike, rows = [read[i][1] for i in places], look_alikes(language, split), []
    for name, examples_of in LESSONS.items():
        counts, changes = np.zeros(6, int), []
        for slur in SLURS[split][language]:
            adapter, _ = learn(detector, examples_of(language, slur))
            taught, new = detector.with_adapter(adapter), new_sentences(language, slur, split)
            counts += [n for t in (new, alike) for n in (flags(detector, t), flags(taught, t), len(t))]
            after = before.copy()
            if adapter:
                weights, judge = adapter.languages[language], detector.unadjusted
                changed = adapted(results, [r.text for r in results], weights, "", judge)
                after[places] = [result.verdict.flagged for result in changed]
            changes.append(f1_of(True)(truth, after) - f1_of(True)(truth, before))
        shown = ["{} → {} of {}".format(*three) for three in counts.reshape(2, 3)]
        rows.append([language, name, *shown, f"{min(changes):+.3f} on {len(truth):,} posts"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["test", "dev"], default="test")
    options, detector = parser.parse_args(), Detector()
    rows = [
        row for language in ("en", "zh") for row in rows_for(detector, options.data, language, options.split)
    ]
    header = ["Language", "Examples", "New sentences flagged", "Harmless ones flagged", "Worst change in F1"]
    print(table(header, rows))


if __name__ == "__main__":
    main()
