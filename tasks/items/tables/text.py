"""The text formats: CSV, TSV, JSON and JSON Lines. Every value is kept as it was written."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from tasks.errors import InputError
from tasks.items.tables.rows import (
    MAX_COLUMNS,
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    Cells,
    Number,
    Place,
    Row,
    SizeBudget,
    Table,
    TableFile,
    choose_sheets,
    column_name,
    find_header,
    is_too_deep,
    named_rows,
    nested_too_deeply,
    over_limit,
    row_too_long,
)

# What spreadsheets and editors save. Among all that chardet knows, it takes a lone accent or sign
# for another script.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "gb18030", "big5"),
)


def _encoding_of(source: TableFile) -> str:
    import chardet

    if stated := source.dialect.encoding:
        return "utf-8-sig" if re.fullmatch("(?i)utf-?8", stated) else stated
    data = source.path.read_bytes()
    detected = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS)
    found = detected["encoding"] or "utf-8-sig"
    is_unicode = found.lower().startswith("utf")
    if not is_unicode and (odd := re.search(rb"\w{0,15}[\x80-\xff].{0,30}", data)):
        source.warnings.append(
            f"{source.name} is not UTF-8, and was read as {found}, which gives "
            f"{odd[0].decode(found, 'ignore')!r}. If that is wrong, {encoding_remedy(source)}."
        )
    return found


def encoding_remedy(source: TableFile) -> str:
    setting = f", or name its encoding with {source.setting('encoding', 'NAME')}"
    return "save the file as UTF-8" + (setting if source.dialect.setting_prefix else "")


# CSV and TSV


_KEY = re.compile(r"\s*(?:[A-Za-z]|-?\d+(?:[.,]\d+)*)\s*")


def read_delimited(source: TableFile) -> list[Table]:
    # The limit is the process's, and only 131,072 by default.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    encoding = _encoding_of(source)
    with source.path.open(encoding=encoding) as file:
        sample = file.read(50_000)
    declared = re.match(r'sep=([^"\n])\n', sample)
    separator = source.dialect.separator or (
        declared[1]
        if declared
        else max("\t;|,", key=lambda each: _separator_score(source, sample, each))
    )
    quotes = separator != "\t" or _uses_quotes(source, encoding)
    grid = _grid(source, encoding, separator, quotes)
    rows = named_rows(source, (row for row in grid if row[0].number > bool(declared)))
    return [Table(rows, metadata={"separator": separator})]


def _separator_score(source: TableFile, sample: str, separator: str) -> tuple[Any, ...]:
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


def _uses_quotes(source: TableFile, encoding: str) -> bool:
    """In a plain TSV a quote is a character like any other, and each line is a row."""
    with source.path.open(encoding=encoding) as file:
        lines = iter(lambda: file.readline(MAX_ROW_CHARACTERS), "")
        widths, has_stray_quote = set(), False
        for line in filter(str.strip, lines):
            widths.add(line.count("\t"))
            cells = line.rstrip("\n").split("\t") if '"' in line else ()
            has_stray_quote |= any(re.fullmatch(r' *"(?!(?:[^"]|"")*+"$).*', c) for c in cells)
    return len(widths) > 1 or not has_stray_quote


def _grid(source: TableFile, encoding: str, separator: str, quotes: bool) -> Iterator[Cells]:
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


# JSON: objects one after another, in a list, or in a list inside an object


# NaN is how pandas writes a missing value.
DECODER = json.JSONDecoder(
    parse_float=Number,
    parse_int=Number,
    parse_constant=lambda name: None if name == "NaN" else Number(float(name)),
)
# Joined files have byte-order marks between their records.
_SPACE = re.compile(r"[\s\ufeff]*")
_TRAILING_COMMA = re.compile(r",\s*([}\]])")


def read_json(source: TableFile) -> list[Table]:
    encoding = _encoding_of(source)
    if source.path.suffix.lower() == ".json":
        with source.path.open(encoding=encoding) as file:
            if tables := _tables_in_an_object(source, _JsonStream(source, file)):
                return tables
    return [Table(_json_rows(source, encoding))]


def _json_rows(source: TableFile, encoding: str) -> Iterator[Row]:
    with source.path.open(encoding=encoding) as file:
        stream = _JsonStream(source, file)
        while stream.peek() == "[":
            yield from (json_row(*entry) for entry in stream.records(source.name))
        while stream.peek():
            yield json_row(source.line(stream.line), stream.value())


def json_row(place: Place, record: Any) -> Row:
    if not isinstance(record, dict):
        raise InputError(f"{place}: expected an object, like {{...}}.")
    return Row(place, {column_name(name): value for name, value in record.items()})


def _tables_in_an_object(source: TableFile, stream: "_JsonStream") -> list[Table]:
    """The tables of a file like {"version": 1, "data": [...]}, or one that pandas wrote."""
    fields: dict[str, Any] = {}
    lists: dict[str, list[tuple[Place, Any]]] = {}
    budget = SizeBudget()
    for _ in stream.entries("{}") if stream.peek() == "{" else ():
        budget.add(source.name, rows=1)
        name = str(stream.value())
        stream.take(":")
        if stream.peek() != "[":
            fields[name] = stream.value()
            continue
        fields[name] = []
        for place, value in stream.records(f"{source.name}, list {name[:60]!r}"):
            budget.add(place, rows=1)
            fields[name].append(value)
            if name in lists or isinstance(value, dict):
                lists.setdefault(name, []).append((place, value))
    is_header = source.dialect.is_header
    if stream.peek():
        return []
    if lists and not is_header(list(fields)):
        chosen = choose_sheets(source, {n: is_header(list(lists[n][0][1])) for n in lists}, "list")
        return [
            Table((json_row(*entry) for entry in lists[n]), n if len(chosen) > 1 else None, fields)
            for n in chosen
        ]
    records = enumerate(_from_pandas(fields, source), start=1)
    rows = [json_row(Place(source.name, "record", number), record) for number, record in records]
    return [Table(rows)] if rows else []


def _from_pandas(table: dict[str, Any], source: TableFile) -> list[dict[str, Any]]:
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


class _JsonStream:
    """Decodes one value at a time, since `json.load` knows neither lines nor limits."""

    def __init__(self, source: TableFile, file: TextIO) -> None:
        self._source, self._file = source, file
        self._text, self._at, self.line, self._has_more = "", 0, 1, True

    def _move_to(self, index: int) -> None:
        """Keeps more than the longest allowed row in the buffer."""
        self.line, self._at = self._line_at(index), index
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
                raise self._undecodable(error) from error
        if end - start > MAX_ROW_CHARACTERS:
            raise row_too_long(place)
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets > MAX_NESTING and is_too_deep(value):
            raise nested_too_deeply(place)
        self._move_to(end)
        return value

    def _undecodable(self, error: json.JSONDecodeError) -> InputError:
        # Python points at a trailing comma since 3.13, and before that at the bracket after it.
        before = self._text[self._at : error.pos].rstrip()
        follows_comma = error.msg.startswith("Expecting") and before.endswith(",")
        at = self._at + len(before) - 1 if follows_comma else error.pos
        if comma := _TRAILING_COMMA.match(self._text, at):
            where = f"before the closing {comma[1]}"
        elif at == self._at and self._text.startswith(",", at):
            where = "between the records"
        else:
            line = self._line_at(error.pos)
            on_line = f", on line {line}" if line != self.line else ""
            return self._invalid(error.msg.removesuffix(" at") + on_line)
        place = self._source.line(self._line_at(at))
        return InputError(f"{place}: not valid JSON. Remove the extra comma {where}.")

    def _line_at(self, index: int) -> int:
        return self.line + self._text.count("\n", self._at, index)

    def _invalid(self, cause: str) -> InputError:
        return InputError(
            f"{self._source.line(self.line)}: not valid JSON ({cause}). "
            "Write one object on each line, or one list of objects."
        )
