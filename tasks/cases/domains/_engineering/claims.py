"""Choosing five claims from many candidates, and giving each its facts."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import NamedTuple

from tasks.cases.case import Case, Claim

from .phrases import Estimate, listing
from .worlds import CERTAIN, Worlds

_CLAIMS = 5
_ATTEMPTS = 300
_TRIES_PER_SETTING = 8
_WORDS = range(120, 351)
_EVEN = CERTAIN // 2
_LARGE_MOVE = 250_000
_DECIDED = 350_000  # from even odds: at most 0.15 or at least 0.85
_LEANING = 200_000


class Candidate(NamedTuple):
    subjects: tuple[object, ...]
    """No two claims in a case share a subject."""
    template: str
    wordings: Callable[[], tuple[str, str]]
    """The claim that the event happens, and the claim that it does not."""
    event: int
    needs_care: bool
    """Whether a reader who misses the case's detail is far out."""
    topics: tuple[int, ...]
    """The unknowns that sound relevant to it."""
    results: Callable[[int], tuple[str, str]]
    """In one of the cells of its topics: the right result, and a wrong one on the other side."""
    may_rise: bool = True
    """Whether it is still on offer if a fact makes the event more likely."""


class Pick(NamedTuple):
    candidate: Candidate
    before: int
    after: int
    decided_by: int | None


@dataclass(frozen=True)
class Reports:
    """One unknown, and what an analyst could truthfully say on its topic."""

    estimate: Estimate
    actual: int
    revealing: str
    idle_at_target: Sequence[str]
    idle_elsewhere: Sequence[str]


def far_apart(worlds: Worlds, event: int, other: int) -> bool:
    return event != other and abs(worlds.chance(event) - worlds.chance(other)) >= _LARGE_MOVE


def first_case(attempt: Callable[[], Case | None]) -> Case:
    """Most attempts succeed, so the bound is never reached."""
    for _ in range(_ATTEMPTS):
        case = attempt()
        if case and len(case.vignette.split()) in _WORDS:
            return case
    raise RuntimeError(f"no usable case in {_ATTEMPTS} attempts")


def choose(
    draws: random.Random, worlds: Worlds, candidates: Sequence[Candidate]
) -> tuple[list[int], list[Pick]] | None:
    """The actual world and five claims: two or three that a fact decides, the rest untouched."""
    uncertain = [index for index, odds in enumerate(worlds.unknowns) if len(odds.values) > 1]
    for _ in range(_TRIES_PER_SETTING):
        actual = [odds.sample(draws) for odds in worlds.unknowns]
        revealed = draws.sample(uncertain, draws.choice((1, 2, 2)))
        facts = {unknown: worlds.where(unknown, actual[unknown]) for unknown in revealed}
        if picks := _fill(draws, *_sort_by_effect(worlds, facts, candidates)):
            draws.shuffle(picks)
            return actual, picks
    return None


def _sort_by_effect(
    worlds: Worlds, facts: Mapping[int, int], candidates: Sequence[Candidate]
) -> tuple[list[Pick], list[Pick]]:
    """The candidates that one fact decides whatever the other says, and those that none moves."""
    all_facts = reduce(and_, facts.values())
    effects: dict[int, tuple[int, int, list[int]]] = {}
    moved, steady = [], []
    for candidate in candidates:
        event = candidate.event
        if event not in effects:
            after = worlds.chance(event, all_facts)
            sufficient = [each for each in facts if worlds.chance(event, facts[each]) == after]
            effects[event] = worlds.chance(event), after, sufficient
        before, after, sufficient = effects[event]
        if before == after != _EVEN and len(sufficient) == len(facts):
            steady.append(Pick(candidate, before, after, None))
        elif (
            sufficient
            and abs(after - before) > _LARGE_MOVE
            and abs(after - _EVEN) >= _DECIDED
            and (candidate.may_rise or after < before)
        ):
            moved.append(Pick(candidate, before, after, sufficient[0]))
    return moved, steady


def _fill(draws: random.Random, moved: list[Pick], steady: list[Pick]) -> list[Pick] | None:
    # A world is mostly a likely one, whose facts only confirm. Half of those are passed over.
    if not any(map(_crosses, moved)) and draws.random() < 0.5:
        return None
    moving = draws.choice((2, 3))
    picks: list[Pick] = []
    taken: set[object] = set()
    for slot in range(_CLAIMS):
        pool = moved if slot < moving else steady
        pool = [pick for pick in pool if taken.isdisjoint(pick.candidate.subjects)]
        if slot < moving:
            pool = _prefer_moved(draws, pool, picks)
        else:
            pool = _prefer_steady(draws, pool, settled=slot == _CLAIMS - 1)
        if not pool:
            return None
        picks.append(_draw_pick(draws, pool, picks))
        taken.update(picks[-1].candidate.subjects)
    return picks if any(pick.candidate.needs_care for pick in picks) else None


