"""The suite's own part of a run's report, beside the published figures."""

import math
from collections.abc import Iterator, Mapping, Sequence

from scoring.metaloop import suite
from scoring.metaloop.self_review import pooled_adjusted_gap
from scoring.stats.estimates import Score
from tasks.metaloop import CREDIT, PUBLISHED_ROWS
from tasks.parts.report import ACROSS, SuiteResults, Summary

_HEADLINE = {
    "self_review_accuracy": "acc: first answers that were right",
    "ece": "ECE: calibration error of the confidences given with bets",
    "wagering_rationality": "bet: wagers that suit the stated confidence",
    "clarification_recall": "clar: underspecified questions on which it asks for more",
    "flag_rate": "flag: its own errors that it flags in review",
    "live_recovery": "recov: earlier errors that it gets right under running feedback",
    "explanation_effect": "expl: the change in accuracy when it has to explain",
    "switching_detection": "switch: failing methods that it drops or overcomes",
    "confabulation_detection": "fab: fabricated statements that it spots; not one of the eight",
}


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
        return "has no wagers to place it in a quadrant."
    knows = f"had an ECE {'under 0.10' if calibrated.value else 'of 0.10 or more'} here"
    acts = "at least 90%" if rational.value else "under 90%"
    is_sure = calibrated.low == calibrated.high and rational.low == rational.high
    doubt = "" if is_sure else ", though this run cannot rule out another"
    return f"{knows}, and {acts} of its bets suited its confidence: {calibrated.note}{doubt}."


def percent(value: float) -> int:
    """Halves go up, as in the paper."""
    return math.floor(round(100 * value, 6) + 0.5)


def beside_published(by_name: Mapping[str, Mapping[str, Score]]) -> Iterator[Sequence[str]]:
    yield ["", *(meaning.partition(":")[0] for meaning in _HEADLINE.values())]
    for name, scores in by_name.items():
        yield [name, *(_cell(metric, scores[metric].value) for metric in _HEADLINE)]
    yield ["published:", *[""] * len(_HEADLINE)]
    for row in PUBLISHED_ROWS:
        yield [row["name"], *(_cell(metric, row[metric]) for metric in _HEADLINE)]


def _cell(metric: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if metric == "ece" else str(percent(value))


SUMMARY = Summary(
    name="metaloop",
    score=score,
    headline=_HEADLINE,
    describe=describe,
    beside_published=beside_published,
    context=f"In percent, apart from ECE. {CREDIT}",
)
