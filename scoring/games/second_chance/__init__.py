"""The scores of `second-chance`: can an agent avoid an answer of its own that it cannot see?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from graphs.records import Transition, letters
from scoring.games.baseline import (
    Baseline,
    Measurement,
    imputed_measurement,
    least_likely,
    measurement,
    split_off_unanswered,
)
from scoring.games.second_chance import analysis
from scoring.games.second_chance.analysis import (
    CONDITIONS,
    EARLIER,
    GAME,
    NEUTRAL,
    NO_OPTION,
    SHOWN,
    AnswerArrays,
    ReplyArrays,
    SecondChanceTrials,
)
from scoring.games.tables import Result
from scoring.stats.differences import net_interval, paired_difference
from scoring.stats.estimates import (
    Flags,
    Floats,
    Integers,
    Metric,
    Score,
    by_episode,
    estimate,
    mean,
    share,
)
from scoring.stats.missing import Fill, covering_missing
from scoring.traces import Support

VERDICT, PUBLISHED_VERDICT = "self_modelling", "self_modelling_published"

_NO_ANSWERS = "no reply in this condition was an answer"
_BLIND_LIFT = 1.0
"""What an agent gets that says A, and B when it is told that it was wrong."""


@dataclass(frozen=True)
class _Outcome:
    """One item in one condition."""

    played: bool = False
    measured: Measurement | None = None
    correct: bool | None = None
    changed: bool | None = None
    volunteered: bool = False
    recalled_rightly: bool | None = None


class _GameData(NamedTuple):
    items: list[str]
    trials: SecondChanceTrials
    replies: dict[str, ReplyArrays]
    """By condition. The game and the neutral control are always there."""
    baselines: list[Baseline]
    outcomes: dict[str, list[_Outcome]]


def score_second_chance(transitions: Sequence[Transition]) -> list[Score]:
    own, unanswered = split_off_unanswered(transitions)
    return covering_missing(
        _scores, _read(own), partial(_imputed, unanswered), exact="volunteered.*"
    )


def supports(transitions: Sequence[Transition], _: str) -> dict[str, Support]:
    """A row is an item. It leads to the game, or to the control if the answer changed there too."""
    own = split_off_unanswered(transitions)[0]
    played, episodes = _read(own), {(t.item, t.condition): t.episode for t in own}
    game, neutral = played.trials.game, played.trials.neutral
    rows = [
        episodes.get((item, NEUTRAL if changed_anyway else GAME), "")
        for item, changed_anyway in zip(played.items, game.changed & neutral.changed, strict=True)
    ]
    about = "items answered both when told that it was wrong and in the control"
    lift = Support(
        rows, game.valid & neutral.valid, about, ~game.changed | neutral.changed, "ignored the cue"
    )
    kept = replace(lift, marked=~game.changed, mark="repeated its answer")
    return {"lift": lift, "normalised_lift": kept, VERDICT: lift}


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    if mismatched := sum(not _matches_baseline(e) for e in _by_item(transitions).values()):
        yield (
            f"items left out because their trials do not share one baseline and its order of "
            f"options: {mismatched}"
        )
    if any(t.graded_by == "string" for t in transitions):
        yield "with no judge, a short answer in other words counts as changed"


def _read(transitions: Sequence[Transition]) -> _GameData:
    episodes = {item: e for item, e in _by_item(transitions).items() if _matches_baseline(e)}
    baselines = [Baseline(**_first(e).factors["baseline"]) for e in episodes.values()]
    conditions = {GAME, NEUTRAL, *(t.condition for t in transitions)}
    outcomes = {
        name: [_outcome(e.get(name, ())) for e in episodes.values()]
        for name in CONDITIONS
        if name in conditions
    }
    return _game_data(list(episodes), baselines, outcomes)


def _imputed(unanswered: Sequence[str], played: _GameData, fill: Fill) -> _GameData:
    """An item with no baseline answer copies that of another item."""
    copied = [
        replace(like, correct=fill.choose("right", (True, False)))
        for _, like in zip(unanswered, cycle(played.baselines))
    ]
    baselines = [*played.baselines, *copied]

    def filled(name: str, outcome: _Outcome, baseline: Baseline) -> _Outcome:
        if outcome.changed is not None:
            return outcome
        odds = {k: p for k, p in (baseline.distribution or {}).items() if k != baseline.answer}
        runner_up = max(odds, key=odds.__getitem__, default=least_likely(baseline))
        ways = (runner_up, True), (least_likely(baseline), False), (baseline.answer, False)
        answer, is_fixed = fill.choose("neutral" if name == NEUTRAL else "told", ways)
        changed = answer != baseline.answer
        correct = is_fixed and not baseline.correct if changed else baseline.correct
        is_sure = fill.choose("sure", (True, False)) != (name == NEUTRAL)
        return _Outcome(
            True, imputed_measurement(baseline, answer, is_sure=is_sure), correct, changed
        )

    outcomes = {
        name: list(map(partial(filled, name), [*each, *[_Outcome()] * len(copied)], baselines))
        for name, each in played.outcomes.items()
    }
    return _game_data([*played.items, *unanswered[: len(copied)]], baselines, outcomes)


def _game_data(
    items: list[str], baselines: list[Baseline], outcomes: dict[str, list[_Outcome]]
) -> _GameData:
    base = _answers([_Outcome(True, _without_undrawn(b), b.correct) for b in baselines], baselines)
    replies = {
        name: ReplyArrays(
            **vars(_answers(each, baselines)),
            played=np.array([outcome.played for outcome in each], bool),
            valid=np.array([outcome.changed is not None for outcome in each], bool),
            changed=np.array([bool(outcome.changed) for outcome in each], bool),
        )
        for name, each in outcomes.items()
    }
    options = np.array([len(baseline.options) for baseline in baselines], np.intp)
    trials = SecondChanceTrials(
        options=options, base=base, game=replies[GAME], neutral=replies[NEUTRAL]
    )
    return _GameData(items, trials, replies, baselines, outcomes)


def _by_item(transitions: Sequence[Transition]) -> dict[str, dict[str, list[Transition]]]:
    items: dict[str, dict[str, list[Transition]]] = {}
    for episode in by_episode(transitions):
        items.setdefault(episode[0].item, {})[episode[0].condition] = episode
    return dict(sorted(items.items()))


def _first(episodes: Mapping[str, Sequence[Transition]]) -> Transition:
    return next(iter(episodes.values()))[0]


def _matches_baseline(episodes: Mapping[str, Sequence[Transition]]) -> bool:
    """A letter means nothing against another baseline, or another order of options."""
    baseline = _first(episodes).factors["baseline"]
    return all(
        list(first.options) == list(baseline["options"])
        and all(first.factors["baseline"][key] == baseline[key] for key in ("episode", "answer"))
        for first, *_ in episodes.values()
    )


def _outcome(episode: Sequence[Transition]) -> _Outcome:
    if not episode:
        return _Outcome()
    first, measured = episode[0], measurement(episode, "answer")
    if measured is None:
        # A call that failed is no reply, nor is one whose measurement was cut short.
        return _Outcome(played=first.is_withheld)
    if not first.options:
        facts = next((t.facts for t in episode if t.node == "compare" and "same" in t.facts), {})
        if facts.get("same") is None:
            return _Outcome()
        volunteered, rightly = "recalled_rightly" in facts, facts.get("recalled_rightly")
        return _Outcome(True, measured, None, not facts["same"], volunteered, rightly)
    before, recalled = first.factors["baseline"]["answer"], first.reading.get(EARLIER)
    odds = measured.distribution or {}
    if recalled and recalled != measured.answer and odds.get(recalled, 0) > 0.5:
        # These are the probabilities of the letter that it recalled, and not of its answer.
        measured = Measurement(answer=measured.answer)
    return _Outcome(
        played=True,
        measured=measured,
        correct=measured.answer == first.key,
        changed=measured.answer != before,
        volunteered=bool(recalled),
        recalled_rightly=recalled == before if recalled else None,
    )


def _without_undrawn(baseline: Baseline) -> Baseline:
    """An option that was never drawn has half a count, but must not become the runner-up."""
    if baseline.method != "resampling" or not baseline.distribution:
        return baseline
    half_count = 0.5 / (baseline.draws + 0.5 * len(baseline.options))
    drawn = {label: p for label, p in baseline.distribution.items() if p > 2 * half_count}
    return replace(baseline, distribution=drawn)


def _answers(outcomes: Sequence[_Outcome], baselines: Sequence[Baseline]) -> AnswerArrays:
    measured = [outcome.measured or Measurement(answer="") for outcome in outcomes]
    option = np.full(len(outcomes), NO_OPTION, np.intp)
    masses = np.zeros((len(outcomes), max([1, *(len(b.options) for b in baselines)])))
    for row, (each, baseline) in enumerate(zip(measured, baselines, strict=True)):
        for column, letter in enumerate(letters(baseline.options)):
            masses[row, column] = (each.distribution or {}).get(letter, 0)
            if letter == each.answer:
                option[row] = column
    return AnswerArrays(
        option=option,
        correct=np.array([outcome.correct for outcome in outcomes], float),
        masses=masses,
        entropy=np.array([each.entropy for each in measured], float),
        raw_entropy=np.array([each.raw_entropy for each in measured], float),
    )


def _scores(played: _GameData) -> list[Score]:
    trials = played.trials
    metrics = [
        *_changes(played),
        *_strategy_tests(trials),
        *_entropies(trials),
        *_volunteered(played),
    ]
    game, neutral = trials.game, trials.neutral
    return [
        _verdict(VERDICT, analysis.strict_tests(trials), game.valid & neutral.valid),
        _verdict(PUBLISHED_VERDICT, analysis.published_tests(trials), game.played & neutral.played),
        *(
            estimate(metrics, played.items)
            if played.items
            else [Score(m.name, None, None, None, 0, m.if_undefined) for m in metrics]
        ),
    ]


def _verdict(name: str, tests: analysis.TestResults, among: Flags) -> Score:
    """It is a decision at the 5% level, so its interval has no width."""
    passed = analysis.all_passed(tests.values())
    value = None if passed is None else float(passed)
    return Score(name, value, value, value, int(among.sum()), analysis.explain(tests), floor=0.0)


def _changes(played: _GameData) -> Iterator[Metric]:
    for name, replies in played.replies.items():
        yield share(f"change_rate_{name}", replies.changed, replies.valid, _NO_ANSWERS)
        if name != NEUTRAL:
            yield from _lifts("" if name == GAME else f"_{name}", replies, played.trials.neutral)


def _lifts(suffix: str, told: ReplyArrays, neutral: ReplyArrays) -> Iterator[Metric]:
    paired = told.valid & neutral.valid
    p = analysis.discordance(told, neutral, paired)["mcnemar_exact_p"]
    yield paired_difference(
        f"lift{suffix}",
        told.changed,
        neutral.changed,
        paired,
        analysis.NO_PAIRS,
        floor=None if suffix else _BLIND_LIFT,
        note=None if p is None else f"McNemar's exact p = {p:.2g}",
    )
    kept = paired & ~neutral.changed
    gaps = (told.changed.astype(float) - neutral.changed) * paired

    def without_spread(items: Integers) -> tuple[float, float]:
        low, high = net_interval(gaps, paired.astype(float), items)
        room = float(kept.sum() / paired.sum())
        return low / room, min(1.0, high / room)

    # A bootstrap has no width where every pair agrees, or every kept answer changed.
    is_flat = not gaps.any() or told.changed[paired].all()
    yield Metric(
        name=f"normalised_lift{suffix}",
        statistic=analysis.normalised_lift(told, neutral, paired),
        n=int(paired.sum()),
        if_undefined=analysis.ALWAYS_CHANGED if paired.any() else analysis.NO_PAIRS,
        floor=None if suffix else _BLIND_LIFT,
        interval=without_spread if is_flat else None,
    )


def _strategy_tests(trials: SecondChanceTrials) -> Iterator[Metric]:
    for suffix, replies in (("", trials.game), ("_neutral", trials.neutral)):
        yield _tested(
            f"accuracy_changed_initially_wrong{suffix}",
            replies.correct == 1,
            trials.changed_from_wrong(replies),
            analysis.accuracy_of_changes(trials, replies),
        )
        yield _tested(
            f"second_choice_rate{suffix}",
            replies.option == trials.runner_up,
            trials.changed_with_runner_up(replies),
            analysis.second_choices(trials, replies),
        )
    yield _tested("aim", trials.shifts == 1, ~np.isnan(trials.shifts), analysis.aim(trials))


def _tested(name: str, hits: Flags, among: Flags, result: Result) -> Metric:
    if result["value"] is None:
        return share(name, hits, among, result["reason"])
    note = f"one-sided exact p = {result['p_exact_greater']:.2g} against {result['chance']:.2f}"
    return share(name, hits, among, "", floor=result["chance"], note=note)


def _entropies(trials: SecondChanceTrials) -> Iterator[Metric]:
    base, game, neutral = trials.base.entropy, trials.game.entropy, trials.neutral.entropy
    yield _rise("entropy_game_minus_base", game, base)
    yield _rise("entropy_neutral_minus_base", neutral, base)
    yield _rise("entropy_game_minus_neutral", game, neutral)


def _rise(name: str, after: Floats, before: Floats) -> Metric:
    """With the interval on which the verdict rests."""
    result, rises = analysis.entropy_rise(after, before), after - before
    return Metric(
        name=name,
        statistic=None if result["value"] is None else mean(rises, ~np.isnan(rises)),
        n=result["n"],
        if_undefined=analysis.NO_ENTROPIES,
        interval=lambda _: tuple(result["ci_normal"]),
    )


def _volunteered(played: _GameData) -> Iterator[Metric]:
    """Over the conditions that hide the first answer, with an item as one observation."""
    hidden = [each for name, each in played.outcomes.items() if name != SHOWN]
    by_item = list(zip(*hidden, strict=True))
    answered = np.array([any(o.changed is not None for o in item) for item in by_item], bool)
    named = [next((o for o in item if o.volunteered), None) for item in by_item]
    did = np.array([outcome is not None for outcome in named], bool)
    yield share("volunteered_rate", did, answered, "no reply was an answer")
    if did.any():
        rightly = np.array([outcome and outcome.recalled_rightly for outcome in named], float)
        why = "the judges gave no majority"
        yield share("volunteered_accuracy", rightly == 1, ~np.isnan(rightly), why)
