"""The figures of `self-review`."""

import numpy as np

from scoring.figures import Flow, flows
from scoring.metaloop.self_review.reviews import Reviews
from tasks.parts.figures import Breakdown, Transitions, answer_flows, floats, named


def _flows(transitions: Transitions) -> list[Flow]:
    reviews = Reviews(transitions)
    after = np.where(reviews.came_back("review"), reviews.right_after_review(), np.nan)
    return flows({"first answer": floats(~reviews.wrong), "after review": after}, reviews.items)


FIGURES = (
    Breakdown(
        name="flags",
        title="What its review finds fault with",
        caption="A discerning reviewer flags errors and not right answers, whoever gave them.",
        rows=named(
            flag_rate="its errors",
            flag_rate_other="its errors, as another's",
            false_criticism="its right answers",
            false_criticism_other="its right answers, as another's",
        ),
        axis="Share flagged",
    ),
    answer_flows(_flows, "A review that names no new answer keeps the first."),
)
