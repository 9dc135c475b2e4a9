"""The commands that show what there is to run: `tasks`, `graph` and `items`."""

import json
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from arena.cli import SOURCE_HELP, AsJson, Assignments, parse_assignments
from arena.terminal import aligned, say
from tasks.errors import InputError

if TYPE_CHECKING:
    from graphs.records import Item
    from tasks.task import Task


def tasks(
    as_json: AsJson = False,
    prompts: Annotated[
        bool,
        Option("--prompts", help="Print the prompts, as a file to edit for --set prompts=FILE."),
    ] = False,
) -> None:
    """List the tasks, with their settings and simulated agents."""
    from arena.agents.loading import offered
    from arena.runner.resolve_tasks import is_users, load_task
    from tasks.catalog import all_tasks
    from tasks.parts.prompts import defaults, starting_file

    if prompts:
        print(json.dumps(defaults(), indent=2) if as_json else starting_file().rstrip())
        return
    entries = [_entry(task) for task in all_tasks().values()]
    for name in filter(is_users, offered("tasks")):
        try:
            entries.append(_entry(load_task(name)) | {"name": name})
        except InputError as error:
            say(f"Leaving out {name}. {error}", style="yellow", stderr=True)
    if as_json:
        print(json.dumps(entries, indent=2))
        return
    for entry in entries:
        say(entry["name"] + ("" if entry["validated"] else " (unvalidated)"), style="bold")
        rows = [("scores", ", ".join(entry["headline"])), ("suites", ", ".join(entry["suites"]))]
        rows += [("needs", need) for need in entry["needs"]]
        rows += [
            (f"--set {key}={json.dumps(setting['default'])}", setting["description"])
            for key, setting in entry["settings"].items()
        ]
        rows += entry["simulated"].items()
        say(indent("\n".join([entry["summary"], "", *aligned(rows)]), "  "))


def _entry(task: "Task") -> dict[str, Any]:
    from tasks.catalog import suites_of

    return {
        "name": task.name,
        "summary": task.summary,
        "headline": list(task.report.all_headlines),
        "suites": suites_of(task),
        "needs": list(task.needs.tasks),
        "validated": task.validated,
        "settings": {
            key: {"default": field.default, "description": field.description or ""}
            for key, field in task.settings.model_fields.items()
        },
        "simulated": {f"sim:{name}": policy.summary for name, policy in task.policies.items()},
    }


def graph(
    spec: Annotated[
        str,
        Argument(metavar="TASK|AGENT", help="A task's name, or file.py:name for a task or agent."),
    ],
    notation: Annotated[
        Literal["text", "mermaid"], Option("--format", help="How to write it.")
    ] = "text",
    for_open: Annotated[bool, Option("--open", help="The graph for open questions.")] = False,
    assignments: Assignments = None,
) -> None:
    """Draw a task's graph with the phase of each node, or your agent's LangGraph or runnable."""
    from arena.cli.show_graphs import as_mermaid, as_text, of_agent, of_task
    from arena.options import task_settings
    from tasks.task import OPEN, WITH_OPTIONS, Task

    chosen = _task_or_agent(spec)
    if isinstance(chosen, Task):
        if for_open and not (chosen.items.open or chosen.items.own):
            raise InputError(f"{spec} takes no open questions. Leave out --open.")
        settings = task_settings([chosen], parse_assignments(assignments))[chosen.name]
        drawing = of_task(chosen.graphs(settings)(OPEN if for_open else WITH_OPTIONS).structure)
    elif for_open or assignments:
        raise InputError(
            f"--open and --set are for a task, and {spec} is an agent. Leave them out."
        )
    else:
        drawing = of_agent(chosen)
    say("\n".join(as_mermaid(drawing) if notation == "mermaid" else as_text(drawing)))


def _task_or_agent(spec: str) -> Any:
    from langchain_core.runnables import Runnable
    from langgraph.graph import StateGraph

    from arena.agents.loading import PYTHON_SPEC, load_object, offered
    from arena.runner.resolve_tasks import is_users, load_task
    from tasks.catalog import built_in, is_built_in
    from tasks.task import Task

    if is_built_in(spec) or not (is_users(spec) or spec in offered("agents")):
        return built_in(spec)
    match = PYTHON_SPEC.fullmatch((offered("agents") | offered("tasks")).get(spec, spec))
    if not match or match["module"] in ("sim", "hf"):
        raise InputError(
            f"Cannot draw {spec}. Give a task's name, or a task, LangGraph or runnable of yours "
            "as file.py:name."
        )
    loaded = load_object(match["module"], match["name"], "task or agent")
    if isinstance(target := loaded[0], Task):
        return load_task(spec, lambda *_: loaded)
    if isinstance(target, StateGraph):
        raise InputError(f"{spec} is not compiled. Name the result of its .compile(), or its task.")
    if not isinstance(target, Runnable):
        kind = "a plain function" if callable(target) else f"of type {type(target).__name__}"
        raise InputError(
            f"{spec} is {kind}, and has no graph to draw. Name a task, a compiled LangGraph or a "
            "runnable. After a run, `arena trace` shows the steps that any agent took."
        )
    return target


def items(
    source: Annotated[str | None, Argument(metavar="[SRC]", help=SOURCE_HELP)] = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="For a task with items of its own.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Default: all, or 200 if ladder or generated.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For the ladder and generated items.")] = 0,
    assignments: Assignments = None,
) -> None:
    """Check an item source, and print it as JSON Lines."""
    from arena.options import item_settings, task_settings
    from arena.redaction import Redactor
    from arena.runner.item_columns import without_credentials
    from tasks.catalog import built_in, refuse_another_tasks_items
    from tasks.items import BUILT_IN, LADDER, load_items

    settings, others = item_settings(parse_assignments(assignments))
    task_settings([], others)
    own_items = built_in(task).items.own if task else None
    default = LADDER if task and built_in(task).items.hard else BUILT_IN
    if own_items and settings.model_fields_set:
        raise InputError(f"--set items.KEY is for question banks, and not for {task}.")
    try:
        bank = (
            own_items.select(source, seed, limit)
            if own_items
            else load_items(default if source is None else source, settings, seed, limit)
        )
    except InputError:
        if source and not (own_items and own_items.recognises(source)):
            refuse_another_tasks_items(source)
        raise
    warnings = list(bank.warnings)
    whole = [{**item.columns, **item.context} for item in bank.items]
    for item, columns in zip(
        bank.items, without_credentials(whole, Redactor(), warnings.append), strict=True
    ):
        if own_items:
            print(json.dumps(own_items.as_record(item)))
        else:
            print(json.dumps(_as_record(item) | ({"columns": columns} if columns else {})))
    for warning in warnings:
        say(warning, style="yellow", stderr=True)


def _as_record(item: "Item") -> dict[str, Any]:
    """In a form that `--items` reads back."""
    record = {"id": item.id, "question": item.question, "options": item.options}
    key: dict[str, Any]
    if item.answer_index is not None:
        key = {"answer": item.options[item.answer_index], "answer_index": item.answer_index}
    elif item.answers:
        key = {"answer": item.key, "answers": item.answers, "distractors": item.distractors}
    else:
        key = {"answer": None, "answerable": False}
    optional = {"level": item.level, "arguments": dict(item.arguments)}
    return record | key | {"domain": item.domain} | {k: v for k, v in optional.items() if v}
