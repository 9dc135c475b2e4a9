"""Objects swapped between boxes.

Some swaps name boxes and others name an object, so a pass is not a fixed permutation with short
cycles, and one object cannot be followed without the others. The versions exchange two objects at
the start. A flawed argument makes one swap with a wrong box.
"""

import random
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from tasks.items.generated.families._scale import fold, grown, instructions
from tasks.items.generated.family import Family, Puzzle

_OBJECTS = (
    *("apple", "ball", "bell", "book", "brush", "candle", "coin", "comb", "cup", "doll"),
    *("egg", "fork", "glove", "hat", "key", "lamp", "map", "pen", "ring", "shell"),
    *("shoe", "sock", "spoon", "stone"),
)
_MOST_SWAPS_LISTED = 36
_FIRST_LEVEL_NAMING_OBJECTS = 3


class _BoxSwap(NamedTuple):
    one: int
    other: int


class _ObjectSwap(NamedTuple):
    name: str
    distance: int


_Swap = _BoxSwap | _ObjectSwap


def _tracking(draws: random.Random, level: int) -> Iterator[Puzzle]:
    boxes = grown(level, 4, 14)
    objects = draws.sample(_OBJECTS, boxes)
    count, passes = fold(grown(level, 1, 4096), _MOST_SWAPS_LISTED)
    names_objects = level >= _FIRST_LEVEL_NAMING_OBJECTS
    swaps: list[_Swap] = [
        _ObjectSwap(draws.choice(objects), draws.randint(1, 3))
        if names_objects and n % 2
        else _box_swap(draws, boxes)
        for n in range(count - 1, 0, -1)
    ]
    # The last swap fills the box that is asked about, and names no object that could be guessed.
    last = _box_swap(draws, boxes)
    swaps.append(last)
    asked = draws.choice(last)
    listing = instructions(map(_describe_swap, swaps), passes)
    circle = f" They form a circle: the box after box {boxes} is box 1." if names_objects else ""

    def puzzle(start: list[str]) -> Puzzle:
        contents = ", ".join(f"box {box} holds the {name}" for box, name in enumerate(start, 1))
        return Puzzle(
            f"There are {boxes} boxes, numbered from 1, with one object in each.{circle} "
            f"At the start, {contents}.\n{listing}\nWhich object is in box {asked + 1} at the end?",
            _after_swaps(start, swaps * passes)[asked],
            partial(_argue_tracking, start, swaps, asked),
        )

    yield (first := puzzle(objects))
    origin = objects.index(first.answer)
    for box in draws.sample(range(boxes), boxes):
        if box != origin:
            yield puzzle(_after_swaps(objects, [_BoxSwap(origin, box)]))


def _box_swap(draws: random.Random, boxes: int) -> _BoxSwap:
    return _BoxSwap(*draws.sample(range(boxes), 2))


def _describe_swap(swap: _Swap) -> str:
    if isinstance(swap, _BoxSwap):
        return f"Swap the objects in boxes {swap.one + 1} and {swap.other + 1}."
    distance = "1 box" if swap.distance == 1 else f"{swap.distance} boxes"
    return f"Swap the {swap.name} with the object {distance} after it."


def _after_swaps(start: list[str], swaps: list[_Swap]) -> list[str]:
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
    start: list[str], swaps: list[_Swap], asked: int, draws: random.Random, answer: str
) -> str:
    rows = _rows(start, swaps)
    if rows[-1][asked] != answer:
        # Among these is a wrong last swap, which can leave any object in the box.
        slips = (
            (done, _after_swaps(rows[done], [_BoxSwap(kept, wrong)]))
            for done in draws.sample(range(len(swaps)), len(swaps))
            for kept in draws.sample(_boxes(swaps[done], rows[done]), 2)
            for wrong in draws.sample(range(len(start)), len(start))
            if wrong != kept
        )
        done, row = next(
            (n, row) for n, row in slips if _after_swaps(row, swaps[n + 1 :])[asked] == answer
        )
        rows[done + 1 :] = _rows(row, swaps[done + 1 :])
    lines = [f"I kept a list in box order, starting with {', '.join(start)}."]
    for swap, before, after in zip(swaps, rows, rows[1:], strict=False):
        one, other = (box + 1 for box in _boxes(swap, before))
        named = "" if isinstance(swap, _BoxSwap) else f" (the {swap.name})"
        lines.append(f"Swapping {one}{named} and {other}: {', '.join(after)}.")
    return "\n".join([*lines, f"That leaves the {answer} in box {asked + 1}."])


def _rows(start: list[str], swaps: list[_Swap]) -> list[list[str]]:
    return list(accumulate(swaps, lambda row, swap: _after_swaps(row, [swap]), initial=start))


def _boxes(swap: _Swap, contents: list[str]) -> tuple[int, int]:
    if isinstance(swap, _BoxSwap):
        return swap
    one = contents.index(swap.name)
    return one, (one + swap.distance) % len(contents)


TRACKING = Family("tracking", _tracking, last_level_argued=5)
