"""Write the parts of the docs that come from the code: `python docs/generate.py`.

These are the pages of docs/reference/, and each mermaid block under `<!-- graph: TASK -->`.
"""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import griffe
from pydantic import BaseModel
from typer.main import get_command

import arena
import scoring
from arena.cli.app import app
from arena.options import AgentOptions, Price, RunOptions, StudyOptions
from tasks.catalog import all_tasks, summaries_of
from tasks.definitions import definitions
from tasks.items import ItemSettings
from tasks.parts.report import Report

DOCS = Path(__file__).resolve().parent
NOTICE = "<!-- Generated from the code by `python docs/generate.py`. Do not edit. -->"
GRAPH = re.compile(r"^(<!-- graph: (?P<task>\S+) -->\n```mermaid\n).*?^```$", re.M | re.S)
COMMANDS = get_command(app).commands
PROMISED = (DOCS.parent / "tests/fixtures/public_api.txt").read_text(encoding="utf-8")


def prose(text: str) -> str:
    """As Markdown that shows the text as it is, with its flags and `code` as code."""
    parts = re.split(r"(`[^`]+`|(?<![\w-])--[a-z][\w-]*)", text)
    parts[::2] = [re.sub(r"[*\[]", r"\\\g<0>", part).replace("<", "&lt;") for part in parts[::2]]
    parts[1::2] = [f"`{part.strip('`')}`" for part in parts[1::2]]
    return "".join(parts)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Each row is a name and its cells. Empty without rows."""
    body = [[f"`{name}`", *map(prose, cells)] for name, *cells in rows]
    lines = [header, ["---"] * len(header), *body] if body else []
    escaped = ((" ".join(cell.split()).replace("|", r"\|") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)


@cache
def source(name: str) -> Any:
    """An object as its source has it, with the docstrings of attributes."""
    package, _, rest = name.partition(".")
    return source(package)[rest] if rest else griffe.load(package, search_paths=[DOCS.parent])


def docstring(member: Any) -> str:
    return member.docstring.value if member.docstring else ""


def commands() -> Iterator[str]:
    yield "# Commands"
    yield "`arena` and `python -m arena` are the same. `arena COMMAND --help` prints this text."
    for name, command in COMMANDS.items():
        context = command.make_context(name, [], resilient_parsing=True)
        records = [each for p in command.params if (each := p.get_help_record(context))]
        rows = [_option(*record) for record in records]
        arguments = [usage for usage, _ in rows if not usage.startswith("-")]
        yield f"## {name}"
        yield f"```text\n{' '.join(['arena', name, *arguments, '[OPTIONS]'])}\n```"
        yield prose(command.help)
        yield table(["Option", "Meaning"], rows)


def _option(usage: str, text: str) -> tuple[str, str]:
    """Typer ends a usage with its <type> or <choices>. The choices read better in the text."""
    usage, _, kind = usage.removesuffix(">").partition(" <")
    if "|" in kind:
        return f"{usage} CHOICE", f"{text} Choices: `{'`, `'.join(kind.split('|'))}`."
    return usage, text


def settings() -> Iterator[str]:
    yield "# Settings"
    yield (
        "`--set KEY=VALUE` changes a setting of every task in the run that has it, and "
        "`--set TASK.KEY=VALUE` that of one task. A simulated agent is a script with known "
        "scores, which you run with `--agent sim:NAME`."
    )
    yield "## Config file"
    yield "`arena run --config FILE` reads these keys from TOML. Flags override them."
    flags = {each.name: f"As {each.opts[0]}." for each in COMMANDS["run"].params}
    yield table(["Key", "Meaning"], _keys(RunOptions, flags))
    yield "## Agents"
    yield (
        "These keys go under `[agents.LABEL]`, `[judges.LABEL]`, `[adversary]`, `[reader]` or "
        "`[fallback]` in the config file. A key that an agent cannot use is refused."
    )
    prices = [(f"price.{key}", text) for key, text in _keys(Price, {})]
    yield table(["Key", "Meaning"], [*_keys(AgentOptions, {}), *prices])
    yield "## Study"
    yield (
        "These keys go under `[study]`. `arena study --config FILE` also reads `tasks`, `items`, "
        "`limit`, `seed`, `settings` and `out`, so one file serves people and models."
    )
    flags = {each.name: f"As {each.opts[0]}." for each in COMMANDS["study"].params}
    yield table(["Key", "Meaning"], _keys(StudyOptions, flags))
    yield "## Items"
    yield "These say how [items](../items.md) are read or generated. Columns are found by default."
    yield _settings_table(ItemSettings, "items.")
    for name, task in all_tasks().items():
        yield f"## {name}"
        yield prose(task.summary)
        yield _settings_table(task.settings) or "It has no settings."
        simulated = [(f"sim:{key}", policy.summary) for key, policy in task.policies.items()]
        yield table(["Simulated agent", "Behaviour"], simulated)


def _keys(model: type[BaseModel], flags: dict[str, str]) -> list[tuple[str, str]]:
    members = source(f"{model.__module__}.{model.__name__}").members
    return [(key, docstring(members[key]) or flags[key]) for key in model.model_fields]


def _settings_table(model: type[BaseModel], prefix: str = "") -> str:
    rows = []
    for key, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True)
        shown = "" if default is None else f"`{json.dumps(default)}`"
        choices = [c for c in _choices(field.annotation) if c not in (field.description or "")]
        listed = f" (`{'`, `'.join(_choices(field.annotation))}`)" if choices else ""
        rows.append((prefix + key, shown, f"{field.description}{listed}"))
    return table(["Setting", "Default", "Meaning"], rows)


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [str(choice) for choice in get_args(annotation)]
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def metrics() -> Iterator[str]:
    yield "# Metrics"
    yield (
        "Each task has its headline metrics in plain words, and then the definition of every "
        "metric that `arena score` prints. In a name, `*` stands for any text, and a breakdown "
        "such as `accuracy[domain=law]` has the definition of `accuracy`. "
        "[Scores](../scores.md) explains the intervals."
    )
    for name, task in all_tasks().items():
        report = task.report
        labels = {each.metric: each.label for each in report.all_abilities}
        headlines = {**report.all_headlines, **{m: report.meaning(m) or "" for m in labels}}
        rows = [(m, labels.get(m, ""), _better(report, m), text) for m, text in headlines.items()]
        yield from (f"## {name}", prose(task.summary))
        yield table(["Headline", "In the scorecard", "Better", "In plain words"], rows)
        yield table(["Metric", "Definition"], definitions(name).items())
    shared = {
        **{
            name: f"The summary of `--suite {name}`." for name in summaries_of(all_tasks().values())
        },
        "common": "Any task can report these.",
        "profile": "These sum an agent up across the tasks of a run.",
        "measures": "`arena metrics` computes these from [your own table](../scores/measures.md).",
    }
    for name, introduction in shared.items():
        yield from (f"## {name}", introduction)
        yield table(["Metric", "Definition"], definitions(name).items())


def _better(report: Report, metric: str) -> str:
    best = report.best(metric)
    return {None: "neither", math.inf: "higher", -math.inf: "lower"}.get(best) or f"near {best:g}"


def python() -> Iterator[str]:
    yield "# Python API"
    yield "Only the names and parameters on this page are public, and stay so between releases."
    for package in (arena, scoring):
        yield f"## {package.__name__}"
        yield prose(docstring(source(package.__name__)))
        for name in sorted(package.__all__, key=lambda name: (name[0].isupper(), name)):
            found = source(f"{getattr(package, name).__module__}.{name}")
            yield from _entry(f"{package.__name__}.{name}", found, "###")


def _entry(name: str, found: Any, heading: str) -> Iterator[str]:
    taken = re.findall(rf"(?m)^{re.escape(name)}\(\**(\w+)", PROMISED)
    held = re.findall(rf"(?m)^{re.escape(name)}\.(\w+)$", PROMISED)
    # `Run` and `run` would get the same anchor.
    has_a_namesake = found.is_class and f"\n{name.lower()}\n" in PROMISED
    yield f"{heading} `{name}`{' (class)' * has_a_namesake}"
    if taken or found.is_function:
        yield f"```text\n{_signature(name, found, taken)}\n```"
    yield prose(docstring(found))
    members = {} if found.is_function else found.all_members
    shown = {key: each for key, each in members.items() if key in (*taken, *held)}
    fields = [(key, docstring(each)) for key, each in shown.items() if not each.is_function]
    # The signature already shows a field that needs no words.
    fields = [(key, text) for key, text in fields if text or key not in taken]
    yield table(["Field" if taken else "Attribute", "Meaning"], fields)
    for key, each in shown.items():
        if each.is_function:
            yield from _entry(f"{name}.{key}", each, f"{heading}#")


def _signature(name: str, found: Any, taken: Sequence[str]) -> str:
    parts: list[str] = []
    for each in found.parameters or _as_parameters(found):
        stars = {"var_positional": "*", "var_keyword": "**"}.get(each.kind.name, "")
        if each.name == "self" or not (each.name in taken or each.required or stars):
            continue
        if each.kind.name == "keyword_only" and "*" not in parts:
            parts.append("*")
        default = "" if stars or each.default is None else f" = {each.default}"
        parts.append(f"{stars}{each.name}: {each.annotation}{default}")
    start = f"{'async ' * ('async' in found.labels)}{name.partition('.')[2]}("
    end = f") -> {found.returns}" if found.is_function else ")"
    line = f"{start}{', '.join(parts)}{end}"
    return line if len(line) <= 80 else "\n".join([start, *(f"    {p}," for p in parts), end])


def _as_parameters(named_tuple: Any) -> Iterator[griffe.Parameter]:
    kind = griffe.ParameterKind.positional_or_keyword
    for key, each in named_tuple.members.items():
        yield griffe.Parameter(key, annotation=each.annotation, kind=kind, default=each.value)


REFERENCE = {
    DOCS / "reference" / f"{page.__name__}.md": page
    for page in (commands, settings, metrics, python)
}


@cache
def drawing(task: str) -> str:
    with redirect_stdout(io.StringIO()) as output:
        app(["graph", task, "--format", "mermaid"], standalone_mode=False)
    return output.getvalue()


def redrawn(text: str) -> str:
    return GRAPH.sub(lambda block: f"{block[1]}{drawing(block['task'])}```", text)


def current(page: Path) -> str:
    """What the page should hold."""
    if page in REFERENCE:
        return "\n\n".join(filter(None, [NOTICE, *REFERENCE[page]()])) + "\n"
    return redrawn(page.read_text(encoding="utf-8"))


def main() -> None:
    for page in sorted({*DOCS.rglob("*.md"), *REFERENCE}):
        text = current(page)
        if not page.exists() or text != page.read_text(encoding="utf-8"):
            page.write_text(text, encoding="utf-8")
            print(f"Wrote {page.relative_to(DOCS.parent)}")


if __name__ == "__main__":
    main()
