"""What every format is turned into: tables of rows that know where they came from."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tasks.errors import InputError


class Number(str):
    """A number, as the file spells it."""

    __slots__ = ()


class Rounded(str):
    """A number as its cell shows it, with fewer digits than it has."""


class Unreadable(str):
    """Stands for a value that cannot be had, and says why. It matters only if it is used."""


class Place(NamedTuple):
    file: str
    unit: str
    number: int
    line: int | None = None
    """Of a record that need not have a line to itself."""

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
    """How to read a file. `None` leaves a choice to the reader."""

    is_header: Callable[[Sequence[str]], bool]
    setting_prefix: str
    """What a user types before `encoding=`, `separator=` or `sheet=`. Empty if nothing does."""
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Source:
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


def choose_sheets(source: Source, has_header: Mapping[str, bool], noun: str) -> list[str]:
    """Among the tables of one file that are not empty, leaving none out in silence."""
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