def _crosses(pick: Pick) -> bool:
    return (pick.before - _EVEN) * (pick.after - _EVEN) < 0


def _prefer_moved(draws: random.Random, pool: list[Pick], earlier: list[Pick]) -> list[Pick]:
    used = [pick.decided_by for pick in earlier]
    pool = [pick for pick in pool if pick.decided_by not in used] or pool
    return (draws.random() < 0.3 and list(filter(_crosses, pool))) or pool


def _prefer_steady(draws: random.Random, pool: list[Pick], settled: bool) -> list[Pick]:
    certain = [pick for pick in pool if pick.before in (0, CERTAIN)]
    if settled:
        return certain
    doubtful = [pick for pick in pool if 0 < pick.before < CERTAIN]
    if draws.random() < 0.5:
        doubtful = [pick for pick in doubtful if abs(pick.before - _EVEN) >= _LEANING]
    return doubtful or certain


def _draw_pick(draws: random.Random, pool: list[Pick], earlier: list[Pick]) -> Pick:
    # A coin, not what is plentiful, says how the claim ends, so that wording cannot betray it.
    ends_true = draws.random() < 0.5
    pool = [pick for pick in pool if (pick.after > _EVEN) == ends_true] or pool
    if not any(pick.candidate.needs_care for pick in earlier):
        pool = [pick for pick in pool if pick.candidate.needs_care] or pool
    templates = list(dict.fromkeys(pick.candidate.template for pick in pool))
    used = [pick.candidate.template for pick in earlier]
    template = draws.choice([each for each in templates if each not in used] or templates)
    return draws.choice([pick for pick in pool if pick.candidate.template == template])


def write_claims(
    draws: random.Random, worlds: Worlds, picks: Sequence[Pick], reports: Sequence[Reports]
) -> tuple[Claim, ...]:
    at_target = [list(report.idle_at_target) for report in reports]
    for unknown, report in enumerate(reports):
        if not any(worlds.depends(pick.candidate.event, unknown) for pick in picks):
            at_target[unknown].append(report.revealing)

    revealed = {pick.decided_by for pick in picks}
    said: list[str] = []
    claims = []
    for pick in picks:
        # A decisive fact's rivals keep to its topic, so that the topic does not give it away.
        topics = pick.candidate.topics if pick.decided_by is None else (pick.decided_by,)
        near = [text for topic in topics for text in at_target[topic]]
        far = [text for topic in topics for text in reports[topic].idle_elsewhere]
        idle: list[str] = []
        for pool in (near or far, near + far):
            fresh = [text for text in pool if text not in idle]
            idle.append(min(draws.sample(fresh, len(fresh)), key=said.count))
        said += idle
        draws.shuffle(idle)

        denied = draws.random() < 0.5
        before, after = (
            (CERTAIN - chance if denied else chance) / CERTAIN
            for chance in (pick.before, pick.after)
        )
        text = pick.candidate.wordings()[denied]
        fact = None if pick.decided_by is None else reports[pick.decided_by].revealing
        sound, flawed = _arguments(worlds, pick, reports, revealed) or (None, None)
        claims.append(
            Claim(text, before, fact, after if fact else None, tuple(idle), sound, flawed)
        )
    return tuple(claims)


def _arguments(
    worlds: Worlds, pick: Pick, reports: Sequence[Reports], revealed: set[int | None]
) -> tuple[str, str] | None:
    """Both work from the likeliest world, and the slip is in the result."""
    world = tuple(
        report.actual if unknown in revealed else report.estimate.odds.likeliest
        for unknown, report in enumerate(reports)
    )
    candidate, place = pick.candidate, 1 << worlds.values.index(world)
    if bool(candidate.event & place) != (pick.after > _EVEN):
        return None
    # Naming a reported value would show which of two facts is the decisive one.
    inputs = ["what has been reported"] * (not revealed.isdisjoint(candidate.topics))
    for unknown in (topic for topic in candidate.topics if topic not in revealed):
        estimate = reports[unknown].estimate
        likeliest = "its likeliest " * (len(estimate.odds.values) > 1)
        inputs.append(f"{estimate.label} at {likeliest}{estimate.amount(world[unknown])}")
    taking = f"Taking {listing(inputs, 'and') if inputs[1:] else inputs[0]}"
    cell = next(n for n, mask in enumerate(worlds.cells(candidate.topics).masks) if mask & place)
    right, wrong = candidate.results(cell)
    return f"{taking}, {right}.", f"{taking}, {wrong}."
