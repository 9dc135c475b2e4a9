"""Statistics: two unrelated studies, one with its mechanism in doubt and one with a figure.

The first is a `Replication` or a `Confounding`, and the second a `Strata` or a `Survey`. Claims
name the options compared while facts give only their letters, so the direction of a fact is
hidden from anyone who has not read the vignette. Each class has its templates in statistics.toml.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, permutations

from tasks.cases.domains import (
    Say,
    Wording,
    documents,
    first_case,
    inference,
    listed,
    load_wording,
    say,
)
from tasks.cases.domains.inference import (
    MOVED,
    OPEN,
    CasePuzzle,
    Observation,
    Proposition,
    Vector,
    draw_shares,
)
from tasks.cases.items import Case

_ROLES = (("MM", "OOS"), ("MM", "OSS"), ("MM", "MSS"), ("OO", "MMS"), ("M", "MMSS"))
"""The roles of the claims about the mechanism, and about the figures."""
_SHARE_HIGH = {
    ("better", MOVED): 0.43,
    ("better", OPEN): 0.68,
    ("rerun", MOVED): 0.66,
    ("rerun", OPEN): 0.95,
    ("cause", MOVED): 0.36,
    ("cause", OPEN): 0.82,
}
_COMPARISON = "comparison"
_UNREPORTED: dict[str, tuple[int | None, ...]] = {
    "one other run, which named no winner": (None,),
    "two other runs, neither of which named a winner": (None, None),
    "one other run, which named the opposite winner": (1,),
}
"""The arms that won the runs left out of the write-up."""
_WORDING = load_wording(__file__)

_DrawStudy = Callable[[random.Random, Wording, list[str]], CasePuzzle | None]
"""Takes a scenario, and letters for the study's options."""


def generate(draws: random.Random) -> Case:
    mechanisms: list[tuple[_DrawStudy, Sequence[str]]] = [
        (_draw_replication, ("better", "rerun")),
        (_draw_confounding, ("superior", "cause")),
    ]
    roles, (draw_mechanism, kinds) = draws.choice(_ROLES), draws.choice(mechanisms)
    draw_figures = draws.choice((_draw_strata, _draw_survey))
    attempt = partial(_attempt, draws, roles, draw_mechanism, kinds, draw_figures)
    return inference.shuffle_claims(draws, first_case(attempt))


def _attempt(
    draws: random.Random,
    roles: tuple[str, str],
    draw_mechanism: _DrawStudy,
    kinds: Sequence[str],
    draw_figures: _DrawStudy,
) -> Case | None:
    scenario = draws.choice(_WORDING["scenarios"])
    letters = draws.sample("BCDFGHJKLMNPRSTVW", 5)
    draw_first = partial(draw_mechanism, draws, scenario, letters[:2])
    if not (first := inference.choose_claims(draws, roles[0], kinds, draw_first, _SHARE_HIGH)):
        return None
    draw_second = partial(draw_figures, draws, scenario, letters[2:])
    kinds = [_COMPARISON] * len(roles[1])
    if not (second := inference.choose_claims(draws, roles[1], kinds, draw_second, {})):
        return None

    layout = draws.choice(_WORDING["layouts"])

    def word(study: CasePuzzle) -> Say:
        templates = _WORDING[type(study).__name__.lower()]
        values = {**scenario, **vars(study), "with_table": layout in documents.WITH_TABLES}
        return partial(say, templates, draws, study=study, **values)

    paragraphs, claims = [], []
    for study, chosen in (first, second) if draws.random() < 0.5 else (second, first):
        paragraphs += [word(study)("first_paragraph"), word(study)("second_paragraph")]
        claims += inference.word_claims(draws, chosen, word(study))
    notes = documents.CaseNotes(
        say(_WORDING, draws, "openings"), paragraphs, word(first[0])("detail")
    )
    return Case(notes.lay_out(draws, layout, scenario), tuple(claims))


