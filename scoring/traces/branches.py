"""The branches of an episode that forks its conversation, for showing it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from graphs.records import WEIGHT, Slot, Transition


class Fork(NamedTuple):
    """A node at which the environment opens branches, each with a `sample` of its own."""

    after: str
    """The node whose first sample they all continue."""
    name: Callable[[Transition], str]
    """Of a branch, from the record that opens it."""


class Branch(NamedTuple):
    opening: Slot
    name: str
    after: str
    """The reply that it forks from, in words."""
    weight: float | None
    """Its chance among the branches of its fork, unless it is always met."""

    @property
    def about(self) -> str:
        weight = "" if self.weight is None else f", with a weight of {self.weight:.2g}"
        return f"forks from {self.after}{weight}"


def branches_of(episode: Sequence[Transition], forks: Mapping[str, Fork]) -> dict[Slot, Branch]:
    """The branch of each transition that is in one. An episode with a single path has none."""
    openings = {t.slot for t in episode if t.node in forks and t.role == "environment"}
    openings = {slot for slot in openings if not slot.visit}
    if max(Counter(slot.node for slot in openings).values(), default=0) < 2:
        return {}
    current: dict[int, Branch] = {}
    names: dict[str, str] = {}
    found = {}
    for t in sorted(episode, key=lambda t: t.step):
        if t.slot in openings:
            after, name = forks[t.node]
            branch = Branch(t.slot, name(t), names.get(after, after), t.facts.get(WEIGHT))
            current[t.sample] = branch
        if t.sample in current:
            found[t.slot] = current[t.sample]
            if not t.sample:
                names[t.node] = f"{t.node} ({current[0].name})"
    return found


def branch_by_branch(
    episode: Sequence[Transition], branches: Mapping[Slot, Branch]
) -> list[Transition]:
    """So that a reply follows its prompt. Within a branch, the order stays."""
    order = list(dict.fromkeys(branches.get(t.slot) for t in episode))
    return sorted(episode, key=lambda t: order.index(branches.get(t.slot)))
