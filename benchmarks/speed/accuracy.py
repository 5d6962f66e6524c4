"""What the fast engines cost in accuracy, and whether a score depends on its batch."""

from dataclasses import dataclass
from random import Random

from sklearn.metrics import f1_score

from detectors.detector import Detector
from detectors.research.corpora import Row, labelled
from upstander.core.post import Post, Verdict
from upstander.core.settings import Settings

_ALONE = 300


@dataclass(frozen=True)
class Accuracy:
    plain_f1: float
    tuned_f1: float
    other_flags: float  # the share of posts that the two flag differently
    batch_effect: float  # the most that a score moves when its post is scored alone


def accuracy(rows: list[Row]) -> Accuracy:
    rows = labelled(rows)
    posts, truth = [Post.model_validate(row) for row in rows], [row["label"] for row in rows]
    plain, tuned = (_detector(engine).judge(posts, explain=False) for engine in ("plain", "auto"))
    again, drawn = _detector("auto"), Random(0).sample(range(len(posts)), min(len(posts), _ALONE))
    moves = [
        abs((again.judge([posts[i]], explain=False)[0].score or 0) - (tuned[i].score or 0)) for i in drawn
    ]
    differing = sum(a != b for a, b in zip(_flags(plain), _flags(tuned), strict=True)) / len(posts)
    return Accuracy(f1_score(truth, _flags(plain)), f1_score(truth, _flags(tuned)), differing, max(moves))


def _detector(engine: str) -> Detector:
    return Detector(Settings().model_copy(update={"engine": engine, "compact_only": False}))


def _flags(verdicts: list[Verdict]) -> list[bool]:
    return [bool(verdict.flagged) for verdict in verdicts]
