"""The episodes that a filter selects, and the score that they stand behind."""

import re
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException

from arena.store.reading import RunReader
from arena.viewer.filters import Filter, as_stored
from arena.viewer.preparing import Prepared
from arena.viewer.results import Scores
from scoring.stats.estimates import Score
from scoring.traces import Basis
from tasks.errors import unknown
from tasks.parts.suite_summary import ACROSS

_BREAKDOWN = re.compile(r".*\[(\w+)=(.*)\]")


@dataclass(frozen=True)
class Behind:
    score: Score
    basis: Basis | None
    """`None` where the task does not say, and the agent's episodes stand in."""
    narrowed_to: str | None = None
    """What those were narrowed to, from the metric's name."""


@dataclass(frozen=True)
class Selection:
    episodes: list[str]
    behind: Behind | None = None
    marked: set[str] = field(default_factory=set)
    counts: dict[str | None, int] = field(default_factory=dict)
    """How many episodes each value of `marked` would select."""


def select(run: RunReader, wanted: Filter, prepared: Prepared) -> Selection:
    """With a metric, it is empty until the run has been scored."""
    found = _by_columns(run, wanted, wanted.item)
    if wanted.item and not found:
        if (item := as_stored(wanted.item, run.distinct("item"))) is None:
            raise HTTPException(404, f"No episode of this run has the item {wanted.item!r}.")
        found = _by_columns(run, wanted, item)
    if wanted.event:
        events, slug, agent = prepared.events, wanted.event, wanted.agent
        kinds = {
            happenings
            for happenings in set(events.copy().values())
            if any(event == slug and agent in (None, who) for event, who in happenings)
        }
        found = [name for name in found if events.get(name) in kinds]
    if not wanted.metric:
        return Selection(found)
    if (scores := prepared.scores) is None:
        return Selection([])
    return _behind_score(run, wanted, scores, found)


def _by_columns(run: RunReader, wanted: Filter, item: str | None) -> list[str]:
    return run.episode_ids(
        task=wanted.task,
        agent=wanted.agent,
        item=item,
        condition=wanted.condition,
        status=wanted.status,
    )


def _behind_score(run: RunReader, wanted: Filter, scores: Scores, found: list[str]) -> Selection:
    table, agent = wanted.summary or wanted.task or "", wanted.agent or ACROSS
    if (scored := scores.tables.get(table, {}).get(agent)) is None:
        raise HTTPException(404, f"{agent!r} has no scores in {table!r} yet.")
    if (metric := as_stored(wanted.metric or "", scored.scores)) is None:
        raise HTTPException(404, str(unknown("metric", wanted.metric or "", scored.scores)))
    score, basis = scored.scores[metric], scored.bases.get(metric)
    if wanted.marked and (basis is None or basis.marked is None):
        raise HTTPException(400, f"No episodes behind {metric} are marked. Leave out `marked`.")
    if basis is None:
        part = _BREAKDOWN.fullmatch(metric)
        if part and wanted.task and (inside := run.with_factor(wanted.task, *part.groups())):
            narrowed = [name for name in found if name in inside]
            return Selection(narrowed, Behind(score, None, " is ".join(part.groups())))
        return Selection(found, Behind(score, None))
    inside, marked = basis.episodes(), basis.marked_episodes()
    found = [name for name in found if name in inside]
    lists = {
        None: found,
        "yes": [name for name in found if name in marked],
        "no": [name for name in found if name not in marked],
    }
    counts = {value: len(names) for value, names in lists.items()}
    return Selection(lists[wanted.marked], Behind(score, basis), marked, counts)
