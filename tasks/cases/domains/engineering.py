"""Choose claims and facts about independent unknowns, as code review and architecture cases have.

A world is one combination of the unknowns' values, and probabilities are exact sums over worlds.
A domain offers many candidate claims, from which five are picked and given facts and arguments.
"""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress, product
from math import prod
from operator import and_, itemgetter
from typing import NamedTuple

from tasks.cases.domains import listed
from tasks.cases.items import Claim

CERTAIN = 1_000_000
"""Probabilities are whole millionths, which is exact for three unknowns with odds in percent."""

_SPLITS = {
    2: ((10, 90), (20, 80), (25, 75), (30, 70), (30, 70), (35, 65), (40, 60)),
    3: ((10, 20, 70), (10, 30, 60), (20, 20, 60), (15, 25, 60), (30, 30, 40), (25, 35, 40)),
}
_WINDOW = 5
_SHORT_UNIT = len("{} million")
_CLAIMS = 5
_WORLDS_TRIED = 8
_EVEN = CERTAIN // 2
_LARGE_MOVE = 250_000
_DECIDED = 350_000  # from even odds: at most 0.15 or at least 0.85
_LEANING = 200_000


@dataclass(frozen=True)
class Odds:
    values: tuple[int, ...]
    percents: tuple[int, ...]

    @property
    def likeliest(self) -> int:
        return self.values[self.percents.index(max(self.percents))]

    def sample(self, draws: random.Random) -> int:
        return draws.choices(self.values, self.percents)[0]


def draw_window(draws: random.Random, scale: Sequence[int]) -> Sequence[int]:
    """A few neighbouring values of a long scale, so that a value alone is neither high nor low."""
    start = draws.randrange(len(scale) - _WINDOW + 1)
    return scale[start : start + _WINDOW]


def draw_odds(draws: random.Random, window: Sequence[int], count: int | None = None) -> Odds:
    count = count or draws.choice((2, 2, 3))
    percents = (100,) if count == 1 else draws.sample(draws.choice(_SPLITS[count]), count)
    return Odds(tuple(sorted(draws.sample(window, count))), tuple(percents))


@dataclass(frozen=True)
class Unknown:
    """An unknown, as the vignette presents it."""

    label: str
    unit: str
    """A format with one place for the number."""
    odds: Odds
    separator: str = ","
    """Between thousands."""

    def amount(self, value: int) -> str:
        return self.unit.format(f"{value:{self.separator}}")

    def amounts(self, with_unit: int = 0) -> list[str]:
        """A long unit is spelled out only once, at the place given."""
        values = self.odds.values
        spelled = values if len(self.unit) <= _SHORT_UNIT else (values[with_unit],)
        return [self.amount(each) if each in spelled else f"{each:,}" for each in values]


@dataclass(frozen=True)
class Cells:
    """A partition of the worlds."""

    worlds: Sequence[tuple[int, ...]]
    """One from each cell."""
    masks: Sequence[int]

    def event(self, outcomes: Iterable[bool]) -> int:
        return sum(compress(self.masks, outcomes))


class Worlds:
    """An event is a bit mask of the worlds in which it happens."""

    def __init__(self, unknowns: Sequence[Odds]) -> None:
        self.unknowns = unknowns
        self.values = list(product(*(odds.values for odds in unknowns)))
        self._weights = [prod(each) for each in product(*(odds.percents for odds in unknowns))]
        self._weight_of: dict[int, int] = {}
        self._cells: dict[tuple[int, ...], Cells] = {}
        self.everywhere = (1 << len(self.values)) - 1

    def cells(self, unknowns: Sequence[int]) -> Cells:
        """The worlds grouped by some of the unknowns, for work that ignores the others."""
        key = tuple(unknowns)
        if key not in self._cells:
            groups: dict[object, list[int]] = {}
            for index, values in enumerate(map(itemgetter(*key), self.values)):
                groups.setdefault(values, []).append(index)
            self._cells[key] = Cells(
                [self.values[group[0]] for group in groups.values()],
                [sum([1 << index for index in group]) for group in groups.values()],
            )
        return self._cells[key]

    def where(self, unknown: int, value: int) -> int:
        cells = self.cells([unknown])
        return cells.event(world[unknown] == value for world in cells.worlds)

    def chance(self, event: int, given: int | None = None) -> int:
        given = self.everywhere if given is None else given
        return CERTAIN * self._weight(event & given) // self._weight(given)

    def depends(self, event: int, unknown: int) -> bool:
        """Whether the unknown decides the event for some values of the others."""
        outcomes: dict[tuple[int, ...], int] = {}
        for index, world in enumerate(self.values):
            happens = event >> index & 1
            if outcomes.setdefault(world[:unknown] + world[unknown + 1 :], happens) != happens:
                return True
        return False

    def _weight(self, event: int) -> int:
        if event not in self._weight_of:
            inside = [weight for index, weight in enumerate(self._weights) if event >> index & 1]
            self._weight_of[event] = sum(inside)
        return self._weight_of[event]


