"""Turn a CSV, JSON, Parquet, Arrow or xlsx file into located rows, whatever they are about."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from tasks.errors import InputError
from tasks.items.tables.arrow import read_arrow
from tasks.items.tables.rows import MAX_ROWS, Row, SizeBudget, Table, TableFile, check_file_size
from tasks.items.tables.text import encoding_remedy, read_delimited, read_json
from tasks.items.tables.workbook import read_workbook

_READERS: dict[str, Callable[[TableFile], list[Table]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".parquet", ".arrow"), read_arrow),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
}
# A .txt file is a table only when someone points at it.
TABLE_SUFFIXES = tuple(suffix for suffix in _READERS if suffix != ".txt")


def read_tables(source: TableFile) -> list[Table]:
    """One table, unless several sheets were asked for. Its rows come once, none empty."""
    reader = _READERS.get(source.path.suffix.lower())
    with _as_input_errors(source):
        if reader is None or not source.path.is_file():
            raise InputError(
                f"Cannot read {source.name}: give a .csv, .tsv, .json, .jsonl, .parquet or "
                ".xlsx file."
            )
        check_file_size(source.name, source.path.stat().st_size)
        if reader in (read_delimited, read_json) and _count_lines(source) >= MAX_ROWS:
            # Counted first, so that a table that is too long is refused before any of it is kept.
            for table in reader(replace(source, warnings=[])):
                deque(_counted(source, table.rows, SizeBudget()), maxlen=0)
        tables = reader(source)
    budget = SizeBudget()
    return [table._replace(rows=_counted(source, table.rows, budget)) for table in tables]


def _count_lines(source: TableFile) -> int:
    with source.path.open("rb") as file:
        chunks = iter(partial(file.read, 1 << 20), b"")
        return sum(max(chunk.count(b"\n"), chunk.count(b"\r")) for chunk in chunks)


def _counted(source: TableFile, rows: Iterable[Row], budget: SizeBudget) -> Iterator[Row]:
    with _as_input_errors(source):
        for row in rows:
            budget.add(row.place, rows=1, cells=len(row.values))
            if any(value not in (None, "") for value in row.values.values()):
                yield row


@contextmanager
def _as_input_errors(source: TableFile) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {source.name}: {error.strerror or error}.") from error
    except UnicodeError as error:
        problem = f"is not {source.dialect.encoding or 'UTF-8'} text"
        raise InputError(f"{source.name} {problem}; {encoding_remedy(source)}.") from error
