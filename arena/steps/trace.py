"""The steps of one attempt at a reply, as they are recorded from any thread."""

import threading
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, cast

from arena.steps.cleaning import DEEPEST_STEP, MOST_STEPS, CutSteps
from arena.steps.values import Copier
from graphs.records import Step, StepKind

UNFINISHED = "Did not finish."


@dataclass(eq=False)
class Span:
    """A step while it is recorded."""

    trace: "Trace"
    kind: StepKind
    name: str
    parent: "Span | None"
    depth: int
    is_kept: bool
    start: float = field(default_factory=perf_counter)
    ended_at: float | None = None
    parts: dict[str, Any] = field(default_factory=dict)

    def note(self, **values: Any) -> None:
        """They are copied now, since the agent may change them, and they may be large."""
        if self.is_kept:
            self.parts |= {n: Copier().copy(v) for n, v in values.items() if v is not None}

    def end(
        self,
        output: Any = None,
        error: BaseException | str | None = None,
        usage: Mapping[str, float] | None = None,
    ) -> None:
        self.note(output=output, error=_describe(error), usage=usage)
        if usage and not self.is_kept:
            self.trace.note_cut_usage(usage)
        self.ended_at = perf_counter()


current_span: ContextVar[Span | None] = ContextVar("current_span", default=None)
"""The latest `arena.step` to begin in this context. It may have ended."""


class Trace:
    """Past the limits it keeps only a count and the usage, so that its memory is bounded."""

    def __init__(self) -> None:
        self._start = perf_counter()
        self._spans: list[Span] = []
        self._cut = CutSteps()
        self._lock = threading.Lock()

    def begin(self, kind: StepKind, name: str, parent: Span | None, input: Any = None) -> Span:
        depth = parent.depth + 1 if parent else 1
        with self._lock:
            is_kept = len(self._spans) < MOST_STEPS and depth <= DEEPEST_STEP
            span = Span(self, kind, name, parent, depth, is_kept)
            if is_kept:
                self._spans.append(span)
            else:
                self._cut.add(1, {})
        span.note(input=input)
        return span

    def note_cut_usage(self, usage: Mapping[str, float]) -> None:
        with self._lock:
            self._cut.add(0, usage)

    def enclosing(self, other: Span | None) -> Span | None:
        """The inner of the open `arena.step` and `other`, which a framework says is open."""
        own = current_span.get()
        while own and own.ended_at:
            own = own.parent
        # A thread that serves many replies has the context of the one that started it.
        spans = (span for span in (own, other) if span and span.trace is self)
        return max(spans, key=lambda span: span.depth, default=None)

    def steps(self) -> list[Step]:
        """Those so far. An agent that has run out of time may still be adding to them."""
        with self._lock:
            spans, cut = sorted(self._spans, key=lambda span: span.start), CutSteps()
            if self._cut:
                cut.add(self._cut.count, self._cut.get("usage", {}))
        now = perf_counter()
        steps: dict[Span | None, dict[str, Any]] = {None: {"steps": []}}
        for span in spans:
            end = span.ended_at
            steps[span] = {"kind": span.kind, "name": span.name, **span.parts, "steps": []}
            steps[span] |= {"start": span.start - self._start, "seconds": (end or now) - span.start}
            steps[span] |= {} if end else {"error": UNFINISHED}
        for span in spans:
            steps[span.parent]["steps"].append(steps[span])
        return cast(list[Step], steps[None]["steps"] + ([cut] if cut else []))


def _describe(error: BaseException | str | None) -> str | None:
    if not isinstance(error, BaseException):
        return error
    if not isinstance(error, Exception):
        return UNFINISHED
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return type(error).__name__
