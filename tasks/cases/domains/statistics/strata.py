"""Two arms with opposite mixes, ripe for Simpson's reversal, and one count in doubt."""

import random
from dataclasses import dataclass
from functools import cached_property

from tasks.cases.domains._inference.claims import Observation, Statement, Vector, draw_shares
from tasks.cases.domains._inference.forms import capital, listed, percents, table

from .settings import Setting
from .study import comparisons, readings, word_margin


@dataclass(frozen=True)
class Strata:
    """The hypotheses: three values of arm 1's successes in stratum 0."""

    setting: Setting
    options: list[str]
    letters: list[str]
    strata: list[str]
    sizes: list[list[int]]
    """By arm and stratum."""
    successes: list[list[list[int]]]
    """By arm, stratum and hypothesis."""
    weights: Vector
    careless_weights: None = None

    def _total(self, arm: int) -> int:
        return sum(counts[0] for counts in self.successes[arm])

    @cached_property
    def _comparisons(self) -> list[Statement]:
        # Sizes are multiples of ten up to 100, so each divides this and every rate is whole.
        scale, point = 25200, 252
        rates = [
            [[scale * n // self.sizes[arm][s] for n in self.successes[arm][s]] for s in range(2)]
            for arm in range(2)
        ]
        gaps = [[a - b for a, b in zip(rates[0][s], rates[1][s], strict=True)] for s in range(2)]
        pooled = self._total(0) * sum(self.sizes[1]) - self._total(1) * sum(self.sizes[0])
        first, second = self.options
        pooled_points = 100 * pooled / (sum(self.sizes[0]) * sum(self.sizes[1]))
        found = comparisons("pooled", first, second, [pooled_points] * 3)
        averaged = [(a + b) / (2 * point) for a, b in zip(*gaps, strict=True)]
        found += comparisons("averaged", first, second, averaged)
        for index in range(2):
            found += comparisons(
                self.strata[index], first, second, [gap / point for gap in gaps[index]]
            )
            within = [(a - b) / point for a, b in zip(*rates[index], strict=True)]
            found += comparisons(self.options[index], self.strata[0], self.strata[1], within)
        return found

    def statements(self, kind: str) -> list[Statement]:
        return self._comparisons

    def observations(self) -> list[Observation]:
        found = []
        # Arm 0's first stratum is in the vignette, so repeating it would stand out.
        for arm, stratum in ((0, 1), (1, 0), (1, 1), (0, 0)):
            counts, size = self.successes[arm][stratum], self.sizes[arm][stratum]
            outcomes = {self.setting.failure: [size - count for count in counts]}
            if arm or stratum:
                outcomes[self.setting.success] = counts
            for verb, values in outcomes.items():
                terms = self.letters[arm], self.strata[stratum], verb
                found += readings(" ".join(terms), values, *terms)
        return found

    def describe(self, draws: random.Random, with_table: bool) -> list[str]:
        setting, (first, second) = self.setting, self.strata
        arms = draws.sample(range(2), 2)
        named = [f"{self.options[arm]} (arm {self.letters[arm]})" for arm in arms]
        opening = f"The {setting.pilot.title} tried {named[0]} and {named[1]}."
        known = self.successes[0][0][0]
        if with_table:
            header = ["Arm", capital(first), capital(second), f"Total that {setting.success}"]
            rows = [[self.letters[arm], *self.sizes[arm], self._total(arm)] for arm in arms]
            figures = f"Counts of {setting.units}:\n\n{table(header, rows)}"
        else:
            figures = " ".join(
                f"Arm {self.letters[arm]} had {self.sizes[arm][0]} {first} and "
                f"{self.sizes[arm][1]} {second} {setting.units}, and {self._total(arm)} "
                f"{setting.success}."
                for arm in arms
            )
        source = draws.choice(("three exports give", "three drafts say"))
        return [
            f"{opening} {figures}",
            f"In arm {self.letters[0]}, {known} of those that {setting.success} were {first}. For "
            f"the corresponding count in arm {self.letters[1]}, {source} "
            f"{listed(self.successes[1][0])}; one is right, with chances of "
            f"{percents(self.weights)} respectively.",
        ]

    def word_statement(self, statement: Statement, affirmed: bool) -> str:
        setting, subject, (first, second) = self.setting, statement.subject, statement.terms
        than = f"had a {'higher' if affirmed else 'lower'} {setting.rate} than"
        pilot, units = f"the {setting.pilot.title}", setting.units
        if subject in self.options:
            return f"With {subject}, the pilot's {first} {units} {than} its {second} ones."
        if subject == "pooled":
            scope = f"Over all {units} in {pilot}"
        elif subject == "averaged":
            scope = f"Weighting the {listed(setting.strata)} groups in {pilot} equally"
        else:
            scope = f"Among {subject} {units} in {pilot}"
        return f"{scope}, {first} {than} {second}."

    def word_argument(self, statement: Statement, hypothesis: int) -> str:
        if statement.subject in self.options:
            groups = tuple(f"the {stratum} {self.setting.units}" for stratum in statement.terms)
            statement = statement._replace(terms=groups)
        return word_margin(statement, hypothesis, "percentage points")

    def word_observation(self, observation: Observation) -> str:
        (letter, stratum, verb), setting = observation.terms, self.setting
        return (
            f"In arm {letter} of the {setting.pilot.title}, {observation.outcome} of the "
            f"{stratum} {setting.units} {verb}."
        )


def draw(draws: random.Random, setting: Setting, letters: list[str]) -> Strata | None:
    sizes = [[draws.randrange(20, 50, 10), draws.randrange(60, 110, 10)] for _ in range(2)]
    sizes[draws.randrange(2)].reverse()
    known, doubted = ([draws.randint(size // 5, size * 4 // 5) for size in arm] for arm in sizes)
    total = sum(doubted)
    # Every cell keeps at least two successes and two failures.
    possible = range(max(2, total - sizes[1][1] + 2), min(sizes[1][0], total) - 1)
    if len(possible) < 8:
        return None
    candidates = sorted(draws.sample(possible, 3))
    successes = [
        [[count] * 3 for count in known],
        [candidates, [total - count for count in candidates]],
    ]
    options, strata = draws.sample(setting.pilot.options, 2), draws.sample(setting.strata, 2)
    return Strata(setting, options, letters, strata, sizes, successes, draw_shares(draws, 3))
