"""Turn `--sweep` into factors and levels, and those into the options of each cell."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from arena.options import PARAM_PREFIX, RunOptions
from arena.redaction import Redactor, is_credential, without_credentials
from arena.runner.resolve_params import KNOWN_PARAMS, parse_params
from arena.runner.resolve_tasks import select_tasks
from arena.store.sweep import Cell, Sweep
from arena.terminal import one_line
from graphs.seeding import digest
from tasks.catalog import PILOT, built_in
from tasks.errors import InputError, unknown
from tasks.items import ItemSettings

_MOST_CELLS = 256
_LONGEST_LEVEL = 80
_PART = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*')|.""", re.DOTALL)


class _Factor(NamedTuple):
    name: str
    option: str
    """`settings` or `params`."""
    key: str
    levels: dict[str, Any]
    """By its text, each level's value."""
    given: Any


def parse_sweeps(assignments: list[str] | None) -> dict[str, str]:
    sweeps: dict[str, str] = {}
    for assignment in assignments or ():
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError("--sweep needs a key and its levels. Write --sweep KEY=V1,V2.")
        if key in sweeps:
            raise InputError(f"--sweep {key} is given twice. List all its levels in one.")
        sweeps[key] = text
    return sweeps


def cross(options: RunOptions) -> tuple[Sweep, list[RunOptions]]:
    """Every combination of levels, with the last factor changing fastest."""
    factors = list(_factors(options))
    if (count := math.prod(len(each.levels) for each in factors)) > _MOST_CELLS:
        sizes = " x ".join(f"{each.name} ({len(each.levels):,})" for each in factors)
        raise InputError(
            f"The sweep has {count:,} cells, {sizes}, and the most is {_MOST_CELLS}. "
            "Give fewer levels, or split it over several folders."
        )
    cells, cell_options = [], []
    for levels in product(*(each.levels for each in factors)):
        chosen = dict(zip((each.name for each in factors), levels, strict=True))
        update = {"settings": dict(options.settings), "params": dict(options.params)}
        for factor in factors:
            update[factor.option][factor.key] = factor.levels[chosen[factor.name]]
        cells.append(Cell.at(chosen))
        cell_options.append(options.model_copy(update=update))
    listed = {each.name: list(each.levels) for each in factors}
    given = {each.name: each.given for each in factors}
    return Sweep(factors=listed, given=given, cells=cells), cell_options


def _factors(options: RunOptions) -> Iterator[_Factor]:
    tasks, _ = select_tasks(options.tasks, options.suite)
    tasks += [built_in(PILOT)] if options.match_accuracy else []
    fields = [(task.name, key) for task in tasks for key in task.settings.model_fields]
    plain = {key for _, key in fields} | {f"items.{key}" for key in ItemSettings.model_fields}
    settings = plain | {f"{task}.{key}" for task, key in fields}
    prefixes = ["", *(f"{label}." for label, _ in options.everyone)]
    redactor = Redactor(agent.key_env for _, agent in options.everyone if agent.key_env)
    swept: dict[tuple[str, str], str] = {}
    for name, given in options.sweep.items():
        key = name.removeprefix(PARAM_PREFIX)
        firsts = (key.removeprefix(prefix).partition(".")[0] for prefix in prefixes)
        if name in settings:
            option, flag = "settings", "--set"
        elif key != name or any(first in KNOWN_PARAMS for first in firsts):
            option, flag = "params", "--param"
        else:
            raise unknown(
                "key to sweep",
                name,
                {*plain, *KNOWN_PARAMS},
                "Give a setting of this run's tasks (see `arena tasks`), items.KEY, or a model "
                f"parameter. Write a rare parameter as {PARAM_PREFIX}KEY.",
            )
        if key in getattr(options, option):
            raise InputError(f"{key} is both in {flag} and in --sweep. Keep one.")
        if swept.setdefault((option, key), name) != name:
            raise InputError(f"{swept[option, key]} and {name} sweep the same thing. Keep one.")
        levels: dict[str, Any] = {}
        for value in _values(name, given):
            text = _as_text(name, value)
            _refuse_secret(name, text, redactor)
            if len(text) > _LONGEST_LEVEL:
                text = f"{text[: _LONGEST_LEVEL - 12]}... {digest(text)[:8]}"
            if text in levels:
                raise InputError(f"--sweep {name} has the level {one_line(text)} twice. Keep one.")
            if option == "params" and isinstance(given, str):
                value = parse_params([f"{key}={value}"])[key]
            levels[text] = value
        yield _Factor(
            name,
            option,
            key,
            levels,
            _as_data(given if isinstance(given, str) else [*levels.values()]),
        )


def _values(name: str, given: Any) -> list[Any]:
    if isinstance(given, str):
        values: list[Any] = _split(name, given)
    elif isinstance(given, Iterable) and not isinstance(given, Mapping | set | frozenset | bytes):
        values = given.tolist() if hasattr(given, "tolist") else list(given)
    else:
        raise InputError(f"The sweep over {name} needs a list of levels.")
    if not values or any(isinstance(each, str) and not each.strip() for each in values):
        raise InputError(f"--sweep {name} lacks a level. Write --sweep {name}=V1,V2.")
    return values


def _split(name: str, text: str) -> list[str]:
    """At the commas that are outside brackets and quotes."""
    parts, depth = [""], 0
    for part in _PART.findall(text):
        depth += (part in ("[", "{")) - (part in ("]", "}"))
        if part == "," and not depth:
            parts.append("")
        else:
            parts[-1] += part[1:-1] if len(part) > 1 and not depth else part
    if depth:
        raise InputError(
            f"--sweep {name} has a bracket without its partner. Put such a level in quotes."
        )
    return [part.strip() for part in parts]


def _as_data(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value)).encode(errors="backslashreplace").decode()
    return list(map(_as_data, value)) if isinstance(value, list | tuple) else value


def _as_text(name: str, value: Any) -> str:
    """As the command line would write it, so that a config file can resume the same cells."""
    if isinstance(value := _as_data(value), str):
        return value
    if isinstance(value, list):
        return f"[{','.join(_as_text(name, each) for each in value)}]"
    try:
        return json.dumps(value, separators=(",", ":"))
    except (TypeError, ValueError):
        raise InputError(
            f"A level of {name} is a {type(value).__name__}, which has no name to store. Give "
            "text, numbers, lists, tables or the paths of files."
        ) from None


def _refuse_secret(name: str, text: str, redactor: Redactor) -> None:
    """Levels are stored and shown as they are, and name the cells' folders."""
    if (
        "extra_headers" in name
        or is_credential(name.rpartition(".")[2], text)
        or without_credentials(text) != text
        or redactor.text(text) != text
    ):
        raise InputError(
            f"A level of {name} may hold a key, and levels are stored with the run. Send keys "
            "through key_env, and give each header to an agent of its own."
        )
