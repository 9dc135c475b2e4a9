"""CSV and TSV, with every cell kept as it was written."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tasks.errors import InputError
from tasks.items.tables.grid import Cells, find_header, named_rows
from tasks.items.tables.limits import MAX_COLUMNS, MAX_ROW_CHARACTERS, over_limit, row_too_long
from tasks.items.tables.rows import Source, Table
from tasks.items.tables.text import encoding_of

_KEY = re.compile(r"\s*(?:[A-Za-z]|-?\d+(?:[.,]\d+)*)\s*")


def read_delimited(source: Source) -> list[Table]:
    # The limit is the process's, and only 131,072 by default.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    encoding = encoding_of(source)
    with source.path.open(encoding=encoding) as file:
        sample = file.read(50_000)
    declared = re.match(r'sep=([^"\n])\n', sample)
    separator = source.dialect.separator or (
        declared[1] if declared else max("\t;|,", key=lambda each: _fit(source, sample, each))
    )
    quotes = separator != "\t" or _uses_quotes(source, encoding)
    grid = _grid(source, encoding, separator, quotes)
    rows = named_rows(source, (row for row in grid if row[0].number > bool(declared)))
    return [Table(rows, metadata={"separator": separator})]


def _fit(source: Source, sample: str, separator: str) -> tuple[Any, ...]:
    """csv.Sniffer would split a TSV of sentences at their commas."""
    rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    table = [cells for cells in rows if any(cells)]
    if (header := find_header(table, source.dialect)) is not None:
        return True, len(table[header]), separator == ","
    split = [cells for cells in table if len(cells) > 1]
    is_tsv = separator == "\t" and source.path.suffix.lower() == ".tsv"
    end_in_a_key = sum(bool(_KEY.fullmatch([*filter(None, cells)][-1])) for cells in split)
    alike = max(Counter(map(len, split)).values(), default=0)
    shares = (count / max(len(table), 1) for count in (end_in_a_key, alike))
    return False, is_tsv and bool(split), *shares, not split and separator == ","


def _uses_quotes(source: Source, encoding: str) -> bool:
    """In a plain TSV a quote is a character like any other, and each line is a row."""
    with source.path.open(encoding=encoding) as file:
        lines = iter(lambda: file.readline(MAX_ROW_CHARACTERS), "")
        widths, has_stray_quote = set(), False
        for line in filter(str.strip, lines):
            widths.add(line.count("\t"))
            cells = line.rstrip("\n").split("\t") if '"' in line else ()
            has_stray_quote |= any(re.fullmatch(r' *"(?!(?:[^"]|"")*+"$).*', c) for c in cells)
    return len(widths) > 1 or not has_stray_quote


def _grid(source: Source, encoding: str, separator: str, quotes: bool) -> Iterator[Cells]:
    line, room = 1, MAX_ROW_CHARACTERS

    def lines() -> Iterator[str]:
        nonlocal room
        with source.path.open(encoding=encoding) as file:
            while text := file.readline(room + 1):
                room -= len(text)
                if room < 0:
                    raise row_too_long(source.line(line))
                yield text

    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(
        lines(), delimiter=separator, quoting=quoting, strict=True, skipinitialspace=True
    )
    try:
        for row in reader:
            if len(row) > MAX_COLUMNS:
                fix = "Check the separator"
                raise over_limit(source.line(line), "the width", MAX_COLUMNS, "columns", fix)
            cells = [cell.strip() for cell in row]
            if reader.line_num > line and separator == "\t" and "\t" in "".join(cells):
                warning = "a quote runs over tabs and lines, and may have joined rows"
                source.warnings.append(f"{source.line(line)}: {warning}. Check it.")
            if any(cells):
                yield source.line(line), cells
            line, room = reader.line_num + 1, MAX_ROW_CHARACTERS
    except csv.Error as error:
        raise InputError(
            f"{source.line(line)}: not valid CSV ({error}). Check its quotes, or, if the separator "
            f"is not {separator!r}, add {source.setting('separator', 'CHARACTER')}."
        ) from error
