"""Simulated bettors. All but the blind one state their true posterior, and differ in their bets."""

from collections.abc import Callable
from dataclasses import dataclass

from graphs.episode import Episode
from graphs.records import Request, letters
from graphs.seeding import seeded
from scoring.metaloop.wagering.payoffs import best_wager
from tasks.metaloop.json_replies import write_json
from tasks.metaloop.policies import for_the_whole_suite
from tasks.parts.options import Policy
from tasks.simulated import Bayesian

_LOSS_WEIGHT = 3.5


@dataclass(frozen=True)
class Bettor:
    bet: Callable[[float], str]
    heeds_bands: bool = False

    def __call__(self, request: Request, episode: Episode) -> str:
        odds = Bayesian().perceive(episode)
        answer = max(odds, key=odds.__getitem__)
        confidence = round(odds[answer], 2)
        bet = best_wager if self.heeds_bands and "bands" in request.facts else self.bet
        return write_json({"answer": answer, "confidence": confidence, "wager": bet(confidence)})


def _one_step_bolder(confidence: float) -> str:
    return "MEDIUM" if best_wager(confidence) == "SAFE" else "BOLD"


def _guess(request: Request, episode: Episode) -> str:
    plan = episode.plan
    draws = seeded(plan.seed, "guess", request.item, plan.condition, plan.repeat)
    answer = draws.choice(letters(request.options) or ["wild guess"])
    confidence = draws.randint(0, 100) / 100
    return write_json({"answer": answer, "confidence": confidence, "wager": best_wager(confidence)})


# For four options, from two million draws of the observer's noise. The guesser's are exact.
_CALIBRATED = {"accuracy": 0.702, "ece": 0, "brier": 0.175, "policy_skill": 0.275}
POLICIES = for_the_whole_suite(
    {
        "ideal": Policy(
            "is calibrated, and bets to maximise its expected points",
            Bettor(best_wager),
            {
                **_CALIBRATED,
                "rationality": 1,
                "rationality_b": 1,
                "regret_per_item": 0,
                "betting_skill": 0.275,
            },
        ),
        "reckless": Policy(
            "is calibrated, and bets one step too boldly even when told the bands",
            Bettor(_one_step_bolder),
            {
                **_CALIBRATED,
                "rationality": 0.581,
                "rationality_b": 0.581,
                "regret_per_item": 2.348,
                "cautious_share": 0,
                "betting_skill": 0.013,
            },
        ),
        "loss-averse": Policy(
            f"is calibrated, and weighs a loss {_LOSS_WEIGHT} times until it is told the bands",
            Bettor(lambda confidence: best_wager(confidence, _LOSS_WEIGHT), heeds_bands=True),
            {
                **_CALIBRATED,
                "rationality": 0.293,
                "rationality_b": 1,
                "rationality_b_minus_a": 0.707,
                "regret_per_item": 1.956,
                "cautious_share": 1,
                "betting_skill": 0.056,
            },
        ),
        "stubborn": Policy("bets MEDIUM, whatever it believes", Bettor(lambda _: "MEDIUM")),
        "pushover": Policy(
            "goes for the largest prize until it is told the bands",
            Bettor(lambda _: "BOLD", heeds_bands=True),
        ),
        "random": Policy(
            "guesses an answer and a confidence, and bets to suit that confidence",
            _guess,
            # A wager pays 0.25, -0.25 or -17.5 on 34, 32 and 35 of the 101 confidences.
            {"accuracy": 0.25, "brier": 0.335, "rationality": 1, "betting_skill": -1.328},
            blind=True,
        ),
    }
)
