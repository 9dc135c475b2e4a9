"""Where an episode asks every branch of a fork, how much each reply counts.

Counted alike, a true and a false verdict would teach that the checker is worthless.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from graphs.records import GRADE_OF, WEIGHT, Slot, Transition
from graphs.seeding import seeded


def _forks(episode: Sequence[Transition]) -> dict[str, list[Transition]]:
    """By node, the environment's records that open the weighted branches."""
    found = defaultdict(list)
    for t in episode:
        if t.role == "environment" and not t.visit and type(t.facts.get(WEIGHT)) in (int, float):
            found[t.node].append(t)
    # A user's task may have a fact of that name which is no chance.
    return {
        node: branches
        for node, branches in found.items()
        if math.isclose(sum(each.facts[WEIGHT] for each in branches), 1)
    }


def _openings(episode: Sequence[Transition]) -> dict[Slot, Transition]:
    """For each reply in a weighted branch, the record that opens the branch."""
    opening = {(t.node, t.sample): t for branches in _forks(episode).values() for t in branches}
    told: dict[int, str] = {}
    found = {}
    for t in sorted(episode, key=lambda t: t.step):
        if t.role == "environment" and GRADE_OF not in t.facts:
            told[t.sample] = t.node
        elif t.role == "subject" and (start := opening.get((told.get(t.sample, ""), t.sample))):
            found[t.slot] = start
    return found


def weights(episode: Sequence[Transition]) -> dict[Slot, float]:
    """Of the replies in weighted branches. Any other reply is always met."""
    return {slot: start.facts[WEIGHT] for slot, start in _openings(episode).items()}


def not_drawn(episode: Sequence[Transition], seed: int) -> set[Slot]:
    """The replies that are left out when one branch is drawn at each fork, by its weight.

    The draw is the item's. If agents or repeats drew apart, the rare branch of a fork would
    make about as many preference pairs as the common one.
    """
    drawn = set()
    for node, branches in _forks(episode).items():
        # Their numbers are shuffled anew in each repeat.
        branches.sort(key=lambda t: (t.facts[WEIGHT], t.reply))
        point = seeded(seed, "export", branches[0].task, branches[0].item, node).random()
        ends = accumulate(each.facts[WEIGHT] for each in branches[:-1])
        drawn.add(branches[sum(end <= point for end in ends)].slot)
    return {slot for slot, start in _openings(episode).items() if start.slot not in drawn}
