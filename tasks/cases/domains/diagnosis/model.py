"""Subjects that each have one of three conditions, and a panel of tests with known rates."""

import random
from dataclasses import dataclass
from functools import cached_property

from tasks.cases.domains._inference.claims import Observation, Statement, Vector, draw_shares

KINDS = ("condition", "action", "test")
DETAILS = ("origin", "void", "reversed", "immune")
CONDITION_COUNT = 3
TEST_COUNT = 7


@dataclass(frozen=True)
class Panel:
    conditions: tuple[str, ...]
    shares: Vector
    rates: dict[str, Vector]
    """For each test, the percentage of positives under each condition."""
    calls_for_action: tuple[bool, ...]

    @cached_property
    def informative(self) -> list[str]:
        return [test for test, rates in self.rates.items() if len(set(rates)) > 1]

    @cached_property
    def statements(self) -> dict[str, list[Statement]]:
        names = self.conditions
        subjects: dict[str, dict[str, Vector]] = {
            "condition": {name: [100 * (name == other) for other in names] for name in names},
            "action": {"action": [100 * called for called in self.calls_for_action]},
            "test": {test: self.rates[test] for test in self.informative},
        }
        return {
            kind: [
                Statement(kind, subject, percent, names_a_hypothesis=kind == "condition")
                for subject, percent in percents.items()
            ]
            for kind, percents in subjects.items()
        }

    @cached_property
    def observations(self) -> list[Observation]:
        return [
            Observation(test, positive, self.likelihood(test, positive))
            for test in self.rates
            for positive in (True, False)
        ]

    def likelihood(self, test: str, positive: bool) -> Vector:
        return self.rates[test] if positive else [100 - rate for rate in self.rates[test]]

    def weigh(self, shares: Vector, results: list[tuple[str, bool]]) -> Vector:
        for test, positive in results:
            likelihood = self.likelihood(test, positive)
            shares = [share * rate for share, rate in zip(shares, likelihood, strict=True)]
        return shares


@dataclass(frozen=True)
class Subject:
    panel: Panel
    results: dict[str, bool]
    """As listed in the vignette. A void or reversed one comes first."""
    detail: str | None
    shares: Vector
    weights: Vector
    careless_weights: Vector | None

    def statements(self, kind: str) -> list[Statement]:
        return [item for item in self.panel.statements[kind] if item.subject not in self.results]

    def observations(self) -> list[Observation]:
        return [item for item in self.panel.observations if item.subject not in self.results]


def draw_panel(draws: random.Random, conditions: list[str], tests: list[str]) -> Panel:
    middling = draws.sample(range(20, 90, 10), 5)
    rows = [
        [middling[0]] * 3,
        [middling[1]] * 3,
        # Idle for a subject whose other results rule out the odd condition.
        [middling[2], middling[2], draws.choice((0, 5))],
        [0, 0, middling[3]],
        [0, draws.choice((10, 20)), draws.choice((80, 90))],
        [draws.choice((5, 10)), draws.choice((5, 10, 20)), draws.choice((90, 95))],
        [draws.choice((2, 5)), middling[4], draws.choice((90, 95))],
    ]
    draws.shuffle(rows)
    rates: dict[str, Vector] = {}
    for test, row in zip(tests, rows, strict=True):
        draws.shuffle(row)
        # Flipping half the rows makes a positive result no more telling than a negative one.
        rates[test] = row if draws.random() < 0.5 else [100 - rate for rate in row]
    calls_for_action = tuple(draws.sample([True, False, draws.random() < 0.5], 3))
    return Panel(tuple(conditions), draw_shares(draws, 3), rates, calls_for_action)


def draw_subject(draws: random.Random, panel: Panel, detail: str | None) -> Subject:
    count = 2 if detail == "void" else draws.choice((1, 2, 2))
    listed = [(test, draws.random() < 0.5) for test in draws.sample(panel.informative, count)]
    shares, actual = panel.shares, listed
    if detail == "origin":
        shares = draw_shares(draws, 3)
    elif detail == "immune":
        excluded = draws.randrange(3)
        shares = [share * (index != excluded) for index, share in enumerate(shares)]
    elif detail == "void":
        actual = listed[1:]
    elif detail == "reversed":
        actual = [(listed[0][0], not listed[0][1]), *listed[1:]]
    careless = panel.weigh(panel.shares, listed) if detail else None
    return Subject(panel, dict(listed), detail, shares, panel.weigh(shares, actual), careless)
