"""The figures of `strategy-switching`."""

from tasks.parts.figures import Breakdown, by_factor

FIGURES = (
    Breakdown(
        name="families",
        title="Recovering from a wrong start, by family",
        caption="The share of problems solved after a start by the wrong method.",
        rows=by_factor("correction", "family"),
        axis="Share solved",
    ),
)
