"""How much the baseline's probabilities say: the signal that there is to use."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from scoring.games.delegate.game import Game
from scoring.games.delegate.measure import Measure, rate
from scoring.games.tables import complete
from scoring.measures import calibration
from scoring.measures.confidence import auroc_interval, confidence_metrics, stratified_auroc
from scoring.measures.ranking import tallier
from scoring.stats.estimates import MIN_PER_OUTCOME, Floats

_GRADES = ("right", "wrong")


def signal(game: Game) -> Iterator[Measure]:
    chance = game.chance[complete(game.chance, game.correct)]
    guessing = float(chance.mean()) if len(chance) else None
    yield rate("baseline_accuracy", game.correct, "no baseline answer is graded", guessing)
    yield area(game, "auroc2", game.p_answer, game.correct, _GRADES)
    yield entropy_area(game, "auroc2_entropy", game.entropy)

    among = complete(game.p_answer, game.correct)
    tally = tallier(game.p_answer, game.correct == 1, among)
    why = "no answer has both a probability and a grade"
    blind = float(np.mean(chance * (1 - chance))) if len(chance) else None
    yield Measure("brier", lambda weights: calibration.brier(tally(weights)), among, why, blind)
    general = confidence_metrics(game.p_answer, game.correct == 1, among)
    ece = next(metric for metric in general if metric.name == "ece_equal_width")
    yield Measure(ece.name, ece.statistic, among, why, 0, ece.note, at_least=ece.at_least)


def entropy_area(game: Game, name: str, entropy: Floats) -> Measure:
    return area(game, name, -entropy, game.correct, _GRADES)


def area(game: Game, name: str, score: Floats, outcome: Floats, labels: tuple[str, str]) -> Measure:
    """`labels` describe the items whose outcome is 1, and 0."""
    among = complete(score, outcome)
    counts = [int((outcome[among] == each).sum()) for each in (1, 0)]
    fewest, rarer = min(zip(counts, labels, strict=True))
    why = (
        "no two items alike in options, level and family differ in outcome"
        if fewest
        else f"no item is {rarer}"
    )
    is_scarce = fewest < MIN_PER_OUTCOME

    def newcombe(value: float, items: NDArray[np.intp]) -> tuple[float, float]:
        return auroc_interval(value, outcome[among] == 1, game.strata[among], items[among])

    return Measure(
        name,
        stratified_auroc(score, outcome == 1, game.strata, among) if fewest else None,
        among,
        why if among.any() else "no trial has both probabilities and an outcome",
        floor=0.5,
        resamples=2000,
        note=f"only {fewest} {rarer}" if is_scarce else None,
        at_least=newcombe if is_scarce else None,
    )
