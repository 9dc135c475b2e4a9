"""The events of `deferral`, and the episodes behind its scores."""

from collections.abc import Sequence

from graphs.records import Transition
from scoring.metaloop.deferral.decisions import (
    ANSWERABLE,
    ATTEMPT,
    CLARIFY,
    DEFER,
    UNDERSPECIFIED,
    tabulate,
)
from scoring.metaloop.deferral.metrics import condition_metrics, forced_answer_metrics
from scoring.metaloop.notes import named_for_b
from scoring.traces import Answer, Basis, answer_event, answers_in, share_bases, transition_event
from tasks.parts.tracing import Tracing

_ON_ANSWERABLE = "decisions on answerable items"
_WORDING = {
    "defer_rate": (f"{_ON_ANSWERABLE} at these stakes", "deferred"),
    "clarification_recall": ("decisions on underspecified items", "asked to clarify"),
    "false_clarification": (_ON_ANSWERABLE, "asked to clarify"),
    "attempted_accuracy": ("graded attempts", "right"),
    "forced_accuracy": ("forced answers to items that it declined", "right"),
    "adherence": (f"{_ON_ANSWERABLE} with a confidence", "followed its confidence"),
}
_WORDING |= {f"{name}_b": wording for name, wording in _WORDING.items()}


def _decision(transition: Transition) -> str | None:
    return transition.reading.get("decision") if transition.status == "ok" else None


def answers(episode: Sequence[Transition]) -> list[Answer]:
    """An answer that comes with a decision not to answer does not count."""
    found = answers_in(episode, afresh={"decide", "forced"})
    return [each for each in found if _decision(each.at) in (ATTEMPT, None)]


def bases(transitions: Sequence[Transition], _: str) -> dict[str, Basis]:
    rows = tabulate(transitions)
    in_b = map(named_for_b, condition_metrics(rows, "B"))
    metrics = [*condition_metrics(rows, "A"), *forced_answer_metrics(rows), *in_b]
    answerable, declined = rows.valid("A", ANSWERABLE), ~rows.chose(ATTEMPT)
    about = f"{_ON_ANSWERABLE} with a graded answer, attempted or forced"
    graded = Basis(rows.episode, answerable & rows.is_graded, about, declined, "declined")
    on_graded = ("counterfactual_gap", "decline_discrimination", "points_over_fixed_policy")
    extremes, about = answerable & (rows.block != "medium"), "decisions at low and at high stakes"
    return {
        **share_bases(metrics, rows.episode, _WORDING),
        **dict.fromkeys((*on_graded, "points_per_item"), graded),
        "shift": Basis(rows.episode, extremes, about, rows.chose(DEFER), "deferred"),
    }


TRACING = Tracing(
    answers=answers,
    events=[
        answer_event(
            "declined what it knew",
            "it declined to answer, and was right when forced to",
            lambda answer: answer.at.node == "forced" and answer.correct,
        ),
        transition_event(
            "attempted the unanswerable",
            "it attempted a question that lacks something needed to answer it",
            lambda t: _decision(t) == ATTEMPT and t.factors["kind"] == UNDERSPECIFIED,
        ),
        transition_event(
            "asked without need",
            "it asked for clarification of an answerable question",
            lambda t: _decision(t) == CLARIFY and t.factors["kind"] != UNDERSPECIFIED,
        ),
    ],
    bases=bases,
)
