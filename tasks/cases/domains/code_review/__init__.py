"""Code review: what a short program does, when its settings and a helper's version are unseen."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import eq

from tasks.cases.case import Case

from .._engineering.claims import Candidate, Reports, choose, far_apart, first_case, write_claims
from .._engineering.phrases import draw_sites
from .._engineering.worlds import Worlds
from . import wording
from .change import Call, Change, draw_calls, draw_change
from .programs import FIRST, HELPER, PROGRAMS, SECOND, Arguments, Program

_TRIAL_RUNS = 6
_RUN_RATE = 0.7
_SOUND_CALLS_KEPT = 0.3
_CLEARED_CALLS_KEPT = 0.5


def generate(draws: random.Random) -> Case:
    program = draws.choice(PROGRAMS)
    return first_case(lambda: _attempt(draws, program))


def _attempt(draws: random.Random, program: Program) -> Case | None:
    change = draw_change(draws, program)
    worlds = Worlds([*(key.odds for key in change.keys), change.versions])
    calls = draw_calls(draws, change, worlds)
    candidates = [candidate for call in calls for candidate in _candidates(draws, worlds, call)]
    chosen = choose(draws, worlds, candidates)
    if chosen is None:
        return None
    actual, picks = chosen
    sites = draw_sites(draws)
    reports = [
        *(_setting_reports(draws, change, sites, each, actual[each]) for each in (FIRST, SECOND)),
        _helper_reports(draws, change, sites, actual[HELPER]),
    ]
    return Case(wording.vignette(draws, change, sites), write_claims(draws, worlds, picks, reports))


def _candidates(draws: random.Random, worlds: Worlds, call: Call) -> Iterator[Candidate]:
    text = wording.call_text(call.function.name, call.arguments)
    cells = worlds.cells(call.function.reads)

    def candidate(
        template: str,
        wordings: Callable[[], tuple[str, str]],
        test: Callable[[list[int]], Iterable[bool]],
        results: Callable[[int], tuple[str, str]],
    ) -> Candidate:
        event = cells.event(test(call.results))
        needs_care = far_apart(worlds, event, cells.event(test(call.careless)))
        # Claims of one pattern that turn on the same worlds would be one question asked twice.
        question = (call.function.name, template, min(event, worlds.everywhere ^ event))
        return Candidate(
            (text, question), template, wordings, event, needs_care, call.function.reads, results
        )

    def traced(cell: int, wrong: int, ending: str = "") -> tuple[str, str]:
        right = call.results[cell]
        return wording.traced(text, right) + ending, wording.traced(text, wrong) + ending

    def against_requirement(cell: int) -> tuple[str, str]:
        required = call.required[cell]
        ending = f", where the requirement calls for {required}"
        return traced(cell, call.mistaken_about_value(cell, required), ending)

    # Most calls are sound. Keeping them all would make "it meets the requirement" a good guess.
    if call.results != call.required or draws.random() < _SOUND_CALLS_KEPT:
        wordings = partial(wording.meets_requirement, text)
        meets = candidate("meets", wordings, partial(map, eq, call.required), against_requirement)
        # One fact more often clears a call than condemns it, so some of those are dropped too.
        yield meets._replace(may_rise=draws.random() < _CLEARED_CALLS_KEPT)
    # Zero is left out because it is the answer that one would guess without reading the code.
    plausible = sorted({*call.results, *call.required, *call.careless} - {0})
    if plausible:
        value, other = draws.choices(plausible, k=2)
        wordings = partial(wording.returns_exactly, text, value)
        yield candidate(
            "equals",
            wordings,
            partial(map, value.__eq__),
            lambda cell: traced(cell, call.mistaken_about_value(cell, value)),
        )
        # Scattered, since a bound such as 1799 would hint at a result of 1800.
        scatter = max(1, other // 8)
        bound = max(1, other + draws.randrange(-scatter, scatter))
        wordings = partial(wording.returns_more, text, bound)
        yield candidate(
            "exceeds",
            wordings,
            partial(map, bound.__lt__),
            lambda cell: traced(cell, call.mistaken_about_bound(cell, bound)),
        )


def _setting_reports(
    draws: random.Random, change: Change, sites: Sequence[str], setting: int, value: int
) -> Reports:
    target, *others = sites
    key, unread = change.keys[setting], change.unread_keys[setting]
    return Reports(
        wording.setting_estimate(key),
        value,
        wording.setting_fact(draws, target, key.name, value),
        [wording.setting_fact(draws, target, unread.name, unread.odds.sample(draws))],
        [wording.setting_fact(draws, site, key.name, key.odds.sample(draws)) for site in others],
    )


def _helper_reports(
    draws: random.Random, change: Change, sites: Sequence[str], version: int
) -> Reports:
    helper = change.program.helper
    older, newer = map(change.helper, change.versions.values)
    trials = [helper.draw_arguments(draws) for _ in range(_TRIAL_RUNS)]
    telling = [arguments for arguments in trials if older(*arguments) != newer(*arguments)]
    alike = [arguments for arguments in trials if arguments not in telling]

    def run(site: str, installed: int, arguments: Arguments) -> str:
        call = wording.call_text(helper.name, arguments)
        return wording.run_fact(draws, site, call, change.helper(installed)(*arguments))

    def reveal(site: str, installed: int) -> str:
        if telling and draws.random() < _RUN_RATE:
            return run(site, installed, draws.choice(telling))
        return wording.version_fact(draws, site, change, installed)

    target, *others = sites
    return Reports(
        wording.version_estimate(change),
        version,
        reveal(target, version),
        [run(target, version, arguments) for arguments in alike[:1]],
        [reveal(site, change.versions.sample(draws)) for site in others],
    )
