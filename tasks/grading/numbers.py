"""Read a short answer as a number with its unit, compare two, and make up near misses."""

import random
import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from tasks.grading.words import VOCABULARY

_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SMALL: list[str] = VOCABULARY["number_words"]
# The vowel signs of Indic scripts and Thai do not count as letters in a regular expression.
_WORD = r"(?:[^\W\d_]|[\u0900-\u0e7f])++"
_QUANTITY = re.compile(
    rf"""
    (?:(?:about|approximately|exactly|still)\ |[~≈]\ ?)?
    (?P<sign>[-+])?\ ?(?P<currency>[$€£¥₹])?\ ?(?(sign)|(?P<late_sign>-)?)
    (?: (?:(?P<whole>\d{{1,20}})(?:\ |(?=\\)))?
        (?: (?P<top>\d{{1,200}})\ ?/\ ?(?P<bottom>[1-9]\d{{0,200}})
          | \\frac\{{(?P<upper>\d{{1,200}})\}}\{{(?P<lower>[1-9]\d{{0,200}})\}} )
      | (?P<digits>(?:[1-9]\d{{0,2}}(?:[,\ ]\d{{3}}){{1,60}}|\d{{1,200}})(?:\.\d{{1,200}})?
                   |\.\d{{1,200}})
        (?:(?:e|\ ?[x\u00d7]\ ?10\^(?P<brace>\{{)?)(?P<exponent>[-+]?\d{{1,3}})(?(brace)\}}))?
      | (?P<word>{"|".join(_SMALL)})\b )
    (?:\ (?P<scale>{"|".join(_SCALES)})\b)?
    (?P<unit>\ ?[%°$€£]|_\d++|_\{{\d++\}}
      |\ ?°?\ ?{_WORD}(?:[\ /]{_WORD}){{0,3}}(?:\^\{{?[23]\}}?)?)?\.?
    """,
    re.VERBOSE | re.IGNORECASE,
)
# After these the number is no longer the whole answer: "3 or more", "2 and a half", "2 pi", "3万".
_NO_UNIT = re.compile(
    rf"\b(?:or|and|to|not|plus|minus|times|squared|cubed|factorial|half|halves|thirds?|quarters?"
    rf"|dozen|trillion|pi|bce?|[ap]m|sin|cos|tan|log|{'|'.join([*_SCALES, *_SMALL])})\b"
    r"|[十百千万萬亿億만천억半或\u0370-\u03ff]|以[上下]"
)
_PLURALS = {"inches": "inch", "feet": "foot", "per cent": "%", "percent": "%"}
_SHORT: dict[str, str] = VOCABULARY["unit_abbreviations"]
# As likely to be variables, unless the question names the unit.
_LETTERS = {"m": "meter", "g": "gram", "s": "second", "h": "hour", "L": "liter"}
# A key with no unit may be the same amount in another.
_CONVERTIBLE = (
    r"second|minute|hour|day|week|month|year|cent|inch|foot|yard|mile|ounce|pound|radian"
    r"|(?:kilo|centi|milli)?(?:gram|meter|liter)"
)
_KNOWN_UNIT = re.compile(
    rf"%|dollar|euro|yen|rupee|degree|mph|(?:square |cubic )?(?:unit|{_CONVERTIBLE})"
    rf"(?:(?: per |/)(?:{_CONVERTIBLE}))?"
)
_TEMPERATURES = {"°C", "°F"}
_UNIT_ASKED = (
    r"(?= (?:(?:more|fewer|total|whole|full|square|cubic"
    r"|degrees(?= [CF](?:elsius|ahrenheit)?\b)) )?(°?[a-z]+))"
)
# The second pattern takes precedence: "How many days in weeks 1 and 2?"
_ASKS_FOR_UNIT = [
    re.compile(rf"(?i)\b(?:{words}){_UNIT_ASKED}")
    for words in ("in|into|to|number of|terms of", "how many")
]
_JOINING = ("", "a", "an", "per", "each", "in", "total")
_PERCENT = re.compile(r"(?i)%|per ?cent|pro[zc]ent|por ?c[ie]|pour ?cent|процент|百分|パーセント")
_ANY_SCALE = "percent, cents or millions"
_SCALED = re.compile(r"(?i)\b(?:cents?|hundreds?|thousands?|[mb]illions?)\b")
_CODE = re.compile(r"(?i)\b(?:code|zip|pin|string|bits?|binary|id|agent|phone|sequence)\b")
_VERSION = re.compile(r"(?i)\bversion\b|\b(?:which|what) (?:\w+ ){0,2}(?:release|section)\b")
_FEWEST_DIGITS_WHEN_ROUNDED = 3
_DIGITS_OF_A_FLOAT = range(15, 18)


