"""The rules that open incidents.

Each keeps a running level (a CUSUM): an attack raises it by its score, and other posts wear it down. So a
burst stands out however long the calm before it, scattered rudeness never adds up, and each post costs the
same. docs/moderating.md gives the rules in words.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

from detectors.incidents.filing import Sighting
from upstander.episode import QUIET_GAP, Reason, Tally
from upstander.post import ScoredPost

SMALL_THREAD = 5  # posts; in one this short, an attack is aimed at its addressee, not at the topic
_PUBLIC_WEIGHT, _PUBLIC_WEAR = (
    0.4,
    0.2,
)  # what a comment in a longer thread adds to, or takes from, its target
_REMEMBERED_THREADS = 50


@dataclass(frozen=True)
class Rule:
    name: str
    reason: Reason
    wear: float  # taken from the level by each post that is not flagged
    limit: float
    growth: float = 0.0  # how the limit rises with the logarithm of the posts seen: more posts, more flukes
    across_threads: bool = False

    def limit_after(self, posts: int) -> float:
        return self.limit + self.growth * math.log1p(posts / 50)


THREAD = Rule("thread", Reason.PILE_ON, wear=0.15, limit=2.6, growth=2.0)
ON_ONE_COMMENTER = Rule("thread, target", Reason.PILE_ON, wear=0.3, limit=3.0, growth=2.0)
BY_ONE_AUTHOR = Rule("thread, author", Reason.SUSTAINED, wear=0.25, limit=2.8)
TARGET = Rule("target", Reason.REPEATED, wear=0.05, limit=1.25, across_threads=True)
AUTHOR_ON_TARGET = Rule("target, author", Reason.REPEATED, wear=0.25, limit=2.8, across_threads=True)


def key(rule: Rule, *subjects: str) -> str:
    return hashlib.blake2b("\0".join((rule.name, *subjects)).encode(), digest_size=16).hexdigest()


def tallies_of(sighting: Sighting) -> Iterator[tuple[Rule, str]]:
    """The rules that a sighting counts towards, each with the key of its tally."""
    thread, author, target = sighting.post.thread_id, sighting.post.author_id, sighting.target
    if sighting.counts_in_thread:
        yield THREAD, key(THREAD, thread)
        if author:
            yield BY_ONE_AUTHOR, key(BY_ONE_AUTHOR, thread, author)
    if sighting.counts_for_target and target:
        yield ON_ONE_COMMENTER, key(ON_ONE_COMMENTER, thread, target)
        yield TARGET, key(TARGET, target)
        if author:
            yield AUTHOR_ON_TARGET, key(AUTHOR_ON_TARGET, target, author)


def count(rule: Rule, tally: Tally, post: ScoredPost, *, small_thread: bool) -> bool:
    """Add a post to a tally, and say whether it is an attack that takes the tally to the rule's limit."""
    tally.posts += 1
    public = rule is TARGET and not small_thread
    if post.score is None:
        return False  # an unread post is evidence of nothing, harmlessness included
    if not post.flagged:
        tally.level = max(0.0, tally.level - (_PUBLIC_WEAR if public else rule.wear))
        return False

    moment = post.created_at
    first, last = tally.first_attack or moment, tally.last_attack or moment
    if not tally.level or not first - QUIET_GAP <= moment <= last + QUIET_GAP:
        tally.level, tally.threads, first, last = 0.0, [], moment, moment
    tally.first_attack, tally.last_attack = min(first, moment), max(last, moment)
    if post.thread_id not in tally.threads:
        tally.threads = [*tally.threads, post.thread_id][-_REMEMBERED_THREADS:]
    elif rule is TARGET:
        return False  # one heated thread is the other rules' business

    limit = rule.limit_after(tally.posts)
    # Capped, so that the level falls back soon after the attacks stop.
    tally.level = min(tally.level + post.score * (_PUBLIC_WEIGHT if public else 1.0), limit + 1)
    return tally.level >= limit and (len(tally.threads) > 1 or not rule.across_threads)
