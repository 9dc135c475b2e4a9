"""What the readers of all formats share: rows with their locations, size limits, and headers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from tasks.errors import InputError


class Number(str):
    """A number, as the file spells it."""

    __slots__ = ()


class Rounded(str):
    """A number as its cell shows it, with fewer digits than it has."""


class Unreadable(str):
    """In place of a value that cannot be read: the reason. It is an error only if it is used."""


class Place(NamedTuple):
    """Where a row is, for messages."""

    file: str
    unit: str
    number: int
    line: int | None = None
    """The line of a JSON record, which may share it with others."""

    @property
    def within_file(self) -> str:
        return (f"line {self.line}, " if self.line else "") + f"{self.unit} {self.number}"

    def __str__(self) -> str:
        return f"{self.file}, {self.within_file}"


class Row(NamedTuple):
    place: Place
    values: Mapping[str, Any]
    """By `column_name`. Each is text, a boolean, `None`, or a list or dict of these."""
    has_header: bool = True


class Table(NamedTuple):
    rows: Iterable[Row]
    sheet: str | None = None
    """Its name, where several of a file's tables are read."""
    metadata: Mapping[str, Any] = {}
    """What the file says beside its rows: a CSV's separator, the other fields of a JSON object,
    or the features that Hugging Face stores in Parquet and Arrow."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How to read a file. `None` means detect it."""

    is_header: Callable[[Sequence[str]], bool]
    setting_prefix: str
    """What a user types before `encoding=`, `separator=` or `sheet=`. Empty if nothing does."""
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class TableFile:
    path: Path
    name: str
    """What messages call it."""
    dialect: Dialect
    warnings: list[str] = field(default_factory=list)
    """Complete once every row has been read."""

    def line(self, number: int) -> Place:
        return Place(self.name, "line", number)

    def setting(self, name: str, value: str) -> str:
        return f"{self.dialect.setting_prefix}{name}={value}"


@lru_cache(maxsize=1024)
def column_name(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.strip().lower())


def listing(names: Iterable[str], most: int = 30) -> str:
    """Text from a file, cut to fit in a message."""
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


def choose_sheets(source: TableFile, has_header: Mapping[str, bool], noun: str) -> list[str]:
    """Choose among a file's non-empty tables, with a warning for any that are left out."""
    wanted = source.dialect.sheet
    choose = f"Choose one with {source.setting('sheet', 'NAME')}"
    if wanted and wanted != "*":
        alike = [name for name in has_header if name.strip().lower() == wanted.strip().lower()]
        if not alike:
            raise InputError(
                f"{source.name} has no {noun} {wanted!r} with anything in it. "
                f"It has: {listing(has_header) or 'none'}. {choose}."
            )
        return [wanted] if wanted in alike else alike[:1]
    chosen = [name for name in has_header if has_header[name]] or list(has_header)
    if len(chosen) > 1 and not wanted:
        raise InputError(
            f"{source.name} has several {noun}s: {listing(chosen)}. {choose}, or all of them "
            f"with {source.setting('sheet', repr('*'))}."
        )
    if others := [name for name in has_header if name not in chosen]:
        source.warnings.append(
            f"{source.name}: read the {noun} {listing(chosen)}, and not {listing(others)}, where "
            f"no header was recognised. {choose}."
        )
    return chosen


# Size limits, so that a small file cannot take all of the memory


MAX_FILE_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 250_000_000
MAX_ROW_CHARACTERS = 10_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 30_000_000
MAX_NESTING = 100


def over_limit(where: object, what: str, limit: int, unit: str, fix: str) -> InputError:
    return InputError(f"{where}: {what} is over the limit of {limit:,} {unit}. {fix}.")


def row_too_long(where: object) -> InputError:
    fix = "Shorten it, or look for a quote that is never closed"
    return over_limit(where, "the size of one row", MAX_ROW_CHARACTERS, "characters", fix)


