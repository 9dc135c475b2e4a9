"""Take one episode through its graph with made-up replies, to see what it would ask."""

from collections import Counter
from collections.abc import Sequence

from graphs.episode import Episode, episode_id
from graphs.machine import Machine
from graphs.records import Field, Plan, Reply, Request, Slot, Transition
from graphs.wording import write_reply


class Rehearsal:
    """A journal that stores nothing and calls no agent."""

    def __init__(self, recorded: Sequence[tuple[str, Transition]]) -> None:
        self.calls: list[tuple[str, Request, Reply]] = []
        """Each actor, with what it would be asked and the shortest readable reply."""
        self.replayed: Counter[str] = Counter()
        self.ended = False
        self._recorded = {(t.slot, request_hash): t for request_hash, t in recorded}

    async def play(self, machine: Machine, plan: Plan) -> None:
        try:
            await machine.run(Episode(episode_id(plan), plan, self))
        except Exception:
            # Made-up replies may never leave a loop. The count of calls does not rest on them.
            return
        self.ended = True

    def recall(self, slot: Slot, request_hash: str) -> Transition | None:
        transition = self._recorded.get((slot, request_hash))
        # After a new reply, whether a later record still fits depends on what that reply says.
        if self.calls or transition is None or transition.status == "error":
            return None
        self.replayed[slot.actor] += 1
        return transition

    def add(self, transition: Transition, request_hash: str) -> None:
        """A rehearsal leaves no record."""

    async def committed(self) -> None:
        """Nor does it wait for one."""

    async def call(self, actor: str, request: Request) -> Reply:
        values = {name: _any_value(field) for name, field in request.fields.items()}
        reply = Reply(text=write_reply(values), values=values)
        self.calls.append((actor, request, reply))
        return reply


def _any_value(field: Field) -> str | float:
    return 0.5 if field.kind == "probability" else next(iter(field.choices), "A few words.")
