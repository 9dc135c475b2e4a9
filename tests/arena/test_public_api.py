"""What users' programs may rely on: the names that the user docs show."""

import inspect
import json
import re

from docs_pages import PAGES, text_of
from support import FIXTURES, ROOT, quick_cli
from typer.main import get_command

import arena
import scoring
from arena.cli.app import app
from arena.options import AgentOptions, Price, RunOptions, StudyOptions
from tasks.items import ItemSettings

PROMISED = set((FIXTURES / "public_api.txt").read_text().splitlines())
BUILT_BY_USERS = {f"arena.{name}" for name in arena.__all__} - {
    f"arena.{name}" for name in ("Episode", "Field", "InputError", "Request", "Run", "Settings")
}


def parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        is_plain = isinstance(each.default, str | int | float | tuple | None)
        default = f"={each.default!r}" if is_plain else ""
        where = f" at {place}" if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        if each.name != "self":
            yield f"{name}({'**' * (each.kind == each.VAR_KEYWORD)}{each.name}{default}){where}"


def python_names(package):
    for name in package.__all__:
        value, name = getattr(package, name), f"{package.__name__}.{name}"
        yield name
        if not inspect.isclass(value) or name in BUILT_BY_USERS:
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
    tables |= {"study.": StudyOptions, "settings.items.": ItemSettings}
    for table, model in tables.items():
        yield from (f"config {table}{key}" for key in model.model_fields)
    for task in json.loads(quick_cli("tasks", "--json").stdout):
        for kind in ("headline", "suites", "settings", "simulated"):
            yield from (f"task {task['name']} {kind} {each}" for each in task[kind])
    run = arena.load(FIXTURES / "runs/format-1")
    for frame in ("scores", "transitions"):
        yield from (f"column {frame}.{column}" for column in getattr(run, frame))


def is_documented(line, docs):
    words = re.findall(r"[\w:-]+", re.sub(r"=.*| at \d+", "", line))
    names = words[1:] if line.startswith(("arena.", "scoring.")) else words[-1:]
    patterns = (rf"(?<![\w-]){name.removeprefix('sim:')}(?![\w-])" for name in names)
    return all(re.search(pattern, docs) for pattern in patterns)


def shown_code():
    """All that the user docs and the examples write as code."""
    pages = (text_of(page) for page in PAGES if page.name not in ("development.md", "CHANGELOG.md"))
    spans = (span for text in pages for span in re.findall(r"(?s)```.*?```|`[^`]+`", text))
    return "\n".join([*spans, *map(text_of, (ROOT / "examples").glob("*.*"))])


def test_what_was_promised_is_offered():
    assert sorted(PROMISED - set(surface())) == [], "These were released, and must keep working."


def test_only_what_the_docs_show_is_promised():
    docs = shown_code()
    assert sorted(line for line in PROMISED if not is_documented(line, docs)) == []


def test_every_exported_name_is_promised():
    exported = {f"{each.__name__}.{name}" for each in (arena, scoring) for name in each.__all__}
    assert sorted(exported - PROMISED) == [], "Document them, and add them to public_api.txt."


def test_the_packages_show_no_other_names():
    assert set(dir(arena)) == {*arena.__all__, "__version__"}
    assert set(dir(scoring)) == set(scoring.__all__)
