"""Score people's episodes as their task declares, with intervals over participants."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from graphs.records import Transition
from scoring.counts import count_failures, count_grades
from scoring.stats.estimates import Score, combine, with_note
from scoring.stats.participants import over_participants
from tasks.parts.people import People
from tasks.task import Task

Declared = TypeVar("Declared")


def score_people(task: Task, transitions: Sequence[Transition]) -> dict[str, Score]:
    people = task.people if isinstance(task.people, People) else People(instructions="")
    scorer = partial(_over_items, task, people)
    return over_participants(scorer, transitions, partial(_declared, people.ranges))


def _over_items(task: Task, people: People, transitions: Sequence[Transition]) -> dict[str, Score]:
    scorers = (people.score or task.scores, count_grades, count_failures)
    scores = {score.metric: score for scorer in scorers for score in scorer(transitions)}
    for metric, (one, other) in people.differences.items():
        scores[metric] = _between(scores[metric], scores[one], scores[other])
    for metric, score in scores.items():
        if reason := _declared(people.undefined, metric):
            scores[metric] = Score(metric, None, None, None, 0, reason)
        elif score.value is not None and (note := _declared(people.notes, metric)):
            scores[metric] = with_note(score, note)
    return scores


def _between(paired: Score, one: Score, other: Score) -> Score:
    n = one.n + other.n
    if one.value is None or other.value is None:
        reason = f"needs both {one.metric} and {other.metric}, which come from different people"
        return replace(paired, n=n, note=reason)
    gap = combine(paired.metric, [(1, one), (-1, other)])
    return replace(gap, n=n, note="between participants", floor=paired.floor)


def _declared(by_pattern: Mapping[str, Declared], metric: str) -> Declared | None:
    return next((each for name, each in by_pattern.items() if re.fullmatch(name, metric)), None)
