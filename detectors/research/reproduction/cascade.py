"""The second paper's role cascade: stratified 10-fold as published, and beside our roles by scenario."""

import logging
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, f1_score, recall_score
from sklearn.model_selection import StratifiedKFold

from detectors.detector import Detector
from detectors.incidents.builder import IncidentBuilder
from detectors.learning.figures import Array, table
from detectors.models.hardware import choose_device
from detectors.models.outputs import Floats
from detectors.research import corpora
from detectors.research.corpora import Row
from detectors.research.evaluation.bench import Bench
from detectors.research.evaluation.roles import acted_roles
from detectors.research.reproduction.findings import Findings, summary
from detectors.research.reproduction.study import Study, run
from detectors.research.reproduction.tables import Table
from detectors.research.training.classifier import WORK_FOLDER
from detectors.research.training.learner import Learner
from detectors.research.training.recipe import Recipe
from detectors.research.training.remembered import digest_of
from detectors.research.training.text_cascade import recipe_rows, role_rows, task
from detectors.roles.text_roles import CASCADE_ROLES, PARTS
from upstander.core.errors import UpstanderError
from upstander.core.incident import ATTACKERS, Role
from upstander.core.read_options import ReadOptions

log = logging.getLogger(__name__)
FOLDS = 10
_ROLES = [role.value for role in CASCADE_ROLES]
_CHATS = "en/roleplay.{}.jsonl"


def on_roles(study: Study, chosen: Table) -> Findings:
    [(preset, figure)] = chosen.rows.items()
    findings, recipes = Findings("F1"), study.recipes(preset, chosen.changes)
    language = recipes[0].language
    rows = (
        role_rows(corpora.read_rows(study.amica), language)
        if study.amica
        else recipe_rows(recipes[0], study.data)
    )
    for balance in ("sampling", "loss"):
        weighted = [recipe.model_copy(update={"balance": balance}) for recipe in recipes]
        _ten_fold(study, weighted, rows, f"10-fold, weighted {balance}", findings)
    findings.sections.append(
        f"The paper has weighted F1 {figure:g} on AMiCA, and 0.93 for the defending model."
    )
    if all(corpora.exists(study.data / _CHATS.format(split)) for split in ("train", "dev", "test")):
        _by_scenario(study, recipes, findings)
    return findings


def _ten_fold(study: Study, recipes: list[Recipe], rows: list[Row], name: str, findings: Findings) -> None:
    truth = np.array([row["role"] for row in rows])
    if scarce := [role for role in _ROLES if (truth == role).sum() < 2]:
        raise UpstanderError(f"Folds need at least two posts in each role, and {scarce[0]} has fewer")
    runs = []
    for recipe in recipes:
        answers = np.zeros((len(rows), len(PARTS)), bool)
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=study.seed).split(truth, truth)
        for number, (train, test) in enumerate(folds, 1):
            log.info("%s, seed %d: fold %d", name, recipe.seed, number)
            answers[test] = _answers(study, recipe, [rows[i] for i in train], [rows[i] for i in test])
        runs.append(answers)

    given, defending = [_decided(answers) for answers in runs], np.isin(truth, _ROLES[2:])
    f1 = np.array([f1_score(truth, roles, labels=_ROLES, average=None) for roles in given]).T
    errors = 1 - np.array([recall_score(truth, roles, labels=_ROLES, average=None) for roles in given]).T
    confusion = np.sum([confusion_matrix(truth, roles, labels=_ROLES) for roles in given], axis=0)
    overall = [f1_score(truth, roles, average="weighted") for roles in given]
    alone = [f1_score(truth[defending] == _ROLES[3], a[defending, 2], average="weighted") for a in runs]
    lines = [
        [role, int((truth == role).sum()), summary(f1[i], 3), summary(errors[i], 3), *confusion[i]]
        for i, role in enumerate(_ROLES)
    ]
    findings.sections += [
        f"## {name}",
        table(["Role", "Posts", "F1", "Error rate", *(f"Called {role}" for role in _ROLES)], lines),
        f"Weighted F1 {summary(overall, 3)}; the defending model alone {summary(alone, 3)}.",
    ]
    for role, values in zip(_ROLES, f1, strict=True):
        findings.mark(name, role, values)


