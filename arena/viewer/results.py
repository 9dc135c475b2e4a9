"""A run's scores, with the episodes behind each. This is the slow work."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from arena.results.scoreboard import Scoreboard, score_run
from arena.store.reading import Moment, RunReader, State
from graphs.records import GROUP, Transition
from scoring.stats.estimates import Score
from scoring.traces import Basis, failure_bases, grade_bases
from tasks.catalog import summaries_of
from tasks.task import Task


@dataclass(frozen=True)
class Scored:
    """One agent's results in one task, suite or profile."""

    scores: Mapping[str, Score]
    bases: Mapping[str, Basis]
    simulated: bool
    remarks: Sequence[str]


@dataclass(frozen=True)
class Scores:
    moment: Moment
    states: Counter[State]
    tables: Mapping[str, Mapping[str, Scored]]
    """By task, suite or profile, and then by agent."""


def score_with_bases(folder: Path) -> Scores:
    board = score_run(folder)
    bases: dict[tuple[str, str], Mapping[str, Basis]] = {}
    with RunReader.open(folder) as run:
        states = run.states()
        for task, owner in run.groups():
            scores = board.scores.get(task, {})
            if owner in scores:
                transitions = run.to_score(task, owner)
                for agent in scores if board.tasks[task].report.members else [owner]:
                    bases[task, agent] = _bases(
                        board.tasks[task], agent, transitions, scores[agent]
                    )
    tables = {
        name: {
            agent: Scored(
                {metric: replace(score, resamples=None) for metric, score in scores.items()},
                bases.get((name, agent), {}),
                board.is_simulated(agent),
                list(_remarks(board, name, agent)),
            )
            for agent, scores in by_agent.items()
        }
        for name, by_agent in board.tables().items()
    }
    return Scores(board.moment, states, tables)


def _bases(
    task: Task, agent: str, transitions: Sequence[Transition], scores: Mapping[str, Score]
) -> dict[str, Basis]:
    own = [t for t in transitions if agent in (t.agent, t.actor)]
    declared = task.report.tracing.bases(transitions, agent)
    found = {**failure_bases(own), **grade_bases(own), **declared}
    # A list that does not add up to the score's n would mislead, where the fallback does not.
    return {m: basis for m, basis in found.items() if m in scores and basis.n == scores[m].n}


def _remarks(board: Scoreboard, name: str, agent: str) -> Iterator[str]:
    if name in board.scores:
        task = board.tasks[name]
        describe = (
            task.report.members.describe
            if task.report.members and agent != GROUP
            else task.report.describe
        )
        yield describe(board.scores[name][agent]) if describe else "has the scores above."
        yield from board.caveats(name, agent)
    elif name in board.summaries and agent in board.manifest.agents:
        yield summaries_of(board.tasks.values())[name].describe(board.summaries[name][agent])
