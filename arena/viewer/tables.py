"""The scores page: a table for each task, suite and profile."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from arena.store.manifest import Manifest
from arena.viewer.filters import Filter
from arena.viewer.results import Scored, Scores
from graphs.records import FAILURES, GROUP
from scoring.profile import AXES, GAP, PROFILE
from tasks.catalog import summaries_of
from tasks.parts.suite_summary import ACROSS
from tasks.task import Task


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    about: str
    agents: Mapping[str, Scored]
    meanings: Mapping[str, str]
    """Of its headline metrics."""
    is_task: bool = True
    context: str | None = None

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

    def link(self, agent: str, metric: str) -> str:
        basis, score = self.agents[agent].bases.get(metric), self.agents[agent].scores[metric]
        wanted = Filter(
            task=self.name if self.is_task else None,
            summary=None if self.is_task else self.name,
            agent=None if agent == ACROSS else agent,
            metric=metric,
            marked="yes" if basis and basis.is_count and score.value else None,
        )
        return f"/episodes{wanted.query()}"


def tables_of(scores: Scores, manifest: Manifest) -> Iterator[Table]:
    tasks = {name: manifest.task(name) for name in scores.tables if name in manifest.tasks}
    summaries = summaries_of(tasks.values())
    for name, agents in scores.tables.items():
        if name in tasks:
            yield from _of_task(tasks[name], agents)
        elif name == PROFILE:
            about = "Across the tasks, from 0 (baseline) to 1 (ideal)."
            yield Table(name, name, about, agents, dict.fromkeys([*AXES, GAP], ""), False)
        elif summary := summaries.get(name):
            about = "Across the suite's tasks."
            yield Table(name, name, about, agents, summary.headline, False, summary.context)


def _of_task(task: Task, agents: Mapping[str, Scored]) -> Iterator[Table]:
    name = task.name
    own = {
        agent: each for agent, each in agents.items() if agent == GROUP or not task.report.members
    }
    ours = {
        metric: f"{meaning} (not in the paper)" for metric, meaning in task.report.additions.items()
    }
    meanings = {**task.report.headline, **task.report.also_shown, **ours}
    yield Table(name, name, task.summary, own, meanings, context=task.report.context)
    if task.report.members and (members := {a: each for a, each in agents.items() if a != GROUP}):
        about = "Each agent's part in the group."
        yield Table(name, f"{name}: its members", about, members, task.report.members.headline)
