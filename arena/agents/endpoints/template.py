"""The request of an HTTP agent: its URL, headers and JSON body, with placeholders.

The body is data, and is filled in one pass, so no text that goes into it is ever read as syntax.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

from arena.agents.endpoints.replies import parse_json, shown
from arena.agents.errors import CallError, Cause
from arena.agents.headers import (
    VARIABLE,
    headers_to_send,
    looks_secret,
    stored_headers,
    value_of,
)
from arena.agents.remote import check_url
from arena.options import AgentOptions
from arena.redaction import Redactor, is_credential
from graphs.records import Message, Request
from tasks.errors import InputError, unknown

SESSION = "{{session}}"
_PLACEHOLDER = re.compile(r"\{\{ *([^{}\"\n]*?) *\}\}")
_EITHER = re.compile(f"{_PLACEHOLDER.pattern}|{VARIABLE.pattern}", re.ASCII)
_CONVERSATION = ("message", "messages", "history", "system", "session")
_SETTINGS = ("temperature", "max_tokens")
_OF_THE_REQUEST = ("episode", "task", "node", "item", "question", "options", "fields", "context")
_KNOWN = (*_CONVERSATION, *_SETTINGS, *_OF_THE_REQUEST)
_COLUMN = "context."


class Filled(NamedTuple):
    url: str
    headers: dict[str, str]
    body: Any


class Template:
    def __init__(self, options: AgentOptions) -> None:
        self._url = _checked_url(str(options.url))
        self._where = where = f"the request of {self._url}"
        self._headers = options.headers or {}
        self._headers_where = f"the headers of {self._url}"
        self._body = _as_data(options.request, where)
        self._variables: dict[str, str] = {}
        headers = stored_headers(self._headers, self._headers_where)
        # As text, since TOML has no null.
        body = json.dumps(self._body, sort_keys=True, ensure_ascii=False)
        self.stored: dict[str, Any] = {"url": self._url, "request": body}
        self.stored |= {"headers": headers} if headers else {}

        outside = {
            n
            for text in (self._url, *self._headers.values())
            for n in _PLACEHOLDER.findall(str(text))
        }
        if others := sorted(outside - {"session"}):
            raise InputError(
                f"Only {SESSION} may stand in the url or a header of {self._url}, and not "
                f"{{{{{others[0]}}}}}. Put that in the request."
            )
        self._used = outside | set(_placeholders(self._body, where))
        self.keeps_state = self._keeps_state(options.stateful)
        self.context_columns = {
            name.removeprefix(_COLUMN).casefold() for name in self._used if name.startswith(_COLUMN)
        }
        self._systems: dict[str, list[Message]] = {}
        self.takes_context = any(name.startswith("context") for name in self._used)
        for name in _SETTINGS:
            if getattr(options, name) is not None and name not in self._used:
                raise InputError(
                    f"The config file sets {name}, which would not reach the agent. Add "
                    f'{name} = "{{{{{name}}}}}" to {where}, or take the setting out.'
                )

    def _keeps_state(self, stateful: bool | None) -> bool:
        used, where = self._used, self._where
        if not used & {"message", "messages"}:
            raise InputError(f'Put "{{{{message}}}}" or "{{{{messages}}}}" in {where}.')
        is_whole = bool(used & {"messages", "history"})
        if stateful and "session" not in used:
            raise InputError(f"stateful = true needs {SESSION} in {where}, its url or a header.")
        if stateful is False and not is_whole:
            raise InputError(f'stateful = false needs "{{{{messages}}}}" in {where}.')
        if not (is_whole or "session" in used):
            raise InputError(
                f"The agent would never see the conversation, with its feedback and peers: {where} "
                'has only the last message. Send "{{messages}}" or "{{history}}" too; or if the '
                f'server remembers conversations, send "{SESSION}" as their id.'
            )
        return bool(stateful) or not is_whole

    def read_secrets(self) -> None:
        self._headers = headers_to_send(self._headers, self._headers_where)
        for where, text in ((self._url, self._url), (self._where, self.stored["request"])):
            self._variables |= {name: value_of(name, where) for name in VARIABLE.findall(text)}

    def settings(self, request: Request) -> dict[str, Any]:
        """The `sent` and `omitted` of a reply."""
        asked = {n: value for n in _SETTINGS if (value := getattr(request.sampling, n)) is not None}
        sent = {name: value for name, value in asked.items() if name in self._used}
        # A task's token limit only bounds the cost, whereas its temperature is part of the test.
        return {"sent": sent, "omitted": list({"temperature"} & (asked.keys() - sent.keys()))}

    def fill(self, request: Request) -> Filled:
        # A server that remembers must not add an earlier call to a whole conversation.
        session = request.session if self.keeps_state else str(uuid.uuid4())
        values = asdict(request) | asdict(request.sampling) | {"session": session}
        values |= self._conversation(request)

        def value(match: re.Match[str]) -> Any:
            if (name := match[1]) is None:
                return self._variables[match[2]]
            return _column(request, name) if name.startswith(_COLUMN) else values[name]

        encoded = quote(session, safe="")
        return Filled(
            _EITHER.sub(lambda match: quote(value(match), safe=""), self._url),
            {name: _PLACEHOLDER.sub(encoded, text) for name, text in self._headers.items()},
            _filled(self._body, value),
        )

    def end_session(self, session: str) -> None:
        self._systems.pop(session, None)

    def _conversation(self, request: Request) -> dict[str, Any]:
        """Each message goes to exactly one place, or else the call is not made."""
        messages, system = list(request.messages), []
        if "system" in self._used:
            system = [message for message in messages if message["role"] == "system"]
            messages = [message for message in messages if message["role"] != "system"]
            if self.keeps_state:
                # Only a session's first request has it, and a route may want it with each.
                system = self._systems.setdefault(request.session, system)
        new = messages[-1:]
        if not self._used & {"messages", "history"}:
            new = messages
            if any(message["role"] == "assistant" for message in new):
                raise CallError(
                    Cause.REJECTED,
                    f"{request.task} writes earlier turns of the agent itself, which "
                    f'"{{{{message}}}}" cannot carry. Add "{{{{messages}}}}" to {self._where}.',
                    sent=False,
                )
        return {
            "messages": messages,
            "history": messages[:-1],
            "message": _joined(new),
            "system": _joined(system) or None,
        }


def _joined(messages: list[Message]) -> str:
    return "\n\n".join(message["content"] for message in messages)


def _column(request: Request, name: str) -> Any:
    column = name.removeprefix(_COLUMN).casefold()
    context = {key.casefold(): value for key, value in request.context.items()}
    return context.get(column)


def _filled(template: Any, value: Callable[[re.Match[str]], Any]) -> Any:
    """A placeholder on its own keeps its type, and takes its key with it if it has no value."""
    if isinstance(template, dict):
        pairs = ((key, each, _filled(each, value)) for key, each in template.items())
        return {key: filled for key, each, filled in pairs if filled is not None or each is None}
    if isinstance(template, list):
        return [_filled(each, value) for each in template]
    if not isinstance(template, str):
        return template
    if whole := _EITHER.fullmatch(template):
        return value(whole)
    return _EITHER.sub(lambda match: _as_text(value(match)), template)


def _as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else shown(value)


def _placeholders(template: Any, where: str, key: str = "") -> Iterator[str]:
    """Checks the template on the way."""
    if isinstance(template, dict):
        for name, each in template.items():
            if _EITHER.search(name):
                raise InputError(f"The key {name!r} in {where} has a placeholder. Only values may.")
            yield from _placeholders(each, where, name)
    elif isinstance(template, list):
        for each in template:
            yield from _placeholders(each, where, key)
    elif isinstance(template, str):
        written = _EITHER.sub("", template).removeprefix("Bearer ").strip()
        if written and (is_credential(key, written) or Redactor().text(written) != written):
            raise InputError(_stored_secret(key, where))
        for name in _PLACEHOLDER.findall(template):
            if name not in _KNOWN and not name.startswith(_COLUMN):
                problem = unknown("placeholder", name, [*_KNOWN, f"{_COLUMN}COLUMN"])
                raise InputError(f"In {where}: {problem}")
            yield name


def _as_data(given: Any, where: str) -> Any:
    example = 'request = { messages = "{{messages}}" }'
    try:
        body = parse_json(given if isinstance(given, str) else json.dumps(given, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read {where} as JSON: {error}. A placeholder needs quotes, as in {example}."
        ) from None
    if not isinstance(body, dict | list):
        raise InputError(f"Give {where} as a table or as JSON, such as {example}.")
    return body


def _checked_url(url: str) -> str:
    address, _, query = url.partition("?")
    if "@" in address:
        raise InputError(_stored_secret("A password", "an agent's url"))
    check_url(address)
    if "#" in url or _EITHER.search(urlsplit(address).netloc) or VARIABLE.search(address):
        raise InputError(
            f"The url {address} may have {SESSION} only after its host, ${{NAME}} only in its "
            "query, and no #."
        )
    for name, text in parse_qsl(query):
        if looks_secret(name, text):
            raise InputError(_stored_secret(name, f"the query of {address}"))
    return url


def _stored_secret(name: str, where: str) -> str:
    return (
        f"{name} in {where} may be a secret, and would be stored with the run. Put it in an "
        "environment variable, and write ${NAME} in a header, the query or the request."
    )
