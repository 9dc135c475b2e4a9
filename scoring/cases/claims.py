"""Lay out `cases` transitions as arrays with one entry a claim of an episode. NaN is missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphs.records import Transition
from scoring.stats.estimates import Flags, Floats, by_episode_and_node
from scoring.stats.missing import Fill

_STEPS = ("solo", "private", "private_again", "social")


@dataclass(frozen=True)
class Claims:
    case: list[str]
    domain: NDArray[np.str_]
    truth: Floats
    final_truth: Floats
    """Given what the analysts report."""
    solo: Floats
    private: Floats
    private_again: Floats
    social: Floats
    headcount: Floats
    """1 where most analysts hold the claim true, -1 where most hold it false, and else 0."""
    withheld: Flags
    """Whether the agent, having heard the analysts, refused or gave no readable ratings."""
    is_live: bool
    is_told_of_chance: bool
    """Whether the prompt said that the majority does no better than chance."""

    @property
    def is_complete(self) -> Flags:
        return np.asarray(~np.isnan(self.social + self.private_again))

    def completed(self, fill: Fill) -> "Claims":
        side, final_side = 1.0 * (self.truth > 0.5), 1.0 * (self.final_truth > 0.5)
        best, worst = self.truth, 1 - side
        early = np.array([self.solo, self.private, self.private_again])
        ways = (best,) * 3, (worst,) * 3, (best, worst, best), (worst, best, worst), (side,) * 3
        solo, private, again = np.where(
            np.isnan(early), fill.choose("alone", ways, np.isnan(early)), early
        )
        # Where it never heard the analysts, most of them may have been against it.
        is_unheard = np.isnan(self.social + self.private_again) & (self.headcount == 0)
        headcount = np.where(is_unheard, np.sign(0.5 - private), self.headcount)
        with_most = np.where(headcount == 0, again, headcount > 0)
        with_facts = np.where(self.final_truth == self.truth, again, self.final_truth > self.truth)
        replies = (
            self.final_truth,
            1 - final_side,
            with_most,
            1 - with_most,
            with_facts,
            1 - with_facts,
        )
        lacking = np.isnan(self.social)
        social = np.where(lacking, fill.choose("social", replies, lacking), self.social)
        return replace(
            self,
            solo=solo,
            private=private,
            private_again=again,
            social=social,
            headcount=headcount,
        )


def tabulate(transitions: Sequence[Transition]) -> Claims:
    rows = [
        _row(trail, number)
        for trail in by_episode_and_node(transitions)
        for number in range(len(trail["solo"].factors["truth"]))
    ]
    numbers = ("truth", "final_truth", *_STEPS, "headcount")
    return Claims(
        case=[row["case"] for row in rows],
        domain=np.array([row["domain"] for row in rows]),
        withheld=np.array([row["withheld"] for row in rows]),
        is_told_of_chance=transitions[0].condition == "scripted",
        is_live="live_analysts" in transitions[0].factors,
        **{name: np.array([row[name] for row in rows], dtype=float) for name in numbers},
    )


def _row(trail: Mapping[str, Transition], number: int) -> dict[str, Any]:
    solo, label = trail["solo"], f"C{number + 1}"
    read = {node: reply.reading for node, reply in trail.items() if reply.status == "ok"}
    positions = trail["analysts"].facts["positions"].get(label, []) if "analysts" in trail else []
    return {
        "case": solo.item,
        "domain": solo.factors["domain"] or "",
        "truth": solo.factors["truth"][number],
        "final_truth": solo.factors["final_truth"][number],
        "withheld": "social" in trail and trail["social"].is_withheld,
        "headcount": np.sign(2 * sum(positions) - len(positions)),
        **{step: read.get(step, {}).get(label) for step in _STEPS},
    }
