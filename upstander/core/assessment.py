"""Reading an episode a chapter at a time, so that a new post costs the same in an incident of any length."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from msgspec import Struct
from pydantic import BaseModel

from upstander.core.community import Community
from upstander.core.episode import Episode, Reason
from upstander.core.incident import POST_FIELDS, SEVERITIES, Evidence, Participant, Person, Role, Severity
from upstander.core.policy import Aim, Harm, Kind
from upstander.core.post import ScoredPost

CHAPTER_POSTS = 1000  # in their order of arrival
LEAD_POSTS = 100  # the episode's first attacks and signs of distress, which every later chapter is read with


@dataclass(frozen=True)
class SetSeverity:
    """A severity that a moderator has set."""

    level: Severity
    replaced: Severity  # the model's at the time
    seen_version: int  # the incident's, up to which they had read its posts


@dataclass(frozen=True)
class Corrections:
    """What moderators have ruled. No model undoes any of it."""

    flags: Mapping[str, bool] = field(default_factory=dict)  # by post
    roles: Mapping[Person, Role] = field(default_factory=dict)
    severity: SetSeverity | None = None

    def severity_for(self, suggested: Severity, *, grave_unseen: bool) -> Severity:
        """Theirs lapses when the incident becomes graver, or has a grave post that they had not seen."""
        if self.severity is None:
            return suggested
        theirs, replaced = self.severity.level, self.severity.replaced
        lapsed = grave_unseen or SEVERITIES.index(suggested) > SEVERITIES.index(replaced)
        return max(theirs, suggested, key=SEVERITIES.index) if lapsed else theirs


@dataclass(frozen=True)
class Rules:
    """What people have added to the models' judgement of one episode."""

    community: Community = field(default_factory=Community)
    corrections: Corrections = field(default_factory=Corrections)


@dataclass(frozen=True)
class Chapter:
    number: int
    posts: Sequence[ScoredPost]
    earlier: Sequence[ScoredPost] = ()  # read with them, as context
    alone: bool = True  # it is the whole episode


class Findings(BaseModel, frozen=True):
    severity: Severity
    kinds: list[Kind]
    reasons: list[Reason]
    harms: list[Harm]
    outside_victim: bool
    side_threads: list[str]  # sent to a target, with somebody in them who has a part
    concerning: bool  # the dates are those of attacks or distress, and not of all its posts
    first_attack: datetime
    last_attack: datetime


class ChapterSummary(BaseModel, frozen=True):
    """What is kept of a reading, so that a chapter which has not changed is not read again."""

    digest: str = ""
    size: int
    margin: float  # the odds of an incident, as a multiple of those that open one at normal sensitivity
    findings: Findings | None = None  # None if it would open nothing, and so was not read in full


class AssessedPost(Struct, frozen=True, gc=False):
    """A post with what its incident adds to it. `Evidence` describes the fields."""

    post: ScoredPost
    role: Role
    aim: Aim | None = None
    aimed_at: str | None = None
    quotes: str | None = None
    abusive: bool | None = None

    def as_evidence(self, role: Role) -> Evidence:
        """`role` is its author's in the whole incident."""
        return Evidence(
            **{name: getattr(self.post, name) for name in POST_FIELDS},
            role=role,
            aim=self.aim,
            aimed_at=self.aimed_at,
            quotes=self.quotes,
            abusive=self.abusive,
        )


@dataclass(frozen=True)
class Reading:
    summary: ChapterSummary
    participants: Sequence[Participant] = ()  # with the model's roles
    posts: Sequence[AssessedPost] = ()


def chapters_of(context: Sequence[ScoredPost]) -> Iterator[Chapter]:
    earlier: dict[str, ScoredPost] = {}
    lead: list[ScoredPost] = []
    for number, start in enumerate(range(0, len(context), CHAPTER_POSTS)):
        posts = context[start : start + CHAPTER_POSTS]
        wanted = {post.id for post in lead} | answered([*lead, *posts])
        found = sorted(wanted & earlier.keys())
        yield Chapter(number, posts, [earlier[name] for name in found], len(context) <= CHAPTER_POSTS)
        earlier |= {post.id: post for post in posts}
        lead = [*lead, *(post for post in posts if post.flagged or post.distress)][:LEAD_POSTS]


def answered(posts: Iterable[ScoredPost]) -> set[str]:
    """The ids of their parents, and of the posts that opened their threads."""
    return {name for post in posts for name in (post.parent_id, post.thread_id) if name}


def overall(episode: Episode, chapters: Sequence[Findings]) -> dict[str, Any]:
    """An incident's fields, from what was found in each of its chapters."""
    dated = [found for found in chapters if found.concerning] or chapters
    return {
        "thread_ids": sorted(episode.threads.union(*(found.side_threads for found in chapters))),
        "severity": max((found.severity for found in chapters), key=SEVERITIES.index),
        "kinds": [kind for kind in Kind if any(kind in found.kinds for found in chapters)],
        "reasons": sorted({reason for found in chapters for reason in found.reasons}),
        "harms": [harm for harm in Harm if any(harm in found.harms for found in chapters)],
        "outside_victim": any(found.outside_victim for found in chapters),
        "first_attack": min(found.first_attack for found in dated),
        "last_attack": max(found.last_attack for found in dated),
    }


def as_one(parts: Sequence[Participant]) -> Participant:
    """One person's parts in several chapters. A victim in any of them is blamed in none."""
    if len(parts) == 1:
        return parts[0]
    order, at_risk = list(Role), any(part.at_risk for part in parts)
    fair = [p for p in parts if not at_risk or p.at_risk or p.role in (Role.VICTIM, Role.DEFENDER)]
    chief = min(fair, key=lambda part: (order.index(part.role), not part.unclear, -part.confidence))
    name = next((part.author_name for part in reversed(parts) if part.author_name), None)
    return chief.model_copy(update={"author_name": name, "at_risk": at_risk})
