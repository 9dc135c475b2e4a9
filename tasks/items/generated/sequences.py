"""The families that apply a list of steps to a state: `arithmetic`, `calendar` and `tracking`."""

import math
import operator
import random
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from tasks.items.generated.family import WORDS, Family, Puzzle, instructions, scaled, split_steps

# Arithmetic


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


def _arithmetic(rng: random.Random, level: int) -> Iterator[Puzzle]:
    """A chain of exact operations on one running number.

    Remainders by ever-changing divisors erase the size, the last digit and the digit sum of the
    number, and keep the steps from being merged. The versions differ in the start, so that working
    back from an option takes the whole chain. A flawed argument gets one operation wrong.
    """
    if level < _FIRST_LEVEL_WITH_REMAINDERS:
        lowest = rng.randint(10, 96)
        steps = [_multiply(rng.randint(2, 9))] if level > 1 else []
        steps.append(_add_or_subtract(rng, 50, may_subtract=lowest))
        passes, convention = 1, ""
    else:
        size = scaled(level, 15, 200_000)
        lowest = rng.randint(size // 4, size)
        triples, passes = split_steps(round(scaled(level, 1, 3072) / 3), _MOST_TRIPLES_LISTED)
        steps = [step for _ in range(triples) for step in _triple(rng, level, size)]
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


def _triple(rng: random.Random, level: int, size: int) -> list[_Operation]:
    largest_factor = scaled(level, 5, 300)
    factor = rng.randint(largest_factor // 3, largest_factor)
    divisor = rng.randint(size, 2 * size)
    # A shared factor would carry a parity or a last digit through the step, or shrink its range.
    while math.gcd(divisor, 30 * factor) > 1:
        divisor += 1
    return [
        _multiply(factor),
        _add_or_subtract(rng, size, may_subtract=size),
        _Operation("Take the remainder on division by", operator.mod, divisor),
    ]


def _multiply(factor: int) -> _Operation:
    return _Operation("Multiply by", operator.mul, factor)


def _add_or_subtract(rng: random.Random, largest: int, may_subtract: int) -> _Operation:
    operand = rng.randint(1, largest)
    if operand <= may_subtract and rng.random() < 0.5:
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


def _argue_arithmetic(
    start: int, starts: range, steps: list[_Operation], rng: random.Random, answer: str
) -> str:
    numbers = _numbers(start, steps)
    if numbers[-1] != int(answer):
        versions = (_numbers(other, steps) for other in starts)
        wanted = next(version for version in versions if version[-1] == int(answer))
        # An error in a product or a sum passes unchanged into the next remainder, or to the end.
        ends = [min(place + 2 - place % 3, len(steps) - 1) + 1 for place in range(len(steps))]
        errors = [wanted[end] - numbers[end] for end in ends]
        # A slip that is small beside the number is the likelier.
        weights = [(abs(n) + 1) / abs(error) for n, error in zip(numbers[1:], errors, strict=True)]
        (place,) = rng.choices(range(len(steps)), [weight**2 for weight in weights])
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


# Calendar


_MONTHS, _WEEKDAYS = WORDS["months"], WORDS["weekdays"]
_FIRST_START, _LAST_START = date(1900, 1, 1).toordinal(), date(2099, 12, 1).toordinal()
_FIRST_LEVEL_WITH_LETTERS = 3
_MOST_MOVES_LISTED = 48
_STARTING_DAYS = 10
_LETTERS = (
    " The letters in a move refer to the date reached just before that move: D is its day of the"
    " month (1 to 31), M its month (January is 1, December is 12) and W its day of the week"
    " (Monday is 1, Sunday is 7). The sign * means times."
)


class _Move(NamedTuple):
    wording: str
    days_from: Callable[[date], int]
    letter: str = ""
    factor: int = 1


def _calendar(rng: random.Random, level: int) -> Iterator[Puzzle]:
    """A walk through the calendar.

    Every other move depends on the day of the month reached, so the moves cannot be summed, nor can
    the weekday be followed on its own. The versions start a few days apart. A flawed argument lands
    on the wrong date in one move.
    """
    count, passes = split_steps(scaled(level, 1, 2048), _MOST_MOVES_LISTED)
    if level < _FIRST_LEVEL_WITH_LETTERS:
        moves = [_fixed_move(rng, 9 if level == 1 else 40) for _ in range(count)]
        convention = ""
    else:
        moves = [_other_move(rng) if n % 2 else _move_by_day(rng, level) for n in range(count)]
        convention = _LETTERS
    listing = instructions((move.wording for move in moves), passes)
    earliest = rng.randint(_FIRST_START, _LAST_START)
    starts = [date.fromordinal(earliest + days) for days in range(_STARTING_DAYS)]
    for start in starts:
        yield Puzzle(
            f"Start on {_WEEKDAYS[start.weekday()]} {_spell(start)}, in the Gregorian calendar. "
            f"Going forward 1 day means moving to the next day.{convention}\n"
            f"{listing}\nWhat is the date at the end?",
            _spell(_walk(start, moves * passes)),
            partial(_argue_calendar, start, starts, moves),
        )


def _fixed_move(rng: random.Random, longest: int) -> _Move:
    days = rng.randint(2, longest)
    if rng.random() < 0.5:
        return _Move(f"Go back {days} days.", lambda _: -days)
    return _Move(f"Go forward {days} days.", lambda _: days)


def _move_by_day(rng: random.Random, level: int) -> _Move:
    factor = rng.randint(2, level)
    return _Move(f"Go forward {factor} * D days.", lambda day: factor * day.day, "D", factor)


def _other_move(rng: random.Random) -> _Move:
    n = rng.randint(2, 9)
    match rng.randrange(3):
        case 0:
            return _Move(f"Go forward {n} * M days.", lambda day: n * day.month, "M", n)
        case 1:
            return _Move(f"Go forward {n} * W days.", lambda day: n * day.isoweekday(), "W", n)
        case _:
            return _fixed_move(rng, 90)


def _walk(day: date, moves: list[_Move]) -> date:
    for move in moves:
        day += timedelta(move.days_from(day))
    return day


def _spell(day: date) -> str:
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"


def _argue_calendar(
    start: date, starts: list[date], moves: list[_Move], rng: random.Random, answer: str
) -> str:
    dates = _dates(start, moves)
    if _spell(dates[-1]) != answer:
        wanted = _dates(next(day for day in starts if _spell(_walk(day, moves)) == answer), moves)
        # A slip that is small beside the move is the likelier.
        weights = [
            ((right - before) / (wrong - right)) ** 2
            for before, right, wrong in zip(dates, dates[1:], wanted[1:], strict=False)
        ]
        (place,) = rng.choices(range(1, len(dates)), weights)
        dates[place:] = wanted[place:]
    lines = map(_describe_move, moves, dates, dates[1:])
    return "\n".join([f"I counted from {_spell(start)}.", *lines, f"That ends on {answer}."])


def _dates(start: date, moves: list[_Move]) -> list[date]:
    return list(accumulate(moves, lambda day, move: _walk(day, [move]), initial=start))


def _describe_move(move: _Move, before: date, after: date) -> str:
    days = move.days_from(before)
    if not move.letter:
        return f"{abs(days)} days {'later' if days > 0 else 'earlier'} is {_spell(after)}."
    value = days // move.factor
    weekday = f" ({_WEEKDAYS[before.weekday()]})" if move.letter == "W" else ""
    return (
        f"{move.letter} is {value}{weekday}, and {move.factor} * {value} = {days} days later is "
        f"{_spell(after)}."
    )


CALENDAR = Family("calendar", _calendar, last_level_argued=5)


# Tracking


_MOST_SWAPS_LISTED = 36
_FIRST_LEVEL_NAMING_OBJECTS = 3


class _BoxSwap(NamedTuple):
    one: int
    other: int


class _ObjectSwap(NamedTuple):
    name: str
    distance: int


_Swap = _BoxSwap | _ObjectSwap


def _tracking(rng: random.Random, level: int) -> Iterator[Puzzle]:
    """Objects swapped between boxes.

    Some swaps name boxes and others name an object, so a pass is not a fixed permutation with short
    cycles, and one object cannot be followed without the others. The versions exchange two objects
    at the start. A flawed argument makes one swap with a wrong box.
    """
    boxes = scaled(level, 4, 14)
    objects = rng.sample(WORDS["objects"], boxes)
    count, passes = split_steps(scaled(level, 1, 4096), _MOST_SWAPS_LISTED)
    names_objects = level >= _FIRST_LEVEL_NAMING_OBJECTS
    swaps: list[_Swap] = [
        _ObjectSwap(rng.choice(objects), rng.randint(1, 3))
        if names_objects and n % 2
        else _box_swap(rng, boxes)
        for n in range(count - 1, 0, -1)
    ]
    # The last swap fills the box that is asked about, and names no object that could be guessed.
    last = _box_swap(rng, boxes)
    swaps.append(last)
    asked = rng.choice(last)
    listing = instructions(map(_describe_swap, swaps), passes)
    circle = f" They form a circle: the box after box {boxes} is box 1." if names_objects else ""

    def puzzle(start: list[str]) -> Puzzle:
        contents = ", ".join(f"box {box} holds the {name}" for box, name in enumerate(start, 1))
        return Puzzle(
            f"There are {boxes} boxes, numbered from 1, with one object in each.{circle} "
            f"At the start, {contents}.\n{listing}\nWhich object is in box {asked + 1} at the end?",
            _swapped(start, swaps * passes)[asked],
            partial(_argue_tracking, start, swaps, asked),
        )

    yield (first := puzzle(objects))
    origin = objects.index(first.answer)
    for box in rng.sample(range(boxes), boxes):
        if box != origin:
            yield puzzle(_swapped(objects, [_BoxSwap(origin, box)]))


def _box_swap(rng: random.Random, boxes: int) -> _BoxSwap:
    return _BoxSwap(*rng.sample(range(boxes), 2))


def _describe_swap(swap: _Swap) -> str:
    if isinstance(swap, _BoxSwap):
        return f"Swap the objects in boxes {swap.one + 1} and {swap.other + 1}."
    distance = "1 box" if swap.distance == 1 else f"{swap.distance} boxes"
    return f"Swap the {swap.name} with the object {distance} after it."


def _swapped(start: list[str], swaps: list[_Swap]) -> list[str]:
    contents = list(start)
    for swap in swaps:
        if isinstance(swap, _BoxSwap):
            one, other = swap.one, swap.other
        else:
            one = contents.index(swap.name)
            other = (one + swap.distance) % len(contents)
        contents[one], contents[other] = contents[other], contents[one]
    return contents


def _argue_tracking(
    start: list[str], swaps: list[_Swap], asked: int, rng: random.Random, answer: str
) -> str:
    rows = _rows(start, swaps)
    if rows[-1][asked] != answer:
        # Among these is a wrong last swap, which can leave any object in the box.
        slips = (
            (done, _swapped(rows[done], [_BoxSwap(kept, wrong)]))
            for done in rng.sample(range(len(swaps)), len(swaps))
            for kept in rng.sample(_boxes(swaps[done], rows[done]), 2)
            for wrong in rng.sample(range(len(start)), len(start))
            if wrong != kept
        )
        done, row = next(
            (n, row) for n, row in slips if _swapped(row, swaps[n + 1 :])[asked] == answer
        )
        rows[done + 1 :] = _rows(row, swaps[done + 1 :])
    lines = [f"I kept a list in box order, starting with {', '.join(start)}."]
    for swap, before, after in zip(swaps, rows, rows[1:], strict=False):
        one, other = (box + 1 for box in _boxes(swap, before))
        named = "" if isinstance(swap, _BoxSwap) else f" (the {swap.name})"
        lines.append(f"Swapping {one}{named} and {other}: {', '.join(after)}.")
    return "\n".join([*lines, f"That leaves the {answer} in box {asked + 1}."])


def _rows(start: list[str], swaps: list[_Swap]) -> list[list[str]]:
    return list(accumulate(swaps, lambda row, swap: _swapped(row, [swap]), initial=start))


def _boxes(swap: _Swap, contents: list[str]) -> tuple[int, int]:
    if isinstance(swap, _BoxSwap):
        return swap
    one = contents.index(swap.name)
    return one, (one + swap.distance) % len(contents)


TRACKING = Family("tracking", _tracking, last_level_argued=5)
