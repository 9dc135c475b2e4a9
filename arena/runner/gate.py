"""How many calls one endpoint gets at once: as many as it proves able to take."""

import asyncio
import heapq
import time
from collections import Counter
from itertools import count

from arena.agents.failures import CallError, Cause

_GROWTH = 0.25
_MOST_HALVINGS = 4
_STREAK = 3
"""So many failures in a row are no accident."""


class Gate:
    """Turning a call away lowers the limit to the calls still in flight, and replies raise it.

    Halving it, as TCP does, would let an endpoint that fails at random be held to a trickle.
    """

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self._limit = float(ceiling)
        self._in_flight = 0
        self._closed_until = 0.0
        self._streak = 0
        self._turned_away: Counter[int] = Counter()
        """By load: how often in a row a call that made it was turned away."""
        self._queue: list[tuple[int, int, asyncio.Future[int]]] = []
        self._tickets = count()

    @property
    def limit(self) -> int:
        return int(self._limit)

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
        self._streak = self._turned_away[load] = 0
        # A load that keeps failing is tried ever more rarely.
        halvings = min(max(self._turned_away[self.limit + 1] - 1, 0), _MOST_HALVINGS)
        self._limit = min(self._limit + _GROWTH / 2**halvings, self.ceiling)

    def note_failure(self, error: CallError, load: int) -> None:
        turned_away = error.cause in (Cause.RATE_LIMIT, Cause.OVERLOAD)
        # A server that queues what it cannot take shows its limit only by timeouts.
        if not turned_away and error.cause is not Cause.TIMEOUT:
            return
        self._streak += 1
        self._turned_away[load] += turned_away
        if turned_away or self._streak >= _STREAK:
            self._limit = max(1, min(self._limit, self._in_flight - 1))
        if error.wait and self._streak >= _STREAK:
            self._closed_until = max(self._closed_until, time.monotonic() + error.wait)

    def _admit(self) -> None:
        if not self._queue:
            return
        if (closed_for := self._closed_until - time.monotonic()) > 0:
            asyncio.get_running_loop().call_later(closed_for, self._admit)
            return
        while self._queue and self._in_flight < self.limit:
            turn = heapq.heappop(self._queue)[-1]
            if not turn.cancelled():
                self._in_flight += 1
                turn.set_result(self._in_flight)
