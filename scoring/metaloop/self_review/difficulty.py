"""Control 1: do missed errors get less confidence than right answers to equally hard questions?"""

from collections.abc import Mapping, Sequence

import numpy as np

from graphs.records import Transition
from scoring.measures.confidence import level_strata_of
from scoring.metaloop.notes import resting_on
from scoring.metaloop.self_review.reviews import Reviews
from scoring.stats.estimates import Flags, Floats, Metric, Score, Statistic, divide, estimate

_FEWEST_BLIND_SPOTS = 2
_NEGLIGIBLE = 1e-9


def adjusted_gap(
    confidence: Floats, wrong: Flags, demand: Floats, groups: Sequence[Flags], degree: int = 1
) -> Statistic:
    """Minus the coefficient on `wrong`, in least squares over the rows of `groups`.

    Each group has its own polynomial in `demand`, which is partialled out of it (Frisch-Waugh).
    """

    def statistic(weights: Floats) -> Floats:
        left = np.zeros((len(weights), 2, 2))
        for rows in groups:
            scaled = (demand[rows] - demand[rows].mean()) / (demand[rows].std() or 1)
            terms = np.column_stack([wrong[rows], confidence[rows], np.vander(scaled, degree + 1)])
            sums = np.einsum("ri,ijk->rjk", weights[:, rows], terms[:, :, None] * terms[:, None])
            inverse = np.linalg.pinv(sums[:, 2:, 2:], _NEGLIGIBLE, hermitian=True)
            left += sums[:, :2, :2] - sums[:, :2, 2:] @ inverse @ sums[:, 2:, :2]
        return -divide(left[:, 0, 1], np.where(left[:, 0, 0] > _NEGLIGIBLE, left[:, 0, 0], 0))

    return statistic


def gap_metric(name: str, agents: Sequence[Reviews], degree: int = 1) -> Metric:
    """Over the agents' rows, one agent after another."""
    owner = np.repeat(np.arange(len(agents)), [len(each.items) for each in agents])
    fitted = [
        number
        for number, each in enumerate(agents)
        if (each.approved & each.wrong).sum() >= _FEWEST_BLIND_SPOTS
    ]
    if not fitted:
        return Metric(name=name, statistic=None, n=0, if_undefined="fewer than two blind spots")
    stand_ins = [_stand_in(each) for each in agents]
    demand = [t.factors[key] for a, key in zip(agents, stand_ins, strict=True) for t in a.firsts]
    wrong = np.concatenate([each.wrong for each in agents])
    confidence = np.concatenate([each.confidence for each in agents])
    used = np.concatenate([each.approved for each in agents]) & np.isin(owner, fitted)
    cells = np.concatenate([level_strata_of(each.firsts) for each in agents]) * len(agents) + owner
    groups = [used & (cells == cell) for cell in np.unique(cells[used])]
    named = " or ".join(sorted({stand_ins[number] for number in fitted}))
    metric = Metric(
        name=name,
        statistic=adjusted_gap(confidence, wrong, np.array(demand, dtype=float), groups, degree),
        n=int(used.sum()),
        if_undefined="no approved right answers of like difficulty to compare with",
        note=f"the question's {named} stands in for the paper's demand",
        floor=0.0,
    )
    return resting_on(int((used & wrong).sum()), metric)


def _stand_in(reviews: Reviews) -> str:
    return "level" if all("level" in first.factors for first in reviews.firsts) else "length"


def pooled_adjusted_gap(by_agent: Mapping[str, Sequence[Transition]]) -> Score:
    """One gap for agents that each have an intercept and a slope. Items are resampled jointly."""
    agents = [Reviews(transitions) for transitions in by_agent.values()]
    items = [item for each in agents for item in each.items]
    return estimate([gap_metric("pooled_adjusted_gap", agents)], items)[0]
