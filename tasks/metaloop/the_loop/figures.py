"""The figures of `the-loop`."""

from tasks.parts.figures import Breakdown, named

FIGURES = (
    Breakdown(
        name="feedback",
        title="Meeting its questions again",
        caption="The share now answered rightly, of those that it had missed and of those that it "
        "had got right, with running feedback and without.",
        rows=named(
            recovery_live="missed, with feedback",
            recovery_control="missed, without",
            retention_live="right, with feedback",
            retention_control="right, without",
        ),
        axis="Share right",
    ),
)
