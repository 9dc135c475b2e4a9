"""Tell whether an agent that was passed as an object is still the one that began a run."""

from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from pydantic import BaseModel

from graphs.seeding import digest

_DEPTH = 12


def describe(target: Any) -> str:
    named = target if hasattr(target, "__qualname__") else type(target)
    return f"{named.__module__}:{named.__qualname__}"


def fingerprint(target: Any) -> str:
    """Covers code, prompts and plain settings. What a function finds elsewhere is not seen."""
    return digest(_outline(target, _DEPTH))


def _outline(value: Any, depth: int) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    parts = _parts(value) if depth else []
    return [describe(value), *(_outline(part, depth - 1) for part in parts)]


def _parts(value: Any) -> list[Any]:
    match value:
        case FunctionType():
            return [value.__code__, value.__defaults__]
        case CodeType():
            return [value.co_code.hex(), value.co_consts, value.co_names]
        case MethodType():
            return [value.__func__]
        case partial():
            return [value.func, value.args, value.keywords]
        case list() | tuple():
            return list(value)
        case Mapping():
            return list(value.items())
        case Pregel():
            return [(name, node.bound) for name, node in value.nodes.items()]
        case BaseModel():
            return [(name, getattr(value, name)) for name in sorted(value.model_fields_set)]
        case Runnable():
            return [getattr(value, name, None) for name in ("func", "afunc", "steps")]
    return []
