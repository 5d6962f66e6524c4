"""Reading an episode's posts with the cascade, and making an incident of what it finds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from detectors.incidents.severity import severity
from detectors.models.catalogue import find, own
from detectors.roles import cascade
from detectors.roles.assignment import RoleAssignment, assign_roles, serial_attacks
from detectors.roles.conduct import SORTS
from detectors.roles.conversation import ANONYMOUS, Conversation, person_of
from detectors.roles.model import CascadeModel
from detectors.roles.quotations import without_repeats
from detectors.roles.text_roles import TextRoleModel, with_text_roles
from detectors.text.preparation import SCORED_LANGUAGES
from upstander.core.episode import Episode, Reason
from upstander.core.incident import (
    ATTACKERS,
    POST_FIELDS,
    Evidence,
    Incident,
    Participant,
    Role,
    count_attackers,
)
from upstander.core.policy import Aim, Harm, Kind
from upstander.core.post import ScoredPost
from upstander.core.settings import Settings

_SURE = 0.5  # worried words such as "where are you?" can just pass for a threat
_PILE_ON, _SUSTAINED = 3, 3  # people who attack, and attacks by one of them


class IncidentBuilder:
    def __init__(self, settings: Settings) -> None:
        self.model = CascadeModel.load(find("roles", settings))
        folders = {language: own(f"{language}-roles", settings) for language in SCORED_LANGUAGES}
        self._text_models = {
            language: TextRoleModel.load(folder, settings) for language, folder in folders.items() if folder
        }

    def build(
        self, episode: Episode, context: Sequence[ScoredPost], *, always: bool = False
    ) -> Incident | None:
        """The episode's incident, or None if it is of no kind, nobody has reported it and it is not open.

        `context` holds, oldest first, the episode's threads and other recent ones sent to its targets.
        """
        current = [p for p in context if not (p.flagged or p.distress) or episode.covers(p.moment)]
        posts, repeated = without_repeats(current or context)
        talk = Conversation(posts)
        chance, attacks = self.model.answer(cascade.screen(talk))
        opens = chance >= self.model.threshold("incident") or bool(serial_attacks(attacks))
        opens &= any(post.flagged for post in posts)  # a moderator needs something to look at
        distress = any(post.distress for post in posts)
        if not (opens or distress or episode.reasons or episode.opened or always):
            return None
        opens |= episode.opened and not (distress or Reason.REPORTED in episode.reasons)
        found = with_text_roles(self.model.answer(cascade.examine(attacks)), self._text_models)
        return _incident(episode, talk, assign_roles(found, self.model.threshold, opens=opens), repeated)


def _incident(
    episode: Episode, talk: Conversation, assignment: RoleAssignment, repeated: dict[str, str]
) -> Incident:
    posts, people = talk.posts, talk.people
    roles = [assignment.parts[author].role for author in talk.author]
    sorts = [SORTS[sort] for sort in talk.sort_of(talk.every_target)]
    at_risk = {author for author, post in zip(talk.author.tolist(), posts, strict=True) if post.distress}
    kinds = assignment.kinds | ({Kind.WELFARE} if at_risk else set())

    taken = defaultdict(list)
    for i, target in assignment.aims.items():
        if posts[i].flagged and roles[i] != Role.VICTIM:
            taken[target].append(posts[i])
    on_victims = [post for victim in sorted(assignment.victims) for post in taken[victim]]
    on_groups = [post for target, some in taken.items() if sorts[target] == Aim.GROUP for post in some]
    attacks = (
        on_victims
        if assignment.victims
        else [post for some in taken.values() for post in some if assignment.kinds]
    )

    # A target's other threads belong to the incident only if somebody in them has a part.
    threads = episode.threads | {
        p.thread_id for p, role in zip(posts, roles, strict=True) if role != Role.BYSTANDER
    }
    threads |= {post.thread_id for post in posts if post.distress}
    shown = [i for i, post in enumerate(posts) if post.thread_id in threads]
    names = {int(talk.author[i]): posts[i].author_name for i in shown}
    names |= {who: None for who in sorted(assignment.victims) if who < len(people) and who not in names}
    participants = [
        Participant(
            author_id=None if people[who].startswith(ANONYMOUS) else people[who],
            author_name=name,
            post_id=people[who].removeprefix(ANONYMOUS) if people[who].startswith(ANONYMOUS) else None,
            at_risk=who in at_risk,
            **vars(assignment.parts[who]) | {"confidence": round(assignment.parts[who].confidence, 2)},
        )
        for who, name in names.items()
    ]
    participants.sort(key=lambda participant: list(Role).index(participant.role))
    attackers = count_attackers(p.author_id for p in participants if p.role in ATTACKERS)
    reasons = episode.reasons | set(
        _reasons(attacks, [taken[victim] for victim in assignment.victims], assignment)
    )
    attacked = any(
        who in assignment.victims or any((p.score or 0) >= _SURE for p in taken[who]) for who in at_risk
    )

    def evidence(i: int) -> Evidence:
        target = assignment.aims.get(i)
        person = people[target] if target is not None and target < len(people) else ANONYMOUS
        return Evidence(
            **{name: getattr(posts[i], name) for name in POST_FIELDS},
            role=roles[i],
            aim=None if target is None else sorts[target],
            aimed_at=None if person.startswith(ANONYMOUS) else person,
            quotes=repeated.get(posts[i].id),
        )

    return Incident(
        id=episode.id,
        platform=episode.platform,
        thread_ids=sorted(threads),
        severity=severity(kinds, reasons, on_victims, on_groups, attackers, at_risk_attacked=attacked),
        kinds=[kind for kind in Kind if kind in kinds],
        reasons=sorted(reasons),
        harms=[
            harm
            for harm in Harm
            if any(harm in post.harms for post in attacks + on_groups * (Kind.HATE in kinds))
        ],
        outside_victim=any(victim >= len(people) for victim in assignment.victims),
        **_extent([posts[i] for i in shown]),
        participants=participants,
        posts=[*map(evidence, shown)],
    )


def unjudged(episode: Episode, context: Sequence[ScoredPost]) -> Incident:
    """For an episode that the cascade fails on. A moderator gets its posts, and nobody gets a role."""
    people = {person_of(post): post for post in context}
    at_risk = {person_of(post) for post in context if post.distress}
    reasons = episode.reasons | {Reason.THREAT for post in context if post.threat}
    return Incident(
        id=episode.id,
        platform=episode.platform,
        thread_ids=sorted({post.thread_id for post in context}),
        severity="critical" if Reason.THREAT in reasons else "high" if at_risk else "medium",
        kinds=[Kind.WELFARE] if at_risk else [],
        reasons=sorted(reasons),
        **_extent(context),
        participants=[
            Participant(
                author_id=post.author_id,
                author_name=post.author_name,
                post_id=None if post.author_id else post.id,
                role=Role.BYSTANDER,
                confidence=0.0,
                unclear=True,
                at_risk=who in at_risk,
            )
            for who, post in people.items()
        ],
        posts=[Evidence(**{n: getattr(p, n) for n in POST_FIELDS}, role=Role.BYSTANDER) for p in context],
    )


def _extent(posts: Sequence[ScoredPost]) -> dict[str, Any]:
    """By the dates that the posts themselves give, which are what a moderator sees."""
    dates = [p.created_at for p in posts if p.flagged or p.distress] or [p.created_at for p in posts]
    return {"first_attack": min(dates), "last_attack": max(dates)}


def _reasons(
    attacks: list[ScoredPost], by_victim: list[list[ScoredPost]], assignment: RoleAssignment
) -> Iterator[Reason]:
    """What happened, in the words that alerts have always used. None of these opens an incident."""
    if count_attackers(post.author_id for post in attacks) >= _PILE_ON:
        yield Reason.PILE_ON
    if max(Counter(post.author_id for post in attacks).values(), default=0) >= _SUSTAINED:
        yield Reason.SUSTAINED
    if assignment.serial or any(len({post.thread_id for post in some}) > 1 for some in by_victim):
        yield Reason.REPEATED
    if any(post.threat for some in by_victim for post in some):
        yield Reason.THREAT
