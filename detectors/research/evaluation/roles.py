"""Kinds, victims and roles, as `scan` gives them, against threads that are labelled."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from detectors.incidents.builder import IncidentBuilder
from detectors.learning.figures import Figure, disagreement, f1_of, measure, table
from detectors.research.evaluation.bench import Bench, Scored
from detectors.research.evaluation.sections import Section, per_class
from detectors.research.threads import PRIVATE, LabelledThread, threads_of, with_peoples_roles
from detectors.roles.cascade import KINDS
from detectors.roles.conversation import ANONYMOUS, person_of
from detectors.roles.text_roles import CASCADE_ROLES
from detectors.scan import scan
from upstander.core.incident import ATTACKERS, Incident, Role
from upstander.core.policy import Kind

_TARGETS = {"real": (0.70, 0.50, 0.62, None), "written": (0.88, 0.85, 0.80, 0.60)}
_BANDS = (0.0, 0.4, 0.6, 0.8, 1.01)


class Result(NamedTuple):
    thread: LabelledThread
    person: str
    truth: Role
    given: Role
    confidence: float


Judged = list[tuple[LabelledThread, list[Incident]]]


def judge(threads: Sequence[LabelledThread], builder: IncidentBuilder) -> Judged:
    """One corpus's threads, each with the incidents that it is in."""
    incidents = list(scan((post for thread in threads for post in thread.posts), builder))
    return [(thread, [found for found in incidents if thread.id in found.thread_ids]) for thread in threads]


def people(judged: Judged) -> list[Result]:
    """Everybody in each thread, and the person outside it if either side names one as a victim."""
    results = []
    for thread, incidents in judged:
        given = {
            person.author_id or f"{ANONYMOUS}{person.post_id}": (person.role, person.confidence)
            for incident in incidents
            for person in incident.participants
        }
        present = {
            *map(person_of, thread.posts),
            *(post.target_id for post in thread.posts if post.target_id),
        }
        if any(incident.outside_victim for incident in incidents):
            given[PRIVATE], present = (Role.VICTIM, np.nan), present | {PRIVATE}
        results += [
            Result(
                thread, who, thread.roles.get(who, Role.BYSTANDER), *given.get(who, (Role.BYSTANDER, np.nan))
            )
            for who in sorted(present | thread.victims)
        ]
    return results


def labelled_threads(bench: Bench) -> Section:
    section, everybody = Section(), []
    for name in _TARGETS:
        corpora = bench.by_policy(written=name == "written")
        judged = [
            pair
            for corpus in corpora
            for pair in judge(_threads(corpus, bench.scored(corpus)), bench.builder)
        ]
        section.figures += thread_figures(name, judged)
        everybody += people(judged)
        rows = [[kind, f1_of(True)(*map(np.array, _of_kind(judged, kind)))] for kind in KINDS]
        section.tables[f"Kinds of {name} threads"] = table(["Kind", "F1"], rows)
    section.tables["Confidence in a role other than bystander"] = _reliability(everybody)
    return section


def thread_figures(name: str, judged: Judged) -> list[Figure]:
    bullying, victims, attackers, defenders = _TARGETS[name]
    results = people(judged)
    return [
        measure(
            f"Bullying, {name} threads, F1", f1_of(True), *_of_kind(judged, Kind.BULLYING), at_least=bullying
        ),
        _found(f"Victims, {name} threads, F1", results, {Role.VICTIM}, victims),
        _found(f"Attackers, {name} threads, F1", results, ATTACKERS, attackers),
        _found(f"Defenders, {name} threads, F1", results, {Role.DEFENDER}, defenders),
        _blamed(f"Victims called attackers, {name} threads", results),
    ]


def acted_roles(bench: Bench) -> list[Result]:
    """Those people in the role-play chats to whom the corpus gives a role."""
    scored = bench.scored("threads/en/roleplay")
    rows = with_peoples_roles([row for row, _ in scored], bench.rows("en/roleplay"))
    cast = {(row["thread_id"], row["author_id"]) for row in rows if row.get("role")}
    judged = judge(threads_of("roleplay", rows, (post for _, post in scored)), bench.builder)
    return [result for result in people(judged) if (result.thread.id, result.person) in cast]


def roleplay(bench: Bench) -> Section:
    results = acted_roles(bench)
    figure = _measure("Roles in role-play chats, macro-F1", f1_of(*CASCADE_ROLES), results, str, 0.70)
    classes = per_class([r.truth for r in results], [r.given for r in results], {r: r for r in CASCADE_ROLES})
    return Section([figure], {"Roles in role-play chats, by people's labels": classes})


def _threads(corpus: str, scored: Scored) -> list[LabelledThread]:
    """Lone posts have no thread labels."""
    return threads_of(corpus, [row for row, _ in scored], (post for _, post in scored))


def _of_kind(judged: Judged, kind: Kind) -> tuple[list[bool], list[bool]]:
    given = [any(kind in incident.kinds for incident in incidents) for _, incidents in judged]
    return [kind in thread.kinds for thread, _ in judged], given


def _measure(
    name: str,
    metric: Callable[..., float],
    results: list[Result],
    sort: Callable[[Role], object],
    target: float | None,
) -> Figure:
    truth, given = [sort(r.truth) for r in results], [sort(r.given) for r in results]
    return measure(name, metric, truth, given, [r.thread.id for r in results], at_least=target)


def _found(name: str, results: list[Result], roles: Collection[Role], target: float | None) -> Figure:
    return _measure(name, f1_of(True), results, roles.__contains__, target)


def _blamed(name: str, results: list[Result]) -> Figure:
    blamed = [r.given in ATTACKERS for r in results if r.truth == Role.VICTIM and r.person != PRIVATE]
    return measure(name, disagreement, [False] * len(blamed), blamed, at_most=0.05)


def _reliability(results: Iterable[Result]) -> str:
    named = [r for r in results if r.given != Role.BYSTANDER]
    rows = []
    for low, high in pairwise(_BANDS):
        if band := [r for r in named if low <= r.confidence < high]:
            means = np.mean([(r.confidence, r.given == r.truth) for r in band], axis=0).tolist()
            rows.append([f"{low:.1f} to {high:.1f}", len(band), *means])
    return table(["Confidence", "People", "Mean confidence", "Share right"], rows)
