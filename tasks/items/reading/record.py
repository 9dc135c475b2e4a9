"""A row on its way to being an item: its values by name, dotted path or column number."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tasks.items.reading.columns import Columns
from tasks.items.reading.settings import SET
from tasks.items.tables.json_records import DECODER
from tasks.items.tables.limits import is_too_deep
from tasks.items.tables.rows import Place, Rounded, Unreadable, column_name

ABSENT = object()
_PYTHON_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(?P<gap>\s+(?=['"]))?|None|True|False"""
    r"""|array\(|(?:,\s*dtype=[\w<']+)?\)|(?P<unclosed>['"].*)""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})""")


class BadRowError(Exception):
    """Stops the reading, once every row has been checked."""


class LeftOutError(Exception):
    """A sound row that makes no item. The message completes "left out 3 items ..."."""


@dataclass(slots=True)
class Draft:
    """An item whose key may yet be a letter, a number or an option's text."""

    place: Place
    id: str
    question: str
    remarks: list[str]
    """What the user should know of how it was read."""
    domain: str | None = None
    level: int | None = None
    has_passage: bool = False
    options: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """What the file calls each option, in lower case, if it says."""
    has_letters: bool = False
    """Whether the file gives the options' order, so that a letter can name one."""
    key: str = ""
    key_column: str = ""
    key_readings: Sequence[str] = ()
    """The ways of reading a key that fit the file best."""
    rival_column: str | None = None
    """Another that may hold the key, as in a table of a model's results."""
    position: str = ""
    """From a column of indices, which may count from 0 or 1."""
    index: int | None = None
    """The key's position, once there is no doubt of it."""
    answers: tuple[str, ...] = ()
    distractors: tuple[str, ...] = ()
    is_printed: bool = False
    """Whether the row is in the form that `arena items` prints, which leaves nothing to infer."""
    unused: dict[str, Any] | None = None
    """Of an open item, the values that could have been options, unless its layout has none."""
    argument_cells: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, str] = field(default_factory=dict)


class Record:
    def __init__(self, values: Mapping[str, Any], columns: Columns) -> None:
        self.values, self.columns = values, columns
        self.used: set[str] = set()
        self.remarks: list[str] = []

    def names(self, part: str, usual: Iterable[str]) -> Iterable[str]:
        """A column that is mapped to one part is not recognised as another."""
        if part in self.columns.mapped:
            return self.columns.mapped[part]
        return [name for name in usual if name not in self.columns.named]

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
        for step in path.split("."):
            value = _inside(value, step)
        return absent if value is ABSENT else value

    def first(self, part: str, usual: Iterable[str]) -> str:
        """The first text under the names for `part`."""
        values = (self.get(name) for name in self.names(part, usual))
        return next(filter(None, (self.text(v, part) for v in values if v is not None)), "")

    def text(self, value: object, part: str) -> str:
        if isinstance(value, Rounded) and part == "answer":
            self.remarks.append("the key is read as shown, with fewer digits than the cell holds")
        return as_text(value, f"name the field that holds it with {SET}{part}=COLUMN.FIELD")

    def unused(self) -> dict[str, Any]:
        return {name: v for name, v in self.values.items() if v and name not in self.used}


def as_text(value: object, remedy: str = "it must be text") -> str:
    if isinstance(value, Unreadable):
        raise BadRowError(value)
    if isinstance(value, dict | list):
        raise BadRowError(f"expected one value, and found {json.dumps(value)[:40]}; {remedy}")
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value)
    # JSON can spell half a surrogate pair, which no encoding can write.
    return value.strip().encode(errors="replace").decode()


def _inside(value: Any, name: str) -> Any:
    value = parsed(value)
    if isinstance(value, list) and value:
        found = [_inside(entry, name) if isinstance(entry, dict) else ABSENT for entry in value]
        return ABSENT if ABSENT in found else found
    if isinstance(value, dict):
        return next((v for key, v in value.items() if column_name(key) == name), ABSENT)
    return ABSENT


def parsed(cell: Any) -> Any:
    """The list or dict that a cell spells, as JSON or as Python prints it, or else the cell.

    `ast.literal_eval` would turn 1.50 into 1.5, and join the texts of a NumPy array.
    """
    if isinstance(cell, str) and (text := cell.strip())[:1] + text[-1:] in ("[]", "{}"):
        for spell in (str, partial(_PYTHON_TOKEN.sub, _as_json)):
            with suppress(ValueError, RecursionError):
                value = DECODER.decode(spell(text))
                return cell if is_too_deep(value) else value
    return cell


def _as_json(token: re.Match[str]) -> str:
    if not token["text"]:
        words = {"None": "null", "True": "true", "False": "false"}
        return token[0] if token["unclosed"] else words.get(token[0], "")
    text = _ESCAPE.sub(lambda e: e[0].encode().decode("unicode_escape"), token["text"][1:-1])
    return json.dumps(text) + ("," if token["gap"] else "")
