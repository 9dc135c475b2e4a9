"""What a small Python program prints.

Each statement is built together with a function that does the same, so no text is ever run. Each
feeds the next, and a branch keeps the loop from having a closed form. The versions differ in
the first value that is read. A flawed argument gets the result of one operation wrong.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from tasks.items.generated.family import Family, Puzzle, scaled, split_steps

_VARIABLES = "abc"
# By level. Primes, so that neither parity nor the last digit survives a statement.
_MODULI = {3: 13, 4: 23, 5: 37, 6: 59, 7: 97, 8: 149, 9: 241, 10: 389, 11: 613, 12: 997}
_STARTS = 8


class _Term(NamedTuple):
    """What a statement adds to its variable, given the variable before it and the loop counter."""

    text: str
    value: Callable[[int, int], int]


class _Statement(NamedTuple):
    lines: list[str]
    added: Callable[[int, int], int]
    test: tuple[int, int] | None = None
    """Of a branch: the divisor, and the remainder that takes the first way."""


def _variants(rng: random.Random, level: int) -> Iterator[Puzzle]:
    return _looping(rng, level) if level in _MODULI else _straight(rng, level)


def _question(*lines: str) -> str:
    return "\n".join(["What does this Python 3 program print?", "```python", *lines, "```"])


def _straight(rng: random.Random, level: int) -> Iterator[Puzzle]:
    lowest, b, factor = rng.randint(1, 90), rng.randint(1, 60), rng.randint(2, 9)
    for a in range(lowest, lowest + _STARTS):
        lines = [f"a = {a}", f"b = {b}", "b = b + a"]
        if level == 1:
            yield Puzzle(_question(*lines, "print(b)"), str(b + a), partial(_argue_sum, a, b))
        else:
            question = _question(*lines, f"a = {factor} * b - a", "print(a)")
            yield Puzzle(question, str(factor * (b + a) - a), partial(_argue_product, a, b, factor))


def _looping(rng: random.Random, level: int) -> Iterator[Puzzle]:
    modulus = _MODULI[level]
    length, passes = split_steps(scaled(level, 1, 2048), longest=level)
    body = _body(rng, length, modulus)
    last = (length - 1) % len(_VARIABLES)
    loop = [
        f"for i in range({passes}):",
        *(f"    {line}" for statement in body for line in statement.lines),
        f"print({_VARIABLES[last]})",
    ]
    a, b, lowest = (rng.randrange(modulus) for _ in _VARIABLES)
    for c in range(lowest, lowest + _STARTS):
        values = [a, b, c % modulus]
        setup = [f"{name} = {value}" for name, value in zip(_VARIABLES, values, strict=True)]
        yield Puzzle(
            _question(*setup, *loop),
            str(_run(body, values, passes, modulus)[last]),
            partial(_argue_loop, body, values, passes, modulus),
        )


def _body(rng: random.Random, length: int, modulus: int) -> list[_Statement]:
    branching, counting = rng.sample(range(length), 2)
    body = []
    for place in range(length):
        target, source = (_VARIABLES[n % len(_VARIABLES)] for n in (place, place - 1))
        if place == branching or (place != counting and rng.random() < 0.25):
            body.append(_branch(rng, target, source, modulus))
        else:
            term = _with_counter(source) if place == counting else _term(rng, source)
            body.append(_Statement([_assignment(target, term, modulus)], term.value))
    return body


def _branch(rng: random.Random, target: str, source: str, modulus: int) -> _Statement:
    divisor = rng.randint(2, 4)
    remainder = rng.randrange(divisor)
    then = otherwise = _term(rng, source)
    while otherwise.text == then.text:
        otherwise = _term(rng, source)
    return _Statement(
        [
            f"if {source} % {divisor} == {remainder}:",
            f"    {_assignment(target, then, modulus)}",
            "else:",
            f"    {_assignment(target, otherwise, modulus)}",
        ],
        lambda x, i: (then if x % divisor == remainder else otherwise).value(x, i),
        (divisor, remainder),
    )


def _term(rng: random.Random, source: str) -> _Term:
    k = rng.randint(2, 9)
    match rng.randrange(4):
        case 0:
            return _Term(f"+ {k} * {source}", lambda x, _: k * x)
        case 1:
            return _Term(f"- {source} + {k}", lambda x, _: k - x)
        case 2:
            return _Term(f"+ {source} + {source} // {k}", lambda x, _: x + x // k)
        case _:
            return _Term(f"+ {source} + {source} % {k}", lambda x, _: x + x % k)


def _with_counter(source: str) -> _Term:
    return _Term(f"+ {source} + i", lambda x, i: x + i)


def _assignment(target: str, term: _Term, modulus: int) -> str:
    return f"{target} = ({target} {term.text}) % {modulus}"


def _run(body: list[_Statement], start: list[int], passes: int, modulus: int) -> list[int]:
    values = list(start)
    updates = [(place % len(values), statement.added) for place, statement in enumerate(body)]
    for i in range(passes):
        for target, added in updates:
            values[target] = (values[target] + added(values[target - 1], i)) % modulus
    return values


def _argue_sum(a: int, b: int, _: random.Random, answer: str) -> str:
    return f"With a = {a} and b = {b}, b becomes {b} + {a} = {answer}. It prints {answer}."


def _argue_product(a: int, b: int, factor: int, rng: random.Random, answer: str) -> str:
    # The slip, if any, is in the product or else in the difference.
    product = rng.choice([int(answer) + a, factor * (b + a)])
    return (
        f"With a = {a} and b = {b}, b becomes {b} + {a} = {b + a}. Then {factor} * {b + a} = "
        f"{product}, and a becomes {product} - {a} = {answer}. It prints {answer}."
    )


def _argue_loop(
    body: list[_Statement],
    start: list[int],
    passes: int,
    modulus: int,
    rng: random.Random,
    answer: str,
) -> str:
    steps = [(i, n % len(start), line) for i in range(passes) for n, line in enumerate(body)]

    def states(values: list[int], done: int) -> list[list[int]]:
        """These values, and those after each of the remaining assignments."""
        trace = [values]
        for i, target, statement in steps[done:]:
            values = values.copy()
            values[target] = (values[target] + statement.added(values[target - 1], i)) % modulus
            trace.append(values)
        return trace

    def slips(trace: list[list[int]]) -> Iterator[list[list[int]]]:
        """Among them is a wrong last assignment, which can reach any answer."""
        for done in rng.sample(range(1, len(trace)), len(steps)):
            for wrong in rng.sample(range(modulus), modulus):
                values = trace[done].copy()
                values[steps[done - 1][1]] = wrong
                yield trace[:done] + states(values, done)

    sound, printed = states(start, 0), steps[-1][1]
    trace = next(one for one in chain([sound], slips(sound)) if one[-1][printed] == int(answer))
    lines = ["I traced it from a = {}, b = {}, c = {}.".format(*start)]
    for done, (i, target, statement) in enumerate(steps):
        if done % len(body) == 0:
            lines.append(f"With i = {i}:")
        lines.append(f"{_worked(statement, target, trace[done], i)} = {trace[done + 1][target]}.")
    return "\n".join([*lines, f"It prints {answer}."])


def _worked(statement: _Statement, target: int, values: list[int], i: int) -> str:
    """The assignment that runs, with the values filled in."""
    line, reason = statement.lines[0], ""
    if statement.test:
        divisor, remainder = statement.test
        source = values[target - 1]
        line = statement.lines[1 if source % divisor == remainder else 3]
        reason = f"{source} % {divisor} is {source % divisor}, so "
    known = {ord(name): str(n) for name, n in zip(_VARIABLES + "i", [*values, i], strict=True)}
    return f"{reason}{_VARIABLES[target]} = {line.partition(' = ')[2].translate(known)}"


PROGRAMS = Family("programs", _variants, last_level_argued=5)
