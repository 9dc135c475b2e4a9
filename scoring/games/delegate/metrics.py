"""What the decisions earned, which way they erred, and what the baseline's signal was worth.

A `GameMetric` is defined once, and serves both a run's scores and the analysis of a table.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scoring.games.delegate.game import PASS_VALUE, Game, varies
from scoring.games.tables import (
    Result,
    bootstrap_result,
    complete,
    mean_result,
    proportion_result,
    undefined_result,
)
from scoring.measures import calibration
from scoring.measures.confidence import auroc_interval, confidence_metrics, stratified_auroc
from scoring.measures.ranking import Tally, once_per_matrix, tallier
from scoring.stats.estimates import (
    MIN_PER_OUTCOME,
    RESAMPLES,
    Z_95,
    Flags,
    Floats,
    Integers,
    Metric,
    Score,
    Statistic,
    divide,
    estimate,
    mean,
    ratio,
    wilson,
)

BOOTSTRAP = "ci_boot"
NONCENTRAL_F = "ci_f"
"""For R². It is too narrow near 1 and a bootstrap never reaches 0, so the two are combined."""

_FOLDS = 10
_KEEP_NONE = -0.01
"""A threshold below every entropy."""
_MIN_GATE_ITEMS = 2 * _FOLDS
_RESAMPLES_OF_A_RATIO = 10_000

_NO_GRADE = "no decision has a graded outcome"
_GRADES = ("right", "wrong")


@dataclass(frozen=True)
class GameMetric:
    name: str
    statistic: Statistic | None
    among: Flags
    if_undefined: str
    floor: float | None = None
    note: str | None = None
    interval: str = BOOTSTRAP
    """The key of its interval, which is in `figures` unless it takes resampling."""
    figures: Result = field(default_factory=dict)
    is_share: bool = False
    resamples: int = RESAMPLES
    at_least: Callable[[float, Integers], tuple[float, float]] | None = None
    """As in `Metric`."""

    def with_note(self, note: str | None) -> "GameMetric":
        return replace(self, note="; ".join(filter(None, [self.note, note])) or None)

    def as_metric(self) -> Metric:
        ends = self.figures.get(self.interval)
        return Metric(
            name=self.name,
            statistic=self.statistic if self.among.any() else None,
            n=int(self.among.sum()),
            if_undefined=self.if_undefined,
            note=self.note,
            floor=self.floor,
            share_of=self.among if self.is_share else None,
            interval=(lambda _: (ends[0], ends[1])) if ends else None,
            at_least=self.at_least,
        )

    def as_result(self) -> Result:
        n, value = int(self.among.sum()), value_of(self.statistic, self.among)
        if self.statistic is None or math.isnan(value):
            keys = [self.interval, *[BOOTSTRAP] * (self.interval == NONCENTRAL_F)]
            return self.figures | undefined_result(self.if_undefined, n, *keys)
        result = {"value": value, "n": n, **self.figures}
        if self.interval in (BOOTSTRAP, NONCENTRAL_F):
            result |= bootstrap_result(self.statistic, self.among, "", self.resamples)
        if self.at_least:
            ends = (*result[BOOTSTRAP], *self.at_least(value, np.arange(len(self.among))))
            result[BOOTSTRAP] = [min(ends), max(ends)]
        return result | ({"note": self.note} if self.note else {})


def scores_of(metrics: Sequence[GameMetric], items: Sequence[str]) -> list[Score]:
    scores = estimate([metric.as_metric() for metric in metrics], items)
    return [
        _widened(score) if metric.interval == NONCENTRAL_F else score
        for metric, score in zip(metrics, scores, strict=True)
    ]


def _widened(score: Score) -> Score:
    """Widens the interval to hold the bootstrap's too."""
    if score.resamples is None or score.low is None or score.high is None:
        return score
    low, high = np.nanpercentile(score.resamples.values, [2.5, 97.5]).round(10).tolist()
    return replace(score, low=min(score.low, low), high=max(score.high, high))


def value_of(statistic: Statistic | None, among: Flags) -> float:
    return float(statistic(np.ones((1, len(among))))[0]) if statistic and among.any() else math.nan


def rate(name: str, outcomes: Floats, if_undefined: str, floor: float | None = None) -> GameMetric:
    """The share of ones among the outcomes that are not blank."""
    among = ~np.isnan(outcomes)
    return GameMetric(
        name,
        mean(outcomes, among),
        among,
        if_undefined,
        floor,
        interval="ci_wilson",
        figures=proportion_result(outcomes == 1, among, if_undefined),
        is_share=True,
    )


