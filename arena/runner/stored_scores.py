"""Run the scorers of users' tasks, and keep what they give, for a reader without their code."""

import traceback

from arena.results.scoreboard import lost_items
from arena.runner.experiment import Experiment
from arena.store.manifest import Manifest
from arena.store.writing import RunWriter
from tasks.errors import InputError
from tasks.parts.stored import has_code_to_score, results_of


def store_scores(experiment: Experiment, manifest: Manifest, store: RunWriter) -> None:
    failures = []
    for task in (task for task in experiment.tasks if task.origin):
        results = manifest.results[task.name] = []
        agents = [agent for name, agent in store.groups() if name == task.name]
        for agent in agents if has_code_to_score(task) else ():
            if transitions := list(store.transitions(task=task.name, agent=agent, ended=True)):
                try:
                    results.append(
                        results_of(task, transitions, lost_items(store, task, transitions))
                    )
                except Exception as error:
                    frames = traceback.format_exception(error, limit=-2)[1:]
                    failures.append(f"Scoring {task.name} for {agent} failed:\n{''.join(frames)}")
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
