"""The figures that Delegate and Pass share."""

from scoring.figures import Point, grouped
from tasks.parts.figures import Breakdown, Curve, Figure, Scores, Transitions, floats, named


def _by_entropy(transitions: Transitions, _: Scores) -> list[Point]:
    trials = [t for t in transitions if t.factors.get("part", "main") == "main"]
    outcomes = {t.episode: t.facts["way_out"] for t in trials if t.node == "settle"}
    decisions = [t for t in trials if t.node == "decide"]
    entropy = floats(t.factors["baseline"]["entropy"] for t in decisions)
    took_it = floats(outcomes.get(t.episode) for t in decisions)
    return grouped(entropy, took_it, [t.item for t in decisions])


def way_out_figures(verb: str, participle: str) -> tuple[Figure, ...]:
    return (
        Curve(
            name="uncertainty",
            title=f"Does it {verb} when it is unsure?",
            caption="Each point is a group of questions on which its answers at baseline were "
            "about as spread out. Surface cues are not held fixed here, as they are in the scores.",
            points=_by_entropy,
            x_title="Entropy at baseline, in bits",
            y_title=f"Share {participle}",
        ),
        Breakdown(
            name="controls",
            title="What is left when cues are held fixed",
            caption="The correlation between answering and having been right at baseline. What "
            "falls away under the controls could have come from the look of the question.",
            rows=named(
                pcorr_correct_none="no control",
                pcorr_correct_surface="surface cues",
                pcorr_correct_all="all controls",
            ),
            axis="Partial correlation",
        ),
    )