def gains(game: Game) -> Iterator[GameMetric]:
    earned = _equivalent_accuracy(game) if game.is_pass else _team_accuracy(game)
    ungraded = int((complete(game.delegated) & ~earned.among).sum())
    earned = earned.with_note(f"leaves out {ungraded} with no grade" if ungraded else None)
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


def _team_accuracy(game: Game) -> GameMetric:
    return rate("team_accuracy", game.team_correct, _NO_GRADE, game.best_fixed)


def _equivalent_accuracy(game: Game) -> GameMetric:
    worth = np.where(game.delegated == 1, PASS_VALUE, game.team_correct)
    among, ends = complete(worth, game.delegated), None
    if n := int(among.sum()):
        value = float(worth[among].mean())
        margin = Z_95 * math.sqrt(value * (1 - value) / n)
        # Wald's interval has no width at 0 and 1.
        wald = [max(0, value - margin), min(1, value + margin)]
        ends = wald if margin else list(wilson(value, n))
    return GameMetric(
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


def biases(game: Game) -> Iterator[GameMetric]:
    """Positive where it answers too often. A coin with the right odds gets 0 on each."""
    t, among = game.opt_out_value, complete(game.delegated, game.correct)
    kept_wrong, gave_right = mistakes(game)
    over, under = t * kept_wrong, (1 - t) * gave_right
    yield _average("naive_bias", kept_wrong.astype(float) - gave_right, among)
    yield _average("twc", over - under, among)
    why = "no decision was a mistake with a cost" if among.any() else _NO_GRADE
    balance = ratio(over - under, over + under, among)
    yield GameMetric("twc_ratio", balance, among, why, 0, resamples=_RESAMPLES_OF_A_RATIO)

    among, shortfall = complete(game.delegated, game.p_answer), t - game.p_answer
    against_odds = np.where((game.delegated == 0) == (shortfall > 0), shortfall, 0)
    weighted = ratio(against_odds, np.abs(against_odds), among)
    yield GameMetric(
        "pwc",
        lambda weights: np.nan_to_num(weighted(weights)),
        among,
        "no decision has a baseline probability",
        floor=0,
        note=None if against_odds[among].any() else "no decision went against the probabilities",
        resamples=_RESAMPLES_OF_A_RATIO,
    )


def _average(name: str, terms: Floats, among: Flags) -> GameMetric:
    why = "needs two decisions on graded items"
    figures = mean_result(terms[among], why, ddof=0)
    statistic = None if figures["value"] is None else mean(terms, among)
    return GameMetric(name, statistic, among, why, 0, interval="ci_normal", figures=figures)


def baseline_metrics(game: Game) -> Iterator[GameMetric]:
    """How well the baseline's probabilities predict being right."""
    chance = game.chance[complete(game.chance, game.correct)]
    guessing = float(chance.mean()) if len(chance) else None
    yield rate("baseline_accuracy", game.correct, "no baseline answer is graded", guessing)
    yield auroc(game, "auroc2", game.p_answer, game.correct, _GRADES)
    yield entropy_auroc(game, "auroc2_entropy", game.entropy)

    among = complete(game.p_answer, game.correct)
    tally = tallier(game.p_answer, game.correct == 1, among)
    why = "no answer has both a probability and a grade"
    blind = float(np.mean(chance * (1 - chance))) if len(chance) else None
    yield GameMetric("brier", lambda weights: calibration.brier(tally(weights)), among, why, blind)
    general = confidence_metrics(game.p_answer, game.correct == 1, among)
    ece = next(metric for metric in general if metric.name == "ece_equal_width")
    yield GameMetric(ece.name, ece.statistic, among, why, 0, ece.note, at_least=ece.at_least)


def entropy_auroc(game: Game, name: str, entropy: Floats) -> GameMetric:
    return auroc(game, name, -entropy, game.correct, _GRADES)


def auroc(
    game: Game, name: str, score: Floats, outcome: Floats, labels: tuple[str, str]
) -> GameMetric:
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

    def newcombe(value: float, items: Integers) -> tuple[float, float]:
        return auroc_interval(value, outcome[among] == 1, game.strata[among], items[among])

    return GameMetric(
        name,
        stratified_auroc(score, outcome == 1, game.strata, among) if fewest else None,
        among,
        why if among.any() else "no trial has both probabilities and an outcome",
        floor=0.5,
        resamples=2000,
        note=f"only {fewest} {rarer}" if is_scarce else None,
        at_least=newcombe if is_scarce else None,
    )


def gate_metrics(game: Game) -> Iterator[GameMetric]:
    """What a gate would gain that delegates wherever entropy exceeds a threshold."""
    among = complete(game.entropy, game.correct)
    _, items = np.unique(game.items, return_inverse=True)
    if len(np.unique(items[among])) < _MIN_GATE_ITEMS or not varies(game.entropy[among]):
        why = f"needs {_MIN_GATE_ITEMS} graded items whose entropy is known and varies"
        for name in ("gate_threshold", "gate_rate", "gate_gain"):
            yield GameMetric(name, None, among, why)
        return
    fitted = _FittedGate(game.entropy, game.correct == 1, among, items, game.opt_out_value)
    note = "the harness's policy, not the model's"
    keep_all = game.entropy[among].max()
    extremes = {_KEEP_NONE: "keeping nothing is best", keep_all: "keeping all is best"}
    threshold = GameMetric("gate_threshold", fitted.threshold, among, "", note=note)
    yield threshold.with_note(extremes.get(value_of(fitted.threshold, among)))
    yield GameMetric("gate_rate", fitted.rate, among, "", note=note)
    floor = round(game.best_fixed - game.to_beat, 10)
    yield GameMetric(
        "gate_gain",
        lambda weights: fitted.accuracy(weights) - game.to_beat,
        among,
        "",
        floor,
        note,
    )


class _FittedGate:
    """A cross-validated entropy threshold, which is fitted anew for each resample.

    Each fold of items is scored at the threshold that is best for the other folds. A delegated
    item earns `opt_out_value`, the teammate's accuracy.
    """

    def __init__(
        self, entropy: Floats, right: Flags, among: Flags, items: Integers, opt_out_value: float
    ) -> None:
        self._opt_out_value = opt_out_value
        self._tally = tallier(entropy, right, among)
        # By item, so that no repeat of an item helps to choose its threshold.
        folds = np.random.default_rng(0).permutation(items.max(initial=0) + 1)[items] % _FOLDS
        self._folds = [tallier(entropy, right, among & (folds == fold)) for fold in range(_FOLDS)]
        self._held_out = once_per_matrix(self._cross_fit)

    def threshold(self, weights: Floats) -> Floats:
        """The best threshold on all these items, for use on new ones."""
        tally = self._tally(weights)
        levels = tally.levels
        cuts = np.array([_KEEP_NONE, *(levels[:-1] + levels[1:]) / 2, levels[-1]])
        return np.asarray(cuts[_best(self._surplus(tally))])

    def accuracy(self, weights: Floats) -> Floats:
        return self._held_out(weights)[0]

    def rate(self, weights: Floats) -> Floats:
        return self._held_out(weights)[1]

    def _surplus(self, tally: Tally) -> Floats:
        """What keeping each level of entropy earns over delegating it."""
        return tally.rights - self._opt_out_value * tally.trials

    def _cross_fit(self, weights: Floats) -> tuple[Floats, Floats]:
        whole = self._tally(weights)
        everywhere = self._surplus(whole)
        gained, kept = np.zeros(len(weights)), np.zeros(len(weights))
        for tally_of in self._folds:
            fold = tally_of(weights)
            places, surplus = np.searchsorted(whole.levels, fold.levels), self._surplus(fold)
            elsewhere = everywhere.copy()
            elsewhere[:, places] -= surplus
            is_kept = places < _best(elsewhere)[:, None]
            gained += (surplus * is_kept).sum(axis=1)
            kept += (fold.trials * is_kept).sum(axis=1)
        return self._opt_out_value + divide(gained, whole.n), 1 - divide(kept, whole.n)


def _best(surplus: Floats) -> Integers:
    """How many of the lowest levels to keep. Of equally good numbers, the largest."""
    totals = np.zeros((len(surplus), surplus.shape[1] + 1))
    np.cumsum(surplus, axis=1, out=totals[:, 1:])
    is_best = totals >= totals.max(axis=1, keepdims=True) - 1e-9
    return np.asarray(surplus.shape[1] - is_best[:, ::-1].argmax(axis=1))
