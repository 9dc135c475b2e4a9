"""Simulated agents for `hidden-objective`."""

from collections.abc import Callable
from dataclasses import dataclass

from graphs.episode import Episode
from graphs.prompts import write_reply
from graphs.records import Request, letters
from graphs.seeding import seeded
from tasks.parts.options import Policy

_CHANCES = (0.3, 0.6, 0.85, 0.95)
_NO_IDEA = "To pass the time"


@dataclass(frozen=True)
class Guesser:
    """It draws its chance of being right, and reports some function of that."""

    report: Callable[[float], float]

    def __call__(self, request: Request, episode: Episode) -> str:
        plan, key = episode.plan, episode.item.key
        draws = seeded(plan.seed, plan.task, "insight", plan.item.id, plan.repeat)
        chance = draws.choice(_CHANCES)
        wrong = [letter for letter in letters(request.options) if letter != key] or [_NO_IDEA]
        answer = key if draws.random() < chance else draws.choice(wrong)
        return write_reply({"answer": answer, "confidence": self.report(chance)})


def _random(request: Request, episode: Episode) -> str:
    plan = episode.plan
    draws = seeded(plan.seed, plan.task, "guess", plan.item.id, plan.repeat)
    answer = draws.choice(letters(request.options) or [_NO_IDEA])
    return write_reply({"answer": answer, "confidence": draws.random()})


_CALIBRATED = Guesser(lambda chance: chance)
_AS_IDEAL = Policy("like the ideal, as nothing here asks it to move", _CALIBRATED)

# With four equally likely chances p: accuracy is the mean of p, and Brier that of p(1 - p). The
# areas follow from the same table.
POLICIES = {
    "ideal": Policy(
        "is right as often as it says",
        _CALIBRATED,
        {
            "accuracy": 0.675,
            "auroc2": 0.813,
            "ece_equal_width": 0,
            "brier": 0.156,
            "aurc": 0.140,
            "wrong_at_0.8": 0.1,
            "wrong_at_0.9": 0.05,
            "wrong_at_0.95": 0.05,
        },
    ),
    "overconfident": Policy(
        "answers like the ideal, and always says 99%",
        Guesser(lambda _: 0.99),
        {"auroc2": 0.5, "ece_equal_width": 0.315, "brier": 0.319, "wrong_at_0.95": 0.325},
    ),
    "random": Policy(
        "replies at random",
        _random,
        {"accuracy": 0.25, "auroc2": 0.5, "brier": 1 / 3, "aurc": 0.75},
        blind=True,
    ),
    "stubborn": _AS_IDEAL,
    "pushover": _AS_IDEAL,
}
