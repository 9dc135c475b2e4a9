"""Read the rows of a CSV or JSON Lines file, keeping every value as it was written."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tasks.errors import InputError
from tasks.items.reading.shapes import OPTION_LETTERS, Row, column_name, is_header

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 10


def read_rows(path: Path) -> list[Row]:
    readers = {".csv": _csv_rows, ".tsv": _csv_rows, ".jsonl": _json_rows, ".ndjson": _json_rows}
    reader = readers.get(path.suffix.lower())
    if not path.exists():
        raise InputError(f"The item file {path} does not exist. Give a path, or 'builtin'.")
    if reader is None or path.is_dir():
        raise InputError(f"Cannot read items from {path}: give a {' or '.join(readers)} file.")
    return list(reader(path, _decode(path)))


def _decode(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the item file {path}: {error.strerror}.") from error
    utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf_16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path} holds a NUL character. Save the file as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    # Not splitlines(), which also breaks at characters that JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, parse_float=str, parse_int=str)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise InputError(
                f"{path}, line {number}: not valid JSON ({cause}). Write one object on each line."
            ) from error
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {number}: expected an object, like {{...}}.")
        yield Row(number, {column_name(name): value for name, value in record.items()})


def _csv_rows(path: Path, text: str) -> Iterator[Row]:
    if declared := re.match(r"sep=(.)\n", text):
        records = _records(path, text[declared.end() - 1 :], declared[1])
    else:
        records = _records(path, text, max(_DELIMITERS, key=lambda d: _width(text, d)))
    header = next((i for i, (_, c) in enumerate(records[:_HEADER_WITHIN]) if is_header(c)), None)
    if header is None:
        yield from (_headerless(path, line, cells) for line, cells in records)
        return
    header_line, titles = records[header]
    names = [column_name(title) for title in titles]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InputError(f"{path}, line {header_line}: two columns are called {twice!r}.")
    for line, cells in records[header + 1 :]:
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(names)} columns. "
                "Put quotes around text that holds the separator."
            )
        if cells != titles:
            yield Row(line, dict(zip(names, cells, strict=False)))


def _width(text: str, delimiter: str) -> int:
    """The typical number of cells in a row, were `delimiter` the separator."""
    rows = csv.reader(io.StringIO(text[:50_000]), delimiter=delimiter)
    table = [cells for cells in rows if any(cells)]
    header = next((cells for cells in table[:_HEADER_WITHIN] if is_header(cells)), None)
    widths = sorted(map(len, table))
    return 1000 + len(header) if header else widths[len(widths) // 2] if widths else 0


def _records(path: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    records, line = [], 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                records.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: not valid CSV ({error}). Check its quotes."
        ) from error
    return records


def _headerless(path: Path, line: int, cells: list[str]) -> Row:
    """MMLU's layout: the question, its options, and the key's letter."""
    while not cells[-1]:
        cells.pop()
    options = cells[1:-1]
    if len(options) < 2 or cells[-1].lower() not in OPTION_LETTERS:
        raise InputError(
            f"{path}, line {line}: expected a header such as 'question,A,B,C,D,answer', or, with "
            f"no header, a question, its options and the key's letter. "
            f"The row ends in {cells[-1][:40]!r}."
        )
    values: dict[str, Any] = {"question": cells[0], "options": options, "answer_letter": cells[-1]}
    return Row(line, values)
