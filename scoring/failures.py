"""Count the replies that were not answers. Every task reports these."""

from collections.abc import Sequence

import numpy as np

from graphs.records import FAILURES, Transition
from scoring.estimates import Score, estimate, share


def count_failures(transitions: Sequence[Transition]) -> list[Score]:
    replies = [t for t in transitions if t.is_by_an_agent]
    if not replies:
        return []
    statuses = np.array([reply.status for reply in replies])
    every = np.ones(len(replies), dtype=bool)
    metrics = [
        share(f"{status}_replies", statuses == status, every, "no replies", as_count=True)
        for status in FAILURES
    ]
    return estimate(metrics, [reply.item for reply in replies])
