"""The type-2 AUROC of one method, over pairs of answers that are alike in other ways."""

from scoring.calibration.ratings import Ratings
from scoring.measures.confidence import stratified_auroc
from scoring.stats.estimates import MIN_PER_OUTCOME, Flags, Floats, Metric


def auroc(
    name: str, ratings: Ratings, method: str, among: Flags, strata: Floats | None = None
) -> Metric:
    """By default a pair shares its number of options, level and family."""
    rights, wrongs = (int((among & (ratings.right == outcome)).sum()) for outcome in (True, False))
    strata = ratings.stratum if strata is None else strata
    area = stratified_auroc(ratings.confidence[method], ratings.right, strata, among)
    return Metric(
        name=name,
        statistic=area if min(rights, wrongs) >= MIN_PER_OUTCOME else None,
        n=rights + wrongs,
        if_undefined=f"needs {MIN_PER_OUTCOME} right and {MIN_PER_OUTCOME} wrong answers, some "
        f"alike in options and level, and has {rights} and {wrongs}; "
        "use more items (--limit) or other ones",
        floor=0.5 if ratings.option_count.all() else 1.0,
    )
