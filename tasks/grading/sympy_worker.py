"""Evaluate expressions with SymPy. This file runs as a script, in a process of its own.

A request is a line of JSON with the fields of `formulas.Formula`, and a reply is a line of JSON.
The LaTeX in a request holds only known commands and placeholders, and none of an answer's text.
"""

import faulthandler
import hashlib
import json
import os
import random
import sys
from fractions import Fraction
from typing import Any

import sympy
from latex2sympy2_extended import latex2sympy

_DIGITS = 200
_MAX_BITS = 4000
# The range of each sample of a variable, and whether it is whole. Some identities hold only for
# whole numbers, or only below 1, and a formula such as |x - 100| changes far from 0.
_SAMPLES = [
    *[(0, 1, False), (2, 9, True), (10, 19, True), (1, 9, False), (-1, 0, False), (-9, -1, False)],
    *[(-9, 9, False)] * 6,
    *[(200, 3000, False), (-3000, -200, False)],
]


def _sample(name: str, number: int) -> Any:
    low, high, is_whole = _SAMPLES[number]
    rng, steps = random.Random(f"{name} {number}"), 1 if is_whole else 1_000_003
    return sympy.Rational(rng.randint(low * steps, high * steps), steps)


def _parse(request: dict[str, Any]) -> Any:
    parsed = latex2sympy(request["latex"], normalization_config=None)
    constants = {"e": sympy.E, "i": sympy.I, "\\pi": sympy.pi, "\\infty": sympy.oo}
    meanings = {
        symbol: sympy.Rational(*value)
        if isinstance(value := request["atoms"][int(symbol.name[1:])], list)
        else constants.get(value, sympy.Symbol(value))
        for symbol in parsed.free_symbols
    }
    return _rebuild(parsed, meanings)


def _rebuild(node: Any, meanings: dict[Any, Any]) -> Any:
    """With its placeholders filled in, and evaluated exactly."""
    if not node.args:
        return meanings.get(node, node)
    args = [_rebuild(each, meanings) for each in node.args]
    is_odd_root = node.is_Pow and args[1].is_Rational and args[1].q > 1 and args[1].q % 2
    if is_odd_root and not args[0].has(sympy.I):
        # SymPy's own cube root of -8 is complex.
        return sympy.sign(args[0]) ** args[1].p * sympy.Abs(args[0]) ** args[1]
    return node.func(*args)


def _value(expression: Any, point: dict[Any, Any]) -> Any:
    """To more than `_DIGITS` digits. SymPy gives a part that cancels to 0 no precision."""
    value = expression.evalf(_DIGITS + 20, subs=point, maxn=2000)
    if value.has(sympy.nan, sympy.zoo):
        return sympy.nan
    real, imaginary = (0 if x.is_Float and x._prec < 10 else x for x in value.as_real_imag())
    return real + sympy.I * imaginary


def _fingerprint(value: Any) -> str | None:
    if value.has(sympy.nan, sympy.zoo):
        return None
    return _digest(str([part.evalf(_DIGITS) for part in value.as_real_imag()]))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _bits(number: Any) -> int:
    return int(max(abs(number.p), number.q).bit_length())


def _evaluate(request: dict[str, Any]) -> dict[str, Any] | None:
    expression = _parse(request)
    if expression.is_Rational:
        if _bits(expression) > _MAX_BITS:
            return {"values": [_digest(f"{expression.p:x}/{expression.q:x}")] * len(_SAMPLES)}
        return {"number": [expression.p, expression.q]}
    # Beside such a number, a difference could be lost in the last digit.
    if any(_bits(number) > 2 * _DIGITS for number in expression.atoms(sympy.Rational)):
        return None
    points = [
        {symbol: _sample(symbol.name, number) for symbol in expression.free_symbols}
        for number in range(len(_SAMPLES) if expression.free_symbols else 1)
    ]
    values = [_value(expression, point) for point in points]
    if request["up_to_a_factor"]:
        values = [_value(value / values[0], {}) for value in values]
    first = values[0]
    is_constant = len(set(map(_fingerprint, values))) == 1
    if is_constant and (first == 0 or (first.is_Float and 1e-300 < abs(first) < 1e300)):
        number = Fraction(str(first.evalf(_DIGITS)))
        simple = number.limit_denominator(10 ** (_DIGITS // 4))
        is_rational = abs(simple - number) * 10 ** (_DIGITS - 5) <= abs(number)
        return {"number": (simple if is_rational else number).as_integer_ratio()}
    fingerprints = list(map(_fingerprint, values)) * (len(_SAMPLES) // len(values))
    return {"values": fingerprints} if any(fingerprints) else None


def _serve() -> None:
    print("ready", flush=True)
    silence = os.open(os.devnull, os.O_WRONLY)
    for line in sys.stdin:
        request = json.loads(line)
        # Its watchdog is a thread in C, so it ends the process even during one long call.
        faulthandler.dump_traceback_later(request["seconds"], exit=True, file=silence)
        try:
            result = _evaluate(request)
        except Exception:  # The parser raises plain Exception, and SymPy many kinds.
            result = None
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    _serve()
