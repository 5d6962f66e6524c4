"""Roles per participant."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from detectors.detector import Detector
from detectors.incidents.builder import IncidentBuilder
from detectors.models.catalogue import find
from detectors.research.evaluation.bench import Bench
from detectors.research.evaluation.figures import Figure, Findings, disagreement, f1_of, measure, per_class
from detectors.research.role_corpora import LabelledThread, labelled_threads
from detectors.research.training.roles import RoleTrainer
from detectors.roles.attacks import find_attacks
from detectors.roles.cascade import CASCADE_ROLES
from detectors.roles.casting import cast
from detectors.roles.listener import Listener
from detectors.scan import scan
from upstander.core.incident import ATTACKERS, Role
from upstander.core.settings import Settings


class Result(NamedTuple):
    thread: LabelledThread
    author: str
    truth: Role
    given: Role


def held_out_roles(data: Path, settings: Settings, detector: Detector) -> list[Result]:
    """Each scenario is cast by models fitted without it. Test scenarios are never fitted on."""
    listener = Listener.load(find("en-roles", settings), settings)
    trainer = RoleTrainer(listener.encoder, listener.cues)
    threads = list(map(trainer.encode, labelled_threads(data, "en", ("train", "dev", "test"), detector)))
    results = []
    for scenario in dict.fromkeys(thread.source.scenario for thread in threads):
        others = [t for t in threads if t.source.scenario != scenario and t.source.split != "test"]
        cascade, chat = trainer.cascade(others), trainer.chat(others)
        for thread in threads:
            if thread.source.scenario == scenario:
                remarks = trainer.heard(thread, cascade)
                casting = cast(remarks, find_attacks(remarks), (), chat)
                results += [
                    Result(thread.source, who, role, casting[who][0])
                    for who, role in thread.source.roles.items()
                ]
    return results


def english_roles(bench: Bench) -> Findings:
    results = held_out_roles(bench.data, bench.settings, bench.detector)
    unseen = [result for result in results if result.thread.split == "test"]
    return Findings(
        [
            _f1("Roles, macro-F1, leaving one scenario out", results, CASCADE_ROLES, 0.68),
            _f1("Roles, assistant F1", results, [Role.ASSISTANT], 0.65),
            _blamed("Victims given an attacker's role", results),
            _f1("Roles, macro-F1, test scenarios alone", unseen, CASCADE_ROLES),
        ],
        {"Roles in English chats": _classes(results, CASCADE_ROLES)},
    )


def chinese_roles(bench: Bench) -> Findings:
    reporter = IncidentBuilder(bench.settings)
    results = []
    for thread in labelled_threads(bench.data, "zh", ["test"], bench.detector):
        reports = [reporter.report(*found) for found in scan(thread.posts, all_threads=True)]
        given = {person.author_id: person.role for report in reports for person in report.participants}
        results += [
            Result(thread, who, role, given.get(who, Role.BYSTANDER)) for who, role in thread.roles.items()
        ]
    return Findings(
        [
            _f1("Chinese roles (model-labelled), macro-F1", results, Role),
            _blamed("Chinese victims (model-labelled) given an attacker's role", results),
        ],
        {"Roles in SCCD threads (model-labelled)": _classes(results, Role)},
    )


def _f1(name: str, results: list[Result], roles: Iterable[Role], target: float | None = None) -> Figure:
    truth, given = [r.truth for r in results], [r.given for r in results]
    return measure(name, f1_of(*roles), truth, given, [r.thread.id for r in results], at_least=target)


def _blamed(name: str, results: list[Result]) -> Figure:
    blamed = [result.given in ATTACKERS for result in results if result.truth == Role.VICTIM]
    return measure(name, disagreement, [False] * len(blamed), blamed, at_most=0.10)


def _classes(results: list[Result], roles: Iterable[Role]) -> str:
    return per_class([r.truth for r in results], [r.given for r in results], {role: role for role in roles})
