"""Read the filters in a URL, and select the episodes that they ask for."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self
from urllib.parse import urlencode

from starlette.exceptions import HTTPException

from arena.store.reading import RunReader
from arena.terminal import safe
from arena.viewer.worker import RunScores, WorkerResults
from scoring.stats.estimates import Score
from scoring.traces import Event, Support
from tasks.errors import unknown
from tasks.parts.report import ACROSS

STATUSES = {
    "done": "done",
    "pending": "not finished",
    "error": "failed call",
    "fault": "fault in the task",
    "unreadable": "unreadable reply",
    "truncated": "truncated reply",
    "refused": "refusal",
}
_BREAKDOWN = re.compile(r".*\[(\w+)=(.*)\]")


@dataclass(frozen=True)
class Filter:
    task: str | None = None
    agent: str | None = None
    condition: str | None = None
    status: str | None = None
    event: str | None = None
    item: str | None = None
    metric: str | None = None
    summary: str | None = None
    """The profile or suite that `metric` belongs to, where no task does."""
    marked: str | None = None

    def query(self, **more: object) -> str:
        given = {name: value for name, value in (vars(self) | more).items() if value is not None}
        return f"?{urlencode(given)}" if given else ""

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


PARAMETERS = [field.name for field in fields(Filter)]


class FilterChoices:
    """The values that a run's filters can take."""

    def __init__(self, run: RunReader) -> None:
        manifest, groups = run.manifest(), run.groups()
        self.manifest = manifest
        self._built_from = manifest, run.ever_planned()
        self.tasks = list(dict.fromkeys([*(task for task, _ in groups), *manifest.tasks]))
        self.agents = list(dict.fromkeys([*manifest.subjects(), *(agent for _, agent in groups)]))
        self.simulated = {name for name, agent in manifest.agents.items() if agent.simulated}
        self.simulated |= {agent for task, agent in groups if manifest.is_simulated(agent, task)}
        self._conditions = run.conditions()

    def are_current(self, run: RunReader) -> bool:
        return self._built_from == (run.manifest(), run.ever_planned())

    def conditions(self, task: str | None = None) -> list[str]:
        """The parts first, and then the combinations of parts."""
        wholes = {whole for owner, whole in self._conditions if task in (None, owner)}
        parts = {part for whole in wholes for part in whole.split("/")}
        return [*sorted(parts), *sorted(wholes - parts)]

    def events(self, task: str | None = None) -> dict[str, Event]:
        tasks = [task] if task else self.tasks
        return {
            event.slug: event for each in tasks for event in self.manifest.tracing(each).all_events
        }

    def menus(self, wanted: Filter) -> dict[str, dict[str, str]]:
        """For each filter, the values that suit the chosen task, with their labels."""
        menus = {
            "agent": {
                name: name + " (simulated)" * (name in self.simulated) for name in self.agents
            },
            "task": {name: name for name in self.tasks},
            "condition": {name: name for name in self.conditions(wanted.task)},
            "status": dict(STATUSES),
            "event": {slug: event.name for slug, event in self.events(wanted.task).items()},
        }
        for name, menu in menus.items():
            if chosen := getattr(wanted, name):
                menu.setdefault(chosen, chosen)
        return menus


def read_query(pairs: Iterable[tuple[str, str]], known: Collection[str]) -> dict[str, str]:
    """Leaves out empty values, which a form sends too."""
    given: dict[str, str] = {}
    for name, value in pairs:
        if name not in known:
            raise HTTPException(400, str(unknown("parameter", name, known)))
        if value and given.setdefault(name, value) != value:
            raise HTTPException(400, f"The address gives {name} twice. Give it once.")
    return given


