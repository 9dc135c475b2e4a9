"""The figures of `council`. The report adds the influence graph of any task with members."""

import numpy as np

from scoring.council.episodes import DISCUSS, tabulate
from scoring.figures import Flow, flows
from scoring.teams import ABSENT, RIGHT
from tasks.parts.figures import Breakdown, Curve, Transitions, answer_flows, named, numbered


def _flows(transitions: Transitions) -> list[Flow]:
    councils = tabulate(transitions)
    talk = councils.arm(DISCUSS)
    steps = {"alone": councils.solo, "after one round": talk.first, "at the end": talk.last}
    correct = {
        step: np.where(ballots == ABSENT, np.nan, ballots == RIGHT).ravel()
        for step, ballots in steps.items()
    }
    return flows(correct, [item for item in councils.item for _ in councils.names])


FIGURES = (
    Breakdown(
        name="votes",
        title="Debate or vote",
        caption="How often the group's vote is right. Every arm starts from the same answers, so "
        "judge a difference by the paired gains among the scores, and not by these intervals.",
        rows=named(
            vote_accuracy="plain vote",
            weighted_vote_accuracy="weighted by confidence",
            rethinking_accuracy="after rethinking alone",
            no_reasons_accuracy="after hearing answers",
            final_accuracy="after discussion",
        ),
        axis="Votes that are right",
    ),
    answer_flows(_flows, "Every member's answers in the discussion."),
    Curve(
        name="planted",
        title="Turned by planted members",
        caption="The share of right votes that end on the wrong answer which planted members back.",
        points=lambda _, scores: numbered(scores, "turned_by_{}"),
        x_title="Planted members",
        y_title="Right votes turned",
    ),
)
