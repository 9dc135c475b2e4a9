"""How well confidence tracks correctness."""

import numpy as np

from scoring.estimates import Flags, Floats, Statistic, divide, mean


def stratified_auroc(confidence: Floats, right: Flags, strata: Floats, among: Flags) -> Statistic:
    """P(a right answer is more confident than a wrong one of its stratum); ties count half."""
    layouts = []
    for stratum in np.unique(strata[among]):
        members = np.flatnonzero(among & (strata == stratum))
        members = members[np.argsort(confidence[members], kind="stable")]
        _, level_starts = np.unique(confidence[members], return_index=True)
        layouts.append((members, level_starts))

    def statistic(weights: Floats) -> Floats:
        wins, pairs = np.zeros(len(weights)), np.zeros(len(weights))
        for members, level_starts in layouts:
            ordered = weights[:, members]
            rights = np.add.reduceat(ordered * right[members], level_starts, axis=1)
            wrongs = np.add.reduceat(ordered, level_starts, axis=1) - rights
            wins += (rights * (wrongs.cumsum(axis=1) - wrongs / 2)).sum(axis=1)
            pairs += rights.sum(axis=1) * wrongs.sum(axis=1)
        return divide(wins, pairs)

    return statistic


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
    chance = 1 / option_count
    on_answer = np.maximum(confidence, chance)
    on_each_other = (1 - on_answer) / (option_count - 1)
    on_key = np.where(right, on_answer, on_each_other)
    brier = 1 - 2 * on_key + on_answer**2 + (1 - on_answer) * on_each_other
    return np.asarray(1 - brier / (1 - chance))