def read_filter(given: Mapping[str, str], choices: FilterChoices) -> Filter:
    values = {name: value for name, value in given.items() if name in PARAMETERS}
    for name, known in {
        "task": choices.tasks,
        "agent": choices.agents,
        "condition": choices.conditions(),
        "status": STATUSES,
        "event": choices.events(),
        "marked": ("yes", "no"),
    }.items():
        if name in values:
            values[name] = _one_of(name, values[name], known)
    wanted = Filter(**values)
    if wanted.metric and not (wanted.summary or (wanted.task and wanted.agent)):
        raise HTTPException(400, "A metric needs a task and an agent. Follow a score's link.")
    if (wanted.marked or wanted.summary) and not wanted.metric:
        raise HTTPException(400, "`marked` and `summary` need a metric. Follow a score's link.")
    return wanted


def as_stored(value: str, known: Iterable[str]) -> str | None:
    """The stored name for one from a form, in which control characters were escaped."""
    names = list(known)
    return value if value in names else next((n for n in names if safe(n) == value), None)


def _one_of(kind: str, value: str, known: Collection[str]) -> str:
    if (found := as_stored(value, known)) is None:
        raise HTTPException(400, str(unknown(kind, value, known)))
    return found


@dataclass(frozen=True)
class ScoreSource:
    score: Score
    support: Support | None
    """`None` where the task does not say. All the agent's episodes are then listed."""
    narrowed_to: str | None = None
    """What those were narrowed to, from the metric's name."""


@dataclass(frozen=True)
class EpisodeList:
    episodes: list[str]
    behind: ScoreSource | None = None
    marked: set[str] = field(default_factory=set)
    counts: dict[str | None, int] = field(default_factory=dict)
    """How many episodes each value of `marked` would select."""


def select(run: RunReader, wanted: Filter, worker: WorkerResults) -> EpisodeList:
    """With a metric, it is empty until the run has been scored."""
    found = _by_columns(run, wanted, wanted.item)
    if wanted.item and not found:
        if (item := as_stored(wanted.item, run.distinct("item"))) is None:
            raise HTTPException(404, f"No episode of this run has the item {wanted.item!r}.")
        found = _by_columns(run, wanted, item)
    if wanted.event:
        events, slug, agent = worker.events, wanted.event, wanted.agent
        kinds = {
            pairs
            for pairs in set(events.copy().values())
            if any(event == slug and agent in (None, who) for event, who in pairs)
        }
        found = [name for name in found if events.get(name) in kinds]
    if not wanted.metric:
        return EpisodeList(found)
    if (scores := worker.scores) is None:
        return EpisodeList([])
    return _behind_score(run, wanted, scores, found)


def _by_columns(run: RunReader, wanted: Filter, item: str | None) -> list[str]:
    return run.episode_ids(
        task=wanted.task,
        agent=wanted.agent,
        item=item,
        condition=wanted.condition,
        status=wanted.status,
    )


def _behind_score(
    run: RunReader, wanted: Filter, scores: RunScores, found: list[str]
) -> EpisodeList:
    table, agent = wanted.summary or wanted.task or "", wanted.agent or ACROSS
    if (scored := scores.tables.get(table, {}).get(agent)) is None:
        raise HTTPException(404, f"{agent!r} has no scores in {table!r} yet.")
    if (metric := as_stored(wanted.metric or "", scored.scores)) is None:
        raise HTTPException(404, str(unknown("metric", wanted.metric or "", scored.scores)))
    score, support = scored.scores[metric], scored.supports.get(metric)
    if wanted.marked and (support is None or support.marked is None):
        raise HTTPException(400, f"No episodes behind {metric} are marked. Leave out `marked`.")
    if support is None:
        part = _BREAKDOWN.fullmatch(metric)
        if part and wanted.task and (inside := run.with_factor(wanted.task, *part.groups())):
            narrowed = [name for name in found if name in inside]
            return EpisodeList(narrowed, ScoreSource(score, None, " is ".join(part.groups())))
        return EpisodeList(found, ScoreSource(score, None))
    inside, marked = support.episodes(), support.marked_episodes()
    found = [name for name in found if name in inside]
    lists = {
        None: found,
        "yes": [name for name in found if name in marked],
        "no": [name for name in found if name not in marked],
    }
    counts = {value: len(names) for value, names in lists.items()}
    return EpisodeList(lists[wanted.marked], ScoreSource(score, support), marked, counts)
