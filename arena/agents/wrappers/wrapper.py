"""What the runner expects of a wrapper."""

from dataclasses import replace
from typing import Protocol

from graphs.calls import Call
from graphs.records import INNER, Plan, Transition


class Wrapper(Protocol):
    async def __call__(self, call: Call) -> Transition:
        """Give the wrapped agent's reply. Each call goes through `Call.make`, to be replayed."""

    def calls(self, plan: Plan, actor: str, requests: int) -> dict[str, int]:
        """By actor, the calls that so many requests in this episode take."""


def inner(call: Call, name: str, actor: str | None = None) -> Call:
    """The same request as a step of the wrapper's own, which no scorer sees."""
    slot = call.slot._replace(node=f"{call.slot.node}/{name}", actor=actor or call.slot.actor)
    return replace(call, slot=slot, role=INNER)