class Quantity(NamedTuple):
    value: Fraction
    unit: str
    step: Fraction = Fraction(0)
    """What its last digit counts, where it may be a rounding: 18 does not stand for 18.4."""
    digits: str = ""
    """As written, with any leading zeros and separators."""


def read_quantity(text: str) -> Quantity | None:
    found = _QUANTITY.fullmatch(text)
    if found is None:
        return None
    written = found["unit"] or found["currency"] or ""
    unit = _unit_name(written)
    if _NO_UNIT.search(written.lower()) or _are_variables(written, unit):
        return None
    digits = re.sub("[, ]", "", found["digits"] or "")
    if found["word"]:
        value = Fraction(_SMALL.index(found["word"].lower()))
    elif digits:
        value = Fraction(digits)
    else:
        top, bottom = (found["top"] or found["upper"]), (found["bottom"] or found["lower"])
        value = int(found["whole"] or 0) + Fraction(int(top), int(bottom))
    sign = -1 if "-" in (found["sign"], found["late_sign"]) else 1
    scale = Fraction(10) ** int(found["exponent"] or 0)
    scale *= _SCALES.get((found["scale"] or "").lower(), 1)
    may_be_rounded = digits and ("." in digits or found["scale"] or found["exponent"])
    step = scale / 10 ** len(digits.partition(".")[2]) if may_be_rounded else Fraction(0)
    return Quantity(sign * value * scale, unit, step, found["digits"] or "")


def _unit_name(written: str) -> str:
    """In full and in the singular. An abbreviation keeps its case: mW is not MW."""

    def name(word: re.Match[str]) -> str:
        if word[0] in _SHORT or len(word[0]) < 4:
            return _SHORT.get(word[0]) or _SHORT.get(word[0].removesuffix("s"), word[0])
        full = _PLURALS.get(word[0].lower(), word[0].lower())
        return re.sub(r"(?<=[mt][ei]t|lit)re$", "er", full.removesuffix("s"))

    text = re.sub(r"[{}]|(?<=°) ", "", written.strip())
    if scale := re.fullmatch(r"(?i)(?:degrees? |°)(c|f)|(?:degrees? )?(celsius|fahrenheit)", text):
        return "°" + (scale[1] or scale[2])[0].upper()
    for power, word in (("^2", "square"), ("^3", "cubic")):
        text = f"{word} {text.removesuffix(power)}" if text.endswith(power) else text
    return _SHORT.get(text) or _PLURALS.get(text) or re.sub("[a-zA-Z]+", name, text)


def _are_variables(written: str, unit: str) -> bool:
    """As in 4t, 2 xy or 3abc."""
    if _KNOWN_UNIT.fullmatch(unit) or not written.isascii() or written.strip() in _LETTERS:
        return written[:1] in _LETTERS
    has_a_word = written[:1] == " " and re.match(r" (?:[a-zA-Z]{3}|an? \w{3})", written)
    return written[:1] not in ("", "_") and not has_a_word


