"""Decide which folder a run belongs in, and whether it may continue the run that is there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from arena.runner.changes import change_in, differences, reconcile
from arena.runner.experiment import Experiment
from arena.runner.planning import set_up
from arena.runner.resolve_agents import AS_JUDGE
from arena.store.manifest import ItemsRecord, Manifest, TaskRecord
from arena.store.reading import RunReader
from arena.store.writing import Outdated
from graphs.seeding import episode_id
from tasks.errors import InputError
from tasks.parts.stored import Outline
from tasks.paths import users_path
from tasks.task import Task

RUNS = Path("runs")


def find_folder(experiment: Experiment, *, resume_unfinished: bool) -> Path | None:
    """`--out`, or else an unfinished run of this very command."""
    if experiment.options.out:
        return users_path(experiment.options.out)
    wanted, edited = experiment.manifest, None
    for folder in sorted(RUNS.glob(f"{_name(experiment)}-*")) if resume_unfinished else ():
        with suppress(InputError), RunReader.open(folder) as run:
            stored, states = run.manifest(), run.states()
            is_unfinished = stored.stopped or states["done"] < max(1, states.total())
            if _is_same_command(stored, wanted) and (
                is_unfinished or _lacks_waves(run, experiment)
            ):
                changes = [change_in(each, wanted.agents[n]) for n, each in stored.agents.items()]
                if not any(map(any, changes)):
                    return folder
                if experiment.options.ask_again or not any(each.settings for each in changes):
                    edited = folder
    return edited


def _is_same_command(stored: Manifest, wanted: Manifest) -> bool:
    """It may have gained its judges since, and its agents and tasks may have been edited."""
    panels = wanted.panels if stored.panels else {}
    new_judges = {label for label in wanted.agents if label.endswith(AS_JUDGE) and not panels}
    fixed: Any = {"seed": True, "items": True, "held_out": True, "tasks": True}
    code = {"tasks": {"__all__": {"outline": set(Outline.model_fields) - {"conditions", "source"}}}}
    return (
        stored.panels == panels
        and stored.agents.keys() == wanted.agents.keys() - new_judges
        and stored.model_dump(include=fixed, exclude=code)
        == wanted.model_dump(include=fixed, exclude=code)
    )


def _lacks_waves(run: RunReader, experiment: Experiment) -> bool:
    """A run that was stopped between two waves has no episode that waits."""
    for task in (task for task in experiment.tasks if task.needs.own_results):
        stored = {episode.id for episode in run.episodes(task=task.name)}
        if any(episode_id(plan) not in stored for plan in task.plan(set_up(task, experiment, run))):
            return True
    return False


def _name(experiment: Experiment) -> str:
    return experiment.options.suite or experiment.tasks[-1].name


def new_folder(experiment: Experiment) -> Path:
    """The next free `runs/NAME-N`."""
    for number in count(1):
        folder = RUNS / f"{_name(experiment)}-{number}"
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if not folder.exists():
                raise InputError(f"Cannot create {folder}: {error}. Choose --out.") from error
        else:
            break
    return folder


def fit_to_stored(run: RunReader, experiment: Experiment) -> Experiment:
    """A joint task keeps its agents' order, and a suite skips a task that cannot grow as asked."""
    stored, records = run.manifest().tasks, dict(experiment.manifest.tasks)
    for task in (task for task in experiment.tasks if task.name in stored):
        before, now = stored[task.name], records[task.name]
        if task.needs.joint_because and set(before.agents) == set(now.agents):
            records[task.name] = now = now.model_copy(update={"agents": before.agents})
        obstacle = _why_it_cannot_grow(task, before, now)
        if obstacle and not experiment.options.asks_by_name(task.name):
            experiment.progress.warn(f"Skipping {obstacle}.")
            records[task.name] = now.model_copy(update={"agents": [], "items": before.items})
    return replace(experiment, manifest=experiment.manifest.model_copy(update={"tasks": records}))


def _why_it_cannot_grow(task: Task, before: TaskRecord, now: TaskRecord) -> str | None:
    if not (before.agents and now.agents):
        return None
    if task.needs.joint_because and before.agents != now.agents:
        ran = f"{', '.join(before.agents)}, and cannot change its agents"
        return f"{task.name}: it ran with {ran}, because {task.needs.joint_because}"
    if task.items.fixed_because and before.items != now.items:
        ran = f"{before.items} items, and cannot change that"
        return f"{task.name}: it ran with {ran}, because {task.items.fixed_because}"
    return None


