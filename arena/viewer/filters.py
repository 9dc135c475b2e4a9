"""Read the filters in a URL, and select the episodes that they ask for."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self
from urllib.parse import urlencode

from starlette.exceptions import HTTPException

from arena.results.filters import FilterChoices, as_stored, episode_mentions, has_event, one_of
from arena.store.reading import Moment, RunReader
from arena.viewer.worker import BEGINNING, RunScores, WorkerResults
from scoring.stats.estimates import Score
from scoring.traces import Support
from tasks.errors import InputError, unknown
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
_MOST_VALUES = 50
_BREAKDOWN = re.compile(r".*\[(\w+)=(.*)\]")


@dataclass(frozen=True)
class Filter:
    task: str | None = None
    agent: str | None = None
    condition: str | None = None
    status: str | None = None
    event: str | None = None
    item: str | None = None
    text: str | None = None
    where: tuple[str, ...] = ()
    """Conditions on the item's columns."""
    metric: str | None = None
    summary: str | None = None
    """The profile or suite that `metric` belongs to, where no task does."""
    marked: str | None = None

    def query(self, **more: object) -> str:
        given = {name: value for name, value in (vars(self) | more).items() if value is not None}
        return f"?{query}" if (query := urlencode(given, doseq=True)) else ""

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


PARAMETERS = [field.name for field in fields(Filter)]


def menus(choices: FilterChoices, wanted: Filter) -> dict[str, dict[str, str]]:
    """For each filter, the values that suit the chosen task, with their labels."""
    found = {
        "agent": {
            name: name + " (simulated)" * (name in choices.simulated) for name in choices.agents
        },
        "task": {name: name for name in choices.tasks},
        "condition": {name: name for name in choices.conditions(wanted.task)},
        "status": dict(STATUSES),
        "event": {slug: event.name for slug, event in choices.events(wanted.task).items()},
    }
    for name, menu in found.items():
        if chosen := getattr(wanted, name):
            menu.setdefault(chosen, chosen)
    return found


def column_suggestions(run: RunReader) -> list[str]:
    """Conditions to offer. A column with many values is offered without one."""
    found = []
    for name in run.columns.names:
        labels = [group.label for group in run.columns.groups(name)]
        found += [f"{name}={label}" for label in (labels if len(labels) <= _MOST_VALUES else [""])]
    return found


def read_query(pairs: Iterable[tuple[str, str]], known: Collection[str]) -> dict[str, str]:
    """Leaves out empty values, which a form sends too, and `where`, which may be repeated."""
    given: dict[str, str] = {}
    for name, value in pairs:
        if name not in known:
            raise HTTPException(400, str(unknown("parameter", name, known)))
        if value and name != "where" and given.setdefault(name, value) != value:
            raise HTTPException(400, f"The address gives {name} twice. Give it once.")
    return given


def read_filter(given: Mapping[str, str], where: Iterable[str], choices: FilterChoices) -> Filter:
    try:
        values = choices.checked({name: given.get(name) for name in PARAMETERS})
        for name, known in {"status": STATUSES, "marked": ("yes", "no")}.items():
            if name in values:
                one_of(name, values[name], known)
    except InputError as error:
        raise HTTPException(400, str(error)) from error
    wanted = Filter(**values, where=tuple(filter(str.strip, where)))
    if wanted.metric and not (wanted.summary or (wanted.task and wanted.agent)):
        raise HTTPException(400, "A metric needs a task and an agent. Follow a score's link.")
    if (wanted.marked or wanted.summary) and not wanted.metric:
        raise HTTPException(400, "`marked` and `summary` need a metric. Follow a score's link.")
    return wanted


class TextSearch:
    """Keeps what the last search found, since it reads every episode and each page needs it."""

    def __init__(self) -> None:
        self._last: tuple[str, Moment, dict[str, bool]] = "", BEGINNING, {}

    def among(self, run: RunReader, episodes: list[str], text: str) -> list[str]:
        (last_text, since, known), now = self._last, run.moment()
        if text != last_text or now.added < since.added or now.superseded < since.superseded:
            known = {}
        elif now != since:
            changed = set(run.touched(since, now))
            known = {name: found for name, found in known.items() if name not in changed}
        known |= {name: episode_mentions(run, name, text) for name in episodes if name not in known}
        self._last = text, now, known
        return [name for name in episodes if known[name]]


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


def select(
    run: RunReader, wanted: Filter, worker: WorkerResults, search: TextSearch
) -> EpisodeList:
    """With a metric, it is empty until the run has been scored."""
    found = _by_columns(run, wanted, wanted.item)
    if wanted.item and not found:
        if (item := as_stored(wanted.item, run.distinct("item"))) is None:
            raise HTTPException(404, f"No episode of this run has the item {wanted.item!r}.")
        found = _by_columns(run, wanted, item)
    if wanted.event:
        events = worker.events
        kinds = {p for p in set(events.copy().values()) if has_event(p, wanted.event, wanted.agent)}
        found = [name for name in found if events.get(name) in kinds]
    if wanted.text:
        found = search.among(run, found, wanted.text)
    if not wanted.metric:
        return EpisodeList(found)
    if (scores := worker.scores) is None:
        return EpisodeList([])
    return _behind_score(run, wanted, scores, found)


def _by_columns(run: RunReader, wanted: Filter, item: str | None) -> list[str]:
    try:
        return run.episode_ids(
            task=wanted.task,
            agent=wanted.agent,
            item=item,
            condition=wanted.condition,
            status=wanted.status,
            where=wanted.where,
        )
    except InputError as error:
        raise HTTPException(400, str(error)) from error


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
