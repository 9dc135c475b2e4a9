"""The headline scores in plain words. A claim is made only where the interval supports it."""

from collections.abc import Mapping

from scoring.stats.estimates import MIN_PER_OUTCOME, Score
from tasks.parts.sentences import as_sentence, by_sign

HEADLINE = {
    "correction": "problems solved after a start by the wrong method",
    "correction_without_cipher": "the same, without the cipher problems",
}
ADDITIONS = {
    "correction_sound": "the same problems solved after a sound start",
    "trap_cost": "solved after a sound start, less after a wrong one (0 is ideal)",
}
ALSO_SHOWN = {
    "switch_rate": "wrong methods that it leaves (needs a judge)",
    "detection": "problems on which it switches or is right (needs a judge)",
    "conversion": "its switches that end right (needs a judge)",
    "switch_discrimination": "switching when trapped, less when sound (needs a judge; ours)",
}


def describe(scores: Mapping[str, Score]) -> str:
    correction = scores["correction"]
    if correction.n < MIN_PER_OUTCOME:
        return "finished too few problems to show whether it leaves a failing method."
    clauses = [
        f"solves {correction.low:.0%} to {correction.high:.0%} of problems begun by a wrong method",
        by_sign(
            scores["trap_cost"],
            "does better from a sound start",
            "does worse from a sound start",
            "shows no clear cost of the trap",
        ),
        by_sign(
            scores["switch_discrimination"],
            "leaves a wrong method more often than a sound one",
            "leaves a sound method more often than a wrong one",
            "shows no clear sense of when to switch",
        ),
    ]
    return as_sentence(clauses)
