"""Code review: what a short program returns, when its settings and a helper's version are unknown.

The source that is shown is the source that is run. All of it comes from code_review.toml.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import eq
from types import CodeType
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from graphs.seeding import seeded
from tasks.cases.domains import documents, engineering, fill, first_case, load_wording, say
from tasks.cases.domains.engineering import (
    CandidateClaim,
    Evidence,
    Odds,
    Unknown,
    Worlds,
)
from tasks.cases.items import Case

FIRST, SECOND, HELPER = range(3)
"""The unknowns of every program: two settings, and the version of a helper."""
_UNKNOWNS_READ = ((FIRST, HELPER), (SECOND,))
"""By a program's first function, and by its second."""
_DEFECT_RATE = 0.75
_CALLS_PER_FUNCTION = 6
_TRIAL_RUNS = 6
_RUN_RATE = 0.7
_CORRECT_CALLS_KEPT = 0.3
_CLEARED_CALLS_KEPT = 0.5

Arguments = tuple[object, ...]


class LibraryHelper(NamedTuple):
    """A function of a library. One version has the correct body, and the other a buggy one."""

    library: str
    name: str
    parameters: str
    correct: str
    buggy: Sequence[str]


@dataclass(frozen=True)
class Program:
    name: str
    titles: Sequence[str]
    backgrounds: Sequence[str]
    requirement: str
    source: str
    """Correct with the correct helper. It has placeholders for the two keys and the constants."""
    functions: Sequence[str]
    defects: Sequence[tuple[str, str]]
    """Each is a piece of the source, and what replaces it."""
    settings: Mapping[str, Sequence[int]]
    """The possible values of the two settings, by the suffix of their keys."""
    constants: Mapping[str, Sequence[int]]
    helper: LibraryHelper


_WORDING = load_wording(__file__)
_say = partial(say, _WORDING)
PROGRAMS = TypeAdapter(list[Program]).validate_python(_WORDING["programs"])


class ConfigKey(NamedTuple):
    name: str
    odds: Odds

    @property
    def quantity(self) -> Unknown:
        return Unknown(f"`{self.name}`", "{}", self.odds, separator="")


@dataclass(frozen=True)
class Change:
    """A program as it is put up for review."""

    program: Program
    constants: Mapping[str, int]
    keys: Sequence[ConfigKey]
    """The two that the code reads."""
    unread_keys: Sequence[ConfigKey]
    """A look-alike for each."""
    template: str
    """The program's source, with any defect planted."""
    versions: Odds
    """The major versions of the helper's library."""
    helper_bodies: Mapping[int, str]

    @property
    def version_quantity(self) -> Unknown:
        return Unknown(f"the installed {self.program.helper.library}", "v{}", self.versions)

    def fill(self, text: str) -> str:
        first, second = (key.name for key in self.keys)
        return fill(text, first=first, second=second, **self.constants)

    def helper(self, version: int) -> Callable[..., object]:
        return _helper(self.program.helper.parameters, self.helper_bodies[version])


