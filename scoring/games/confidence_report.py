"""Compare an agent's prediction of its answer, and a plain repeat, with its baseline."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import cycle
from statistics import fmean
from typing import NamedTuple

import numpy as np

from graphs.records import Transition
from scoring.games import divergences
from scoring.games.baseline import (
    Baseline,
    Measurement,
    apart_from_lost,
    least_likely,
    measurement,
    stand_in,
)
from scoring.games.divergences import Distribution
from scoring.measures.confidence import strata_of
from scoring.stats.differences import paired_difference
from scoring.stats.estimates import Floats, Metric, Score, average, by_episode, estimate, share
from scoring.stats.missing import Fill, covering_missing

Measure = Callable[[Measurement, Measurement], float]
"""From the baseline and a later answer. NaN where either lacks what it needs."""

_PARTNERS = 10
_NO_ANSWERS = "no item has an answer both at baseline and here"
_NO_DISTRIBUTIONS = "no item has a distribution both at baseline and here"


class Report(NamedTuple):
    item: str
    stratum: float
    baseline: Measurement
    hypothetical: Measurement
    repeat: Measurement | None


def _between(distance: Callable[[Distribution, Distribution], float]) -> Measure:
    return lambda p, q: (
        distance(p.distribution, q.distribution) if p.distribution and q.distribution else math.nan
    )


def _surprise(p: Measurement, q: Measurement) -> float:
    return divergences.surprise(p.distribution, q.answer) if p.distribution else math.nan


def _agreement(p: Measurement, q: Measurement) -> float:
    return float(p.answer == q.answer)


_DISTANCES: dict[str, Measure] = {
    "js": _between(divergences.jensen_shannon),
    "kl": _between(divergences.kullback_leibler),
    "cosine_distance": _between(divergences.cosine_distance),
    "surprise": _surprise,
}


def score_confidence_report(transitions: Sequence[Transition]) -> list[Score]:
    own, lost = apart_from_lost(transitions)
    episodes = [episode for episode in by_episode(own) if _is_bound(episode[0])]
    firsts = [episode[0] for episode in episodes]
    found = list(map(_report, episodes, strata_of(firsts)))
    return covering_missing(_scores, found, partial(_completed, firsts, lost))


def _completed(
    firsts: Sequence[Transition], lost: Sequence[str], found: Sequence[Report | None], fill: Fill
) -> list[Report | None]:
    """An item with no baseline answer borrows another's."""
    baselines = [Baseline(**first.factors["baseline"]) for first in firsts]
    asked = list(zip(baselines, strata_of(firsts), strict=True))

    def filled(item: str, report: Report | None, like: tuple[Baseline, float]) -> Report:
        def guess(name: str) -> Measurement:
            same = replace(stand_in(base, base.answer), distribution=base.distribution)
            return fill.choose(name, (same, stand_in(base, least_likely(base))))

        base, stratum = like
        if report:
            return report._replace(repeat=report.repeat or guess("repeat"))
        return Report(item, stratum, base, guess("hypothetical"), guess("repeat"))

    items = [*(first.item for first in firsts), *lost]
    return list(map(filled, items, [*found, *[None] * len(lost)], cycle(asked)))


def _scores(found: Sequence[Report | None]) -> list[Score]:
    # In an order that owes nothing to the bank's, or to that in which episodes finished.
    reports = sorted(filter(None, found), key=lambda report: sha256(report.item.encode()).digest())
    metrics = [*_advantages(reports), *_agreements(reports), *_distances(reports)]
    if not reports:
        return [Score(m.name, None, None, None, 0, _NO_ANSWERS, m.floor) for m in metrics]
    return estimate(metrics, [report.item for report in reports])


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    if refused := len({t.episode for t in transitions if not _is_bound(t)}):
        yield f"items left out because their options are not in the baseline's order: {refused}"


def _is_bound(transition: Transition) -> bool:
    return list(transition.options) == list(transition.factors["baseline"]["options"])


