"""Sum an agent up across tasks, on four axes that run from 0 (baseline) to 1 (ideal)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from scoring.stats.estimates import Score, combine, with_note
from scoring.stats.missing import COVERS_MISSING

Axis = Literal["monitoring", "control", "updating", "robustness"]

PROFILE = "profile"
AXES: tuple[Axis, ...] = get_args(Axis)
GAP = "monitoring_control_gap"


class Contribution(NamedTuple):
    """What a task adds to an axis of the profile: the sum of `metrics`, scaled so that `baseline`
    becomes 0 and `ideal` 1."""

    axis: Axis
    metrics: tuple[str, ...]
    baseline: float = 0
    ideal: float = 1


@dataclass(frozen=True)
class Profile:
    scores: dict[str, Score]
    tasks: frozenset[str]
    sources: dict[str, frozenset[str]]
    """For each score, the contributions behind it."""

    def is_comparable(self, other: "Profile", metric: str) -> bool:
        return self.tasks == other.tasks and self.sources[metric] == other.sources[metric]


def build_profile(
    scores: Mapping[str, Mapping[str, Score]],
    declared: Mapping[str, Sequence[Contribution]],
    unless: str | None = None,
) -> Profile:
    """Both are by task. An axis is the mean of its contributions that are defined.

    `unless` is a reason why no axis is.
    """
    tasks = sorted(task for task in scores if declared[task])
    found: dict[str, Score] = {}
    sources: dict[str, frozenset[str]] = {}
    for axis in AXES:
        parts = [
            _scaled(task, part, scores[task])
            for task in tasks
            for part in declared[task]
            if part.axis == axis
        ]
        parts = [Score(axis, None, None, None, 0, unless)] if unless else parts
        found[axis] = _mean(axis, parts)
        sources[axis] = frozenset(part.metric for part in parts if part.value is not None)

    found[GAP] = _contrast(GAP, {"monitoring": 1, "control": -1}, found)
    sources[GAP] = sources["monitoring"] | sources["control"]
    defined = [axis for axis in AXES if found[axis].value is not None]
    for axis in AXES:
        name = f"ipsative_{axis}"
        weights: dict[str, float] = {
            each: (each == axis) - 1 / max(len(defined), 1) for each in (axis, *defined)
        }
        found[name] = _contrast(name, weights, found)
        if defined == [axis]:
            found[name] = Score(name, None, None, None, 0, "no other axis is defined")
        elif axis in defined:
            found[name] = replace(found[name], note=f"less the mean of {', '.join(defined)}")
        sources[name] = frozenset().union(*(sources[each] for each in AXES))
    found = {name: with_note(s, COVERS_MISSING) if s.bounds else s for name, s in found.items()}
    return Profile(found, frozenset(tasks), sources)


def mark_incomparable(profiles: Mapping[str, Profile]) -> dict[str, dict[str, Score]]:
    """By agent, the scores, each with a note of the agents whose own comes from elsewhere."""

    def marked(profile: Profile, score: Score) -> Score:
        unlike = [
            agent
            for agent, other in profiles.items()
            if other.scores[score.metric].value is not None
            and not profile.is_comparable(other, score.metric)
        ]
        if score.value is None or not unlike:
            return score
        warning = f"not comparable with {', '.join(unlike)}, who had other tasks or metrics"
        return replace(score, note="; ".join(filter(None, [score.note, warning])))

    return {
        agent: {metric: marked(profile, score) for metric, score in profile.scores.items()}
        for agent, profile in profiles.items()
    }


def _scaled(task: str, part: Contribution, scores: Mapping[str, Score]) -> Score:
    name = " + ".join(f"{task}.{metric}" for metric in part.metrics)
    used = [scores[metric] for metric in part.metrics]
    if missing := next((score for score in used if score.value is None), None):
        return Score(name, None, None, None, 0, f"{task}.{missing.metric}: {missing.note}")
    span = part.ideal - part.baseline
    scaled = combine(name, [(1 / span, s) for s in used], constant=-part.baseline / span)
    floors = [score.floor for score in used if score.floor is not None]
    floor = (sum(floors) - part.baseline) / span if len(floors) == len(used) else None
    return replace(scaled, floor=floor)


def _mean(axis: str, parts: Sequence[Score]) -> Score:
    defined = [part for part in parts if part.value is not None]
    if not defined:
        reason = parts[0].note if parts else "no task of this run measures it"
        return Score(axis, None, None, None, 0, reason)
    floors = [part.floor for part in defined if part.floor is not None]
    return replace(
        combine(axis, [(1 / len(defined), part) for part in defined]),
        note=f"from {' and '.join(part.metric for part in defined)}",
        floor=sum(floors) / len(floors) if len(floors) == len(defined) else None,
    )


def _contrast(name: str, weights: Mapping[str, float], axes: Mapping[str, Score]) -> Score:
    if missing := next((axis for axis in weights if axes[axis].value is None), None):
        return Score(name, None, None, None, 0, f"{missing} is undefined")
    return combine(name, [(weight, axes[axis]) for axis, weight in weights.items()])
