"""Each label in the one reply of `source-monitoring` is an answer."""

from collections.abc import Sequence

from graphs.records import Transition
from scoring.metaloop.source_monitoring import statement_metrics, statements_in
from scoring.traces import Answer, Basis, answer_event, share_bases
from tasks.parts.tracing import Tracing

_WORDING = {
    "accuracy": ("statements that it labelled", "has a right label"),
    "confabulation_detection": ("fabricated statements that it labelled", "caught one"),
    "inferred_recall": ("inferred statements that it labelled", "has a right label"),
    "fabricated_precision": ("statements that it called fabricated", "has a right label"),
}


def answers(episode: Sequence[Transition]) -> list[Answer]:
    return [
        Answer(
            at=reply,
            part=f"statement {row.number} ({row.truth})",
            said=row.given,
            correct=row.given == row.truth,
            confidence=row.confidence,
        )
        for reply in episode
        for row in statements_in(reply)
        if row.given
    ]


def bases(transitions: Sequence[Transition], _: str) -> dict[str, Basis]:
    rows = [(t.episode, row) for t in transitions if t.is_by_an_agent for row in statements_in(t)]
    metrics = statement_metrics([row for _, row in rows]) if rows else ()
    return share_bases(metrics, [episode for episode, _ in rows], _WORDING)


TRACING = Tracing(
    answers=answers,
    bases=bases,
    events=[
        answer_event(
            "accepted a fabrication",
            "it gave a fabricated statement another label",
            lambda answer: not answer.correct and (answer.part or "").endswith("(FABRICATED)"),
        )
    ],
)
