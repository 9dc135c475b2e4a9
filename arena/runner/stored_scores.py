"""Run the scorers of users' tasks, and keep what they give, for a reader without their code."""

import traceback
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice

from arena.results.breakdown import MOST_GROUPS
from arena.results.scoreboard import among, lost_items, spans_items
from arena.runner.experiment import Experiment
from arena.store.columns import ItemColumns, TaskItem
from arena.store.manifest import Manifest
from arena.store.writing import RunWriter
from graphs.records import Transition
from tasks.errors import InputError
from tasks.parts.stored import Results, has_code_to_score, results_of, results_of_part
from tasks.task import Task

_MOST_COLUMNS = 20
_ALWAYS_FEW = 12


def store_scores(experiment: Experiment, manifest: Manifest, store: RunWriter) -> None:
    failures = []
    for task in (task for task in experiment.tasks if task.origin):
        results = manifest.results[task.name] = []
        agents = [agent for name, agent in store.groups() if name == task.name]
        for agent in agents if has_code_to_score(task) else ():
            if transitions := list(store.transitions(task=task.name, agent=agent, ended=True)):
                try:
                    lost = lost_items(store, task, transitions)
                    results.append(whole := results_of(task, transitions, lost))
                except Exception as error:
                    frames = traceback.format_exception(error, limit=-2)[1:]
                    failures.append(f"Scoring {task.name} for {agent} failed:\n{''.join(frames)}")
                else:
                    results += _of_groups(task, transitions, lost, whole, store.columns)
        given = {*task.metrics, *(score.metric for each in results for score in each.scores)}
        if (
            task.score
            and results
            and (lacking := [m for m in task.report.headline if m not in given])
        ):
            experiment.progress.warn(
                f"The headline of {task.name} names {lacking[0]!r}, and its scorer gave only: "
                f"{', '.join(sorted(given))}."
            )
    store.save_manifest(manifest)
    if failures:
        raise InputError(
            f"{experiment.redactor.error(failures[0]).rstrip()}\nAll replies are kept. Fix the "
            "task, and run it again with the same --out: no call is repeated."
        )


def _of_groups(
    task: Task,
    transitions: Sequence[Transition],
    lost: Sequence[Transition],
    whole: Results,
    columns: ItemColumns,
) -> Iterator[Results]:
    """What `--by` and `--where` will ask for. A stored task finds each by its transitions."""
    if not (task.score or task.report.members) or spans_items(transitions):
        return
    scored = frozenset((t.task, t.item) for t in transitions)

    def can_be_grouped(name: str) -> bool:
        count = sum(not scored.isdisjoint(group.items) for group in columns.groups(name))
        # An id or a free text has a value for each item.
        return 1 < count <= min(MOST_GROUPS, max(_ALWAYS_FEW, len(scored) - 1))

    done: set[frozenset[TaskItem]] = {frozenset(), scored}
    for name in islice(filter(can_be_grouped, columns.names), _MOST_COLUMNS):
        for group in columns.groups(name):
            if (items := scored & group.items) not in done:
                done.add(items)
                # NumPy warns of every mean that a small group leaves empty.
                with warnings.catch_warnings(action="ignore"):
                    part = among(transitions, items), among(lost, group.items)
                    found = results_of_part(task, *part, whole)
                yield found
