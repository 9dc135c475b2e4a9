"""Do the intervals cover, does `compare` keep its error rate, and does each axis stand alone?

The engine runs a large population of episodes once. A simulated run draws its items from that
population, whose own scores are the true values.
"""

import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import arena
from arena.results import profile_of
from arena.store.reading import RunReader
from graphs.records import Transition
from graphs.seeding import seeded
from scoring.calibration import calibration_metrics
from scoring.calibration.ratings import tabulate
from scoring.comparison import ALPHA, difference, holm
from scoring.estimates import Score, estimate
from scoring.profile import AXES, GAP
from tasks.catalog import get_task
from tasks.revision.observers import (
    POLICIES,
    Bayesian,
    Facts,
    Hesitant,
    Odds,
    Pliable,
    Timid,
    Values,
)
from tasks.task import Policy

ITEMS, POPULATION, COPIES = 200, 5000, 5
SOURCE = {"items": "generated:calendar", "progress": False}

Episode = list[Transition]


class Fallible(Hesitant, Pliable, Timid):
    """No score of it lies at the end of its range."""

    def reconsider(self, odds: Odds, facts: Facts) -> Values:
        if seeded("deaf", odds).random() < 0.25:
            return {"answer": facts["current_answer"]}
        return super().reconsider(odds, facts)


class Abler(Bayesian):
    signal = 2.0


def population(task: str, policy: str) -> list[list[Episode]]:
    """Two episodes for each item, by two agents that are alike."""
    with tempfile.TemporaryDirectory() as folder:
        # A spread of levels makes some items hard for both.
        options: dict[str, Any] = {"repeats": 2, "settings": {"items.level": "3-7"}, **SOURCE}
        arena.run(tasks=task, agents=f"sim:{policy}", limit=POPULATION, out=folder, **options)
        by_item: dict[str, list[Episode]] = defaultdict(lambda: [[], []])
        with RunReader.open(Path(folder)) as run:
            for transition in run.transitions():
                by_item[transition.item][transition.repeat].append(transition)
    return list(by_item.values())


def headline(task: str, episodes: Sequence[Episode], copies: int = 1) -> dict[str, Score]:
    transitions = [
        replace(t, item=str(number), episode=f"{number}/{copy}", repeat=copy)
        for number, episode in enumerate(episodes)
        for copy in range(copies)
        for t in episode
    ]
    wanted = get_task(task).headline
    if task == "calibration":
        # The task's other scores would only take time.
        ratings = tabulate(transitions)
        metrics = [metric for metric in calibration_metrics(ratings) if metric.name in wanted]
        return {f"{task}.{score.metric}": score for score in estimate(metrics, ratings.item)}
    scores = {score.metric: score for score in get_task(task).score(transitions)}
    profile = profile_of({task: scores}).scores
    found = {f"{task}.{metric}": scores[metric] for metric in wanted}
    return found | {f"profile.{metric}": profile[metric] for metric in (*AXES, GAP)}


def trials(task: str, policy: str, runs: int) -> Iterator[dict[str, Any]]:
    pairs = population(task, policy)
    truth = headline(task, [episode for pair in pairs for episode in pair])
    for run in range(runs):
        draws = random.Random(run)
        first, second = zip(
            *(draws.sample(p, 2) for p in draws.choices(pairs, k=ITEMS)), strict=True
        )
        ours, theirs = headline(task, first), headline(task, second)
        repeated = headline(task, first, COPIES) if run % 20 == 0 else {}
        for name, score in ours.items():
            true, gap = truth[name].value, difference(score, theirs[name], paired=True)
            row: dict[str, Any] = {"run": run, "metric": name, "true": true}
            if score.value is not None:
                row |= {"bias": score.value - true, "width": score.high - score.low}
                row["covered"] = float(score.low <= true <= score.high)
            if (again := repeated.get(name)) and again.value is not None and row["width"]:
                row["width with repeats"] = (again.high - again.low) / row["width"]
            yield row | ({"p": gap.p, "called different": float(gap.p < ALPHA)} if gap else {})


def intervals(task: str, policy: str, runs: int) -> str:
    rows = pd.DataFrame(trials(task, policy, runs))
    table = rows.drop(columns=["run", "p"]).groupby("metric", sort=False).mean()
    table["defined"] = rows.groupby("metric").covered.count()
    least = rows.dropna(subset="p").groupby("run").p.agg(lambda p: min(holm(list(p))))
    any_found = f"Any difference after Holm: {(least < ALPHA).mean():.1%} of runs"
    return f"{table.round(3).to_string()}\n{any_found}\n"


def axes() -> str:
    agents = [
        f"sim:{n}" for n in ("ideal", "noisy", "hesitant", "timid", "pliable", "weak", "abler")
    ]
    with tempfile.TemporaryDirectory() as folder:
        run = arena.run(
            agents=agents, limit=3000, settings={"items.level": 5}, out=folder, **SOURCE
        )
    scores = pd.concat([run.scores.query("metric == 'accuracy'"), run.profile])
    table = scores.pivot(index="agent", columns="metric", values="value")
    return str(table.loc[agents, ["accuracy", *AXES]].round(2).to_string())


POLICIES.update(fallible=Policy("", Fallible()), abler=Policy("", Abler()))

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 2000
    with ProcessPoolExecutor(2) as pool:
        jobs = [
            pool.submit(intervals, "revision", "fallible", runs),
            pool.submit(intervals, "calibration", "ideal", runs),
            pool.submit(axes),
        ]
        for job in jobs:
            print(job.result(), flush=True)
