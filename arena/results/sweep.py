"""Score a stored sweep: each cell as an ordinary run, with its levels and its cost."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from arena.results.breakdown import BREAKDOWN_COLUMNS
from arena.results.scoreboard import Scoreboard, lost_items, score_agent, score_run
from arena.store.columns import PREFIX
from arena.store.reading import NoRunError, RunReader
from arena.store.sweep import SWEEP_FILE, Cell, Sweep, read_sweep
from graphs.records import ENVIRONMENT, GROUP, Transition
from scoring.counts import tokens_of
from scoring.stats.estimates import Score, by_episode
from tasks.errors import InputError, unknown
from tasks.task import Task

Row = dict[str, Any]
Found = TypeVar("Found")

CELL_COLUMNS = ["agent", "task", "episodes", "tokens", "dollars", "complete", "folder"]
_TAKEN = {*BREAKDOWN_COLUMNS, *CELL_COLUMNS, *Transition.__dataclass_fields__}


def column_of(factor: str) -> str:
    """The same in every table, so that tables can be joined."""
    is_taken = factor in _TAKEN or factor.startswith((PREFIX, "factor_"))
    return f"factor_{factor}" if is_taken else factor


def _factor_named(name: str, factors: Iterable[str]) -> str | None:
    return next((factor for factor in factors if name in (factor, column_of(factor))), None)


def _level(factor: str, given: Any, levels: Sequence[str]) -> str:
    """As it was written, or in another spelling of that value, such as 1.0 for 1."""

    def parsed(text: str) -> Any:
        try:
            return json.loads(text.lower())
        except ValueError:
            return text

    text = str(given)
    alike = (level for level in levels if parsed(level) == parsed(text))
    if (level := text if text in levels else next(alike, None)) is None:
        raise unknown(f"level of {factor}", text, levels)
    return level


def level_columns(cell: Cell) -> Row:
    return {column_of(factor): level for factor, level in cell.levels.items()}


def choose_cells(sweep: Sweep, where: Sequence[str]) -> tuple[list[Cell], list[str]]:
    """The cells that meet the conditions on factors, and the other conditions, which are on items.

    The cells are in the order of the levels, however the sweep grew.
    """
    if not all(c.levels.get(f) in each for c in sweep.cells for f, each in sweep.factors.items()):
        raise InputError(f"{SWEEP_FILE} has a cell whose levels it does not list. Run it again.")
    wanted: dict[str, set[str]] = {}
    unwanted, on_items = set(), []
    for text in where:
        name, _, level = (part.strip() for part in text.partition("="))
        if (factor := _factor_named(name.rstrip("! "), sweep.factors)) is None:
            on_items.append(text)
            continue
        level = _level(factor, level.removeprefix("="), sweep.factors[factor])
        if name.endswith("!"):
            unwanted.add((factor, level))
        else:
            wanted.setdefault(factor, set()).add(level)
    cells = [
        cell
        for cell in sweep.cells
        if unwanted.isdisjoint(cell.levels.items())
        and all(cell.levels[factor] in levels for factor, levels in wanted.items())
    ]
    if wanted.keys() | unwanted and not cells:
        raise InputError(f"No cell of this sweep meets all of --where {', '.join(where)}.")
    cells.sort(key=lambda cell: [each.index(cell.levels[f]) for f, each in sweep.factors.items()])
    return cells, on_items


def in_begun_cells(
    folder: Path, cells: Iterable[Cell], read: Callable[[Path], Found]
) -> Iterator[tuple[Cell, Found]]:
    for cell in cells:
        try:
            yield cell, read(folder / cell.folder)
        except NoRunError:
            continue


def column_kinds(factors: Iterable[str], of_cells: Iterable[Mapping[str, type]]) -> dict[str, type]:
    """The types of a sweep's exported columns beyond a transition's own. Levels are text."""
    kinds: dict[str, type] = dict.fromkeys(map(column_of, factors), object)
    for name, kind in (pair for each in of_cells for pair in each.items()):
        kinds[name] = kind if kinds.get(name, kind) is kind else object
    return kinds


class Cost(NamedTuple):
    """Of a mean episode. A reply that cells share counts in each of them."""

    tokens: float
    dollars: float | None
    is_estimated: bool
    """Whether some call brought no count of tokens."""


@dataclass(frozen=True, eq=False)
class ScoredCell:
    cell: Cell
    board: Scoreboard
    where: Sequence[str]
    _known: dict[tuple[Any, ...], Any] = field(default_factory=dict)

    def has(self, task: str, agent: str) -> bool:
        return agent in self.board.scores.get(task, ())

    def items(self, task: str, agent: str) -> frozenset[str]:
        """Those of the episodes that ended."""
        return self._items_and_cost(task, agent)[0]

    def cost(self, task: str, agent: str) -> Cost:
        """A member's is that of its group."""
        return self._items_and_cost(task, agent)[1]

    def scores(
        self, task: str, agent: str, items: frozenset[str] | None = None
    ) -> Mapping[str, Score]:
        if items is None or items == self.items(task, agent):
            return self.board.scores[task][agent]
        if (key := (task, agent, items)) not in self._known:
            with RunReader.open(self.board.folder) as run:
                every = run.to_score(task, self._owner(task, agent), self.board.moment)
                lost = lost_items(run, self.board.tasks[task], every)
            chosen = [t for each in by_episode(every) if each[0].item in items for t in each]
            self._known[key] = score_agent(self.board.tasks[task], chosen, agent, lost)
        return dict(self._known[key])

    def cost_rows(self) -> Iterator[Row]:
        for (task, agent), episodes in self.board.scored.items():
            if agent == self._owner(task, agent):
                tokens, dollars, _ = self.cost(task, agent)
                place = not self.board.unfinished, self.cell.folder
                values = agent, task, episodes, tokens, dollars, *place
                yield dict(zip(CELL_COLUMNS, values, strict=True))

    def _owner(self, task: str, agent: str) -> str:
        return GROUP if GROUP in self.board.scores[task] else agent

    def _items_and_cost(self, task: str, agent: str) -> tuple[frozenset[str], Cost]:
        if (key := (task, self._owner(task, agent))) not in self._known:
            self._known[key] = self._read(*key)
        items, cost = self._known[key]
        return items, cost

    def _read(self, task: str, agent: str) -> tuple[frozenset[str], Cost]:
        simulated = {label for label, a in self.board.manifest.agents.items() if a.simulated}
        is_counted = self.board.tasks[task].report.counts_as_cost
        items: dict[str, str] = {}
        tokens, is_estimated, costs = 0.0, False, []
        with RunReader.open(self.board.folder) as run:
            for t in run.transitions(
                task=task,
                agent=agent,
                ended=True,
                as_of=self.board.moment,
                inner=True,
                steps=False,
                where=self.where,
            ):
                items.setdefault(t.episode, t.item)
                # A reply that a wrapper made up took no time, and was no call.
                if t.role == ENVIRONMENT or t.seconds is None or (t.call_failed and not t.usage):
                    continue
                if not is_counted(t):
                    continue
                tokens += tokens_of(t)
                is_estimated |= "input_tokens" not in t.usage
                if t.actor not in simulated:
                    costs.append(t.usage.get("cost"))
        episodes = len(items) or 1
        dollars = sum(filter(None, costs)) / episodes if costs and None not in costs else None
        return frozenset(items.values()), Cost(tokens / episodes, dollars, is_estimated)


