"""Arrange what an agent did inside for reading, alike for `arena trace` and the viewer."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from arena.formatting import dollars
from graphs.records import Step, Transition, every_step

_LABELS = {"tool": ("arguments", "result"), "retriever": ("query", "documents")}


class ShownStep(NamedTuple):
    kind: str
    name: str
    about: str
    """The node that it is in, its time and its tokens."""
    values: Mapping[str, str]
    """Its input, output and error as text, by label."""
    steps: Sequence["ShownStep"]


def outline(reply: Transition, *, full: bool = False) -> list[ShownStep]:
    """Unless `full`, graph nodes give way to what they did, and prompts are left out."""
    if full:
        return list(map(_whole, reply.steps))
    return list(_in_brief(reply.steps, reply)) or list(map(_whole, reply.steps))


def tool_results(reply: Transition) -> list[ShownStep]:
    """The outermost tools and retrievers, whose results a model got."""

    def outermost(steps: Sequence[Step]) -> Iterator[Step]:
        for step in steps:
            yield from [step] if step["kind"] in _LABELS else outermost(step.get("steps", ()))

    return [_shown(step, _values(step, "output", "error")) for step in outermost(reply.steps)]


def _whole(step: Step) -> ShownStep:
    values = _values(step, "input", "output", "error")
    return _shown(step, values, list(map(_whole, step.get("steps", ()))))


def _in_brief(steps: Sequence[Step], reply: Transition, node: str = "") -> Iterator[ShownStep]:
    for step in steps:
        kind, inner, output = step["kind"], step.get("steps", ()), step.get("output")
        # An error passes through every step around the one that raised it.
        is_passed_on = step.get("error") in (each.get("error") for each in inner)
        error = {} if is_passed_on else _values(step, "error")
        is_silent = output is None and not step["name"].startswith("[cut")
        if kind == "node" and not error and (inner or is_silent):
            yield from _in_brief(inner, reply, step["name"])
            continue
        if kind in _LABELS:
            values = _values(step, "input", "output")
        else:
            said = _beyond_the_reply(output, reply)
            values = {"output": said} if said else {}
        yield _shown(step, values | error, list(_in_brief(inner, reply)), node)


def _beyond_the_reply(output: Any, reply: Transition) -> str:
    """Without what the reply says, and the calls that are steps of their own."""
    if not (messages := as_messages(output)):
        return "" if output in (None, reply.reply) else as_text(output)
    tools = [step["name"] for step in every_step(reply.steps) if step["kind"] == "tool"]
    said = []
    for message in messages:
        texts = (message.get("reasoning"), message.get("content"))
        said += [
            as_text(text) for text in texts if text and text not in (reply.reply, reply.reasoning)
        ]
        said += [_call(call) for call in tool_calls(message) if call[0] not in tools]
    return "\n".join(said)


def _values(step: Mapping[str, Any], *parts: str) -> dict[str, str]:
    labels = dict(zip(("input", "output"), _LABELS.get(step["kind"], ()), strict=False))
    # A tool's result is shown as it is, even if it looks like a message.
    text = as_text if labels else _readable
    return {labels.get(p, p): text(step[p]) for p in parts if step.get(p) is not None}


def _readable(value: Any) -> str:
    lines = []
    for message in as_messages(value):
        texts = {"reasoning": message.get("reasoning"), message["role"]: message.get("content")}
        lines += [f"[{who}] {as_text(text)}" for who, text in texts.items() if text]
        lines += map(_call, tool_calls(message))
    return "\n".join(lines) or as_text(value)


def _call(call: tuple[str, Any]) -> str:
    return f"calls {call[0]} with {as_text(call[1])}"


def _shown(
    step: Step, values: Mapping[str, str], inner: Sequence[ShownStep] = (), node: str = ""
) -> ShownStep:
    kind, usage = step["kind"], step.get("usage", {})
    # `create_agent` calls its nodes "model" and "tools".
    about = [f"in {node}"] * (node not in ("", kind, f"{kind}s", step["name"]))
    about += [f"{step['seconds']:.2f} s"] if "seconds" in step else []
    counts = {"in": usage.get("input_tokens"), "out": usage.get("output_tokens")}
    tokens = [f"{count:,.0f} {way}" for way, count in counts.items() if count is not None]
    about += [f"tokens: {', '.join(tokens)}"] if tokens else []
    about += [dollars(usage["cost"])] if usage.get("cost") else []
    return ShownStep(kind, step["name"], "; ".join(about), values, inner)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_messages(value: Any) -> list[Mapping[str, Any]]:
    """Empty unless it is an OpenAI-style message or a list of them. A step may hold any JSON."""
    values = value if isinstance(value, list) else [value]

    def is_message(each: Any) -> bool:
        has_role = isinstance(each, dict) and isinstance(each.get("role"), str)
        return has_role and ("content" in each or "tool_calls" in each)

    return values if all(map(is_message, values)) else []


def tool_calls(message: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The name and arguments of each, in LangChain's form or OpenAI's."""
    calls = message.get("tool_calls")
    for call in calls if isinstance(calls, list) else ():
        if isinstance(call, dict) and isinstance(call := call.get("function", call), dict):
            yield str(call.get("name", "")), call.get("args", call.get("arguments"))
