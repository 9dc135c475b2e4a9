"""Read a short answer as a number, compare two, and make up near misses."""

import random
import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SMALL = [
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"),
    *("eighteen", "nineteen", "twenty"),
]
_QUANTITY = re.compile(
    rf"""
    (?:(?:about|approximately|exactly)\ |[~≈]\ ?|[a-z]\ ?=\ ?)?
    (?P<sign>[-+])?(?P<currency>[$€£¥₹])?\ ?
    (?: (?:(?P<whole>\d{{1,20}})\ )?(?P<top>\d{{1,200}})\ ?/\ ?(?P<bottom>[1-9]\d{{0,200}})
      | (?P<digits>(?:[1-9]\d{{0,2}}(?:[,\ ]\d{{3}}){{1,60}}|\d{{1,200}})(?:\.\d{{1,200}})?
                   |\.\d{{1,200}})(?:e(?P<exponent>[-+]?\d{{1,2}}))?
      | (?P<word>{"|".join(_SMALL)})\b )
    (?:\ (?P<scale>{"|".join(_SCALES)})\b)?
    (?:\ ?(?P<unit>[%°$€£]|°?[^\W\d_][^\W\d_]*+(?:[\ /][^\W\d_]++){{0,3}}))?\.?
    """,
    re.VERBOSE,
)
# After these the number is no longer the whole answer: "3 or more", "2 and a half", "5k", "2 pi".
_NO_UNIT = re.compile(
    rf"\b(?:or|and|to|not|plus|minus|times|squared|cubed|factorial|half|halves|thirds?|quarters?"
    rf"|dozen|trillion|pi|π|bce?|[ap]m|[b-fi-kn-rt-z]|{'|'.join([*_SCALES, *_SMALL])})\b"
)
_TYPED = str.maketrans({"\u2212": "-", "½": " 1/2", "¼": " 1/4", "¾": " 3/4"})
_UNIT_NAMES = {"$": "dollar", "€": "euro", "£": "pound", "percent": "%", "per cent": "%"}
# A key with no unit may be the same amount in another.
_CONVERTIBLE = re.compile(
    r"second|minute|hour|day|week|month|year|cent|inche?|foot|feet|yard|mile|ounce|[ckm][gml]"
    r"|(?:kilo|centi|milli)?(?:gram|met(?:er|re)|lit(?:er|re))"
)
_FEWEST_DIGITS_WHEN_ROUNDED = 3


class Quantity(NamedTuple):
    value: Fraction
    unit: str
    decimals: int
    """How many were written."""


def read_quantity(text: str) -> Quantity | None:
    found = _QUANTITY.fullmatch(" ".join(text.lower().translate(_TYPED).split()))
    if found is None or _NO_UNIT.search(found["unit"] or ""):
        return None
    digits = re.sub("[, ]", "", found["digits"] or "")
    if re.match(r"0\d", digits):
        return None  # A code, such as 007.
    if found["word"]:
        value = Fraction(_SMALL.index(found["word"]))
    elif digits:
        value = Fraction(digits) * Fraction(10) ** int(found["exponent"] or 0)
    else:
        value = int(found["whole"] or 0) + Fraction(int(found["top"]), int(found["bottom"]))
    value *= _SCALES.get(found["scale"], 1) * (-1 if found["sign"] == "-" else 1)
    unit = (found["unit"] or found["currency"] or "").removesuffix("s") or found["unit"] or ""
    is_plain = not (found["scale"] or found["exponent"])
    decimals = len(digits.partition(".")[2]) if is_plain else 0
    return Quantity(value, _UNIT_NAMES.get(unit, unit), decimals)


def is_known_unit(unit: str) -> bool:
    return unit in (*_UNIT_NAMES.values(), "°", "degree") or bool(_CONVERTIBLE.fullmatch(unit))


def same_quantity(given: Quantity, key: Quantity) -> bool | None:
    """`None` where that takes judgement: another unit, or a coarser rounding."""
    units = {given.unit, key.unit} - {""}
    if len(units) > 1:
        return None
    pairs = [(given, key)]
    if units == {"%"} and given.unit != key.unit:
        pairs.append((_as_share(given), _as_share(key)))
    if any(a.value == b.value for a, b in pairs):
        return True
    roundings = [a for pair in pairs for a, b in (pair, pair[::-1]) if _is_rounded(a, b)]
    if any(_significant_digits(a) >= _FEWEST_DIGITS_WHEN_ROUNDED for a in roundings):
        return True
    may_convert = given.unit != key.unit and any(map(_CONVERTIBLE.fullmatch, units))
    # A percentage, dollars for cents, a full stop between the thousands, or millions.
    may_scale = key.value * 100 == given.value or any(
        given.value * 10**power == key.value for power in (2, 3, 6, 9)
    )
    return None if roundings or may_convert or may_scale else False


def _as_share(quantity: Quantity) -> Quantity:
    if quantity.unit != "%":
        return quantity
    return Quantity(quantity.value / 100, "", quantity.decimals + 2)


def _is_rounded(short: Quantity, exact: Quantity) -> bool:
    """Only what is written with decimals can be a rounding: 18 does not stand for 18.4."""
    return bool(short.decimals) and 2 * abs(short.value - exact.value) * 10**short.decimals <= 1


def _significant_digits(quantity: Quantity) -> int:
    return len(str(round(abs(quantity.value) * 10**quantity.decimals)))


def near_misses(key: str, draws: random.Random, count: int) -> list[str]:
    """Wrong numbers like `key`, if it is a plain one. It takes any rank among them."""
    quantity = read_quantity(key)
    if quantity is None or not re.fullmatch(r"-?[\d,.]+", key):
        return []
    decimals = min(quantity.decimals, 4)
    steps = round(quantity.value * 10**decimals)
    is_year = not decimals and 1000 <= steps <= 2100 and steps % 50 != 0
    zeros = len(str(steps)) - len(str(steps).rstrip("0")) if abs(steps) > 10 else 0
    unit = 10**zeros
    stride = 1 if is_year else unit * max(1, abs(steps) // unit // 20)
    below = draws.randint(0, count)
    if steps >= 0:
        below = min(below, max(0, (steps - 1) // stride))
    misses = (steps + place * stride for place in range(-below, count - below + 1) if place)
    written = (
        format(Decimal(f"{miss}e-{decimals}"), ",f" if "," in key else "f") for miss in misses
    )
    return [miss for miss in written if not _could_be(miss, quantity)]


def _could_be(text: str, key: Quantity) -> bool:
    quantity = read_quantity(text)
    return quantity is None or same_quantity(quantity, key) is not False
