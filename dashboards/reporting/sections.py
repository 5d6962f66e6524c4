"""An incident from a scan, in the forms that the console's templates take."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import chain
from urllib.parse import quote

from dashboards.language import translate
from dashboards.pages import diagram
from dashboards.reporting.outcome import gravest
from storage.review.shape import MOST_LINKS, Link
from storage.review.threads import Member, ThreadPost
from upstander.core.access import Language
from upstander.core.explanation import Translate, explanation
from upstander.core.incident import ATTACKERS, Evidence, Incident, Person, Role, person
from upstander.core.policy import Kind
from upstander.core.post import ScoredPost

_IN_A_ROLE = 12
_WHOLE = 30  # an incident with no more posts than this shows them all


class Section:
    """It shows at most `room` posts. `filed` has every post, by its platform and id."""

    def __init__(
        self, number: int, incident: Incident, filed: Mapping[tuple[str, str], ScoredPost], room: int
    ) -> None:
        self.number, self.incident, self._filed, self._room = number, incident, filed, room
        self.platform, self.threads = incident.platform, len(incident.thread_ids)
        self.welfare_only = incident.kinds == [Kind.WELFARE]
        self.victims = self._names({Role.VICTIM})
        self.attackers = self._names(ATTACKERS)
        self.at_risk = [each.author_name or each.author_id for each in incident.participants if each.at_risk]

    def explain(self, translator: Translate) -> str:
        found = self.incident
        return explanation(
            found.kinds, found.reasons, found.harms, len(self.victims), found.outside_victim, translator
        )

    @cached_property
    def members(self) -> dict[Person, Member]:
        return {
            (each.author_id, each.post_id): Member(**dict(each), suggested_role=each.role)
            for each in self.incident.participants
        }

    def author(self, post: ThreadPost) -> Member:
        return self.members[person(post.author_id, post.id)]

    @cached_property
    def involved(self) -> list[Member]:
        """Everybody but the plain bystanders."""
        return [m for m in self.members.values() if m.role != Role.BYSTANDER or m.at_risk or m.unclear]

    @cached_property
    def leading(self) -> list[Member]:
        groups: dict[Role | None, list[Member]] = {}
        for member in self.involved:
            groups.setdefault(None if member.at_risk else member.role, []).append(member)
        return [member for group in groups.values() for member in group[:_IN_A_ROLE]]

    def picture(self, language: Language) -> diagram.Diagram:
        pairs = Counter((p.author_id, p.aimed_at, p.aim) for p in self.incident.posts if _is_attack(p))
        links = [
            Link(author_id=author, aimed_at=target, aim=aim, attacks=count)
            for (author, target, aim), count in pairs.most_common(MOST_LINKS)
        ]
        names = {
            diagram.ANONYMOUS: translate(language, "Anonymous"),
            diagram.UNCLEAR: translate(language, "Others"),
            diagram.OUTSIDE: translate(language, "Not in thread"),
        }
        people = list(self.members.values())
        counts = Counter(member.role for member in people)
        return diagram.lay_out(links, people, counts, names, outside_victim=self.incident.outside_victim)

    @cached_property
    def posts(self) -> dict[str, ThreadPost]:
        """The gravest posts, then their context, then what the people involved wrote. In order of time."""
        every = sorted(self.incident.posts, key=lambda post: self._post(post).created_at)
        concerning = gravest(post for post in every if post.flagged or post.distress)
        places = {post.id: place for place, post in enumerate(every)}
        ranked = chain(
            (places[post.id] for post in concerning),
            (places.get(self._post(post).parent_id or "", -1) for post in concerning),
            (places[post.id] + step for step in (-1, 1) for post in concerning),
            (places[post.id] for post in every if post.hostility or post.role == Role.DEFENDER),
            range(len(every) if len(every) <= _WHOLE else 0),
        )
        chosen = [place for place in dict.fromkeys(ranked) if 0 <= place < len(every)][: self._room]
        return {every[place].id: self._as_shown(every[place]) for place in sorted(chosen)}

    @property
    def concerning_left_out(self) -> int:
        return sum(bool(p.flagged or p.distress) and p.id not in self.posts for p in self.incident.posts)

    def link(self, path: str, *, start: str | None = None, **query: object) -> str:
        """Stands in for a link to one of the console's pages, with the nearest place in this one."""
        return f"#post-{quote(start)}" if start and start in self.posts else f"#incident-{self.number}"

    def _names(self, roles: frozenset[Role] | set[Role]) -> list[str | None]:
        return [p.author_name or p.author_id for p in self.incident.participants if p.role in roles]

    def _post(self, evidence: Evidence) -> ScoredPost:
        return self._filed[self.platform, evidence.id]

    def _as_shown(self, evidence: Evidence) -> ThreadPost:
        post = self._post(evidence)
        own = {name: getattr(post, name) for name in ThreadPost.model_fields if hasattr(post, name)}
        unreviewed = {"reports": 0, "version": 0, "versions": [], "is_attack": _is_attack(evidence)}
        return ThreadPost.model_validate(own | dict(evidence) | unreviewed)


def _is_attack(post: Evidence) -> bool:
    return bool(post.flagged) and not post.distress