class CandidateClaim(NamedTuple):
    """An event about which a claim could be made."""

    subjects: tuple[object, ...]
    """No two claims in a case share a subject."""
    template: str
    wordings: Callable[[], tuple[str, str]]
    """The claim that the event happens, and the claim that it does not."""
    event: int
    needs_care: bool
    """Whether a reader who misses the case's detail gets it badly wrong."""
    topics: tuple[int, ...]
    """The unknowns that sound relevant to it."""
    results: Callable[[int], tuple[str, str]]
    """In one of the cells of its topics: the right result, and a wrong one on the other side."""
    may_rise: bool = True
    """Whether it may still be picked if a fact makes the event more likely."""


class Pick(NamedTuple):
    """A candidate, its probability before and after the facts, and the unknown that decides it."""

    candidate: CandidateClaim
    before: int
    after: int
    decided_by: int | None


@dataclass(frozen=True)
class Evidence:
    """One unknown, and what an analyst could truthfully say on its topic."""

    quantity: Unknown
    actual: int
    revealing: str
    idle_at_target: Sequence[str]
    idle_elsewhere: Sequence[str]


def far_apart(worlds: Worlds, event: int, other: int) -> bool:
    return event != other and abs(worlds.chance(event) - worlds.chance(other)) >= _LARGE_MOVE


def choose_claims(
    draws: random.Random, worlds: Worlds, candidates: Sequence[CandidateClaim]
) -> tuple[list[int], list[Pick]] | None:
    """The actual world and five claims: two or three that a fact decides, the rest untouched."""
    uncertain = [index for index, odds in enumerate(worlds.unknowns) if len(odds.values) > 1]
    for _ in range(_WORLDS_TRIED):
        actual = [odds.sample(draws) for odds in worlds.unknowns]
        revealed = draws.sample(uncertain, draws.choice((1, 2, 2)))
        facts = {unknown: worlds.where(unknown, actual[unknown]) for unknown in revealed}
        if picks := _fill(draws, *_sort_by_effect(worlds, facts, candidates)):
            draws.shuffle(picks)
            return actual, picks
    return None


def _sort_by_effect(
    worlds: Worlds, facts: Mapping[int, int], candidates: Sequence[CandidateClaim]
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
    # In most worlds the facts only confirm what was likely. Half of those are rejected.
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
    # A coin flip decides how the claim ends, so that its wording does not predict its truth.
    ends_true = draws.random() < 0.5
    pool = [pick for pick in pool if (pick.after > _EVEN) == ends_true] or pool
    if not any(pick.candidate.needs_care for pick in earlier):
        pool = [pick for pick in pool if pick.candidate.needs_care] or pool
    templates = list(dict.fromkeys(pick.candidate.template for pick in pool))
    used = [pick.candidate.template for pick in earlier]
    template = draws.choice([each for each in templates if each not in used] or templates)
    return draws.choice([pick for pick in pool if pick.candidate.template == template])


def write_claims(
    draws: random.Random, worlds: Worlds, picks: Sequence[Pick], evidence: Sequence[Evidence]
) -> tuple[Claim, ...]:
    at_target = [list(about.idle_at_target) for about in evidence]
    for unknown, about in enumerate(evidence):
        if not any(worlds.depends(pick.candidate.event, unknown) for pick in picks):
            at_target[unknown].append(about.revealing)

    revealed = {pick.decided_by for pick in picks}
    said: list[str] = []
    claims = []
    for pick in picks:
        # Idle facts share the decisive fact's topic, so that the topic does not give it away.
        topics = pick.candidate.topics if pick.decided_by is None else (pick.decided_by,)
        near = [text for topic in topics for text in at_target[topic]]
        far = [text for topic in topics for text in evidence[topic].idle_elsewhere]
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
        fact = None if pick.decided_by is None else evidence[pick.decided_by].revealing
        sound, flawed = _arguments(worlds, pick, evidence, revealed) or (None, None)
        claims.append(
            Claim(text, before, fact, after if fact else None, tuple(idle), sound, flawed)
        )
    return tuple(claims)


def _arguments(
    worlds: Worlds, pick: Pick, evidence: Sequence[Evidence], revealed: set[int | None]
) -> tuple[str, str] | None:
    """Both work from the likeliest world, and the flaw is in the result."""
    world = tuple(
        about.actual if unknown in revealed else about.quantity.odds.likeliest
        for unknown, about in enumerate(evidence)
    )
    candidate, place = pick.candidate, 1 << worlds.values.index(world)
    if bool(candidate.event & place) != (pick.after > _EVEN):
        return None
    # Naming a reported value would show which of two facts is the decisive one.
    inputs = ["what has been reported"] * (not revealed.isdisjoint(candidate.topics))
    for unknown in (topic for topic in candidate.topics if topic not in revealed):
        quantity = evidence[unknown].quantity
        likeliest = "its likeliest " * (len(quantity.odds.values) > 1)
        inputs.append(f"{quantity.label} at {likeliest}{quantity.amount(world[unknown])}")
    taking = f"Taking {listed(inputs)}"
    cell = next(n for n, mask in enumerate(worlds.cells(candidate.topics).masks) if mask & place)
    right, wrong = candidate.results(cell)
    return f"{taking}, {right}.", f"{taking}, {wrong}."
