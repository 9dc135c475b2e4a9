"""Measure the coverage, false alarms and power of a sweep's effects, for docs/runs/sweeps.md.

    python benchmarks/sweep_effects.py [TRIALS]

Each trial draws the answers of a 3 x 2 x 2 grid, scores its cells with the estimators that tasks
use, and gives them to the code behind `arena compare`.
"""

import sys
from collections import Counter
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from arena.results.effects import find_effects
from arena.results.sweep import SweepBoard
from arena.store.sweep import Cell
from scoring.stats.estimates import Score, average, estimate, share
from scoring.stats.missing import widened
from tasks.parts.report import Report
from tasks.task import Task

FACTORS = {"a": ["0", "1", "2"], "b": ["0", "1"], "c": ["0", "1"]}
TASK = Task("t", "Simulated.", report=Report(headline={"m": "accuracy"}))


class Case(NamedTuple):
    name: str
    items: int
    accuracy: float = 0.6
    shared: float = 0.8
    """The chance that a cell repeats the item's common draw, as when it reuses a reply."""
    copies: bool = False
    """Whether only the first factor changes any reply."""
    opposed: bool = False
    """Whether b=1 turns every draw over, so that pairs of cells correlate negatively."""
    is_share: bool = True
    missing: float = 0
    """The share of wrong answers that go missing at a=1."""
    gaps: int = 0
    effect: float = 0
    """Of a=1."""
    interaction: float = 0
    """What a=1 adds to that at b=1."""


CASES = [
    Case("independent cells", 50, shared=0),
    Case("shared replies", 50),
    Case("shared replies, few items", 20),
    Case("copied cells, a mean", 100, shared=0.93, copies=True, is_share=False),
    Case("near the ceiling, a mean", 50, accuracy=0.95, shared=0.5, is_share=False),
    Case("wrong answers go missing", 100, missing=0.3),
    Case("3 cells lacking, effect 0.15", 100, gaps=3, effect=0.15),
    Case("copied cells, effect 0.03", 100, shared=1, copies=True, is_share=False, effect=0.03),
    Case("independent cells, effect 0.1", 200, shared=0, effect=0.1),
    Case("shared replies, effect 0.1", 100, effect=0.1),
    Case("interaction 0.2", 200, interaction=0.2),
    Case("opposed cells, effect 0.03", 20, 0.5, shared=0, copies=True, opposed=True, effect=0.03),
    Case("opposed cells, few items", 6, 0.5, shared=0.5, opposed=True),
]


class SimulatedCell:
    """Stands for a `ScoredCell`."""

    def __init__(self, cell: Cell, score: Score, items: list[str]) -> None:
        self.cell, self._scores, self._items = cell, {"m": score}, frozenset(items)
        scores = {"t": {"agent": self._scores}}
        self.board = SimpleNamespace(
            scores=scores, tasks={"t": TASK}, unfinished=0, is_simulated=lambda _: True
        )

    def has(self, *_: Any) -> bool:
        return True

    def items(self, *_: Any) -> frozenset[str]:
        return self._items

    def scores(self, *_: Any) -> dict[str, Score]:
        return self._scores


def truth(case: Case, levels: dict[str, str]) -> float:
    gain = case.effect + case.interaction * (levels["b"] == "1")
    return case.accuracy + gain * (levels["a"] == "1")


def draw(case: Case, generator: np.random.Generator) -> list[Any]:
    items = [f"{number:04}" for number in range(case.items)]
    every = np.ones(case.items, dtype=bool)

    def scored(right: Any, among: Any = every) -> Score:
        metric = share("m", right, among, "") if case.is_share else average("m", right, among, "")
        return estimate([metric], items)[0]

    grid = [dict(zip(FACTORS, each, strict=True)) for each in product(*FACTORS.values())]
    common, drawn, cells = generator.random(case.items), {}, []
    for at in sorted(generator.permutation(len(grid))[case.gaps :]):
        key = grid[at]["a"] if case.copies else at
        if key not in drawn:
            drawn[key] = generator.random((3, case.items))
        own, kept, lost = drawn[key]
        luck = np.where(kept < case.shared, common, own)
        right = (1 - luck if case.opposed and grid[at]["b"] == "1" else luck) < truth(
            case, grid[at]
        )
        gone = ~right & (lost < case.missing * (grid[at]["a"] == "1"))
        score = scored(right, ~gone)
        if gone.any():
            score = widened(score, [scored(right), scored(right | gone)])
        cells.append(SimulatedCell(Cell.at(grid[at]), score, items))
    return cells


def trial(case: Case, generator: np.random.Generator) -> Counter[str]:
    (grid,) = find_effects(SweepBoard(Path(), FACTORS, draw(case, generator), []))
    half = case.interaction / 2
    true = {("a", "1"): case.effect + half, ("b", "1"): case.interaction / 3}
    counts: Counter[str] = Counter()
    for each in (each for each in grid.effects if each.low is not None):
        value, name = true.get((each.factor, each.level), 0), f"{each.factor}={each.level}"
        counts.update({name: 1, f"covered {name}": each.low <= value <= each.high})
        counts["found"] += each.is_clear and name == "a=1" and value > 0
        counts["false effect"] |= each.is_clear and value == 0
    for each in (each for each in grid.interactions if each.p_holm < 0.05):
        is_real = case.interaction and (each.factor, each.level, each.other_factor) == tuple("a1b")
        counts["interaction" if is_real else "false interaction"] = 1
    return counts


def main() -> None:
    trials = int(sys.argv[1]) if sys.argv[1:] else 400
    print("case, items, least coverage, false effect, false interaction, found, interaction found")
    for case in CASES:
        generator = np.random.default_rng(0)
        counts = sum((trial(case, generator) for _ in range(trials)), Counter())
        coverage = min(counts[f"covered {n}"] / counts[n] for n in counts if n[1] == "=")
        keys = "false effect", "false interaction", "found", "interaction"
        shares = (f"{share:7.1%}" for share in (coverage, *(counts[key] / trials for key in keys)))
        print(f"{case.name:32}{case.items:4}", *shares, flush=True)


if __name__ == "__main__":
    main()
