"""A submission in `strategy-switching` gets its grade from the check that follows it."""

from collections.abc import Sequence
from dataclasses import replace

from graphs.records import Transition
from scoring.traces import Answer, answers_in
from tasks.parts.tracing import Tracing


def answers(episode: Sequence[Transition]) -> list[Answer]:
    """The next guess in a game does not reconsider the last one, which was spent."""
    grades = {t.visit: t.facts["correct"] for t in episode if t.node == "check"}
    found = answers_in(episode, afresh={t.node for t in episode})
    return [replace(answer, correct=grades.get(answer.at.visit)) for answer in found]


TRACING = Tracing(answers=answers)
