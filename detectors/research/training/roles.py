"""Training the role cascade: boosted trees for each of its questions, one question after another."""

import hashlib
import logging
import re
import zlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import xgboost
from sklearn.metrics import average_precision_score

from detectors import examples as bundled
from detectors.detector import Detector
from detectors.models.description import Calibration, write_description
from detectors.models.outputs import Floats
from detectors.research import corpora
from detectors.research.corpora import Row
from detectors.research.threads import (
    WRITTEN,
    LabelledThread,
    as_pile_ons,
    as_serial_attacks,
    as_short_threads,
    bare_attacks,
    beginnings,
    threads_of,
    unthreaded,
    with_peoples_roles,
    without_owner,
)
from detectors.research.training.answers import answers
from detectors.research.training.calibration import calibration_of
from detectors.research.training.trees import as_onnx
from detectors.roles import cascade
from detectors.roles.cascade import Question
from detectors.roles.conversation import Conversation
from detectors.roles.model import CascadeDescription, calibrated, trees_file
from detectors.roles.table import Table
from detectors.text.preparation import SCORED_LANGUAGES
from upstander.core.errors import UpstanderError
from upstander.core.policy import Aim
from upstander.core.post import Post
from upstander.core.settings import Settings

log = logging.getLogger(__name__)
FOLDS = 3
_TREES: dict[str, Any] = {
    "objective": "binary:logistic",
    "max_bin": 64,
    "subsample": 0.6,
    "colsample_bynode": 0.15,
    "min_child_weight": 3,
    "lambda": 5,
}
# Depth, rate and rounds. There are far more posts to learn from than people, and more people than threads.
_SIZES = {"aim": (6, 0.15, 130), "final_aim": (6, 0.15, 130), "abuse": (4, 0.08, 120)}
_USUAL_SIZE = (6, 0.03, 400)
_NONE = ""
_LOPSIDED = "whole_(.*victim|one_sided|outnumbered|assailants|pleads|a.._DEFEND)"
# The features that can only raise a question's answer, and those that can only lower it. Above all, more
# evidence must never close an incident.
_DIRECTIONS = {
    "incident": (".*", _NONE),
    "victim": (
        r"(abuse|hostility)(_\d|_sure|_enough)?|(all_)?severe|threat|attackers|one_sided",
        "traded|gave_personal_abuse",
    ),
    "bullying": (
        rf"(participant|private|you)_(?!traded).*|all_abuse|worst_\d|{_LOPSIDED}",
        ".*_traded|whole_two_sided",
    ),
    "quarrel": (".*_traded|whole_two_sided", _LOPSIDED),
    "attacking": ("(sum|most)_(abuse|hostility|severe|CHEER)|whole_bullying", "victim"),
}
# The labelled threads are short. Whole news threads, taken to hold no bullying, show how false flags add up.
_NEWS, _NEWS_THREADS = "zh/ordinary.train.jsonl.gz", 60
# Most threads are model-written or made from others, and would outweigh the real ones with a user's scores.
_REAL_WEIGHTS = {"learnt": 1.0, "unseen": 5.0, "news": 5.0, "variant": 0.3}
_WRITTEN_WEIGHTS = _REAL_WEIGHTS | {"unseen": 2.0}
_LONE = ("post", "insult", "everyday")  # the kinds of written example whose severity is labelled


@dataclass(frozen=True)
class Sample:
    """An `unseen` thread is one that the post models did not learn from, so its scores are like a user's."""

    thread: LabelledThread
    origin: Literal["learnt", "unseen", "news", "variant"] = "learnt"
    fitted: bool = True  # dev threads only calibrate

    @property
    def weight(self) -> float:
        return (_WRITTEN_WEIGHTS if self.thread.corpus.endswith(WRITTEN) else _REAL_WEIGHTS)[self.origin]


def train_roles(data: Path, out: Path, settings: Settings) -> CascadeDescription:
    """The second stage knows its training threads too well, and the cascade would come to trust it too far.

    So those threads are also shown as the first stage alone scores them, with mistakes more like a user's.
    """
    samples = samples_of(data, Detector(settings))
    return fit(samples + roughly_scored(samples, settings), out)


def roughly_scored(samples: Sequence[Sample], settings: Settings) -> list[Sample]:
    """The threads that the post models learnt from, as the first stage alone scores them."""
    whole = (s.thread for s in samples if s.origin == "learnt")
    learnt = [thread for thread in whole if not thread.corpus.endswith("/lone")]
    posts = [Post.model_validate(row) for thread in learnt for row in thread.rows]
    first_stage = Detector(settings.model_copy(update={"compact_only": True}))
    scored = first_stage.score(posts, "Scoring with the first stage", explain=False)
    return [Sample(replace(thread, posts=[*islice(scored, len(thread.rows))])) for thread in learnt]


