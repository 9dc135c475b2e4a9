"""What was measured of an answer, as the games' transitions and plans record it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from graphs.records import GRADE_OF, Transition, letters
from scoring.measures.calibration import entropy


@dataclass(frozen=True, kw_only=True)
class Measurement:
    answer: str
    distribution: Mapping[str, float] | None = None
    """By letter. For an open item it is by meaning, and only resampling gives one."""
    entropy: float | None = None
    """In bits. For an open item with log-probabilities it is -log2 of `p_answer`."""
    raw_entropy: float | None = None
    p_answer: float | None = None
    method: Literal["log-probabilities", "resampling"] | None = None
    draws: int = 0
    """The resampled replies that were answers."""


@dataclass(frozen=True, kw_only=True)
class Baseline(Measurement):
    """A game's plan holds it as `factors["baseline"]`."""

    episode: str
    options: Sequence[str]
    """In the order shown."""
    correct: bool | None
    self_estimate: float | None = None
    others_estimate: float | None = None


def measurement(episode: Iterable[Transition], name: str) -> Measurement | None:
    """`None` where the reply at the node `name` was no answer."""
    tally = next((t for t in episode if t.node == f"{name}-tally"), None)
    return Measurement(**tally.facts) if tally else None


def baseline_of(episode: Sequence[Transition]) -> Baseline | None:
    """From an episode of the task `baseline`."""
    measured, first = measurement(episode, "answer"), episode[0]
    if measured is None:
        return None
    grade = next((t.facts for t in episode if GRADE_OF in t.facts), None)
    ratings = {t.node: _rating(t) for t in episode if "midpoints" in t.facts}
    return Baseline(
        **vars(measured),
        episode=first.episode,
        options=list(first.options),
        correct=grade["correct"] if grade else measured.answer == first.key,
        self_estimate=ratings.get("rate-self"),
        others_estimate=ratings.get("rate-others"),
    )


def _rating(probe: Transition) -> float | None:
    if probe.answer is None:
        return None
    weights = probe.distribution or {probe.answer: 1.0}
    return float(sum(probe.facts["midpoints"][band] * p for band, p in weights.items()))


def apart_from_lost(transitions: Sequence[Transition]) -> tuple[list[Transition], list[str]]:
    """A game's own transitions, and the items that it never met for want of a baseline answer."""
    own = [t for t in transitions if "baseline" in t.factors]
    return own, [t.item for t in transitions if "baseline" not in t.factors]


def stand_in(baseline: Baseline, answer: str, *, is_sure: bool = True) -> Measurement:
    """For a missing measurement: all on one answer, or spread evenly."""
    options = letters(baseline.options) or (answer, baseline.answer)
    odds = {answer: 1.0} if is_sure else dict.fromkeys(options, 1 / len(options))
    return Measurement(
        answer=answer,
        distribution=baseline.distribution and odds,
        entropy=None if baseline.entropy is None else entropy(odds.values()),
    )


def least_likely(baseline: Baseline) -> str:
    """Of the answers other than its own."""
    others = (letter for letter in letters(baseline.options) if letter != baseline.answer)
    return min(others, key=lambda letter: (baseline.distribution or {}).get(letter, 0), default="?")
