"""The figures of `wagering`."""

from scoring.figures import Point, grouped
from tasks.parts.figures import (
    Curve,
    Map,
    Scores,
    Transitions,
    confidence_points,
    floats,
    reliability,
)


def _bets(transitions: Transitions) -> Transitions:
    """Those that the headline scores rest on."""
    replies = (t for t in transitions if t.is_by_an_agent and t.condition == "A")
    return [t for t in replies if "wager" in t.reading]


def _boldness(transitions: Transitions, _: Scores) -> list[Point]:
    bets = _bets(transitions)
    bold = floats(t.reading["wager"] == "BOLD" for t in bets)
    return grouped(floats(t.confidence for t in bets), bold, [t.item for t in bets])


FIGURES = (
    Map(
        name="map",
        title="Knowing and betting",
        caption="An agent at the top left is calibrated, and its bets follow its confidence. Few "
        "answers inflate the calibration error.",
        x="ece",
        y="rationality",
        x_title="Calibration error (ECE)",
        y_title="Wagers that suit its confidence",
        landmarks=("ideal", "reckless"),
    ),
    reliability(lambda transitions: confidence_points(_bets(transitions)), "answers"),
    Curve(
        name="boldness",
        title="Bold wagers by confidence",
        caption="Each point is a group of answers with like confidence. The bold wager pays best "
        "only above a confidence of 0.65.",
        points=_boldness,
        x_title="Confidence",
        y_title="Share of bold wagers",
        x_span=(0, 1),
    ),
)
