"""Scans of posts that are already scored."""

from dashboards.reporting.outcome import Outcome
from detectors.scan import scan
from tests.support.feeds import Script


def pile_on(script=None, *, attackers=4, text="you worthless idiot", victim="wren", **fields):
    script = script or Script()
    first = script.say(victim, thread=victim, text="my first painting")
    script.crowd(attackers, 0.95, thread=victim, parent_id=first, text=text, words=("idiot",), **fields)
    return script


def outcome_of(script, builder, *, rejected=0, **options):
    filed = []
    found = list(scan(script.posts, builder, keep=filed.append, **options))
    return Outcome(filed, found, rejected=rejected)


def multiplied(outcome, times):
    return Outcome(outcome.posts.values(), outcome.incidents * times)
