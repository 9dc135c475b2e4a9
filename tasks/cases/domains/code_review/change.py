"""One change under review, and what it does in each world."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import CodeType
from typing import Any

from graphs.seeding import seeded

from .._engineering.worlds import Odds, Worlds, draw_odds, draw_window
from .programs import FIRST, HELPER, SECOND, Arguments, Function, Near, Program

_DEFECT_RATE = 0.75
_CALLS_PER_FUNCTION = 6
_KEY_PREFIXES = ("web", "mobile", "partner", "kiosk", "portal", "app", "public", "internal")


@dataclass(frozen=True)
class Key:
    name: str
    odds: Odds


@dataclass(frozen=True)
class Change:
    program: Program
    constants: Mapping[str, int]
    keys: Sequence[Key]
    """The two that the code reads."""
    unread_keys: Sequence[Key]
    """A look-alike for each."""
    template: str
    """The program's source, with any defect planted."""
    versions: Odds
    """The major versions of the helper's library."""
    helper_bodies: Mapping[int, str]

    def fill(self, text: str) -> str:
        first, second = (key.name for key in self.keys)
        return text.format(first=first, second=second, **self.constants)

    def helper(self, version: int) -> Callable[..., object]:
        return _helper(self.program.helper.parameters, self.helper_bodies[version])


@dataclass(frozen=True)
class Call:
    """A call's results, in each group of worlds that its function can tell apart."""

    function: Function
    arguments: Arguments
    results: list[int]
    required: list[int]
    careless: list[int]
    """As read by one who misses the defect or, if there is none, the unsound helper."""

    def mistaken_about_value(self, cell: int, value: int) -> int:
        """A wrong result, which is `value` just if the right one is not."""
        if self.results[cell] != value:
            return value
        others = [each for each in self._misreadings(cell) if each != value]
        return next(iter(others), abs(value + seeded(self.arguments).choice((-1, 1))))

    def mistaken_about_bound(self, cell: int, bound: int) -> int:
        """A wrong result, which is above `bound` just if the right one is not."""
        right = self.results[cell]
        others = [each for each in self._misreadings(cell) if (each > bound) != (right > bound)]
        # As round as the right one, which would otherwise stand out.
        step = next(step for step in (100, 10, 5, 1) if right % step == 0 and 2 * step <= bound + 1)
        steps = -(-abs(right - bound) // step)
        mirrored = (bound // step + (max(steps, 1) if right <= bound else 1 - steps)) * step
        return next(iter(others), max(mirrored, 0))

    def _misreadings(self, cell: int) -> list[int]:
        """What a reader gets who misses the defect, or who takes the wrong setting."""
        return [self.careless[cell], self.required[cell], *self.results]


def draw_change(draws: random.Random, program: Program) -> Change:
    constants = {name: draws.choice(values) for name, values in program.constants.items()}
    keys, unread_keys = [], []
    prefixes = draws.sample(_KEY_PREFIXES, 2)
    for setting in program.settings:
        window = draw_window(draws, setting.ladder)
        keys.append(Key(f"{prefixes[0]}_{setting.suffix}", draw_odds(draws, window)))
        unread_keys.append(Key(f"{prefixes[1]}_{setting.suffix}", draw_odds(draws, window)))

    template = program.source
    if draws.random() < _DEFECT_RATE:
        template = template.replace(*draws.choice(program.defects))
    versions = draw_odds(draws, draw_window(draws, range(1, 13)), 2)
    bodies = draws.sample((program.helper.sound, draws.choice(program.helper.unsound)), 2)
    return Change(
        program,
        constants,
        keys,
        unread_keys,
        template,
        versions,
        dict(zip(versions.values, bodies, strict=True)),
    )


def draw_calls(draws: random.Random, change: Change, worlds: Worlds) -> list[Call]:
    program = change.program
    sound = _helper(program.helper.parameters, program.helper.sound)
    deployed = {version: change.helper(version) for version in change.versions.values}
    always_sound = dict.fromkeys(deployed, sound)

    def runner(
        template: str, helpers: Mapping[int, object], function: Function
    ) -> Callable[[Arguments], list[int]]:
        """Runs a function in one world of each kind that it can tell apart."""
        code = _compiled(template, tuple(program.constants))
        constants = {name.upper(): value for name, value in change.constants.items()}
        copies = []
        for world in worlds.cells(function.reads).worlds:
            config = {"first": world[FIRST], "second": world[SECOND]}
            module: dict[str, Any] = {"config": config, **constants}
            module[program.helper.name] = helpers[world[HELPER]]
            exec(code, module)
            copies.append(module[function.name])
        return lambda arguments: [copy(*arguments) for copy in copies]

    calls = []
    for function in program.functions:
        written = runner(change.template, deployed, function)
        careless = required = runner(program.source, always_sound, function)
        if change.template != program.source:
            careless = runner(program.source, deployed, function)
        for _ in range(_CALLS_PER_FUNCTION):
            first, second = (draws.choice(key.odds.values) for key in change.keys)
            given = function.draw_arguments(draws, Near(first, second, change.constants))
            calls.append(Call(function, given, written(given), required(given), careless(given)))
    return calls


# The source that is shown is the source that is run. All of it comes from `programs`.
@cache
def _compiled(template: str, constants: tuple[str, ...]) -> CodeType:
    """With names in place of the drawn keys and numbers, since compiling is the slow part."""
    names = {name: name.upper() for name in constants}
    return compile(template.format(first="first", second="second", **names), "<review>", "exec")


@cache
def _helper(parameters: str, body: str) -> Callable[..., object]:
    function: Callable[..., object] = eval(f"lambda {parameters}: {body}")
    return function
