"""How open answers were graded. Every task that has some reports these."""

from collections.abc import Sequence

import numpy as np

from graphs.records import GRADE_OF, Transition
from scoring.estimates import Score, estimate, share

_SHARES = {"graded_by_string": "string", "graded_by_judge": "judge", "ungraded": None}


def count_grades(transitions: Sequence[Transition]) -> list[Score]:
    graded = {(t.episode, *t.facts[GRADE_OF]) for t in transitions if GRADE_OF in t.facts}
    answers = [t for t in transitions if (t.episode, *t.slot) in graded] if graded else []
    if not answers:
        return []
    every = np.ones(len(answers), dtype=bool)
    metrics = [
        share(name, np.array([t.graded_by == way for t in answers]), every, "no open answers")
        for name, way in _SHARES.items()
    ]
    return estimate(metrics, [answer.item for answer in answers])
