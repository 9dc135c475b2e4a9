"""Write transitions as JSON Lines, CSV or Parquet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from arena.terminal import safe
from graphs.records import Transition

_COLUMNS = list(Transition.__dataclass_fields__)
_NUMERIC = {
    **dict.fromkeys(("repeat", "step", "visit", "sample"), "int64"),
    **dict.fromkeys(("confidence", "seconds"), "float64"),
    "correct": "bool",
}
_BATCH = 10_000


def write_jsonl(transitions: Iterable[Transition], file: BinaryIO) -> None:
    for transition in transitions:
        file.write(json.dumps(transition.as_row()).encode() + b"\n")


def write_csv(transitions: Iterable[Transition], file: BinaryIO) -> None:
    write_rows(chain([_COLUMNS], (row.values() for row in _flat_rows(transitions))), file)


def write_rows(rows: Iterable[Iterable[Any]], file: BinaryIO) -> None:
    """As CSV."""
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    try:
        csv.writer(text).writerows(map(inert, row) for row in rows)
    finally:
        text.detach()


def inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula, and a terminal an escape code."""
    if not isinstance(value, str):
        return value
    risky = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith("\t")
    return f"'{safe(value)}" if risky else safe(value)


def write_parquet(transitions: Iterable[Transition], file: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    schema = pa.schema([(name, _NUMERIC.get(name, "string")) for name in _COLUMNS])
    rows = _flat_rows(transitions)
    with parquet.ParquetWriter(file, schema) as writer:
        while batch := list(islice(rows, _BATCH)):
            writer.write_table(pa.Table.from_pylist(batch, schema))


def _flat_rows(transitions: Iterable[Transition]) -> Iterator[dict[str, Any]]:
    """Lists and objects become JSON text."""
    for transition in transitions:
        yield {
            name: json.dumps(value) if isinstance(value, list | dict) else value
            for name, value in transition.as_row().items()
        }


WRITERS = {"jsonl": write_jsonl, "csv": write_csv, "parquet": write_parquet}
