"""Put the retries that OpenAI's client makes by itself under the caps, as calls of their own.

LangChain's callbacks do not show them, and the client's public hook can be set only when it is
built. So its wait before a retry is wrapped, with no effect outside an agent's model call.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from arena.agents.errors import CallError
from arena.agents.remote.responses import diagnose, error_response
from arena.steps.reporting import Listener

OnRetry = Callable[[CallError], tuple[Listener, object] | None]
"""Ends the try that failed. Gives whom to ask for the next one, and the key of the call."""


def watch_retries(on_retry: OnRetry) -> None:
    if client := sys.modules.get("openai._base_client"):
        _wrap(client, on_retry)


@cache
def _wrap(client: Any, on_retry: OnRetry) -> None:
    classes = [getattr(client, f"{kind}APIClient", None) for kind in ("Sync", "Async")]
    waits: list[Any] = [getattr(each, "_sleep_for_retry", None) for each in classes]
    if not all(waits):
        return

    def wait(*args: Any, **kwargs: Any) -> None:
        asking = on_retry(_failure())
        waits[0](*args, **kwargs)
        if asking:
            asking[0].wait_for_permit(asking[1])

    async def await_(*args: Any, **kwargs: Any) -> None:
        asking = on_retry(_failure())
        await waits[1](*args, **kwargs)
        if asking:
            await asking[0].await_permit(asking[1])

    client.SyncAPIClient._sleep_for_retry = wait
    client.AsyncAPIClient._sleep_for_retry = await_


def _failure() -> CallError:
    """The client waits inside its `except` block, and has not read a streamed response."""
    error, where = sys.exception(), "The agent's model"
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return error_response(where, status, "its client tried again.", {})
    return diagnose(error if isinstance(error, Exception) else Exception(), where)
