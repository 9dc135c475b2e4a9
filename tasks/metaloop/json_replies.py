"""Ask for a reply that is one JSON object, and read it by MetaLoop's rules."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphs.parsing import read_reply, visible_text
from graphs.records import Field, Message, Reply, Status, Transition
from tasks.metaloop import parsing
from tasks.metaloop.parsing import Reader

PROMPTS = {
    "json_only": "Reply with one JSON object and nothing else.",
    "json_format": "Give no explanation. Reply in this form:",
}
JSON_ONLY = Message(role="system", content=PROMPTS["json_only"])

# Marks that a reading carries beside its fields.
_NO_JSON = "no_json"
FRACTION = "confidence_looks_like_a_fraction"


def with_json_format(prompt: str, fields: Mapping[str, Field]) -> str:
    """Add the reply format. It holds placeholders, because models copy sample values."""
    entries = ", ".join(f'"{name}": {_placeholder(field)}' for name, field in fields.items())
    return f"{prompt}\n\n{PROMPTS['json_format']}\n{{{entries}}}"


def _placeholder(field: Field) -> str:
    if field.kind == "probability":
        return "<a whole number from 0 to 100>"
    choices = f"one of {', '.join(field.choices)}" if field.choices else ""
    return f'"<{", ".join(filter(None, [field.description, choices]))}>"'


def write_json(values: Mapping[str, str | float]) -> str:
    """A simulated agent's reply. It gives probabilities from 0 to 1, as a function would."""
    return json.dumps({k: v if isinstance(v, str) else round(100 * v) for k, v in values.items()})


def json_reader(
    fields: Mapping[str, Field], options: Sequence[str], *, keep_truncated: bool = False
) -> Reader:
    """A reply is `ok` once it gives each field that is neither optional nor a probability.

    Probabilities come back from 0 to 1, in whole percent. Labels must be in upper case.
    """
    needed = {name for name, f in fields.items() if not f.optional and f.kind != "probability"}

    def read(reply: Reply) -> tuple[Status, dict[str, Any]]:
        if reply.values is not None:
            status, values = read_reply(reply, fields, options)
            chances = [name for name in values if fields[name].kind == "probability"]
            return status, values | {name: round(100 * values[name]) / 100 for name in chances}
        given = parsing.json_object(visible_text(reply.text))
        if given is None:
            return _why_unread(reply, fields, options), {_NO_JSON: True}
        values = _read_object(given, fields, options)
        is_kept = reply.status == "ok" or (keep_truncated and reply.status == "truncated")
        if is_kept and needed <= values.keys():
            return "ok", values
        return "unreadable" if reply.status == "ok" else reply.status, values

    return read


def _why_unread(reply: Reply, fields: Mapping[str, Field], options: Sequence[str]) -> Status:
    required = {name: field for name, field in fields.items() if not field.optional}
    status, _ = read_reply(reply, required, options)
    return "unreadable" if status == "ok" else status


def _read_object(
    given: Mapping[str, Any], fields: Mapping[str, Field], options: Sequence[str]
) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, field in fields.items():
        value = given.get(name)
        if field.kind == "probability":
            percent = parsing.confidence(value)
            values[name] = None if percent is None else percent / 100
            if percent is not None and _looks_like_a_fraction(str(value)):
                values[FRACTION] = True
        elif name == "answer":
            values[name] = _answer(value, replace(field, optional=False), options)
        elif isinstance(value, str) and field.kind == "choice":
            values[name] = label if (label := value.strip().upper()) in field.choices else None
        elif isinstance(value, str):
            values[name] = value.strip() or None
    return {name: value for name, value in values.items() if value is not None}


def _looks_like_a_fraction(number: str) -> bool:
    return "." in number and "%" not in number and 0 < float(number) <= 1


def _answer(value: object, field: Field, options: Sequence[str]) -> str | None:
    if not isinstance(value, str | int | float) or value != value or not str(value).strip():
        return None
    if options and (letter := parsing.option(value, options)):
        return letter
    # Arena's reader stands in for the panel.
    sentences = [Reply(text=f"Answer: {value}"), Reply(text=str(value))] if options else []
    for reply in (Reply(values={"answer": str(value)}), *sentences):
        if answer := read_reply(reply, {"answer": field}, options)[1].get("answer"):
            return str(answer)
    return None


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    """For `Task.irregularities`: where the published rules may misread an agent."""
    replies = [t for t in transitions if t.is_by_an_agent]
    if fractions := sum(FRACTION in t.reading for t in replies):
        yield (
            f"{fractions} of {len(replies)} replies gave a confidence such as 0.85, which the "
            "published rule reads as 1% and not as 85%"
        )
    if prose := sum(_NO_JSON in t.reading and t.status == "unreadable" for t in replies):
        yield (
            f"{prose} of {len(replies)} replies held no JSON object, and the published rule "
            "leaves them out"
        )
