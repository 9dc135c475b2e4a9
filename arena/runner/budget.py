"""Keep a run within its caps. Each attempt reserves its worst case before it is sent."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from arena.agents.remote import DEFAULT_MAX_TOKENS
from arena.display.amounts import dollars
from arena.runner.experiment import Experiment
from arena.store.accounts import Account, Tokens
from graphs.records import Request
from tasks.errors import InputError

# What a chat template adds: role marks, and perhaps a system prompt of the server's own.
_TOKENS_A_MESSAGE = 16
_TOKENS_A_REQUEST = 128


class CapReachedError(Exception):
    """Its message says which cap, and how to go on."""


@dataclass(eq=False)
class Reservation:
    """Its holder notes what became of the attempt, and then has it settled."""

    agent: str
    bound: Tokens
    """What the request allows."""
    held: Tokens
    """The same, with a margin for a server that was seen to exceed it."""
    sent: bool = False
    billed: bool = False
    usage: Mapping[str, float] | None = None
    """Once there is a reply."""


def prompt_texts(request: Request) -> Sequence[str]:
    texts = [message["content"] for message in request.messages]
    return [*texts, request.prefill] if request.prefill else texts


def most_tokens(request: Request) -> Tokens:
    """No tokenizer makes more tokens than bytes, and the output limit covers reasoning."""
    sizes = (len(text.encode(errors="replace")) for text in prompt_texts(request))
    prompt = _TOKENS_A_REQUEST + sum(size + _TOKENS_A_MESSAGE for size in sizes)
    return Tokens(prompt, request.sampling.max_tokens or DEFAULT_MAX_TOKENS)


def require_prices(experiment: Experiment) -> None:
    unpriced = [label for label, entrant in experiment.entrants.items() if not entrant.price]
    if experiment.options.max_cost is not None and unpriced:
        tables = "".join(
            f"\n  [agents.{json.dumps(label, ensure_ascii=False)}]"
            "\n  price = { input = 0.40, output = 1.60 }"
            for label in unpriced
        )
        raise InputError(
            f"--max-cost needs a price for {', '.join(unpriced)}, and none is known. Give it in a "
            f"--config file, in dollars for a million tokens (0 if it is free), like this:{tables}"
            "\nOr cap the run with --max-calls."
        )


class Budget:
    """The accounts always include what is reserved, so a crash leaves them on the safe side."""

    def __init__(self, experiment: Experiment, stored: Mapping[str, Account]) -> None:
        self.accounts = dict(stored)
        for label, entrant in experiment.entrants.items():
            account = self.accounts.setdefault(label, Account())
            if entrant.price:
                account.price = (entrant.price.input, entrant.price.output)
        self._max_cost = experiment.options.max_cost
        self._max_calls = experiment.options.max_calls
        self.capped = self._max_cost is not None or self._max_calls is not None
        self._warn = experiment.progress.warn
        self._in_flight: set[Reservation] = set()
        self._margins: dict[str, Tokens] = defaultdict(Tokens)
        self._has_replied: set[str] = set()
        self._settled = asyncio.Event()
        for label, account in self.accounts.items():
            if self._max_cost is not None and account.at_risk is None:
                self._warn(f"--max-cost leaves out what {label} used before: it had no price.")

    @property
    def calls(self) -> int:
        return sum(account.calls for account in self.accounts.values())

    @property
    def most_cost(self) -> float:
        return sum(account.cost + (account.at_risk or 0) for account in self.accounts.values())

    async def reserve(self, agent: str, bound: Tokens) -> Reservation:
        """Waits while calls in flight hold what this one needs."""
        while True:
            margin = self._margins[agent]
            held = Tokens(bound.input + margin.input, bound.output + margin.output)
            if not self.capped or self._fits(agent, held):
                break
            self._settled.clear()
            await self._settled.wait()
        reservation = Reservation(agent, bound, held)
        self._in_flight.add(reservation)
        self.accounts[agent].calls += 1
        self.accounts[agent].add_usage({}, held)
        return reservation

    def _fits(self, agent: str, tokens: Tokens) -> bool:
        """Whether it fits now. Raises where it never will."""
        fits = True
        if self._max_calls is not None and self.calls >= self._max_calls:
            if not self._in_flight:
                raise CapReachedError(
                    f"The run has made {self.calls:,} calls, and --max-calls is "
                    f"{self._max_calls:,}. Raise it to go on."
                )
            fits = False
        needed = self.accounts[agent].cost_of(tokens)
        if self._max_cost is None or not needed:
            return fits
        reserved = sum(self.accounts[r.agent].cost_of(r.held) or 0 for r in self._in_flight)
        if (spent := self.most_cost - reserved) + needed > self._max_cost:
            raise CapReachedError(
                f"The run has cost up to {dollars(spent)}, the next call could cost "
                f"{dollars(needed)}, and --max-cost is {dollars(self._max_cost)}. "
                "Raise it to go on."
            )
        # Until one reply shows that the server keeps to the bound, only one call relies on it.
        untried = agent not in self._has_replied and any(r.agent == agent for r in self._in_flight)
        return fits and not untried and self.most_cost + needed <= self._max_cost

    def settle(self, reservation: Reservation) -> None:
        """An attempt that may be billed, and brought no token counts, keeps its worst case."""
        agent, held = reservation.agent, reservation.held
        account = self.accounts[agent]
        account.calls -= not reservation.sent
        account.add_usage({}, Tokens(-held.input, -held.output))
        if reservation.billed:
            account.add_usage(reservation.usage or {}, held)
        if reservation.usage is not None:
            self._has_replied.add(agent)
            self._widen_margin(agent, reservation.bound, reservation.usage)
        self._in_flight.remove(reservation)
        self._settled.set()

    def _widen_margin(self, agent: str, bound: Tokens, usage: Mapping[str, float]) -> None:
        excess = (
            usage.get("input_tokens", 0) - bound.input,
            usage.get("output_tokens", 0) - bound.output,
        )
        if self._max_cost is not None and max(excess) > 0 and any(self.accounts[agent].price or ()):
            pairs = zip(self._margins[agent], excess, strict=True)
            self._margins[agent] = Tokens(*(max(margin, 2 * more) for margin, more in pairs))
            self._warn(
                f"{agent} used more tokens than its request allows, so --max-cost cannot be "
                "sure to hold. Each call now reserves twice the largest excess as well."
            )
