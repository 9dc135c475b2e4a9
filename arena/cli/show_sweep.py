"""Print a sweep on one screen: its cells, and each factor's effect."""

import shutil
from collections.abc import Iterator, Sequence
from textwrap import wrap

from rich.cells import cell_len

from arena.cli.show_breakdown import shortened
from arena.formatting import counted, figure, interval
from arena.results.effects import Effect, Grid, notes_on
from arena.results.frontier import cost_axis
from arena.results.summary import UNVALIDATED
from arena.results.sweep import ScoredCell, SweepBoard
from arena.terminal import aligned, one_line, say
from scoring.stats.estimates import Score

# With what `run` prints after them, they make one screen of 40.
_LINES = 32
_ROWS_IF_NONE_FIT = 4
_LONGEST_LEVEL = 20
Line = tuple[str, str | None]
"""Text, and its style."""
Table = Sequence[Sequence[str]]


def show_sweep(board: SweepBoard, grids: Sequence[Grid], all_metrics: bool = False) -> None:
    """To fit one screen it lists fewer cells, and then fewer metrics unless `all_metrics`."""
    if not grids:
        return
    cells, metrics = (max(len(getattr(g, part)) for g in grids) for part in ("cells", "metrics"))
    screens = (
        list(_screen(board, grids, rows, columns))
        for columns in range(metrics, metrics - 1 if all_metrics else 0, -1)
        for rows in range(min(cells, _LINES), 0, -1)
    )
    fitting = next((lines for lines in screens if len(lines) <= _LINES), None)
    for text, style in fitting or _screen(board, grids, _ROWS_IF_NONE_FIT, metrics):
        say(text, style=style)


def _width() -> int:
    return min(max(shutil.get_terminal_size((100, 40)).columns, 80), 160)


def _prose(text: str, style: str | None = None) -> list[Line]:
    return [(line, style) for line in wrap(one_line(text), _width(), subsequent_indent="  ")]


def _screen(board: SweepBoard, grids: Sequence[Grid], rows: int, columns: int) -> Iterator[Line]:
    for grid in grids:
        sizes = sorted({len(grid.items(cell)) for cell in grid.cells})
        items = f"{sizes[0]:,}" + f" to {sizes[-1]:,}" * (len(sizes) > 1)
        cells = counted(len(grid.cells), "cell")
        heading = f"{grid.task.name}: {grid.name}, {cells} of {items} items"
        shown = grid.cells if len(grid.cells) <= rows else _best_first(grid)[:rows]
        if len(shown) < len(grid.cells):
            which = "first" if grid.task.report.best(grid.metrics[0]) is None else "best"
            heading += f"; the {which} {len(shown)} (the report has all)"
        yield from _prose(heading, "bold")
        yield from _cells(grid, shown, grid.metrics[:columns])
        if grid.effects:
            yield from [("", None)] * (len(grids) == 1)
            yield from _side_by_side(_effects(grid, grid.metrics[:columns]), 1)
        for each in grid.clear_interactions():
            yield from _prose(each.describe(), "yellow")
        yield "", None
    for name, task in (tasks := {grid.task.name: grid.task for grid in grids}).items():
        notes = notes_on([grid for grid in grids if grid.task is task])
        for note in filter(None, [*notes, task.report.context, UNVALIDATED * (not task.validated)]):
            yield from _prose(f"{name}: " * (len(tasks) > 1) + note, "dim")
    legend = "Brackets hold 95% intervals. Cost is for one episode."
    if any(axis.is_estimated and not axis.in_dollars for g in grids for axis in [cost_axis([g])]):
        legend += " ~ is an estimate."
    if tests := sum(effect.p is not None for grid in grids for effect in grid.effects):
        averaged = ", and averaged over the other factors" * (len(board.factors) > 1)
        but = " unless noted" * any(e.pairs and not e.paired for g in grids for e in g.effects)
        legend += (
            f" An effect is paired by item{but}{averaged}. * marks one that is detectable, "
            f"allowing for {counted(tests, 'test')} (Holm)."
        )
    if hidden := dict.fromkeys(metric for grid in grids for metric in grid.metrics[columns:]):
        legend += f" The report also has {', '.join(hidden)}."
    yield from _prose(legend, "dim")


