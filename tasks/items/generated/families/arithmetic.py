"""A chain of exact operations on one running number.

Remainders by ever-changing divisors erase the size, the last digit and the digit sum of the
number, and keep the steps from being merged. The versions differ in the start, so that working
back from an option takes the whole chain. A flawed argument gets one operation wrong.
"""

import math
import operator
import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from tasks.items.generated.families._scale import fold, grown, instructions
from tasks.items.generated.family import Family, Puzzle

_FIRST_LEVEL_WITH_REMAINDERS = 3
_MOST_TRIPLES_LISTED = 24
_STARTING_NUMBERS = 8
_REMAINDERS = (
    " A remainder is at least 0 and less than the divisor, even when the number is negative."
)
_SIGNS = {operator.mul: "*", operator.add: "+", operator.sub: "-", operator.mod: "mod"}


class _Operation(NamedTuple):
    wording: str
    apply: Callable[[int, int], int]
    operand: int


def _arithmetic(draws: random.Random, level: int) -> Iterator[Puzzle]:
    if level < _FIRST_LEVEL_WITH_REMAINDERS:
        lowest = draws.randint(10, 96)
        steps = [_multiply(draws.randint(2, 9))] if level > 1 else []
        steps.append(_add_or_subtract(draws, 50, may_subtract=lowest))
        passes, convention = 1, ""
    else:
        size = grown(level, 15, 200_000)
        lowest = draws.randint(size // 4, size)
        triples, passes = fold(round(grown(level, 1, 3072) / 3), _MOST_TRIPLES_LISTED)
        steps = [step for _ in range(triples) for step in _triple(draws, level, size)]
        convention = _REMAINDERS
    listing = instructions((f"{step.wording} {step.operand}." for step in steps), passes)
    starts = range(lowest, lowest + _STARTING_NUMBERS)
    for start in starts:
        if (result := _result(start, steps, passes)) is not None:
            yield Puzzle(
                f"Start with the number {start}. Each step acts on the last result.{convention}\n"
                f"{listing}\nWhat is the number at the end?",
                str(result),
                partial(_argue_arithmetic, start, starts, steps),
            )


def _triple(draws: random.Random, level: int, size: int) -> list[_Operation]:
    largest_factor = grown(level, 5, 300)
    factor = draws.randint(largest_factor // 3, largest_factor)
    divisor = draws.randint(size, 2 * size)
    # A shared factor would carry a parity or a last digit through the step, or shrink its range.
    while math.gcd(divisor, 30 * factor) > 1:
        divisor += 1
    return [
        _multiply(factor),
        _add_or_subtract(draws, size, may_subtract=size),
        _Operation("Take the remainder on division by", operator.mod, divisor),
    ]


def _multiply(factor: int) -> _Operation:
    return _Operation("Multiply by", operator.mul, factor)


def _add_or_subtract(draws: random.Random, largest: int, may_subtract: int) -> _Operation:
    operand = draws.randint(1, largest)
    if operand <= may_subtract and draws.random() < 0.5:
        return _Operation("Subtract", operator.sub, operand)
    return _Operation("Add", operator.add, operand)


def _result(number: int, steps: list[_Operation], passes: int) -> int | None:
    """`None` if the passes fall into a cycle, which would let a solver skip ahead."""
    seen = set()
    for _ in range(passes):
        if number in seen:
            return None
        seen.add(number)
        for _, apply, operand in steps:
            number = apply(number, operand)
    return number


def _argue_arithmetic(start: int, starts: range, steps: list[_Operation], draws: random.Random, answer: str) -> str:
    numbers = _numbers(start, steps)
    if numbers[-1] != int(answer):
        versions = (_numbers(other, steps) for other in starts)
        wanted = next(version for version in versions if version[-1] == int(answer))
        # An error in a product or a sum passes unchanged into the next remainder, or to the end.
        ends = [min(place + 2 - place % 3, len(steps) - 1) + 1 for place in range(len(steps))]
        errors = [wanted[end] - numbers[end] for end in ends]
        # A slip that is small beside the number is the likelier.
        weights = [(abs(n) + 1) / abs(error) for n, error in zip(numbers[1:], errors, strict=True)]
        (place,) = draws.choices(range(len(steps)), [weight**2 for weight in weights])
        numbers[place + 1 :] = _numbers(numbers[place + 1] + errors[place], steps[place + 1 :])
    sums = [
        f"{before} {_SIGNS[step.apply]} {step.operand} = {after}"
        for step, before, after in zip(steps, numbers, numbers[1:], strict=False)
    ]
    lines = (", then ".join(sums[place : place + 3]) + "." for place in range(0, len(sums), 3))
    return "\n".join([f"I began with {start}.", *lines, f"That leaves {answer}."])


def _numbers(start: int, steps: list[_Operation]) -> list[int]:
    return list(accumulate(steps, lambda n, step: step.apply(n, step.operand), initial=start))


ARITHMETIC = Family("arithmetic", _arithmetic, last_level_argued=6)
