"""What a small Python program prints.

Each statement is built together with a function that does the same, so no text is ever run. Each
feeds the next, and a branch keeps the loop from having a closed form. The slip is in the first
value that is read.
"""

import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tasks.items.generated.families._scale import fold, grown
from tasks.items.generated.family import Family, Puzzle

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


def _variants(draws: random.Random, level: int) -> Iterator[Puzzle]:
    programs = _looping(draws, level) if level in _MODULI else _straight(draws, level)
    for lines, printed in programs:
        question = ["What does this Python 3 program print?", "```python", *lines, "```"]
        yield Puzzle("\n".join(question), str(printed))


def _straight(draws: random.Random, level: int) -> Iterator[tuple[list[str], int]]:
    lowest, b, factor = draws.randint(1, 90), draws.randint(1, 60), draws.randint(2, 9)
    for a in range(lowest, lowest + _STARTS):
        lines = [f"a = {a}", f"b = {b}", "b = b + a"]
        if level == 1:
            yield [*lines, "print(b)"], b + a
        else:
            yield [*lines, f"a = {factor} * b - a", "print(a)"], factor * (b + a) - a


def _looping(draws: random.Random, level: int) -> Iterator[tuple[list[str], int]]:
    modulus = _MODULI[level]
    length, passes = fold(grown(level, 1, 2048), longest=level)
    body = _body(draws, length, modulus)
    last = (length - 1) % len(_VARIABLES)
    loop = [
        f"for i in range({passes}):",
        *(f"    {line}" for statement in body for line in statement.lines),
        f"print({_VARIABLES[last]})",
    ]
    a, b, lowest = (draws.randrange(modulus) for _ in _VARIABLES)
    for c in range(lowest, lowest + _STARTS):
        values = [a, b, c % modulus]
        setup = [f"{name} = {value}" for name, value in zip(_VARIABLES, values, strict=True)]
        yield setup + loop, _run(body, values, passes, modulus)[last]


def _body(draws: random.Random, length: int, modulus: int) -> list[_Statement]:
    branching, counting = draws.sample(range(length), 2)
    body = []
    for place in range(length):
        target, source = (_VARIABLES[n % len(_VARIABLES)] for n in (place, place - 1))
        if place == branching or (place != counting and draws.random() < 0.25):
            body.append(_branch(draws, target, source, modulus))
        else:
            term = _with_counter(source) if place == counting else _term(draws, source)
            body.append(_Statement([_assignment(target, term, modulus)], term.value))
    return body


def _branch(draws: random.Random, target: str, source: str, modulus: int) -> _Statement:
    divisor = draws.randint(2, 4)
    remainder = draws.randrange(divisor)
    then = otherwise = _term(draws, source)
    while otherwise.text == then.text:
        otherwise = _term(draws, source)
    return _Statement(
        [
            f"if {source} % {divisor} == {remainder}:",
            f"    {_assignment(target, then, modulus)}",
            "else:",
            f"    {_assignment(target, otherwise, modulus)}",
        ],
        lambda x, i: (then if x % divisor == remainder else otherwise).value(x, i),
    )


def _term(draws: random.Random, source: str) -> _Term:
    k = draws.randint(2, 9)
    match draws.randrange(4):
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


FAMILY = Family("programs", _variants)
