"""Where each part of an item is in a row: the user's settings, and the usual column names.

`MappedRow` looks values up by those names, and `Draft` holds what was found.
"""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from string import ascii_lowercase
from typing import Any, Literal

from pydantic import Field, field_validator

from tasks.items.tables.rows import Place, Rounded, Unreadable, column_name, is_too_deep
from tasks.items.tables.text import DECODER
from tasks.parts.settings import Settings

SET = "--set items."  # How messages spell a setting.
PARTS = ("question", "options", "answer", "distractors", "passage", "id", "domain", "arguments")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}


class ReadingSettings(Settings):
    """How a file is read. `None` means detect it. For a column, "none" says there is none."""

    question: str | None = Field(default=None, description="the question's column")
    options: str | None = Field(default=None, description="a column of lists, or several columns")
    answer: str | None = Field(default=None, description="the key's column")
    distractors: str | None = Field(default=None, description="the columns of wrong answers")
    passage: str | None = Field(default=None, description="the column shown before the question")
    id: str | None = Field(default=None, description="the id's column")
    domain: str | None = Field(default=None, description="the domain's column")
    arguments: str | None = Field(
        default=None, description="a column of objects, or the columns SOUND,FLAWED[,ITS ANSWER]"
    )
    context: str | None = Field(
        default=None, description="columns that the agent gets as data, and not in its prompt"
    )
    keys: Literal["letter", "text", "from-0", "from-1"] | None = Field(
        default=None, description="how a key names its option"
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="the decimal mark of open answers"
    )
    encoding: str | None = Field(default=None, description="of a text file, such as cp1251")
    separator: str | None = Field(default=None, description="of a CSV file: a character, or tab")
    sheet: str | None = Field(default=None, description="a sheet's name, or * for all")

    @field_validator(*PARTS, "context", "sheet", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """A config file or Python may give a number, or a list of columns."""
        if isinstance(given, list | tuple):
            return ",".join(map(str, given))
        return str(given) if type(given) is int else given

    @field_validator("arguments")
    @classmethod
    def _up_to_three(cls, written: str | None) -> str | None:
        if written and written.count(",") > 2:
            raise ValueError("give one column of objects, or the columns SOUND,FLAWED[,ITS ANSWER]")
        return written

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode("utf-8" if name is None else name)
        except (LookupError, ValueError):
            raise ValueError("give an encoding such as utf-8, cp1252 or shift-jis") from None
        return name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, written: str | None) -> str | None:
        if written is None:
            return None
        separator = _SEPARATOR_NAMES.get(written.lower(), written)
        if len(separator) != 1 or separator in ' "\r\n\0':
            raise ValueError("give one character, such as ';', or the word tab")
        return separator


LETTERS = tuple(ascii_lowercase)

USUAL = tomllib.loads(Path(__file__).with_name("columns.toml").read_text(encoding="utf-8"))
ARGUMENTS = ("arguments", "argument", "wrong_argument", "wrong_answer")
WRONG_COLUMN = re.compile(r"(?:distractor|(?:incorrect|wrong)(?:_?answer|(?=_?\d)))_?\d{0,2}")

_ANSWER_PARTS = ("options", "marked_options", "key", "fallback_key", "index", "letter", "accepted")
_BESIDE_A_QUESTION = {"solution", *(name for part in _ANSWER_PARTS for name in USUAL[part])}
_OPTION_COLUMNS = (
    r"(?:(?:option|choice)_?)?([a-z])|(?:option|choice)_?(\d{1,2})",
    r"(?:(?:answer|ans|opt|option|choice)_?)?\(?([a-z])[).:]?|(?:answer|ans|opt|ending)_?(\d{1,2})",
)


class Columns:
    """The user's mapping: for each part of an item that it covers, the names to look under."""

    def __init__(self, settings: ReadingSettings) -> None:
        self.keys, self.decimal = settings.keys, settings.decimal
        self.mapped = {
            part: _names(written, several=part in ("options", "distractors", "arguments"))
            for part in PARTS
            if (written := getattr(settings, part)) is not None
        }
        self.context = tuple(filter(None, _names(settings.context or "", several=True)))
        self.named = {name for names in self.mapped.values() for name in names}
        self.are_open = self.mapped.get("options") == ()
        titles = {name for name in self.named if not name.isdigit()}
        self._titles = titles | {name.partition(".")[0] for name in titles}

    def is_header(self, cells: Sequence[str]) -> bool:
        """One known name is not enough: "stem" may be an option in a file with no header."""
        names = {column_name(cell) for cell in cells if cell and len(cell) < 1000}
        mapped = names & self._titles
        if len(mapped) > 1 or (len(names) > 1 and mapped & set(self.mapped.get("question", ()))):
            return True
        if names.isdisjoint(USUAL["question"]):
            return False
        signs = bool(mapped or names & _BESIDE_A_QUESTION), bool(option_series(tuple(names))[0])
        ends_in_a_key = cells[-1].strip().lower() in LETTERS[: len(cells) - 2]
        return all(signs) if ends_in_a_key else any(signs)


