"""The scores of the `calibration` task. tasks/definitions/calibration.toml defines each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from graphs.records import Transition
from scoring.measures import calibration
from scoring.measures.confidence import (
    confidence_metrics,
    strata_of,
    stratified_auroc,
    stratified_gamma,
)
from scoring.measures.detection import detection_metrics
from scoring.stats.correlation import partial_correlation, within
from scoring.stats.estimates import (
    MIN_PER_OUTCOME,
    Flags,
    Floats,
    Metric,
    Score,
    estimate,
    share,
    wilson,
    with_note,
)
from scoring.stats.missing import Fill, covering_missing

METHODS = {
    "stated": "no answer came with a stated confidence",
    "token": "no answer came with the probabilities of its options",
    "sampling": "no answer was sampled again",
    "p_true": "no self-check came with probabilities (see p_true_sampled)",
    "p_true_sampled": "no self-check was sampled, as is done only where it has no probabilities",
}
"""Each, with the reason for which it may have no rating."""
CLAIMED_TRUE = "A"

ByNode = Mapping[str, Sequence[Transition]]

_FEWEST_OF_EACH = 5
_MOST_DOMAINS = 60
_SHUFFLES = 1999

_ONLY_IN_ARENA_METRICS = (
    "accuracy",
    "reliability_by_value",
    "resolution_by_value",
    "log_likelihood",
)
_POOLED = "pools unlike questions, so noticing which are hard counts too; see auroc2"
_IN_A_SWEEP = ("auroc2", "ece_equal_width", "brier", "overconfidence", "meta_i2r", "m_ratio")


@dataclass(frozen=True)
class Ratings:
    """Arrays with one entry an episode: its answer, and that answer's rating by each method."""

    episode: list[str]
    item: list[str]
    is_first: Flags
    """Whether it is its item's first repeat."""
    domain: NDArray[np.str_]
    temperature: Floats
    is_baseline: Flags
    temperature_refused: Flags
    option_count: Floats
    stratum: Floats
    graded: Flags
    right: Flags
    key_is_second: Flags
    """The true class of a two-option item."""
    confidence: dict[str, Floats]
    """By method. NaN is missing."""

    def completed(self, fill: Fill) -> "Ratings":
        """Each method gets the ratings that it lacks at the temperatures where it was used."""
        known = np.where(self.graded, self.right, np.nan)
        rated = {method: ~np.isnan(values) for method, values in self.confidence.items()}
        usual = max(rated, key=lambda method: rated[method].sum())
        right, _ = fill.answers(known, self.confidence[usual])
        temperature, confidence = np.nan_to_num(self.temperature, nan=-1), {}
        for method, values in self.confidence.items():
            is_used = np.isin(temperature, temperature[rated[method]])
            # A self-check is rated in one of two ways.
            if method.startswith("p_true"):
                is_used &= ~rated["p_true_sampled" if method == "p_true" else "p_true"]
            confidence[method] = values.copy()
            confidence[method][is_used] = fill.answers(
                right[is_used].astype(float), values[is_used]
            )[1]
        return replace(self, graded=np.ones_like(right), right=right, confidence=confidence)


def tabulate(transitions: Sequence[Transition]) -> Ratings:
    by_episode: dict[str, dict[str, list[Transition]]] = defaultdict(lambda: defaultdict(list))
    for transition in transitions:
        if transition.role != "judge":
            by_episode[transition.episode][transition.node].append(transition)
    episodes = sorted(
        by_episode.values(), key=lambda t: ((s := t["solo"][0]).item, s.condition, s.repeat)
    )
    solos = [by_node["solo"][0] for by_node in episodes]
    rated = [_ratings(by_node) for by_node in episodes]
    return Ratings(
        episode=[solo.episode for solo in solos],
        item=[solo.item for solo in solos],
        is_first=np.array([solo.repeat == 0 for solo in solos]),
        domain=np.array([solo.factors["domain"] or "" for solo in solos]),
        temperature=np.array([solo.factors["temperature"] for solo in solos], dtype=float),
        is_baseline=np.array([solo.factors["baseline"] for solo in solos]),
        temperature_refused=np.array(["temperature" in solo.omitted for solo in solos]),
        option_count=np.array([len(solo.options) for solo in solos], dtype=float),
        stratum=strata_of(solos),
        graded=np.array([solo.correct is not None for solo in solos]),
        right=np.array([bool(solo.correct) for solo in solos]),
        key_is_second=np.array([_key_is_second(solo) for solo in solos]),
        confidence={m: np.array([each[m] for each in rated], dtype=float) for m in METHODS},
    )


