"""The tables of the scores page, and the words that explain each metric."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from arena.results.filters import Filter
from arena.results.summary import blind_baseline
from arena.store.manifest import Manifest
from arena.viewer.worker import AgentScores, RunScores
from graphs.records import FAILURES, GROUP
from scoring.profile import AXES, GAP, PROFILE
from scoring.stats.estimates import NOT_IN_THE_PAPER, Score
from tasks.catalog import summaries_of
from tasks.definitions import definition
from tasks.parts.report import ACROSS, Report
from tasks.task import Task


@dataclass(frozen=True)
class ScoreTable:
    name: str
    title: str
    about: str
    agents: Mapping[str, AgentScores]
    meanings: Mapping[str, str]
    """Of its headline metrics."""
    is_task: bool = True
    report: Report = field(default_factory=Report)
    sources: Mapping[str, tuple["ScoreTable", str]] = field(default_factory=dict)
    """For a metric that repeats a task's score, that task's table and metric."""

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(m for each in self.agents.values() for m in each.scores))

    @property
    def headline(self) -> list[str]:
        """With any kind of failure that occurred."""
        known = self.metrics
        failures = [f"{status}_replies" for status in FAILURES]
        return [m for m in self.meanings if m in known] + [
            metric
            for metric in failures
            if any(metric in a.scores and a.scores[metric].value for a in self.agents.values())
        ]

    def definition(self, metric: str) -> str | None:
        return definition(self.name, metric)

    def direction(self, metric: str) -> str | None:
        """Unless higher is better, or the task does not say."""
        best = self.report.best(metric)
        if best is None or best == math.inf:
            return None
        return "lower is better" if best == -math.inf else f"best at {best:g}"

    def blind(self, metric: str, score: Score) -> float | None:
        return None if score.value is None else blind_baseline(self.report, metric, [score])

    def link(self, agent: str, metric: str) -> str:
        """To the episodes that are marked, if any are."""
        table, original = self.sources.get(metric, (None, metric))
        if table and agent in table.agents and original in table.agents[agent].scores:
            return table.link(agent, original)
        support = self.agents[agent].supports.get(metric)
        wanted = Filter(
            task=self.name if self.is_task else None,
            summary=None if self.is_task else self.name,
            agent=None if agent == ACROSS else agent,
            metric=metric,
            marked="yes" if support and support.marked_rows() else None,
        )
        return f"/episodes{wanted.query()}"


def tables_of(scores: RunScores, manifest: Manifest) -> Iterator[ScoreTable]:
    tasks = {name: manifest.task(name) for name in scores.tables if name in manifest.tasks}
    summaries = summaries_of(tasks.values())
    for name, agents in scores.tables.items():
        if name in tasks:
            yield from _of_task(tasks[name], agents)
        elif name == PROFILE:
            about = (
                "Across the tasks, rescaled from 0 (baseline) to 1 (ideal), so it differs from "
                "a task's own score of the same name."
            )
            yield ScoreTable(name, name, about, agents, dict.fromkeys([*AXES, GAP], ""), False)
        elif summary := summaries.get(name):
            about = "Across the suite's tasks."
            sources = {
                metric: (next(_of_task(tasks[task], scores.tables[task])), original)
                for metric, (task, original) in summary.sources.items()
                if task in tasks
            }
            yield ScoreTable(name, name, about, agents, summary.headline, False, sources=sources)


def links_behind_axis(tables: Iterable[ScoreTable], agent: str, axis: str) -> dict[str, str]:
    """By name, the tasks' own scores that an axis of the profile is made of."""
    return {
        f"{table.name}.{metric}": table.link(agent, metric)
        for table in tables
        if agent in table.agents
        for part in table.report.profile
        if part.axis == axis
        for metric in part.metrics
        if metric in table.agents[agent].scores
    }


def _of_task(task: Task, agents: Mapping[str, AgentScores]) -> Iterator[ScoreTable]:
    name, report = task.name, task.report
    own = {agent: each for agent, each in agents.items() if agent == GROUP or not report.members}
    added = {metric: f"{words} ({NOT_IN_THE_PAPER})" for metric, words in report.additions.items()}
    meanings = {**report.headline, **report.also_shown, **added}
    yield ScoreTable(name, name, task.summary, own, meanings, report=report)
    if report.members and (members := {a: each for a, each in agents.items() if a != GROUP}):
        title, about = f"{name}: its members", "Each agent's part in the group."
        yield ScoreTable(name, title, about, members, report.members.headline, report=report)