def split_unit(text: str) -> tuple[str, str]:
    """An expression, and the known unit that follows it."""
    found = re.fullmatch(r"(.+?)( ?[%°]| [a-zA-Z][a-zA-Z /]+(?:\^\{?[23]\}?)?)", text)
    unit = _unit_name(found[2]) if found else ""
    is_argument = unit == "degree" and re.search("sin|cos|tan|cot|sec|csc", text)
    if found and _KNOWN_UNIT.fullmatch(unit) and not is_argument:
        return found[1], unit
    return text, ""


def _unit_wanted(unit: str, question: str) -> str | None:
    """Of the units that measure what `unit` does, the last that the question asks for."""
    alike = next((units for units in VOCABULARY["dimensions"] if unit in units), ())
    # A word in the singular, as in "in day one", asks for no unit.
    words = (word for cue in _ASKS_FOR_UNIT for word in cue.findall(question) if word not in alike)
    asked = [name for word in words if (name := _LETTERS.get(word, _unit_name(word))) in alike]
    in_dollars = unit == "cent" and re.search(r"\$\d|dollar", question) and "cent" not in question
    return asked[-1] if asked else "dollar" if in_dollars else None


def is_another_unit(unit: str, question: str) -> bool:
    """Whether a key with no unit is in another, as with hours where minutes are asked for."""
    unit = _LETTERS.get(unit, re.sub(r"^(?:square|cubic) |(?: per |/).*", "", unit))
    return _unit_wanted(unit, question) not in (None, unit)


def _is_asked_for(unit: str, question: str) -> bool:
    """Whether the question has all the words of `unit`, as it does for "eggs a day"."""
    if unit == "%":
        return bool(_PERCENT.search(question))
    if unit in _TEMPERATURES:
        return _unit_wanted(unit, question) == unit
    if not unit.isascii():
        return unit in question.lower()
    asked = {_unit_name(w).lower().removesuffix("s") for w in re.findall(r"\w\w+|°", question)}
    words = (word for word in re.split("[ /]", _LETTERS.get(unit, unit)) if word not in _JOINING)
    return all(word.lower().removesuffix("s") in asked for word in words)


def _is_implied(unit: str, question: str) -> bool:
    is_usual = unit in ("dollar", "degree") or _is_asked_for(unit, question)
    return is_usual and not is_another_unit(unit, question)


def quantity_form(quantity: Quantity, question: str) -> str:
    """A text that equal quantities share."""
    if _is_code(quantity, question):
        return quantity.digits
    if _is_implied(quantity.unit, question):
        return str(quantity.value)
    if quantity.unit == "%":
        return str(quantity.value / 100)
    return f"{quantity.value} {quantity.unit}"


def _is_code(quantity: Quantity, question: str) -> bool:
    """Whether its zeros count, as in agent 007 or version 3.10."""
    kinds = ((r"0\d+", _CODE), (r"\d+\.\d+0", _VERSION))
    return any(re.fullmatch(form, quantity.digits) and cue.search(question) for form, cue in kinds)


def same_quantity(given: Quantity, key: Quantity, question: str) -> bool | None:
    """`None` where that takes judgement: another unit, or a coarser rounding."""
    units = {given.unit, key.unit} - {""}
    lone = units.pop() if len(units) == 1 and given.unit != key.unit else ""
    # Words after only one of the numbers may not be a unit: "27 August", "5 bn".
    if len(units) > 1 or not (_KNOWN_UNIT.fullmatch(lone) or _is_asked_for(lone, question)):
        return None
    if given.value == key.value:
        is_code = _is_code(given, question) or _is_code(key, question)
        if is_code and given.digits != key.digits:
            return None
    pairs = [(given, key)] if lone != "%" or _is_asked_for("%", question) else []
    if lone == "%":
        pairs.append((as_proportion(given), as_proportion(key)))
    if any(a.value == b.value or _approximates(a, b) or _approximates(b, a) for a, b in pairs):
        return None if lone and is_another_unit(given.unit, question) else True
    may_round = any(is_rounded(a, b) or is_rounded(b, a) for a, b in [*pairs, (given, key)])
    is_unclear = given.value == key.value or may_round
    return None if is_unclear or _may_be_scaled(given, key, lone, question) else False