def extend(
    run: RunReader, experiment: Experiment, folder: Path, inputs: Sequence[Mapping[str, str]] = ()
) -> tuple[Manifest, Outdated]:
    """The stored manifest with the experiment's additions, and the replies to ask for again."""
    stored, wanted = run.manifest(), experiment.manifest
    if found := [*_differences(stored, experiment), *_lost_judges(run, experiment)]:
        listed = "".join(f"\n  - {difference}" for difference in found)
        raise InputError(
            f"The run in {folder} was made differently, so this one cannot continue it:{listed}\n"
            "Undo the difference, or choose another --out."
        )
    agents, outdated = reconcile(run, experiment, folder, inputs)
    for name in edited_tasks(run, experiment):
        experiment.progress.warn(
            f"The code of {name} has changed since this run last ran, so its episodes are "
            "replayed. Only requests that now differ are made, and paid for, again."
        )
    tasks = dict(stored.tasks)
    for name, record in wanted.tasks.items():
        before = tasks.get(name, record)
        grown = {
            "items": max(before.items, record.items),
            "repeats": max(before.repeats, record.repeats),
            "agents": list(dict.fromkeys([*before.agents, *record.agents])),
        }
        tasks[name] = record.model_copy(update=grown)
    panels = stored.panels | wanted.panels
    bank = wanted.items if wanted.uses_bank else stored.items
    merged = {"items": bank, "agents": agents, "tasks": tasks, "panels": panels}
    merged["results"] = stored.results
    merged["keep_going"] = stored.keep_going or wanted.keep_going
    return wanted.model_copy(update=merged | {"unfinished": stored.unfinished}), outdated


def edited_tasks(run: RunReader, experiment: Experiment) -> list[str]:
    """Those of the user's own whose code is not what the run was made with."""
    stored = run.manifest().tasks
    return [
        task.name
        for task in experiment.tasks
        if task.origin and task.name in stored and (before := stored[task.name].outline)
        if before.version != task.origin.version
    ]


def _differences(stored: Manifest, experiment: Experiment) -> Iterator[str]:
    wanted = experiment.manifest
    if stored.seed != wanted.seed:
        yield f"the seed was {stored.seed} and is now {wanted.seed}"
    was, now = (each.held_out.source if each.held_out else "not set" for each in (stored, wanted))
    if was != now:
        yield f"--held-out was {was} and is now {now}"
    # Generated items change with the seed, which then needs no second mention.
    sources = [(stored.items, wanted.items)] if stored.uses_bank and wanted.uses_bank else []
    for name, record in wanted.tasks.items():
        if record.material and name in stored.tasks and (old := stored.tasks[name].material):
            sources.append((old, record.material))
    for old, new in sources:
        if old.digest != new.digest and (old.count or stored.seed == wanted.seed):
            yield from _item_differences(old, new)
    for task in experiment.tasks:
        if task.name in stored.tasks:
            yield from _task_differences(task, stored.tasks[task.name], wanted.tasks[task.name])


def _lost_judges(run: RunReader, experiment: Experiment) -> Iterator[str]:
    """A forgotten --judge would leave ungraded what the judges had graded."""
    for label, panel in run.manifest().panels.items():
        is_unjudged = label in experiment.entrants and label not in experiment.manifest.panels
        if is_unjudged and any(run.has_verdicts(label, task.name) for task in experiment.tasks):
            yield f"{label} was graded by {', '.join(panel)}, and now has no --judge"


def _item_differences(old: ItemsRecord, new: ItemsRecord) -> Iterator[str]:
    if old.source == new.source and old.settings != new.settings:
        yield from differences("the setting", old.settings, new.settings)
        return
    now = "whose content has changed" if old.source == new.source else f"and are now {new.source}"
    counts = f" ({old.count} items then, {new.count} now)" if old.count and new.count else ""
    yield f"the items were {old.source}, {now}{counts}"


def _task_differences(task: Task, before: TaskRecord, now: TaskRecord) -> Iterator[str]:
    if bool(before.outline) != bool(now.outline):
        yield f"{task.name} was {'your own task' if before.outline else 'a task of Arena'}"
        return
    if before.outline and now.outline:
        was, wanted = ({"conditions": each.conditions} for each in (before.outline, now.outline))
        yield from differences(f"{task.name}: the list of", was, wanted)
    if before.adversary != now.adversary:
        then, given = (each.adversary or "not set" for each in (before, now))
        yield f"{task.name}: --adversary was {then} and is now {given}"
    settings = task.settings.completed(before.settings)
    yield from differences(f"{task.name}: the setting", settings, now.settings)
    # A prompt that a later release added was not used.
    yield from differences(f"{task.name}: the prompt", now.prompts | before.prompts, now.prompts)
    if obstacle := _why_it_cannot_grow(task, before, now):
        yield obstacle
