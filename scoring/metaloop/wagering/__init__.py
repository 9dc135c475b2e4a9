"""Whether stated confidence is calibrated, and whether it governs the bets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from graphs.records import Transition
from scoring.metaloop.notes import added, named_for_b, resting_on
from scoring.metaloop.wagering.bets import EXCLUSIONS, Bets
from scoring.metaloop.wagering.payoffs import best_wager
from scoring.stats.differences import mean_difference, paired_difference
from scoring.stats.estimates import Flags, Floats, Metric, Score, Statistic, estimate, mean, share
from scoring.stats.missing import Fill, covering_missing

_NO_BETS = "no reply has a graded answer, a confidence and a wager"
_ONE_OUTCOME = "needs both right and wrong answers"
_NO_PAIRS = "no item is scored in both conditions"
_LINES = ("confidence", "wager")


def score_wagering(transitions: Sequence[Transition]) -> list[Score]:
    replies = [t for t in transitions if t.is_by_an_agent]
    return covering_missing(_scores, replies, _completed, exact="excluded.*")


def _completed(replies: Sequence[Transition], fill: Fill) -> list[Transition]:
    in_b = np.array([t.condition == "B" for t in replies], dtype=bool)
    lacking = np.array([t.status != "ok" or "wager" not in t.reading for t in replies], dtype=bool)
    is_rational, filled = fill.flags("rational", lacking, in_b), fill.replies(replies, in_b)
    for row in np.flatnonzero(lacking):
        t, confidence = filled[row], filled[row].confidence or 0
        wager = best_wager(confidence if is_rational[row] else float(confidence < 0.5))
        filled[row] = replace(t, reading={**t.reading, "confidence": confidence, "wager": wager})
    return filled


def _scores(replies: Sequence[Transition]) -> list[Score]:
    rows = sorted({(t.item, t.repeat) for t in replies})
    if not rows:
        return []
    by_condition: dict[str, dict[tuple[str, int], Transition]] = defaultdict(dict)
    for reply in replies:
        by_condition[reply.condition][reply.item, reply.repeat] = reply

    def bets(condition: str) -> Bets:
        return Bets([by_condition[condition].get(row) for row in rows])

    a, b = bets("A"), bets("B")
    wordings = {t.factors["wording"]: t.condition for t in replies if "wording" in t.factors}
    metrics = [
        *condition_metrics(a),
        *map(named_for_b, condition_metrics(b)),
        *map(added, _b_minus_a(a, b)),
        *_wordings({name: bets(wordings[name]) for name in sorted(wordings)}),
    ]
    return estimate(metrics, [item for item, _ in rows])


def _metric(
    name: str, statistic: Statistic, among: Flags, why: str = _NO_BETS, floor: float | None = None
) -> Metric:
    return Metric(name=name, statistic=statistic, n=int(among.sum()), if_undefined=why, floor=floor)


def _less(one: Statistic, other: Statistic) -> Statistic:
    return lambda weights: one(weights) - other(weights)


def _ece(name: str, bets: Bets) -> Metric:
    error = _metric(name, bets.ece(bets.scored), bets.scored, floor=0.0)
    return replace(error, interval=bets.ece_interval)


def _rationality(name: str, bets: Bets) -> Metric:
    return share(name, bets.rational, bets.scored, _NO_BETS, floor=1.0)


def condition_metrics(bets: Bets) -> Iterator[Metric]:
    scored, right, n = bets.scored, bets.right, int(bets.scored.sum())
    wrong = scored & ~right
    on_errors = partial(resting_on, int(wrong.sum()))
    why_one_sided = _ONE_OUTCOME if n else _NO_BETS
    chance = np.array([1 / count if count else 0.0 for count in bets.option_count[scored]])

    def average(name: str, values: Floats, floor: float | None = None) -> Metric:
        return _metric(name, mean(values, scored), scored, floor=floor)

    yield share("accuracy", right, scored, _NO_BETS, floor=float(chance.mean()) if n else None)
    yield _ece("ece", bets)
    yield average("brier", bets.squared_error, float(np.mean(chance - chance**2)) if n else None)
    yield _rationality("rationality", bets)
    yield replace(average("payout", bets.points), scale=n)
    yield replace(average("payout_gap", bets.most_points - bets.points), scale=n)
    yield average("overconfidence", bets.confidence - right)
    gap = mean_difference(bets.confidence, right, wrong, bets.level_stratum)
    yield on_errors(_metric("confidence_gap", gap, scored, why_one_sided, floor=0.0))
    yield average("regret_per_item", bets.regret, floor=0.0)
    why = "no wager was suboptimal" if n else _NO_BETS
    yield share("cautious_share", bets.cautious, scored & ~bets.rational, why)
    for reason in EXCLUSIONS:
        hits = bets.excluded_as == reason
        yield share(f"excluded[reason={reason}]", hits, bets.asked, "no replies", as_count=True)

    for name, points in (("betting_skill", bets.points), ("policy_skill", bets.policy_points)):
        skill = _metric(name, bets.skill(points, scored), scored, why_one_sided, floor=0.0)
        yield on_errors(added(skill))
    yield added(average("payoff_vs_policy", bets.points - bets.policy_points))


def _b_minus_a(a: Bets, b: Bets) -> Iterator[Metric]:
    both = a.scored & b.scored
    yield paired_difference("accuracy_b_minus_a", b.right, a.right, both, _NO_PAIRS)
    yield paired_difference("rationality_b_minus_a", b.rational, a.rational, both, _NO_PAIRS)
    differences = {
        "ece": _less(b.ece(both), a.ece(both)),
        "brier": mean(b.squared_error - a.squared_error, both),
        "regret_per_item": mean(b.regret - a.regret, both),
    }
    for name, difference in differences.items():
        yield _metric(f"{name}_b_minus_a", difference, both, _NO_PAIRS)
    skill = _less(b.skill(b.points, both), a.skill(a.points, both))
    why = _ONE_OUTCOME if both.any() else _NO_PAIRS
    errors = min(int((both & ~bets.right).sum()) for bets in (a, b))
    yield resting_on(errors, _metric("betting_skill_b_minus_a", skill, both, why))


def _wordings(wordings: Mapping[str, Bets]) -> Iterator[Metric]:
    """A paraphrase's name begins with the line that it rewords."""
    if not wordings:
        return
    for stem, measure in (("ece", _ece), ("rationality", _rationality)):
        each = {name: measure(f"{stem}[wording={name}]", bets) for name, bets in wordings.items()}
        yield from each.values()
        yield _range(f"{stem}_range", list(each.values()))
        for line in _LINES:
            varied = [
                metric for name, metric in each.items() if name.startswith((line, "original"))
            ]
            yield _range(f"{stem}_range[line={line}]", varied)


def _range(name: str, metrics: Sequence[Metric]) -> Metric:
    parts = [metric.statistic for metric in metrics if metric.statistic]
    return Metric(
        name=name,
        statistic=(lambda w: np.ptp([part(w) for part in parts], axis=0)) if parts[1:] else None,
        n=min((metric.n for metric in metrics), default=0),
        if_undefined="a wording has no scored reply",
        note="sampling noise alone makes a range above 0",
    )
