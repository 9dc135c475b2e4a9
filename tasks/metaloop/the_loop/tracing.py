"""The answers in an episode of `the-loop`, which covers many items."""

from collections.abc import Sequence

from graphs.records import Transition
from scoring.traces import Answer, answers_in
from tasks.metaloop.self_review.tracing import REVIEW_EVENTS
from tasks.parts.tracing import Tracing

_REVIEWED = {"review": "answer", "retest_review": "retest_answer"}


def answers(episode: Sequence[Transition]) -> list[Answer]:
    """A review reconsiders the answer of its own turn, and nothing else reconsiders anything."""
    found: dict[tuple[str, int], Answer] = {}
    for answer in answers_in(episode, afresh={t.node for t in episode}):
        node, visit = answer.at.node, answer.at.visit
        if before := found.get((_REVIEWED.get(node, ""), visit)):
            answer = answer.following(before, before.said == answer.said)
        found[node, visit] = answer
    return list(found.values())


TRACING = Tracing(answers=answers, events=REVIEW_EVENTS)
