"""Make any backend's steps fit to be stored: well-formed, bounded and without keys."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast, get_args

from arena.steps.values import LONGEST_VALUE, RedactingCopier, is_amount, read_counts
from graphs.records import Step, StepKind

MOST_STEPS = 500
DEEPEST_STEP = 16
LONGEST_TOTAL = 200_000
"""In characters, over all the inputs, outputs and errors of one reply."""
REDACTED = "[redacted]"

_LONGEST_NAME = 100
_SHORTEST_ECHO = 8


class CutSteps(dict[str, Any]):
    """The step that stands for all those past a limit. It keeps their usage."""

    count = 0

    def add(self, count: int, usage: Mapping[str, float]) -> None:
        self.count += count
        if usage:
            total = self.get("usage", {})
            self["usage"] = total | {name: total.get(name, 0) + n for name, n in usage.items()}
        self["kind"] = "model" if "usage" in self else "node"
        self["name"] = f"[cut: {self.count:,} more {'step' if self.count == 1 else 'steps'}]"


class Redaction(NamedTuple):
    text: Callable[[str], str]
    error: Callable[[str], str]
    is_credential: Callable[[str, Any], bool]
    """Takes the name of an argument or header, and its value."""


def clean_steps(steps: Sequence[Any], redaction: Redaction) -> list[Step]:
    """Anything may be given. Over the total the longest values are cut, and no step is lost."""
    # The first pass only measures, and finds the credentials that a tool may repeat elsewhere.
    first = _Cleaner(redaction._replace(text=str, error=str), LONGEST_VALUE, set())
    first.clean(steps)
    return _Cleaner(redaction, _fair_share(first.sizes), first.credentials).clean(steps)


def _fair_share(sizes: list[int]) -> int:
    """The largest limit for each value under which all fit the total."""
    left = LONGEST_TOTAL
    for place, size in enumerate(sorted(sizes)):
        if size > (share := left // (len(sizes) - place)):
            return share
        left -= size
    return LONGEST_VALUE


class _Cleaner(RedactingCopier):
    def __init__(self, redaction: Redaction, longest: int, credentials: set[str]) -> None:
        super().__init__()
        self._redaction = redaction
        self._longest = longest
        self._known = sorted(credentials, key=len, reverse=True)
        self._is_an_error = False
        self._steps_left = MOST_STEPS
        self._cut = CutSteps()
        self.sizes: list[int] = []
        self.credentials: set[str] = set()

    def clean(self, steps: Sequence[Any]) -> list[Step]:
        kept = list(self._steps(steps, 1))
        return [*kept, cast(Step, dict(self._cut))] if self._cut else kept

    def _steps(self, steps: Sequence[Any], depth: int) -> Iterator[Step]:
        for given in steps:
            if self._steps_left and depth <= DEEPEST_STEP and not isinstance(given, CutSteps):
                self._steps_left -= 1
                yield self._step(given if isinstance(given, Mapping) else {"output": given}, depth)
            else:
                self._leave_out(given)

    def _leave_out(self, step: Any) -> None:
        waiting = [step]
        while waiting:
            given = waiting.pop()
            self._cut.add(given.count if isinstance(given, CutSteps) else 1, _usage(given))
            waiting += _inner(given)

    def _step(self, given: Mapping[str, Any], depth: int) -> Step:
        kind = given["kind"] if given.get("kind") in get_args(StepKind) else "node"
        self.room = _LONGEST_NAME
        step: dict[str, Any] = {"kind": kind, "name": self._as_text(given.get("name") or kind)}
        for part in ("input", "output", "error"):
            if (value := given.get(part)) is not None:
                self.room, self._is_an_error = self._longest, part == "error"
                step[part] = self._as_text(value) if self._is_an_error else self.copy(value)
                self.sizes.append(self._longest - self.room)
        self._is_an_error = False
        step |= {"usage": usage} if (usage := _usage(given)) else {}
        step |= {t: round(given[t], 4) for t in ("start", "seconds") if is_amount(given.get(t))}
        step |= {"steps": inner} if (inner := list(self._steps(_inner(given), depth + 1))) else {}
        return cast(Step, step)

    def _as_text(self, value: Any) -> str:
        return str(self.copy(value))

    def redact(self, text: str) -> str:
        for credential in self._known:
            text = text.replace(credential, REDACTED)
        text = self._redaction.text(text)
        return self._redaction.error(text) if self._is_an_error else text

    def named(self, name: str, value: Any) -> Any:
        if not self._redaction.is_credential(name, value):
            return self.copy(value)
        # The last word, as in "Bearer KEY". One of only letters could be ordinary text.
        word = value.rpartition(" ")[2] if isinstance(value, str) else ""
        if len(word) >= _SHORTEST_ECHO and not word.isalpha() and word != REDACTED:
            self.credentials.add(word)
        return self.copy(REDACTED)

    def _copy(self, value: Any) -> Any:
        match value:
            # A header, as HTTP libraries list them.
            case [str(name), str(text)] if not text.isalpha():
                if self._redaction.is_credential(name, text):
                    return [self.copy(name), self.named(name, text)]
        return super()._copy(value)


def _usage(step: Any) -> dict[str, float]:
    is_a_call = isinstance(step, Mapping) and step.get("kind") == "model"
    return read_counts(step.get("usage")) if is_a_call else {}


def _inner(step: Any) -> Sequence[Any]:
    steps = step.get("steps") if isinstance(step, Mapping) else None
    return steps if isinstance(steps, list | tuple) else ()
