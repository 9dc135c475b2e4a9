"""Find the tasks that `--task` names: Arena's, and those in users' files, objects and packages."""

from collections.abc import Callable, Sequence
from typing import Any

from arena.agents.changes.fingerprint import Fingerprint
from arena.agents.python.loading import PYTHON_SPEC, Kind, load_object, offered
from arena.runner.source_bundle import Parcel
from graphs.seeding import digest
from scoring.profile import PROFILE
from tasks.catalog import all_tasks, is_built_in, select
from tasks.custom import authoring
from tasks.custom.binding import bind
from tasks.errors import InputError, unknown
from tasks.pilot import TASK as PILOT
from tasks.task import Task

_Loader = Callable[[str, str, Kind], tuple[Any, str | None]]


def is_users(given: Any) -> bool:
    """Whether what `--task` was given stands for none of Arena's own."""
    if not isinstance(given, str):
        return True
    return not is_built_in(given) and (":" in given or ".py" in given or given in offered("tasks"))


def load_task(given: Any, load: _Loader = load_object) -> Task:
    """From `file.py:name`, `package.module:name`, an entry point's name or the object itself."""
    target, source, file_version = given, "", None
    if isinstance(given, str):
        source, spec = given, PYTHON_SPEC.fullmatch(offered("tasks").get(given, given))
        if not spec:
            raise InputError(f"Say which object of {given} is the task, as in task.py:task.")
        target, file_version = load(spec["module"], spec["name"], "task")
    if not isinstance(target, authoring.Task):
        raise InputError(
            f"The task {source or repr(target)} is of type {type(target).__name__}. "
            "Give a task's name, or an arena.Task."
        )
    outline, code = authoring.parts_of(target)
    if outline.name in (PROFILE, PILOT.name):
        raise InputError(f"Arena needs the name {outline.name!r} for itself. Rename the task.")
    functions = [*code.nodes.values(), *code.metrics.values()]
    files = Parcel()
    for function in functions:
        files.add_home_of(function)
    fingerprints = file_version, files.modules(), Fingerprint(functions).parts
    version = digest(outline.model_dump(), *fingerprints)
    more = {"source": source, "version": version, "validated": bind(outline, code).validated}
    return bind(outline.model_copy(update=more), code)


def select_tasks(given: Sequence[Any], suite: str | None) -> tuple[list[Task], dict[str, Any]]:
    """The tasks in running order; and by name, what was given for each of the user's."""
    users: dict[str, tuple[Task, Any]] = {}
    names = []
    for each in given:
        if is_users(each):
            task = load_task(each)
            if users.setdefault(task.name, (task, each))[1] != each:
                raise InputError(f"Two tasks are called {task.name!r}. Rename one.")
        elif not is_built_in(each):
            raise unknown("task", each, [*all_tasks(), *offered("tasks")])
        else:
            names.append(each)
    ours = select(names, suite) if names or suite or not users else []
    for task in ours:
        if task.name in users:
            raise InputError(
                f"Your task and one of Arena's are called {task.name!r}. Rename yours."
            )
    tasks = [*ours, *(task for task, _ in users.values())]
    return tasks, {name: each for name, (_, each) in users.items()}