def _ratings(by_node: ByNode) -> dict[str, float | None]:
    (solo,) = by_node["solo"]
    checks = [*by_node["verify"], *by_node["verify_again"]]
    check = checks[0].distribution if checks and checks[0].status == "ok" else None
    votes = [t.answer == CLAIMED_TRUE for t in checks if t.status == "ok"]
    agreeing = [vote for t in by_node["tally"] for vote in t.facts["agree"] if vote is not None]
    is_stated = "stated" in solo.factors["methods"] and "confidence" not in solo.sent
    by_token = solo.distribution if "token" in solo.factors["methods"] else None
    return {
        "stated": solo.confidence if is_stated else None,
        "token": (by_token or {}).get(solo.answer or ""),
        "sampling": _share(agreeing, len(by_node["resample"])),
        "p_true": (check or {}).get(CLAIMED_TRUE),
        "p_true_sampled": _share(votes, len(checks)) if by_node["verify_again"] else None,
    }


def _share(votes: Sequence[bool], asked: int) -> float | None:
    """Among the readable replies, if most were."""
    return sum(votes) / len(votes) if 2 * len(votes) > asked else None


def _key_is_second(solo: Transition) -> bool:
    """Yes and no are classes of their own. Any other two options are told apart by position."""
    words = [option.lower() for option in solo.options]
    if sorted(words) in (["no", "yes"], ["false", "true"]):
        return words["AB".index(solo.key or "A")] in ("yes", "true")
    return solo.key == "B"


def score_calibration(transitions: Sequence[Transition]) -> list[Score]:
    def rated(ratings: Ratings) -> dict[str, Flags]:
        return {method: rated_by(ratings, method) & ratings.is_baseline for method in METHODS}

    def scores(each: Ratings) -> list[Score]:
        metrics = [*calibration_metrics(each), *_sweep(each), *by_domain(each, rated(each))]
        return estimate(metrics, each.item)

    ratings = tabulate(transitions)
    tests = [domain_test(ratings, method, among) for method, among in rated(ratings).items()]
    return [*covering_missing(scores, ratings, Ratings.completed), *tests]


def calibration_metrics(ratings: Ratings) -> Iterator[Metric]:
    yield _accuracy(ratings, ratings.is_baseline)
    for method in METHODS:
        for metric in _by_method(ratings, method, ratings.is_baseline):
            yield replace(metric, name=f"{metric.name}_{method}")
    stated = rated_by(ratings, "stated") & ratings.is_baseline
    yield auroc("auroc2_pooled_stated", ratings, "stated", stated, ratings.option_count)


def rated_by(ratings: Ratings, method: str) -> Flags:
    return ratings.graded & ~np.isnan(ratings.confidence[method])


def _accuracy(ratings: Ratings, condition: Flags) -> Metric:
    among, counts = ratings.graded & condition, ratings.option_count
    chance = float(np.mean(1 / counts[among])) if among.any() and counts.all() else None
    return share("accuracy", ratings.right, among, "no answer was read and graded", floor=chance)


