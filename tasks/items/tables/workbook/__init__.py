"""xlsx workbooks, with each cell as its author sees it."""

import re
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from tasks.errors import InputError
from tasks.items.tables.grid import Cells, find_header, named_rows
from tasks.items.tables.limits import (
    MAX_COLUMNS,
    MAX_ROW_CHARACTERS,
    Budget,
    over_limit,
    row_too_long,
)
from tasks.items.tables.rows import Place, Source, Table, Unreadable, choose_sheets
from tasks.items.tables.workbook.display import displayed
from tasks.items.tables.workbook.survey import LAST_ROW, Part, survey

_ESCAPE = re.compile(r"_x(00[01][0-9A-F])_")
_SHIFTS = {"superscript": "^", "subscript": "_"}

SparseRows = list[tuple[Place, dict[int, str]]]


def read_workbook(source: Source) -> list[Table]:
    try:
        sheets = _load(source)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        # A damaged workbook can fail anywhere in openpyxl, with an error of any class.
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"{source.name} is not a readable workbook ({cause}). "
            "Save it again as .xlsx, with no password."
        ) from error
    has_header = {
        name: find_header((cells for _, cells in _grid(rows)), source.dialect) is not None
        for name, rows in sheets.items()
        if rows
    }
    chosen = choose_sheets(source, has_header, "sheet")
    return [
        Table(named_rows(source, _grid(sheets[name])), name if len(chosen) > 1 else None)
        for name in chosen
    ]


def _grid(rows: SparseRows) -> Iterator[Cells]:
    for place, cells in rows:
        yield place, [cells.get(column, "") for column in range(1, max(cells) + 1)]


def _load(source: Source) -> dict[str, SparseRows]:
    from openpyxl import load_workbook

    parts = survey(source)
    budget = Budget()
    with source.path.open("rb") as stream, warnings.catch_warnings():
        # They are about features that would be lost on saving.
        warnings.simplefilter("ignore")
        book: Any = load_workbook(
            stream, read_only=True, data_only=True, keep_links=False, rich_text=True
        )
        return {
            sheet.title: list(_rows(source, sheet, parts[sheet._worksheet_path], budget))
            for sheet in book.worksheets
        }


def _rows(
    source: Source, sheet: Any, part: Part, budget: Budget
) -> Iterator[tuple[Place, dict[int, str]]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    name = f"{source.name}, sheet {sheet.title!r}"
    merged: dict[int, tuple[int, str]] = {}
    # Many cells may share one long text, which must not be copied for each.
    tidy = cache(_tidy)
    # The declared dimensions may be too small, which loses rows, or enormous.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if number > LAST_ROW:
            raise over_limit(name, "the length", LAST_ROW, "rows", "Delete the rows at the end")
        if not row:
            continue
        place = Place(name, "row", number)
        if len(row) > MAX_COLUMNS:
            raise over_limit(place, "the width", MAX_COLUMNS, "columns", "Delete the last ones")
        texts = ((cell.column, _text(cell, part, tidy)) for cell in row if cell is not EMPTY_CELL)
        cells = {column: text for column, text in texts if text}
        if cells:
            # A cell that is merged down a column, such as a passage, belongs to each of its rows.
            merged = {column: span for column, span in merged.items() if span[0] >= number}
            cells = {column: text for column, (_, text) in merged.items()} | cells
            for column, last in part.merges.get(number, ()):
                if column in cells:
                    merged[column] = last, cells[column]
        size = sum(map(len, cells.values()))
        if size > MAX_ROW_CHARACTERS:
            raise row_too_long(place)
        budget.spend(place, rows=bool(cells), cells=len(row), unpacked=size)
        if cells:
            yield place, cells


def _text(cell: Any, part: Part, tidy: Callable[[str], str]) -> str:
    value = cell.value
    if part.uncalculated and cell.coordinate in part.uncalculated:
        return Unreadable(
            f"the formula in {cell.coordinate} has no stored value; "
            "open the workbook in a spreadsheet program and save it"
        )
    if part.shifted and cell.coordinate in part.shifted:
        return Unreadable(
            f"cell {cell.coordinate} has raised or lowered text; write it like 10^3, or "
            "open the workbook in a spreadsheet program and save it"
        )
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unreadable(f"cell {cell.coordinate} holds the error {value[:20]}; correct it")
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, list):
        return tidy("".join(map(_run, value)))
    return displayed(value, cell.number_format)


def _run(run: Any) -> str:
    """A stretch of formatted text. Flattened, 10 with a raised 3 would be 103."""
    text = str(run)
    sign = _SHIFTS.get(getattr(getattr(run, "font", None), "vertAlign", None) or "")
    if not sign or not text.strip():
        return text
    return f"{sign}{text}" if text.isdigit() or len(text) == 1 else f"{sign}({text})"


def _tidy(text: str) -> str:
    plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return plain.replace("\r\n", "\n").replace("\r", "\n").strip()
