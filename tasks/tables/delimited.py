"""CSV and TSV, with every cell kept as it was written."""

import csv
import io
import re
from collections.abc import Iterator
from typing import TextIO

from tasks.errors import InputError
from tasks.tables.grid import Cells, find_header, named_rows
from tasks.tables.limits import MAX_COLUMNS, MAX_ROW_CHARACTERS, over_limit, row_too_long
from tasks.tables.rows import Dialect, Source, Table
from tasks.tables.text import open_text

_SEPARATORS = ",;\t|"
_SAMPLE = 50_000


def read_delimited(source: Source) -> list[Table]:
    # The limit is the process's, and only 131,072 by default.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    return [Table(named_rows(source, _grid(source)))]


def _grid(source: Source) -> Iterator[Cells]:
    with open_text(source) as file:
        sample = file.read(_SAMPLE)
        file.seek(0)
        if declared := re.match(r'sep=([^"\n])\n', sample):
            file.readline()
        separator = source.dialect.separator or (
            declared[1]
            if declared
            else max(_SEPARATORS, key=lambda each: _fit(sample, each, source.dialect))
        )
        yield from _split(source, file, separator, skipped=1 if declared else 0)


def _fit(sample: str, separator: str, dialect: Dialect) -> tuple[bool, int]:
    """Whether `separator` gives a header, and how many cells it gives a typical row."""
    rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    table = [cells for cells in rows if any(cells)]
    if (header := find_header(table, dialect)) is not None:
        return True, len(table[header])
    widths = sorted(map(len, table))
    return False, widths[len(widths) // 2] if widths else 0


def _split(source: Source, file: TextIO, separator: str, skipped: int) -> Iterator[Cells]:
    line, room = skipped + 1, MAX_ROW_CHARACTERS

    def lines() -> Iterator[str]:
        nonlocal room
        while text := file.readline(room + 1):
            room -= len(text)
            if room < 0:
                raise row_too_long(source.line(line))
            yield text

    reader = csv.reader(lines(), delimiter=separator, strict=True, skipinitialspace=True)
    try:
        for row in reader:
            if len(row) > MAX_COLUMNS:
                fix = "Check the separator"
                raise over_limit(source.line(line), "the width", MAX_COLUMNS, "columns", fix)
            cells = [cell.strip() for cell in row]
            spans_lines = reader.line_num + skipped > line
            if spans_lines and separator == "\t" and any("\t" in cell for cell in cells):
                warning = "a quote runs over tabs and lines, and may have joined rows"
                source.warnings.append(f"{source.line(line)}: {warning}. Check it.")
            if any(cells):
                yield source.line(line), cells
            line, room = skipped + reader.line_num + 1, MAX_ROW_CHARACTERS
    except csv.Error as error:
        raise InputError(
            f"{source.line(line)}: not valid CSV ({error}). Check its quotes, or, if the separator "
            f"is not {separator!r}, add {source.setting('separator', 'CHARACTER')}."
        ) from error
