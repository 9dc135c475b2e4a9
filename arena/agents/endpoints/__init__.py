"""Agents that run outside Arena: behind an HTTP `route`, or as a `command` that speaks JSON Lines.

Such an agent's fault is often about one item, so it is recorded as that call's error and not
retried. The agent is stopped only when it fails on item after item.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count, groupby
from typing import Any

from arena.agents.endpoints.replies import BadReplyError
from arena.agents.errors import CallError, Cause
from arena.options import AgentOptions
from graphs.calls import Capability
from graphs.records import Reply, Request
from tasks.errors import InputError

_MOST_FAILED_ITEMS = 8
_MOST_SILENT_ITEMS = 3


class EndpointAgent(ABC):
    capabilities: frozenset[Capability] = frozenset({"sampling", "free_text"})
    keeps_state: bool
    takes_context: bool
    settings: dict[str, Any]
    """Its definition as the manifest stores it, without secrets."""
    version: str | None = None

    def __init__(self, name: str, timeout: float, warn: Callable[[str], None]) -> None:
        self._name = name
        self._timeout = timeout
        self._warn = warn
        self._warned_of: set[str] = set()
        self._failures = FailureStreak(timeout)

    @abstractmethod
    def start(self) -> None:
        """Find the secrets or the program. Nothing is called or started yet."""

    @abstractmethod
    async def exchange(self, request: Request) -> Reply:
        """Raises `BadReplyError` to end the call, or `CallError` to leave that to the runner."""

    @abstractmethod
    async def close(self) -> None: ...

    def fingerprint(self) -> dict[str, str]:
        """A hash of each of its files that Arena can see, by name."""
        return {}

    def attempted(self, request: Request) -> dict[str, Any]:
        """The attributes of a `Reply` that say what went out."""
        return {}

    async def reply(self, request: Request) -> Reply:
        call = self._failures.begin(request.item)
        try:
            reply = await self.exchange(request)
        except BadReplyError as error:
            reply = Reply(status="error", error=str(error))
        except BaseException:
            self._failures.forget(call)
            raise
        if reply.status != "error":
            self._failures.note_reply(call)
        elif self._failures.note_failure(call):
            raise CallError(Cause.KEEPS_FAILING, str(reply.error))
        return replace(reply, model=self.version, **self.attempted(request))

    def _warn_once(self, topic: str, text: str) -> None:
        if topic not in self._warned_of:
            self._warned_of.add(topic)
            self._warn(f"{self._name}: {text}")

    def _too_late(self) -> str:
        return f"No reply from {self._name} within {self._timeout:g} seconds (--timeout)."


def load_endpoint(
    options: AgentOptions, timeout: float, warn: Callable[[str], None]
) -> EndpointAgent:
    if options.spec != options.address or None not in (options.url, options.command):
        raise InputError(
            "An agent has more than one of spec, url and command. Keep one, and choose an agent "
            "of the config file by its label alone."
        )
    if options.url is not None:
        from arena.agents.endpoints.route import HttpAgent

        return HttpAgent(options, timeout, warn)
    if os.name != "posix":
        raise InputError("A command agent needs Linux or macOS. Serve it at a url instead.")
    from arena.agents.endpoints.command import CommandAgent

    return CommandAgent(options, timeout, warn)


@dataclass
class _Call:
    item: str
    began: float
    has_failed: bool = False


class FailureStreak:
    """Tells a broken agent from one that fails on some items.

    Failures come back sooner than replies, so calls count in the order in which they began. The
    branches of an episode fail together, so only different items count.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._numbers = count()
        self._calls: dict[int, _Call] = {}
        """Those that began after the latest that got a reply."""
        self._has_replied = False

    def begin(self, item: str) -> int:
        number = next(self._numbers)
        self._calls[number] = _Call(item, time.monotonic())
        return number

    def forget(self, number: int) -> None:
        self._calls.pop(number, None)

    def note_reply(self, number: int) -> None:
        self._has_replied = True
        self._calls = {later: call for later, call in self._calls.items() if later > number}

    def note_failure(self, number: int) -> bool:
        """Whether the agent should stop."""
        if number not in self._calls:
            return False
        self._calls[number].has_failed = True
        runs = groupby(self._calls.values(), key=lambda call: call.has_failed)
        return any(self._is_too_long(list(calls)) for have_failed, calls in runs if have_failed)

    def _is_too_long(self, streak: list[_Call]) -> bool:
        is_slow = time.monotonic() - streak[0].began >= _MOST_SILENT_ITEMS * self._timeout
        most = _MOST_SILENT_ITEMS if is_slow and not self._has_replied else _MOST_FAILED_ITEMS
        return len({call.item for call in streak}) >= most
