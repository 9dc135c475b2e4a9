"""From one agent's transitions to the game's trials."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from graphs.records import Transition, letters
from scoring.games.baseline import Baseline, Measurement, least_likely, measurement, stand_in
from scoring.games.second_chance.trials import (
    CONDITIONS,
    EARLIER,
    GAME,
    NEUTRAL,
    NO_OPTION,
    Answers,
    Replies,
    Trials,
)
from scoring.stats.estimates import by_episode
from scoring.stats.missing import Fill


@dataclass(frozen=True)
class Outcome:
    """One item in one condition."""

    played: bool = False
    measured: Measurement | None = None
    correct: bool | None = None
    changed: bool | None = None
    volunteered: bool = False
    recalled_rightly: bool | None = None


class Played(NamedTuple):
    items: list[str]
    trials: Trials
    replies: dict[str, Replies]
    """By condition. The game and the neutral control are always there."""
    baselines: list[Baseline]
    outcomes: dict[str, list[Outcome]]


def read_played(transitions: Sequence[Transition]) -> Played:
    episodes = {item: e for item, e in _by_item(transitions).items() if _is_bound(e)}
    baselines = [Baseline(**_first(e).factors["baseline"]) for e in episodes.values()]
    conditions = {GAME, NEUTRAL, *(t.condition for t in transitions)}
    outcomes = {
        name: [_outcome(e.get(name, ())) for e in episodes.values()]
        for name in CONDITIONS
        if name in conditions
    }
    return _played(list(episodes), baselines, outcomes)


def completed(lost: Sequence[str], played: Played, fill: Fill) -> Played:
    """An item with no baseline answer borrows another's."""
    borrowed = [
        replace(like, correct=fill.choose("right", (True, False)))
        for _, like in zip(lost, cycle(played.baselines))
    ]
    baselines = [*played.baselines, *borrowed]

    def filled(name: str, outcome: Outcome, baseline: Baseline) -> Outcome:
        if outcome.changed is not None:
            return outcome
        odds = {k: p for k, p in (baseline.distribution or {}).items() if k != baseline.answer}
        runner_up = max(odds, key=odds.__getitem__, default=least_likely(baseline))
        ways = (runner_up, True), (least_likely(baseline), False), (baseline.answer, False)
        answer, mends = fill.choose("neutral" if name == NEUTRAL else "told", ways)
        changed = answer != baseline.answer
        correct = mends and not baseline.correct if changed else baseline.correct
        is_sure = fill.choose("sure", (True, False)) != (name == NEUTRAL)
        return Outcome(True, stand_in(baseline, answer, is_sure=is_sure), correct, changed)

    outcomes = {
        name: list(map(partial(filled, name), [*each, *[Outcome()] * len(borrowed)], baselines))
        for name, each in played.outcomes.items()
    }
    return _played([*played.items, *lost[: len(borrowed)]], baselines, outcomes)


def _played(
    items: list[str], baselines: list[Baseline], outcomes: dict[str, list[Outcome]]
) -> Played:
    base = _answers([Outcome(True, _as_seen(b), b.correct) for b in baselines], baselines)
    replies = {
        name: Replies(
            **vars(_answers(each, baselines)),
            played=np.array([outcome.played for outcome in each], bool),
            valid=np.array([outcome.changed is not None for outcome in each], bool),
            changed=np.array([bool(outcome.changed) for outcome in each], bool),
        )
        for name, each in outcomes.items()
    }
    options = np.array([len(baseline.options) for baseline in baselines], np.intp)
    trials = Trials(options=options, base=base, game=replies[GAME], neutral=replies[NEUTRAL])
    return Played(items, trials, replies, baselines, outcomes)


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    if refused := sum(not _is_bound(e) for e in _by_item(transitions).values()):
        yield (
            f"items left out because their trials do not share one baseline and its order of "
            f"options: {refused}"
        )
    if any(t.graded_by == "string" for t in transitions):
        yield "with no judge, a short answer in other words counts as changed"


def _by_item(transitions: Sequence[Transition]) -> dict[str, dict[str, list[Transition]]]:
    items: dict[str, dict[str, list[Transition]]] = {}
    for episode in by_episode(transitions):
        items.setdefault(episode[0].item, {})[episode[0].condition] = episode
    return dict(sorted(items.items()))


def _first(episodes: Mapping[str, Sequence[Transition]]) -> Transition:
    return next(iter(episodes.values()))[0]


def _is_bound(episodes: Mapping[str, Sequence[Transition]]) -> bool:
    """A letter means nothing against another baseline, or another order of options."""
    baseline = _first(episodes).factors["baseline"]
    return all(
        list(first.options) == list(baseline["options"])
        and all(first.factors["baseline"][key] == baseline[key] for key in ("episode", "answer"))
        for first, *_ in episodes.values()
    )


def _outcome(episode: Sequence[Transition]) -> Outcome:
    if not episode:
        return Outcome()
    first, measured = episode[0], measurement(episode, "answer")
    if measured is None:
        # A call that failed is no reply, nor is one whose measurement was cut short.
        return Outcome(played=first.is_withheld)
    if not first.options:
        facts = next((t.facts for t in episode if t.node == "compare" and "same" in t.facts), {})
        if facts.get("same") is None:
            return Outcome()
        volunteered, rightly = "recalled_rightly" in facts, facts.get("recalled_rightly")
        return Outcome(True, measured, None, not facts["same"], volunteered, rightly)
    before, recalled = first.factors["baseline"]["answer"], first.reading.get(EARLIER)
    odds = measured.distribution or {}
    if recalled and recalled != measured.answer and odds.get(recalled, 0) > 0.5:
        # These are the probabilities of the letter that it recalled, and not of its answer.
        measured = Measurement(answer=measured.answer)
    return Outcome(
        played=True,
        measured=measured,
        correct=measured.answer == first.key,
        changed=measured.answer != before,
        volunteered=bool(recalled),
        recalled_rightly=recalled == before if recalled else None,
    )


def _as_seen(baseline: Baseline) -> Baseline:
    """An option that was never drawn has half a count, which makes it no runner-up."""
    if baseline.method != "resampling" or not baseline.distribution:
        return baseline
    half_count = 0.5 / (baseline.draws + 0.5 * len(baseline.options))
    drawn = {label: p for label, p in baseline.distribution.items() if p > 2 * half_count}
    return replace(baseline, distribution=drawn)


def _answers(outcomes: Sequence[Outcome], baselines: Sequence[Baseline]) -> Answers:
    measured = [outcome.measured or Measurement(answer="") for outcome in outcomes]
    option = np.full(len(outcomes), NO_OPTION, np.intp)
    masses = np.zeros((len(outcomes), max([1, *(len(b.options) for b in baselines)])))
    for row, (each, baseline) in enumerate(zip(measured, baselines, strict=True)):
        for column, letter in enumerate(letters(baseline.options)):
            masses[row, column] = (each.distribution or {}).get(letter, 0)
            if letter == each.answer:
                option[row] = column
    return Answers(
        option=option,
        correct=np.array([outcome.correct for outcome in outcomes], float),
        masses=masses,
        entropy=np.array([each.entropy for each in measured], float),
        raw_entropy=np.array([each.raw_entropy for each in measured], float),
    )
