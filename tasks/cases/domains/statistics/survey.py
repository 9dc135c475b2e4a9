"""A survey whose headline leaves out one of two groups. Facts are counts from an audit."""

import random
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from tasks.cases.domains._inference.claims import Observation, Statement, Vector, draw_shares
from tasks.cases.domains._inference.forms import listed, percents, table

from .settings import Setting
from .study import comparisons, readings, word_margin


@dataclass(frozen=True)
class Survey:
    """The hypotheses: three ways in which group 1, left out of the headline, may have split."""

    setting: Setting
    options: list[str]
    letters: list[str]
    groups: list[str]
    sizes: list[int]
    headline: Vector
    splits: list[Vector]
    weights: Vector
    careless_weights: None = None

    def _counts(self, group: int, option: int) -> list[int]:
        splits = self.splits if group else [self.headline] * 3
        return [self.sizes[group] * split[option] // 100 for split in splits]

    @cached_property
    def _comparisons(self) -> list[Statement]:
        totals = [
            [a + b for a, b in zip(self._counts(0, option), self._counts(1, option), strict=True)]
            for option in range(3)
        ]
        found = []
        for first, second in combinations(range(3), 2):
            margins = [a - b for a, b in zip(totals[first], totals[second], strict=True)]
            names = self.options[first], self.options[second]
            found += comparisons(listed(names), *names, margins)
        for index, option in enumerate(self.options):
            margins = [self.headline[index] - split[index] for split in self.splits]
            found += comparisons(option, self.groups[0], self.groups[1], margins)
        return found

    def statements(self, kind: str) -> list[Statement]:
        return self._comparisons

    def observations(self) -> list[Observation]:
        return [
            reading
            for index, group in enumerate(self.groups)
            for option, letter in enumerate(self.letters)
            for reading in readings(f"{group} {letter}", self._counts(index, option), group, letter)
        ]

    def describe(self, draws: random.Random, with_table: bool) -> list[str]:
        pairs = zip(self.options, self.letters, strict=True)
        options = listed((f"{option} (option {letter})" for option, letter in pairs), "or")
        order = listed(self.letters)
        opening = (
            f"Everyone in the {self.setting.survey.title} picked a single favourite: {options}. "
            f"The headline split, {percents(self.headline)} in that order, covers only the "
            f"{self.sizes[0]} {self.groups[0]}."
        )
        lost = draws.choice(("were dropped by a filter", "replied after the cut-off"))
        rest = f"The other respondents, {self.sizes[1]} {self.groups[1]}, {lost}."
        splits = list(zip(self.splits, self.weights, strict=True))
        if with_table:
            rows = [[f"{value}%" for value in (*split, chance)] for split, chance in splits]
            doubt = "Exactly one of these rows is their split:\n\n"
            doubt += table([*self.letters, "Chance"], rows)
        else:
            choices = (
                f"{'/'.join(map(str, split))} ({chance}% likely)" for split, chance in splits
            )
            doubt = f"Their percentage split across {order} is exactly {listed(choices, 'or')}."
        return [opening, f"{rest} {doubt}"]

    def word_statement(self, statement: Statement, affirmed: bool) -> str:
        (first, second), title = statement.terms, self.setting.survey.title
        if statement.subject in self.options:
            share = "larger" if affirmed else "smaller"
            return (
                f"In the {title}, a {share} share of {first} than of {second} "
                f"chose {statement.subject}."
            )
        votes = "more" if affirmed else "fewer"
        return f"Counting both groups surveyed, {first} got {votes} votes than {second}."

    def word_argument(self, statement: Statement, hypothesis: int) -> str:
        unit = "percentage points" if statement.subject in self.options else "votes"
        return word_margin(statement, hypothesis, unit)

    def word_observation(self, observation: Observation) -> str:
        (group, letter), title = observation.terms, self.setting.survey.title
        return f"In the raw {title} data, {observation.outcome} {group} chose option {letter}."


def draw(draws: random.Random, setting: Setting, letters: list[str]) -> Survey | None:
    headline, *splits = (draw_shares(draws, 3) for _ in range(4))
    if len(set(splits)) < 3:
        return None
    return Survey(
        setting,
        options=draws.sample(setting.survey.options, 3),
        letters=sorted(letters),
        groups=draws.sample(setting.groups, 2),
        sizes=draws.sample(range(60, 420, 20), 2),
        headline=headline,
        splits=list(splits),
        weights=draw_shares(draws, 3),
    )
