"""How much each token may send in a minute, to this process."""

import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from upstander.core.access import Actor
from upstander.core.errors import InvalidError, TooManyError


class Rates:
    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def spend(self, actor: Actor, what: str, cost: int, most: int) -> None:
        """A request that is refused costs nothing."""
        if cost > most:
            raise InvalidError(
                "That is more than the limit of %(most)s a minute. Send fewer at a time.", most=most
            )
        limit, who = RateLimitItemPerMinute(most), (what, str(actor.account.id), str(actor.token_id))
        if not self._limiter.test(limit, *who, cost=cost):
            seconds = int(self._limiter.get_window_stats(limit, *who).reset_time - time.time()) + 1
            raise TooManyError(
                "The limit is %(most)s a minute. Try again in %(seconds)s seconds.",
                most=most,
                seconds=seconds,
            )
        self._limiter.hit(limit, *who, cost=cost)
