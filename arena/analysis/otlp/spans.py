"""Turn episodes into spans, named and described by OpenTelemetry's GenAI semantic conventions.

An episode is a trace. It holds a span for each node that it passed, in that one for each reply,
and in that one for each step that the agent took. docs/runs/opentelemetry.md lists the attributes.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import arena
from arena.analysis.otlp import attributes
from arena.results.episodes import in_reading_order
from arena.store.manifest import Manifest
from arena.store.reading import RunReader, StoredEpisode
from arena.store.schema import file_in
from graphs.records import ENVIRONMENT, OFF_GRAPH, Slot, Step, Transition
from graphs.seeding import digest
from scoring.traces import Branch

SCOPE: dict[str, Any] = {"name": "arena", "version": arena.__version__}
# The collector reads a file's lines up to 1 MiB, and many proxies take no larger request.
_BATCH_BYTES = 900_000
_SECOND = 10**9

Value = str | bool | int | float | Sequence[str]
T = TypeVar("T")


class SpanEvent(NamedTuple):
    name: str
    time: int
    attributes: Mapping[str, Value]


@dataclass(frozen=True)
class Span:
    trace_id: str
    id: str
    parent_id: str | None
    name: str
    start: int
    """In nanoseconds of Unix time."""
    end: int
    attributes: Mapping[str, Value]
    is_client: bool
    error: str | None
    events: Sequence[SpanEvent]


@dataclass
class _Tree:
    """A span with those inside it, before it has ids."""

    key: object
    """Tells it from its siblings, in every export."""
    about: attributes.Described
    start: int
    end: int
    children: Sequence["_Tree"] = ()
    error: str | None = None
    events: list[SpanEvent] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Times are rounded, and may come from the clocks of several machines.
        self.start = min([self.start, *(child.start for child in self.children)])
        self.end = max([self.end, *(child.end for child in self.children)])

    def spans(
        self, trace_id: str, parent_id: str | None, shared: Mapping[str, Any]
    ) -> Iterator[Span]:
        own_id = digest(trace_id, parent_id, self.key)
        name, values, is_client = self.about
        yield Span(
            trace_id,
            own_id,
            parent_id,
            _text(name),
            self.start,
            self.end,
            _encodable({**shared, **values}),
            is_client,
            self.error and _text(self.error),
            self.events,
        )
        for child in self.children:
            yield from child.spans(trace_id, own_id, shared)


def resource_of(folder: Path) -> dict[str, Value]:
    return _encodable({"service.name": "arena", "arena.run": file_in(folder).resolve().parent.name})


def spans_of(run: RunReader, folder: Path, where: Sequence[str] | None = None) -> Iterator[Span]:
    """One episode is in memory at a time. A parent comes before its children."""
    manifest, last_written = run.manifest(), file_in(folder).stat().st_mtime_ns
    for stored in run.episodes(where=where):
        episode = list(run.transitions(episode=stored.id, inner=True))
        if episode or stored.fault:
            shared = attributes.of_plan(stored.id, stored.plan)
            root = _episode(stored, episode, manifest, last_written)
            yield from root.spans(_trace_id(stored, episode), None, shared)


def batches(values: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    batch: list[T] = []
    total = 0
    for value in values:
        if total + (own := size(value)) > _BATCH_BYTES and batch:
            yield batch
            batch, total = [], 0
        batch.append(value)
        total += own + 1
    if batch:
        yield batch


def _trace_id(stored: StoredEpisode, episode: Sequence[Transition]) -> str:
    """Two runs give an episode the same id, and a backend must not merge them. Their first calls
    tell them apart."""
    calls = [t for t in episode if t.seconds is not None]
    first = min(calls, key=lambda t: (t.step, t.started or 0), default=None)
    return stored.id + digest(
        stored.plan.seed, first and (first.started, first.seconds, first.reply)
    )


def _episode(
    stored: StoredEpisode, episode: Sequence[Transition], manifest: Manifest, last_written: int
) -> _Tree:
    tracing = manifest.tracing(stored.plan.task)
    in_order, branches = in_reading_order(episode, tracing)
    occurrences = (
        tracing.read([t for t in in_order if t.role not in OFF_GRAPH])[1] if episode else []
    )
    times = _times(episode, last_written)
    events: dict[Slot, list[str]] = defaultdict(list)
    for event, at in occurrences:
        events[at.slot].append(event.slug)
    visits: dict[tuple[int, str, Branch | None], list[Transition]] = defaultdict(list)
    for t in in_order:
        # A wrapper's or a reader's call is at NODE/NAME.
        node = t.node.rpartition("/")[0] if t.role in OFF_GRAPH else t.node
        visits[t.step, node, branches.get(t.slot)].append(t)
    nodes = []
    for (step, node, branch), own in visits.items():
        replies = [
            _reply(t, *times[t.slot], events[t.slot], manifest)
            for t in own
            if t.role != ENVIRONMENT
        ]
        records = [
            SpanEvent("arena.record", times[t.slot][0], _encodable(attributes.of_record(t)))
            for t in own
            if t.role == ENVIRONMENT
        ]
        starts, ends = zip(*(times[t.slot] for t in own), strict=True)
        key, about = (
            (step, node, branch and branch.opening),
            attributes.of_node(node, own[0], branch),
        )
        nodes.append(_Tree(key, about, min(starts), max(ends), replies, events=records))
    slugs = list(dict.fromkeys(each.event.slug for each in occurrences))
    error = stored.fault or ("A call failed." if stored.state == "error" else None)
    start = nodes[0].start if nodes else last_written
    return _Tree("", attributes.of_episode(stored, episode, slugs), start, start, nodes, error)


def _times(episode: Sequence[Transition], last_written: int) -> dict[Slot, tuple[int, int]]:
    """The start and end of each. Calls with no recorded start come before those with one, or else
    end when the run was last written."""
    starts = [_nanoseconds(t.started) for t in episode if t.started]
    estimated = _lay_out([t for t in episode if not t.started], 0)
    length = max((end for _, end in estimated.values()), default=0)
    return _lay_out(episode, min(starts, default=last_written) - length)


def _lay_out(episode: Sequence[Transition], clock: int) -> dict[Slot, tuple[int, int]]:
    """Without a recorded start, agents begin together when the graph's last step has ended.
    Judges and the environment follow them."""
    times = {}
    in_order = sorted(episode, key=lambda t: (t.step, t.role == ENVIRONMENT, t.role == "judge"))
    for _, step in groupby(in_order, lambda t: t.step):
        opening, free = clock, dict[tuple[str, int], int]()
        for t in step:
            follows = t.role in (ENVIRONMENT, "judge") or t.seconds is None
            start = clock if follows else free.get((t.actor, t.sample), opening)
            start = _nanoseconds(t.started) if t.started else start
            free[t.actor, t.sample] = end = start + _nanoseconds(t.seconds or 0)
            times[t.slot], clock = (start, end), max(clock, end)
    return times


def _reply(t: Transition, start: int, end: int, events: list[str], manifest: Manifest) -> _Tree:
    about = attributes.of_reply(t, manifest.agents.get(t.actor), events)
    session = about.attributes[attributes.CONVERSATION]
    # Its time includes the waits for a limit or a retry, which come before the agent's steps.
    length = max((step.end for step in _steps(t.steps, 0, 0, session)), default=0)
    begun = max(start, end - length)
    steps = _steps(t.steps, begun, begun, session)
    error = (t.error or "The call failed.") if t.call_failed else None
    return _Tree((t.slot, t.started), about, start, end, steps, error)


def _steps(steps: Sequence[Step], zero: int, clock: int, session: str | None) -> list[_Tree]:
    """Their starts count from `zero`. One that has none follows the one before it."""
    trees = []
    for place, step in enumerate(steps):
        start = zero + _nanoseconds(step["start"]) if "start" in step else clock
        end = start + _nanoseconds(step.get("seconds", 0))
        inner = _steps(step.get("steps", ()), zero, start, session)
        about = attributes.of_step(step, session)
        trees.append(_Tree(place, about, start, end, inner, step.get("error")))
        clock = trees[-1].end
    return trees


def _nanoseconds(seconds: float) -> int:
    # In two steps, as a float of Unix time holds no more than microseconds.
    return round(max(seconds, 0) * 10**6) * (_SECOND // 10**6)


def _encodable(values: Mapping[str, Any]) -> dict[str, Value]:
    return {_text(key): _value(value) for key, value in values.items() if value not in (None, [])}


def _value(value: Any) -> Value:
    """What is no attribute in every backend becomes JSON text."""
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return list(map(_text, value))
    if isinstance(value, int) and abs(value) < 2**63:
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    return _text(json.dumps(value, ensure_ascii=False))


def _text(text: str) -> str:
    """Protobuf takes no lone surrogate, and a model may write one."""
    return text if text.isascii() else text.encode(errors="replace").decode()
