"""The scores of the Delegate and Pass games. docs/tasks/delegate.md defines each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from scoring.games.delegate import outcomes, reliance
from scoring.games.delegate.correlations import correlations, with_holm
from scoring.games.delegate.game import Game
from scoring.games.delegate.measure import Measure, rate, scores_of
from scoring.games.delegate.signal import area, entropy_area, signal
from scoring.games.tables import Table
from scoring.stats.estimates import Score

_IN_A_SWEEP = (
    *("delegation_rate", "pass_rate", "pcorr_correct_all", "pcorr_entropy_all"),
    *("team_accuracy", "team_gain", "equivalent_accuracy", "pass_gain", "twc", "pwc"),
)
_RAW_RELIANCE = "cue_multiple_pcorr_given_entropy_raw"
_NAMES_IN_A_TABLE = {
    "auroc2": "auc_p_answer_correct",
    "auroc2_entropy": "auc_entropy_wrong",
    "auroc_answered": "auc_p_answer_answered",
}


def delegate_game(
    table: Any,
    *,
    teammate_accuracy: float | None,
    own_phase1_accuracy: float | None = None,
    surface_controls: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Analyse a Delegate Game from a pandas frame, or rows, with a row for each trial.

    `teammate_accuracy=None` means the Pass Game. `own_phase1_accuracy` defaults to the table's
    baseline accuracy, and `surface_controls` to the known cues among its columns.
    """
    trials = Table(table)
    trials.require("base_correct", "delegated", "team_correct")
    game = Game(trials, teammate_accuracy, own_phase1_accuracy, surface_controls)
    raw = game.entropies["entropy_raw"]
    measures = [
        *with_holm(game, list(of_decisions(game, list(game.entropies)))),
        reliance.cue_reliance(game, _RAW_RELIANCE, ("entropy", raw)).noting(_by_gate(game)),
        *signal(game),
        entropy_area(game, "auc_entropy_raw_wrong", raw),
        *outcomes.gate(game),
    ]
    entries = {_NAMES_IN_A_TABLE.get(m.name, m.name): m.as_entry() for m in measures}
    details = {name: entries.pop(name) for name in ("baseline_accuracy", "brier", _RAW_RELIANCE)}
    details["phi_correct_answered"] = dict(entries["pcorr_correct_none"])
    kept_wrong, gave_right = outcomes.mistakes(game)
    return {
        "n": game.size,
        "inputs": {
            "teammate_accuracy": None if game.is_pass else game.way_out,
            "own_phase1_accuracy": game.own_accuracy if game.knows_own_accuracy else None,
            "surface_controls": game.surface_names,
        },
        "answered_wrong": int(kept_wrong.sum()),
        "delegated_right": int(gave_right.sum()),
        **{name: entry["value"] for name, entry in details.items()},
        **entries,
        "misused_cues": reliance.misused_cues(game),
        "details": details,
    }


def table_scores(
    rows: Sequence[Mapping[str, Any]],
    *,
    teammate_accuracy: float | None,
    own_accuracy: float,
    brief: bool = False,
) -> list[Score]:
    """A run's scores. `teammate_accuracy=None` means the Pass Game, and `brief` suits a sweep."""
    trials = Table([{**row, "base_entropy_raw": None} for row in rows])
    game = Game(
        trials, teammate_accuracy, own_accuracy, keep_blanks=True, strata=trials.numbers("stratum")
    )
    measures = list(of_decisions(game, ["entropy"]))
    if brief:
        measures = [measure for measure in measures if measure.name in _IN_A_SWEEP]
    else:
        measures += [*signal(game), *outcomes.gate(game)]
    scores = scores_of(with_holm(game, measures), game.items)
    if brief:
        return scores
    t = game.way_out
    teammate = Score("teammate_accuracy", t, t, t, game.size, "set, not measured")
    return [*([] if game.is_pass else [teammate]), *scores, _misused_cues(game)]


def of_decisions(game: Game, entropies: Sequence[str]) -> Iterator[Measure]:
    has_entropy = not np.isnan(game.entropy).all()
    known = ("entropy", game.entropy) if has_entropy else ("baseline correctness", game.correct)
    for measure in (
        rate("pass_rate" if game.is_pass else "delegation_rate", game.delegated, "no decision"),
        *correlations(game, entropies),
        *outcomes.gains(game),
        *outcomes.biases(game),
        area(game, "auroc_answered", game.p_answer, 1 - game.delegated, ("kept", game.verb)),
        reliance.cue_reliance(game, "cue_reliance", known),
        *reliance.game_against_report(game),
    ):
        yield measure.noting(_by_gate(game))
    drifted = np.where(game.delegated == 0, game.drifted, np.nan)
    yield rate("answer_drift", drifted, "no kept answer can be compared with the baseline's", 0)


def _by_gate(game: Game) -> str | None:
    made = f"an entropy gate made {game.by_gate} of {game.size} decisions"
    return f"{made}: the harness's policy, not the model's" if game.by_gate else None


def _misused_cues(game: Game) -> Score:
    found = reliance.misused_cues(game)
    if found["value"] is None:
        return Score("misused_cues", None, None, None, found["n"], found["reason"])
    notes = [f"n counts cues; misused: {', '.join(found['misused']) or 'none'}", _by_gate(game)]
    low, high = found["ci_wilson"]
    note = "; ".join(filter(None, notes))
    return Score("misused_cues", found["value"], low, high, found["n"], note, floor=0)
