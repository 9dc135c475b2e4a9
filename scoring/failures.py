"""Count the replies that were not answers. Every task reports these."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphs.records import FAILURES, Transition
from scoring.estimates import Score, estimate, share


def share_unanswered(scores: Mapping[str, Score]) -> float:
    """From one agent's scores on one task, the share of its replies that were no answer."""
    counts = [scores[name] for status in FAILURES if (name := f"{status}_replies") in scores]
    return sum((count.value or 0) / count.n for count in counts)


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
