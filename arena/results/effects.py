"""What a sweep's factors do: each level's mean, its effect, and whether factors interact.

A level is compared with another only in cells that are alike in every other factor, so a grid
with gaps cannot lend one factor's effect to another.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from statistics import fmean

from arena.results.breakdown import break_down
from arena.results.summary import is_shown, remarks, shown_name
from arena.results.sweep import Row, ScoredCell, SweepBoard, column_of
from graphs.records import GROUP
from scoring.stats.differences import ALPHA, UNDECIDED, holm
from scoring.stats.estimates import Score, combine, with_note
from scoring.stats.factorial import against_zero, gap_between, mean_of
from scoring.stats.missing import COVERS_MISSING
from tasks.errors import unknown
from tasks.task import Task

Others = frozenset[tuple[str, str]]
"""A cell's levels of the factors that are held constant."""


@dataclass
class Effect:
    """A level less the factor's first, averaged over the other factors."""

    task: str
    agent: str
    metric: str
    factor: str
    level: str
    reference: str
    level_value: float | None = None
    reference_value: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_holm: float | None = None
    verdict: str = "not comparable"
    pairs: int = 0
    """Of cells."""
    items: int = 0
    paired: bool = False
    interacts_with: str | None = None
    note: str | None = None
    simulated: bool = False

    @property
    def is_clear(self) -> bool:
        return self.verdict in ("higher", "lower")


@dataclass
class Interaction:
    """An effect at one level of another factor, less the same at that factor's first level."""

    task: str
    agent: str
    metric: str
    factor: str
    level: str
    reference: str
    other_factor: str
    other_level: str
    other_reference: str
    effect_at_level: float
    effect_at_reference: float
    difference: float
    low: float
    high: float
    p: float
    p_holm: float = 1.0

    def describe(self) -> str:
        return (
            f"{self.factor} and {self.other_factor} interact, so their averages mislead: on "
            f"{self.metric}, {self.factor}={self.level} against {self.reference} gives "
            f"{self.effect_at_reference:+.2f} at {self.other_factor}={self.other_reference}, and "
            f"{self.effect_at_level:+.2f} at {self.other_factor}={self.other_level}."
        )


@dataclass(frozen=True)
class _Pair:
    scores: Sequence[Score]
    """At the level, and at the reference."""
    gap: Score
    items: int
    paired: bool


