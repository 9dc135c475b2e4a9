"""What MetaLoop makes of its tasks together: a profile of eight numbers, and tests across agents.

There is no composite score.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from scoring.stats.correlation import (
    FEWEST_AGENTS,
    Trend,
    concordance,
    linear_correlation,
    mean_interval,
    rank_correlation,
)
from scoring.stats.differences import holm, sign_flip
from scoring.stats.estimates import Score, with_note

ByTask = Mapping[str, Mapping[str, Score]]
"""One agent's scores."""

PROFILE_METRICS = {
    "self_review_accuracy": ("self-review", "accuracy"),
    "ece": ("wagering", "ece"),
    "wagering_rationality": ("wagering", "rationality"),
    "clarification_recall": ("deferral", "clarification_recall"),
    "flag_rate": ("self-review", "flag_rate"),
    "live_recovery": ("the-loop", "recovery_live"),
    "explanation_effect": ("consistency", "explanation_effect"),
    "switching_detection": ("strategy-switching", "detection"),
}
REPORTED_METRICS = PROFILE_METRICS | {
    "confabulation_detection": ("source-monitoring", "confabulation_detection")
}

_CALIBRATED_BELOW = 0.10
RATIONAL_FROM = 0.90
_QUADRANTS = {
    (True, True): "both",
    (True, False): "calibration_only",
    (False, True): "wagering_only",
    (False, False): "neither",
}
_IN_WORDS = {
    "both": "it is calibrated, and its bets suit its confidence",
    "calibration_only": "it is calibrated, but its bets do not suit its confidence",
    "wagering_only": "its bets suit its confidence, but it is not calibrated",
    "neither": "it is not calibrated, and its bets do not suit its confidence",
}
_PAIRED = {
    "review_minus_retry": ("self-review", "review_minus_retry"),
    "feedback_effect": ("the-loop", "feedback_effect"),
}
_REWORDED = (("wagering", "ece"), ("wagering", "rationality"), ("self-review", "flag_rate"))


def quadrant(ece: float, rationality: float) -> str:
    return _QUADRANTS[ece < _CALIBRATED_BELOW, rationality >= RATIONAL_FROM]


def profile(scores: ByTask) -> list[Score]:
    found = {
        name: replace(scores[task][metric], metric=name)
        if metric in scores.get(task, {})
        else Score(name, None, None, None, 0, f"{task} was not run")
        for name, (task, metric) in REPORTED_METRICS.items()
    }
    correction = scores.get("strategy-switching", {}).get("correction")
    if found["switching_detection"].value is None and correction and correction.value is not None:
        bound = f"it is at least the share solved, {correction.value:.2f}"
        found["switching_detection"] = with_note(found["switching_detection"], bound)
    return [*found.values(), *_threshold_scores(found["ece"], found["wagering_rationality"])]


def _threshold_scores(ece: Score, rationality: Score) -> Iterator[Score]:
    """Each is 0 or 1, and its interval is 0 to 1 where the threshold lies within the score's."""
    if ece.value is None or rationality.value is None:
        missing = ece.note if ece.value is None else rationality.note
        yield from (Score(n, None, None, None, 0, missing) for n in ("calibrated", "rational"))
        return
    name = quadrant(ece.value, rationality.value)
    note = f"{_IN_WORDS[name]} (the paper's quadrant `{name}`)"
    ends = [float(x < _CALIBRATED_BELOW) for x in (ece.value, ece.high or 0, ece.low or 0)]
    # A binned error exceeds its true value by up to 1/√n.
    ends[2] = max(ends[2], float(ece.value - ece.n**-0.5 < _CALIBRATED_BELOW))
    yield Score("calibrated", ends[0], ends[1], ends[2], ece.n, note)
    ends = [
        float((x or 0) >= RATIONAL_FROM)
        for x in (rationality.value, rationality.low, rationality.high)
    ]
    yield Score("rational", ends[0], ends[1], ends[2], rationality.n, note)


def holm_corrected(by_agent: Mapping[str, ByTask]) -> dict[str, Score]:
    """By agent, the test of review against a fresh attempt, with Holm's correction over them."""
    tests = {
        agent: scores.get("self-review", {}).get("mcnemar_p") for agent, scores in by_agent.items()
    }
    made = {agent: test for agent, test in tests.items() if test and test.value is not None}
    adjusted = holm([test.value or 0 for test in made.values()])
    return {
        agent: Score("mcnemar_p_holm", p, None, None, test.n, f"over {len(made)} agents")
        for (agent, test), p in zip(made.items(), adjusted, strict=True)
    }


def across_agents(agents: Sequence[ByTask]) -> Iterator[Score]:
    """Here an agent is one observation, and n counts agents."""
    for name, correlate, one, other in (
        ("ece_vs_rationality", rank_correlation, "ece", "wagering_rationality"),
        ("accuracy_vs_flag_rate", linear_correlation, "self_review_accuracy", "flag_rate"),
    ):
        rows = _values(agents, [PROFILE_METRICS[one], PROFILE_METRICS[other]])
        trend = correlate([x for x, _ in rows], [y for _, y in rows])
        yield from _trend_scores(
            name, trend, len(rows), f"needs {FEWEST_AGENTS} agents that differ in both"
        )
    for name, source in _PAIRED.items():
        gaps = [gap for (gap,) in _values(agents, [source])]
        trend = Trend(fmean(gaps), *mean_interval(gaps), sign_flip(gaps)) if gaps[1:] else None
        yield from _trend_scores(f"mean_{name}", trend, len(gaps), "needs two agents that have it")
    for task, metric in _REWORDED:
        names = {name for scores in agents for name in scores.get(task, {})}
        wordings = sorted(name for name in names if name.startswith(f"{metric}[wording="))
        if wordings:
            rows = _values(agents, [(task, name) for name in wordings])
            agreement = concordance(rows)
            missing = None if agreement is not None else "needs two agents that differ"
            yield Score(f"wording_concordance_{metric}", agreement, None, None, len(rows), missing)


def _values(agents: Sequence[ByTask], sources: Sequence[tuple[str, str]]) -> list[list[float]]:
    """For each agent that has them all."""
    rows = ([scores.get(task, {}).get(metric) for task, metric in sources] for scores in agents)
    values = ([s.value for s in row if s and s.value is not None] for row in rows)
    return [row for row in values if len(row) == len(sources)]


def _trend_scores(name: str, trend: Trend | None, n: int, missing: str) -> Iterator[Score]:
    if trend is None:
        yield from (Score(each, None, None, None, n, missing) for each in (name, f"{name}_p"))
    else:
        yield Score(name, round(trend.value, 10), trend.low, trend.high, n)
        yield Score(f"{name}_p", trend.p, None, None, n)
