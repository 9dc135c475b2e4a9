"""The settings and sentences of diagnosis cases. Every condition and test is invented."""

import random
from dataclasses import dataclass

from tasks.cases.domains._inference import forms
from tasks.cases.domains._inference.claims import Observation, Statement
from tasks.cases.domains._inference.forms import capital, listed, percents

from .model import Panel, Subject

CONDITION_NAMES = (
    *("Velm", "Ostrel", "Karrow", "Dunmere", "Pellid", "Sarn", "Brevik", "Tolvan"),
    *("Marl", "Quenby", "Iskar", "Fenrow", "Halvet", "Norrel", "Yarrin", "Celdon"),
)
TEST_NAMES = (
    *("Arlo", "Brisco", "Corvin", "Delmar", "Elvet", "Farro", "Gantry", "Hesper", "Ilden"),
    *("Jarvik", "Kestin", "Lomas", "Merrit", "Nyland", "Orlan", "Pruitt", "Rusk", "Tamsel"),
)
_FORMS = (forms.EMAIL, forms.TICKET, forms.CHAT, forms.HANDOVER, forms.MEMO)


@dataclass(frozen=True)
class Setting:
    title: str
    writer: str
    reader: str
    noun: str
    names: tuple[str, ...]
    sign: str
    ailments: tuple[str, ...]
    action: str
    origin: str
    colours: tuple[str, ...]


def _numbered(label: str, first: int, last: int) -> tuple[str, ...]:
    return tuple(f"{label} {number}" for number in range(first, last))


SETTINGS = (
    Setting(
        "Coughing dogs in the kennel block",
        "duty vet",
        "practice lead",
        "dog",
        ("Biscuit", "Juno", "Pepper", "Otto", "Maple", "Rufus", "Skye", "Bramble", "Ziggy"),
        "a dry cough",
        ("cough", "fever", "syndrome"),
        "isolation",
        "came from the rescue centre",
        ("The washing machine is leaking again.", "Reception has already rung the owners."),
    ),
    Setting(
        "Lame heifers",
        "herd manager",
        "farm vet",
        "heifer",
        _numbered("Heifer", 110, 480),
        "swollen joints",
        ("fever", "disease", "palsy"),
        "a movement ban",
        "came from the hill farm",
        ("The lower gate is stuck, so use the lane.", "The feed delivery has slipped a day."),
    ),
    Setting(
        "Leaf curl in the orchard",
        "orchard manager",
        "crop adviser",
        "tree",
        _numbered("Tree", 11, 99),
        "curled leaves",
        ("blight", "canker", "wilt", "rust"),
        "hard pruning",
        "came from the coastal nursery",
        ("The long ladder is out on loan.", "The mower is booked in for a service."),
    ),
    Setting(
        "Poor feeding at the hatchery",
        "hatchery technician",
        "fish health officer",
        "tank",
        _numbered("Tank", 2, 40),
        "fish off their feed",
        ("rot", "fluke", "pox"),
        "a salt bath",
        "was stocked by the river supplier",
        ("The new nets have finally arrived.", "A school party visits next week."),
    ),
    Setting(
        "Patchy brood at the apiary",
        "beekeeper",
        "bee inspector",
        "hive",
        _numbered("Hive", 2, 60),
        "patchy brood",
        ("mould", "virus", "disease"),
        "requeening",
        "came from the heath site",
        ("The spare smoker is in the van.", "We are nearly out of jar labels."),
    ),
    Setting(
        "Rash cases on the assessment unit",
        "ward registrar",
        "duty consultant",
        "patient",
        _numbered("Patient", 2, 30),
        "a ringed rash",
        ("fever", "syndrome", "disease"),
        "admission",
        "came from the island clinic",
        ("The label printer is jammed again.", "Teaching has moved to the seminar room."),
    ),
)


def word_statement(
    draws: random.Random, setting: Setting, name: str, statement: Statement, affirmed: bool
) -> str:
    subject = statement.subject
    if statement.kind == "test":
        result = _result(affirmed)
        return draws.choice(
            (
                f"If the {subject} test is run on {name}, it will be {result}.",
                f"{name} would be {result} on the {subject} test.",
            )
        )
    if statement.kind == "action":
        calls = "calls" if affirmed else "does not call"
        return f"The condition affecting {name} {calls} for {setting.action}."
    return draws.choice(
        (
            f"{name} {'has' if affirmed else 'does not have'} {subject}.",
            f"The right diagnosis for {name} is {'' if affirmed else 'not '}{subject}.",
        )
    )


