"""What each agent has used in a run, over all the commands that worked on it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from arena.formatting import dollars

_NOT_SUMMED = ("retries", "margin", "price")


class Tokens(NamedTuple):
    input: float = 0
    output: float = 0


@dataclass
class Account:
    """Failed attempts count too, and so do those in flight."""

    calls: int = 0
    retries: dict[str, int] = field(default_factory=dict)
    """By cause."""
    input_tokens: float = 0
    output_tokens: float = 0
    reasoning_tokens: float = 0
    """They are part of `output_tokens`."""
    cost: float = 0.0
    """The dollars that are known."""
    uncosted_input: float = 0
    uncosted_output: float = 0
    """The most tokens that calls of unknown cost can have used."""
    uncosted_extra: float = 0
    """The dollars that those calls may have cost beyond the price of their tokens."""
    margin: float = 0
    """Dollars added to each call's worst case, since some reply cost more than expected."""
    price: tuple[float, float] | None = None
    """Dollars for a million tokens in and out, when the agent last ran."""

    def add_usage(self, usage: Mapping[str, float], at_most: Tokens, extra: float = 0) -> None:
        """`at_most` and `extra` stand in for what the usage does not say."""
        self.input_tokens += usage.get("input_tokens", 0)
        self.output_tokens += usage.get("output_tokens", 0)
        self.reasoning_tokens += usage.get("reasoning_tokens", 0)
        if "cost" in usage:
            self.cost += usage["cost"]
        else:
            self.uncosted_input += usage.get("input_tokens", at_most.input)
            self.uncosted_output += usage.get("output_tokens", at_most.output)
            self.uncosted_extra = round(self.uncosted_extra + extra, 12)

    def __add__(self, later: "Account") -> "Account":
        sums = {n: v + getattr(later, n) for n, v in vars(self).items() if n not in _NOT_SUMMED}
        return Account(
            **sums,
            retries=dict(Counter(self.retries) + Counter(later.retries)),
            margin=max(self.margin, later.margin),
            price=later.price or self.price,
        )

    def cost_of(self, tokens: Tokens) -> float | None:
        if self.price is None:
            return None if any(tokens) else 0.0
        return (tokens.input * self.price[0] + tokens.output * self.price[1]) / 1e6

    @property
    def at_risk(self) -> float | None:
        """The most that the calls of unknown cost can have cost."""
        priced = self.cost_of(Tokens(self.uncosted_input, self.uncosted_output))
        return None if priced is None else priced + self.uncosted_extra

    def describe(self) -> list[str]:
        """The retries, tokens and cost as phrases. Zeros are left out."""
        parts = []
        if retries := sum(self.retries.values()):
            causes = sorted(self.retries.items(), key=lambda pair: -pair[1])
            listed = ", ".join(f"{count:,} {cause}" for cause, count in causes)
            parts.append(f"{retries:,} {'retry' if retries == 1 else 'retries'} ({listed})")
        if tokens := self.input_tokens + self.output_tokens:
            thinking = self.reasoning_tokens
            parts.append(
                f"{tokens:,.0f} tokens{f' ({thinking:,.0f} reasoning)' if thinking else ''}"
            )
        if self.at_risk is None:
            parts.append(f"at least {dollars(self.cost)}" if self.cost else "cost unknown")
        elif self.at_risk:
            parts.append(f"{dollars(self.cost)} to {dollars(self.cost + self.at_risk)}")
        elif self.cost:
            parts.append(dollars(self.cost))
        return parts


def summed(runs: Iterable[Mapping[str, Account]]) -> dict[str, Account]:
    """By agent, what it has used in all these runs."""
    totals: dict[str, Account] = {}
    for accounts in runs:
        totals |= {label: totals.get(label, Account()) + each for label, each in accounts.items()}
    return totals
