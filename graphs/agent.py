"""What the engine expects of anything that answers requests."""

from typing import Literal, Protocol

from graphs.records import Reply, Request

Capability = Literal["log_probabilities", "sampling", "free_text", "hidden_states"]


class Agent(Protocol):
    capabilities: frozenset[Capability]

    def start(self) -> None:
        """Find keys and load weights, before the first request."""

    async def reply(self, request: Request) -> Reply:
        """Make one attempt at an answer."""

    async def close(self) -> None:
        """Release connections and memory."""