def samples_of(data: Path, detector: Detector) -> list[Sample]:
    def scored(name: str, rows: list[Row]) -> list[LabelledThread]:
        rows = rows if any("kinds" in row for row in rows) else []
        posts = detector.score([*map(Post.model_validate, rows)], f"Scoring {name}", explain=False)
        return threads_of(name, rows, posts)

    samples = []
    for split in ("train", "dev"):
        if not (paths := sorted(data.glob(f"threads/*/*.{split}.jsonl"))):
            raise UpstanderError(f"{data} has no threads/LANGUAGE/CORPUS.{split}.jsonl to learn from")
        for path in paths:
            rows, name = corpora.read_rows(path), path.name.partition(".")[0]
            if name == "roleplay" and corpora.exists(acted := data / "en" / path.name):
                rows = with_peoples_roles(rows, corpora.read_rows(acted))
            threads = scored(f"{path.parent.name}/{name}", rows)
            samples += [Sample(t) if split == "train" else Sample(t, "unseen", fitted=False) for t in threads]
    for language in SCORED_LANGUAGES:
        samples += map(Sample, scored(f"{language}/written", bundled.written_threads(language, learnt=True)))
        threads = scored(f"{language}/written", bundled.written_threads(language, learnt=False))
        if corpora.exists(data / (pool := f"{language}/pool.train.jsonl.gz")):
            rows = bundled.with_bundled_labels(corpora.read_rows(data / pool), pool, threads=True)
            threads += scored(f"{language}/pool", rows)
        samples += [Sample(thread, "unseen") for thread in threads]
        lone = [row for row in bundled.written(language, "train") if row["kind"] in _LONE]
        made = as_short_threads(lone[::2]) + as_pile_ons(lone[1::2], Aim.YOU) + as_pile_ons(lone, Aim.FIGURE)
        samples += map(Sample, scored(f"{language}/lone", made + as_serial_attacks(lone)))
    if corpora.exists(data / _NEWS):
        rows = [row | {"hostility": 0, "kinds": []} for row in corpora.read_rows(data / _NEWS)]
        chosen = [*dict.fromkeys(row["thread_id"] for row in rows)][:_NEWS_THREADS]
        threads = scored("zh/news", [row for row in rows if row["thread_id"] in chosen])
        samples += [Sample(thread, "news") for thread in threads]
    return samples


def fit(samples: Sequence[Sample], out: Path) -> CascadeDescription:
    """Each question is fitted on earlier answers from trees that never saw the thread, as in serving."""
    for variants in (unthreaded, without_owner, beginnings, bare_attacks):
        made = [other for sample in samples if sample.fitted for other in variants(sample.thread)]
        samples = [*samples, *(Sample(thread, "variant") for thread in made)]
    talks = [Conversation(sample.thread.posts) for sample in samples]
    asking = [_questions(talk) for talk in talks]
    folds = np.array([zlib.crc32(s.thread.id.encode()) % FOLDS if s.fitted else -1 for s in samples])
    unseen, weights = np.array([s.origin == "unseen" for s in samples]), np.array([s.weight for s in samples])
    out.mkdir(parents=True, exist_ok=True)
    calibrations, digest = {}, hashlib.sha256()
    questions = [next(each) for each in asking]
    while name := questions[0].name:
        sizes = [len(question.subjects) for question in questions]
        truth = np.concatenate(
            [
                _known(answers(q, s.thread, t), s, name)
                for q, s, t in zip(questions, samples, talks, strict=True)
            ]
        )
        rows = np.concatenate([question.table.rows for question in questions])
        trees, calibrations[name], chances = _fit(
            questions[0], rows, truth, *(np.repeat(each, sizes) for each in (folds, unseen, weights))
        )
        trees_file(out, name).write_bytes(stored := as_onnx(trees, questions[0].table.names))
        digest.update(stored)
        replies = np.split(chances, np.cumsum(sizes)[:-1])
        questions = [each.send(reply) for each, reply in zip(asking, replies, strict=True)]
    description = CascadeDescription(version=f"roles-{digest.hexdigest()[:8]}", questions=calibrations)
    write_description(out, description)
    return description


def _known(truth: Floats, sample: Sample, question: str) -> Floats:
    return truth * np.nan if sample.origin == "news" and question not in ("victim", "bullying") else truth


def _questions(talk: Conversation) -> Generator[Question, Floats, None]:
    """Every question, whether or not the thread would open, and then one with no name."""
    _, attacks = yield from cascade.screen(talk)
    yield from cascade.examine(attacks)
    yield Question("", Table.of({}), np.zeros(0, np.intp))


def _fit(
    question: Question, rows: Floats, truth: Floats, folds: Floats, unseen: Any, weights: Floats
) -> tuple[xgboost.Booster, Calibration, Floats]:
    name = question.name
    known, (depth, rate, rounds) = ~np.isnan(truth), _SIZES.get(name, _USUAL_SIZE)
    settings = _TREES | {"max_depth": depth, "eta": rate}
    rising, falling = _DIRECTIONS.get(name, (_NONE, _NONE))
    settings["monotone_constraints"] = tuple(
        bool(re.fullmatch(rising, feature)) - bool(re.fullmatch(falling, feature))
        for feature in question.table.names
    )

    def learn(chosen: Any) -> xgboost.Booster:
        matrix = xgboost.QuantileDMatrix(
            rows[chosen], truth[chosen], weight=weights[chosen], max_bin=_TREES["max_bin"]
        )
        return xgboost.train(settings, matrix, rounds)

    log_odds = np.zeros(len(rows))
    for fold in (*range(FOLDS), -1):  # the last learns from every fold
        trees = learn(known & (folds >= 0) & (folds != fold))
        if (held := folds == fold).any():
            log_odds[held] = trees.inplace_predict(rows[held], predict_type="margin")
    checked = known & unseen
    calibration = calibration_of(log_odds[checked], truth[checked] == 1)
    chances = calibrated(log_odds, calibration)
    precision = average_precision_score(truth[checked], log_odds[checked])
    log.info("%s: average precision %.3f on %d unseen rows", name, precision, checked.sum())
    return trees, calibration, chances
