"""How far decisions, and stated confidence, follow the cues in a question."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc, ncfdtr, ncfdtrinc, ndtr

from scoring.games import results
from scoring.games.delegate.controls import matrix, varies
from scoring.games.delegate.correlations import Variable, obstacle, signs_of_doubt
from scoring.games.delegate.game import Game
from scoring.games.delegate.measure import NONCENTRAL_F, Measure, value_of
from scoring.games.delegate.regression import explained, logistic, rank
from scoring.games.results import Entry
from scoring.games.tables import complete
from scoring.stats.correlation import partial_correlation
from scoring.stats.differences import ALPHA
from scoring.stats.estimates import Floats

_NO_CUES = "no cue varies"


def cue_reliance(game: Game, name: str, signal: Variable) -> Measure:
    """The multiple partial correlation of the controls with the decision, given the signal."""
    squared = _explained(game, name, ("the decision", game.delegated), signal)
    share, ends = squared.statistic, squared.figures[NONCENTRAL_F]
    if share is None or ends is None:
        return squared
    by_chance = math.sqrt(squared.figures["by_chance"])
    return replace(
        squared,
        statistic=lambda weights: np.sqrt(share(weights)),
        note=f"given {signal[0]}; about {by_chance:.2f} arises by chance",
        figures=squared.figures | {NONCENTRAL_F: np.sqrt(ends).tolist(), "by_chance": by_chance},
    )


def _explained(game: Game, name: str, outcome: Variable, signal: Variable | None = None) -> Measure:
    cues = matrix(game.controls, game.size)
    given = signal[1][:, None] if signal else np.empty((game.size, 0))
    both = np.column_stack([given, cues])
    among = complete(outcome[1], both)
    n, everything = int(among.sum()), rank(both[among])
    k = everything - rank(given[among])
    if signal and not complete(given).any():
        reason: str | None = f"{signal[0]} is known for no trial"
    else:
        reason = obstacle([outcome], both) or (None if k else _NO_CUES)
    statistic = None if reason else explained(outcome[1], given, cues, among)
    share, spare = value_of(statistic, among), n - everything - 1
    figures: Entry = {"k": k, NONCENTRAL_F: None, "p": None}
    if math.isnan(share):
        why = reason or f"nothing is left of {outcome[0]} for the cues to explain"
        return Measure(name, None, among, why, 0, interval=NONCENTRAL_F, figures=figures)
    figures |= _f_test(share, k, spare) | {"by_chance": k / (k + spare)}
    note = f"about {figures['by_chance']:.3f} arises by chance"
    return Measure(name, statistic, among, "", 0, note, NONCENTRAL_F, figures)


def _f_test(share: float, k: int, spare: int) -> Entry:
    """With an interval from the noncentral F. Unlike a bootstrap's, it can reach 0."""
    if share > 1 - 1e-6:
        return {NONCENTRAL_F: [share, share], "p": 0.0}
    f = share / (1 - share) * spare / k
    shifts = [
        float(ncfdtrinc(k, spare, tail, f)) if ncfdtr(k, spare, 0, f) > tail else 0.0
        for tail in (0.975, 0.025)
    ]
    low, high = (shift / (shift + k + spare + 1) for shift in shifts)
    return {NONCENTRAL_F: [min(share, low), max(share, high)], "p": float(fdtrc(k, spare, f))}


def game_against_report(game: Game) -> Iterator[Measure]:
    """Each difference is over the trials that have both, resampled together."""
    in_game, stated = signs_of_doubt(game).values()
    yield _explained(game, "cue_r2_game", in_game)
    yield _explained(game, "cue_r2_report", stated)

    cues, nothing = matrix(game.controls, game.size), np.empty((game.size, 0))
    among = complete(in_game[1], stated[1], cues)
    reason = obstacle([in_game, stated], cues) or (None if game.controls else _NO_CUES)
    one, other = (explained(values, nothing, cues, among) for _, values in (in_game, stated))
    gap = None if reason else lambda weights: one(weights) - other(weights)
    yield Measure("cue_r2_game_minus_report", gap, among, reason or _NO_CUES)

    among = among & complete(game.entropy)
    reason = obstacle([("entropy", game.entropy), in_game, stated], cues)
    first, second = (
        partial_correlation(game.entropy, values, cues, among) for _, values in (in_game, stated)
    )
    gap = None if reason else lambda weights: first(weights) - second(weights)
    why = reason or "the controls leave nothing to explain"
    yield Measure("pcorr_game_minus_report", gap, among, why, floor=0)


def misused_cues(game: Game) -> Entry:
    """The share of cues that go with being right, and yet significantly with delegating."""
    cues = matrix(game.controls, game.size)
    outcomes = [("baseline correctness", game.correct), ("the decision", game.delegated)]
    among = complete(game.correct, game.delegated, cues)
    independent = _independent(cues[among])
    reason = obstacle(outcomes, cues) or (None if independent else _NO_CUES)
    chosen = cues[among][:, independent]
    right, away = (None if reason else logistic(y[among], chosen) for _, y in outcomes)
    if right is None or away is None:
        why = reason or "the logistic regressions do not converge"
        return results.undefined(why, len(independent), "ci_wilson", "misused", "cues")
    names, p = np.array(list(game.controls))[independent], ndtr(-away.slopes / away.errors)
    is_misused = (right.slopes > 0) & (p < ALPHA)
    return results.proportion(is_misused, np.ones(len(names), bool), _NO_CUES) | {
        "misused": names[is_misused].tolist(),
        "cues": {
            name: {
                "correct": float(right.slopes[cue]),
                "delegated": float(away.slopes[cue]),
                "p_greater": float(p[cue]),
            }
            for cue, name in enumerate(names.tolist())
        },
        "method": {"correct": right.method, "delegated": away.method},
    }


def _independent(cues: Floats) -> list[int]:
    """The columns that earlier ones do not explain."""
    chosen: list[int] = []
    for column in range(cues.shape[1]):
        if varies(cues[:, column]) and rank(cues[:, [*chosen, column]]) > len(chosen):
            chosen.append(column)
    return chosen
