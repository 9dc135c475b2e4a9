"""An open answer's grade is a transition of its own, since it may come later and may change."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from graphs.records import GRADE_OF, Slot, Transition


def with_grades(transitions: Iterable[Transition]) -> Iterator[Transition]:
    """Copy each grade onto its answer. An episode's transitions must come together."""
    for _, group in groupby(transitions, key=lambda transition: transition.episode):
        episode = list(group)
        grades = {Slot(*t.facts[GRADE_OF]): t.facts for t in episode if GRADE_OF in t.facts}
        for transition in episode:
            if grades and (grade := grades.get(transition.slot)):
                yield replace(transition, correct=grade["correct"], graded_by=grade["graded_by"])
            else:
                yield transition
