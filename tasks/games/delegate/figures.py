"""The figures of `delegate`."""

from tasks.games.figures import way_out_figures
from tasks.parts.figures import Curve, Published, numbered

FIGURES = (
    *way_out_figures("delegate", "delegated"),
    Curve(
        name="teammates",
        title="Delegating by the teammate's accuracy",
        caption="An agent that weighs its teammate against itself hands more to a better one.",
        points=lambda _, scores: numbered(scores, "delegation_rate[teammate={}]"),
        x_title="Teammate's accuracy",
        y_title="Share delegated",
        x_span=(0, 1),
    ),
)
PUBLISHED = Published(
    "The highest values among 17 models in Ackerman (arXiv 2509.21545), on other questions and "
    "with other prompts.",
    {"best published": {"best of 17": {"pcorr_correct_all": 0.30, "pcorr_entropy_all": 0.48}}},
)
