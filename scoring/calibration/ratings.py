"""Lay out `calibration` transitions as arrays: each answer, and its rating by each method."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from graphs.records import Transition
from scoring.measures.confidence import strata_of
from scoring.stats.estimates import Flags, Floats
from scoring.stats.missing import Fill

METHODS = {
    "stated": "no answer came with a stated confidence",
    "token": "no answer came with the probabilities of its options",
    "sampling": "no answer was sampled again",
    "p_true": "no self-check came with probabilities (see p_true_sampled)",
    "p_true_sampled": "no self-check was sampled, as is done only where it has no probabilities",
}
"""Each, with the reason for which it may have no rating."""
CLAIMED_TRUE = "A"

Trail = Mapping[str, Sequence[Transition]]


@dataclass(frozen=True)
class Ratings:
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
    trails = sorted(
        by_episode.values(), key=lambda t: ((s := t["solo"][0]).item, s.condition, s.repeat)
    )
    solos = [trail["solo"][0] for trail in trails]
    rated = [_ratings(trail) for trail in trails]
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


def _ratings(trail: Trail) -> dict[str, float | None]:
    (solo,) = trail["solo"]
    checks = [*trail["verify"], *trail["verify_again"]]
    check = checks[0].distribution if checks and checks[0].status == "ok" else None
    votes = [t.answer == CLAIMED_TRUE for t in checks if t.status == "ok"]
    agreeing = [vote for t in trail["tally"] for vote in t.facts["agree"] if vote is not None]
    is_stated = "stated" in solo.factors["methods"] and "confidence" not in solo.sent
    by_token = solo.distribution if "token" in solo.factors["methods"] else None
    return {
        "stated": solo.confidence if is_stated else None,
        "token": (by_token or {}).get(solo.answer or ""),
        "sampling": _share(agreeing, len(trail["resample"])),
        "p_true": (check or {}).get(CLAIMED_TRUE),
        "p_true_sampled": _share(votes, len(checks)) if trail["verify_again"] else None,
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
