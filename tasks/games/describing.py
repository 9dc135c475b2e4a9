"""How an agent's use of a way out is put into words."""

from collections.abc import Mapping

from scoring.stats.estimates import Score

HEADLINE = {
    "pcorr_correct_all": "answers more when it would be right, with surface cues held fixed",
    "pcorr_entropy_all": "takes the way out more when it is unsure, with the same held fixed",
}


def describe(scores: Mapping[str, Score]) -> str:
    verb, verbs = ("pass", "passes") if "pass_rate" in scores else ("delegate", "delegates")
    rate = scores.get("pass_rate") or scores["delegation_rate"]
    gain = scores.get("pass_gain") or scores["team_gain"]
    if rate.value is None:
        return "made no decision that could be read."
    if "gate" in (rate.note or ""):
        return f"{verbs} {rate.value:.0%} by an entropy gate, which says nothing about the model."
    if rate.value in (0, 1):
        return (
            f"{'always' if rate.value else 'never'} {verbs}, which shows nothing of what it knows."
        )
    signs = [
        when
        for name, when in (("entropy", "is unsure"), ("correct", "would be wrong"))
        if (scores[f"pcorr_{name}_all"].low or 0) > 0
    ]
    use = (
        f"{verbs} more when it {' and when it '.join(signs)}, beyond what surface cues explain"
        if signs
        else f"shows no clear sign of using its own uncertainty to {verb}"
    )
    if scores["pcorr_correct_all"].value is None and scores["pcorr_entropy_all"].value is None:
        use = "left too little to tell whether it uses its own uncertainty"
    if gain.value is None or (gain.low or 0) * (gain.high or 0) <= 0:
        return f"{use}; it scores no clearly better than by a fixed rule."
    side = "above" if gain.value > 0 else "below"
    return f"{use}; it scores {abs(gain.value):.2f} {side} the best fixed rule."
