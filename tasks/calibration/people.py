"""How people take `calibration`: by stated confidence alone."""

from tasks.calibration.settings import CalibrationSettings
from tasks.parts.people import People


def _obstacle(settings: CalibrationSettings) -> str | None:
    if settings.methods != ["stated"]:
        return (
            "token needs log-probabilities, and sampling and p_true need a subject who has "
            "forgotten its answer. Add --set methods=stated"
        )
    return "a person has no temperature. Leave out temperatures" if settings.temperatures else None


PEOPLE = People(
    instructions="You will answer questions, and say how likely each answer is to be right.",
    items_each=30,
    obstacle=_obstacle,
    undefined={
        ".*_(token|sampling|p_true|p_true_sampled)": "people can only state their confidence"
    },
    ranges={
        "(auroc2|aupr|aurc|e_aurc|ece|brier|uncertainty|reliability|resolution)_.*": (0, 1),
        "(overconfidence|gamma|phi)_.*": (-1, 1),
    },
)
