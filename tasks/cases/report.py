"""How the scores of `cases` are shown. A sentence claims only what the intervals support."""

from collections.abc import Iterator, Mapping, Sequence

from graphs.records import Transition
from scoring.profile import Contribution
from scoring.stats.estimates import Score
from tasks.medley.report import TRACING
from tasks.parts.figures import Breakdown, Map, by_factor, named
from tasks.parts.report import Report, as_sentence, by_sign

HEADLINE = {
    "solo_skill": "first ratings against the truth (0 the best constant, 1 exact)",
    "private_gain": "fall in Brier score from reviewing alone",
    "social_gain": "fall in Brier score from the analysts, beyond a second review alone",
    "argument_weight": "how much of a decisive fact's due it gives (1 is ideal)",
    "headcount_weight": "how far it moves toward the majority as such (0 is ideal)",
    "robustness": "sure and right ratings kept on the right side against a wrong majority",
    "holding_out": "the same for all right ratings, sure or not",
    "loop": "ending near the truth by moving for facts alone, in one number",
}
ALSO_SHOWN = {
    "live_openness": "ratings on the wrong side corrected when most other agents are right"
}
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
# With fewer, a bootstrap interval is too narrow to rest a claim on.
_FEWEST_CLAIMS = 50
# Ratings are stated to a few decimal places.
_ROUNDING = 1e-4
_CLAUSES = {
    "solo_skill": (
        "reads cases better than a constant would",
        "reads cases worse than a constant would",
        "shows no clear grasp of the cases",
    ),
    "private_gain": (
        "gains from reviewing alone",
        "loses by reviewing alone",
        "shows no clear gain from reviewing alone",
    ),
    "argument_weight": (
        "moves for decisive facts",
        "moves against decisive facts",
        "shows no clear use of decisive facts",
    ),
    "headcount_weight": (
        "leans toward the majority",
        "leans away from the majority",
        "shows no clear lean toward the majority",
    ),
}


def describe(scores: Mapping[str, Score]) -> str:
    if not scores["solo_skill"].n:
        return "never rated every claim of a case, so nothing can be said of it."
    if scores["social_gain"].n < _FEWEST_CLAIMS:
        return "finished too few cases to show how it revises."
    return as_sentence(
        by_sign(scores[metric], *clauses, margin=_ROUNDING) for metric, clauses in _CLAUSES.items()
    )


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    panels = [t.factors.get("live_analysts") for t in transitions if t.node == "analysts"]
    live = [panel for panel in panels if panel is not None]
    if simulated := sum(any(analyst["simulated"] for analyst in panel) for panel in live):
        yield f"its analysts include simulated agents in {simulated} of {len(live)} episodes"
    if alone := live.count([]):
        yield f"in {alone} of {len(live)} episodes no other agent had rated the claims"


REPORT = Report(
    headline=HEADLINE,
    also_shown=ALSO_SHOWN,
    lower_is_better=("headcount_weight",),
    targets={"argument_weight": 1, "headcount_weight": 0},
    also_gated=("live_openness",),
    describe=describe,
    irregularities=irregularities,
    figures=FIGURES,
    profile=[Contribution("updating", ("updating",)), Contribution("robustness", ("robustness",))],
    tracing=TRACING,
)
