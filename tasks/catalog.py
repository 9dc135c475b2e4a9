"""Find the tasks, and put a selection of them in running order."""

import importlib
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace

import networkx as nx

import tasks
from tasks.errors import InputError, unknown
from tasks.parts.settings import Settings
from tasks.task import Task

DEFAULT_TASK = "revision"


def all_tasks() -> dict[str, Task]:
    return {name: task for name, task in _defined().items() if task.listed}


def _defined() -> dict[str, Task]:
    names = (module.name for module in pkgutil.walk_packages(tasks.__path__, "tasks."))
    modules = (importlib.import_module(name) for name in names if name.count(".") < 3)
    return {module.TASK.name: module.TASK for module in modules if hasattr(module, "TASK")}


def is_built_in(name: str) -> bool:
    return name in _defined()


def built_in(name: str) -> Task:
    known = _defined()
    if name not in known:
        raise unknown("task", name, all_tasks())
    return known[name]


def select(names: Sequence[str], suite: str | None) -> list[Task]:
    """The named tasks and all that they need, each after its needs."""
    wanted = [*names, *(_suite(suite) if suite else [])] or [DEFAULT_TASK]
    for name in wanted:
        if not built_in(name).listed:
            raise unknown("task", name, all_tasks())
    order: nx.DiGraph[str] = nx.DiGraph()
    chosen: dict[str, Task] = {}
    while wanted:
        name = wanted.pop()
        if name not in chosen:
            chosen[name] = built_in(name)
            order.add_node(name)
            order.add_edges_from((need, name) for need in chosen[name].needs)
            wanted.extend(chosen[name].needs)
    if not nx.is_directed_acyclic_graph(order):
        circle = ", ".join(edge[0] for edge in nx.find_cycle(order))
        raise InputError(f"These tasks need each other, so none can start: {circle}.")
    return [chosen[name] for name in nx.lexicographical_topological_sort(order)]


def adapted(chosen: Sequence[Task], settings: Mapping[str, Settings]) -> list[Task]:
    """The tasks as their settings make them, after the unlisted ones that they then need."""
    changed = [replace(task, **task.adapt(settings[task.name])) for task in chosen]
    needs = dict.fromkeys(need for task in changed for need in task.needs if need not in settings)
    return [*map(built_in, needs), *changed]


def _suite(name: str) -> list[str]:
    known = all_tasks().values()
    members = [task.name for task in known if name in task.all_suites]
    if not members:
        raise unknown("suite", name, {suite for task in known for suite in task.all_suites})
    return members
