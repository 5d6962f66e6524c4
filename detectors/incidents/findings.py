"""Saying what the cascade found in a chapter: its kinds and harms, its people and its evidence."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from detectors.incidents.corrections import Cast, Target, sort_of, sparing_victims, with_roles
from detectors.incidents.severity import severity
from detectors.roles.assignment import AssignedRole, RoleAssignment
from detectors.roles.conversation import ANONYMOUS, OUTSIDE, Conversation
from upstander.core.assessment import AssessedPost, Chapter, ChapterSummary, Corrections, Findings, Reading
from upstander.core.episode import Episode, Reason
from upstander.core.incident import ATTACKERS, Participant, Person, Role, count_attackers, person
from upstander.core.policy import Aim, Harm, Kind
from upstander.core.post import ScoredPost

_SURE = 0.5  # worried words such as "where are you?" can just pass for a threat
_UNHEARD = AssignedRole(Role.BYSTANDER, 0.0)
_PILE_ON, _SUSTAINED = 3, 3  # people who attack, and attacks by one of them


def describe(
    episode: Episode,
    chapter: Chapter,
    talk: Conversation,
    scored: Sequence[ScoredPost],
    assignment: RoleAssignment,
    repeated: dict[str, str],
    corrections: Corrections,
) -> Reading:
    """`scored` are the conversation's posts as the models judged them, before any correction."""
    posts = talk.posts
    people: list[Person] = [
        (None, name[1:]) if name.startswith(ANONYMOUS) else (name, None) for name in talk.people
    ]
    authors: list[Person] = [people[author] for author in talk.author.tolist()]
    suggested = dict(zip(people, assignment.parts, strict=True))
    cast = sparing_victims(with_roles(_cast(people, assignment), authors, corrections.roles), authors, posts)
    roles = [cast.roles[author] for author in authors]
    at_risk = {author for author, post in zip(authors, posts, strict=True) if post.distress}

    # A target's other threads belong to the incident only if somebody in them has a part.
    threads = {
        p.thread_id for p, role in zip(posts, roles, strict=True) if role != Role.BYSTANDER or p.distress
    }
    earlier, kept = {post.id for post in chapter.earlier}, threads | episode.threads
    shown = [i for i, post in enumerate(posts) if post.thread_id in kept and post.id not in earlier]
    names = {authors[i]: posts[i].author_name for i in shown}
    unheard = [who for who, part in suggested.items() if part.role == Role.VICTIM]
    unheard += [who for who in corrections.roles if who[0] and not chapter.number]
    names |= {who: None for who in unheard if who not in names}

    def participant(who: Person, name: str | None) -> Participant:
        part = suggested.get(who, _UNHEARD)
        return Participant(
            author_id=who[0],
            author_name=name,
            post_id=who[1],
            role=part.role,
            confidence=round(part.confidence, 2),
            unclear=part.unclear,
            provoked=part.provoked,
            at_risk=who in at_risk,
        )

    def assessed(i: int) -> AssessedPost:
        target = cast.aims.get(i)
        aim = target and sort_of(target)
        return AssessedPost(
            scored[i],
            roles[i],
            aim=aim,
            aimed_at=target[0] if target and aim == Aim.PARTICIPANT else None,
            quotes=repeated.get(posts[i].id),
            abusive=corrections.flags.get(posts[i].id),
        )

    findings = Findings(
        **_harm(episode, posts, roles, cast, at_risk, serial=assignment.serial),
        side_threads=sorted(threads - episode.threads),
        **_extent([posts[i] for i in shown] or posts),
    )
    summary = ChapterSummary(size=len(shown), margin=0, findings=findings)
    return Reading(summary, [participant(*pair) for pair in names.items()], [*map(assessed, shown)])


