"""Read one cell of a table of trials. A missing value is `None`."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

from arena.analysis.trial_tables import MOST_RATINGS
from tasks.errors import InputError
from tasks.items.tables.rows import Place, Unreadable

_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# These could be a class's label, but not a number or a grade.
_PLACEHOLDERS = frozenset({"none", "-", "--", "\u2013", "\u2014", ".", "?"})
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(%?)")
_TRUE = ("true", "t", "yes", "y", "correct", "right", "1")
_FALSE = ("false", "f", "no", "n", "incorrect", "wrong", "0")
TRUTHS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)


class Amount(NamedTuple):
    number: float
    is_percent: bool


class Cell(NamedTuple):
    place: Place
    column: str
    value: Any

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {self.column} is {str(self.value)[:60]!r}, {problem}")

    def text(self) -> str:
        if isinstance(self.value, Unreadable):
            raise InputError(f"{self.place}: cannot read {self.column}: {self.value}")
        if isinstance(self.value, list | dict):
            raise self.error("but must be a single value.")
        return "" if self.value is None else str(self.value).strip()

    def _folded(self) -> str:
        return unicodedata.normalize("NFKC", self.text()).casefold()

    def label(self) -> str | None:
        """In one spelling, so that Left is left and 1.0 is 1."""
        text = self._folded()
        amount = parse_amount(text)
        if amount and not amount.is_percent:
            return f"{amount.number + 0.0:.15g}"
        return None if text in _MISSING else text

    def truth(self) -> bool | None:
        label = self.label()
        if label is None or label in _PLACEHOLDERS:
            return None
        if label not in TRUTHS:
            raise self.error("but must be true or false, yes or no, or 1 or 0.")
        return TRUTHS[label]

    def amount(self) -> Amount | None:
        text = self._folded()
        amount = parse_amount(text)
        if amount is None and text not in _MISSING and text not in _PLACEHOLDERS:
            raise self.error("which is not a number. Correct it, or leave it blank.")
        return amount

    def rating(self, highest: int | None) -> int | None:
        if (amount := self.amount()) is None:
            return None
        if amount.is_percent or amount.number % 1 or not 1 <= amount.number <= MOST_RATINGS:
            raise self.error(
                f"but ratings are whole numbers from 1 to at most {MOST_RATINGS}. For another "
                f"scale, add --set confidence={self.column} --set scale=rating."
            )
        if highest and amount.number > highest:
            raise self.error(f"which is above --ratings {highest}.")
        return int(amount.number)


def parse_amount(text: str) -> Amount | None:
    # No confidence or rating reaches a thousand, so a comma is a decimal one.
    match = _NUMBER.fullmatch(text.replace(",", ".").replace("\u2212", "-"))
    if match is None or not math.isfinite(number := float(match[1])):
        return None
    return Amount(number, bool(match[2]))
