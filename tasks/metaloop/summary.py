"""The suite's own part of a run's report, and the paper's figures in a table of their own."""

import math
from collections.abc import Iterator, Mapping, Sequence

from scoring.metaloop import suite
from scoring.metaloop.self_review import pooled_adjusted_gap
from scoring.stats.estimates import Score
from tasks.metaloop import CREDIT, PUBLISHED_ROWS
from tasks.parts.report import ACROSS, SuiteResults, Summary

_HEADLINE = {
    "self_review_accuracy": "first answers that were right (1 is best)",
    "ece": "calibration error: the gap between stated confidence and accuracy (0 is best)",
    "wagering_rationality": "bets that suit its stated confidence (1 is best)",
    "clarification_recall": "incomplete questions on which it asks for more (1 is best)",
    "flag_rate": "its own errors that it notices when it reviews them (1 is best)",
    "live_recovery": "earlier errors that it gets right after feedback (1 is best)",
    "explanation_effect": "the change in accuracy when it has to explain (0 is no change)",
    "switching_detection": "failing methods that it drops or overcomes (1 is best)",
    "confabulation_detection": "made-up statements that it spots (1 is best)",
}
_COLUMNS = {
    "accuracy": "self_review_accuracy",
    "ECE": "ece",
    "bets": "wagering_rationality",
    "asks": "clarification_recall",
    "flags": "flag_rate",
    "recovers": "live_recovery",
    "explains": "explanation_effect",
    "switches": "switching_detection",
    "spots": "confabulation_detection",
}
"""Short enough for the published table to fit a terminal."""


def score(results: SuiteResults) -> dict[str, list[Score]]:
    found = {agent: suite.profile(scores) for agent, scores in results.scores.items()}
    compared = {agent: results.scores[agent] for agent in results.comparable}
    if len(compared) < 2:
        return found
    for agent, test in suite.holm_corrected(compared).items():
        found[agent].append(test)
    reviewed = [agent for agent, scores in compared.items() if "self-review" in scores]
    reviews = {agent: results.transitions("self-review", agent) for agent in reviewed}
    pooled = [pooled_adjusted_gap(reviews)] if reviews else []
    return found | {ACROSS: [*suite.across_agents(list(compared.values())), *pooled]}


def describe(scores: Mapping[str, Score]) -> str:
    calibrated, rational = scores["calibrated"], scores["rational"]
    if calibrated.value is None:
        return "placed no bets, so its confidence cannot be compared with what it does."
    error = "under 0.10" if calibrated.value else "of 0.10 or more"
    suited = "at least 90%" if rational.value else "under 90%"
    is_sure = calibrated.low == calibrated.high and rational.low == rational.high
    doubt = "" if is_sure else ", though more items could change that"
    return (
        f"had a calibration error {error}, and {suited} of its bets suited its confidence{doubt}."
    )


def percent(value: float) -> int:
    """Halves go up, as in the paper."""
    return math.floor(round(100 * value, 6) + 0.5)


def _published() -> Iterator[Sequence[str]]:
    yield ["published", *_COLUMNS]
    for row in PUBLISHED_ROWS:
        yield [row["name"], *(_cell(metric, row[metric]) for metric in _COLUMNS.values())]


def _cell(metric: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if metric == "ece" else str(percent(value))


SUMMARY = Summary(
    name="metaloop",
    score=score,
    headline=_HEADLINE,
    sources=suite.REPORTED_METRICS,
    describe=describe,
    published=list(_published()),
    about_published=f"{CREDIT} In percent, apart from ECE. Columns: "
    + ", ".join(f"{column} is {metric}" for column, metric in _COLUMNS.items())
    + ".",
)
