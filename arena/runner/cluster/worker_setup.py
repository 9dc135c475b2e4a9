"""What a worker is told about a run, and how it builds the run's tasks and agents from that."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from arena.agents import Entrant
from arena.agents.changes.watching import Watcher
from arena.agents.python.loading import PYTHON_SPEC, Kind, file_of, load_object
from arena.agents.wrappers.wrapper import Wrapper
from arena.options import AgentOptions, RunOptions
from arena.redaction import Redactor
from arena.runner.context import Cast
from arena.runner.experiment import Experiment
from arena.runner.resolve_agents import refuse_keys_in_the_open
from arena.runner.resolve_tasks import load_task
from arena.runner.source_bundle import Parcel
from tasks.catalog import built_in
from tasks.errors import InputError


@dataclass(frozen=True)
class _Pickled:
    """An object that the user's program gave. It can be loaded once the files are in place."""

    data: bytes


@dataclass(frozen=True)
class Briefing:
    """It holds no key, only the names of variables."""

    agents: dict[str, AgentOptions]
    wrapped: dict[str, tuple[str, Wrapper]]
    """By label, the bare agent and what stands around it."""
    settings: dict[str, dict[str, Any]]
    """By task."""
    users_tasks: dict[str, Any]
    timeout: float
    parcel: Parcel
    working_folder: str
    files: dict[str, tuple[str, str]]
    """By the `file.py` of a spec, its folder and its name."""


def write_briefing(experiment: Experiment) -> bytes:
    parcel, files, here = Parcel(), {}, Path.cwd().resolve()

    def packed(given: Any, kind: Kind, label: str) -> Any:
        if not isinstance(given, str):
            parcel.add_loaded_modules()
            return _pickled(given, kind, label)
        if spec := PYTHON_SPEC.fullmatch(given):
            if path := file_of(spec["module"], kind):
                parcel.add_file(path, path.parent, [path.parent, here])
                files[spec["module"]] = str(path.parent), path.name
            else:
                parcel.add_module(spec["module"], [here])
        return given

    agents, wrapped = {}, {}
    for label, entrant in experiment.entrants.items():
        if entrant.wrapper and entrant.record.wrapper:
            wrapped[label] = entrant.record.wrapper.bare, entrant.wrapper
            continue
        spec = entrant.options.spec
        if not isinstance(spec, str) or entrant.is_users_code:
            spec = packed(spec, "agent", label)
        agents[label] = entrant.options.model_copy(update={"spec": spec})
    briefing = Briefing(
        agents=agents,
        wrapped=wrapped,
        settings={name: dict(each) for name, each in experiment.settings.items()},
        users_tasks={n: packed(given, "task", n) for n, given in experiment.users_tasks.items()},
        timeout=experiment.options.timeout,
        parcel=parcel,
        working_folder=str(here),
        files=files,
    )
    return pickle.dumps(briefing)


def _pickled(given: Any, kind: Kind, label: str) -> _Pickled:
    try:
        return _Pickled(cloudpickle.dumps(given))
    except Exception as error:
        raise InputError(
            f"The {kind} {label} cannot be sent to a worker: {Redactor().error(str(error))}. "
            "Build it in a file, and give it as file.py:name."
        ) from error


def build_cast(
    briefing: Briefing, places: Mapping[str, Path], redactor: Redactor, warn: Callable[[str], None]
) -> Cast:
    """With this machine's keys. `places` says where the driver's folders are here."""
    working_folder = places.get(briefing.working_folder, Path(briefing.working_folder))

    paths = {spec: str(places[folder] / file) for spec, (folder, file) in briefing.files.items()}
    watcher = Watcher(working_folder, paths)

    def load(module: str, name: str, kind: Kind) -> tuple[Any, str | None]:
        return load_object(paths.get(module, module), name, kind, working_folder)

    refuse_keys_in_the_open(RunOptions(agents=briefing.agents), redactor)
    entrants: dict[str, Entrant] = {}
    for label, agent in briefing.agents.items():
        agent = agent.model_copy(update={"spec": _unpickled(agent.spec, label)})
        entrants[label] = watcher.enter(agent, briefing.timeout, warn)
        entrants[label].agent.start()
    for label, (bare, wrapper) in briefing.wrapped.items():
        entrants[label] = replace(entrants[bare], wrapper=wrapper)

    tasks, settings = [], {}
    for name, values in briefing.settings.items():
        given = briefing.users_tasks.get(name)
        task = load_task(_unpickled(given, name), load) if given else built_in(name)
        settings[name] = task.settings.model_construct(**values)
        tasks.append(task.for_settings(settings[name]))
    return Cast(
        tasks=tasks, settings=settings, entrants=entrants, redactor=redactor, watcher=watcher
    )


def _unpickled(given: Any, label: str) -> Any:
    try:
        return pickle.loads(given.data) if isinstance(given, _Pickled) else given
    except Exception as error:
        raise InputError(f"Cannot load {label}: {type(error).__name__}: {error}") from error
