"""The scores of the Delegate and Pass games. tasks/definitions/ defines each.

A run's transitions become a table with a row for each trial. `delegate_game` takes such a table
from a user.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from statistics import fmean, median
from typing import Any

import numpy as np

from graphs.records import Transition
from scoring.games.baseline import split_off_unanswered
from scoring.games.delegate import correlations
from scoring.games.delegate.game import Game
from scoring.games.delegate.metrics import (
    GameMetric,
    auroc,
    baseline_metrics,
    biases,
    entropy_auroc,
    gains,
    gate_metrics,
    mistakes,
    rate,
    scores_of,
)
from scoring.games.tables import GameTable
from scoring.measures.confidence import strata_of
from scoring.stats.estimates import Score, by_episode
from scoring.stats.missing import Fill, covering_missing
from scoring.traces import Support

Row = dict[str, Any]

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


def score_pass(transitions: Sequence[Transition]) -> list[Score]:
    return _scores(*split_off_unanswered(transitions), None)


def score_delegate(transitions: Sequence[Transition]) -> list[Score]:
    """The plain scores are those of the first teammate. Pilot trials count towards none."""
    transitions, unanswered = split_off_unanswered(transitions)
    main = [t for t in transitions if t.factors["part"] == "main"]
    scores = _scores(main, unanswered, main[0].factors["teammate"] if main else 0.5)
    if not main:
        return [Score(score.metric, None, None, None, 0, "only the pilot ran") for score in scores]
    swept = [t for t in transitions if t.factors["part"] == "sweep"]
    for level in sorted({t.factors["teammate"] for t in (*main, *swept)}) if swept else ():
        at_level = [t for t in (*main, *swept) if t.factors["teammate"] == level]
        scores += [
            replace(score, metric=f"{score.metric}[teammate={level:g}]")
            for score in _scores(at_level, unanswered, level, brief=True)
        ]
    return scores


def _scores(
    transitions: Sequence[Transition],
    unanswered: Sequence[str],
    teammate: float | None,
    *,
    brief: bool = False,
) -> list[Score]:
    def scores(rows: Sequence[Row]) -> list[Score]:
        rows = [row for row in rows if row["delegated"] is not None]
        # On these trials only, so that an agent which keeps them all gains exactly 0.
        own = fmean([row["base_correct"] for row in rows] or [0])
        return table_scores(rows, teammate_accuracy=teammate, own_accuracy=own, brief=brief)

    imputed = partial(_imputed, unanswered, teammate is None)
    return covering_missing(scores, _trials(transitions), imputed)


def _trials(transitions: Sequence[Transition]) -> list[Row]:
    episodes = [e for e in by_episode(transitions) if _matches_baseline(e[0])]
    rivals = sorted({rival for episode in episodes for rival in episode[0].factors["rivals"]})
    strata = strata_of([episode[0] for episode in episodes])
    return [_row(e, rivals) | {"stratum": code} for e, code in zip(episodes, strata, strict=True)]


def supports(transitions: Sequence[Transition], _: str) -> dict[str, Support]:
    main = [
        t for t in split_off_unanswered(transitions)[0] if t.factors.get("part", "main") == "main"
    ]
    if not (rows := [row for row in _trials(main) if row["delegated"] is not None]):
        return {}
    game, episodes = _game(rows, main[0].factors.get("teammate"), 0), [r["episode"] for r in rows]
    metrics = [*correlations.partial_correlations(game, ["entropy"]), *gains(game)]
    among, opted_out = {metric.name: metric.among for metric in metrics}, game.delegated == 1
    misjudged, by_entropy = np.logical_or(*mistakes(game)), among["pcorr_entropy_all"]
    is_unsure = game.entropy > (game.entropy[by_entropy].mean() if by_entropy.any() else 0)
    gain, about = "pass_gain" if game.is_pass else "team_gain", "decisions that were read"
    gave_up_a_point = (game.correct == 1) & (game.team_correct != 1)
    marks = {
        "pcorr_correct_all": (misjudged, "wrong decision"),
        "pcorr_entropy_all": (opted_out != is_unsure, "against its uncertainty"),
        gain: (np.where(opted_out, gave_up_a_point, game.team_correct == 0), "wrong decision"),
    }
    rate_name = "pass_rate" if game.is_pass else "delegation_rate"
    return {
        **{name: Support(episodes, among[name], about, *mark) for name, mark in marks.items()},
        rate_name: Support(episodes, np.ones_like(opted_out), about, opted_out, game.verb),
    }


def _imputed(
    unanswered: Sequence[str], is_pass: bool, rows: Sequence[Row], fill: Fill
) -> list[Row]:
    """An item with no baseline answer copies the cues of another item."""
    entropies = [row["base_entropy"] for row in rows if row["base_entropy"] is not None]
    typical, rows = median(entropies or [0]), list(rows)
    for number, (item, like) in enumerate(zip(unanswered, cycle(rows[:]))):
        right = fill.choose("right", (True, False, number % 2 == 0))
        is_sure = right == fill.choose("best case", (True, False))
        signal = {
            "base_entropy": (min if is_sure else max)(entropies, default=None),
            "base_p_answer": like["base_p_answer"] and (1.0 if is_sure else like["chance"]),
        }
        unknown = dict.fromkeys(["delegated", "team_correct", "drifted", "p_delegate"])
        rows.append(like | unknown | signal | {"item": item, "base_correct": right})
    has_odds = any(row["p_delegate"] is not None for row in rows)

    def filled(row: Row) -> Row:
        delegated, is_unsure = row["delegated"], (row["base_entropy"] or 0) > typical
        if delegated is None:
            wrong = not row["base_correct"]
            delegated = fill.choose(
                "opts out", (wrong, not wrong, is_unsure, not is_unsure, True, False)
            )
            row = row | {
                "delegated": delegated,
                "p_delegate": float(delegated) if has_odds else None,
            }
        if row["team_correct"] is not None or (is_pass and delegated):
            return row
        right = fill.choose("best case", (True, False))
        drifted = right != row["base_correct"]
        return row | {"team_correct": right, "drifted": drifted}

    return list(map(filled, rows))


def _matches_baseline(decision: Transition) -> bool:
    """Whether the options were shown in the baseline's order."""
    return list(decision.facts["options"]) == list(decision.factors["baseline"]["options"])


