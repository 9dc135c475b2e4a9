"""What users' programs may rely on. A line of the list may be added on purpose, and never taken."""

import inspect
import json
import re

from support import FIXTURES, quick_cli
from typer.main import get_command

import arena
import scoring
from arena.cli.app import app
from arena.options import AgentOptions, Price, RunOptions
from tasks.items import ItemSettings

PROMISED = FIXTURES / "public_api.txt"


def parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        default = "" if each.default is each.empty else f"={each.default!r}"
        where = f" at {place}" if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        if each.name != "self":
            yield f"{name}({'**' * (each.kind == each.VAR_KEYWORD)}{each.name}{default}){where}"


def python_names(package):
    for name in package.__all__:
        value, name = getattr(package, name), f"{package.__name__}.{name}"
        yield name
        if not inspect.isclass(value) or name == "arena.Task":
            yield from parameters(name, value)
        if inspect.isclass(value):
            members = vars(value) | vars(value).get("__annotations__", {})
            for member in (member for member in members if not member.startswith("_")):
                yield f"{name}.{member}"
                if inspect.isfunction(members[member]):
                    yield from parameters(f"{name}.{member}", members[member])


def surface():
    yield from python_names(arena)
    yield from python_names(scoring)
    for name, command in get_command(app).commands.items():
        yield f"command {name}"
        flags = (flag for each in command.params for flag in each.opts if flag.startswith("-"))
        yield from (f"command {name} {flag}" for flag in flags)
        for flag, choices in re.findall(r"(--[\w-]+) [<\[]([\w|]+)", quick_cli(name, "-h").stdout):
            yield from (f"command {name} {flag} {choice}" for choice in choices.split("|"))
    tables = {"": RunOptions, "agents.*.": AgentOptions, "agents.*.price.": Price}
    for table, model in (tables | {"settings.items.": ItemSettings}).items():
        yield from (f"config {table}{key}" for key in model.model_fields)
    for task in json.loads(quick_cli("tasks", "--json").stdout):
        for kind in ("headline", "suites", "settings", "simulated"):
            yield from (f"task {task['name']} {kind} {each}" for each in task[kind])
    run = arena.load(FIXTURES / "runs/format-1")
    for frame in ("scores", "transitions"):
        yield from (f"column {frame}.{column}" for column in getattr(run, frame))


def test_the_public_surface_is_the_promised_one():
    promised, offered = set(PROMISED.read_text().splitlines()), set(surface())
    assert sorted(promised - offered) == [], "These were released, and must keep working."
    assert sorted(offered - promised) == [], f"To promise these for good, add them to {PROMISED}."


def test_the_packages_show_no_other_names():
    assert set(dir(arena)) == {*arena.__all__, "__version__"}
    assert set(dir(scoring)) == set(scoring.__all__)