def without_roles(episode: Episode, chapter: Chapter) -> Reading:
    posts = chapter.posts
    people = {person(post.author_id, post.id): post for post in posts}
    at_risk = {person(post.author_id, post.id) for post in posts if post.distress}
    reasons = episode.reasons | {Reason.THREAT for post in posts if post.threat}
    findings = Findings(
        severity="critical" if Reason.THREAT in reasons else "high" if at_risk else "medium",
        kinds=[Kind.WELFARE] if at_risk else [],
        reasons=sorted(reasons),
        harms=[],
        outside_victim=False,
        side_threads=sorted({post.thread_id for post in posts} - episode.threads),
        **_extent(posts),
    )
    unknown: dict[str, Any] = {"role": Role.BYSTANDER, "confidence": 0.0, "unclear": True}
    return Reading(
        ChapterSummary(size=len(posts), margin=0, findings=findings),
        [
            Participant(
                author_id=who[0],
                post_id=who[1],
                author_name=post.author_name,
                at_risk=who in at_risk,
                **unknown,
            )
            for who, post in people.items()
        ],
        [AssessedPost(post, Role.BYSTANDER) for post in posts],
    )


def _cast(people: Sequence[Person], assignment: RoleAssignment) -> Cast:
    def target(number: int) -> Target:
        thread, sort = divmod(number - len(people), len(OUTSIDE))
        return people[number] if number < len(people) else (OUTSIDE[sort], thread)

    return Cast(
        assignment.kinds,
        {who: part.role for who, part in zip(people, assignment.parts, strict=True)},
        {target(victim) for victim in assignment.victims if victim >= len(people)},
        {post: target(aim) for post, aim in assignment.aims.items()},
    )


def _harm(
    episode: Episode,
    posts: Sequence[ScoredPost],
    roles: Sequence[Role],
    cast: Cast,
    at_risk: set[Person],
    *,
    serial: bool,
) -> dict[str, Any]:
    kinds, victims, taken = (
        cast.kinds | ({Kind.WELFARE} if at_risk else set()),
        cast.victims,
        defaultdict(list),
    )
    for i, target in cast.aims.items():
        if posts[i].flagged and roles[i] != Role.VICTIM:
            taken[target].append(posts[i])
    on_victims = [post for victim in victims for post in taken[victim]]
    on_groups = [post for target, some in taken.items() if sort_of(target) == Aim.GROUP for post in some]
    attacks = on_victims if victims else [post for some in taken.values() for post in some if cast.kinds]
    attackers = count_attackers(who[0] for who, role in cast.roles.items() if role in ATTACKERS)
    # An episode from before there were kinds may have been opened by a threat that has since been cleared,
    # or whose author has proved to be a victim or a defender.
    blamed = (p for p, role in zip(posts, roles, strict=True) if role not in (Role.VICTIM, Role.DEFENDER))
    reasons = episode.reasons - (set() if any(post.threat for post in blamed) else {Reason.THREAT})
    reasons |= set(_reasons(attacks, [taken[victim] for victim in victims], serial=serial))
    attacked = any(who in victims or any((p.score or 0) >= _SURE for p in taken[who]) for who in at_risk)
    harmful = attacks + on_groups * (Kind.HATE in kinds)
    return {
        "severity": severity(kinds, reasons, on_victims, on_groups, attackers, at_risk_attacked=attacked),
        "kinds": [kind for kind in Kind if kind in kinds],
        "reasons": sorted(reasons),
        "harms": [harm for harm in Harm if any(harm in post.harms for post in harmful)],
        "outside_victim": bool(cast.outside_victims),
    }


def _extent(posts: Sequence[ScoredPost]) -> dict[str, Any]:
    """By the dates that the posts themselves give, which are what a moderator sees."""
    concerning = [post.created_at for post in posts if post.flagged or post.distress]
    dates = concerning or [post.created_at for post in posts]
    return {"concerning": bool(concerning), "first_attack": min(dates), "last_attack": max(dates)}


def _reasons(
    attacks: list[ScoredPost], by_victim: list[list[ScoredPost]], *, serial: bool
) -> Iterator[Reason]:
    """What happened, in the words that alerts have always used. None of these opens an incident."""
    if count_attackers(post.author_id for post in attacks) >= _PILE_ON:
        yield Reason.PILE_ON
    if max(Counter(post.author_id for post in attacks).values(), default=0) >= _SUSTAINED:
        yield Reason.SUSTAINED
    if serial or any(len({post.thread_id for post in some}) > 1 for some in by_victim):
        yield Reason.REPEATED
    if any(post.threat for some in by_victim for post in some):
        yield Reason.THREAT