@lru_cache(maxsize=16)
def option_series(names: tuple[str, ...]) -> tuple[list[str], str | None]:
    """The option columns, and the one that would continue them after a gap."""
    for pattern in _OPTION_COLUMNS:
        found = filter(None, (re.fullmatch(pattern, name) for name in names))
        places = {LETTERS.index(m[1]) + 1 if m[1] else int(m[2]): m[0] for m in found}
        # Only an unbroken series counts, so that a stray column "n" or "x" is not an option.
        first = end = 0 if 0 in places else 1
        while end in places:
            end += 1
        if end - first > 1:
            return [places[place] for place in range(first, end)], places.get(end + 1)
    return [], None


def _names(written: str, several: bool) -> tuple[str, ...]:
    if written.strip().lower() in ("", "none"):
        return ()
    return tuple(map(column_name, written.split(",") if several else [written]))


ABSENT = object()
_PYTHON_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(?P<gap>\s+(?=['"]))?|None|True|False"""
    r"""|array\(|(?:,\s*dtype=[\w<']+)?\)|(?P<unclosed>['"].*)""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})""")


class BadRowError(Exception):
    """An invalid row. Reading stops once every row has been checked."""


class LeftOutError(Exception):
    """A valid row that gives no item. The message completes "left out 3 items ..."."""


@dataclass(slots=True)
class Draft:
    """An item whose key may yet be a letter, a number or an option's text."""

    place: Place
    id: str
    question: str
    warnings: list[str]
    """What the user should know about how the row was read."""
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
    key_styles: Sequence[str] = ()
    """The styles of key, such as "letter" or "from-0", that fit the file best."""
    other_key_column: str | None = None
    """Another column that may hold the key, as in a table of a model's results."""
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
    context: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)


class MappedRow:
    """A row's values by name, dotted path or column number. It notes which were used."""

    def __init__(self, values: Mapping[str, Any], columns: Columns) -> None:
        self.values, self.columns = values, columns
        self.used: set[str] = set()
        self.paths: set[str] = set()
        """The dotted names that were asked for. `used` has only their first parts."""
        self.warnings: list[str] = []

    def names(self, part: str, usual: Iterable[str]) -> Iterable[str]:
        """A column that is mapped to one part is not recognised as another."""
        if part in self.columns.mapped:
            return self.columns.mapped[part]
        return [name for name in usual if name not in self.columns.named]

    def name_of(self, name: str) -> str:
        """Of a column that may be given by its number."""
        is_number = name.isdecimal() and len(name) < 6 and 0 < int(name) <= len(self.values)
        return list(self.values)[int(name) - 1] if is_number and name not in self.values else name

    def get(self, name: str, absent: Any = None) -> Any:
        if name in self.values:
            self.used.add(name)
            return self.values[name]
        if name.isidentifier():
            return absent
        if (title := self.name_of(name)) != name:
            return self.get(title)
        self.paths.add(name)
        head, dot, path = name.partition(".")
        value = self.get(head, ABSENT) if dot else ABSENT
        for step in path.split("."):
            value = _field(value, step)
        return absent if value is ABSENT else value

    def first(self, part: str, usual: Iterable[str]) -> str:
        """The first text under the names for `part`."""
        values = (self.get(name) for name in self.names(part, usual))
        return next(filter(None, (self.text(v, part) for v in values if v is not None)), "")

    def text(self, value: object, part: str) -> str:
        if isinstance(value, Rounded) and part == "answer":
            self.warnings.append("the key is read as shown, with fewer digits than the cell holds")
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


def _field(value: Any, name: str) -> Any:
    value = parse_cell(value)
    if isinstance(value, list) and value:
        found = [_field(entry, name) if isinstance(entry, dict) else ABSENT for entry in value]
        return ABSENT if ABSENT in found else found
    if isinstance(value, dict):
        return next((v for key, v in value.items() if column_name(key) == name), ABSENT)
    return ABSENT


def parse_cell(cell: Any) -> Any:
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
