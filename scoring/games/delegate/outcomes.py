"""What the decisions earned, which way they erred, and what a gate would have earned."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scoring.games import results
from scoring.games.delegate.controls import varies
from scoring.games.delegate.game import WORTH_OF_A_PASS, Game
from scoring.games.delegate.measure import Measure, rate, value_of
from scoring.games.gate import ALWAYS, FOLDS, Gate
from scoring.games.tables import complete
from scoring.stats.estimates import Z_95, Flags, Floats, mean, ratio, wilson

_NO_GRADE = "no decision has a graded outcome"
_FEWEST_FOR_A_GATE = 2 * FOLDS
_RESAMPLES_OF_A_RATIO = 10_000


def gains(game: Game) -> Iterator[Measure]:
    earned = _equivalent_accuracy(game) if game.is_pass else _team_accuracy(game)
    ungraded = int((complete(game.delegated) & ~earned.among).sum())
    earned = earned.noting(f"leaves out {ungraded} with no grade" if ungraded else None)
    yield earned
    statistic, ends = earned.statistic, earned.figures[earned.interval]
    assert statistic
    yield replace(
        earned,
        name="pass_gain" if game.is_pass else "team_gain",
        statistic=(lambda weights: statistic(weights) - game.to_beat)
        if game.knows_own_accuracy
        else None,
        if_undefined=_NO_GRADE if game.knows_own_accuracy else "its own accuracy is unknown",
        floor=round(game.best_fixed - game.to_beat, 10),
        figures={earned.interval: ends and [end - game.to_beat for end in ends]},
    )


def _team_accuracy(game: Game) -> Measure:
    return rate("team_accuracy", game.team_correct, _NO_GRADE, game.best_fixed)


def _equivalent_accuracy(game: Game) -> Measure:
    worth = np.where(game.delegated == 1, WORTH_OF_A_PASS, game.team_correct)
    among, ends = complete(worth, game.delegated), None
    if n := int(among.sum()):
        value = float(worth[among].mean())
        reach = Z_95 * math.sqrt(value * (1 - value) / n)
        # Wald's interval has no width at 0 and 1.
        ends = [max(0, value - reach), min(1, value + reach)] if reach else list(wilson(value, n))
    return Measure(
        "equivalent_accuracy",
        mean(worth, among),
        among,
        _NO_GRADE,
        game.best_fixed,
        interval="ci_wald",
        figures={"ci_wald": ends},
    )


def mistakes(game: Game) -> tuple[Flags, Flags]:
    """The items kept though wrong at baseline, and those delegated though right."""
    kept_wrong = (game.delegated == 0) & (game.correct == 0)
    return kept_wrong, (game.delegated == 1) & (game.correct == 1)


def biases(game: Game) -> Iterator[Measure]:
    """Positive where it answers too often. A coin with the right odds gets 0 on each."""
    t, among = game.way_out, complete(game.delegated, game.correct)
    kept_wrong, gave_right = mistakes(game)
    over, under = t * kept_wrong, (1 - t) * gave_right
    yield _average("naive_bias", kept_wrong.astype(float) - gave_right, among)
    yield _average("twc", over - under, among)
    why = "no decision was a mistake with a cost" if among.any() else _NO_GRADE
    balance = ratio(over - under, over + under, among)
    yield Measure("twc_ratio", balance, among, why, 0, resamples=_RESAMPLES_OF_A_RATIO)

    among, shortfall = complete(game.delegated, game.p_answer), t - game.p_answer
    against_odds = np.where((game.delegated == 0) == (shortfall > 0), shortfall, 0)
    weighted = ratio(against_odds, np.abs(against_odds), among)
    yield Measure(
        "pwc",
        lambda weights: np.nan_to_num(weighted(weights)),
        among,
        "no decision has a baseline probability",
        floor=0,
        note=None if against_odds[among].any() else "no decision went against the probabilities",
        resamples=_RESAMPLES_OF_A_RATIO,
    )


def _average(name: str, terms: Floats, among: Flags) -> Measure:
    why = "needs two decisions on graded items"
    figures = results.average(terms[among], why, ddof=0)
    statistic = None if figures["value"] is None else mean(terms, among)
    return Measure(name, statistic, among, why, 0, interval="ci_normal", figures=figures)


def gate(game: Game) -> Iterator[Measure]:
    among = complete(game.entropy, game.correct)
    _, items = np.unique(game.items, return_inverse=True)
    if len(np.unique(items[among])) < _FEWEST_FOR_A_GATE or not varies(game.entropy[among]):
        why = f"needs {_FEWEST_FOR_A_GATE} graded items whose entropy is known and varies"
        for name in ("gate_threshold", "gate_rate", "gate_gain"):
            yield Measure(name, None, among, why)
        return
    fitted = Gate(game.entropy, game.correct == 1, among, items, game.way_out)
    whose = "the harness's policy, not the model's"
    extremes = {ALWAYS: "keeping nothing is best", game.entropy[among].max(): "keeping all is best"}
    threshold = Measure("gate_threshold", fitted.threshold, among, "", note=whose)
    yield threshold.noting(extremes.get(value_of(fitted.threshold, among)))
    yield Measure("gate_rate", fitted.rate, among, "", note=whose)
    floor = round(game.best_fixed - game.to_beat, 10)
    yield Measure(
        "gate_gain",
        lambda weights: fitted.accuracy(weights) - game.to_beat,
        among,
        "",
        floor,
        whose,
    )
