"""What the fast engines and sparing the second stage cost in accuracy."""

from dataclasses import dataclass
from random import Random

from sklearn.metrics import f1_score

from detectors.detector import Detector
from detectors.research.corpora import Row
from upstander.core.policy import ABUSE
from upstander.core.post import Post, Verdict
from upstander.core.settings import Settings

_ALONE = 300


@dataclass(frozen=True)
class Accuracy:
    plain_f1: float
    tuned_f1: float
    thorough_f1: float  # with a second opinion on everything
    other_flags: float  # the share of posts that the two flag differently
    batch_effect: float  # the most that a score moves when its post is scored alone


def accuracy(rows: list[Row]) -> Accuracy:
    posts, truth = [Post.model_validate(row) for row in rows], [row["hostility"] >= ABUSE for row in rows]
    plain, tuned = (_detector(engine).judge(posts, explain=False) for engine in ("plain", "auto"))
    again, drawn = _detector("auto"), Random(0).sample(range(len(posts)), min(len(posts), _ALONE))
    moves = [
        abs((again.judge([posts[i]], explain=False)[0].score or 0) - (tuned[i].score or 0)) for i in drawn
    ]
    differing = sum(a != b for a, b in zip(_flags(plain), _flags(tuned), strict=True)) / len(posts)
    thorough = _detector("auto", "all").judge(posts, explain=False)
    plain_f1, tuned_f1, thorough_f1 = (f1_score(truth, _flags(some)) for some in (plain, tuned, thorough))
    return Accuracy(plain_f1, tuned_f1, thorough_f1, differing, max(moves))


def _detector(engine: str, second_opinions: str = "auto") -> Detector:
    chosen = {"engine": engine, "compact_only": False, "second_opinions": second_opinions}
    return Detector(Settings().model_copy(update=chosen))


def _flags(verdicts: list[Verdict]) -> list[bool]:
    return [bool(verdict.flagged) for verdict in verdicts]
