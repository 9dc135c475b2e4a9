"""Take JSON values from a stream one at a time, holding no more than one of them."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from tasks.errors import InputError
from tasks.tables.limits import MAX_NESTING, MAX_ROW_CHARACTERS, nested_too_deeply, row_too_long
from tasks.tables.rows import Number, Source

# NaN is how pandas writes a missing value.
DECODER = json.JSONDecoder(
    parse_float=Number,
    parse_int=Number,
    parse_constant=lambda name: None if name == "NaN" else Number(float(name)),
)
_CHUNK = 1 << 18
_LONGEST_TOKEN = 16
# Joined files have byte-order marks between their records.
_SPACE = re.compile(r"[\s\ufeff]*")


class Scanner:
    def __init__(self, source: Source, file: TextIO) -> None:
        self._source = source
        self._file = file
        self._text = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._move_to(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, expected: str) -> None:
        if (found := self.peek()) != expected:
            raise self.invalid(f"Expecting {expected!r}, not {repr(found) if found else 'the end'}")
        self._at += 1

    def entries(self, brackets: str) -> Iterator[None]:
        """Stops at each entry of a list or an object, for the caller to take it."""
        opening, closing = brackets[0], brackets[1]
        self.take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.take(",")
        self.take(closing)

    def value(self) -> Any:
        self.peek()
        value, end = self._decode()
        if end - self._at > MAX_ROW_CHARACTERS:
            raise row_too_long(self._source.line(self.line))
        brackets = self._text.count("[", self._at, end) + self._text.count("{", self._at, end)
        if brackets > MAX_NESTING and is_too_deep(value):
            raise nested_too_deeply(self._source.line(self.line))
        self._move_to(end)
        return value

    def invalid(self, cause: str) -> InputError:
        return InputError(
            f"{self._source.line(self.line)}: not valid JSON ({cause}). "
            "Write one object on each line, or one list of objects."
        )

    def _decode(self) -> tuple[Any, int]:
        while True:
            # What ends or fails near the end of the text at hand may only have been cut short.
            safe = len(self._text) - _LONGEST_TOKEN
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise nested_too_deeply(self._source.line(self.line)) from None
            except json.JSONDecodeError as error:
                is_cut = error.pos > safe or error.msg.startswith("Unterminated")
                if not (is_cut and self._read_more()):
                    below = self._text.count("\n", self._at, error.pos)
                    where = f", on line {self.line + below}" if below else ""
                    raise self.invalid(error.msg.removesuffix(" at") + where) from error
            else:
                if end <= safe or not self._read_more():
                    return value, end

    def _move_to(self, index: int) -> None:
        self.line += self._text.count("\n", self._at, index)
        self._at = index

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if held > MAX_ROW_CHARACTERS + _LONGEST_TOKEN:
            raise row_too_long(self._source.line(self.line))
        more = self._file.read(max(_CHUNK, min(held, MAX_ROW_CHARACTERS - held)))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)
