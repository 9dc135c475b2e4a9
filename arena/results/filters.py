"""Select and sort a run's episodes, alike for `arena trace` and the viewer.

The store filters by task, agent, item, column, condition and status; the index by event and text.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self
from urllib.parse import urlencode

from arena.results.index import EpisodeIndex, Measures
from arena.results.search import phrase
from arena.store.columns import natural_order
from arena.store.reading import RunReader
from arena.terminal import safe
from scoring.traces import Event
from tasks.errors import InputError, unknown

STATUSES = {
    "done": "done",
    "pending": "not finished",
    "error": "failed call",
    "fault": "fault in the task",
    "unreadable": "unreadable reply",
    "truncated": "truncated reply",
    "refused": "refusal",
    "ok": "readable reply",
}
PLANNED, LATEST = "planned", "latest"
_IN_THE_STORE = ("item", "agent", "task", "condition")
_IN_THE_INDEX = Measures._fields
SORTS = (PLANNED, LATEST, *_IN_THE_STORE, *_IN_THE_INDEX)


class NotFoundError(InputError):
    """A filter is well formed, but names what the run does not have."""


@dataclass(frozen=True)
class Filter:
    search: str | None = None
    task: str | None = None
    agent: str | None = None
    condition: str | None = None
    status: str | None = None
    event: str | None = None
    item: str | None = None
    where: tuple[str, ...] = ()
    """Conditions on the item's columns."""
    metric: str | None = None
    summary: str | None = None
    """The profile or suite that `metric` belongs to, where no task does."""
    marked: str | None = None
    sort: str | None = None
    """One of `SORTS`, after a minus sign if it is descending."""

    @property
    def sorted_by(self) -> str:
        return (self.sort or PLANNED).removeprefix("-")

    @property
    def is_descending(self) -> bool:
        return (self.sort or "").startswith("-")

    @property
    def needs_index(self) -> bool:
        return bool(self.search or self.event) or self.sorted_by in _IN_THE_INDEX

    def query(self, **more: object) -> str:
        given = {name: value for name, value in (vars(self) | more).items() if value is not None}
        return f"?{query}" if (query := urlencode(given, doseq=True)) else ""

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


PARAMETERS = [field.name for field in fields(Filter)]


def _version_of(run: RunReader) -> object:
    return run.manifest(), run.ever_planned(), run.columns.version(), run.participants.left_out


class FilterChoices:
    """The values that a run's filters can take."""

    def __init__(self, run: RunReader) -> None:
        manifest, groups = run.manifest(), run.groups()
        self.manifest, self.columns = manifest, run.columns
        self._built_from = _version_of(run)
        self.tasks = list(dict.fromkeys([*(task for task, _ in groups), *manifest.tasks]))
        self.agents = list(dict.fromkeys([*manifest.subjects(), *(agent for _, agent in groups)]))
        self.simulated = {name for name, agent in manifest.agents.items() if agent.simulated}
        self.simulated |= {agent for task, agent in groups if manifest.is_simulated(agent, task)}
        self._conditions = run.conditions()

    def are_current(self, run: RunReader) -> bool:
        return self._built_from == _version_of(run)

    def conditions(self, task: str | None = None) -> list[str]:
        """The parts first, also without their numbers, and then the combinations of parts."""
        wholes = {whole for owner, whole in self._conditions if task in (None, owner)}
        parts = {part for whole in wholes for part in whole.split("/")}
        parts |= {re.sub(r"(?<=.)-[0-9]+$", "", part) for part in parts}
        return [*sorted(parts), *sorted(wholes - parts)]

    def events(self, task: str | None = None) -> dict[str, Event]:
        tasks = [task] if task else self.tasks
        return {
            event.slug: event for each in tasks for event in self.manifest.tracing(each).all_events
        }

    def checked(self, given: Mapping[str, str | None], where: Iterable[str] = ()) -> Filter:
        """With the stored names. An unknown name raises `InputError`."""
        values = {name: value for name, value in given.items() if value and value.strip()}
        known: dict[str, Collection[str]] = {"task": self.tasks, "agent": self.agents}
        for name, choices in (known | {"status": STATUSES, "marked": ("yes", "no")}).items():
            if name in values:
                values[name] = one_of(name, values[name], choices)
        if "condition" in values:
            parts = values["condition"].split("/")
            values["condition"] = "/".join(one_of("condition", p, self.conditions()) for p in parts)
        if "event" in values:
            values["event"] = one_of("event", values["event"].replace(" ", "-"), self.events())
        wanted = Filter(**values, where=tuple(filter(str.strip, where)))
        one_of("sort order", wanted.sorted_by, SORTS)
        if wanted.metric and not (wanted.summary or (wanted.task and wanted.agent)):
            raise InputError("A metric needs a task and an agent.")
        if (wanted.marked or wanted.summary) and not wanted.metric:
            raise InputError("`marked` and `summary` need a metric.")
        return wanted


def as_stored(value: str, known: Iterable[str]) -> str | None:
    """The stored name for one that was shown with its control characters escaped."""
    names = list(known)
    return value if value in names else next((n for n in names if safe(n) == value), None)


def one_of(kind: str, value: str, known: Collection[str]) -> str:
    if (found := as_stored(value, known)) is None:
        raise unknown(kind, value, known)
    return found


def select(
    run: RunReader, wanted: Filter, index: EpisodeIndex | None, prefix: str | None = None
) -> list[str]:
    """The ids, in order, for all filters but the metric. No `index` counts as an empty one."""
    plain = {name: getattr(wanted, name) for name in (*_IN_THE_STORE, "status")}
    found = run.episode_ids(where=wanted.where, prefix=prefix, **plain)
    if wanted.item and not found:
        if (item := as_stored(wanted.item, run.distinct("item"))) is None:
            raise NotFoundError(f"No episode of this run has the item {wanted.item!r}.")
        found = run.episode_ids(where=wanted.where, prefix=prefix, **plain | {"item": item})
    if wanted.event:
        having = index.with_event(wanted.event, wanted.agent) if index else set()
        found = [name for name in found if name in having]
    if wanted.search:
        having = index.with_phrase(phrase(wanted.search)) if index else set()
        found = [name for name in found if name in having]
    if wanted.sorted_by == LATEST:
        return _sorted(found, run.latest(), wanted.is_descending)
    if wanted.sorted_by in _IN_THE_STORE:
        return _sorted(found, _ranks(run.column(wanted.sorted_by)), wanted.is_descending)
    if wanted.sorted_by in _IN_THE_INDEX:
        return _sorted(found, index.values(wanted.sorted_by) if index else {}, wanted.is_descending)
    return found[::-1] if wanted.is_descending else found


def _ranks(names: Mapping[str, str]) -> dict[str, int]:
    in_order = sorted(set(names.values()), key=lambda name: (natural_order(name.casefold()), name))
    ranks = {name: rank for rank, name in enumerate(in_order)}
    return {episode: ranks[name] for episode, name in names.items()}


def _sorted(found: Sequence[str], values: Mapping[str, float], descending: bool) -> list[str]:
    """Either way, equals stay in the order planned, and those without a value come last."""
    having = [name for name in found if name in values]
    having.sort(key=values.__getitem__, reverse=descending)
    return having + [name for name in found if name not in values]
