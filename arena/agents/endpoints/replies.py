"""Check the JSON that an HTTP or command agent sends: its reply, its usage and its steps."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from arena.agents.python import as_reply
from arena.agents.python.isolation import CallFailedError
from arena.steps.values import read_counts
from graphs.records import Reply, Request, Step, StepKind, every_step

_DEEPEST = 100
"""Deeper data could not be redacted or stored."""
_CAPITAL = re.compile("(?<=[a-z])[A-Z]")

Warn = Callable[[str, str], None]
"""Takes a topic, of which it warns only once, and the text."""


class BadReplyError(Exception):
    """The call has failed, and another attempt would not help. The message is not yet redacted."""


def parse_json(text: str | bytes) -> Any:
    """Raises `ValueError`. `NaN` and `Infinity`, which Python writes, become null."""
    try:
        data = json.loads(text, parse_constant=lambda _: None)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    level = [data]
    for _ in range(_DEEPEST):
        inner = (each.values() if isinstance(each, dict) else each for each in _containers(level))
        if not (level := [value for values in inner for value in values]):
            return data
    raise ValueError("it is nested too deeply")


def _containers(values: Iterable[Any]) -> Iterator[Any]:
    return (value for value in values if isinstance(value, dict | list))


def read_reply(said: Any, request: Request) -> Reply | None:
    """`None` unless it is text, or an object with any of the request's fields."""
    if isinstance(said, dict):
        given = {n: said[n] for n in (*request.fields, "distribution") if said.get(n) is not None}
        said = given if given.keys() & request.fields else None
    try:
        return as_reply(said, request) if isinstance(said, str | dict) else None
    except CallFailedError as error:
        raise BadReplyError(str(error)) from None


def with_details(reply: Reply, usage: Any, steps: Any, warn: Warn) -> Reply:
    """A reply is paid for, so a fault in its usage or steps costs only a warning."""
    checked = _steps(steps, warn)
    calls = _model_usages(checked)
    # A partial sum would look like the total.
    names = [name for name in next(iter(calls), ()) if all(name in call for call in calls)]
    total = _usage(usage, warn) or {name: sum(call[name] for call in calls) for name in names}
    return replace(reply, usage=total, steps=checked)


def _usage(given: Any, warn: Warn) -> dict[str, float]:
    pairs = given.items() if isinstance(given, dict) else ()
    usage = read_counts({_CAPITAL.sub(r"_\g<0>", name).lower(): n for name, n in pairs})
    if given and not _is_known(usage):
        wanted = "input_tokens and output_tokens, or cost"
        warn("usage", f"A usage must have {wanted}, as numbers. The agent sent {shown(given)}.")
    return usage


def _is_known(usage: Mapping[str, float]) -> bool:
    return "cost" in usage or {"input_tokens", "output_tokens"} <= usage.keys()


def _steps(given: Any, warn: Warn) -> list[Any]:
    """The `Redactor` bounds them later, and mends the rest of their form."""
    if given is not None and not isinstance(given, list):
        warn("steps", f"Steps must be a list. The agent sent {shown(given)}.")
        return []
    steps, kinds = [], get_args(StepKind)
    for each in given or ():
        step = each if isinstance(each, dict) else {"output": each}
        if step.get("kind") not in kinds or not step.get("name"):
            wanted = f"a name, and a kind ({', '.join(kinds)})"
            warn("steps", f"A step must have {wanted}. The agent sent {shown(each)}.")
        usage = _usage(step.get("usage"), warn) if step.get("kind") == "model" else {}
        steps.append(step | {"usage": usage, "steps": _steps(step.get("steps"), warn)})
    return steps


def shown(value: Any) -> str:
    """In full, since a key that is cut could no longer be redacted."""
    return json.dumps(value, ensure_ascii=False)


def _model_usages(steps: Sequence[Step]) -> list[Mapping[str, float]]:
    return [step.get("usage", {}) for step in every_step(steps) if step.get("kind") == "model"]


def model_calls(reply: Reply) -> list[Mapping[str, float]]:
    """The usage to bill for each model call that the agent reported.

    A known total goes on the first, so that the budget learns what one request can cost.
    """
    usages = _model_usages(reply.steps)
    if usages and _is_known(reply.usage):
        return [reply.usage, *[{"cost": 0}] * (len(usages) - 1)]
    return usages
