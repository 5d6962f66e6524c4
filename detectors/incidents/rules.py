"""The rules that open incidents.

Each keeps a running level (a CUSUM): an attack raises it by its score, and other posts wear it down. So a
burst stands out however long the calm before it, scattered rudeness never adds up, and each post costs the
same. docs/moderating.md gives the rules in words.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from detectors.incidents.filing import Sighting
from detectors.text.words import says_you
from upstander.episode import QUIET_GAP, Reason, Tally
from upstander.post import ScoredPost

SMALL_THREAD = 5  # posts; in one this short, an attack is aimed at its addressee, not at the topic
# What a comment in a longer thread adds to, or takes from, its target's level.
_PUBLIC_WEIGHT, _PUBLIC_WEAR = 0.4, 0.2
_REMEMBERED_THREADS = 50
_SETTLED = 150


@dataclass(frozen=True)
class Rule:
    """More posts mean more flukes, so `wear` and `limit` can rise with the posts that a tally has seen."""

    name: str
    reason: Reason
    wear: float  # taken from the level by each post that is not an attack
    limit: float
    later_wear: float = 0.0  # added to `wear` over the first _SETTLED posts
    growth: float = 0.0  # of `limit`, with the logarithm of the posts
    least_score: float = 0.0  # a flag below this is not counted as an attack
    graded: bool = False  # every post adds its score and takes the wear, so many doubtful posts add up too
    across_threads: bool = False
    by_thread: bool = False  # a thread counts once, and less if it is a long one: see _PUBLIC_WEIGHT

    def wear_after(self, posts: int) -> float:
        return self.wear + self.later_wear * min(1.0, posts / _SETTLED)

    def limit_after(self, posts: int) -> float:
        return self.limit + self.growth * math.log1p(posts / 50)


# Chosen on SCCD's dev threads and on train threads of ordinary news.
THREAD = Rule("thread", Reason.PILE_ON, wear=0.12, later_wear=0.3, limit=2.25, growth=1.0, graded=True)
BURST = Rule("burst", Reason.PILE_ON, wear=0.2, limit=5.0, least_score=0.65)
ON_ONE_PERSON = Rule(
    "thread, target", Reason.PILE_ON, wear=0.3, later_wear=0.3, limit=1.9, growth=2.5, least_score=0.55
)
BY_ONE_AUTHOR = Rule("thread, author", Reason.SUSTAINED, wear=0.25, limit=2.6, least_score=0.5)
TARGET = Rule("target", Reason.REPEATED, wear=0.05, limit=1.2, across_threads=True, by_thread=True)
AUTHOR_ON_TARGET = Rule(
    "target, author", Reason.REPEATED, wear=0.25, limit=2.6, least_score=0.5, across_threads=True
)


def is_personal_threat(post: ScoredPost, *, small_thread: bool) -> bool:
    """In a long thread, a comment on the opening post that addresses nobody is anger at its subject."""
    to_a_comment = post.parent_id not in (None, post.thread_id)
    return post.threat and (small_thread or to_a_comment or "@" in post.text or says_you(post.text))


def key(rule: Rule, *subjects: str) -> str:
    return _digest(rule.name, *subjects)


@lru_cache(maxsize=8192)  # a batch asks for each key several times
def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()


def tallies_of(sighting: Sighting) -> Iterator[tuple[Rule, str]]:
    """The rules that a sighting counts towards, each with the key of its tally."""
    thread, author, target = sighting.post.thread_id, sighting.post.author_id, sighting.target
    if sighting.counts_in_thread:
        yield THREAD, key(THREAD, thread)
        yield BURST, key(BURST, thread)
        if author:
            yield BY_ONE_AUTHOR, key(BY_ONE_AUTHOR, thread, author)
    if sighting.counts_for_target and target:
        yield ON_ONE_PERSON, key(ON_ONE_PERSON, thread, target)
        yield TARGET, key(TARGET, target)
        if author:
            yield AUTHOR_ON_TARGET, key(AUTHOR_ON_TARGET, target, author)


def count(rule: Rule, tally: Tally, post: ScoredPost, *, small_thread: bool) -> bool:
    """Add a post to a tally, and say whether it is an attack that takes the tally to the rule's limit."""
    if rule.later_wear or rule.growth:  # other tallies stay blank, and unstored, until there is an attack
        tally.posts += 1
    public = rule.by_thread and not small_thread
    if post.score is None:
        return False  # an unread post is evidence of nothing, harmlessness included
    wear, limit = _PUBLIC_WEAR if public else rule.wear_after(tally.posts), rule.limit_after(tally.posts)
    if not post.flagged or post.score < rule.least_score:
        tally.level = max(0.0, tally.level - wear + (post.score if rule.graded else 0.0))
        return False

    moment = post.created_at
    first, last = tally.first_attack or moment, tally.last_attack or moment
    if not tally.level or not first - QUIET_GAP <= moment <= last + QUIET_GAP:
        tally.level, tally.threads, first, last = 0.0, [], moment, moment
    tally.first_attack, tally.last_attack = min(first, moment), max(last, moment)
    if post.thread_id not in tally.threads:
        tally.threads = [*tally.threads, post.thread_id][-_REMEMBERED_THREADS:]
    elif rule.by_thread:
        return False  # one heated thread is the other rules' business

    rise = post.score - wear if rule.graded else post.score * (_PUBLIC_WEIGHT if public else 1.0)
    # Capped, so that the level falls back soon after the attacks stop.
    tally.level = min(max(0.0, tally.level + rise), limit + 1)
    return tally.level >= limit and (len(tally.threads) > 1 or not rule.across_threads)
