"""Laying out who attacks and defends whom: attackers, their targets and defenders, in columns."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from storage.review.shape import Link
from storage.review.threads import Member
from upstander.core.incident import ATTACKERS, Role
from upstander.core.policy import Aim

WIDTH, NODE_WIDTH, NODE_HEIGHT, _ROW = 440, 112, 26, 34
_MOST_ROWS = 6
_NAME_WIDTH = 15  # in Latin letters
ANONYMOUS, UNCLEAR, OUTSIDE = "\0anonymous", "\0unclear", "\0outside"


@dataclass(frozen=True)
class Node:
    name: str
    role: str  # its classes in the style sheet
    x: float
    y: float

    @property
    def short_name(self) -> str:
        room = _NAME_WIDTH
        for i, character in enumerate(self.name):
            room -= 2 if unicodedata.east_asian_width(character) in "WF" else 1
            if room < 0:
                return self.name[: i - 1] + "…"
        return self.name


@dataclass(frozen=True)
class Arrow:
    source: Node
    target: Node
    kind: str  # attack, retort or defence
    count: int
    inferred: bool  # from the roles, as no post shows whom it is aimed at

    @property
    def path(self) -> str:
        a, b = self.source, self.target
        shift = 6 if self.kind == "retort" else 0
        y1, y2 = a.y + NODE_HEIGHT / 2 + shift, b.y + NODE_HEIGHT / 2 + shift
        x1, x2 = (a.x + NODE_WIDTH, b.x - 2) if a.x < b.x else (a.x, b.x + NODE_WIDTH + 2)
        return f"M{x1},{y1} C{(x1 + x2) / 2},{y1} {(x1 + x2) / 2},{y2} {x2},{y2}"


@dataclass(frozen=True)
class Diagram:
    height: int
    nodes: list[Node]
    arrows: list[Arrow]
    left_out: int


def lay_out(
    links: Sequence[Link],
    people: Sequence[Member],
    counts: Mapping[Role, int],
    names: Mapping[str, str],
    *,
    outside_victim: bool,
) -> Diagram:
    """`people` include the links' authors. `names` has words for ANONYMOUS, UNCLEAR and OUTSIDE."""
    roles = {OUTSIDE: Role.VICTIM} if outside_victim else {}
    names = dict(names)
    for member in people:
        key = _key(member)
        roles.setdefault(key, member.role)
        names[key] = member.author_name or member.author_id or names[ANONYMOUS]
    victims = [key for key, role in roles.items() if role == Role.VICTIM][:_MOST_ROWS]
    defenders = [key for key, role in roles.items() if role == Role.DEFENDER][:_MOST_ROWS]
    pairs = [(link.author_id or ANONYMOUS, _target(link, outside_victim), link.attacks) for link in links]
    busiest = dict.fromkeys([*(author for author, _, _ in pairs), *roles])
    attackers = [key for key in busiest if roles.get(key) in ATTACKERS][:_MOST_ROWS]

    likely = victims[0] if len(victims) == 1 else UNCLEAR
    ties: Counter[tuple[str, str, str, bool]] = Counter()
    for author, aim, attacks in pairs:
        if author in attackers:
            known = aim in victims
            ties[author, str(aim) if known else UNCLEAR if aim else likely, "attack", not known] += attacks
        elif author in victims and aim in attackers:
            ties[author, str(aim), "retort", False] += attacks
    tied = {source for source, *_ in ties}
    ties.update({(key, likely, "attack", True): 0 for key in attackers if key not in tied})
    ties.update({(key, likely, "defence", True): 0 for key in defenders})

    middle = victims + [UNCLEAR] * any(target == UNCLEAR for _, target, *_ in ties)
    columns = (attackers, middle, defenders)
    height = _ROW * max(1, *map(len, columns))
    nodes = {
        key: Node(
            names[key],
            "victim outside" if key == OUTSIDE else roles.get(key, "unclear"),
            1 + i * (WIDTH - NODE_WIDTH - 2) / 2,
            (height - _ROW * len(column)) / 2 + row * _ROW + 4,
        )
        for i, column in enumerate(columns)
        for row, key in enumerate(column)
    }
    arrows = [
        Arrow(nodes[a], nodes[b], kind, count, inferred) for (a, b, kind, inferred), count in ties.items()
    ]
    drawn = sum(_key(member) in nodes for member in people)
    involved = sum(count for role, count in counts.items() if role != Role.BYSTANDER)
    return Diagram(height, list(nodes.values()), arrows, involved - drawn)


def _target(link: Link, outside_victim: bool) -> str | None:
    """None where the posts do not show whom they attack."""
    if outside_victim and link.aim in (Aim.YOU, Aim.PRIVATE):
        return OUTSIDE
    return UNCLEAR if link.aim in (Aim.PRIVATE, Aim.FIGURE, Aim.GROUP) else link.aimed_at


def _key(member: Member) -> str:
    """Anonymous posts on one side share a node."""
    return member.author_id or (ANONYMOUS if member.role in ATTACKERS else ANONYMOUS + member.role)
