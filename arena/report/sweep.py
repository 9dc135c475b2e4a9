"""The report on a sweep: its cells, each factor's effect, and outcome against cost."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, fields, replace
from functools import partial
from itertools import groupby
from typing import Any

from arena.formatting import counted
from arena.report import sections
from arena.report.chart_style import labelled, plain_look
from arena.report.charts import ScoreRow, interval_chart
from arena.report.parts import (
    SCORE_HEADER,
    Block,
    DataTable,
    FigureBlock,
    Fold,
    NamedAgent,
    Notes,
    Panel,
    ReportPage,
    Section,
    in_rows,
    score_cells,
)
from arena.report.reproduce import sweep_settings_section
from arena.report.runs import NamedRun, entries, name_runs, tasks_of, without_secrets
from arena.report.score_tables import Glossary, every_score
from arena.report.sweep_charts import CostMark, cost_chart, interaction_chart
from arena.results.effects import Effect, Grid, Interaction, find_effects, notes_on
from arena.results.frontier import cost_axis, cost_points
from arena.results.sweep import ScoredCell, SweepBoard, column_of
from arena.store.accounts import summed
from arena.store.manifest import AgentRecord
from arena.store.reading import NoRunError, RunReader
from arena.store.sweep import begun_cells, read_sweep
from scoring.stats.estimates import Score
from tasks.parts.figures import Span

_WHO = ("agent", "simulated")
_EFFECT = [field.name for field in fields(Effect)][2:-1]
_INTERACTION = [field.name for field in fields(Interaction)][2:]
# An axis is never so short that noise looks large.
_LEAST_SPAN = 0.1


def build_sweep_report(board: SweepBoard, metrics: Sequence[str] = ()) -> ReportPage:
    grids = find_effects(board, metrics)
    runs = [
        replace(name_runs([each.board])[0], name=without_secrets(each.cell.name))
        for each in board.cells
    ]
    factors = " \N{MULTIPLICATION SIGN} ".join(f"{f} ({len(x)})" for f, x in board.factors.items())
    done = sum(each.board.episodes["done"] for each in board.cells)
    sweep = read_sweep(board.folder)
    by_task = [list(own) for _, own in groupby(grids, key=lambda grid: grid.task.name)]
    return ReportPage(
        title=board.folder.resolve().name,
        overview=f"A sweep of {factors}: {counted(board.size, 'cell')}, {counted(done, 'episode')}",
        warnings=[board.why_incomplete] if board.why_incomplete else [],
        sections=[
            *(_task_section(own, is_open=len(by_task) == 1) for own in by_task),
            _cost_section(board),
            _scores_section(board, runs),
            *([sweep_settings_section(runs, sweep)] if runs and sweep else []),
        ],
    )


def _who(grid: Grid) -> NamedAgent:
    return NamedAgent(without_secrets(grid.agent), grid.simulated)


def _levels(cell: ScoredCell, grid: Grid) -> list[str]:
    return [without_secrets(cell.cell.levels[factor]) for factor in grid.factors]


def _cleaned(values: Sequence[Any]) -> list[Any]:
    return [without_secrets(value) if isinstance(value, str) else value for value in values]


def _task_section(grids: Sequence[Grid], *, is_open: bool) -> Section:
    task = grids[0].task
    about = sections.about_task(task)
    return Section(f"task-{task.name}", task.name, about, list(_blocks(grids)), is_open)


def _blocks(grids: Sequence[Grid]) -> Iterator[Block]:
    task = grids[0].task
    glossary = Glossary(task.name, task.report)
    yield from (task.report.context or "").splitlines()
    if said := [
        f"{grid.name}: {each.describe()}" for grid in grids for each in grid.clear_interactions()
    ]:
        yield Notes(_cleaned(said))
    metrics = list(dict.fromkeys(metric for grid in grids for metric in grid.metrics))
    is_first = True
    for metric in metrics:
        own = [
            grid
            for grid in grids
            if metric in grid.metrics
            and any(grid.score(cell, metric).value is not None for cell in grid.cells)
        ]
        figures = (draw(own, metric) for draw in (_means, _effects, _interactions, _costs) if own)
        if drawn := in_rows(filter(None, figures)):
            title = f"{metric}: {glossary.meaning(metric)}".removesuffix(": ")
            yield Fold(title, drawn, is_open=is_first)
            is_first = False
    yield _cell_table(grids, metrics)
    yield glossary.notes(metrics)
    yield Notes(_cleaned(list(notes_on(grids))))
    rows = [[*_who(g), *_cleaned(astuple(each)[2:])] for g in grids for each in g.interactions]
    if rows:
        name, title = f"{task.name}-interactions", "Every test of an interaction"
        yield DataTable(name, [*_WHO, *_INTERACTION], rows, title, folded=True)


def _cell_table(grids: Sequence[Grid], metrics: Sequence[str]) -> DataTable:
    factors = list(map(column_of, grids[0].factors))
    header = [*_WHO, *factors]
    for metric in metrics:
        header += [f"{metric}_value" if metric in header else metric]
        header += [f"{metric}_low", f"{metric}_high"]
    rows = []
    for grid in grids:
        for cell in grid.cells:
            scores = (grid.score(cell, metric) for metric in metrics)
            figures = (x for score in scores for x in (score.value, score.low, score.high))
            tokens, dollars, _ = cell.cost(grid.task.name, grid.agent)
            rest = len(grid.items(cell)), round(tokens), dollars
            rows.append([*_who(grid), *_levels(cell, grid), *figures, *rest])
    name = f"{grids[0].task.name}-cells"
    return DataTable(name, [*header, "items", "tokens", "dollars"], rows, "Cells")


def _span_around(scores: Sequence[Score], *more: float) -> Span:
    ends = [*more, *(x for s in scores for x in (s.value, s.low, s.high) if x is not None)]
    low, high = min(ends, default=0), max(ends, default=0)
    least = _LEAST_SPAN * (min(1, 10 * max(-low, high)) or 1)
    return low - max(0, least - (high - low)), high


def _figure(
    grids: Sequence[Grid],
    metric: str,
    kind: str,
    title: str,
    caption: str,
    panels: Sequence[Panel],
    header: Sequence[str],
    rows: Sequence[Sequence[Any]],
) -> FigureBlock:
    name = f"{grids[0].task.name}-{metric}-{kind}"
    data = DataTable(name, [*_WHO, *header], rows)
    return FigureBlock(
        name, title, caption, panels, data, is_by_agent=kind in ("by-factor", "effects")
    )


def _means(grids: Sequence[Grid], metric: str) -> FigureBlock:
    by_agent = {
        _who(grid): [
            ScoreRow(without_secrets(level), score, plain_look(_who(grid)), factor)
            for factor in grid.factors
            for level, score in grid.means(metric, factor).items()
        ]
        for grid in grids
    }
    span = _span_around([row.score for rows in by_agent.values() for row in rows])
    panels = [
        Panel(labelled(agent), partial(interval_chart, agent, rows, span=span, axis=metric))
        for agent, rows in by_agent.items()
        if any(row.score.value is not None for row in rows)
    ]
    caption = (
        "Each level's mean over the other factors. Lines are 95% "
        "intervals. The levels share their items, so two may differ though their lines overlap."
    )
    data = [
        [*agent, row.heading, row.label, *score_cells(row.score)]
        for agent, rows in by_agent.items()
        for row in rows
    ]
    header = ["factor", "level", *SCORE_HEADER]
    return _figure(grids, metric, "by-factor", f"{metric} by factor", caption, panels, header, data)


def _effects(grids: Sequence[Grid], metric: str) -> FigureBlock:
    effects = {_who(g): [each for each in g.effects if each.metric == metric] for g in grids}
    by_agent = {
        agent: [
            ScoreRow(
                without_secrets(f"{each.level} vs {each.reference}")
                + " *" * each.is_clear
                + " †" * bool(each.interacts_with),
                Score(metric, each.difference, each.low, each.high, each.items),
                plain_look(agent),
                each.factor,
            )
            for each in own
        ]
        for agent, own in effects.items()
    }
    span = _span_around([row.score for rows in by_agent.values() for row in rows], 0)
    panels = [
        Panel(
            labelled(agent),
            partial(interval_chart, agent, rows, span=span, axis=f"Change in {metric}"),
        )
        for agent, rows in by_agent.items()
        if any(row.score.value is not None for row in rows)
    ]
    caption = (
        "Each level less its factor's first, paired by item and averaged over the other factors. "
        "Lines are 95% intervals. * Detectable at 5%, after Holm's correction."
    )
    if any(each.pairs and not each.paired for own in effects.values() for each in own):
        caption += " Cells that had different items are compared unpaired."
    if any(each.interacts_with for own in effects.values() for each in own):
        caption += " † It interacts with another factor, so the average may hold in no cell."
    data = [[*a, *_cleaned(astuple(each)[2:-1])] for a, own in effects.items() for each in own]
    return _figure(grids, metric, "effects", f"Effects on {metric}", caption, panels, _EFFECT, data)


def _interactions(grids: Sequence[Grid], metric: str) -> FigureBlock:
    panels, data = [], []
    for grid, each in ((g, x) for g in grids for x in g.clear_interactions() if x.metric == metric):
        # Shapes tell only a few lines apart.
        factor, other = sorted(
            (each.factor, each.other_factor), key=lambda f: -len(grid.factors[f])
        )
        lines = {}
        for level in grid.factors[other]:
            if cells := [cell for cell in grid.usable if cell.cell.levels[other] == level]:
                means = replace(grid, cells=cells).means(metric, factor)
                lines[without_secrets(level)] = list(means.values())
                data += [
                    [*_who(grid), *_cleaned([factor, x, other, level]), *score_cells(score)]
                    for x, score in means.items()
                ]
        span = _span_around([score for line in lines.values() for score in line])
        levels = _cleaned(grid.factors[factor])
        draw = partial(
            interaction_chart,
            _who(grid),
            levels,
            lines,
            span,
            factors=(factor, other),
            y_title=metric,
        )
        panels.append(Panel(f"{labelled(_who(grid))}: {factor} and {other}", draw))
    caption = (
        "Each point is a mean over any further factors, with its 95% interval. The lines would be "
        "parallel if the two factors did not interact."
    )
    header = ["factor", "level", "other_factor", "other_level", *SCORE_HEADER]
    title = f"Interactions on {metric}"
    return _figure(grids, metric, "interactions", title, caption, panels, header, data)


def _costs(grids: Sequence[Grid], metric: str) -> FigureBlock | None:
    # Simulated agents say nothing about what a model costs.
    grids = [grid for grid in grids if not grid.simulated] or grids
    axis, factors = cost_axis(grids), list(grids[0].factors)
    if not (points := cost_points(grids, metric, axis)):
        return None
    several = len(grids) > 1
    marks = [
        CostMark(
            [_who(p.grid).name] * several + _levels(p.cell, p.grid),
            p.cost,
            p.score,
            p.is_on_frontier,
        )
        for p in points
    ]
    unit = f"{axis.unit.capitalize()} per episode"
    draw = partial(
        cost_chart,
        "Simulated agents" * grids[0].simulated if several else _who(grids[0]),
        marks,
        ["agent"] * several + factors,
        _span_around([mark.score for mark in marks]),
        x_title=unit + " (estimated)" * (axis.is_estimated and not axis.in_dollars),
        y_title=metric,
    )
    caption = (
        "Each point is a cell, with its 95% interval. Its cost is that of an episode, as if the "
        "cell had run alone."
    )
    if any(mark.is_on_frontier for mark in marks):
        caption += (
            " Filled points are the Pareto frontier: no other cell is both as cheap and as good. "
            "That goes by the values alone, so a cell may be on it by chance."
        )
    if lacking := sum(len(grid.cells) for grid in grids) - len(points):
        caption += f" Left out, as unfinished or without a score: {counted(lacking, 'cell')}."
    header = [*map(column_of, factors), axis.unit, "on_frontier", *SCORE_HEADER]
    data = [
        [*_who(p.grid), *_levels(p.cell, p.grid), p.cost, p.is_on_frontier, *score_cells(p.score)]
        for p in points
    ]
    title = f"{metric} against cost"
    return _figure(grids, metric, "cost", title, caption, [Panel("", draw)], header, data)


def _cost_section(board: SweepBoard) -> Section:
    """Cells that the last command left out count too, since they may have paid for the others."""
    accounts = []
    agents: dict[str, AgentRecord] = {}
    for path in begun_cells(board.folder):
        with suppress(NoRunError), RunReader.open(path) as run:
            accounts.append(run.accounts())
            agents |= run.manifest().agents
    totals = (
        (NamedAgent(without_secrets(label), agents[label].simulated), account)
        for label, account in summed(accounts).items()
        if label in agents
    )
    return sections.accounts_section(totals, "A reply that cells share counts once.")


def _scores_section(board: SweepBoard, runs: Sequence[NamedRun]) -> Section:
    scores = board.profile_rows() + board.rows()
    rows = [_cleaned(list(row.values())) for row in scores]
    # A folder is named after its levels, so it may hold what was taken out of those.
    folders = [
        [run.name, each.cell.folder if run.name == each.cell.name else None]
        for run, each in zip(runs, board.cells, strict=True)
    ]
    blocks: list[Block] = [
        "Each cell is an ordinary run. `arena report` on its folder gives the task's own figures.",
        DataTable("folders", ["cell", "folder"], folders, "The cells' folders", folded=True),
    ]
    table: DataTable | None = DataTable("scores", list(scores[0]) if scores else [], rows)
    for name, task in tasks_of(runs).items():
        by_cell = {
            entry.agent._replace(name=f"{run.name}: {entry.agent.name}"): entry.scores
            for run in runs
            for entry in entries([run], name).values()
        }
        grid = every_score(name, by_cell, Glossary(name, task.report))
        # One file holds the scores of all tasks.
        blocks.append(replace(grid, title=f"Every score of {name}", data=table))
        table = None
    if not scores:
        return Section("cells", "Each cell", "No episode has ended.", [])
    return Section("cells", "Each cell", "Its folder, and every score.", blocks)
