"""Comparing models on a team's own labelled posts."""

from collections.abc import Mapping, Sequence

import numpy as np

from detectors.detector import Detector
from detectors.learning.figures import Array, Figure, f1_of, measure, table
from upstander.core.errors import UpstanderError
from upstander.core.example import Example
from upstander.core.post import Post

_F1 = f1_of(True)


def compare(detectors: Mapping[str, Detector], examples: Sequence[Example]) -> str:
    """A Markdown table. Each model after the first is also set against the first."""
    posts = [
        Post.model_construct(id="", text=example.text, language=example.language) for example in examples
    ]
    flags = {
        name: [post.flagged for post in detector.score(posts, f"Scoring with {name}", explain=False)]
        for name, detector in detectors.items()
    }
    if not (read := [i for i in range(len(examples)) if all(some[i] is not None for some in flags.values())]):
        raise UpstanderError("None of the examples is in Chinese or English.")
    truth, threads = [examples[i].abusive for i in read], [examples[i].thread or i for i in read]
    groups = threads if len(set(threads)) > 1 else None
    given = {name: [some[i] for i in read] for name, some in flags.items()}
    first, rows = next(iter(given.values())), []
    for name, some in given.items():
        figures = [
            _shown(measure(name, metric, truth, some, groups)) for metric in (_F1, _precision, _recall)
        ]
        gain = measure(name, _gain, truth, [*zip(first, some, strict=True)], groups)
        verdict = "better" if gain.low > 0 else "worse" if gain.high < 0 else "too close to call"
        rows.append([name, *figures, "" if some is first else f"{_shown(gain)}: {verdict}"])
    unread = f" {len(examples) - len(read):,} in other languages are left out." * (len(read) < len(examples))
    heading = f"{len(read):,} examples, of which {sum(map(bool, truth)):,} are abusive.{unread}"
    heading += " The brackets hold 95% intervals."
    return f"{heading}\n\n{table(['Model', 'F1', 'Precision', 'Recall', 'F1 against the first'], rows)}"


def _shown(figure: Figure) -> str:
    return f"{figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f})"


def _precision(truth: Array, given: Array) -> float:
    return float(np.sum(truth & given) / max(1, given.sum()))


def _recall(truth: Array, given: Array) -> float:
    return _precision(given, truth)


def _gain(truth: Array, both: Array) -> float:
    return _F1(truth, both[:, 1]) - _F1(truth, both[:, 0])