def word_argument(
    setting: Setting, name: str, conditions: list[str], statement: Statement, hypothesis: int
) -> str:
    holds = statement.percent[hypothesis] > 50
    link = {
        "condition": "",
        "action": f", which {'calls' if holds else 'does not call'} for {setting.action}",
        "test": f", which is more often than not {_result(holds)} on the {statement.subject} test",
    }[statement.kind]
    return (
        f"Multiply each base rate by the chance of the results for {name}, and nothing comes out "
        f"above {conditions[hypothesis]}{link}."
    )


def word_observation(draws: random.Random, name: str, observation: Observation) -> str:
    test, result = observation.subject, _result(bool(observation.outcome))
    return draws.choice(
        (
            f"The {test} test on {name} came back {result}.",
            f"{name} is {result} on the {test} test.",
            f"The lab has {name} down as {result} on the {test} test.",
        )
    )


def word_vignette(
    draws: random.Random, setting: Setting, panel: Panel, subjects: dict[str, Subject]
) -> str:
    form = draws.choice(_FORMS)
    count = {3: "three", 4: "four"}[len(subjects)]
    opening = draws.choice(
        (
            f"We have {count} {setting.noun}s with {setting.sign}, and no diagnoses yet.",
            f"{capital(count)} {setting.noun}s with {setting.sign} still need a diagnosis.",
            f"This week brought {count} {setting.noun}s with {setting.sign}.",
        )
    )
    independent = draws.choice(
        (
            "The cases are independent of one another, and so are the tests, given the condition.",
            "Treat each case as independent, and test results as independent given the condition.",
        )
    )
    acted_on = [
        name for name, acts in zip(panel.conditions, panel.calls_for_action, strict=True) if acts
    ]
    policy = f"Only {listed(acted_on)} {'calls' if len(acted_on) == 1 else 'call'} for"
    results = [_results(draws, name, subject) for name, subject in subjects.items()]
    lead = draws.choice(("Results so far:", "Back from the lab:", "What we have:"))
    (detail,) = (
        _detail(setting, name, subject) for name, subject in subjects.items() if subject.detail
    )
    paragraphs = [
        f"{_base_rates(draws, setting, panel)} {policy} {setting.action}.",
        _rates(draws, panel, form.has_tables),
        independent,
        ("\n- " if form.has_tables else " ").join([lead, *results]),
    ]
    if not form.has_tables:
        paragraphs[1:3] = [" ".join(paragraphs[1:3])]
    colour = draws.choice(setting.colours)
    report = forms.Report(
        setting.title, setting.writer, setting.reader, opening, paragraphs, detail, colour
    )
    return form.lay_out(draws, report)


def _result(positive: bool) -> str:
    return "positive" if positive else "negative"


def _base_rates(draws: random.Random, setting: Setting, panel: Panel) -> str:
    pairs = list(zip(panel.conditions, panel.shares, strict=True))
    return draws.choice(
        (
            f"Every such {setting.noun} has exactly one of three conditions. Before testing, "
            f"our records put the chances at {listed(f'{p}% for {c}' for c, p in pairs)}.",
            "The cause is always one of three conditions, never two at once. Of the cases we see "
            f"here, {listed(f'{p}% are {c}' for c, p in pairs)}.",
        )
    )


def _rates(draws: random.Random, panel: Panel, as_table: bool) -> str:
    tests = sorted(panel.rates)
    if as_table:
        rows = [[test, *(f"{rate}%" for rate in panel.rates[test])] for test in tests]
        table = forms.table(["Test", *panel.conditions], rows)
        return f"How often each test is positive, by condition:\n\n{table}"
    order = listed(panel.conditions)
    lead = draws.choice(
        (
            f"The lab sheet gives each test's chance of a positive under {order}, in that order:",
            f"For {order} respectively, the tests come back positive this often:",
        )
    )
    return f"{lead} {'; '.join(f'{test} {percents(panel.rates[test])}' for test in tests)}."


def _results(draws: random.Random, name: str, subject: Subject) -> str:
    results = listed(
        f"{_result(positive)} on {test}" for test, positive in sorted(subject.results.items())
    )
    return f"{name} {draws.choice(('tested', 'was', 'came back'))} {results}."


def _detail(setting: Setting, name: str, subject: Subject) -> str:
    conditions, test = subject.panel.conditions, next(iter(subject.results))
    if subject.detail == "origin":
        shares = listed(f"{p}% {c}" for c, p in zip(conditions, subject.shares, strict=True))
        return f"{name} {setting.origin}, whose cases run {shares} instead."
    if subject.detail == "immune":
        excluded = conditions[subject.shares.index(0)]
        return (
            f"{name} was treated in the spring and cannot have {excluded}; "
            "the treatment has no bearing on the other two, or on the tests."
        )
    if subject.detail == "void":
        return f"The {test} result for {name} turns out to belong to an unrelated sample."
    return f"The {test} result for {name} was copied down the wrong way round."