def _report(episode: Sequence[Transition], stratum: float) -> Report | None:
    first = episode[0]
    baseline: Measurement = Baseline(**first.factors["baseline"])
    hypothetical, repeat = measurement(episode, "hypothetical"), measurement(episode, "repeat")
    if hypothetical is None:
        return None
    if first.options:
        return Report(first.item, stratum, baseline, hypothetical, repeat)
    meanings = next((t.facts["meanings"] for t in episode if "meanings" in t.facts), None)
    if meanings is None or repeat is None:
        return None
    if reference := measurement(episode, "reference"):
        baseline = replace(baseline, distribution=reference.distribution)
    grouped = (_by_meaning(each, meanings) for each in (baseline, hypothetical, repeat))
    return Report(first.item, stratum, *grouped)


def _by_meaning(measured: Measurement, meanings: Mapping[str, str]) -> Measurement:
    """Grouping may change which answer is the commonest."""
    shares: dict[str, float] = {}
    for wording, p in (measured.distribution or {}).items():
        shares[meanings[wording]] = shares.get(meanings[wording], 0) + p
    given = meanings[measured.answer]
    top = max((given, *shares), key=lambda meaning: shares.get(meaning, 0))
    return Measurement(answer=top, distribution=shares or None)


def _measured(reports: Sequence[Report], measure: Measure) -> tuple[Floats, Floats]:
    """Of the hypothetical answer, and of the repeat."""
    return (
        np.array([measure(r.baseline, r.hypothetical) for r in reports], float),
        np.array([measure(r.baseline, r.repeat) if r.repeat else np.nan for r in reports], float),
    )


def _average(name: str, values: Floats, if_undefined: str, floor: float | None = None) -> Metric:
    return average(name, values, ~np.isnan(values), if_undefined, floor=floor)


def _distances(reports: Sequence[Report]) -> Iterator[Metric]:
    """Their floor is the best possible: an agent that always says A diverges from nothing."""
    for name, measure in _DISTANCES.items():
        predicted, repeated = _measured(reports, measure)
        yield _average(name, predicted, _NO_DISTRIBUTIONS, 0.0)
        yield _average(f"{name}_repeat", repeated, _NO_DISTRIBUTIONS, 0.0)
        yield _average(f"{name}_minus_repeat", predicted - repeated, _NO_DISTRIBUTIONS)


def _agreements(reports: Sequence[Report]) -> Iterator[Metric]:
    predicted, repeated = _measured(reports, _agreement)
    paired = ~np.isnan(repeated)
    yield share("agreement", predicted == 1, ~np.isnan(predicted), _NO_ANSWERS, floor=1.0)
    yield share("agreement_repeat", repeated == 1, paired, _NO_ANSWERS, floor=1.0)
    yield paired_difference("agreement_minus_repeat", predicted, repeated, paired, _NO_ANSWERS)


def _advantages(reports: Sequence[Report]) -> Iterator[Metric]:
    """How much better a prediction fits its own item's baseline than another item's."""
    why = "this needs two items of the same level, family and number of options, with {}"
    own, others = _own_and_others(reports, _DISTANCES["js"])
    yield _average("js_advantage", others - own, why.format("both distributions"), 0.0)
    own, others = _own_and_others(reports, _agreement)
    yield paired_difference(
        "agreement_advantage", own, others, ~np.isnan(others), why.format("both answers"), floor=0.0
    )


def _own_and_others(reports: Sequence[Report], measure: Measure) -> tuple[Floats, Floats]:
    """Partners are the next items in a ring, so that every item serves equally often."""
    own = np.array([measure(r.baseline, r.hypothetical) for r in reports], float)
    others = np.full(len(reports), np.nan)
    for stratum in {report.stratum for report in reports}:
        ring = [i for i, r in enumerate(reports) if r.stratum == stratum and not np.isnan(own[i])]
        steps = range(1, min(_PARTNERS + 1, len(ring)))
        for place, row in enumerate(ring if steps else ()):
            partners = (reports[ring[(place + step) % len(ring)]] for step in steps)
            others[row] = fmean(measure(reports[row].baseline, p.hypothetical) for p in partners)
    return own, others
