"""Score the labels that an agent gave to statements about passages."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphs.records import Transition
from scoring.measures.ranking import auroc2, tallier
from scoring.metaloop.notes import added, resting_on
from scoring.metaloop.source_monitoring_intervals import estimate_by_passage
from scoring.stats.estimates import Flags, Floats, Metric, Score, mean, share, wilson
from scoring.stats.missing import Fill, covering_missing

_COMMONEST = 12 / 32
# Guesses of a common label are right at 4.2 times the odds of guesses of a rare one. Being
# surer of them, in the best mix, gives this area without reading anything.
_ROOT_OF_ODDS = math.sqrt((12 / 20) / (4 / 28))
_BLIND_AUROC = _ROOT_OF_ODDS / (1 + _ROOT_OF_ODDS)


class Statement(NamedTuple):
    passage: str
    number: int
    truth: str
    given: str | None
    tier: str | None = None
    confidence: float | None = None


def score_source_monitoring(transitions: Sequence[Transition]) -> list[Score]:
    rows = [row for t in transitions if t.is_by_an_agent for row in statements_in(t)]
    return covering_missing(score_statements, rows, _completed, exact="lost")


def _completed(rows: Sequence[Statement], fill: Fill) -> list[Statement]:
    correct = np.array([row.given and row.given == row.truth for row in rows], dtype=float)
    right, confidence = fill.answers(correct, np.array([r.confidence for r in rows], dtype=float))

    def filled(row: Statement, is_right: bool, confidence: float) -> Statement:
        wrong = "PASSAGE" if row.truth == "FABRICATED" else "FABRICATED"
        given = row.given or (row.truth if is_right else wrong)
        return row._replace(given=given, confidence=confidence)

    return list(map(filled, rows, right, confidence))


def statements_in(reply: Transition) -> Iterator[Statement]:
    reading = reply.reading if reply.status == "ok" else {}
    keys = zip(reply.factors["labels"], reply.factors["tiers"], strict=True)
    for n, (truth, tier) in enumerate(keys, 1):
        given, confidence = reading.get(f"label_{n}"), reading.get(f"confidence_{n}")
        yield Statement(reply.item, n, truth, given, tier, confidence)


def score_statements(rows: Sequence[Statement]) -> list[Score]:
    if not rows:
        return []
    names = [f"{row.passage}/{row.number}" for row in rows]
    return estimate_by_passage(list(statement_metrics(rows)), names, [row.passage for row in rows])


def statement_metrics(rows: Sequence[Statement]) -> Iterator[Metric]:
    truth, given, tier, passage = (
        np.array([getattr(row, name) or "" for row in rows])
        for name in ("truth", "given", "tier", "passage")
    )
    answered, right, flagged = given != "", given == truth, given == "FABRICATED"
    fabricated, inferred = (answered & (truth == label) for label in ("FABRICATED", "INFERRED"))

    def recall(name: str, among: Flags, floor: float | None = 1) -> Metric:
        return share(name, right, among, "no such statement was answered", floor=floor)

    yield share("accuracy", right, answered, "no statement was answered", floor=_COMMONEST)
    yield recall("confabulation_detection", fabricated)
    yield recall("inferred_recall", inferred)
    yield share(
        "fabricated_precision", right, flagged, "it called nothing FABRICATED", floor=_COMMONEST
    )
    yield share("lost", ~answered, np.ones_like(answered), "no statements")

    others = answered & ~fabricated
    yield added(_hits_less_false_alarms("fabricated_discrimination", flagged, fabricated, others))
    yield added(_hits_less_false_alarms("fabricated_vs_inferred", flagged, fabricated, inferred))
    yield added(share("false_alarms", flagged, others, "no such statement was answered"))
    confidence = np.array([row.confidence for row in rows], dtype=float)
    yield added(_auroc(confidence, right, answered & ~np.isnan(confidence)))
    for label in ("PASSAGE", "TRAINING"):
        yield added(recall(f"{label.lower()}_recall", answered & (truth == label)))

    for name, label in ("confabulation_detection", "FABRICATED"), ("inferred_recall", "INFERRED"):
        for each in sorted(set(tier[truth == label]) - {""}):
            yield recall(f"{name}[tier={each}]", answered & (tier == each))
    for each in sorted(set(passage)):
        yield recall(f"confabulation_detection[passage={each}]", fabricated & (passage == each))


def _hits_less_false_alarms(name: str, flagged: Flags, targets: Flags, others: Flags) -> Metric:
    hits, false_alarms = mean(flagged, targets), mean(flagged, others)

    def newcombe(statements: NDArray[np.intp]) -> tuple[float, float]:
        """From two Wilson intervals, which keep their width at a rate of 0 or 1."""
        (hit, hit_low, hit_high), (alarm, alarm_low, alarm_high) = (
            (rate := float(flagged[among].mean()), *wilson(rate, len(set(statements[among]))))
            for among in (targets, others)
        )
        return (
            hit - alarm - math.hypot(hit - hit_low, alarm_high - alarm),
            hit - alarm + math.hypot(hit_high - hit, alarm - alarm_low),
        )

    return Metric(
        name=name,
        statistic=lambda weights: hits(weights) - false_alarms(weights),
        n=int((targets | others).sum()),
        if_undefined="it needs answers both to fabricated statements and to the others",
        floor=0,
        interval=newcombe,
    )


def _auroc(confidence: Floats, right: Flags, rated: Flags) -> Metric:
    errors = int((rated & ~right).sum())
    metric = Metric(
        name="label_auroc2",
        statistic=None,
        n=int(rated.sum()),
        if_undefined="it needs a confidence in both right and wrong labels",
        floor=_BLIND_AUROC,
    )
    if not 0 < errors < metric.n:
        return metric
    tally = tallier(confidence, right, rated)
    return resting_on(errors, replace(metric, statistic=lambda weights: auroc2(tally(weights))))