@dataclass(frozen=True)
class Replication:
    """An experiment whose write-up reports one win out of several runs. Facts are reruns.

    The hypotheses: arm 0, the reported winner, is better; arm 1 is; they are equally good.
    """

    options: list[str]
    letters: list[str]
    prior: Vector
    power: int
    wrong_winner: int
    false_winner: int
    unreported: str
    venues: list[str]
    spoiled: list[str]
    """Venues where both arms got the same treatment."""

    def likelihood(self, winner: int | None) -> Vector:
        if winner is None:
            missed = 100 - self.power - self.wrong_winner
            return [missed, missed, 100 - 2 * self.false_winner]
        chances = [self.power if arm == winner else self.wrong_winner for arm in range(2)]
        return [*chances, self.false_winner]

    def _weigh(self, *winners: int | None) -> Vector:
        weights = self.prior
        for winner in winners:
            weights = [a * b for a, b in zip(weights, self.likelihood(winner), strict=True)]
        return weights

    @property
    def weights(self) -> Vector:
        return self._weigh(0, *_UNREPORTED[self.unreported])

    @property
    def careless_weights(self) -> Vector:
        return self._weigh(0)

    def statements(self, kind: str) -> list[Proposition]:
        arms = enumerate(permutations(self.options))
        if kind == "better":
            return [
                Proposition(kind, kind, _only_under(arm), terms, names_a_hypothesis=True)
                for arm, terms in arms
            ]
        return [Proposition(kind, kind, self.likelihood(arm), terms) for arm, terms in arms]

    @staticmethod
    def places(venues: list[str]) -> str:
        """Such as "in Japan and Spain"."""
        return f"{venues[0].split()[0]} {listed(sorted(venue.split()[1] for venue in venues))}"

    def observations(self) -> list[Observation]:
        chance_alone = [self.false_winner] * 3
        return [
            Observation(venue, arm, chance_alone if venue in self.spoiled else self.likelihood(arm))
            for venue in self.venues
            for arm in range(2)
        ]


def _draw_replication(draws: random.Random, scenario: Wording, letters: list[str]) -> Replication:
    better = [draws.choice((10, 20, 30, 40)) for _ in range(2)]
    power, wrong_winner = draws.choice(((60, 2), (70, 1), (70, 5), (80, 2), (90, 1), (90, 2)))
    venues = draws.sample(scenario["venues"], 5)
    return Replication(
        options=draws.sample(scenario["experiment"]["options"], 2),
        letters=letters,
        prior=[*better, 100 - sum(better)],
        power=power,
        wrong_winner=wrong_winner,
        false_winner=draws.choice((2, 5, 5, 10)),
        # An opposite winner passes selection far more easily, so it is drawn less often.
        unreported=draws.choices(list(_UNREPORTED), (4, 4, 1))[0],
        venues=venues,
        spoiled=venues[: draws.randint(2, 3)],
    )


@dataclass(frozen=True)
class Confounding:
    """An observational lead that is real, or reversed by one confounder. Facts are adjustments.

    The hypotheses: the first cause made group 0's lead; the second did; the lead is real.
    """

    options: list[str]
    letters: list[str]
    causes: list[str]
    covariates: list[str]
    """The first two are those that the causes skew."""
    prior: Vector
    flag_rates: Vector
    flagged: bool

    def _weigh(self, flagged: bool) -> Vector:
        return [
            share * (rate if flagged else 100 - rate)
            for share, rate in zip(self.prior, self.flag_rates, strict=True)
        ]

    @property
    def weights(self) -> Vector:
        return self._weigh(self.flagged)

    @property
    def careless_weights(self) -> Vector:
        return self._weigh(not self.flagged)

    def statements(self, kind: str) -> list[Proposition]:
        if kind == "superior":
            return [
                Proposition(kind, kind, [0, 0, 100], tuple(self.options)),
                Proposition(kind, kind, [100, 100, 0], tuple(reversed(self.options))),
            ]
        return [
            Proposition(kind, cause, _only_under(index), names_a_hypothesis=True)
            for index, cause in enumerate(self.causes)
        ]

    def observations(self) -> list[Observation]:
        observations = []
        for index, covariate in enumerate(self.covariates):
            reverses = [int(index == actual) for actual in range(2)] + [0]
            observations.append(Observation(covariate, 1, reverses))
            observations.append(Observation(covariate, 0, [1 - value for value in reverses]))
        return observations


def _draw_confounding(draws: random.Random, scenario: Wording, letters: list[str]) -> Confounding:
    return Confounding(
        options=draws.sample(scenario["observational"]["options"], 2),
        letters=letters,
        causes=draws.sample(_WORDING["causes"], 2),
        covariates=draws.sample(scenario["covariates"], 6),
        prior=draw_shares(draws, 3),
        flag_rates=[
            *draws.sample([draws.choice((80, 90, 95)), draws.choice((30, 40, 60, 70))], 2),
            draws.choice((5, 10, 20)),
        ],
        flagged=draws.random() < 0.5,
    )


