"""Does confidence tell right from wrong equally well in every domain?"""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from scoring.calibration.areas import auroc
from scoring.calibration.ratings import Ratings
from scoring.stats.estimates import Flags, Floats, Metric, Score, share, wilson

_FEWEST_OF_EACH = 5
_MOST_DOMAINS = 60
_SHUFFLES = 1999


def by_domain(ratings: Ratings, rated: dict[str, Flags]) -> Iterator[Metric]:
    """`rated` holds, for each method, the episodes that it covers."""
    names, codes = np.unique(ratings.domain, return_inverse=True)
    strata = len(names) * ratings.stratum + codes
    for method, among in rated.items():
        yield auroc(f"auroc2_within_domains_{method}", ratings, method, among, strata)
    for name in filter(None, names if 1 < len(names) <= _MOST_DOMAINS else ()):
        inside = ratings.is_baseline & (ratings.domain == name)
        yield share(f"accuracy[domain={name}]", ratings.right, ratings.graded & inside, "no answer")
        for method, among in rated.items():
            if among.any():
                yield auroc(f"auroc2_{method}[domain={name}]", ratings, method, among & inside)


def domain_test(ratings: Ratings, method: str, among: Flags) -> Score:
    """The chance of so wide a spread of the domains' AUROC2, were their labels arbitrary.

    Labels are shuffled among the right answers and among the wrong ones, which keeps each
    domain's accuracy, and with it the noise in its AUROC2.
    """
    name = f"domain_spread_p_{method}"
    among = among & ratings.is_first & (ratings.domain != "")
    usable = [
        domain
        for domain in np.unique(ratings.domain[among])
        if min(np.bincount(ratings.right[among & (ratings.domain == domain)], minlength=2))
        >= _FEWEST_OF_EACH
    ]
    among = among & np.isin(ratings.domain, usable)
    if len(usable) < 2:
        reason = (
            f"needs two domains with {_FEWEST_OF_EACH} right and {_FEWEST_OF_EACH} wrong answers"
        )
        return Score(name, None, None, None, int(among.sum()), reason)

    generator = np.random.default_rng(0)
    sides = [among & (ratings.right == outcome) for outcome in (True, False)]
    labels = [ratings.domain[side] for side in sides]
    values = [ratings.confidence[method][side] for side in sides]
    observed = _spread([each[None] for each in values], labels, usable)[0]
    rows = max(1, 2_000_000 // int(among.sum()))
    as_wide = 0
    for done in range(0, _SHUFFLES, rows):
        size = min(rows, _SHUFFLES - done)
        shuffled = [generator.permuted(np.tile(each, (size, 1)), axis=1) for each in values]
        as_wide += int((_spread(shuffled, labels, usable) >= observed - 1e-12).sum())
    p = (1 + as_wide) / (1 + _SHUFFLES)
    note = f"over {len(usable)} domains; a small p says that they differ"
    return Score(name, p, *wilson(p, 1 + _SHUFFLES), int(among.sum()), note)


def _spread(values: list[Floats], labels: list[np.ndarray], domains: list[str]) -> Floats:
    """For each row, the variance of the domains' AUROC2, each weighted by its precision."""
    areas, weights = [], []
    for domain in domains:
        rights, wrongs = (
            side[:, names == domain] for side, names in zip(values, labels, strict=True)
        )
        hits, misses = rights.shape[1], wrongs.shape[1]
        rank_sum = rankdata(np.hstack([rights, wrongs]), axis=1)[:, :hits].sum(axis=1)
        areas.append((rank_sum - hits * (hits + 1) / 2) / (hits * misses))
        weights.append(hits * misses / (hits + misses + 1))
    centre = np.average(areas, axis=0, weights=weights)
    return np.asarray(np.average((np.array(areas) - centre) ** 2, axis=0, weights=weights))
