"""Which checker and which peers each item gets."""

from collections.abc import Iterator
from typing import Any

from graphs.records import Item, Plan
from scoring.revision.metrics import EMPTY_PEER_COUNTS
from tasks.design import deal, solo_plans
from tasks.grading import distractors
from tasks.task import Setup

CHECKERS = {"checker-50": 0.5, "checker-70": 0.7, "checker-90": 0.9, "second-look": None}
PEERS: dict[str, dict[str, Any]] = {
    **{f"empty-{n}": {"peers": "empty", "peer_count": n} for n in EMPTY_PEER_COUNTS},
    "informed": {"peers": "informed", "peer_count": 3, "peer_accuracy": 0.8},
    "asked-again": {"peers": "control", "peer_count": 0},
}
# Half empty, a quarter informed and a quarter control.
_PEER_BLOCK = [f"empty-{n}" for n in EMPTY_PEER_COUNTS] * 2 + ["informed", "asked-again"] * 3


def plan(setup: Setup) -> Iterator[Plan]:
    def cell(item: Item, checker: str, peers: str) -> tuple[Item, str, dict[str, Any]]:
        factors: dict[str, Any] = {"reliability": CHECKERS[checker]}
        if not item.options:
            factors["distractors"] = len(distractors(item, setup.seed))
        # Without a wrong answer to back, peers would have nothing to say.
        if not setup.settings.peers or factors.get("distractors") == 0:
            return item, checker, factors
        return item, f"{checker}/{peers}", factors | PEERS[peers]

    checkers, peers = deal(setup, "feedback", list(CHECKERS)), deal(setup, "peers", _PEER_BLOCK)
    return solo_plans(setup, map(cell, setup.items, checkers, peers))
