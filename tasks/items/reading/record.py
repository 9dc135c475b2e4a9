"""Look up a row's values by name, dotted path or column number."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from tasks.items.reading.columns import Columns
from tasks.items.reading.literals import parsed
from tasks.items.reading.settings import SET
from tasks.tables.rows import Place, Rounded, Row, Unreadable, column_name

ABSENT = object()
_ROUNDED = "the key was read as its cell shows it, with fewer digits than the cell holds"


class BadRow(Exception):  # noqa: N818
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place = place


class Record:
    def __init__(self, row: Row, columns: Columns) -> None:
        self.place = row.place
        self.columns = columns
        self.values = row.values
        self.used: set[str] = set()
        self.remarks: list[str] = []
        # ARC nests the stem and the choices under "question".
        nested = row.values.get("question")
        if isinstance(nested, str) and nested[:1] == "{" and "stem" in (parsed(nested) or ()):
            nested = parsed(nested)
        if isinstance(nested, dict):
            inner = {column_name(name): value for name, value in nested.items()}
            self.values = {**row.values, "question": nested, **inner}

    def bad(self, problem: str) -> BadRow:
        return BadRow(self.place, problem)

    def names(self, part: str, usual: Iterable[str]) -> Iterable[str]:
        """A column that is mapped to one part is not recognised as another."""
        if part in self.columns.mapped:
            return self.columns.mapped[part]
        named = self.columns.named
        return [name for name in usual if name not in named] if named else usual

    def get(self, name: str, absent: Any = None) -> Any:
        if name in self.values:
            self.used.add(name)
            return self.values[name]
        if name.isidentifier():
            return absent
        if name.isdecimal() and len(name) < 6 and 0 < int(name) <= len(self.values):
            return self.get(list(self.values)[int(name) - 1])
        head, dot, path = name.partition(".")
        value = self.get(head, ABSENT) if dot else ABSENT
        for step in path.split(".") if value is not ABSENT else ():
            value = _inside(value, step)
        return absent if value is ABSENT else value

    def first(self, part: str, usual: Iterable[str]) -> str | None:
        """The first text under the names for `part`."""
        for name in self.names(part, usual):
            value = self.get(name)
            is_holder = name == "question" and isinstance(value, dict)
            if value is not None and not is_holder and (text := self.text(value, part)):
                return text
        return None

    def text(self, value: object, part: str) -> str:
        if isinstance(value, Unreadable):
            raise self.bad(value)
        if isinstance(value, Rounded) and part == "answer" and _ROUNDED not in self.remarks:
            self.remarks.append(_ROUNDED)
        if isinstance(value, dict | list):
            raise self.bad(
                f"expected one value, and found {json.dumps(value)[:40]}; "
                f"name the field that holds it with {SET}{part}=COLUMN.FIELD"
            )
        return as_text(value)

    def unused(self) -> Mapping[str, Any]:
        return {name: value for name, value in self.values.items() if name not in self.used}


def as_text(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value)
    text = value.strip()
    # JSON can spell half a surrogate pair, which no encoding can write.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _inside(value: Any, field: str) -> Any:
    if isinstance(value, str):
        value = parsed(value)
    if isinstance(value, list) and value:
        found = [_inside(entry, field) if isinstance(entry, dict) else ABSENT for entry in value]
        return ABSENT if ABSENT in found else found
    if isinstance(value, dict):
        return next((v for name, v in value.items() if column_name(name) == field), ABSENT)
    return ABSENT


def paths(values: Mapping[str, Any]) -> Iterable[str]:
    """The names that a mapping could use, to one level down."""
    for name, value in values.items():
        yield name
        if isinstance(value, dict):
            yield from (f"{name}.{column_name(field)}" for field in value)