def nested_too_deeply(where: object) -> InputError:
    return over_limit(where, "the nesting", MAX_NESTING, "levels", "Flatten the data")


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [child for child in chain.from_iterable(inside) if isinstance(child, dict | list)]
    return bool(level)


def check_file_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        what = f"the size, {size:,} bytes,"
        raise over_limit(name, what, MAX_FILE_BYTES, "bytes", "Use a part of the data")


@dataclass
class SizeBudget:
    """A running total of what one file unpacks to."""

    rows: int = 0
    cells: int = 0
    unpacked: int = 0

    def add(self, where: Place | str, rows: int = 0, cells: int = 0, unpacked: int = 0) -> None:
        self.rows += rows
        self.cells += cells
        self.unpacked += unpacked
        for what, total, limit, unit in (
            ("the length", self.rows, MAX_ROWS, "rows"),
            ("the table", self.cells, MAX_CELLS, "cells"),
            ("the unpacked size", self.unpacked, MAX_UNPACKED_BYTES, "bytes"),
        ):
            if total > limit:
                raise over_limit(where, what, limit, unit, "Save the part that you need")


# Headers, for the formats that are a grid of cells


_HEADER_WITHIN = 20

Cells = tuple[Place, list[str]]


def find_header(rows: Iterable[Sequence[str]], dialect: Dialect) -> int | None:
    top = enumerate(islice(rows, _HEADER_WITHIN))
    return next((index for index, cells in top if dialect.is_header(cells)), None)


def named_rows(source: TableFile, grid: Iterator[Cells]) -> Iterator[Row]:
    """Name the cells by the header, if one is found. `grid` has no empty rows."""
    top = list(islice(grid, _HEADER_WITHIN))
    header = find_header((cells for _, cells in top), source.dialect)
    if header is None:
        # pandas numbers the columns of a table that had no header.
        is_numbered = bool(top) and _are_column_numbers(top[0][1])
        for place, cells in chain(top[is_numbered:], grid):
            yield Row(place, {_untitled(n): cell for n, cell in enumerate(cells, 1)}, False)
        return
    header_place, titles = top[header]
    if full := [place for place, cells in top[:header] if _filled(cells) >= _filled(titles)]:
        source.warnings.append(
            f"{full[0]}: skipped, as it is above the header ({header_place.within_file})."
        )
    yield from _under_header(source, top[header], chain(top[header + 1 :], grid))


def _untitled(number: int) -> str:
    """The name of a column that has no title, counted from 1."""
    return f"column_{number}"


def _are_column_numbers(cells: Sequence[str]) -> bool:
    titles = cells[1:] if not cells[0] else cells
    return len(titles) > 2 and all(title == str(number) for number, title in enumerate(titles))


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _under_header(source: TableFile, header: Cells, grid: Iterable[Cells]) -> Iterator[Row]:
    header_place, titles = header
    names = [column_name(title) or _untitled(n) for n, title in enumerate(titles, 1)]
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{header_place}: two columns are called {name[:60]!r}. Rename one.")
    # Untitled columns before the first title are a margin or an index.
    first = next(index for index, title in enumerate(titles) if title)
    blanks = [index for index, title in enumerate(titles) if not title and index > first]
    stray: Place | None = None
    longer: Place | None = None
    any_fits = False
    for place, cells in grid:
        if any(cells[len(names) :]):
            fix = "Give every column a title"
            if place.unit == "line":
                fix = "Put quotes around text that holds the separator"
            raise InputError(f"{place}: {len(cells)} cells under {len(names)} columns. {fix}.")
        if cells == titles:
            continue
        if len(cells) > len(names):
            longer = longer or place
        else:
            any_fits = True
        if not stray and any(cells[index] for index in blanks if index < len(cells)):
            stray = place
        yield Row(place, dict(zip_longest(names, cells[: len(names)], fillvalue="")))
    if stray:
        source.warnings.append(f"{stray}: has text in a column with no title. Check the row.")
    if longer and any_fits:
        source.warnings.append(
            f"{longer}: has more separators than the header. If one is part of a text, "
            "put quotes around that text."
        )