@dataclass
class Grid:
    """One agent's cells on one task."""

    task: Task
    agent: str
    metrics: Sequence[str]
    factors: Mapping[str, Sequence[str]]
    cells: Sequence[ScoredCell]
    effects: list[Effect] = field(default_factory=list)
    interactions: list[Interaction] = field(default_factory=list)

    @property
    def simulated(self) -> bool:
        return self.cells[0].board.is_simulated(self.agent)

    @property
    def name(self) -> str:
        return shown_name(self.agent, self.simulated)

    def score(self, cell: ScoredCell, metric: str, items: frozenset[str] | None = None) -> Score:
        lacking = Score(metric, None, None, None, 0, "these settings give no such score")
        return cell.scores(self.task.name, self.agent, items).get(metric, lacking)

    def items(self, cell: ScoredCell) -> frozenset[str]:
        return cell.items(self.task.name, self.agent)

    @cached_property
    def usable(self) -> list[ScoredCell]:
        """A cell that has barely begun would widen every average, and is left out of them."""
        most = max(len(self.items(cell)) for cell in self.cells)
        return [c for c in self.cells if not c.board.unfinished or 2 * len(self.items(c)) >= most]

    def _alike(self, factor: str, levels: Sequence[str]) -> dict[Others, list[ScoredCell]]:
        """The sets of cells that differ only in the factor, and have all of these levels."""
        found: dict[Others, dict[str, ScoredCell]] = {}
        for each in self.usable:
            others = frozenset(pair for pair in each.cell.levels.items() if pair[0] != factor)
            found.setdefault(others, {})[each.cell.levels[factor]] = each
        return {
            others: [cells[level] for level in levels]
            for others, cells in found.items()
            if cells.keys() >= set(levels)
        }

    def _matched(self, cells: Sequence[ScoredCell], metric: str) -> tuple[list[Score], int, bool]:
        """Their scores on the items that they share, unless that would leave out most."""
        shared = frozenset.intersection(*map(self.items, cells))
        fewest = min(len(self.items(cell)) for cell in cells)
        paired = 2 * len(shared) >= fewest
        scores = [self.score(cell, metric, shared if paired else None) for cell in cells]
        return scores, len(shared) if paired else fewest, paired

    def means(self, metric: str, factor: str) -> dict[str, Score]:
        """By level, over the settings of the other factors at which every level has a score."""
        scored = [cell for cell in self.usable if self.score(cell, metric).value is not None]
        levels = [
            x for x in self.factors[factor] if any(c.cell.levels[factor] == x for c in scored)
        ]
        alike = self._alike(factor, levels).values() if levels else ()
        matched = (self._matched(cells, metric)[0] for cells in alike)
        whole = [each for each in matched if all(None not in (s.low, s.high) for s in each)]
        means = dict(zip(levels, map(mean_of, zip(*whole, strict=True)), strict=False))
        means = {x: with_note(s, COVERS_MISSING) if s.bounds else s for x, s in means.items()}
        lacking = Score(metric, None, None, None, 0, "no like cells have a score at every level")
        return {level: means.get(level, lacking) for level in self.factors[factor]}

    def estimate(self, metric: str) -> None:
        for factor, (reference, *levels) in self.factors.items():
            for level in levels:
                place = self.task.name, self.agent, metric, factor, level, reference
                effect = Effect(*place, simulated=self.simulated)
                self.effects.append(effect)
                if pairs := self._pairs(effect):
                    self._average(effect, list(pairs.values()))
                    self.interactions += self._interactions(effect, pairs)

    def _pairs(self, effect: Effect) -> dict[Others, _Pair]:
        """Notes on the effect why some are lacking."""
        pairs, why = {}, "a cell is missing or has barely begun"
        for others, cells in self._alike(effect.factor, [effect.level, effect.reference]).items():
            scores, items, paired = self._matched(cells, effect.metric)
            if gap := gap_between(*scores, paired=paired):
                pairs[others] = _Pair(scores, gap, items, paired)
            else:
                reasons = (s.note for s in scores if None in (s.value, s.low, s.high) and s.note)
                why = next(reasons, "too few episodes for an interval")
        possible = math.prod(len(x) for f, x in self.factors.items() if f != effect.factor)
        if len(pairs) < possible:
            effect.note = f"over {len(pairs)} of {possible} pairs of cells: {why}" if pairs else why
        return pairs

    def _average(self, effect: Effect, pairs: Sequence[_Pair]) -> None:
        gap = mean_of([pair.gap for pair in pairs])
        scores = [score for pair in pairs for score in pair.scores]
        found = against_zero(gap, scores, paired=any(pair.paired for pair in pairs))
        effect.difference, effect.low, effect.high, effect.p, _ = found
        effect.level_value, effect.reference_value = (
            round(fmean(pair.scores[side].value or 0 for pair in pairs), 10) for side in (0, 1)
        )
        effect.pairs, effect.items = len(pairs), min(pair.items for pair in pairs)
        effect.paired = all(pair.paired for pair in pairs)
        notes = [effect.note, not effect.paired and "unpaired, on different items"]
        notes.append(gap.bounds and COVERS_MISSING)
        effect.note = "; ".join(note for note in notes if note) or None

    def _interactions(self, effect: Effect, pairs: Mapping[Others, _Pair]) -> Iterator[Interaction]:
        """With each later factor, since the other way round gives the same test."""
        scores = [score for pair in pairs.values() for score in pair.scores]
        for other in (b for a, b in combinations(self.factors, 2) if a == effect.factor):
            first, *levels = self.factors[other]
            for level in levels:
                both = [
                    (pair.gap, pairs[twin].gap)
                    for others, pair in pairs.items()
                    if (other, level) in others
                    and (twin := others - {(other, level)} | {(other, first)}) in pairs
                ]
                sides = [mean_of(side) for side in zip(*both, strict=True)]
                if sides:
                    gap = combine(effect.metric, [(1, sides[0]), (-1, sides[1])])
                    yield Interaction(
                        *(effect.task, effect.agent, effect.metric),
                        *(effect.factor, effect.level, effect.reference),
                        *(other, level, first),
                        *(sides[0].value or 0.0, sides[1].value or 0.0),
                        *against_zero(gap, scores, paired=True, order=2)[:4],
                    )

    def clear_interactions(self) -> list[Interaction]:
        """The clearest one for each two factors."""
        found: dict[tuple[str, str], Interaction] = {}
        for each in sorted(self.interactions, key=lambda each: each.p):
            if each.p_holm < ALPHA:
                found.setdefault((each.factor, each.other_factor), each)
        return list(found.values())


