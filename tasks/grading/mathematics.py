"""Parse an answer as a number, an expression, a relation or a collection, and compare two."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from unicodedata import normalize

from tasks.grading.formulas import Formula, evaluate, read_formula
from tasks.grading.numbers import (
    Quantity,
    as_proportion,
    is_another_unit,
    quantity_form,
    read_quantity,
    same_quantity,
    split_unit,
)
from tasks.grading.words import ASKS_FOR_ORDER, VOCABULARY, strip_markup

LIST, SET, UNION, MATRIX = "list", "{}", "union", "matrix"


@dataclass(frozen=True)
class Expression:
    values: tuple[str | None, ...]
    """A fingerprint of its value at each sample point. `None` where it is undefined."""
    letters: frozenset[str]
    unit: str = ""
    may_be_a_number: bool = False
    """Whether its letters may not be variables, as in "5 m" or "C(5, 2)"."""


@dataclass(frozen=True)
class Collection:
    kind: str
    """Its brackets, or its signs if it is an inequality, or else one of the names above."""
    parts: tuple["Value", ...]


@dataclass(frozen=True)
class Equation:
    """Also x > 3, which says that x is in an interval."""

    name: str
    """The first side, if that only names what the last one gives: x, y_1, f(x)."""
    sides: tuple["Value", ...]
    difference: Formula | None = None


Scalar = Quantity | Expression
Value = Scalar | Collection | Equation


# Parsing


_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿ", "0123456789-+n")
_SIGNS = str.maketrans(VOCABULARY["signs"])
_SPELLINGS = [(re.compile(source), spelling) for source, spelling in VOCABULARY["spellings"]]
_REPEATING = re.compile(r"(\d{0,20})\.(\d{0,20})\\(?:overline|bar)\{(\d{1,20})\}")
_MATRIX = re.compile(r"\\begin\{([pb]matrix)\}((?:(?!\\begin).)+)\\end\{\1\}")
_NAME = re.compile(
    r"(?:[a-zA-Z]|\\(?!pi|infty)[a-z]+)(?:_\w|_\{\w+\})?'*(?:(?:\^\{-1\})?\([a-zA-Z]\))?"
)
_DEPTH = {**dict.fromkeys("([{", 1), **dict.fromkeys(")]}", -1)}
_REVERSED = {">": "<", "≥": "≤"}
_MAX_DEPTH = 12


@lru_cache(maxsize=4096)
def read_mathematics(answer: str) -> Value | None:
    text = notation(answer)
    # Where a list has a space after its commas, the others separate thousands.
    if re.match(r"[^(\[{]*, ", text):
        text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    return _read(text, 0)


def notation(answer: str) -> str:
    """The answer with one spelling for each sign."""
    text = re.sub(
        "[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿ]+", lambda m: f"^{{{m[0].translate(_SUPERSCRIPTS)}}}", strip_markup(answer)
    ).translate(_SIGNS)
    text = re.sub("(?<=log)[₀-₉]+", lambda m: f"_{{{normalize('NFKC', m[0])}}}", text)
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return _REPEATING.sub(_as_fraction, text).strip().removesuffix(".")


def _as_fraction(decimal: re.Match[str]) -> str:
    whole, once, repeated = decimal.groups()
    value = int(f"0{whole}{once}") + Fraction(int(repeated), 10 ** len(repeated) - 1)
    return f"({value / 10 ** len(once)})"


def _read(text: str, depth: int) -> Value | None:
    text = text.strip()
    if depth > _MAX_DEPTH or not text:
        return None
    if quantity := read_quantity(text):
        return quantity
    if matrix := _MATRIX.fullmatch(text):
        rows = [row.split("&") for row in matrix[2].split("\\\\") if row.strip()]
        vectors = [f"[{','.join(row)}]" if row[1:] else row[0] for row in rows]
        return _collect(MATRIX, vectors, depth)
    if vector := re.fullmatch(r"<([^<>]+,[^<>]+)>", text):
        return _collect("<>", _split(vector[1], ",")[0], depth)
    parts, separators = _split(text, r",? (?:and|or) |[,;]")
    if separators:
        return _read_list(parts, separators, depth)
    parts, signs = _split(text, "[=≈<>≤≥≠∈]")
    if signs:
        return _read_relation(parts, signs, depth)
    if len(parts := _split(text, "\u222a")[0]) > 1:
        return _collect(UNION, parts, depth)
    if inside := re.fullmatch(r"\\?\{(.*?)\\?\}|[(\[](.*)[)\]]", text):
        body = inside[1] or inside[2] or ""
        parts, separators = _split(body, ",")
        if _is_balanced(body) and (separators or text.startswith("\\{")):
            kind = SET if text[-1] == "}" else text[0] + text[-1]
            return _collect(kind, parts if body.strip() else [], depth)
    if text.count("±") == 1:
        return _collect(SET, _both_signs(text), depth)
    return _read_expression(text)


def _split(text: str, separator: str) -> tuple[list[str], list[str]]:
    """The parts and the separators, outside any brackets."""
    parts, found, depth, position = [], [], 0, 0
    for mark in re.finditer(rf"({separator})|[()\[\]{{}}]", text):
        depth += _DEPTH.get(mark[0], 0)
        if mark[1] and not depth:
            parts.append(text[position : mark.start()].strip())
            found.append(mark[1])
            position = mark.end()
    return [*parts, text[position:].strip()], found


def _is_balanced(text: str) -> bool:
    """False for the inside of (1, 2)(3, 4)."""
    depth = 0
    for character in text:
        if (depth := depth + _DEPTH.get(character, 0)) < 0:
            return False
    return not depth


def _both_signs(text: str) -> list[str]:
    return [text.replace("±", sign) for sign in "+-"] if text.count("±") == 1 else [text]


def _collect(kind: str, texts: list[str], depth: int) -> Collection | None:
    parts = []
    for text in texts:
        for each in _both_signs(text) if kind in (SET, LIST) else [text]:
            if (part := _read(each, depth + 1)) is None:
                return None
            parts.append(part)
    return Collection(kind, tuple(parts))


def _read_list(texts: list[str], separators: list[str], depth: int) -> Value | None:
    found = _collect(LIST, texts, depth)
    if found is None:
        return None
    named = [part for part in found.parts if isinstance(part, Equation)]
    names = {part.name for part in named}
    if len(names) == 1 and all(names):
        # All the values of one variable: "x = 1 or x = 2", "x = 1, 2", "x < 1 or x > 2".
        values = tuple(p.sides[-1] if isinstance(p, Equation) else p for p in found.parts)
        if not any(isinstance(value, Collection) for value in values):
            return Equation(names.pop(), (Collection(SET, values),))
        is_union = all("or" in each for each in separators)
        return Equation(names.pop(), (Collection(UNION, values),)) if is_union else None
    if len(names) == len(found.parts) and all(names):
        return Collection("system", tuple(sorted(named, key=lambda part: part.name)))
    if not any("or" in each for each in separators):
        return found
    amounts = {as_proportion(p)[:2] if isinstance(p, Quantity) else p for p in found.parts}
    return found.parts[0] if len(amounts) == 1 else Collection("or", found.parts)


def _read_relation(texts: list[str], signs: list[str], depth: int) -> Value | None:
    if set(signs) <= set(_REVERSED):
        texts, signs = texts[::-1], [_REVERSED[sign] for sign in reversed(signs)]
    if set(signs) <= set("<≤") and (interval := _as_interval(texts, signs)):
        texts, signs = interval, ["∈"]
    if not set(signs) <= set("=≈∈"):
        return _collect(" ".join(signs), texts, depth)
    name = re.sub("[{}]", "", texts[0]) if _NAME.fullmatch(texts[0]) else ""
    if (sides := _collect("=", texts[bool(name) :], depth)) is None:
        return None
    if len(sides.parts) > 1 and (name or signs != ["="]):
        # A chain of steps, which must all give one value. Prefer an exact one to a rounding.
        if not all(_are_close(part, sides.parts[-1]) for part in sides.parts):
            return None
        result = sides.parts[-2 if signs[-1] == "≈" else -1]
        return Equation(name, (result,)) if name else result
    difference = read_formula(f"({texts[0]})-({texts[-1]})")
    return Equation(name, sides.parts, difference and difference._replace(up_to_a_factor=True))


def _are_close(one: Value, other: Value) -> bool:
    if isinstance(one, Quantity) and isinstance(other, Quantity):
        return abs(one.value - other.value) * 20 <= abs(other.value)
    if isinstance(one, Expression) and isinstance(other, Expression):
        return one.values == other.values
    return False


def _as_interval(texts: list[str], signs: list[str]) -> list[str] | None:
    """The variable and its interval, where the bounds hold no other."""
    variables = [each for each in texts if (formula := read_formula(each)) and formula.letters]
    if len(variables) != 1 or not _NAME.fullmatch(name := variables[0]):
        return None
    if texts[0] == name:
        texts, signs = ["-\\infty", *texts], ["<", *signs]
    if texts[-1] == name:
        texts, signs = [*texts, "\\infty"], [*signs, "<"]
    if len(texts) != 3:
        return None
    return [name, f"{'(['[signs[0] == '≤']}{texts[0]},{texts[2]}{')]'[signs[1] == '≤']}"]


def _read_expression(text: str) -> Value | None:
    text, unit = split_unit(text)
    # In a function's argument, degrees are an angle.
    formula = read_formula(re.sub(r"([\d.]+)°", r"(\\frac{\1\\pi}{180})", text))
    if formula is None or (result := evaluate(formula)) is None:
        return None
    if "number" in result:
        return Quantity(Fraction(*result["number"]), unit)
    # Nothing but a factor, and then letters with their powers.
    may_be_a_unit = re.fullmatch(r"(.*?)(?:(?:\\mu|[ /a-zA-Z])(?:\^\{?-?\d\}?)?)+", text)
    factor = may_be_a_unit and read_formula(may_be_a_unit[1] or "1")
    may_be_a_number = bool(factor and not factor.letters) or "(" in "".join(formula.letters)
    return Expression(tuple(result["values"]), formula.letters, unit, may_be_a_number)


# Comparing


DIGEST = "≡"
"""The prefix of a canonical form that is a hash, and so is not shown."""
_ASKS_FOR_ALL = re.compile(
    r"(?i)\b(?:all|any order|solve|solutions|roots|zeroe?s|values of|eigenvalues"
    r"|factors|divisors)\b"
)
_ASKS_FOR_ONE = re.compile(r"(?i)\b(?:only|any|give|enter|find|name) one\b")
_CALCULUS = re.compile(r"(?i)integra|antideriv|differential|general solution|\\int|\\prime|\w''|y'")
_INTERVALS = {"()", "(]", "[)", "[]"}
_NEAR_SAMPLES = 6
"""Far from 0, one large term can hide a difference in the others."""


def same_value(given: Value, key: Value, question: str) -> bool | None:
    """`None` where that takes judgement."""
    if isinstance(given, Equation) and isinstance(key, Equation):
        return _same_equation(given, key, question)
    if isinstance(given, Equation) or isinstance(key, Equation):
        one, other = _result(given), _result(key)
        return None if one is None or other is None else same_value(one, other, question)
    if isinstance(given, Collection) and isinstance(key, Collection):
        return _same_collection(given, key, question)
    if isinstance(given, Collection) and given.kind == "or":
        # A hedge between wrong answers is wrong.
        is_wrong = any_true(same_value(part, key, question) for part in given.parts) is False
        return False if is_wrong else None
    if isinstance(given, Collection) or isinstance(key, Collection):
        # One value of several is wrong. Several for one may be a hedge, or a decimal comma.
        several = isinstance(key, Collection) and _kind(key, question) == SET and key.parts[1:]
        return False if several and not _ASKS_FOR_ONE.search(question) else None
    if isinstance(given, Quantity) and isinstance(key, Quantity):
        return same_quantity(given, key, question)
    return _same_expression(given, key, question)


def value_form(value: Value, question: str) -> str:
    """A text that equal values share: a number as it is written, and anything else as a hash."""
    value = _result(value) or value
    if isinstance(value, Quantity):
        if len(written := quantity_form(value, question)) < 100:
            return written
    elif isinstance(value, Expression):
        written = f"{value.values} {value.unit}"
    elif isinstance(value, Equation):
        written = str(_difference(value) or [value_form(side, question) for side in value.sides])
    else:
        kind, parts = _kind(value, question), [value_form(part, question) for part in value.parts]
        written = f"{kind} {sorted(parts) if kind in (SET, UNION) else parts}"
    return DIGEST + hashlib.sha256(written.encode()).hexdigest()[:16]


def _result(value: Value) -> Value | None:
    """The 18 of "x = 18" or of "9 * 2 = 18". Other equations have none."""
    if not isinstance(value, Equation):
        return value
    is_working = all(isinstance(side, Quantity) for side in value.sides)
    return value.sides[-1] if value.name or is_working else None


def _same_expression(given: Scalar, key: Scalar, question: str) -> bool | None:
    if given.unit and key.unit and given.unit != key.unit:
        return None
    if isinstance(given, Quantity) or isinstance(key, Quantity):
        expression = next(each for each in (given, key) if isinstance(each, Expression))
        words = any(isinstance(each, Quantity) and each.unit.isalpha() for each in (given, key))
        return None if expression.letters and (expression.may_be_a_number or words) else False
    if given.values == key.values:
        if not key.unit and is_another_unit(given.unit, question):
            return None
        return True if given.unit == key.unit or "%" not in (given.unit, key.unit) else None
    # Another name for a variable, a unit, or an arbitrary constant.
    if given.letters != key.letters or (given.letters & {"c", "C"} and _CALCULUS.search(question)):
        return None
    # Those that agree at some points, as |x| and x do, may agree on the question's domain.
    pairs = zip(given.values[:_NEAR_SAMPLES], key.values, strict=False)
    agreements = {one == other for one, other in pairs if one and other}
    return False if agreements == {False} else None


def _same_equation(given: Equation, key: Equation, question: str) -> bool | None:
    if given.name and given.name == key.name:
        return same_value(given.sides[-1], key.sides[-1], question)
    if (one := _difference(given)) and one == _difference(key):
        return True
    if given.name or key.name or len(given.sides) != 2 or len(key.sides) != 2:
        return None
    sides = {same_value(*pair, question) for pair in zip(given.sides, key.sides, strict=True)}
    return True if sides == {True} else False if sides == {True, False} else None


def _difference(equation: Equation) -> list[str | None] | None:
    """Equal for two equations if one is the other rearranged, or a multiple of it."""
    result = evaluate(equation.difference) if equation.difference else None
    return result.get("values") if result else None


def _kind(collection: Collection, question: str) -> str:
    is_set = _ASKS_FOR_ALL.search(question) and not ASKS_FOR_ORDER.search(question)
    return SET if collection.kind in (LIST, "or") and is_set else collection.kind


def _same_collection(given: Collection, key: Collection, question: str) -> bool | None:
    kinds = {_kind(given, question), _kind(key, question)}
    table = [[same_value(one, other, question) for other in key.parts] for one in given.parts]
    is_as_long = len(given.parts) == len(key.parts)
    in_order = is_as_long and _all_true(row[at] for at, row in enumerate(table))
    columns = ([row[at] for row in table] for at in range(len(key.parts)))
    in_any_order = _all_true(map(any_true, [*table, *columns]))
    if kinds in ({SET}, {UNION}, {SET, LIST}, {SET, "or"}):
        # Pieces of a union can be joined, and a root may count twice.
        is_certain = is_as_long or (in_any_order is False and UNION not in kinds)
        return in_any_order if is_certain else None
    if kinds <= _INTERVALS:
        if len(kinds) == 1:
            return in_order
        return False if len(key.parts) == 2 or in_order is False else None
    if kinds <= {LIST, "system"}:
        is_ordered = LIST not in kinds or ASKS_FOR_ORDER.search(question)
        if not is_as_long and len(given.parts) > len(key.parts):
            return None
        return in_order if in_order or is_ordered or in_any_order is False else None
    if len(kinds) == 1:
        return in_order if in_order or kinds & {"matrix", "<>"} else None
    # A vector, a point and a list may be one answer in different notation.
    is_flat = not any(isinstance(part, Collection) for part in given.parts + key.parts)
    is_plain = kinds <= {*_INTERVALS, LIST, SET, "matrix", "<>"}
    return False if is_plain and is_flat and is_as_long and in_any_order is False else None


def any_true(verdicts: Iterable[bool | None]) -> bool | None:
    """Like `any`, with `None` for unknown."""
    found = set(verdicts)
    return True if True in found else None if None in found else False


def _all_true(verdicts: Iterable[bool | None]) -> bool | None:
    found = set(verdicts)
    return False if False in found else None if None in found else True
