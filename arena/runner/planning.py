"""What a task plans its episodes from, in a folder that may hold more than this command asks."""

from collections import defaultdict
from collections.abc import Callable

from arena.runner.experiment import Experiment
from arena.store.reading import RunReader
from tasks.parts.planning import Setup
from tasks.pilot import TASK as PILOT
from tasks.task import Task


def scope(task: str, experiment: Experiment, run: RunReader) -> Callable[[str, str, int], bool]:
    """Gives whether this command asks for the episode of an agent, item and repeat."""
    left_out = set(run.manifest().agents) - set(experiment.entrants)
    items, repeats = experiment.sources.of(task).ids(), experiment.options.repeats
    return lambda agent, item, repeat: agent not in left_out and item in items and repeat < repeats


def set_up(
    task: Task, experiment: Experiment, run: RunReader | None, *, ahead: bool = False
) -> Setup:
    """Without `run`, the tasks that this one needs have no results."""
    results = {}
    if run and (task.needs.tasks or task.needs.own_results):
        for need in (*task.needs.tasks, *[task.name] * task.needs.own_results):
            asked_for = scope(need, experiment, run)
            ended = run.transitions(task=need, ended=True)
            results[need] = [
                t for t in ended if need == PILOT.name or asked_for(t.agent, t.item, t.repeat)
            ]
    planned = defaultdict(set)
    for episode in run.episodes(task=task.name) if run and task.needs.own_results else ():
        planned[episode.plan.agent].add(episode.plan.item.id)
    items, settings = experiment.sources.of(task.name), experiment.settings[task.name]
    return Setup(
        task=task.name,
        agents=experiment.manifest.tasks[task.name].agents,
        items=items.items,
        keyless=items.keyless_share(),
        seed=experiment.options.seed,
        repeats=experiment.manifest.tasks[task.name].repeats,
        settings=settings,
        conditions=task.conditions,
        results=results,
        planned=planned,
        stored=lambda name: (each.plan for each in run.episodes(task=name)) if run else (),
        simulated={label for label, each in experiment.entrants.items() if each.record.simulated},
        ahead=ahead,
        always_judged=task.needs_judge(items.items, settings),
        capabilities={label: each.capabilities for label, each in experiment.entrants.items()},
        panels=defaultdict(list, experiment.manifest.panels),
    )
