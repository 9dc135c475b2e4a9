"""Copy any Python object as JSON data of bounded size."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Set
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

LONGEST_VALUE = 20_000
"""In characters, over all the parts of one input or output."""
CUT = "[cut]"

_DEEPEST = 16
_LONGEST_SECRET = 4096
_LARGEST_ARRAY = 10_000
_PER_PART = 4
"""What a part costs beyond its text, so that a list of empty ones is bounded too."""


class _LongText(str):
    """The start of a text, with enough to spare that a key across the final cut is still found."""

    length: int


class Copier:
    """Makes one copy. Its long texts keep a margin, and get their mark from `RedactingCopier`."""

    def __init__(self, room: int = LONGEST_VALUE) -> None:
        self.room = room
        self._parents: list[int] = []

    def copy(self, value: Any) -> Any:
        self.room -= _PER_PART
        if id(value) in self._parents:
            return "[cycle]"
        self._parents.append(id(value))
        try:
            return self._copy(value)
        except Exception:
            # Its own code failed, or another thread changed it meanwhile.
            return self.text(f"<{type(value).__name__}>")
        finally:
            self._parents.pop()

    def _copy(self, value: Any) -> Any:
        if isinstance(value, Enum):
            value = value.value
        if hasattr(value, "tolist") and getattr(value, "size", math.inf) <= _LARGEST_ARRAY:
            value = value.tolist()
        match value:
            case None | bool():
                return value
            case str():
                return self.text(value)
            case int() if value.bit_length() < 64:
                self.room -= len(str(value))
                return int(value)
            case float() if math.isfinite(value):
                self.room -= len(str(value))
                return float(value)
            case bytes() | bytearray() | memoryview():
                return self.text(f"<{len(value):,} bytes>")
            case Mapping():
                return self._mapping(value.items())
            case list() | tuple() | Set() | deque():
                return self._list(value)
        if is_dataclass(value) and not isinstance(value, type):
            shown = ((f.name, getattr(value, f.name)) for f in fields(value) if f.repr)
        elif declared := getattr(type(value), "model_fields", None):
            shown = ((name, getattr(value, name)) for name, f in declared.items() if f.repr)
        else:
            return self.text(str(value))
        return self._mapping(pair for pair in shown if pair[1] is not None)

    def _mapping(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        copied: dict[str, Any] = {}
        for key, value in pairs:
            if self._is_full():
                return copied | {CUT: CUT}
            name = key if isinstance(key, str) else str(key)
            shown = self.text(name)
            copied[shown] = self.named(name, value)
        return copied

    def _list(self, values: Iterable[Any]) -> list[Any]:
        copied: list[Any] = []
        for value in values:
            if self._is_full():
                return [*copied, CUT]
            copied.append(self.copy(value))
        return copied

    def _is_full(self) -> bool:
        return self.room <= 0 or len(self._parents) > _DEEPEST

    def named(self, name: str, value: Any) -> Any:
        return self.copy(value)

    def text(self, text: str) -> str:
        start = self._start_of(text)
        self.room -= len(start)
        return start

    def _start_of(self, text: str) -> str:
        most = max(self.room, 0) + 2 * _LONGEST_SECRET
        if len(text) <= most:
            return text if isinstance(text, _LongText) else "".join([text, ""])
        start = _LongText(text[:most])
        start.length = getattr(text, "length", len(text))
        return start


class RedactingCopier(Copier):
    """Makes the copy that is stored. It redacts first, since a key that is cut is not found."""

    def redact(self, text: str) -> str:
        raise NotImplementedError

    def text(self, text: str) -> str:
        start, room = self._start_of(text), max(self.room, 0)
        redacted, is_partial = self.redact(start), isinstance(start, _LongText)
        if is_partial:
            # It may end in half a key.
            redacted = redacted[:-_LONGEST_SECRET]
        self.room -= min(len(redacted), room)
        mark = f" [cut: {getattr(start, 'length', len(start)):,} characters in all]"
        return (
            redacted[:room] + mark if is_partial or len(redacted) > room + len(mark) else redacted
        )


def read_counts(usage: Any) -> dict[str, float]:
    """From a dict or an SDK's usage object. What it does not state is unknown, and left out."""

    def number(*paths: str) -> float | None:
        for path in paths:
            value = usage
            for name in path.split("."):
                value = (
                    value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
                )
            if is_amount(value):
                return value  # type: ignore[no-any-return]
        return None

    read = number("input_tokens", "prompt_tokens")
    # Anthropic's `input_tokens` leaves out those that were read from a cache or written to one.
    apart = [number(f"cache_{use}_input_tokens") or 0 for use in ("read", "creation")]
    thought = (f"{side}_tokens_details.reasoning_tokens" for side in ("output", "completion"))
    cached = (f"{side}_tokens_details.cached_tokens" for side in ("input", "prompt"))
    counts = {
        "input_tokens": None if read is None else read + sum(apart),
        "output_tokens": number("output_tokens", "completion_tokens"),
        "reasoning_tokens": number("reasoning_tokens", *thought) or None,
        "cached_tokens": number("cached_tokens", "cache_read_tokens", *cached) or apart[0] or None,
        "cost": number("cost"),
    }
    return {name: count for name, count in counts.items() if count is not None}


def is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 2**53
