"""Tell whether the code of an agent or a task is still that with which a run began."""

from collections.abc import Iterable, Iterator, Mapping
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


def fingerprint_with_globals(functions: Iterable[Any]) -> str:
    """Also covers the plain values, and the functions of their own module, that they name."""
    found: list[Any] = []
    pending = list(functions)
    while pending:
        value = pending.pop()
        if not any(value is earlier for earlier in found):
            found.append(value)
            pending += _named_by(value) if isinstance(value, FunctionType) else []
    return fingerprint(found)


def _named_by(function: FunctionType) -> Iterator[Any]:
    scope = function.__globals__
    named = [scope[name] for name in _names_in(function.__code__) if name in scope]
    for value in (*named, *(cell.cell_contents for cell in function.__closure__ or ())):
        if not isinstance(value, FunctionType) or value.__globals__ is scope:
            yield value


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()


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
