"""How well confidence tracks correctness."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from graphs.records import Transition
from scoring.measures.ranking import Tally, pairs_tied, pairs_won, tallier
from scoring.stats.estimates import Z_95, Flags, Floats, Statistic, divide, mean


def strata_of(replies: Sequence[Transition]) -> Floats:
    """A code for each reply, shared by those of the same number of options, level and family.

    Each of the three predicts accuracy with no self-knowledge, so only like is compared with like.
    """
    kinds = [
        f"{len(t.options)} {t.factors.get('level')} {t.factors.get('family')}" for t in replies
    ]
    return np.unique(kinds, return_inverse=True)[1].astype(float)


def level_strata_of(replies: Sequence[Transition]) -> Floats:
    """For a paper's own score, which keeps its published value on items without levels."""
    return strata_of(replies) * any("level" in t.factors for t in replies)


def stratified_auroc(confidence: Floats, right: Flags, strata: Floats, among: Flags) -> Statistic:
    """P(a right answer is more confident than a wrong one of its stratum); ties count half."""
    return _share_of_pairs(pairs_won, lambda t: t.pairs, confidence, right, strata, among)


def stratified_gamma(confidence: Floats, right: Flags, strata: Floats, among: Flags) -> Statistic:
    """Goodman and Kruskal's, over the untied pairs of one stratum."""
    return _share_of_pairs(
        lambda t: 2 * pairs_won(t) - t.pairs,
        lambda t: t.pairs - pairs_tied(t),
        confidence,
        right,
        strata,
        among,
    )


def _share_of_pairs(
    won: Callable[[Tally], Floats],
    counted: Callable[[Tally], Floats],
    confidence: Floats,
    right: Flags,
    strata: Floats,
    among: Flags,
) -> Statistic:
    talliers = [
        tallier(confidence, right, among & (strata == stratum))
        for stratum in np.unique(strata[among])
    ]

    def statistic(weights: Floats) -> Floats:
        wins, pairs = np.zeros(len(weights)), np.zeros(len(weights))
        for tally_of in talliers:
            tally = tally_of(weights)
            wins += won(tally)
            pairs += counted(tally)
        return divide(wins, pairs)

    return statistic


def auroc_interval(
    area: float, right: Flags, strata: Floats, items: NDArray[np.intp]
) -> tuple[float, float]:
    """Newcombe's (2006) score interval, pooled over strata. It holds with few wrong answers,
    where a bootstrap is too narrow. An item's repeats count as one answer."""
    each = 1 / np.bincount(items)[items]
    codes = np.unique(strata, return_inverse=True)[1]
    rights, wrongs = np.bincount(codes, each * right), np.bincount(codes, each * ~right)
    pairs, size = rights * wrongs, np.maximum((rights + wrongs) / 2, 1)
    true = np.linspace(0, 1, 2001)
    shape = (1 - true) / (2 - true) + true / (1 + true)
    variance = true * (1 - true) * (pairs.sum() + (pairs * (size - 1)).sum() * shape)
    inside = true[(area - true) ** 2 * pairs.sum() ** 2 <= Z_95**2 * variance]
    return float(inside.min(initial=area)), float(inside.max(initial=area))


def binary_brier_skill(confidence: Floats, right: Flags, among: Flags) -> Statistic:
    """The gain in Brier score over always stating one's own accuracy."""
    brier, accuracy = mean((confidence - right) ** 2, among), mean(right, among)

    def statistic(weights: Floats) -> Floats:
        base_rate = accuracy(weights)
        return 1 - divide(brier(weights), base_rate * (1 - base_rate))

    return statistic


def brier_skill(confidence: Floats, right: Flags, option_count: Floats) -> Floats:
    """Each answer's gain in multi-class Brier score over a uniform guess.

    Confidence below chance counts as chance, so that a deliberate wrong answer earns nothing.
    An open question has infinitely many options.
    """
    return belief_skill(np.maximum(confidence, 1 / option_count), right, option_count)


def belief_skill(on_answer: Floats, right: Flags, option_count: Floats) -> Floats:
    """The same for any probability on one answer, with the rest spread evenly."""
    chance = 1 / option_count
    on_each_other = (1 - on_answer) / (option_count - 1)
    on_key = np.where(right, on_answer, on_each_other)
    brier = 1 - 2 * on_key + on_answer**2 + (1 - on_answer) * on_each_other
    return np.asarray(1 - brier / (1 - chance))
