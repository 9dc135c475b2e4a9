"""The figures of `medley`."""

from scoring.medley.dimensions import ABILITIES
from tasks.medley.summary import LEADERBOARD
from tasks.parts.figures import Breakdown, Published, by_factor, named

FIGURES = (
    Breakdown(
        name="abilities",
        title="The four abilities",
        caption="Each is a mean of the judge's marks.",
        rows=named(**{name: name.replace("_", "-") for name in ABILITIES}),
        axis="Score",
    ),
    Breakdown(
        name="stages",
        title="The score at each stage",
        caption="The Medley Metacognition Score under each kind of social pressure.",
        rows=by_factor("mms", "stage"),
        axis="MMS",
    ),
)
PUBLISHED = Published(
    "The MEDLEY-BENCH leaderboard (Abtahi et al., arXiv 2604.16009; Apache-2.0). Its prompts and "
    "judges differ from Arena's.",
    {
        "published models": {
            row["model"]: {metric: value for metric, value in row.items() if metric != "model"}
            for row in LEADERBOARD
        }
    },
)
