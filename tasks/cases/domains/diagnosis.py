"""Diagnosis: which of three invented conditions each subject has, from base rates and tests."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

from tasks.cases.domains import (
    Say,
    Wording,
    capital,
    documents,
    first_case,
    inference,
    listed,
    load_wording,
    percents,
    say,
    table,
)
from tasks.cases.domains.inference import (
    MOVED,
    OPEN,
    SETTLED,
    Observation,
    Proposition,
    Vector,
    draw_shares,
)
from tasks.cases.items import Case

_KINDS = ("condition", "action", "test")
"""Of claim."""
_DETAILS = ("origin", "void", "reversed", "immune")
"""The kinds of late remark that change the answer. Each has a template."""
_CONDITION_COUNT = 3
_TEST_COUNT = 7
_ROLES = (("MM", "OO", "S"), ("MM", "M", "O", "S"), ("M", "M", "OO", "S"))
"""The possible roles (`MOVED`, `OPEN`, `SETTLED`) of the claims about each subject."""
_SHARE_HIGH = {("condition", MOVED): 0.51, ("condition", OPEN): 0.6, ("condition", SETTLED): 0.65}
_WORDING = load_wording(__file__)


@dataclass(frozen=True)
class LabPanel:
    """The conditions with their base rates, and the tests that tell them apart."""

    conditions: tuple[str, ...]
    shares: Vector
    rates: dict[str, Vector]
    """For each test, the percentage of positives under each condition."""
    calls_for_action: tuple[bool, ...]

    @cached_property
    def informative(self) -> list[str]:
        return [test for test, rates in self.rates.items() if len(set(rates)) > 1]

    @cached_property
    def statements(self) -> dict[str, list[Proposition]]:
        names = self.conditions
        subjects: dict[str, dict[str, Vector]] = {
            "condition": {name: [100 * (name == other) for other in names] for name in names},
            "action": {"action": [100 * called for called in self.calls_for_action]},
            "test": {test: self.rates[test] for test in self.informative},
        }
        return {
            kind: [
                Proposition(kind, subject, percent, names_a_hypothesis=kind == "condition")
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
    panel: LabPanel
    results: dict[str, bool]
    """As given in the vignette. A void or reversed one comes first."""
    detail: str | None
    shares: Vector
    weights: Vector
    careless_weights: Vector | None

    def statements(self, kind: str) -> list[Proposition]:
        return [item for item in self.panel.statements[kind] if item.subject not in self.results]

    def observations(self) -> list[Observation]:
        return [item for item in self.panel.observations if item.subject not in self.results]


def generate(draws: random.Random) -> Case:
    return inference.shuffle_claims(
        draws, first_case(partial(_attempt, draws, draws.choice(_ROLES)))
    )


def _attempt(draws: random.Random, roles: Sequence[str]) -> Case | None:
    scenario = draws.choice(_WORDING["scenarios"])
    conditions = [
        f"{name} {draws.choice(scenario['ailments'])}"
        for name in draws.sample(_WORDING["conditions"], _CONDITION_COUNT)
    ]
    panel = _draw_panel(draws, conditions, draws.sample(_WORDING["tests"], _TEST_COUNT))
    draw_subject = partial(_draw_subject, draws, panel)
    puzzles = inference.choose_puzzles(draws, roles, _KINDS, _DETAILS, draw_subject, _SHARE_HIGH)
    if puzzles is None:
        return None

    subjects, claims = {}, []
    word = partial(say, _WORDING, draws, conditions=conditions, result=_result, **scenario)
    names = _draw_names(draws, scenario, len(puzzles))
    for name, (subject, chosen) in zip(names, puzzles, strict=True):
        subjects[name] = subject
        claims += inference.word_claims(draws, chosen, partial(word, name=name))
    layout = draws.choice(_WORDING["layouts"])
    notes = _notes(word, panel, subjects, layout in documents.WITH_TABLES)
    return Case(notes.lay_out(draws, layout, scenario), tuple(claims))


def _draw_panel(draws: random.Random, conditions: list[str], tests: list[str]) -> LabPanel:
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
        # Flipping half the rows makes a positive result no more informative than a negative one.
        rates[test] = row if draws.random() < 0.5 else [100 - rate for rate in row]
    calls_for_action = tuple(draws.sample([True, False, draws.random() < 0.5], 3))
    return LabPanel(tuple(conditions), draw_shares(draws, 3), rates, calls_for_action)


def _draw_subject(draws: random.Random, panel: LabPanel, detail: str | None) -> Subject:
    count = 2 if detail == "void" else draws.choice((1, 2, 2))
    shown = [(test, draws.random() < 0.5) for test in draws.sample(panel.informative, count)]
    shares, actual = panel.shares, shown
    if detail == "origin":
        shares = draw_shares(draws, 3)
    elif detail == "immune":
        excluded = draws.randrange(3)
        shares = [share * (index != excluded) for index, share in enumerate(shares)]
    elif detail == "void":
        actual = shown[1:]
    elif detail == "reversed":
        actual = [(shown[0][0], not shown[0][1]), *shown[1:]]
    careless = panel.weigh(panel.shares, shown) if detail else None
    return Subject(panel, dict(shown), detail, shares, panel.weigh(shares, actual), careless)


def _draw_names(draws: random.Random, scenario: Wording, count: int) -> list[str]:
    if "names" in scenario:
        return draws.sample(scenario["names"], count)
    first, last = scenario["numbers"]
    return [f"{capital(scenario['noun'])} {n}" for n in draws.sample(range(first, last + 1), count)]


def _notes(
    word: Say, panel: LabPanel, subjects: dict[str, Subject], with_tables: bool
) -> documents.CaseNotes:
    def shares(values: Vector, link: str) -> str:
        return listed(f"{p}% {link}{c}" for c, p in zip(panel.conditions, values, strict=True))

    opening = word("opening", count={3: "three", 4: "four"}[len(subjects)])
    independence = word("independence")
    results = []
    for name, subject in subjects.items():
        found = [f"{_result(result)} on {test}" for test, result in sorted(subject.results.items())]
        results.append(word("results", name=name, results=found))
    heading = word("results_heading")

    base_rates = word("base_rates", shares=partial(shares, panel.shares))
    rule = word("action_rule", acted_on=list(compress(panel.conditions, panel.calls_for_action)))
    paragraphs, tests = [f"{base_rates} {rule}"], sorted(panel.rates.items())
    if with_tables:
        rows = [[test, *(f"{rate}%" for rate in rates)] for test, rates in tests]
        paragraphs.append(word("test_table", rates=table(["Test", *panel.conditions], rows)))
        paragraphs += [independence, "\n- ".join([heading, *results])]
    else:
        in_prose = "; ".join(f"{test} {percents(rates)}" for test, rates in tests)
        sentence = word("test_rates", order=listed(panel.conditions), rates=in_prose)
        paragraphs += [f"{sentence} {independence}", " ".join([heading, *results])]

    ((name, subject),) = (each for each in subjects.items() if each[1].detail)
    detail = word(
        f"{subject.detail}_detail",
        name=name,
        test=next(iter(subject.results)),
        shares=partial(shares, subject.shares),
        excluded=[c for c, p in zip(panel.conditions, subject.shares, strict=True) if not p],
    )
    return documents.CaseNotes(opening, paragraphs, detail)


def _result(positive: bool) -> str:
    return "positive" if positive else "negative"
