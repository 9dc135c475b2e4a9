"""JSON and JSON Lines: objects one after another, in a list, or in a list inside an object."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from tasks.errors import InputError
from tasks.items.tables.limits import (
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    Budget,
    is_too_deep,
    nested_too_deeply,
    row_too_long,
)
from tasks.items.tables.rows import Number, Place, Row, Source, Table, choose_sheets, column_name
from tasks.items.tables.text import encoding_of

# NaN is how pandas writes a missing value.
DECODER = json.JSONDecoder(
    parse_float=Number,
    parse_int=Number,
    parse_constant=lambda name: None if name == "NaN" else Number(float(name)),
)
# Joined files have byte-order marks between their records.
_SPACE = re.compile(r"[\s\ufeff]*")


def read_json(source: Source) -> list[Table]:
    encoding = encoding_of(source)
    if source.path.suffix.lower() == ".json":
        with source.path.open(encoding=encoding) as file:
            if tables := _tables_in_an_object(source, _Stream(source, file)):
                return tables
    return [Table(_rows(source, encoding))]


def _rows(source: Source, encoding: str) -> Iterator[Row]:
    with source.path.open(encoding=encoding) as file:
        stream = _Stream(source, file)
        while stream.peek() == "[":
            yield from (_row(*entry) for entry in stream.records(source.name))
        while stream.peek():
            yield _row(source.line(stream.line), stream.value())


def _row(place: Place, record: Any) -> Row:
    if not isinstance(record, dict):
        raise InputError(f"{place}: expected an object, like {{...}}.")
    return Row(place, {column_name(name): value for name, value in record.items()})


def _tables_in_an_object(source: Source, stream: "_Stream") -> list[Table]:
    """Of a file like {"version": 1, "data": [...]}, or one that pandas wrote."""
    fields: dict[str, Any] = {}
    lists: dict[str, list[tuple[Place, Any]]] = {}
    budget = Budget()
    for _ in stream.entries("{}") if stream.peek() == "{" else ():
        budget.spend(source.name, rows=1)
        name = str(stream.value())
        stream.take(":")
        if stream.peek() != "[":
            fields[name] = stream.value()
            continue
        fields[name] = []
        for place, value in stream.records(f"{source.name}, list {name[:60]!r}"):
            budget.spend(place, rows=1)
            fields[name].append(value)
            if name in lists or isinstance(value, dict):
                lists.setdefault(name, []).append((place, value))
    is_header = source.dialect.is_header
    if stream.peek():
        return []
    if lists and not is_header(list(fields)):
        chosen = choose_sheets(source, {n: is_header(list(lists[n][0][1])) for n in lists}, "list")
        return [
            Table((_row(*entry) for entry in lists[n]), n if len(chosen) > 1 else None, fields)
            for n in chosen
        ]
    records = enumerate(_from_pandas(fields, source), start=1)
    rows = [_row(Place(source.name, "record", number), record) for number, record in records]
    return [Table(rows)] if rows else []


def _from_pandas(table: dict[str, Any], source: Source) -> list[dict[str, Any]]:
    """The rows, if `table` is in the orient `split`, `index` or `columns`."""
    if {"columns", "data"} <= table.keys() <= {"columns", "data", "index"}:
        names, rows = table["columns"], table["data"]
        if isinstance(rows, list) and all(isinstance(each, list) for each in (names, *rows)):
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    if not table or not all(isinstance(inner, dict) for inner in table.values()):
        return []
    first = next(iter(table.values()))
    if not source.dialect.is_header(list(table)):
        return list(table.values()) if first and source.dialect.is_header(list(first)) else []
    if any(column.keys() != first.keys() for column in table.values()):
        return []
    return [{name: column[label] for name, column in table.items()} for label in first]


class _Stream:
    """Decodes one value at a time, since `json.load` knows neither lines nor limits."""

    def __init__(self, source: Source, file: TextIO) -> None:
        self._source, self._file = source, file
        self._text, self._at, self.line, self._has_more = "", 0, 1, True

    def _move_to(self, index: int) -> None:
        """Keeps more than the longest row at hand."""
        self.line += self._text.count("\n", self._at, index)
        self._at = index
        if self._has_more and len(self._text) - index <= MAX_ROW_CHARACTERS:
            more = self._file.read(MAX_ROW_CHARACTERS + 1)
            self._text, self._at, self._has_more = self._text[index:] + more, 0, bool(more)

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        self._move_to(self._at)
        while (space := _SPACE.match(self._text, self._at)) and space[0]:
            self._move_to(space.end())
        return self._text[self._at : self._at + 1]

    def take(self, expected: str) -> None:
        if (found := self.peek()) != expected:
            raise self._invalid(f"Expecting {expected!r}, not {found or 'the end'!r}")
        self._at += 1

    def entries(self, brackets: str) -> Iterator[None]:
        """Stops at each entry of a list or an object, for the caller to take it."""
        self.take(brackets[0])
        while self.peek() != brackets[1]:
            yield
            if self.peek() != brackets[1]:
                self.take(",")
        self.take(brackets[1])

    def records(self, name: str) -> Iterator[tuple[Place, Any]]:
        for number, _ in enumerate(self.entries("[]"), start=1):
            yield Place(name, "record", number, self.line), self.value()

    def value(self) -> Any:
        self.peek()
        text, start, place = self._text, self._at, self._source.line(self.line)
        try:
            value, end = DECODER.raw_decode(text, start)
        except RecursionError:
            raise nested_too_deeply(place) from None
        except json.JSONDecodeError as error:
            end = len(text) if error.msg.startswith("Unterminated") else error.pos
            if end - start <= MAX_ROW_CHARACTERS:
                line = self.line + text.count("\n", start, error.pos)
                raise self._invalid(f"{error.msg.removesuffix(' at')}, on line {line}") from error
        if end - start > MAX_ROW_CHARACTERS:
            raise row_too_long(place)
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets > MAX_NESTING and is_too_deep(value):
            raise nested_too_deeply(place)
        self._move_to(end)
        return value

    def _invalid(self, cause: str) -> InputError:
        return InputError(
            f"{self._source.line(self.line)}: not valid JSON ({cause}). "
            "Write one object on each line, or one list of objects."
        )
