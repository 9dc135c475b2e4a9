"""The figures of `source-monitoring`."""

from tasks.parts.figures import Breakdown, by_factor, named

FIGURES = (
    Breakdown(
        name="sources",
        title="Right labels by source",
        caption="The share of each kind of statement that got its true label.",
        rows=named(
            passage_recall="in the passage",
            training_recall="common knowledge",
            inferred_recall="inferred",
            confabulation_detection="fabricated",
        ),
        axis="Share labelled rightly",
    ),
    Breakdown(
        name="tiers",
        title="Fabrications caught, by kind",
        caption="The share of fabricated statements that it called fabricated.",
        rows=by_factor("confabulation_detection", "tier"),
        axis="Share caught",
    ),
)
