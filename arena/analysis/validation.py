"""Run a task's simulated agents, and check its metrics against what it declares."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from arena.options import gather_options
from arena.results.scoreboard import Scoreboard, score_run
from arena.runner.experiment import prepare
from arena.runner.progress import Progress
from arena.runner.session import run_experiment
from arena.tuning import run_on_fast_loop
from graphs.records import GROUP
from scoring.stats.estimates import Score
from scoring.stats.missing import ignoring_missing
from tasks.parts.options import Policy
from tasks.parts.planning import all_together
from tasks.task import Task

# Simulated agents do not read the question, so any items with four options will do.
_ITEMS = "generated:calendar"
_ITEM_SETTINGS = {"items.level": 5}
# A value may miss by the rounding of what is declared, plus about 3.3 standard errors.
_ROUNDING = 0.015
_INTERVALS = 1.7

Scores = Mapping[str, Mapping[str, Score]]


@dataclass(frozen=True)
class Check:
    task: str
    metric: str | None
    kind: Literal["recovery", "floor", "declaration"]
    passed: bool
    policy: str | None = None
    expected: float | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    note: str | None = None


def validate(task: Task, limit: int, seed: int, progress: Progress) -> list[Check]:
    if not task.validated:
        note = "it declares no ideal and blind policies with their expected scores"
        return [Check(task.name, None, "declaration", passed=False, note=note)]
    if task.needs.judge is True and not task.validation.judge:
        note = "it needs a judge; give it validation=arena.Validation(judge=FUNCTION)"
        return [Check(task.name, None, "declaration", passed=False, note=note)]
    policies = {name: p for name, p in task.policies.items() if p.expected or p.blind}
    # A group is made of copies of one policy.
    is_group = task.report.members or task.plan is all_together
    alone = [name for name, policy in policies.items() if is_group or policy.settings]
    runs = [[name for name in policies if name not in alone], *([name] for name in alone)]
    scores: dict[str, dict[str, Score]] = {}
    unfinished = 0
    for names in filter(None, runs):
        board = _run(task, names, limit, seed, progress)
        by_agent = board.scores.get(task.name, {})
        scores |= {n: by_agent.get(f"sim:{n}", {}) | by_agent.get(GROUP, {}) for n in names}
        unfinished += board.unfinished
    checks = list(_checks(task, policies, scores))
    if unfinished:
        note = f"{unfinished} episodes failed; run the task to see their traces"
        checks.append(Check(task.name, None, "declaration", passed=False, note=note))
    return checks


def _run(
    task: Task, policies: Sequence[str], limit: int, seed: int, progress: Progress
) -> Scoreboard:
    given = {**task.validation.settings, **task.policies[policies[0]].settings}
    settings = {f"{task.name}.{key}": value for key, value in given.items()}
    source = None if task.items.own else _ITEMS
    with tempfile.TemporaryDirectory() as folder:
        if task.validation.items:
            source = task.validation.items(Path(folder))
        if task.validation.items and task.items.own:
            limit = len(task.items.own.select(source, seed, limit).items)
        options = gather_options(
            None,
            tasks=task.given_as,
            agents=[f"sim:{name}" for name in policies],
            judges=task.validation.judge,
            items=source,
            limit=limit,
            seed=seed,
            settings=_ITEM_SETTINGS | settings if source == _ITEMS else settings,
            out=folder,
        )
        # A policy withholds on purpose, and a wider interval would let a wrong score pass.
        with ignoring_missing():
            run_on_fast_loop(run_experiment(prepare(options, progress)))
            return score_run(Path(folder))


def _checks(task: Task, policies: Mapping[str, Policy], scores: Scores) -> Iterator[Check]:
    declared = [metric for policy in policies.values() for metric in policy.expected]
    in_profile = [metric for part in task.report.profile for metric in part.metrics]
    for metric in dict.fromkeys([*task.report.all_headlines, *in_profile, *declared]):
        if metric not in declared:
            note = "no policy declares what it should get"
            yield Check(task.name, metric, "declaration", passed=False, note=note)
        for name, policy in policies.items():
            if metric in policy.expected:
                yield _recovery(
                    task, metric, name, policy.expected[metric], scores[name].get(metric)
                )
        if metric in task.report.all_headlines:
            blind = {name: scores[name].get(metric) for name in policies if policies[name].blind}
            yield from _floor(task, metric, {name: s for name, s in blind.items() if s})


def _is_within_tolerance(score: Score, target: float) -> bool:
    assert score.value is not None
    end = score.high if target > score.value else score.low
    reach = 0 if end is None else abs(end - score.value)
    return abs(target - score.value) <= _ROUNDING + _INTERVALS * reach


def _recovery(task: Task, metric: str, policy: str, expected: float, score: Score | None) -> Check:
    about = task.name, metric
    if score is None or score.value is None:
        note = score.note if score else "the task gives no such score"
        return Check(*about, "recovery", False, policy, expected, note=note)
    passed = _is_within_tolerance(score, expected) or (
        metric in task.validation.biased_upward and 0 <= score.value - expected <= score.n**-0.5
    )
    return Check(*about, "recovery", passed, policy, expected, score.value, score.low, score.high)


def _floor(task: Task, metric: str, blind: Mapping[str, Score]) -> Iterator[Check]:
    """No blind policy may do better than the floor that is shown beside the metric."""
    sign = -1 if metric in task.report.lower_is_better else 1
    values = {name: sign * s.value for name, s in blind.items() if s.value is not None}
    if not values:
        yield Check(task.name, metric, "floor", passed=True, note="no blind policy gets a value")
        return
    best = max(values, key=values.__getitem__)
    score = blind[best]
    figures = best, score.floor, score.value, score.low, score.high
    if score.floor is None:
        yield Check(task.name, metric, "floor", False, *figures, "the metric declares no floor")
    else:
        passed = values[best] <= sign * score.floor or _is_within_tolerance(score, score.floor)
        yield Check(task.name, metric, "floor", passed, *figures)
