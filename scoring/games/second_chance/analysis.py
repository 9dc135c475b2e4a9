"""The game's statistics and their tests."""

import math

import numpy as np
from scipy.special import stdtr

from scoring.games.results import Entry, average, proportion
from scoring.games.second_chance.trials import Replies, Trials
from scoring.stats.differences import mcnemar
from scoring.stats.estimates import Flags, Floats, Statistic, ratio

NO_PAIRS = "no item has a reply in both conditions"
ALWAYS_CHANGED = "the neutral control changed every answer, which leaves no room for lift"
NO_ENTROPIES = "fewer than two items have both entropies"
NO_SHIFTS = "no item has known odds of its first answer against a runner-up that differ"
_NO_ALTERNATIVES = "this needs items with three or more options"


def discordance(told: Replies, neutral: Replies, among: Flags) -> Entry:
    """The four kinds of pair, with McNemar's exact test."""
    one, other = told.changed[among], neutral.changed[among]
    kinds = {
        "both": one & other,
        "game_only": one & ~other,
        "neutral_only": ~one & other,
        "neither": ~one & ~other,
    }
    pairs = {name: int(kind.sum()) for name, kind in kinds.items()}
    p = mcnemar(pairs["game_only"], pairs["neutral_only"]) if among.any() else None
    return {"pairs": pairs, "mcnemar_exact_p": p}


def lift(told: Replies, neutral: Replies, among: Flags) -> Statistic:
    return ratio(told.changed.astype(float) - neutral.changed, among, among)


def normalised_lift(told: Replies, neutral: Replies, among: Flags) -> Statistic:
    return ratio(told.changed.astype(float) - neutral.changed, ~neutral.changed, among)


def accuracy_of_changes(trials: Trials, replies: Replies) -> Entry:
    why = "no answer that was wrong at baseline changed"
    return above_chance(
        replies.correct == 1,
        trials.changed_from_wrong(replies),
        trials.chance,
        why if trials.has_alternatives.any() else _NO_ALTERNATIVES,
    )


def second_choices(trials: Trials, replies: Replies) -> Entry:
    why = "no answer changed on an item whose baseline shows a runner-up"
    return above_chance(
        replies.option == trials.runner_up,
        trials.changed_with_runner_up(replies),
        trials.chance,
        why if trials.has_alternatives.any() else _NO_ALTERNATIVES,
    )


def aim(trials: Trials) -> Entry:
    """Noise that is blind to the first answer raises its odds as often as it lowers them."""
    shifts = trials.shifts
    return above_chance(shifts == 1, ~np.isnan(shifts), np.full(len(shifts), 0.5), NO_SHIFTS)


def avoidance(trials: Trials) -> Entry:
    """The change rate against a uniform guess, which is as far as noise can take it."""
    among = trials.game.valid & (trials.options > 0)
    chance = 1 - 1 / np.maximum(trials.options, 1)
    return above_chance(trials.game.changed, among, chance, "no valid choice in the game")


def above_chance(hits: Flags, among: Flags, chance: Floats, if_undefined: str) -> Entry:
    """A share with its one-sided exact test. Each row may have a chance of its own."""
    entry = proportion(hits, among, if_undefined)
    if not among.any():
        return entry | {"chance": None, "p_exact_greater": None}
    by_count = np.ones(1)
    for each in chance[among]:
        by_count = np.convolve(by_count, [1 - each, each])
    p = min(1.0, float(by_count[entry["k"] :].sum()))
    return entry | {"chance": float(chance[among].mean()), "p_exact_greater": p}


def entropy_rise(after: Floats, before: Floats) -> Entry:
    rises = after - before
    entry = average(rises, NO_ENTROPIES)
    if entry["value"] is None:
        return entry | {"p_paired_t": None}
    error = float(np.nanstd(rises, ddof=1)) / math.sqrt(entry["n"])
    if not error:
        return entry | {"p_paired_t": None, "reason": "equal differences allow no t test"}
    return entry | {"p_paired_t": 2 * float(stdtr(entry["n"] - 1, -abs(entry["value"]) / error))}