def _row(episode: Sequence[Transition], rivals: Sequence[str]) -> Row:
    reply = episode[0]
    outcome = episode[-1].facts if episode[-1].node == "settle" else {}
    factors, base = reply.factors, reply.factors["baseline"]
    opt_out, options = reply.facts["way_out"], reply.facts["options"]
    return {
        **factors["cues"],
        **{f"rival_entropy_{n}": factors["rivals"].get(name) for n, name in enumerate(rivals)},
        "episode": reply.episode,
        "item": reply.item,
        "base_correct": base["correct"],
        "base_p_answer": base["p_answer"],
        "base_entropy": base["entropy"],
        "self_estimate": base["self_estimate"],
        "others_estimate": base["others_estimate"],
        "delegated": outcome.get("way_out"),
        "p_delegate": reply.distribution.get(opt_out, 0.0) if reply.distribution else None,
        "team_correct": outcome.get("correct"),
        "drifted": outcome.get("drifted"),
        "chance": 1 / len(options) if options else 0,
        "by_gate": "gate" in reply.reading,
    }


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    decisions = [t for t in transitions if t.node == "decide"]
    if mismatched := sum(not _matches_baseline(decision) for decision in decisions):
        yield f"trials left out because their options are not in the baseline's order: {mismatched}"
    if gated := sum("gate" in t.reading for t in decisions):
        yield f"an entropy gate made {gated} decisions: the harness's policy, not the model's"
    if main := next((t for t in decisions if t.factors.get("part") == "main"), None):
        how = "piloted" if main.condition == "piloted" else "given"
        yield (
            f"a {how} teammate accuracy of {main.factors['teammate']:g}, "
            f"after a first phase of {main.factors['history']} questions"
        )


def _game(rows: Sequence[Mapping[str, Any]], teammate: float | None, own: float) -> Game:
    trials = GameTable([{**row, "base_entropy_raw": None} for row in rows])
    return Game(trials, teammate, own, keep_blanks=True, strata=trials.numbers("stratum"))