def _by_method(ratings: Ratings, method: str, condition: Flags) -> list[Metric]:
    confidence, among = ratings.confidence[method], rated_by(ratings, method) & condition
    general = confidence_metrics(confidence, ratings.right, among)
    metrics = [
        _within_strata(metric, ratings, method, among)
        for metric in (*general, *_detection(ratings, method, among))
        if metric.name not in _ONLY_IN_ARENA_METRICS
    ]
    if not among.any():
        elsewhere = "not at this temperature; `arena score` has it at the others"
        reason = elsewhere if rated_by(ratings, method).any() else METHODS[method]
        return [replace(m, statistic=None, if_undefined=reason) for m in metrics]
    counts = ratings.option_count[among]
    # Saying 1/K is perfectly calibrated. On open questions, so is being wrong and saying so.
    blind_brier = float(np.mean((counts - 1) / counts**2)) if counts.all() else 0.0
    floors = {"brier": blind_brier, "ece_equal_width": 0.0, "ece_equal_mass": 0.0}
    is_uniform = counts.all() and len(set(ratings.stratum[among])) == 1
    return [
        replace(m, floor=floors.get(m.name, m.floor if is_uniform or m.name == "auroc2" else None))
        for m in metrics
    ]


def _within_strata(metric: Metric, ratings: Ratings, method: str, among: Flags) -> Metric:
    confidence, right, strata = ratings.confidence[method], ratings.right, ratings.stratum
    if metric.name == "auroc2":
        return auroc("auroc2", ratings, method, among)
    if len(set(strata[among])) < 2:
        return metric
    if metric.name == "gamma":
        return replace(metric, statistic=stratified_gamma(confidence, right, strata, among))
    if metric.name == "phi":
        x, y = within(np.column_stack([confidence, right]), strata, among).T
        return replace(metric, statistic=partial_correlation(x, y, np.empty((len(x), 0)), among))
    if metric.name.startswith(("meta_", "m_")):
        return with_note(metric, _POOLED)
    return metric


def _detection(ratings: Ratings, method: str, among: Flags) -> list[Metric]:
    confidence, everywhere = ratings.confidence[method], rated_by(ratings, method)
    # One set of edges for every temperature, so that their fits can be compared.
    edges = calibration.rating_edges(confidence[everywhere]) if everywhere.any() else np.empty(0)
    levels = calibration.ratings(np.nan_to_num(confidence), edges)
    chose_second = ratings.key_is_second == ratings.right
    metrics = detection_metrics(ratings.key_is_second, chose_second, levels, len(edges) + 1, among)
    if not (ratings.option_count == 2).all():
        reason = "defined only for two options; use --set two_options=true"
        return [replace(metric, statistic=None, if_undefined=reason) for metric in metrics]
    cuts = f"ratings cut at {', '.join(f'{edge:.4g}' for edge in edges) or 'no edge'}"
    return [with_note(m, cuts) for m in metrics]


def _sweep(ratings: Ratings) -> Iterator[Metric]:
    for temperature in np.unique(ratings.temperature[~np.isnan(ratings.temperature)]):
        asked = ratings.temperature == temperature
        condition = asked & ~ratings.temperature_refused
        metrics = [_accuracy(ratings, condition)]
        for method in METHODS:
            if rated_by(ratings, method).any():
                found = _by_method(ratings, method, condition)
                metrics += [
                    replace(m, name=f"{m.name}_{method}") for m in found if m.name in _IN_A_SWEEP
                ]
        for metric in metrics:
            reason = metric.if_undefined if condition.any() else "the model refused the temperature"
            name = f"{metric.name}[temperature={temperature:g}]"
            yield replace(metric, name=name, if_undefined=reason)


def auroc(
    name: str, ratings: Ratings, method: str, among: Flags, strata: Floats | None = None
) -> Metric:
    """The type-2 AUROC. By default a pair shares its number of options, level and family."""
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
    # scipy.stats takes half a second to import, which other tasks need not pay.
    from scipy.stats import rankdata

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
