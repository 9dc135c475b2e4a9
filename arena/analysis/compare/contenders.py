"""Load the agents of stored runs in a form that can be scored on any part of their items."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from arena.analysis.compare.choosing import choose_agents
from arena.results.scoreboard import lost_items, members_in, profile_of, score_agent
from arena.store.manifest import TaskRecord
from arena.store.reading import RunReader
from graphs.records import GROUP, INNER, PARTICIPANT, Item, Transition
from graphs.seeding import digest
from scoring.profile import Profile
from scoring.stats.estimates import Score
from tasks.errors import InputError
from tasks.grading import family_of
from tasks.task import Task

_BILLIONS = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])")


@dataclass
class Contender:
    label: str
    name: str
    """The label, with the folder where that is needed to tell it apart."""
    folder: Path
    simulated: bool
    unfinished: int
    """Episodes that failed or have not run."""
    tasks: Mapping[str, Task]
    transitions: dict[str, list[Transition]]
    """By task. Each names its item by content, so that other runs' items can be matched."""
    lost: Mapping[str, Sequence[Transition]]
    """By task, as `lost_items` gives them."""
    settings: Mapping[str, Any]
    traits: dict[str, Any]
    """Its size, family and cost, or `None` where that is unknown."""
    _scored: dict[tuple[str, frozenset[str]], dict[str, Score]] = field(default_factory=dict)

    @cached_property
    def items(self) -> dict[str, frozenset[str]]:
        """By task."""
        return {task: frozenset(t.item for t in each) for task, each in self.transitions.items()}

    @cached_property
    def whole_profile(self) -> Profile:
        return self.profile({})

    def scores(self, task: str, items: frozenset[str] | None = None) -> dict[str, Score]:
        items = items or self.items[task]
        if (task, items) not in self._scored:
            chosen = [t for t in self.transitions[task] if t.item in items]
            self._scored[task, items] = score_agent(
                self.tasks[task], chosen, self.label, self.lost[task]
            )
        return self._scored[task, items]

    @property
    def is_group(self) -> bool:
        return self.label == GROUP and any(task.report.members for task in self.tasks.values())

    @property
    def is_people(self) -> bool:
        return any(PARTICIPANT in each[0].factors for each in self.transitions.values())

    def profile(self, items: Mapping[str, frozenset[str] | None]) -> Profile:
        scores = {task: self.scores(task, items.get(task)) for task in self.transitions}
        return profile_of(scores, self.tasks)


def load_contenders(folders: Sequence[Path], wanted: Sequence[str]) -> list[Contender]:
    chosen = choose_agents(folders, wanted, _load)
    if len(chosen) < 2:
        raise InputError(
            f"A comparison needs two agents with scores, and there are {len(chosen)}. "
            "Give another run's folder, or run another --agent with the same --out."
        )
    return chosen


def _load(folder: Path) -> Iterator[Contender]:
    with RunReader.open(folder) as run:
        manifest = run.manifest()
        by_agent: dict[str, dict[str, list[Transition]]] = {}
        unfinished: Counter[str] = Counter()
        inner: list[Transition] = []
        lost: dict[tuple[str, str], list[Transition]] = {}
        for task, agent in run.groups():
            episodes = list(run.episodes(task=task, agent=agent))
            # A failed call is a missing reply. To leave its episode out would reward failing.
            content = {
                e.id: content_of(e.plan.item) for e in episodes if e.state in ("done", "error")
            }
            if agent not in manifest.people():
                unfinished[agent] += sum(episode.state != "done" for episode in episodes)
            stored = list(run.transitions(task=task, agent=agent, inner=True))
            named = [replace(t, item=content[t.episode]) for t in stored if t.episode in content]
            inner += [t for t in named if t.role == INNER]
            named = [t for t in named if t.role != INNER]
            if named and manifest.task(task).listed:
                lost[task, agent] = lost_items(run, manifest.task(task), stored)
                for each in (agent, *members_in(manifest.task(task), named)):
                    by_agent.setdefault(each, {})[task] = named
    for agent, transitions in by_agent.items():
        record = manifest.agents.get(agent)
        model = record.spec.partition("@")[0].lower() if record else agent
        yield Contender(
            label=agent,
            name=agent,
            folder=folder,
            simulated=any(manifest.is_simulated(agent, task) for task in transitions),
            unfinished=unfinished[agent],
            tasks={task: manifest.task(task) for task in transitions},
            transitions=transitions,
            lost={task: lost.get((task, agent), ()) for task in transitions},
            settings={
                task: _settings(manifest.task(task), manifest.tasks[task]) for task in transitions
            },
            traits={
                "size": (record and record.size) or _size(model),
                "family": (record and record.family)
                or (model if ".py:" in model else family_of(model)),
                "cost": _cost(agent, transitions, inner),
            },
        )


def _settings(task: Task, record: TaskRecord) -> dict[str, Any]:
    """With those that a later release added, and with the company where that matters."""
    company = {"agents": sorted(record.agents)} if task.report.members else {}
    return task.settings.completed(record.settings) | company | {"adversary": record.adversary}


def content_of(item: Item) -> str:
    """Whatever its id, and in whatever order its options were shown."""
    key = item.key if item.answer_index is None else item.options[item.answer_index]
    return digest(item.question, sorted(item.options), key)


def _size(model: str) -> float | None:
    found = _BILLIONS.search(model)
    return float(found[1]) / (1 if found[2] == "b" else 1000) if found else None


def _cost(
    agent: str, transitions: Mapping[str, Sequence[Transition]], inner: Sequence[Transition]
) -> float | None:
    """Dollars for an episode, if every reply's cost is known."""
    own = [t for each in transitions.values() for t in each if t.actor == agent]
    episodes = {t.episode for t in own}
    steps = [t for t in inner if t.episode in episodes and agent in (t.actor, t.agent)]
    # Where a fallback answered, or a question was declined, the agent's own reply was no call.
    costs = [t.usage.get("cost") for t in (*own, *steps) if t.seconds is not None]
    if not costs or None in costs:
        return None
    return sum(filter(None, costs)) / len(episodes)
