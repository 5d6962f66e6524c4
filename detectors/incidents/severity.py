"""How urgently an incident needs a moderator."""

from collections.abc import Collection, Sequence

from upstander.core import policy
from upstander.core.episode import Reason
from upstander.core.incident import SEVERITIES, Severity
from upstander.core.policy import Harm, Kind
from upstander.core.post import ScoredPost

_MANY_ATTACKERS = 5
_LOW, _MEDIUM, _HIGH = range(3)


def severity(
    kinds: Collection[Kind],
    reasons: Collection[Reason],
    on_victims: Sequence[ScoredPost],
    on_groups: Sequence[ScoredPost],
    attackers: int,
    *,
    at_risk_attacked: bool,
) -> Severity:
    """The worst harm sets the level, and a user's report or the watchlist adds one, short of critical."""
    severe = [post for post in on_victims if post.hostility == policy.SEVERE]
    if at_risk_attacked or Reason.THREAT in reasons or any(Harm.EXPOSURE in post.harms for post in severe):
        return "critical"
    levels = [_LOW]
    if Kind.BULLYING in kinds:
        campaign = Reason.REPEATED in reasons or Reason.SUSTAINED in reasons or attackers >= _MANY_ATTACKERS
        levels.append(_HIGH if severe or campaign else _MEDIUM)
    if Kind.HATE in kinds:
        levels.append(_HIGH if any(post.hostility == policy.SEVERE for post in on_groups) else _MEDIUM)
    if Kind.WELFARE in kinds:
        levels.append(_HIGH)
    raised = Reason.REPORTED in reasons or Reason.WATCHLIST in reasons
    return SEVERITIES[min(max(levels) + raised, _HIGH)]
