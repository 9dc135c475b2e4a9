"""What the runner expects of a wrapper."""

from dataclasses import replace
from typing import Protocol

from graphs.episode import Turn
from graphs.records import INNER, Plan, Transition


class Wrapper(Protocol):
    async def __call__(self, turn: Turn) -> Transition:
        """Give the wrapped agent's reply. Each call goes through `Turn.put`, to be replayed."""

    def calls(self, plan: Plan, actor: str, requests: int) -> dict[str, int]:
        """By actor, the calls that so many requests in this episode take."""


def inner(turn: Turn, name: str, actor: str | None = None) -> Turn:
    """The same request as a step of the wrapper's own, which no scorer sees."""
    slot = turn.slot._replace(node=f"{turn.slot.node}/{name}", actor=actor or turn.slot.actor)
    return replace(turn, slot=slot, role=INNER)
