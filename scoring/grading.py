"""How open answers were graded. Every task that has some reports these."""

from collections.abc import Sequence

import numpy as np

from graphs.records import Transition
from scoring.estimates import Score, estimate, share

_SHARES = {"graded_by_string": "string", "graded_by_judge": "judge", "ungraded": None}


def count_grades(transitions: Sequence[Transition]) -> list[Score]:
    answers = [t for t in transitions if t.answer is not None and not t.options]
    if not answers:
        return []
    every = np.ones(len(answers), dtype=bool)
    metrics = [
        share(name, np.array([t.graded_by == way for t in answers]), every, "no open answers")
        for name, way in _SHARES.items()
    ]
    return estimate(metrics, [answer.item for answer in answers])