def _may_be_scaled(given: Quantity, key: Quantity, lone_unit: str, question: str) -> bool:
    """Whether they may be one amount, in different units or with different separators."""
    if not given.value or not key.value or (ratio := given.value / key.value) < 0:
        return False
    ratio = max(ratio, 1 / ratio)
    if lone_unit == "degree":
        return 57 < ratio < 58
    if re.search(_CONVERTIBLE, lone_unit):
        named = set(re.findall(rf"\b(?:{_CONVERTIBLE})\b", _unit_name(question)))
        if not named or not named <= set(lone_unit.split()):
            return True
    if ratio not in (10**2, 10**3, 10**6, 10**9):
        return False
    # 70.000 is seventy thousand in German, and 1,250 one and a quarter.
    is_foreign = any(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", x.digits) for x in (given, key))
    has_same_digits = re.sub(r"\D", "", given.digits) == re.sub(r"\D", "", key.digits) != ""
    may_be_scaled = _SCALED.search(question) or (ratio == 100 and _PERCENT.search(question))
    return bool(may_be_scaled or (has_same_digits and (is_foreign or ratio > 10**3)))


def as_proportion(quantity: Quantity) -> Quantity:
    if quantity.unit != "%":
        return quantity
    return Quantity(quantity.value / 100, "", quantity.step / 100)


def is_rounded(short: Quantity, exact: Quantity) -> bool:
    return bool(short.step) and 2 * abs(short.value - exact.value) <= short.step


def _approximates(short: Quantity, exact: Quantity) -> bool:
    """Whether `short` is a precise rounding of a non-terminating fraction, such as 1/3."""
    value = exact.value
    if _significant_digits(exact) in _DIGITS_OF_A_FLOAT and _significant_digits(short) < 10:
        # A fraction as a program prints it: 0.3333333333333333.
        simple = value.limit_denominator(10**4)
        value = simple if abs(simple - value) * 10**15 <= abs(value) else value
    if pow(10, value.denominator.bit_length(), value.denominator) == 0:
        return False
    is_precise = _significant_digits(short) >= _FEWEST_DIGITS_WHEN_ROUNDED
    return value == short.value or (is_precise and is_rounded(short, exact._replace(value=value)))


def _significant_digits(quantity: Quantity) -> int:
    return len(str(round(abs(quantity.value) / quantity.step))) if quantity.step else 0


def near_misses(key: str, rng: random.Random, count: int) -> list[str]:
    """Wrong numbers like `key`, if it is a plain one. Its rank among them is random."""
    quantity = read_quantity(key)
    if quantity is None or not re.fullmatch(r"-?[\d,.]+", key):
        return []
    decimals = min(len(key.partition(".")[2].rstrip(".")), 4)
    steps = round(quantity.value * 10**decimals)
    is_year = not decimals and 1000 <= steps <= 2100 and steps % 50 != 0
    zeros = len(str(steps)) - len(str(steps).rstrip("0")) if abs(steps) > 10 else 0
    unit = 10**zeros
    stride = 1 if is_year else unit * max(1, abs(steps) // unit // 20)
    below = rng.randint(0, count)
    if steps >= 0:
        below = min(below, max(0, (steps - 1) // stride))
    misses = (steps + place * stride for place in range(-below, count - below + 1) if place)
    style = ",f" if "," in key else "f"
    written = (format(Decimal(f"{miss}e-{decimals}"), style) for miss in misses)
    return [miss for miss in written if not _could_be(miss, quantity)]


def _could_be(text: str, key: Quantity) -> bool:
    quantity = read_quantity(text)
    return quantity is None or same_quantity(quantity, key, _ANY_SCALE) is not False
