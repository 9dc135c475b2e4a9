"""How many calls one endpoint gets at once: as many as it proves able to take."""

import asyncio
import heapq
import math
from collections import Counter
from itertools import count

from arena.agents.failures import CallError, Cause
from arena.runner.retrying import LONGEST_WAIT

_GROWTH = 0.5
_MOST_HALVINGS = 5
_STREAK = 3
"""So many failures in a row are no accident."""


class Gate:
    """A call that is turned away lowers the limit by one, and each reply raises it a little.

    Only a streak takes it down to the calls still in flight. Halving it at each failure, as TCP
    does, would hold an endpoint that fails at random to a trickle.
    """

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self._limit = float(ceiling)
        self._in_flight = 0
        self._closed_until = 0.0
        self._throttles = self._timeouts = 0
        """Since the last reply."""
        self._turned_away: Counter[int] = Counter()
        """By load: how often in a row a call that made it was turned away."""
        self._queue: list[tuple[int, int, asyncio.Future[int]]] = []
        self._tickets = count()

    @property
    def limit(self) -> int:
        return int(self._limit)

    @property
    def closed_for(self) -> float:
        """The seconds left of a wait that the endpoint asked for."""
        return max(0, self._closed_until - asyncio.get_running_loop().time())

    async def enter(self, attempt: int) -> int:
        """Gives the load that this call makes. Later attempts go first."""
        turn: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._queue, (-attempt, next(self._tickets), turn))
        self._admit()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self._in_flight -= 1
        self._admit()

    def note_reply(self, load: int) -> None:
        self._throttles = self._timeouts = self._turned_away[load] = 0
        # A load that keeps failing is tried ever more rarely.
        halvings = min(max(self._turned_away[self.limit + 1] - 1, 0), _MOST_HALVINGS)
        self._limit = min(self._limit + _GROWTH / 2**halvings, self.ceiling)

    def note_failure(self, error: CallError, load: int) -> None:
        if error.cause is Cause.TIMEOUT:
            # A server that queues what it cannot take shows its limit only in this way.
            self._timeouts += 1
            self._limit = max(1, self._limit - (self._timeouts >= _STREAK))
        elif error.cause in (Cause.RATE_LIMIT, Cause.OVERLOAD):
            self._throttles += 1
            self._turned_away[load] += 1
            is_full = max(self._throttles, self._turned_away[load]) >= _STREAK
            self._limit = max(1, min(self._limit, self._in_flight if is_full else math.inf) - 1)
            if error.wait and error.wait <= LONGEST_WAIT and self._throttles >= _STREAK:
                now = asyncio.get_running_loop().time()
                self._closed_until = max(self._closed_until, now + error.wait)

    def _admit(self) -> None:
        if not self._queue:
            return
        if closed_for := self.closed_for:
            asyncio.get_running_loop().call_later(closed_for, self._admit)
            return
        while self._queue and self._in_flight < self.limit:
            turn = heapq.heappop(self._queue)[-1]
            if not turn.cancelled():
                self._in_flight += 1
                turn.set_result(self._in_flight)
