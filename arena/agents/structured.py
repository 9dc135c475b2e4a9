"""Structured output: ask for a request's fields under a JSON schema, and read them back."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from graphs.parsing import visible_text
from graphs.prompts import format_heading
from graphs.records import Field, Message, Reply, Request

_HEADING = "Reply with one JSON object, in this form:"
# A schema leaves no room to think aloud before the answer, as the usual format does.
_WORKING = {"reasoning": Field("text", "any working that you need")}
# On this scale, a model that writes a percentage gives a missing value, and never a wrong one.
_PROBABILITY = "a number from 0 to 1"
_FORMAT_LINE = re.compile(r"(?P<label>[^<>]+?) ?[:\uff1a] ?<(?P<placeholder>.*)>")


def with_schema(request: Request) -> Request:
    """A request that ends with the usual format lines, with a schema and JSON in their place.

    Any other has a format of its own or wants free text, and stays as it is.
    """
    heading = f"\n{format_heading(request.facts).strip()}\n"
    last = _format_lines(request.messages[-1], heading) if request.messages else []
    if request.prefill or not last or len(last) != len(request.fields):
        return request
    fields = {n: f for n, f in _WORKING.items() if n not in request.fields} | request.fields
    entries = {name: _entry(name, field) for name, field in fields.items()}
    by_label = {line["label"]: entries[n] for line, n in zip(last, request.fields, strict=True)}
    opening = [entries[name] for name in fields if name not in request.fields]

    def rewritten(message: Message) -> Message:
        """Earlier turns too, so that their replies are not seen to ignore the format."""
        if not (lines := _format_lines(message, heading)):
            return message
        asked = [by_label.get(line["label"]) or _earlier_entry(line) for line in lines]
        prompt = message["content"].rpartition(heading)[0]
        return Message(
            role="user", content=f"{prompt}\n{_HEADING}\n{{{', '.join(opening + asked)}}}"
        )

    return replace(
        request,
        messages=list(map(rewritten, request.messages)),
        sampling=replace(request.sampling, json_schema=_schema(fields)),
    )


def _format_lines(message: Message, heading: str) -> list[re.Match[str]]:
    _, found, block = message["content"].rpartition(heading)
    if not found or message["role"] != "user":
        return []
    lines = [_FORMAT_LINE.fullmatch(line) for line in block.split("\n")]
    return list(filter(None, lines)) if all(lines) else []


def _description(field: Field) -> str:
    forms = {"probability": _PROBABILITY, "choice": f"one of {', '.join(field.choices)}"}
    return ", ".join(filter(None, [field.description, forms.get(field.kind)])) or "text"


def _entry(name: str, field: Field) -> str:
    quote = '"' * (field.kind != "probability")
    return f'"{name}": {quote}<{_description(field)}>{quote}'


def _earlier_entry(line: re.Match[str]) -> str:
    """For a field that this request does not have, and so is known only by its format line."""
    description, is_probability, _ = line["placeholder"].partition(", from 0 to 100")
    return _entry(
        line["label"].lower(), Field("probability" if is_probability else "text", description)
    )


def _schema(fields: Mapping[str, Field]) -> dict[str, Any]:
    """In the subset that strict modes share: all required, nothing else, and no numeric range."""
    properties: dict[str, Any] = {}
    for name, field in fields.items():
        kind = "number" if field.kind == "probability" else "string"
        choices = {"enum": list(field.choices)} if field.choices else {}
        properties[name] = {"type": kind, "description": _description(field), **choices}
    return {
        "type": "object",
        "properties": properties,
        "required": list(fields),
        "additionalProperties": False,
    }


def response_format(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "type": "json_schema",
        "json_schema": {"name": "reply", "strict": True, "schema": schema},
    }


def with_values(reply: Reply, request: Request, warn: Callable[[str], None]) -> Reply:
    """Take the fields straight from JSON that fits the schema. Other text goes to the parser."""
    if not request.sampling.json_schema or reply.status != "ok" or reply.values is not None:
        return reply
    try:
        given = json.loads(visible_text(reply.text) if reply.text[:1] != "{" else reply.text)
    except (ValueError, RecursionError):
        given = None
    if isinstance(given, dict) and all(
        type(given.get(name)) in ((int, float) if field.kind == "probability" else (str,))
        for name, field in request.fields.items()
    ):
        # A small model may copy a placeholder, which the schema allows and which says nothing.
        own = (n for n, each in request.fields.items() if given[n] != f"<{_description(each)}>")
        return replace(reply, values={name: given[name] for name in own})
    warn(
        f"{reply.model or 'A model'} was asked for structured output, and did not keep to the "
        "schema. Such replies are read as text."
    )
    return reply