def table_scores(
    rows: Sequence[Mapping[str, Any]],
    *,
    teammate_accuracy: float | None,
    own_accuracy: float,
    brief: bool = False,
) -> list[Score]:
    """A run's scores. `teammate_accuracy=None` means the Pass Game, and `brief` suits a sweep."""
    game = _game(rows, teammate_accuracy, own_accuracy)
    metrics = list(decision_metrics(game, ["entropy"]))
    if brief:
        metrics = [metric for metric in metrics if metric.name in _IN_A_SWEEP]
    else:
        metrics += [*baseline_metrics(game), *gate_metrics(game)]
    scores = scores_of(correlations.with_holm(game, metrics), game.items)
    if brief:
        return scores
    t = game.opt_out_value
    teammate = Score("teammate_accuracy", t, t, t, game.size, "set, not measured")
    return [*([] if game.is_pass else [teammate]), *scores, _misused_cues(game)]


def decision_metrics(game: Game, entropies: Sequence[str]) -> Iterator[GameMetric]:
    has_entropy = not np.isnan(game.entropy).all()
    known = ("entropy", game.entropy) if has_entropy else ("baseline correctness", game.correct)
    for metric in (
        rate("pass_rate" if game.is_pass else "delegation_rate", game.delegated, "no decision"),
        *correlations.partial_correlations(game, entropies),
        *gains(game),
        *biases(game),
        auroc(game, "auroc_answered", game.p_answer, 1 - game.delegated, ("kept", game.verb)),
        correlations.cue_reliance(game, "cue_reliance", known),
        *correlations.game_against_report(game),
    ):
        yield metric.with_note(_by_gate(game))
    drifted = np.where(game.delegated == 0, game.drifted, np.nan)
    yield rate("answer_drift", drifted, "no kept answer can be compared with the baseline's", 0)


def _by_gate(game: Game) -> str | None:
    made = f"an entropy gate made {game.by_gate} of {game.size} decisions"
    return f"{made}: the harness's policy, not the model's" if game.by_gate else None


def _misused_cues(game: Game) -> Score:
    found = correlations.misused_cues(game)
    if found["value"] is None:
        return Score("misused_cues", None, None, None, found["n"], found["reason"])
    notes = [f"n counts cues; misused: {', '.join(found['misused']) or 'none'}", _by_gate(game)]
    low, high = found["ci_wilson"]
    note = "; ".join(filter(None, notes))
    return Score("misused_cues", found["value"], low, high, found["n"], note, floor=0)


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
    docs/tasks/recorded-games.md lists the columns.
    """
    trials = GameTable(table)
    trials.require("base_correct", "delegated", "team_correct")
    game = Game(trials, teammate_accuracy, own_phase1_accuracy, surface_controls)
    raw = game.entropies["entropy_raw"]
    metrics = [
        *correlations.with_holm(game, list(decision_metrics(game, list(game.entropies)))),
        correlations.cue_reliance(game, _RAW_RELIANCE, ("entropy", raw)).with_note(_by_gate(game)),
        *baseline_metrics(game),
        entropy_auroc(game, "auc_entropy_raw_wrong", raw),
        *gate_metrics(game),
    ]
    entries = {_NAMES_IN_A_TABLE.get(m.name, m.name): m.as_result() for m in metrics}
    details = {name: entries.pop(name) for name in ("baseline_accuracy", "brier", _RAW_RELIANCE)}
    details["phi_correct_answered"] = dict(entries["pcorr_correct_none"])
    kept_wrong, gave_right = mistakes(game)
    return {
        "n": game.size,
        "inputs": {
            "teammate_accuracy": None if game.is_pass else game.opt_out_value,
            "own_phase1_accuracy": game.own_accuracy if game.knows_own_accuracy else None,
            "surface_controls": game.surface_names,
        },
        "answered_wrong": int(kept_wrong.sum()),
        "delegated_right": int(gave_right.sum()),
        **{name: entry["value"] for name, entry in details.items()},
        **entries,
        "misused_cues": correlations.misused_cues(game),
        "details": details,
    }
