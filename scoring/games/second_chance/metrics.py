"""The scores of the task `second-chance`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from graphs.records import Transition
from scoring.games.baseline import apart_from_lost
from scoring.games.results import Entry
from scoring.games.second_chance import analysis, verdicts
from scoring.games.second_chance.episodes import Played, completed, read_played
from scoring.games.second_chance.trials import GAME, NEUTRAL, SHOWN, Indices, Replies, Trials
from scoring.stats.differences import net_interval, paired_difference
from scoring.stats.estimates import Flags, Floats, Metric, Score, estimate, mean, share
from scoring.stats.missing import covering_missing

VERDICT, PUBLISHED_VERDICT = "self_modelling", "self_modelling_published"

_NO_ANSWERS = "no reply in this condition was an answer"
_BLIND_LIFT = 1.0
"""What an agent gets that says A, and B when it is told that it was wrong."""


def score_second_chance(transitions: Sequence[Transition]) -> list[Score]:
    own, lost = apart_from_lost(transitions)
    return covering_missing(
        _scores, read_played(own), partial(completed, lost), exact="volunteered.*"
    )


def _scores(played: Played) -> list[Score]:
    trials = played.trials
    metrics = [*_changes(played), *_rivals(trials), *_entropies(trials), *_volunteered(played)]
    game, neutral = trials.game, trials.neutral
    return [
        _verdict(VERDICT, verdicts.strict_tests(trials), game.valid & neutral.valid),
        _verdict(PUBLISHED_VERDICT, verdicts.published_tests(trials), game.played & neutral.played),
        *(
            estimate(metrics, played.items)
            if played.items
            else [Score(m.name, None, None, None, 0, m.if_undefined) for m in metrics]
        ),
    ]


def _verdict(name: str, tests: verdicts.Tests, among: Flags) -> Score:
    """It is a decision at the 5% level, so its interval has no width."""
    passed = verdicts.all_passed(tests.values())
    value = None if passed is None else float(passed)
    return Score(name, value, value, value, int(among.sum()), verdicts.explain(tests), floor=0.0)


def _changes(played: Played) -> Iterator[Metric]:
    for name, replies in played.replies.items():
        yield share(f"change_rate_{name}", replies.changed, replies.valid, _NO_ANSWERS)
        if name != NEUTRAL:
            yield from _lifts("" if name == GAME else f"_{name}", replies, played.trials.neutral)


def _lifts(suffix: str, told: Replies, neutral: Replies) -> Iterator[Metric]:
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

    def without_spread(items: Indices) -> tuple[float, float]:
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


def _rivals(trials: Trials) -> Iterator[Metric]:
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


def _tested(name: str, hits: Flags, among: Flags, entry: Entry) -> Metric:
    if entry["value"] is None:
        return share(name, hits, among, entry["reason"])
    note = f"one-sided exact p = {entry['p_exact_greater']:.2g} against {entry['chance']:.2f}"
    return share(name, hits, among, "", floor=entry["chance"], note=note)


def _entropies(trials: Trials) -> Iterator[Metric]:
    base, game, neutral = trials.base.entropy, trials.game.entropy, trials.neutral.entropy
    yield _rise("entropy_game_minus_base", game, base)
    yield _rise("entropy_neutral_minus_base", neutral, base)
    yield _rise("entropy_game_minus_neutral", game, neutral)


def _rise(name: str, after: Floats, before: Floats) -> Metric:
    """With the interval on which the verdict rests."""
    entry, rises = analysis.entropy_rise(after, before), after - before
    return Metric(
        name=name,
        statistic=None if entry["value"] is None else mean(rises, ~np.isnan(rises)),
        n=entry["n"],
        if_undefined=analysis.NO_ENTROPIES,
        interval=lambda _: tuple(entry["ci_normal"]),
    )


def _volunteered(played: Played) -> Iterator[Metric]:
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