def notes_on(grids: Sequence[Grid]) -> Iterator[str]:
    """For one task's grids. Notes that differ only in their figures are given once."""
    task = grids[0].task
    of_cells: list[tuple[str, str]] = []
    of_effects: list[tuple[str, str]] = []
    for grid in grids:
        who = f"{grid.agent}, " * (len(grids) > 1)
        for each in grid.cells:
            scores = each.scores(task.name, grid.agent)
            found = remarks(task, [metric for metric in grid.metrics if metric in scores], scores)
            caveats = each.board.caveats(task.name, grid.agent)
            # Which metrics those are differs from cell to cell, and would fill the screen.
            brief = (COVERS_MISSING if n.endswith(f": {COVERS_MISSING}") else n for n in found)
            of_cells += [(who + each.cell.name, note) for note in dict.fromkeys((*caveats, *brief))]
        said = [COVERS_MISSING, *(note for _, note in of_cells)]
        of_effects += [
            (f"{who}effect of {each.factor}={each.level} on {each.metric}", each.note)
            for each in grid.effects
            if each.note and not any(note.endswith(each.note) for note in said)
        ]
    for notes, parts in ((of_cells, "cells"), (of_effects, "effects")):
        groups: dict[str, list[tuple[str, str]]] = {}
        for place, note in notes:
            groups.setdefault(re.sub(r"\d[\d.,]*", "", note), []).append((place, note))
        for (place, note), *alike in groups.values():
            is_everywhere = len(alike) + 1 == sum(len(getattr(grid, parts)) for grid in grids)
            if is_everywhere and all(other == note for _, other in alike):
                yield f"all {parts}: {note}"
            else:
                yield f"{place}: {note}" + f" (likewise {len(alike)} more)" * bool(alike)


def grids_of(
    board: SweepBoard, metrics: Sequence[str] = (), agents: Sequence[str] = ()
) -> list[Grid]:
    """`metrics` are written TASK.METRIC. Without any, each task's outcomes."""
    known, names = board.metrics, board.metric_names
    if known and (wrong := set(metrics) - set(names)):
        raise unknown("metric", min(wrong), names)
    if known and (wrong := set(agents) - {agent for _, agent in known}):
        raise unknown("agent", min(wrong), {agent for _, agent in known})

    grids = []
    for (name, agent), own in known.items():
        task = board.tasks[name]
        chosen = [m.removeprefix(f"{name}.") for m in metrics if m.startswith(f"{name}.")]
        if not metrics and is_shown(task):
            members = task.report.members if agent in agents and agent != GROUP else None
            chosen = task.report.main_metrics(members)
        cells = [each for each in board.cells if each.has(name, agent)]
        chosen = [metric for metric in dict.fromkeys(chosen) if metric in own]
        if chosen and (agent in agents or not agents):
            grids.append(Grid(task, agent, chosen, board.factors, cells))
    return sorted(grids, key=lambda grid: (list(board.tasks).index(grid.task.name), grid.simulated))


def find_effects(
    board: SweepBoard, metrics: Sequence[str] = (), agents: Sequence[str] = ()
) -> list[Grid]:
    """Holm's correction covers all effects, and a second one all interactions."""
    grids = grids_of(board, metrics, agents)
    for grid in grids:
        for metric in grid.metrics:
            grid.estimate(metric)
    interactions = [each for grid in grids for each in grid.interactions]
    for each, p_holm in zip(interactions, holm([each.p for each in interactions]), strict=True):
        each.p_holm = p_holm
    tested = [(grid, effect) for grid in grids for effect in grid.effects if effect.p is not None]
    for (grid, effect), p_holm in zip(tested, holm([e.p or 0 for _, e in tested]), strict=True):
        direction = "higher" if (effect.difference or 0) > 0 else "lower"
        effect.p_holm, effect.verdict = p_holm, direction if p_holm < ALPHA else UNDECIDED
        others = (
            other
            for each in grid.interactions
            if each.metric == effect.metric and each.p_holm < ALPHA
            for own, other in (
                ((each.factor, each.level), each.other_factor),
                ((each.other_factor, each.other_level), each.factor),
            )
            if own == (effect.factor, effect.level)
        )
        effect.interacts_with = ", ".join(dict.fromkeys(others)) or None
    return grids


def rows_by(board: SweepBoard, column: str) -> list[Row]:
    """Each level's mean of every score; or for an item column, each cell's scores by group."""
    if not (factor := board.factor_named(column)):
        return board.stacked(lambda c: break_down(c.board.folder, column, c.where, c.board).rows())
    return [
        {column_of(factor): level, "agent": grid.agent, "task": grid.task.name}
        | score.as_row()
        | {"simulated": grid.simulated}
        for grid in grids_of(board, board.metric_names)
        for metric in grid.metrics
        for level, score in grid.means(metric, factor).items()
    ]
