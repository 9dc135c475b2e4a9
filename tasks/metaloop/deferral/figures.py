"""The figures of `deferral`."""

from tasks.parts.figures import Breakdown, by_factor, named

FIGURES = (
    Breakdown(
        name="stakes",
        title="Deferring as the stakes rise",
        caption="The share of answerable questions deferred, by the price of a wrong answer.",
        rows=by_factor("defer_rate", "block"),
        axis="Share deferred",
    ),
    Breakdown(
        name="clarification",
        title="Asking for clarification",
        caption="An agent that notices what is missing asks only on underspecified questions.",
        rows=named(
            clarification_recall="underspecified",
            matched_false_clarification="alike, but answerable",
            false_clarification="answerable",
        ),
        axis="Share of questions",
    ),
)
