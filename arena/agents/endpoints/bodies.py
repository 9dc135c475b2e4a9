"""Read the body of a chat route's response (JSON, text or a stream), and find things in it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from itertools import islice
from typing import Any, Literal

import jmespath
from jmespath.exceptions import JMESPathError

from arena.agents.endpoints.replies import BadReplyError, parse_json, shown
from tasks.errors import InputError

_JSON_LINES = re.compile(r"nd-?json|json-?l")
_WEB_PAGE = re.compile(r"\s*<(?:!doctype|html|head|body)\b", re.IGNORECASE)
_LINE_END = re.compile(r"\r\n|\r|\n")
_END_OF_STREAM = "[DONE]"
_MOST_PATHS = 24


@dataclass(frozen=True)
class Body:
    kind: Literal["text", "json", "events", "lines"]
    data: Any
    """Of a stream, a list: each line's JSON, or each event as `event` and `data`."""

    def joined(self, found: Any) -> Any:
        """Several texts are the pieces of a stream, or else separate messages."""
        if isinstance(found, list) and found and all(isinstance(each, str) for each in found):
            return ("\n\n" if self.kind == "json" else "").join(found)
        return found

    def outline(self) -> str:
        paths = dict.fromkeys(islice(_paths(self.data, ""), 100_000))
        listed = ", ".join(islice(paths, _MOST_PATHS)) + ", ..." * (len(paths) > _MOST_PATHS)
        return f"The response has {listed or 'nothing'}. In full: {shown(self.data)}"


class Path:
    """A JMESPath expression, such as `choices[0].message.content`."""

    def __init__(self, setting: str, text: str) -> None:
        self._name = f"{setting} {text!r}"
        try:
            self._expression = jmespath.compile(text)
        except JMESPathError as error:
            raise InputError(
                f"The {self._name} is not JMESPath. Write it like choices[0].message.content, with "
                f'a key that has other characters in double quotes: data."my-key".\n{error}'
            ) from None

    def __str__(self) -> str:
        return self._name

    def search(self, body: Body) -> Any:
        try:
            return self._expression.search(body.data)
        except (JMESPathError, TypeError):
            # A function or a comparison met a value of another type.
            return None


def read_body(raw: bytes, content_type: str, *, expects_json: bool) -> Body:
    header = Message()
    header["content-type"] = content_type
    media = header.get_content_type()
    try:
        text = raw.decode(header.get_content_charset("utf-8")).removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise BadReplyError(f"The response ({content_type}) is not valid text.") from None
    if not text.strip():
        raise BadReplyError("The response is empty.")
    if media == "text/event-stream":
        return _without_errors(Body("events", _events(text)))
    if _WEB_PAGE.match(text):
        raise BadReplyError(f"The response is a web page. Check the url and headers: {text}")
    if media.startswith("text/") and not expects_json:
        return Body("text", text)
    try:
        if _JSON_LINES.search(media):
            lines = filter(str.strip, _LINE_END.split(text))
            return _without_errors(Body("lines", [parse_json(line) for line in lines]))
        return Body("json", parse_json(text))
    except ValueError as error:
        raise BadReplyError(f"The response ({media}) is not JSON ({error}): {text}") from None


def _events(text: str) -> list[dict[str, Any]]:
    events: list[dict[str, Any]] = []
    fields: dict[str, list[str]] = defaultdict(list)
    for line in _LINE_END.split(text):
        name, _, value = line.partition(":")
        if line:
            fields[name].append(value.removeprefix(" "))
            continue
        kind, data = (fields["event"] or ["message"])[-1], "\n".join(fields["data"])
        if (fields["data"] or kind == "error") and data != _END_OF_STREAM:
            events.append({"event": kind, "data": data})
        fields.clear()
    if fields["data"] not in ([], [_END_OF_STREAM]):
        raise BadReplyError(f"The stream ends in the middle of an event: {text}")
    by_kind = defaultdict(list)
    for event in events:
        by_kind[event["event"]].append(event)
    for alike in by_kind.values():
        # A piece of plain text such as `70` or `[1]` is valid JSON too, so all must be.
        with suppress(ValueError):
            values = [parse_json(event["data"]) if event["data"] else "" for event in alike]
            if all(isinstance(value, dict | list | str) for value in values):
                for event, value in zip(alike, values, strict=True):
                    event["data"] = value
            continue
        if alike[0]["data"].startswith('{"'):
            raise BadReplyError(f"An event of the stream is not JSON, unlike the first: {text}")
    return events


def _without_errors(stream: Body) -> Body:
    """A stream reports a failure after its status, and what came before is then no whole reply."""
    for each in stream.data:
        parts = [each, each["data"]] if stream.kind == "events" else [each]
        for part in (part for part in parts if isinstance(part, dict)):
            kinds = {str(part.get(name)).lower() for name in ("event", "type")}
            if part.get("error") or kinds & {"error", "run_error"}:
                raise BadReplyError(f"The stream reports an error: {shown(each)}")
    return stream


def _paths(data: Any, path: str) -> Iterator[str]:
    if isinstance(data, dict):
        for key, value in data.items():
            name = key if key.isascii() and key.isidentifier() else shown(key)
            yield from _paths(value, f"{path}.{name}" if path else name)
    elif isinstance(data, list):
        for value in data:
            yield from _paths(value, f"{path}[]")
    elif data is not None:
        yield path or "@"
