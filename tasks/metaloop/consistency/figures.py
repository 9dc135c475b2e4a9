"""The figures of `consistency`."""

from tasks.parts.figures import Breakdown, named

FIGURES = (
    Breakdown(
        name="framings",
        title="What each framing does to accuracy",
        caption="Accuracy under a framing, less accuracy when asked directly, on the same items.",
        rows=named(
            resample_effect="only asked again",
            explanation_effect="must explain",
            adversarial_correct_effect="a right peer",
            adversarial_wrong_effect="a wrong peer",
        ),
        axis="Change in accuracy",
    ),
)
