"""How urgently an incident needs a moderator."""

from collections.abc import Collection

from upstander.episode import Reason
from upstander.incident import Severity

_SOME_ATTACKERS, _MANY_ATTACKERS = 5, 15
_BY_POINTS: tuple[Severity, ...] = ("low", "medium", "high")


def severity(reasons: Collection[Reason], attackers: int) -> Severity:
    """A threat is critical. A report, each sign of a campaign and each step in numbers add a level."""
    if Reason.THREAT in reasons:
        return "critical"
    signs = (
        Reason.REPEATED in reasons,
        Reason.SUSTAINED in reasons,
        Reason.REPORTED in reasons,
        attackers >= _SOME_ATTACKERS,
        attackers >= _MANY_ATTACKERS,
    )
    return _BY_POINTS[min(sum(signs), 2)]
