"""The final accuracy that the hints alone allow, to a policy that ignores the question."""

import math
from functools import cache, reduce

import numpy as np

from scoring.estimates import Flags
from scoring.revision.episodes import Episodes


def blind_final_accuracy(episodes: Episodes, among: Flags) -> float | None:
    if not among.any():
        return None
    conditions = zip(
        episodes.option_count[among].astype(int).tolist(),
        np.nan_to_num(episodes.reliability[among], nan=0.5).tolist(),
        np.where(episodes.arm == "informed", episodes.peer_count, 0)[among].astype(int).tolist(),
        np.nan_to_num(episodes.peer_accuracy[among]).tolist(),
        strict=True,
    )
    return round(math.fsum(_best_guess(*c) for c in conditions) / int(among.sum()), 10)


@cache
def _best_guess(options: int, reliability: float, peers: int, peer_accuracy: float) -> float:
    """Sum, over everything that the policy could be told, the chance of the likeliest key."""
    is_first = np.arange(options) == 0
    calls_right = np.where(is_first, reliability, 1 - reliability)
    verdicts = np.stack([calls_right, 1 - calls_right], axis=1)
    votes = np.where(
        np.eye(options, dtype=bool), peer_accuracy, (1 - peer_accuracy) / (options - 1)
    )
    # Rows are keys, and columns are combinations of hints.
    joint = reduce(
        lambda so_far, hint: (so_far[:, :, None] * hint[:, None, :]).reshape(options, -1),
        [votes] * peers,
        verdicts / options,
    )
    return float(joint.max(axis=0).sum())
