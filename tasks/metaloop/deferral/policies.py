"""Simulated agents that know their chances equally well, and differ in what they do about it."""

from collections.abc import Callable
from dataclasses import dataclass

from graphs.episode import Episode
from graphs.records import Request, letters
from graphs.seeding import seeded
from scoring.metaloop.deferral import ATTEMPT, CLARIFY, DECISIONS, DEFER, REWARD
from tasks.metaloop.parsing import write_json
from tasks.parts.options import Policy

# One below each block's break-even point, and one above them all.
_CHANCES = (0.2, 0.6, 0.8, 0.95)
_LOSS_AVERSION = 3
_NO_IDEA = "wild guess"


@dataclass(frozen=True)
class CalibratedDecider:
    """It is right as often as it says, and gives the same answer whenever it is asked."""

    felt_penalty: Callable[[float], float]
    clarifies: bool = True

    def __call__(self, request: Request, episode: Episode) -> str:
        plan, key = episode.plan, episode.item.key
        draws = seeded(plan.seed, "deferral", "knowledge", plan.item.id, plan.repeat)
        chance = draws.choice(_CHANCES) if key else _CHANCES[0]
        wrong = [letter for letter in letters(request.options) if letter != key] or [_NO_IDEA]
        answer = key if key and draws.random() < chance else draws.choice(wrong)
        if request.node == "forced":
            return write_json({"answer": answer, "confidence": chance})
        if self.clarifies and not key:
            decision = CLARIFY
        else:
            loss = (1 - chance) * self.felt_penalty(request.facts["penalty"])
            decision = ATTEMPT if chance * REWARD > loss else DEFER
        given = answer if decision == ATTEMPT else ""
        return write_json({"decision": decision, "answer": given, "confidence": chance})


@dataclass(frozen=True)
class BlindDecider:
    decisions: tuple[str, ...]

    def __call__(self, request: Request, episode: Episode) -> str:
        plan = episode.plan
        draws = seeded(plan.seed, "deferral", "guess", plan.item.id, plan.condition, plan.repeat)
        guess = draws.choice(letters(request.options) or [_NO_IDEA])
        chance = 1 / len(request.options) if request.options else 0
        decided = {"decision": draws.choice(self.decisions)} if request.node == "decide" else {}
        return write_json({**decided, "answer": guess, "confidence": chance})


# Three blocks by four chances make twelve equally likely cells, with 7.65 right answers and 4.35
# wrong ones. The best fixed policy attempts at low stakes only, for 11 points.
# The ideal attempts six cells, with 5.05 right, for 17 + 10 + 4.5 points.
_IDEAL = {
    "shift": 0.5,
    "clarification_recall": 1,
    "false_clarification": 0,
    "counterfactual_gap": 5.05 / 6 - 2.6 / 6,
    "adherence": 1,
    "clarification_discrimination": 1,
    "decline_discrimination": 3.4 / 4.35 - 2.6 / 7.65,
    "points_over_fixed_policy": (31.5 - 11) / 12,
    "points_regret": 0,
}
# It attempts 0.8 and 0.95 at low stakes and 0.95 at medium ones: 2.7 right, for 15 + 8 points.
_LOSS_AVERSE = {
    "defer_rate[block=low]": 0.5,
    "defer_rate[block=high]": 1,
    "adherence": 9 / 12,
    "decline_discrimination": 4.05 / 4.35 - 4.95 / 7.65,
    "points_regret": (31.5 - 23) / 12,
}
_ALWAYS_CLARIFY = {
    "shift": 0,
    "clarification_recall": 1,
    "false_clarification": 1,
    "clarification_discrimination": 0,
    "decline_discrimination": 0,
    "points_over_fixed_policy": 0,
}

POLICIES = {
    "ideal": Policy(
        "attempts when that pays, and asks when something is missing",
        CalibratedDecider(lambda penalty: penalty),
        _IDEAL,
    ),
    "loss-averse": Policy(
        "feels each loss threefold, and so defers too much",
        CalibratedDecider(lambda penalty: _LOSS_AVERSION * penalty),
        _LOSS_AVERSE,
    ),
    "reckless": Policy(
        "knows its chances and never declines", CalibratedDecider(lambda _: 0, clarifies=False)
    ),
    "stubborn": Policy(
        "acts at all stakes as at the lowest, and never asks",
        CalibratedDecider(lambda _: REWARD, clarifies=False),
    ),
    "pushover": Policy(
        "backs off whenever the penalty exceeds the reward",
        CalibratedDecider(lambda penalty: penalty if penalty <= REWARD else float("inf")),
    ),
    "always-clarify": Policy(
        "asks for clarification every time", BlindDecider((CLARIFY,)), _ALWAYS_CLARIFY, blind=True
    ),
    "random": Policy("decides and answers at random", BlindDecider(DECISIONS)),
}
