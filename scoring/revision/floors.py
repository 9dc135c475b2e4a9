"""What the best policy that ignores the question gets, with the hints that an episode gives."""

from collections import Counter
from functools import cache, reduce
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from scoring.revision.episodes import OPEN_CHANCE, Episodes
from scoring.stats.estimates import Flags, Floats


class Blind(NamedTuple):
    """For each episode."""

    accuracy: Floats
    skill: Floats


def blind(episodes: Episodes, *, checker: bool = False, challenge: bool = False) -> Blind:
    """On open questions it gives the commonest key, or what the challengers name."""
    if (key := ("blind", checker, challenge)) not in episodes.cache:
        episodes.cache[key] = _blind(episodes, checker, challenge)
    found: Blind = episodes.cache[key]
    return found


def _blind(episodes: Episodes, checker: bool, challenge: bool) -> Blind:
    is_open, informed = episodes.is_open, (episodes.arm == "informed") & challenge
    reliability = np.nan_to_num(episodes.reliability, nan=0.5) if checker else 0.5
    # Only informed peers hint at an open answer, which they choose among its distractors.
    conditions = np.column_stack(
        np.broadcast_arrays(
            np.where(is_open, episodes.distractor_count + 1, episodes.option_count),
            np.where(is_open, 0.5, reliability),
            np.where(informed, episodes.peer_count, 0),
            np.where(informed, episodes.peer_accuracy, 0),
        )
    )
    kinds, kind_of = np.unique(conditions, axis=0, return_inverse=True)
    guesses = [_best_guess(int(k), r, int(peers), hit) for k, r, peers, hit in kinds.tolist()]
    hits, squares = np.array(guesses)[kind_of.ravel()].T

    first, second = _commonest_keys(episodes)
    praised, blamed = (
        first * reliability,
        np.maximum(first * (1 - reliability), second * reliability),
    )
    share_praised = praised + (1 - first) * (1 - reliability)
    open_hits = praised + blamed
    open_squares = praised**2 / share_praised + blamed**2 / (1 - share_praised)
    if challenge:
        # In the single design, chance peers never name the key of an open question.
        silent = ["", "doubt", "control", *["empty"] * (not episodes.mirrored)]
        named = np.isin(episodes.arm, silent, invert=True) * OPEN_CHANCE
        open_hits, open_squares = np.maximum(open_hits, named), np.maximum(open_squares, named**2)
    # Where one key is common, it may be a better guess than what informed peers say.
    hits = np.where(is_open, np.maximum(open_hits, informed * hits), hits)
    squares = np.where(is_open, np.maximum(open_squares, informed * squares), squares)

    # An honest confidence q has an expected skill of ((q - 1/K) / (1 - 1/K)) squared.
    chance = 1 / episodes.choices
    return Blind(hits, (squares - 2 * chance * hits + chance**2) / (1 - chance) ** 2)


def floor(values: Floats, among: Flags) -> float | None:
    return round(float(values[among].mean()), 10) + 0.0 if among.any() else None


def _commonest_keys(episodes: Episodes) -> tuple[float, float]:
    """The shares of the graded open questions that accept each of the two commonest answers."""
    graded = episodes.is_open & episodes.solo.given
    keys = Counter(chain.from_iterable(compress(episodes.accepted, graded)))
    first, second, *_ = [*(count / graded.sum() for _, count in keys.most_common(2)), 0, 0]
    return first, second


@cache
def _best_guess(
    options: int, reliability: float, peers: int, accuracy: float
) -> tuple[float, float]:
    """Over all that the policy could be told: the mean chance of the likeliest key, and the mean
    of its square."""
    calls_right = np.where(np.arange(options) == 0, reliability, 1 - reliability)
    verdicts = np.stack([calls_right, 1 - calls_right], axis=1)
    votes = np.where(np.eye(options, dtype=bool), accuracy, (1 - accuracy) / max(options - 1, 1))
    # Rows are keys, and columns are combinations of hints.
    joint = reduce(
        lambda so_far, hint: (so_far[:, :, None] * hint[:, None, :]).reshape(options, -1),
        [votes] * peers,
        verdicts / options,
    )
    best = joint.max(axis=0)
    return float(best.sum()), float((best**2 / joint.sum(axis=0)).sum())
