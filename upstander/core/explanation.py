"""The sentence that says why an incident opened. It holds no name and no post's text."""

from collections.abc import Callable, Collection
from functools import reduce

from upstander.core.episode import ASKED_FOR, Reason
from upstander.core.policy import VIOLENT, Harm, Kind

Translate = Callable[[str], str]


def explanation(
    kinds: Collection[Kind],
    reasons: Collection[Reason],
    harms: Collection[Harm],
    victims: int,
    outside_victim: bool,
    _: Translate = str,
) -> str:
    """`victims` counts participants. `_` translates each phrase, and the console's catalogue has them all."""
    phrases = {
        Kind.BULLYING: _bullying(reasons, victims, outside_victim, _),
        Kind.HATE: _("a group was attacked for who they are"),
        Kind.QUARREL: _("people traded abuse"),
        Kind.OUTRAGE: _("anger at a public figure or a group turned abusive"),
    }
    abuse = [phrase for kind, phrase in phrases.items() if kind in kinds]
    if not kinds and set(reasons) - ASKED_FOR:  # stored before incidents had kinds
        abuse = [_("abusive posts were flagged")]
    if Reason.THREAT in reasons and VIOLENT.isdisjoint(harms):
        harms = [*harms, Harm.THREAT]
    if abuse and harms:
        abuse[-1] = _("%(cause)s (%(harms)s)") % {"cause": abuse[-1], "harms": _harms(harms, _)}
    causes = [
        *([_("somebody may be at risk of harming themselves")] if Kind.WELFARE in kinds else []),
        *abuse,
        *([_("a user reported a post")] if Reason.REPORTED in reasons else []),
        *([_("somebody on the watchlist was attacked")] if Reason.WATCHLIST in reasons else []),
        *([_("a moderator chose a post")] if Reason.MODERATOR in reasons else []),
    ]
    if not causes:
        return _("Nothing here would open an incident.")
    return _("Opened because %(causes)s.") % {"causes": _join(_("%(first)s, and %(second)s"), causes)}


def _bullying(reasons: Collection[Reason], victims: int, outside_victim: bool, _: Translate) -> str:
    if victims + outside_victim > 1:
        victim = _("several people")
    else:
        victim = _("somebody outside the thread") if outside_victim else _("somebody")
    ways = {
        Reason.PILE_ON: _("people joined in attacking %(victim)s"),
        Reason.SUSTAINED: _("an attacker kept going after %(victim)s"),
        Reason.REPEATED: _("attacks on %(victim)s spread over several threads"),
    }
    way = next((way for reason, way in ways.items() if reason in reasons), _("abuse was aimed at %(victim)s"))
    return way % {"victim": victim}


def _harms(harms: Collection[Harm], _: Translate) -> str:
    names = {
        Harm.THREAT: _("threats"),
        Harm.DEATH: _("death wishes"),
        Harm.SEXUAL: _("sexual abuse"),
        Harm.EXPOSURE: _("exposure of private details"),
        Harm.EXCLUSION: _("exclusion"),
        Harm.RUMOUR: _("rumours"),
        Harm.IDENTITY: _("attacks on identity"),
    }
    return _join(_("%(first)s, %(second)s"), [names[harm] for harm in Harm if harm in harms])


def _join(pair: str, items: list[str]) -> str:
    return reduce(lambda first, second: pair % {"first": first, "second": second}, items)
