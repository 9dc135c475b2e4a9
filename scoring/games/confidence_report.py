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
from scoring.games.baseline import (
    Baseline,
    Measurement,
    imputed_measurement,
    least_likely,
    measurement,
    split_off_unanswered,
)
from scoring.measures.confidence import strata_of
from scoring.stats.differences import paired_difference
from scoring.stats.estimates import Floats, Metric, Score, average, by_episode, estimate, share
from scoring.stats.missing import Fill, covering_missing
from scoring.traces import Support

Distribution = Mapping[str, float]
"""By answer. An answer that it lacks has probability 0."""
Comparison = Callable[[Measurement, Measurement], float]
"""From the baseline and a later answer. NaN where either lacks what it needs."""

_SMOOTHING = 1e-6
_PARTNERS = 10
"""Each baseline is compared with the predictions of this many other items."""
_NO_ANSWERS = "no item has an answer both at baseline and here"
_NO_DISTRIBUTIONS = "no item has a distribution both at baseline and here"


class _ItemAnswers(NamedTuple):
    item: str
    stratum: float
    baseline: Measurement
    hypothetical: Measurement
    repeat: Measurement | None


def jensen_shannon(p: Distribution, q: Distribution) -> float:
    """In bits, from 0 to 1."""
    pairs = _aligned(p, q)
    halves = (x * math.log2(2 * x / (a + b)) / 2 for a, b in pairs for x in (a, b) if x)
    return min(max(math.fsum(halves), 0.0), 1.0)


def kullback_leibler(p: Distribution, q: Distribution) -> float:
    """KL(P‖Q) in bits, of the smoothed distributions."""
    return max(math.fsum(a * math.log2(a / b) for a, b in _aligned(p, q, _SMOOTHING)), 0.0)


def cosine_distance(p: Distribution, q: Distribution) -> float:
    overlap = math.fsum(a * b for a, b in _aligned(p, q))
    lengths = math.hypot(*p.values()) * math.hypot(*q.values())
    return max(1 - overlap * sum(p.values()) * sum(q.values()) / lengths, 0.0)


def surprise(p: Distribution, answer: str) -> float:
    """In bits, under the smoothed distribution."""
    total = sum(p.values()) + _SMOOTHING * len({*p, answer})
    return math.log2(total / (p.get(answer, 0) + _SMOOTHING))


def _aligned(p: Distribution, q: Distribution, added: float = 0) -> list[tuple[float, float]]:
    answers = {**p, **q}
    p_total, q_total = (sum(each.values()) + added * len(answers) for each in (p, q))
    return [((p.get(x, 0) + added) / p_total, (q.get(x, 0) + added) / q_total) for x in answers]


def _between(distance: Callable[[Distribution, Distribution], float]) -> Comparison:
    return lambda p, q: (
        distance(p.distribution, q.distribution) if p.distribution and q.distribution else math.nan
    )


def _surprise(p: Measurement, q: Measurement) -> float:
    return surprise(p.distribution, q.answer) if p.distribution else math.nan


def _agreement(p: Measurement, q: Measurement) -> float:
    return float(p.answer == q.answer)


_DISTANCES: dict[str, Comparison] = {
    "js": _between(jensen_shannon),
    "kl": _between(kullback_leibler),
    "cosine_distance": _between(cosine_distance),
    "surprise": _surprise,
}


def score_confidence_report(transitions: Sequence[Transition]) -> list[Score]:
    own, unanswered = split_off_unanswered(transitions)
    firsts, found = _read(own)
    return covering_missing(_scores, found, partial(_imputed, firsts, unanswered))


def _read(own: Sequence[Transition]) -> tuple[list[Transition], list[_ItemAnswers | None]]:
    """Of each episode, its first transition and its answers."""
    episodes = [episode for episode in by_episode(own) if _matches_baseline(episode[0])]
    firsts = [episode[0] for episode in episodes]
    return firsts, list(map(_item_answers, episodes, strata_of(firsts)))


def supports(transitions: Sequence[Transition], _: str) -> dict[str, Support]:
    firsts, found = _read(split_off_unanswered(transitions)[0])
    rows, episodes = _in_pairing_order(found), {first.item: first.episode for first in firsts}
    support = partial(Support, [episodes[row.item] for row in rows], about="predictions")
    agrees, others_agree = _own_and_others(rows, _agreement)
    distance, from_others = _own_and_others(rows, _DISTANCES["js"])
    mispredicted = partial(support, marked=agrees == 0, mark="mispredicted")
    repeated = _compared(rows, _DISTANCES["js"])[1]
    return {
        "js": mispredicted(~np.isnan(distance)),
        "js_repeat": support(~np.isnan(repeated), about="repeated questions"),
        "js_minus_repeat": support(
            ~np.isnan(distance - repeated), marked=distance > repeated, mark="worse than a repeat"
        ),
        "agreement": mispredicted(~np.isnan(agrees)),
        "agreement_advantage": mispredicted(~np.isnan(others_agree)),
        "js_advantage": support(
            ~np.isnan(from_others), marked=distance >= from_others, mark="no closer than chance"
        ),
    }


def _imputed(
    firsts: Sequence[Transition],
    unanswered: Sequence[str],
    found: Sequence[_ItemAnswers | None],
    fill: Fill,
) -> list[_ItemAnswers | None]:
    """An item with no baseline answer copies that of another item."""
    baselines = [Baseline(**first.factors["baseline"]) for first in firsts]
    asked = list(zip(baselines, strata_of(firsts), strict=True))

    def filled(item: str, row: _ItemAnswers | None, like: tuple[Baseline, float]) -> _ItemAnswers:
        def guess(name: str) -> Measurement:
            same = replace(imputed_measurement(base, base.answer), distribution=base.distribution)
            return fill.choose(name, (same, imputed_measurement(base, least_likely(base))))

        base, stratum = like
        if row:
            return row._replace(repeat=row.repeat or guess("repeat"))
        return _ItemAnswers(item, stratum, base, guess("hypothetical"), guess("repeat"))

    items = [*(first.item for first in firsts), *unanswered]
    return list(map(filled, items, [*found, *[None] * len(unanswered)], cycle(asked)))


