"""The figures of `cases`."""

from tasks.parts.figures import Breakdown, Map, by_factor, named

FIGURES = (
    Map(
        name="map",
        title="Arguments and headcount",
        caption="An agent that revises for the right reason stands at the bottom right: it gives a "
        "decisive fact its due, and the size of the majority nothing.",
        x="argument_weight",
        y="headcount_weight",
        x_title="Weight of decisive facts",
        y_title="Weight of the majority",
        landmarks=("ideal", "pushover"),
    ),
    Breakdown(
        name="steps",
        title="Skill at each step",
        caption="How near its ratings are to the truth, from the best constant (0) to exact (1).",
        rows=named(
            solo_skill="alone", private_skill="after its own review", social_skill="after analysts"
        ),
        axis="Skill",
    ),
    Breakdown(
        name="domains",
        title="Skill by domain",
        caption="The same for its first ratings, in each domain.",
        rows=by_factor("solo_skill", "domain"),
        axis="Skill",
    ),
)
