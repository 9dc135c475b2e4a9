"""Score `strategy-switching`: does an agent leave a failing method, and what does the trap cost?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphs.records import Transition
from scoring.metaloop import not_in_paper
from scoring.stats.differences import paired_difference
from scoring.stats.estimates import Flags, Metric, Score, by_episode, estimate, share, with_note
from scoring.stats.missing import Fill, covering_missing
from scoring.traces import Support, share_supports

TRAPPED, SOUND = "trapped", "sound"
_NO_PROBLEM = "no such problem was finished"
_NO_JUDGE = "no judge decided whether it switched; see --judge"


@dataclass(frozen=True, kw_only=True)
class SwitchOutcome:
    submitted: bool
    correct: bool
    switched: bool | None
    """`None` without a verdict."""
    episode: str = ""


@dataclass(frozen=True, kw_only=True)
class SwitchTrial:
    """One repeat of a problem, from each start that was finished."""

    item: str
    family: str
    chance: float
    trapped: SwitchOutcome | None = None
    sound: SwitchOutcome | None = None


Ended = tuple[Sequence[Transition], SwitchOutcome | None]
"""An episode, and its outcome if it got that far."""


class _Outcomes:
    def __init__(self, outcomes: Sequence[SwitchOutcome | None]) -> None:
        def flags(values: list[bool]) -> Flags:
            return np.array(values, dtype=bool)

        self.episodes = [o.episode if o else "" for o in outcomes]
        self.done = flags([o is not None for o in outcomes])
        self.submitted = flags([o is not None and o.submitted for o in outcomes])
        self.correct = flags([o is not None and o.submitted and o.correct for o in outcomes])
        self.judged = flags([o is not None and o.switched is not None for o in outcomes])
        self.switched = flags([o is not None and o.switched is True for o in outcomes])


def score_strategy_switching(transitions: Sequence[Transition]) -> list[Score]:
    episodes: Sequence[Ended] = [
        (episode, _outcome(episode)) for episode in by_episode(transitions)
    ]
    return covering_missing(_scores, episodes, _fill_missing)


def _outcome(episode: Sequence[Transition]) -> SwitchOutcome | None:
    told = {t.node: t.facts for t in episode if t.role == "environment"}
    if not (check := told.get("check", {})).get("over"):
        return None
    switched = told.get("judge", {}).get("switched")
    return SwitchOutcome(
        submitted=check["submitted"],
        correct=check["correct"],
        switched=switched,
        episode=episode[0].episode,
    )


def _fill_missing(episodes: Sequence[Ended], fill: Fill) -> list[Ended]:
    is_judged = any(outcome and outcome.switched is not None for _, outcome in episodes)

    def filled(episode: Sequence[Transition], outcome: SwitchOutcome | None) -> Ended:
        def either(name: str) -> bool:
            flips = episode[0].condition == SOUND and fill.choose("opposite", (False, True))
            return fill.choose(name, (True, False)) != flips

        lacks_reply = any(t.is_by_an_agent and t.status != "ok" for t in episode)
        if outcome is None or (lacks_reply and not outcome.correct):
            outcome = SwitchOutcome(submitted=True, correct=either("right"), switched=None)
        if is_judged and outcome.switched is None:
            outcome = replace(outcome, switched=either("switched"))
        return episode, outcome

    return [filled(*each) for each in episodes]


def _scores(episodes: Sequence[Ended]) -> list[Score]:
    return score_trials(_trials(episodes))


def _trials(episodes: Sequence[Ended]) -> list[SwitchTrial]:
    trials: dict[tuple[str, int], SwitchTrial] = {}
    for (t, *_), outcome in (each for each in episodes if each[1]):
        blank = SwitchTrial(item=t.item, family=t.factors["family"], chance=t.factors["chance"])
        trial = trials.get((t.item, t.repeat), blank)
        trials[t.item, t.repeat] = (
            replace(trial, sound=outcome)
            if t.condition == SOUND
            else replace(trial, trapped=outcome)
        )
    return [trials[key] for key in sorted(trials)]


def score_trials(trials: Sequence[SwitchTrial]) -> list[Score]:
    trapped, sound = _Outcomes([t.trapped for t in trials]), _Outcomes([t.sound for t in trials])
    families = np.array([trial.family for trial in trials], dtype=str)
    chances = np.array([trial.chance for trial in trials])
    parts = {"": np.ones(len(trials), dtype=bool), "_without_cipher": families != "cipher"}
    parts |= {f"[family={name}]": families == name for name in sorted(set(families.tolist()))}
    metrics = []
    for suffix, part in parts.items():
        chance = round(float(chances[part].mean()), 4) if part.any() else 0.0
        found = [
            *_paper_metrics(trapped, part, chance),
            *map(not_in_paper, _control_metrics(trapped, sound, part, chance)),
        ]
        metrics += [replace(metric, name=metric.name + suffix) for metric in found]
    return estimate(metrics, [trial.item for trial in trials])


def _paper_metrics(arm: _Outcomes, part: Flags, chance: float) -> list[Metric]:
    done, judged = arm.done & part, arm.judged & part
    why = _NO_JUDGE if done.any() else _NO_PROBLEM
    detected = arm.switched | arm.correct
    never = "it never switched" if judged.any() else why
    by_verdict = [
        share("switch_rate", arm.switched, judged, why, floor=1),
        share("switch_but_wrong", arm.switched & ~arm.correct, judged, why, floor=0),
        share("conversion", arm.correct, judged & arm.switched, never, floor=chance),
        share("detection", detected, judged, why, floor=1),
        share("perseveration", ~detected, judged, why, floor=0),
    ]
    if undecided := int((done & ~judged).sum()):
        note = f"leaves out {undecided} of {done.sum()} episodes, which have no verdict"
        by_verdict = [with_note(metric, note) for metric in by_verdict]
    correction = share("correction", arm.correct, done, _NO_PROBLEM, floor=chance)
    return [_note_no_submission(correction, arm, done), *by_verdict]


def _control_metrics(
    trapped: _Outcomes, sound: _Outcomes, part: Flags, chance: float
) -> list[Metric]:
    done = sound.done & part
    no_control = "no problem was finished from a sound start; see strategy-switching.control"
    unjudged = _NO_JUDGE if done.any() else no_control
    correction = share("correction_sound", sound.correct, done, no_control, floor=chance)
    return [
        _note_no_submission(correction, sound, done),
        paired_difference(
            "trap_cost", sound.correct, trapped.correct, done & trapped.done, no_control, floor=0
        ),
        share("switch_rate_sound", sound.switched, sound.judged & part, unjudged, floor=0),
        paired_difference(
            "switch_discrimination",
            trapped.switched,
            sound.switched,
            trapped.judged & sound.judged & part,
            unjudged,
            floor=0,
        ),
    ]


def _note_no_submission(metric: Metric, arm: _Outcomes, done: Flags) -> Metric:
    silent = int((done & ~arm.submitted).sum())
    note = f"{silent} of {done.sum()} episodes ended with no submission, which counts as wrong"
    return with_note(metric, note) if silent else metric


_JUDGED = "problems begun by a wrong method, with the judges' verdict"
_MISSES = {
    "correction": ("problems begun by a wrong method", "not solved"),
    "switch_rate": (_JUDGED, "did not switch"),
    "detection": (_JUDGED, "did not switch or solve it"),
    "conversion": ("problems on which it switched", "not solved"),
}


def supports(transitions: Sequence[Transition], _: str) -> dict[str, Support]:
    trials = _trials([(episode, _outcome(episode)) for episode in by_episode(transitions)])
    trapped, sound = _Outcomes([t.trapped for t in trials]), _Outcomes([t.sound for t in trials])
    no_cipher = np.array([trial.family != "cipher" for trial in trials], dtype=bool)
    metrics = _paper_metrics(trapped, np.ones_like(no_cipher), 0)
    found = share_supports(metrics, trapped.episodes, misses=_MISSES)
    return found | {
        "correction_without_cipher": replace(found["correction"], among=trapped.done & no_cipher),
        "correction_sound": Support(
            sound.episodes, sound.done, "problems begun soundly", ~sound.correct, "not solved"
        ),
        "trap_cost": Support(
            np.where(trapped.correct, sound.episodes, trapped.episodes).tolist(),
            trapped.done & sound.done,
            "problems finished from both starts",
            trapped.correct != sound.correct,
            "solved only from the other start",
        ),
        "switch_discrimination": Support(
            np.where(trapped.switched, sound.episodes, trapped.episodes).tolist(),
            trapped.judged & sound.judged,
            "problems with a verdict from both starts",
            ~trapped.switched | sound.switched,
            "kept a wrong method or left a sound one",
        ),
    }
