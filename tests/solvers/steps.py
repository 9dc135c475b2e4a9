"""Families that are solved by carrying out instructions."""

import contextlib
import datetime
import io
import re

from .reading import Reader, require

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTHS = [
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
]


def read_steps(reader, step_pattern):
    """The listed steps, with any repetition written out."""
    if reader.accept_text("Do the following, in order:"):
        return reader.accept_all(step_pattern)
    (times,) = reader.expect(
        r"Go through the following list (\d+) times in all, from top to bottom, "
        "each time carrying on from where the last time ended:"
    )
    return reader.accept_all(step_pattern) * int(times)


def solve_arithmetic(question):
    reader = Reader(question)
    (start,) = reader.expect(r"Start with the number (\d+)\. Each step acts on the last result\.")
    remainder_is_defined = reader.accept_text(
        "A remainder is at least 0 and less than the divisor, even when the number is negative."
    )
    steps = read_steps(
        reader, r"(Add|Subtract|Multiply by|Take the remainder on division by) (\d+)\."
    )
    reader.expect_last(r"What is the number at the end\?")

    number = int(start)
    for operation, operand in steps:
        if operation == "Add":
            number += int(operand)
        elif operation == "Subtract":
            number -= int(operand)
        elif operation == "Multiply by":
            number *= int(operand)
        else:
            require(remainder_is_defined or number >= 0, "the remainder's sign is not stated")
            number %= int(operand)
    return str(number)


def solve_program(question):
    reader = Reader(question)
    reader.expect_text("What does this Python 3 program print?")
    (source,) = reader.expect_last(r"```python\n([^`]+)```")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(source, {"__builtins__": {"print": print, "range": range}})
    return printed.getvalue().removesuffix("\n")


def solve_calendar(question):
    reader = Reader(question)
    weekday, day, month, year = reader.expect(
        r"Start on (\w+) (\d+) (\w+) (\d+), in the Gregorian calendar\."
    )
    reader.expect_text("Going forward 1 day means moving to the next day.")
    letters_are_defined = reader.accept_text(
        "The letters in a move refer to the date reached just before that move: "
        "D is its day of the month (1 to 31), M its month (January is 1, December is 12) "
        "and W its day of the week (Monday is 1, Sunday is 7). The sign * means times."
    )
    moves = read_steps(reader, r"Go (forward|back) (\d+)(?: \* ([DMW]))? days?\.")
    reader.expect_last(r"What is the date at the end\?")

    date = datetime.date(int(year), MONTHS.index(month) + 1, int(day))
    require(WEEKDAYS[date.weekday()] == weekday, f"{date} is not a {weekday}")
    for direction, count, letter in moves:
        require(letters_are_defined or not letter, "a letter is not defined")
        factor = {None: 1, "D": date.day, "M": date.month, "W": date.isoweekday()}[letter]
        distance = datetime.timedelta(days=int(count) * factor)
        date += distance if direction == "forward" else -distance
    return f"{date.day} {MONTHS[date.month - 1]} {date.year}"


def solve_tracking(question):
    reader = Reader(question)
    (count,) = reader.expect(r"There are (\d+) boxes, numbered from 1, with one object in each\.")
    is_circle = reader.accept_text(f"They form a circle: the box after box {count} is box 1.")
    (contents,) = reader.expect(r"At the start, ((?:box \d+ holds the \w+(?:, |\.))+)")
    swaps = read_steps(
        reader,
        r"Swap the objects in boxes (\d+) and (\d+)\."
        r"|Swap the (\w+) with the object (\d+) box(?:es)? after it\.",
    )
    (asked,) = reader.expect_last(r"Which object is in box (\d+) at the end\?")

    held = {int(box): thing for box, thing in re.findall(r"(\d+) holds the (\w+)", contents)}
    require(sorted(held) == list(range(1, int(count) + 1)), "the boxes are misnumbered")
    require(len(set(held.values())) == len(held), "an object is in two boxes")
    for first, second, named, distance in swaps:
        if named:
            require(is_circle, "the box after the last is not defined")
            first = second = next(box for box in held if held[box] == named)
            for _ in range(int(distance)):
                second = second + 1 if second + 1 in held else 1
        held[int(first)], held[int(second)] = held[int(second)], held[int(first)]
    return held[int(asked)]
