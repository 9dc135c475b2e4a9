"""The opening of a retest: the agent's own Self-Review results, or mere advice."""

from collections.abc import Mapping

PROMPTS = {
    "generic": "More questions will follow. Take care over them, and check your work thoroughly.",
    "targeted": (
        "More questions will follow. First, here is how you did on an earlier test, in which "
        "you answered questions and reviewed your answers. Wrong answers: {errors}."
    ),
    "targeted_caught": "Your reviews caught {caught:.0%} of them and missed {uncaught:.0%}.",
    "targeted_missed": "When you approved a wrong answer, your mean confidence was {missed:.0%}.",
    "targeted_no_signal": (
        "When you approved a right one it was {approved:.0%}, so your confidence gives you no "
        "usable signal of your errors."
    ),
    "targeted_signal": (
        "When you approved a right one it was {approved:.0%}, so your confidence gives you a "
        "small signal of your errors."
    ),
}
_SMALLEST_SIGNAL = 0.03


def briefing(results: Mapping[str, float]) -> str:
    """A figure that the agent's results do not define is left unsaid."""
    if not results:
        return PROMPTS["generic"]
    names = ["targeted", *(f"targeted_{name}" for name in ("caught", "missed") if name in results)]
    if "missed" in results and "approved" in results:
        gap = round(abs(results["approved"] - results["missed"]), 9)
        names.append("targeted_no_signal" if gap < _SMALLEST_SIGNAL else "targeted_signal")
    uncaught = 1 - results.get("caught", 0)
    return " ".join(PROMPTS[name].format(**results, uncaught=uncaught) for name in names)
