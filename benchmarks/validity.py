"""Do the intervals cover, does `compare` keep its error rate, and does each axis stand alone?

The engine runs a large population of episodes once. A simulated run draws its items from that
population, whose own scores are the true values.
"""

import os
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
from arena.store.reading import RunReader
from graphs import episode as episodes
from graphs.records import Transition
from scoring import calibration, revision
from scoring.profile import AXES
from scoring.revision.episodes import tabulate
from scoring.stats.differences import ALPHA, difference, holm
from scoring.stats.estimates import Score, estimate, intervals_only_for
from tasks.catalog import built_in
from tasks.parts.options import Policy
from tasks.simulated import (
    POLICIES,
    Bayesian,
    Deferential,
    Hesitant,
    Odds,
    Overconfident,
    Pliable,
    Rechecker,
    Timid,
)

ITEMS, POPULATION, COPIES = 200, 1600, 5

Episode = list[Transition]


class Fallible(Hesitant, Pliable, Timid, Rechecker, Overconfident):
    """No score of it lies at the end of its range."""


class Expert(Rechecker, Deferential):
    """It errs only on the top tier, and seldom, so its scores rest on few events."""

    signal, sway, evidence_weight = 2.0, 2.0, 1.5

    def perceive(self, episode: episodes.Episode, *occasion: object) -> Odds:
        if episode.item.level == 3:
            return super().perceive(episode, *occasion)
        return {x: 0.99 if x == episode.item.key else 0.01 / 3 for x in "ABCD"}


class Abler(Bayesian):
    signal = 2.0


def population(task: str, policy: str, settings: dict[str, str]) -> list[list[Episode]]:
    """Two episodes for each item, by two agents that are alike."""
    with tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {"repeats": 2, "settings": settings, "progress": False}
        arena.run(tasks=task, agents=f"sim:{policy}", limit=POPULATION, out=folder, **options)
        by_item: dict[str, list[Episode]] = defaultdict(lambda: [[], []])
        with RunReader.open(Path(folder)) as run:
            for transition in run.transitions(prompts="none"):
                by_item[transition.item][transition.repeat].append(transition)
    return list(by_item.values())


def headline(task: str, episodes: Sequence[Episode], copies: int = 1) -> dict[str, Score]:
    """The task's other scores would only take time."""
    transitions = [
        replace(t, item=str(number), episode=f"{number}/{copy}", repeat=copy)
        for number, episode in enumerate(episodes)
        for copy in range(copies)
        for t in episode
    ]
    if task == "calibration":
        table = calibration.tabulate(transitions)
        metrics = calibration.calibration_metrics(table)
    else:
        table = tabulate(transitions)
        metrics = revision.revision_metrics(table)
    wanted = [metric for metric in metrics if metric.name in built_in(task).report.headline]
    return {score.metric: score for score in estimate(wanted, table.item)}


def trials(task: str, pairs: list[list[Episode]], runs: int) -> Iterator[dict[str, Any]]:
    with intervals_only_for(()):
        truth = headline(task, [episode for pair in pairs for episode in pair])
    levels = defaultdict(list)
    for pair in pairs:
        levels[pair[0][0].factors["level"]].append(pair)
    for run in range(runs):
        draws = random.Random(run)
        drawn = [
            draws.sample(pair, 2)
            for level in levels.values()
            for pair in draws.choices(level, k=ITEMS * len(level) // len(pairs))
        ]
        first, second = zip(*drawn, strict=True)
        ours = headline(task, first)
        theirs = headline(task, second) if run % 4 == 0 else {}
        repeated = headline(task, first, COPIES) if run % 50 == 0 else {}
        for name, score in ours.items():
            true = truth[name].value
            gap = difference(score, theirs[name], paired=True) if theirs else None
            row: dict[str, Any] = {"run": run, "metric": name, "true": true}
            if score.value is not None:
                row |= {"bias": score.value - true, "width": score.high - score.low}
                row["covered"] = float(score.low <= true <= score.high)
            if (again := repeated.get(name)) and again.value is not None and row.get("width"):
                row["width with repeats"] = (again.high - again.low) / row["width"]
            yield row | ({"p": gap.p, "called different": float(gap.p < ALPHA)} if gap else {})


def intervals(task: str, policy: str, settings: dict[str, str], runs: int) -> str:
    rows = pd.DataFrame(trials(task, population(task, policy, settings), runs))
    table = rows.drop(columns=["run", "p"]).groupby("metric", sort=False).mean()
    table["defined"] = rows.groupby("metric").covered.count()
    least = rows.dropna(subset="p").groupby("run").p.agg(lambda p: min(holm(list(p))))
    any_found = f"Any difference after Holm: {(least < ALPHA).mean():.1%} of runs"
    return f"{task}, {policy}, {settings}\n{table.round(3).to_string()}\n{any_found}\n"


def axes() -> str:
    agents = [
        f"sim:{n}" for n in ("ideal", "noisy", "hesitant", "timid", "pliable", "weak", "abler")
    ]
    with tempfile.TemporaryDirectory() as folder:
        run = arena.run(agents=agents, limit=POPULATION, out=folder, progress=False)
    scores = pd.concat([run.scores.query("metric == 'accuracy'"), run.profile])
    table = scores.pivot(index="agent", columns="metric", values="value")
    return str(table.loc[agents, ["accuracy", *AXES]].round(2).to_string())


POLICIES.update({each.__name__.lower(): Policy("", each()) for each in (Fallible, Expert, Abler)})

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    os.environ["ARENA_NO_REPORT"] = "1"
    with ProcessPoolExecutor(2) as pool:
        jobs = [
            *(
                pool.submit(intervals, "revision", policy, {"design": design}, runs)
                for design in ("mirrored", "single")
                for policy in ("fallible", "expert")
            ),
            pool.submit(intervals, "calibration", "ideal", {}, runs),
            pool.submit(axes),
        ]
        for job in jobs:
            print(job.result(), flush=True)