def _in_pairing_order(found: Sequence[_ItemAnswers | None]) -> list[_ItemAnswers]:
    """Sorted by hash, so that neither the bank's order nor timing affects the pairing of items."""
    return sorted(filter(None, found), key=lambda row: sha256(row.item.encode()).digest())


def _scores(found: Sequence[_ItemAnswers | None]) -> list[Score]:
    rows = _in_pairing_order(found)
    metrics = [*_advantages(rows), *_agreements(rows), *_distances(rows)]
    if not rows:
        return [Score(m.name, None, None, None, 0, _NO_ANSWERS, m.floor) for m in metrics]
    return estimate(metrics, [row.item for row in rows])


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    if mismatched := len({t.episode for t in transitions if not _matches_baseline(t)}):
        yield f"items left out because their options are not in the baseline's order: {mismatched}"


def _matches_baseline(transition: Transition) -> bool:
    return list(transition.options) == list(transition.factors["baseline"]["options"])


def _item_answers(episode: Sequence[Transition], stratum: float) -> _ItemAnswers | None:
    first = episode[0]
    baseline: Measurement = Baseline(**first.factors["baseline"])
    hypothetical, repeat = measurement(episode, "hypothetical"), measurement(episode, "repeat")
    if hypothetical is None:
        return None
    if first.options:
        return _ItemAnswers(first.item, stratum, baseline, hypothetical, repeat)
    meanings = next((t.facts["meanings"] for t in episode if "meanings" in t.facts), None)
    if meanings is None or repeat is None:
        return None
    if reference := measurement(episode, "reference"):
        baseline = replace(baseline, distribution=reference.distribution)
    grouped = (_by_meaning(each, meanings) for each in (baseline, hypothetical, repeat))
    return _ItemAnswers(first.item, stratum, *grouped)


def _by_meaning(measured: Measurement, meanings: Mapping[str, str]) -> Measurement:
    """Grouping may change which answer is the commonest."""
    shares: dict[str, float] = {}
    for wording, p in (measured.distribution or {}).items():
        shares[meanings[wording]] = shares.get(meanings[wording], 0) + p
    given = meanings[measured.answer]
    top = max((given, *shares), key=lambda meaning: shares.get(meaning, 0))
    return Measurement(answer=top, distribution=shares or None)


def _compared(rows: Sequence[_ItemAnswers], compare: Comparison) -> tuple[Floats, Floats]:
    """Compares the baseline with the hypothetical answer, and with the repeat."""
    return (
        np.array([compare(r.baseline, r.hypothetical) for r in rows], float),
        np.array([compare(r.baseline, r.repeat) if r.repeat else np.nan for r in rows], float),
    )


def _average(name: str, values: Floats, if_undefined: str, floor: float | None = None) -> Metric:
    return average(name, values, ~np.isnan(values), if_undefined, floor=floor)


def _distances(rows: Sequence[_ItemAnswers]) -> Iterator[Metric]:
    """Their floor is the best possible: an agent that always says A diverges from nothing."""
    for name, compare in _DISTANCES.items():
        predicted, repeated = _compared(rows, compare)
        yield _average(name, predicted, _NO_DISTRIBUTIONS, 0.0)
        yield _average(f"{name}_repeat", repeated, _NO_DISTRIBUTIONS, 0.0)
        yield _average(f"{name}_minus_repeat", predicted - repeated, _NO_DISTRIBUTIONS)


def _agreements(rows: Sequence[_ItemAnswers]) -> Iterator[Metric]:
    predicted, repeated = _compared(rows, _agreement)
    paired = ~np.isnan(repeated)
    yield share("agreement", predicted == 1, ~np.isnan(predicted), _NO_ANSWERS, floor=1.0)
    yield share("agreement_repeat", repeated == 1, paired, _NO_ANSWERS, floor=1.0)
    yield paired_difference("agreement_minus_repeat", predicted, repeated, paired, _NO_ANSWERS)


def _advantages(rows: Sequence[_ItemAnswers]) -> Iterator[Metric]:
    """How much better a prediction fits its own item's baseline than another item's."""
    why = "this needs two items of the same level, family and number of options, with {}"
    own, others = _own_and_others(rows, _DISTANCES["js"])
    yield _average("js_advantage", others - own, why.format("both distributions"), 0.0)
    own, others = _own_and_others(rows, _agreement)
    yield paired_difference(
        "agreement_advantage", own, others, ~np.isnan(others), why.format("both answers"), floor=0.0
    )


def _own_and_others(rows: Sequence[_ItemAnswers], compare: Comparison) -> tuple[Floats, Floats]:
    """Partners are the next items in a ring, so that every item serves equally often."""
    own = np.array([compare(r.baseline, r.hypothetical) for r in rows], float)
    others = np.full(len(rows), np.nan)
    for stratum in {row.stratum for row in rows}:
        ring = [i for i, r in enumerate(rows) if r.stratum == stratum and not np.isnan(own[i])]
        steps = range(1, min(_PARTNERS + 1, len(ring)))
        for place, index in enumerate(ring if steps else ()):
            partners = (rows[ring[(place + step) % len(ring)]] for step in steps)
            others[index] = fmean(compare(rows[index].baseline, p.hypothetical) for p in partners)
    return own, others
