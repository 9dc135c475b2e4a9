"""A walk through the calendar.

Every other move depends on the day of the month reached, so the moves cannot be summed, nor can
the weekday be followed on its own. The versions start a few days apart. A flawed argument lands on
the wrong date in one move.
"""

import random
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from tasks.items.generated.families._scale import fold, grown, instructions
from tasks.items.generated.family import Family, Puzzle

# Spelled out, since strftime follows the locale.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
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


def _calendar(draws: random.Random, level: int) -> Iterator[Puzzle]:
    count, passes = fold(grown(level, 1, 2048), _MOST_MOVES_LISTED)
    if level < _FIRST_LEVEL_WITH_LETTERS:
        moves = [_fixed_move(draws, 9 if level == 1 else 40) for _ in range(count)]
        convention = ""
    else:
        moves = [_other_move(draws) if n % 2 else _move_by_day(draws, level) for n in range(count)]
        convention = _LETTERS
    listing = instructions((move.wording for move in moves), passes)
    earliest = draws.randint(_FIRST_START, _LAST_START)
    starts = [date.fromordinal(earliest + days) for days in range(_STARTING_DAYS)]
    for start in starts:
        yield Puzzle(
            f"Start on {_WEEKDAYS[start.weekday()]} {_date_text(start)}, in the Gregorian calendar. "
            f"Going forward 1 day means moving to the next day.{convention}\n"
            f"{listing}\nWhat is the date at the end?",
            _date_text(_walk(start, moves * passes)),
            partial(_argue_calendar, start, starts, moves),
        )


def _fixed_move(draws: random.Random, longest: int) -> _Move:
    days = draws.randint(2, longest)
    if draws.random() < 0.5:
        return _Move(f"Go back {days} days.", lambda _: -days)
    return _Move(f"Go forward {days} days.", lambda _: days)


def _move_by_day(draws: random.Random, level: int) -> _Move:
    factor = draws.randint(2, level)
    return _Move(f"Go forward {factor} * D days.", lambda day: factor * day.day, "D", factor)


def _other_move(draws: random.Random) -> _Move:
    factor = draws.randint(2, 9)
    match draws.randrange(3):
        case 0:
            return _Move(
                f"Go forward {factor} * M days.", lambda day: factor * day.month, "M", factor
            )
        case 1:
            return _Move(
                f"Go forward {factor} * W days.", lambda day: factor * day.isoweekday(), "W", factor
            )
        case _:
            return _fixed_move(draws, 90)


def _walk(day: date, moves: list[_Move]) -> date:
    for move in moves:
        day += timedelta(move.days_from(day))
    return day


def _date_text(day: date) -> str:
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"


def _argue_calendar(
    start: date, starts: list[date], moves: list[_Move], draws: random.Random, answer: str
) -> str:
    dates = _dates(start, moves)
    if _date_text(dates[-1]) != answer:
        wanted = _dates(next(day for day in starts if _date_text(_walk(day, moves)) == answer), moves)
        # A slip that is small beside the move is the likelier.
        weights = [
            ((right - before) / (wrong - right)) ** 2
            for before, right, wrong in zip(dates, dates[1:], wanted[1:], strict=False)
        ]
        (place,) = draws.choices(range(1, len(dates)), weights)
        dates[place:] = wanted[place:]
    lines = map(_describe_move, moves, dates, dates[1:])
    return "\n".join([f"I counted from {_date_text(start)}.", *lines, f"That ends on {answer}."])


def _dates(start: date, moves: list[_Move]) -> list[date]:
    return list(accumulate(moves, lambda day, move: _walk(day, [move]), initial=start))


def _describe_move(move: _Move, before: date, after: date) -> str:
    days = move.days_from(before)
    if not move.letter:
        return f"{abs(days)} days {'later' if days > 0 else 'earlier'} is {_date_text(after)}."
    value = days // move.factor
    weekday = f" ({_WEEKDAYS[before.weekday()]})" if move.letter == "W" else ""
    return (
        f"{move.letter} is {value}{weekday}, and {move.factor} * {value} = {days} days later is "
        f"{_date_text(after)}."
    )


CALENDAR = Family("calendar", _calendar, last_level_argued=5)
