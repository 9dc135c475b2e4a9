"""What the engine expects of anything that answers requests."""

from typing import Literal, Protocol

from graphs.records import Reply, Request

Capability = Literal["log_probabilities", "sampling", "free_text", "hidden_states"]


class Agent(Protocol):
    capabilities: frozenset[Capability]

    async def reply(self, request: Request) -> Reply:
        """Answer one request. A failed call is a reply with status `error`."""

    async def close(self) -> None:
        """Release connections and memory."""
