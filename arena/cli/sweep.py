"""What `run`, `score`, `compare` and `export` do with a sweep's folder."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import BinaryIO

from typer import Exit

from arena.analysis.export import WRITERS
from arena.analysis.gates import Requirement, check_cells
from arena.cli.analyse import conclude_gates
from arena.cli.show_breakdown import show_breakdown
from arena.cli.show_scores import show_all_scores
from arena.cli.show_sweep import show_levels, show_sweep
from arena.report import report_on_run
from arena.results.breakdown import break_down
from arena.results.effects import find_effects, grids_of, rows_by
from arena.results.sweep import (
    Row,
    SweepBoard,
    choose_cells,
    column_kinds,
    in_begun_cells,
    level_columns,
    score_sweep,
)
from arena.store.salvage import readable_part
from arena.store.sweep import Cell, Sweep
from arena.terminal import command, one_line, say
from tasks.errors import InputError


def close_sweep(
    folder: Path, requirements: Sequence[Requirement], warn: Callable[[str], None]
) -> None:
    """The end of `run`: print the results, write the report, and check `--require` in each cell.

    With requirements it exits with 1 if a cell is unfinished, and with 3 if one is missed.
    """
    board = score_sweep(folder)
    say("")
    show_sweep(board, find_effects(board))
    if report := report_on_run(folder, warn, board):
        say(f"{'Open the report:':20}{report}")
    if board.cells:
        say(f"{'Read one cell:':20}{command('trace', folder / board.cells[0].cell.folder)}")
    if requirements:
        _enforce(board, requirements)


def compare_cells(
    folder: Path, agents: Sequence[str], metrics: Sequence[str], as_json: bool
) -> None:
    board = score_sweep(folder)
    if not (grids := find_effects(board, metrics, agents)):
        why = "None of these agents has such a score." if board.tasks else "No episode has ended."
        raise InputError(f"There is nothing to compare in {folder}. {why}")
    if as_json:
        rows = [{"kind": "effect", **asdict(each)} for g in grids for each in g.effects]
        rows += [{"kind": "interaction", **asdict(each)} for g in grids for each in g.interactions]
        print(json.dumps(rows, indent=2))
    else:
        show_sweep(board, grids, all_metrics=bool(metrics))
    _enforce(board, ())


def score_cells(
    folder: Path,
    by: str | None,
    where: Sequence[str],
    as_json: bool,
    requirements: Sequence[Requirement],
) -> None:
    board = score_sweep(folder, where)
    if as_json:
        rows = board.profile_rows() + board.rows() if by is None else rows_by(board, by)
        print(json.dumps(rows, indent=2))
    elif by is not None and (factor := board.factor_named(by)):
        headlines = [f"{n}.{m}" for n, task in board.tasks.items() for m in task.report.headline]
        show_levels(grids_of(board, [m for m in headlines if m in board.metric_names]), factor)
    else:
        for each in board.cells:
            groups = by is not None and break_down(each.board.folder, by, each.where, each.board)
            say(one_line(f"Cell {each.cell.name}, in {each.board.folder}"), style="reverse")
            if groups:
                show_breakdown(groups)
            else:
                show_all_scores(each.board)
    _enforce(board, requirements)


def export_cells(
    folder: Path,
    sweep: Sweep,
    file_format: str,
    where: Sequence[str],
    superseded: bool,
    write_with: Callable[[Callable[[BinaryIO], None]], None],
) -> None:
    cells, on_items = choose_cells(sweep, where)

    def inspect(path: Path) -> tuple[dict[str, type], str | None]:
        with readable_part(path) as (run, damage):
            # A mistake in it must not empty --out.
            run.columns.matching(on_items)
            return run.export_kinds, damage

    def rows(cell: Cell) -> Iterator[Row]:
        with readable_part(folder / cell.folder) as (run, _):
            for each in run.transitions(superseded=superseded, inner=True, where=on_items):
                yield run.export_row(each) | level_columns(cell)

    begun = list(in_begun_cells(folder, cells, inspect))
    kinds = column_kinds(sweep.factors, (own for _, (own, _) in begun))
    every = (row for cell, _ in begun for row in rows(cell))
    write_with(partial(WRITERS.get(file_format, WRITERS["jsonl"]), every, kinds))
    if len(begun) < len(cells):
        say(f"{len(cells) - len(begun)} of {len(cells)} cells have not begun.", stderr=True)
    if damages := [damage for _, (_, damage) in begun if damage]:
        say(f"Incomplete: {' '.join(damages)}", style="yellow", stderr=True)
        raise Exit(1)


def _enforce(board: SweepBoard, requirements: Sequence[Requirement]) -> None:
    if board.why_incomplete:
        say(board.why_incomplete, style="yellow", stderr=True)
        if requirements:
            raise Exit(1)
    conclude_gates(list(check_cells(requirements, board)))