def _by_scenario(study: Study, recipes: list[Recipe], findings: Findings) -> None:
    """The published cascade learns from other scenarios. Ours has seen all but the test ones."""
    splits = {
        split: role_rows(corpora.read_rows(study.data / _CHATS.format(split)), "en")
        for split in ("train", "dev", "test")
    }
    rows = [row for some in splits.values() for row in some]
    scenarios, truth = (np.array([row[name] for row in rows]) for name in ("scenario", "role"))
    posts = defaultdict(list)
    for index, row in enumerate(rows):
        posts[row["thread_id"], row["author_id"]].append(index)
    firsts = [indices[0] for indices in posts.values()]

    by_post = []
    for recipe in recipes:
        answers = np.zeros((len(rows), len(PARTS)), bool)
        for scenario in dict.fromkeys(scenarios):
            others = [row for row in splits["train"] + splits["dev"] if row["scenario"] != scenario]
            held = [row for row in rows if row["scenario"] == scenario]
            answers[scenarios == scenario] = _answers(study, recipe, others, held)
        by_post.append(_decided(answers))
    voted = [[Counter(roles[own]).most_common(1)[0][0] for own in posts.values()] for roles in by_post]
    bench = Bench(
        Detector(study.settings), IncidentBuilder(study.settings), study.data, Path(), ReadOptions()
    )
    ours = {(result.thread.id, result.person): result.given for result in acted_roles(bench)}
    tested = [i for i, person in enumerate(posts) if person in ours]
    compared: dict[str, tuple[Array, Sequence[Any]]] = {
        "Published cascade, by post": (truth, by_post),
        "Published cascade, by person": (truth[firsts], voted),
        "Published cascade, test scenarios, by person": (
            truth[firsts][tested],
            np.array(voted)[:, tested].tolist(),
        ),
        "Ours, test scenarios, by person": (truth[firsts][tested], [[ours[p] for p in posts if p in ours]]),
    }
    lines = []
    for name, (expected, runs) in compared.items():
        f1 = np.array([f1_score(expected, roles, labels=_ROLES, average=None) for roles in runs]).T
        blamed = [np.isin(np.array(roles)[expected == Role.VICTIM], list(ATTACKERS)).mean() for roles in runs]
        lines.append([name, len(expected), *(summary(values, 3) for values in (*f1, f1.mean(0), blamed))])
        for role, values in zip(_ROLES, f1, strict=True) if "test" in name else ():
            findings.mark(name, role, values)
    findings.sections += [
        "## Leaving one scenario out",
        table(["F1", "Size", *_ROLES, "Macro", "Victims called attackers"], lines),
        "By person, the published cascade gives the role that it gave most of their posts.",
    ]


def _answers(study: Study, recipe: Recipe, train: Sequence[Row], test: Sequence[Row]) -> Array:
    """For each test post, whether each of PARTS chooses its second class."""
    texts, device = [row["text"] for row in test], choose_device(study.settings.device)

    def answer(part: str) -> Floats:
        own, examples = task(part, recipe, train)

        def work_out() -> Floats:
            work = study.out / WORK_FOLDER / digest_of((own, examples))
            outputs = run(Learner(own, work, device).learn(examples), texts)
            shutil.rmtree(work, ignore_errors=True)
            return outputs

        return study.remembered((own, examples, texts), work_out)[:, 0]

    return np.column_stack([answer(part) > 0 for part in PARTS])


def _decided(answers: Array) -> Array:
    """The outer model chooses which of the other two is heard."""
    defends, assists, is_defender = answers.T
    return np.asarray(np.array(_ROLES)[np.where(defends, 2 + is_defender, assists)])