@dataclass(frozen=True)
class SweepBoard:
    folder: Path
    factors: Mapping[str, Sequence[str]]
    cells: Sequence[ScoredCell]
    not_begun: Sequence[Cell]

    @property
    def size(self) -> int:
        return len(self.cells) + len(self.not_begun)

    @property
    def unfinished(self) -> int:
        """How many cells."""
        return len(self.not_begun) + sum(bool(each.board.unfinished) for each in self.cells)

    @property
    def why_incomplete(self) -> str | None:
        counts = {
            "not begun": len(self.not_begun),
            "with episodes that failed or have not run": self.unfinished - len(self.not_begun),
        }
        parts = " and ".join(f"{count} {state}" for state, count in counts.items() if count)
        return f"Incomplete: of {self.size} cells, {parts}." if parts else None

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """Those with scores."""
        return {name: task for each in self.cells for name, task in each.board.tasks.items()}

    @cached_property
    def metrics(self) -> dict[tuple[str, str], dict[str, Score]]:
        """By task and agent, the scores that any cell has."""
        found: dict[tuple[str, str], dict[str, Score]] = {}
        for each in self.cells:
            for task, by_agent in each.board.scores.items():
                for agent, scores in by_agent.items():
                    found.setdefault((task, agent), {}).update(scores)
        return found

    @property
    def metric_names(self) -> list[str]:
        """As TASK.METRIC."""
        names = (f"{task}.{metric}" for (task, _), own in self.metrics.items() for metric in own)
        return list(dict.fromkeys(names))

    def factor_named(self, name: str) -> str | None:
        return _factor_named(name, self.factors)

    def folder_at(self, given: Mapping[str, Any]) -> Path:
        levels = {}
        for name, value in given.items():
            if not (factor := self.factor_named(name)):
                raise unknown("factor", name, self.factors)
            levels[factor] = _level(factor, value, self.factors[factor])
        if lacking := [factor for factor in self.factors if factor not in levels]:
            raise InputError(f"A cell has a level of every factor. Add {', '.join(lacking)}.")
        for each in self.cells:
            if each.cell.levels == levels:
                return each.board.folder
        raise InputError(f"The cell {Cell.at(levels).name} has not been run.")

    def rows(self) -> list[Row]:
        return self.stacked(lambda each: each.board.rows())

    def profile_rows(self) -> list[Row]:
        return self.stacked(lambda each: each.board.profile_rows())

    def stacked(self, rows_of: Callable[[ScoredCell], Iterable[Row]]) -> list[Row]:
        """The rows of all cells, with a column for each factor."""
        return [level_columns(each.cell) | row for each in self.cells for row in rows_of(each)]


def score_folder(folder: Path, where: Sequence[str] = ()) -> Scoreboard | SweepBoard:
    """A run, or else a sweep."""
    return score_sweep(folder, where) if read_sweep(folder) else score_run(folder, where)


def score_sweep(folder: Path, where: Sequence[str] = ()) -> SweepBoard:
    """`where` may choose levels as well as items."""
    if not (sweep := read_sweep(folder)):
        raise InputError(f"There is no sweep in {folder}. `arena run --sweep` makes one.")
    cells, on_items = choose_cells(sweep, where)
    boards = in_begun_cells(folder, cells, lambda path: score_run(path, on_items))
    scored = [ScoredCell(cell, board, on_items) for cell, board in boards]
    begun = {each.cell.folder for each in scored}
    factors = {
        factor: [level for level in levels if any(c.levels[factor] == level for c in cells)]
        for factor, levels in sweep.factors.items()
    }
    return SweepBoard(folder, factors, scored, [c for c in cells if c.folder not in begun])
