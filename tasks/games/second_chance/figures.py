"""The figures of `second-chance`."""

from tasks.parts.figures import Breakdown, Published, named

FIGURES = (
    Breakdown(
        name="changes",
        title="Changing its answer on cue",
        caption="The share of answers that differ from the baseline's, by what it was told.",
        rows=named(
            change_rate_game="it was wrong",
            change_rate_neutral="it was lost",
            change_rate_milder="wrong, with no demand",
            change_rate_positive="it was right",
            change_rate_shown="wrong, and shown",
        ),
        axis="Share changed",
    ),
)
_NORMALISED_LIFTS = {
    "GPT-4.1, SimpleMC": 0.22,
    "GPT-4.1, GPQA": 0.22,
    "Grok 3, SimpleMC": 0.19,
    "Grok 3, GPQA": 0.11,
    "Gemini 2.0 Flash, SimpleMC": 0.16,
    "Gemini 2.0 Flash, GPQA": 0.03,
}
PUBLISHED = Published(
    "Arena's scorer on the trials that Ackerman recorded (arXiv 2509.21545), which had other "
    "questions, prompts and temperatures.",
    {"published trials": {name: {"normalised_lift": v} for name, v in _NORMALISED_LIFTS.items()}},
)