def _best_first(grid: Grid) -> list[ScoredCell]:
    def place(cell: ScoredCell) -> tuple[bool, float]:
        value = grid.score(cell, grid.metrics[0]).value
        loss = grid.task.report.loss(grid.metrics[0], value or 0)
        return value is None or cell not in grid.usable, loss or 0

    return sorted(grid.cells, key=place)


def _cells(grid: Grid, cells: Sequence[ScoredCell], metrics: Sequence[str]) -> Iterator[Line]:
    axis = cost_axis([grid])
    names = [f"{metric} (score)" if metric in grid.factors else metric for metric in metrics]

    def row(each: ScoredCell, intervals: int) -> list[str]:
        levels = (shortened(each.cell.levels[factor], _LONGEST_LEVEL) for factor in grid.factors)
        scores = [grid.score(each, metric) for metric in metrics]
        bare = (figure(score.value) for score in scores[intervals:])
        cost = axis.text(axis.of(grid, each)) + " (incomplete)" * bool(each.board.unfinished)
        return [*levels, *map(_with_interval, scores[:intervals]), *bare, cost]

    # The later metrics give up their intervals, where that makes the table fit.
    tables = [
        [[*grid.factors, *names, axis.unit], *(row(each, intervals) for each in cells)]
        for intervals in range(len(metrics), 0, -1)
    ]
    yield from _side_by_side(next(filter(_fits, tables), tables[0]), len(grid.factors))


def _fits(table: Table) -> bool:
    return max(map(cell_len, aligned(table))) <= _width()


def _with_interval(score: Score) -> str:
    span = interval(score.low, score.high)
    return figure(score.value) + f" ({span})" * bool(span)


def _effects(grid: Grid, metrics: Sequence[str]) -> Table:
    rows: dict[tuple[str, str], list[str]] = {}
    for each in (each for each in grid.effects if each.metric in metrics):
        level, reference = (shortened(x, _LONGEST_LEVEL) for x in (each.level, each.reference))
        label = f"{each.factor}={level} vs {reference}"
        rows.setdefault((each.factor, each.level), [label]).append(_effect(each))
    return [["effect of", *metrics], *rows.values()]


def _effect(effect: Effect) -> str:
    if effect.difference is None:
        return effect.verdict
    value = f"{round(effect.difference, 2) + 0.0:+.2f}"
    return f"{value} ({interval(effect.low, effect.high)}){'*' * effect.is_clear}"


def _side_by_side(table: Table, labels: int) -> Iterator[Line]:
    """Columns that do not fit go to a further table, which repeats the first `labels`."""

    def part(columns: Sequence[int]) -> Table:
        return [[row[at] for at in (*range(labels), *columns)] for row in table]

    parts: list[list[int]] = [[]]
    for at in range(labels, len(table[0])):
        if parts[-1] and not _fits(part([*parts[-1], at])):
            parts.append([])
        parts[-1].append(at)
    for header, *body in (aligned(part(columns)) for columns in parts):
        yield header, "dim"
        yield from ((line, None) for line in body)


def show_levels(grids: Sequence[Grid], factor: str) -> None:
    for grid in grids:
        say(one_line(f"{grid.task.name} by {factor}: {grid.name}"), style="bold")
        means = [grid.means(metric, factor) for metric in grid.metrics]
        rows = [
            [shortened(level, _LONGEST_LEVEL), *(_with_interval(each[level]) for each in means)]
            for level in grid.factors[factor]
        ]
        for text, style in _side_by_side([[factor, *grid.metrics], *rows], 1):
            say(text, style=style)
        say("")
    say("Each is a mean over the other factors, with its 95% interval.", style="dim")