@dataclass(frozen=True)
class Strata:
    """Two arms with opposite mixes, prone to Simpson's paradox, and one count in doubt.

    The hypotheses: three values of arm 1's successes in stratum 0.
    """

    scenario: Wording
    options: list[str]
    letters: list[str]
    strata: list[str]
    sizes: list[list[int]]
    """By arm and stratum."""
    successes: list[list[list[int]]]
    """By arm, stratum and hypothesis."""
    weights: Vector
    careless_weights: None = None

    def total(self, arm: int) -> int:
        return sum(counts[0] for counts in self.successes[arm])

    @cached_property
    def _comparisons(self) -> list[Proposition]:
        # Sizes are multiples of ten up to 100, so each divides this and every rate is whole.
        scale, point = 25200, 252
        rates = [
            [[scale * n // self.sizes[arm][s] for n in self.successes[arm][s]] for s in range(2)]
            for arm in range(2)
        ]
        gaps = [[a - b for a, b in zip(rates[0][s], rates[1][s], strict=True)] for s in range(2)]
        pooled = self.total(0) * sum(self.sizes[1]) - self.total(1) * sum(self.sizes[0])
        first, second = self.options
        pooled_points = 100 * pooled / (sum(self.sizes[0]) * sum(self.sizes[1]))
        found = _compare("pooled", first, second, [pooled_points] * 3)
        averaged = [(a + b) / (2 * point) for a, b in zip(*gaps, strict=True)]
        found += _compare("averaged", first, second, averaged)
        for index in range(2):
            found += _compare(
                self.strata[index], first, second, [gap / point for gap in gaps[index]]
            )
            within = [(a - b) / point for a, b in zip(*rates[index], strict=True)]
            found += _compare(self.options[index], self.strata[0], self.strata[1], within)
        return found

    def statements(self, kind: str) -> list[Proposition]:
        return self._comparisons

    def observations(self) -> list[Observation]:
        found = []
        # Arm 0's first stratum is in the vignette, so repeating it would stand out.
        for arm, stratum in ((0, 1), (1, 0), (1, 1), (0, 0)):
            counts, size = self.successes[arm][stratum], self.sizes[arm][stratum]
            outcomes = {self.scenario["failure"]: [size - count for count in counts]}
            if arm or stratum:
                outcomes[self.scenario["success"]] = counts
            for verb, values in outcomes.items():
                terms = self.letters[arm], self.strata[stratum], verb
                found += _readings(" ".join(terms), values, *terms)
        return found


def _draw_strata(draws: random.Random, scenario: Wording, letters: list[str]) -> Strata | None:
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
    options, strata = (
        draws.sample(scenario["pilot"]["options"], 2),
        draws.sample(scenario["strata"], 2),
    )
    return Strata(scenario, options, letters, strata, sizes, successes, draw_shares(draws, 3))


@dataclass(frozen=True)
class Survey:
    """A survey whose headline leaves out one of two groups. Facts are counts from an audit.

    The hypotheses: three ways in which group 1, left out of the headline, may have split.
    """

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
    def _comparisons(self) -> list[Proposition]:
        totals = [
            [a + b for a, b in zip(self._counts(0, option), self._counts(1, option), strict=True)]
            for option in range(3)
        ]
        found = []
        for first, second in combinations(range(3), 2):
            margins = [a - b for a, b in zip(totals[first], totals[second], strict=True)]
            names = self.options[first], self.options[second]
            found += _compare(listed(names), *names, margins)
        for index, option in enumerate(self.options):
            margins = [self.headline[index] - split[index] for split in self.splits]
            found += _compare(option, self.groups[0], self.groups[1], margins)
        return found

    def statements(self, kind: str) -> list[Proposition]:
        return self._comparisons

    def observations(self) -> list[Observation]:
        return [
            reading
            for index, group in enumerate(self.groups)
            for option, letter in enumerate(self.letters)
            for reading in _readings(
                f"{group} {letter}", self._counts(index, option), group, letter
            )
        ]


def _draw_survey(draws: random.Random, scenario: Wording, letters: list[str]) -> Survey | None:
    headline, *splits = (draw_shares(draws, 3) for _ in range(4))
    if len(set(splits)) < 3:
        return None
    return Survey(
        options=draws.sample(scenario["survey"]["options"], 3),
        letters=sorted(letters),
        groups=draws.sample(scenario["groups"], 2),
        sizes=draws.sample(range(60, 420, 20), 2),
        headline=headline,
        splits=list(splits),
        weights=draw_shares(draws, 3),
    )


def _only_under(hypothesis: int) -> Vector:
    """The percentages of a statement that holds under just this one of three hypotheses."""
    return [100 * (each == hypothesis) for each in range(3)]


def _compare(subject: str, first: str, second: str, margins: Sequence[float]) -> list[Proposition]:
    """That each is above the other. None where they may tie, so "lower" denies "higher"."""
    if 0 in margins:
        return []
    return [
        Proposition(_COMPARISON, subject, [100 * (m > 0) for m in lead], terms, margins=lead)
        for terms, lead in (((first, second), margins), ((second, first), [-m for m in margins]))
    ]


def _readings(subject: str, counts: Sequence[int], *terms: str) -> list[Observation]:
    """Each value that a count may take, given its value under each hypothesis."""
    return [
        Observation(subject, value, [int(count == value) for count in counts], terms)
        for value in dict.fromkeys(counts)
    ]