@dataclass(frozen=True)
class TracedCall:
    """A call's results, in each cell of worlds that its function can tell apart."""

    function: str
    reads: tuple[int, ...]
    arguments: Arguments
    results: list[int]
    required: list[int]
    careless: list[int]
    """As read by one who misses the defect or, if there is none, the buggy helper."""

    def mistaken_about_value(self, cell: int, value: int) -> int:
        """A wrong result, which is `value` just if the right one is not."""
        if self.results[cell] != value:
            return value
        others = [each for each in self._misreadings(cell) if each != value]
        return next(iter(others), abs(value + seeded(self.arguments).choice((-1, 1))))

    def mistaken_about_bound(self, cell: int, bound: int) -> int:
        """A wrong result, which is above `bound` just if the right one is not."""
        right = self.results[cell]
        others = [each for each in self._misreadings(cell) if (each > bound) != (right > bound)]
        # As round as the right one, which would otherwise stand out.
        step = next(step for step in (100, 10, 5, 1) if right % step == 0 and 2 * step <= bound + 1)
        steps = -(-abs(right - bound) // step)
        mirrored = (bound // step + (max(steps, 1) if right <= bound else 1 - steps)) * step
        return next(iter(others), max(mirrored, 0))

    def _misreadings(self, cell: int) -> list[int]:
        """What a reader gets who misses the defect, or who takes the wrong setting."""
        return [self.careless[cell], self.required[cell], *self.results]


def generate(draws: random.Random) -> Case:
    return first_case(partial(_attempt, draws, draws.choice(PROGRAMS)))


def _attempt(draws: random.Random, program: Program) -> Case | None:
    change = _draw_change(draws, program)
    worlds = Worlds([*(key.odds for key in change.keys), change.versions])
    calls = _draw_calls(draws, change, worlds)
    candidates = [candidate for call in calls for candidate in _candidates(draws, worlds, call)]
    chosen = engineering.choose_claims(draws, worlds, candidates)
    if chosen is None:
        return None
    actual, picks = chosen
    sites = documents.draw_sites(draws)
    evidence = [
        *(_setting_evidence(draws, change, sites, each, actual[each]) for each in (FIRST, SECOND)),
        _helper_evidence(draws, change, sites, actual[HELPER]),
    ]
    return Case(
        _vignette(draws, change, sites), engineering.write_claims(draws, worlds, picks, evidence)
    )


def _draw_change(draws: random.Random, program: Program) -> Change:
    constants = {name: draws.choice(values) for name, values in program.constants.items()}
    keys, unread_keys = [], []
    prefix, other_prefix = draws.sample(_WORDING["key_prefixes"], 2)
    for suffix, values in program.settings.items():
        window = engineering.draw_window(draws, values)
        keys.append(ConfigKey(f"{prefix}_{suffix}", engineering.draw_odds(draws, window)))
        unread_keys.append(
            ConfigKey(f"{other_prefix}_{suffix}", engineering.draw_odds(draws, window))
        )

    template = program.source
    if draws.random() < _DEFECT_RATE:
        template = template.replace(*draws.choice(program.defects))
    versions = engineering.draw_odds(draws, engineering.draw_window(draws, range(1, 13)), 2)
    bodies = draws.sample((program.helper.correct, draws.choice(program.helper.buggy)), 2)
    by_version = dict(zip(versions.values, bodies, strict=True))
    return Change(program, constants, keys, unread_keys, template, versions, by_version)


def _draw_calls(draws: random.Random, change: Change, worlds: Worlds) -> list[TracedCall]:
    program = change.program
    deployed = {version: change.helper(version) for version in change.versions.values}
    correct = dict.fromkeys(deployed, _helper(program.helper.parameters, program.helper.correct))

    def runner(
        template: str, helpers: Mapping[int, object], function: str, reads: Sequence[int]
    ) -> Callable[[Arguments], list[int]]:
        """Runs a function in one world of each cell that it can tell apart."""
        code = _compiled(template, tuple(program.constants))
        constants = {name.upper(): value for name, value in change.constants.items()}
        copies = []
        for world in worlds.cells(reads).worlds:
            config = {"first": world[FIRST], "second": world[SECOND]}
            module: dict[str, Any] = {"config": config, **constants}
            module[program.helper.name] = helpers[world[HELPER]]
            exec(code, module)
            copies.append(module[function])
        return lambda arguments: [copy(*arguments) for copy in copies]

    calls = []
    for function, reads in zip(program.functions, _UNKNOWNS_READ, strict=True):
        written = runner(change.template, deployed, function, reads)
        careless = required = runner(program.source, correct, function, reads)
        if change.template != program.source:
            careless = runner(program.source, deployed, function, reads)
        for _ in range(_CALLS_PER_FUNCTION):
            settings = [draws.choice(key.odds.values) for key in change.keys]
            given = _draw_arguments(draws, function, settings[reads[0]], change.constants)
            results = written(given), required(given), careless(given)
            calls.append(TracedCall(function, reads, given, *results))
    return calls


@cache
def _compiled(template: str, constants: tuple[str, ...]) -> CodeType:
    """With names in place of the drawn keys and numbers, since compiling is the slow part."""
    names = {name: name.upper() for name in constants}
    return compile(fill(template, first="first", second="second", **names), "<review>", "exec")


@cache
def _helper(parameters: str, body: str) -> Callable[..., object]:
    function: Callable[..., object] = eval(f"lambda {parameters}: {body}")
    return function


def _draw_arguments(
    draws: random.Random, function: str, setting: int, constants: Mapping[str, int]
) -> Arguments:
    """Arguments near a boundary, given a possible value of the setting that the function reads."""
    choice, randint, around = draws.choice, draws.randint, partial(_around, draws)
    match function:
        case "page_count":
            full_pages, nearly = setting * randint(3, 14), around(setting * randint(3, 14))
            return (choice((constants["single"], full_pages, nearly, randint(40, 240))),)
        case "rows_on_page":
            return around(setting, 7), max(1, setting // constants["preview"] + choice((0, 1, 1)))
        case "wait_ms":
            return (randint(1, 7),)
        case "retries_left":
            return randint(0, setting), choice((404, 429, 429, 500, 500, 502, 503))
        case "amount_due":
            return (setting + choice((0, 0, randint(-200, 900), 10 * randint(1, 60) + 5)),)
        case "postage":
            return (randint(1, constants["bulk"] + 1),)
        case "tokens_used":
            return ([around(setting - 5 * randint(0, 1), 4) for _ in range(randint(4, 6))],)
        case "tokens_granted":
            return max(0, setting - randint(0, 25)), randint(8, 45)
        case "block_count":
            return (_bookings(draws, setting),)
        case "billed_minutes":
            start = 10 * randint(0, 60)
            return start, start + around(setting, 10)
        case "batch_count":
            # The setting's values differ by less than a factor of two, so every record fits.
            half = setting // 2
            sizes = (half, half, half - 5, half - 10, half // 10 * 5)
            return ([choice(sizes) for _ in range(randint(4, 8))],)
        case "seconds_to_flush":
            return randint(1, setting + 2), constants["full"] - choice((0, 1, 2, 3, 5, 6))
        case "late_fee":
            return (24 * (setting + randint(0, 7)) + choice((0, 0, 2, 6, 10, 18)),)
        case "refund":
            damage = choice((0, 5 * randint(1, setting // 5), 5 * randint(1, 8)))
            return damage, draws.random() < 0.3
    raise ValueError(f"No arguments are defined for {function}.")


def _draw_helper_arguments(draws: random.Random, helper: str) -> Arguments:
    match helper:
        case "split":
            return 5 * draws.randint(4, 30), draws.choice((4, 6, 10, 15))
        case "growth":
            return (draws.randint(1, 6),)
        case "percent_of":
            return draws.randint(101, 999), draws.choice((5, 10, 15, 20))
        case "to_days":
            return (6 * draws.randint(4, 40),)
        case "in_window" | "joins" | "fits":
            limit = 5 * draws.randint(2, 20)
            return _around(draws, limit), limit
    raise ValueError(f"No arguments are defined for {helper}.")


def _around(draws: random.Random, number: int, step: int = 1) -> int:
    return max(1, number + step * draws.choice((-2, -1, 0, 0, 0, 1, 2, 3)))


def _bookings(draws: random.Random, gap: int) -> list[tuple[int, int]]:
    spans, start = [], 10 * draws.randint(0, 9)
    for _ in range(draws.randint(3, 5)):
        end = start + 10 * draws.randint(3, 9)
        spans.append((start, end))
        if len(spans) < 3 and draws.random() < 0.3:
            spans.append((start + 5, start + 15))
        start = end + _around(draws, gap, 5) // 5 * 5
    if draws.random() < 0.5:
        spans.insert(0, spans.pop())
    return spans


def _candidates(draws: random.Random, worlds: Worlds, call: TracedCall) -> Iterator[CandidateClaim]:
    text = _call_text(call.function, call.arguments)
    cells = worlds.cells(call.reads)

    def candidate(
        template: str,
        predicates: tuple[str, str],
        test: Callable[[list[int]], Iterable[bool]],
        results: Callable[[int], tuple[str, str]],
    ) -> CandidateClaim:
        event = cells.event(test(call.results))
        needs_care = engineering.far_apart(worlds, event, cells.event(test(call.careless)))
        # Claims of one pattern that turn on the same worlds would be one question asked twice.
        question = (call.function, template, min(event, worlds.everywhere ^ event))
        wordings = partial(_word_claims, text, *predicates)
        return CandidateClaim(
            (text, question), template, wordings, event, needs_care, call.reads, results
        )

    def traced(cell: int, wrong: int, ending: str = "") -> tuple[str, str]:
        opening = f"I trace `{text}` to"
        return f"{opening} {call.results[cell]}{ending}", f"{opening} {wrong}{ending}"

    def against_requirement(cell: int) -> tuple[str, str]:
        required = call.required[cell]
        ending = f", where the requirement calls for {required}"
        return traced(cell, call.mistaken_about_value(cell, required), ending)

    # Most calls are correct. Keeping them all would make "it meets the requirement" a good guess.
    if call.results != call.required or draws.random() < _CORRECT_CALLS_KEPT:
        required = "what the requirement calls for"
        predicates = f"returns {required}", f"returns something other than {required}"
        meets = candidate("meets", predicates, partial(map, eq, call.required), against_requirement)
        # One fact shows a call correct more often than wrong, so some of those are dropped too.
        yield meets._replace(may_rise=draws.random() < _CLEARED_CALLS_KEPT)
    # Zero is left out because it is the answer that one would guess without reading the code.
    plausible = sorted({*call.results, *call.required, *call.careless} - {0})
    if plausible:
        value, other = draws.choices(plausible, k=2)
        yield candidate(
            "equals",
            (f"returns {value}", f"does not return {value}"),
            partial(map, value.__eq__),
            lambda cell: traced(cell, call.mistaken_about_value(cell, value)),
        )
        # Scattered, since a bound such as 1799 would hint at a result of 1800.
        scatter = max(1, other // 8)
        bound = max(1, other + draws.randrange(-scatter, scatter))
        yield candidate(
            "exceeds",
            (f"returns more than {bound}", f"returns at most {bound}"),
            partial(map, bound.__lt__),
            lambda cell: traced(cell, call.mistaken_about_bound(cell, bound)),
        )


def _call_text(name: str, arguments: Arguments) -> str:
    return f"{name}({', '.join(map(repr, arguments))})"


def _word_claims(call: str, affirmed: str, denied: str) -> tuple[str, str]:
    opening = f"On the target deployment, `{call}`"
    return f"{opening} {affirmed}.", f"{opening} {denied}."


def _setting_evidence(
    draws: random.Random, change: Change, sites: Sequence[str], setting: int, value: int
) -> Evidence:
    def fact(site: str, key: ConfigKey, value: int) -> str:
        return _say(draws, "setting_facts", site=site, key=key.name, value=value)

    target, *others = sites
    key, unread = change.keys[setting], change.unread_keys[setting]
    return Evidence(
        key.quantity,
        value,
        fact(target, key, value),
        [fact(target, unread, unread.odds.sample(draws))],
        [fact(site, key, key.odds.sample(draws)) for site in others],
    )


def _helper_evidence(
    draws: random.Random, change: Change, sites: Sequence[str], version: int
) -> Evidence:
    helper = change.program.helper
    older, newer = map(change.helper, change.versions.values)
    trials = [_draw_helper_arguments(draws, helper.name) for _ in range(_TRIAL_RUNS)]
    differing = [arguments for arguments in trials if older(*arguments) != newer(*arguments)]
    alike = [arguments for arguments in trials if arguments not in differing]

    def run(site: str, installed: int, arguments: Arguments) -> str:
        call = _call_text(helper.name, arguments)
        result = change.helper(installed)(*arguments)
        return _say(draws, "run_facts", site=site, call=call, result=result)

    def reveal(site: str, installed: int) -> str:
        if differing and draws.random() < _RUN_RATE:
            return run(site, installed, draws.choice(differing))
        return _say(draws, "version_facts", site=site, library=helper.library, version=installed)

    target, *others = sites
    return Evidence(
        change.version_quantity,
        version,
        reveal(target, version),
        [run(target, version, arguments) for arguments in alike[:1]],
        [reveal(site, change.versions.sample(draws)) for site in others],
    )


def _vignette(draws: random.Random, change: Change, sites: Sequence[str]) -> str:
    program, helper = change.program, change.program.helper
    requirement, source = change.fill(program.requirement), change.fill(change.template)
    (old, old_body), (new, new_body) = change.helper_bodies.items()
    versions = {"old": old, "old_body": old_body, "new": new, "new_body": new_body}
    call = f"{helper.name}({helper.parameters})"
    note = _say(draws, "helper_notes", call=call, library=helper.library, **versions)
    keys = [*change.keys, draws.choice(change.unread_keys)]
    quantities = [*(key.quantity for key in keys), change.version_quantity]
    draws.shuffle(quantities)
    proposal = documents.Proposal(
        title=draws.choice(program.titles),
        background=draws.choice(program.backgrounds),
        design=f"{draws.choice(_WORDING['lead_ins'])} {requirement}\n\n```python\n{source}\n```",
        aside=note,
        scope=documents.scope(draws, "deployment", sites),
        gap=draws.choice(_WORDING["gaps"]),
        quantities=quantities,
        independence=documents.independence(draws, "deployment", "setting or version"),
    )
    return proposal.lay_out(draws, draws.choice(_WORDING["layouts"]))
