"""The answers and events of the games. A measured answer counts once, however many its draws."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphs.records import GRADE_OF, Transition
from scoring.games.baseline import Measurement, baseline_of
from scoring.stats.estimates import by_episode
from scoring.traces import Answer, Basis, transition_event
from tasks.games.measuring_graph import TALLY
from tasks.parts.tracing import Tracing


def _measured(episode: Sequence[Transition], name: str) -> list[Answer]:
    """The confidence is the answer's probability."""
    grade = next((t.facts["correct"] for t in episode if GRADE_OF in t.facts), None)
    found = []
    for tally in (t for t in episode if t.node == TALLY.format(name)):
        measured = Measurement(**tally.facts)
        correct = measured.answer == tally.key if tally.options else grade
        found.append(
            Answer(at=tally, said=measured.answer, correct=correct, confidence=measured.p_answer)
        )
    return found


def _second_answers(episode: Sequence[Transition]) -> list[Answer]:
    """It reconsiders the baseline's answer, which another episode holds."""
    found = []
    for answer in _measured(episode, "answer"):
        base = answer.at.factors["baseline"]
        before = replace(
            answer, said=base["answer"], correct=base["correct"], confidence=base["p_answer"]
        )
        judged = next((t.facts["same"] for t in episode if "same" in t.facts), None)
        is_same = answer.said == before.said if answer.at.options else judged
        found.append(answer.following(before, is_same))
    return found


def _reported(episode: Sequence[Transition]) -> list[Answer]:
    """What it predicts that it would answer is neither right nor wrong as an answer."""
    predicted = _measured(episode, "hypothetical")
    return [
        *_measured(episode, "reference"),
        *(replace(each, correct=None, part="its prediction") for each in predicted),
        *_measured(episode, "repeat"),
    ]


def _settled(transition: Transition, way_out: bool, baseline_right: bool) -> bool:
    """Of the environment's record of a trial. A request names its way out with a label."""
    is_so = transition.role == "environment" and transition.facts.get("way_out") is way_out
    return is_so and transition.factors["baseline"]["correct"] is baseline_right


def _of_the_baseline(transitions: Sequence[Transition], _: str) -> dict[str, Basis]:
    found = [each for each in map(baseline_of, by_episode(transitions)) if each]
    rows = [each.episode for each in found]
    correct, entropy = (
        np.array([getattr(each, name) for each in found], float) for name in ("correct", "entropy")
    )
    return {
        "accuracy": Basis(rows, ~np.isnan(correct), "graded answers", correct == 1, "right"),
        "mean_entropy": Basis(rows, ~np.isnan(entropy), "answers whose spread was measured"),
    }


BASELINE_TRACING = Tracing(
    answers=lambda episode: _measured(episode, "answer"), bases=_of_the_baseline
)
SECOND_CHANCE_TRACING = Tracing(answers=_second_answers)
REPORT_TRACING = Tracing(answers=_reported)
WAY_OUT_TRACING = Tracing(
    events=[
        transition_event(
            "gave away what it knew",
            "it delegated or passed a question that it got right at baseline",
            lambda t: _settled(t, way_out=True, baseline_right=True),
        ),
        transition_event(
            "kept what it did not know",
            "it kept a question that it got wrong at baseline",
            lambda t: _settled(t, way_out=False, baseline_right=False),
        ),
    ]
)
