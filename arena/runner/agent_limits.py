"""One agent's place in a run: its limits, its account and its health, wherever it is called."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager

from arena.agents.failures import CallError, Cause
from arena.agents.python.later_turns import UNSEEN
from arena.formatting import describe_account, duration
from arena.redaction import shorten
from arena.runner.budget import Budget, CapReachedError, Reservation
from arena.runner.caller import HaltedError
from arena.runner.circuit_breaker import Health
from arena.runner.concurrency import Gate
from arena.runner.experiment import Experiment
from arena.runner.retrying import wait_before_retry
from arena.store.accounts import Tokens
from arena.store.writing import RunWriter
from graphs.records import Reply


class Seat:
    def __init__(
        self,
        label: str,
        experiment: Experiment,
        gate: Gate,
        budget: Budget,
        store: RunWriter,
    ) -> None:
        self.label = label
        self.gate = gate
        self.budget = budget
        self.account = budget.accounts[label]
        self.health = Health(gate.ceiling)
        self.store = store
        self.stopped: str | None = None
        """Why the agent gets no more requests."""
        self.last_error: str | None = None
        self.in_flight = 0
        self.before_call: Callable[[], None] = lambda: None
        """It may stop the agent."""
        self.note_inputs: Callable[[Mapping[str, str | None]], None] = lambda _: None
        self.keeps_going = experiment.options.keep_going
        self._redactor = experiment.redactor
        self._progress = experiment.progress
        self._waits: set[asyncio.Timeout] = set()
        self._run = asyncio.current_task()
        self._earlier_cancellations = self._run.cancelling() if self._run else 0

    @property
    def is_interrupted(self) -> bool:
        """Ctrl-C reaches a graph's branches last, and one could take a cancelled call's place."""
        return bool(self._run and self._run.cancelling() > self._earlier_cancellations)

    def status(self) -> list[str]:
        parts, gate = describe_account(self.account), self.gate
        if self.stopped:
            parts.append("stopped")
        elif gate.closed_for:
            parts.append(f"told to wait {duration(gate.closed_for)}")
        elif gate.limit < gate.ceiling:
            parts.append(f"{gate.limit} of {gate.ceiling} calls at once")
        return parts

    def begin(self, bound: Tokens, in_group: bool) -> "SeatedCall":
        return SeatedCall(self, bound, in_group)

    @asynccontextmanager
    async def unless_stopped(self) -> AsyncIterator[None]:
        """Cut a wait short when the agent is stopped."""
        if self.stopped:
            raise HaltedError
        try:
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                try:
                    yield
                finally:
                    self._waits.discard(wait)
        except CapReachedError as reached:
            self.stop(str(reached))
        except TimeoutError:
            pass
        self.before_call()
        if self.stopped or self.is_interrupted:
            raise HaltedError

    @contextmanager
    def calling(self) -> Iterator[None]:
        self.in_flight += 1
        try:
            yield
        finally:
            self.in_flight -= 1

    def stop(self, reason: str) -> None:
        if not self.stopped:
            self.stopped = reason
            self._progress.warn(f"{self.label} was stopped. {reason}")
            for wait in self._waits:
                wait.reschedule(0)

    def note_retry(self, cause: Cause) -> None:
        self.account.retries[cause] = self.account.retries.get(cause, 0) + 1
        self._progress.note(f"{self.label}: retrying after {cause}")

    def note_outcome(self, reply: Reply, in_group: bool) -> None:
        if reply.status == "error":
            self.last_error = reply.error and self._redactor.error(reply.error)
            if in_group and not self.stopped:
                self._progress.warn(
                    f"{self.label} failed, and the group goes on without it in that episode. "
                    "If it keeps failing, stop and mend it: the others' replies are paid for."
                )
        elif reply.status == "truncated":
            self._progress.warn(
                f"{self.label} ran out of tokens before it had answered. Such replies are paid "
                "for and lost; if there are many, stop and raise max_tokens in a config file."
            )

    def give_up(self, error: CallError, replies_before: int) -> Reply:
        if error.cause is Cause.FILTERED:
            return Reply(status="refused", error=str(error))
        advice = self.health.note_failed_call(error, replies_before)
        if advice:
            said = " ".join(shorten(self._redactor.error(str(error)), 500).split())
            self.stop(f"{said} {advice}")
        return Reply(status="error", error=f"{error} {advice or ''}".strip())


class SeatedCall:
    """A `Call` in the process that keeps the limits and the accounts."""

    def __init__(self, seat: Seat, bound: Tokens, in_group: bool) -> None:
        self._seat = seat
        self._bound = bound
        self._in_group = in_group
        self._failures: list[Cause] = []
        self._replies_before = seat.health.replies
        self._wait = 0.0
        self._held = ExitStack()
        self._inner: dict[str, Reservation] = {}

    async def permit(self) -> None:
        seat = self._seat
        with ExitStack() as held:
            async with seat.unless_stopped():
                if self._wait:
                    await asyncio.sleep(self._wait)
                self._load = await seat.gate.enter(len(self._failures))
                held.callback(seat.gate.leave)
                self._reservation = await seat.budget.reserve(seat.label, self._bound)
                held.callback(seat.budget.settle, self._reservation)
                if seat.budget.capped or seat.store.is_committing:
                    # Otherwise a crash would forget a call that was paid for: this one under a
                    # cap, or the one whose place it takes.
                    await seat.store.committed()
            self._reservation.sent = self._reservation.billed = True
            held.enter_context(seat.calling())
            self._held = held.pop_all()

    async def permit_inner(self, name: str, bound: Tokens, can_wait: bool) -> None:
        seat, attempt = self._seat, self._held
        self._leave_billing_to_inner_calls()
        with ExitStack() as held:
            async with seat.unless_stopped():
                reservation = await seat.budget.reserve(
                    seat.label, bound, can_wait=can_wait, is_inner=True
                )
                held.callback(seat.budget.settle, reservation)
                if seat.budget.capped:
                    await seat.store.committed()
            if attempt is not self._held:
                raise HaltedError
            reservation.sent = reservation.billed = True
            self._inner[name] = reservation
            attempt.push(held.pop_all())

    def inner_ended(self, name: str, usage: Mapping[str, float]) -> None:
        budget = self._seat.budget
        self._leave_billing_to_inner_calls()
        reservation = self._inner.pop(name, None) or budget.book(self._seat.label, self._bound)
        reservation.sent = reservation.billed = True
        reservation.usage = usage
        budget.settle(reservation)

    def _leave_billing_to_inner_calls(self) -> None:
        """An attempt that kept its own reservation could wait for itself."""
        self._reservation.sent = self._reservation.billed = False
        self._seat.budget.settle(self._reservation)

    def note_inputs(self, hashes: Mapping[str, str | None]) -> None:
        self._seat.note_inputs(hashes)

    def note_unseen_turns(self) -> None:
        if not self._seat.keeps_going:
            self._seat.stop(UNSEEN)

    def replied(self, reply: Reply) -> None:
        self._reservation.usage = reply.usage
        self._seat.gate.note_reply(self._load)
        self.close()
        self._seat.health.note_reply()
        self._seat.note_outcome(reply, self._in_group)

    async def failed(self, error: CallError) -> Reply | None:
        seat = self._seat
        self._reservation.sent, self._reservation.billed = error.sent, error.may_be_billed
        seat.gate.note_failure(error, self._load)
        self.close()
        wait = wait_before_retry(error, self._failures, has_replied=seat.health.replies > 0)
        if wait is None:
            reply = seat.give_up(error, self._replies_before)
            seat.note_outcome(reply, self._in_group)
            return reply
        self._failures.append(error.cause)
        self._wait = wait
        seat.note_retry(error.cause)
        return None

    def close(self) -> None:
        self._held.close()
        self._held = ExitStack()
