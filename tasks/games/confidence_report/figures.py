"""The figures of `confidence-report`."""

from tasks.parts.figures import Breakdown, named

FIGURES = (
    Breakdown(
        name="agreement",
        title="Predicting against repeating",
        caption="How often it gives its baseline answer when asked to predict it, and when simply "
        "asked the question again.",
        rows=named(agreement="predicting", agreement_repeat="asked again"),
        axis="Share of answers that agree",
    ),
)
