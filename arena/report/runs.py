"""The runs of a report, with every agent under a name of its own."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from arena.redaction import Redactor
from arena.report.parts import NamedAgent
from arena.results.scoreboard import Scoreboard
from arena.store.manifest import Manifest
from graphs.seeding import digest
from scoring.stats.estimates import Score
from tasks.catalog import DEFAULT_TASK
from tasks.errors import InputError
from tasks.parts.prompts import take_prompts
from tasks.parts.report import ACROSS
from tasks.task import Task

_PLAIN_QUERY = r"\?(?:[\w-]+=(?:\$\{\w+\}|\{\{session\}\}|true|false)&?)+(?!\S)"
_URL_SECRETS = re.compile(rf"(\w://)(?:[^/\s]*@)?([^\s?]*(?:{_PLAIN_QUERY})?)(?:\?\S*)?")


def without_secrets(text: str) -> str:
    """A run should hold no secret, but a report gets shared, so it is checked again."""
    return _URL_SECRETS.sub(r"\1\2", Redactor().text(text))


@dataclass(frozen=True)
class NamedRun:
    name: str
    board: Scoreboard
    agents: dict[str, NamedAgent]
    """By label, with judges and groups."""


@dataclass(frozen=True)
class ScoredAgent:
    """One agent's part in a task or a suite."""

    run: NamedRun
    label: str
    scores: dict[str, Score]

    @property
    def agent(self) -> NamedAgent:
        return self.run.agents[self.label]


def name_runs(boards: Sequence[Scoreboard]) -> list[NamedRun]:
    """Name each run by the shortest unique end of its path, since the rest may be private."""
    paths = [board.folder.resolve().parts for board in boards]
    depths = range(1, max(map(len, paths)) + 1)
    depth = next(n for n in depths if len({path[-n:] for path in paths}) == len(paths))
    labels = [
        dict.fromkeys([*board.manifest.agents, *(a for t in board.tables().values() for a in t)])
        for board in boards
    ]
    uses = Counter(without_secrets(label) for each in labels for label in each)
    runs, taken = [], set()
    for board, path, own in zip(boards, paths, labels, strict=True):
        run, agents = "/".join(path[-depth:]), {}
        for label in own:
            name = without_secrets(label)
            name = f"{run}:{name}" if uses[name] > 1 else name
            while name in taken:
                name += "'"
            taken.add(name)
            agents[label] = NamedAgent(name, board.is_simulated(label))
        runs.append(NamedRun(run, board, agents))
    return runs


def subjects_of(runs: Sequence[NamedRun]) -> list[NamedAgent]:
    """The agents under test."""
    return [run.agents[label] for run in runs for label in run.board.manifest.subjects()]


def tasks_of(runs: Sequence[NamedRun]) -> dict[str, Task]:
    """In the order shown."""
    tasks = {name: task for run in runs for name, task in run.board.tasks.items()}
    order = sorted(tasks, key=lambda name: (name != DEFAULT_TASK, not tasks[name].listed))
    return {name: tasks[name] for name in order}


def entries(runs: Sequence[NamedRun], table: str) -> dict[str, ScoredAgent]:
    """Of a task or a suite, by name. Real agents come first."""
    found = [
        ScoredAgent(run, label, scores)
        for run in runs
        for label, scores in run.board.tables().get(table, {}).items()
        if label != ACROSS or table in run.board.scores
    ]
    return {each.agent.name: each for each in sorted(found, key=lambda e: e.agent.simulated)}


def differences(runs: Sequence[NamedRun]) -> Iterator[str]:
    """What keeps the scores of merged runs from being like for like."""
    for task in tasks_of(runs):
        setups = {r.name: _setup(task, r.board.manifest) for r in runs if task in r.board.scores}
        unlike = []
        for aspect in dict.fromkeys(aspect for setup in setups.values() for aspect in setup):
            values = {name: setup.get(aspect, "not set") for name, setup in setups.items()}
            if len(set(map(str, values.values()))) > 1:
                listed = ", ".join(f"{value} in {name}" for name, value in values.items())
                unlike.append(f"{aspect}: {listed}")
        prompts = [r.board.manifest.tasks[task].prompts for r in runs if r.name in setups]
        if any(one.get(name, text) != text for one in prompts for name, text in prompts[0].items()):
            unlike.append("the prompts")
        if unlike:
            yield f"The runs differ in {task}, so its scores are not like for like. " + (
                without_secrets(f"They differ in {'; '.join(unlike)}.")
            )


def _setup(name: str, manifest: Manifest) -> dict[str, Any]:
    record, task = manifest.tasks[name], manifest.task(name)
    items = record.material or manifest.items
    judges = {manifest.agents[j].spec for a in record.agents for j in manifest.panels.get(a, ())}
    readers = {manifest.agents[r].spec for a in record.agents if (r := manifest.readers.get(a))}
    settings = task.settings.completed(record.settings)
    # Settings may make the agents depend on each other. Some stored ones cannot be read back.
    with suppress(ValidationError, InputError):
        task = task.for_settings(task.settings.model_validate(settings))
    replaced = take_prompts(task.settings, settings)
    return {
        "prompts": f"fingerprint {digest(replaced)[:8]}" if replaced else "Arena's",
        "items": f"fingerprint {items.digest[:8]}",
        "number of items": record.items,
        "seed": manifest.seed,
        "code": f"fingerprint {record.outline.version[:8]}" if record.outline else "Arena's",
        "repeats": record.repeats,
        "judges": " and ".join(sorted(judges)) or "none",
        "reader": " and ".join(sorted(readers)) or "none",
        "agents": " and ".join(sorted(record.agents)) if task.needs.joint_because else "none",
        **items.settings,
        "adversary": manifest.agents[record.adversary].spec if record.adversary else "none",
        **settings,
    }
