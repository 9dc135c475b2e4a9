"""`arena.step`: how code that does not use LangChain reports what it does."""

from contextvars import ContextVar
from typing import Any, Protocol, Self, get_args

from arena.steps.trace import Span, current_span
from graphs.records import StepKind


class Listener(Protocol):
    """Records the steps of one attempt at a reply, and puts its model calls under the caps."""

    def begin_reported(self, step: "ReportedStep") -> Span: ...

    def wait_for_permit(self, key: object) -> None: ...

    async def await_permit(self, key: object) -> None: ...

    def end_reported(
        self, span: Span, step: "ReportedStep", error: BaseException | None
    ) -> None: ...


current_listener: ContextVar[Listener | None] = ContextVar("current_listener", default=None)


class ReportedStep:
    """Set `output` before the block ends, and for a model call also `usage`."""

    __slots__ = ("_open", "input", "kind", "max_tokens", "name", "output", "usage")

    def __init__(self, name: str, kind: StepKind, input: Any, max_tokens: int | None) -> None:
        self.name, self.kind, self.input, self.max_tokens = name, kind, input, max_tokens
        self.output: Any = None
        self.usage: Any = None
        self._open: tuple[Listener, Span] | None = None

    def _begin(self) -> None:
        if not (listener := current_listener.get()):
            return
        if self.kind not in (kinds := get_args(StepKind)):
            raise ValueError(
                f"arena.step({self.name!r}) has kind={self.kind!r}. Use one of {', '.join(kinds)}."
            )
        limit = self.max_tokens
        if limit is not None and not (isinstance(limit, int) and limit > 0):
            raise ValueError(
                f"arena.step({self.name!r}) has max_tokens={limit!r}. Give a whole number above 0."
            )
        span = listener.begin_reported(self)
        current_span.set(span)
        self._open = listener, span

    def __enter__(self) -> Self:
        self._begin()
        if self._open and self.kind == "model":
            self._open[0].wait_for_permit(self._open[1])
        return self

    async def __aenter__(self) -> Self:
        self._begin()
        if self._open and self.kind == "model":
            try:
                await self._open[0].await_permit(self._open[1])
            except BaseException as error:
                self.__exit__(None, error, None)
                raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # `current_span` is not reset: a framework's hooks may begin and end a step in two tasks.
        if self._open:
            (listener, span), self._open = self._open, None
            listener.end_reported(span, self, error)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)


def step(
    name: str, *, kind: StepKind = "tool", input: Any = None, max_tokens: int | None = None
) -> ReportedStep:
    """Record a `with` or `async with` block in the trace. Outside a run it does nothing.

    A step of the kind "model" is one call under the run's caps, and `max_tokens` is its limit.
    """
    return ReportedStep(name, kind, input, max_tokens)
