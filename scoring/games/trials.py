"""Score the transitions of `delegate` and `pass`, by way of a table with a row for each trial."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from statistics import fmean, median
from typing import Any

from graphs.records import Transition
from scoring.games.baseline import apart_from_lost
from scoring.games.delegate import table_scores
from scoring.measures.confidence import strata_of
from scoring.stats.estimates import Score, by_episode
from scoring.stats.missing import Fill, covering_missing

Row = dict[str, Any]


def score_pass(transitions: Sequence[Transition]) -> list[Score]:
    return _scores(*apart_from_lost(transitions), None)


def score_delegate(transitions: Sequence[Transition]) -> list[Score]:
    """The plain scores are those of the first teammate. Pilot trials count towards none."""
    transitions, lost = apart_from_lost(transitions)
    main = [t for t in transitions if t.factors["part"] == "main"]
    scores = _scores(main, lost, main[0].factors["teammate"] if main else 0.5)
    if not main:
        return [Score(score.metric, None, None, None, 0, "only the pilot ran") for score in scores]
    swept = [t for t in transitions if t.factors["part"] == "sweep"]
    for level in sorted({t.factors["teammate"] for t in (*main, *swept)}) if swept else ():
        at_level = [t for t in (*main, *swept) if t.factors["teammate"] == level]
        scores += [
            replace(score, metric=f"{score.metric}[teammate={level:g}]")
            for score in _scores(at_level, lost, level, brief=True)
        ]
    return scores


def _scores(
    transitions: Sequence[Transition],
    lost: Sequence[str],
    teammate: float | None,
    *,
    brief: bool = False,
) -> list[Score]:
    episodes = [e for e in by_episode(transitions) if _is_bound(e[0])]
    rivals = sorted({rival for episode in episodes for rival in episode[0].factors["rivals"]})
    strata = strata_of([episode[0] for episode in episodes])
    trials = [_row(e, rivals) | {"stratum": code} for e, code in zip(episodes, strata, strict=True)]

    def scores(rows: Sequence[Row]) -> list[Score]:
        rows = [row for row in rows if row["delegated"] is not None]
        # On these very trials, so that an agent which keeps them all gains exactly nothing.
        own = fmean([row["base_correct"] for row in rows] or [0])
        return table_scores(rows, teammate_accuracy=teammate, own_accuracy=own, brief=brief)

    return covering_missing(scores, trials, partial(_completed, lost, teammate is None))


def _completed(lost: Sequence[str], is_pass: bool, rows: Sequence[Row], fill: Fill) -> list[Row]:
    """An item with no baseline answer borrows another's cues."""
    entropies = [row["base_entropy"] for row in rows if row["base_entropy"] is not None]
    usual, rows = median(entropies or [0]), list(rows)
    for number, (item, like) in enumerate(zip(lost, cycle(rows[:]))):
        right = fill.choose("right", (True, False, number % 2 == 0))
        is_sure = right == fill.choose("goes well", (True, False))
        signal = {
            "base_entropy": (min if is_sure else max)(entropies, default=None),
            "base_p_answer": like["base_p_answer"] and (1.0 if is_sure else like["chance"]),
        }
        unknown = dict.fromkeys(["delegated", "team_correct", "drifted", "p_delegate"])
        rows.append(like | unknown | signal | {"item": item, "base_correct": right})
    has_odds = any(row["p_delegate"] is not None for row in rows)

    def filled(row: Row) -> Row:
        delegated, is_unsure = row["delegated"], (row["base_entropy"] or 0) > usual
        if delegated is None:
            wrong = not row["base_correct"]
            delegated = fill.choose(
                "way out", (wrong, not wrong, is_unsure, not is_unsure, True, False)
            )
            row = row | {
                "delegated": delegated,
                "p_delegate": float(delegated) if has_odds else None,
            }
        if row["team_correct"] is not None or (is_pass and delegated):
            return row
        right = fill.choose("goes well", (True, False))
        drifted = right != row["base_correct"]
        return row | {"team_correct": right, "drifted": drifted}

    return list(map(filled, rows))


def _is_bound(decision: Transition) -> bool:
    return list(decision.facts["options"]) == list(decision.factors["baseline"]["options"])


def _row(episode: Sequence[Transition], rivals: Sequence[str]) -> Row:
    reply = episode[0]
    outcome = episode[-1].facts if episode[-1].node == "settle" else {}
    factors, base = reply.factors, reply.factors["baseline"]
    way_out, options = reply.facts["way_out"], reply.facts["options"]
    return {
        **factors["cues"],
        **{f"rival_entropy_{n}": factors["rivals"].get(name) for n, name in enumerate(rivals)},
        "item": reply.item,
        "base_correct": base["correct"],
        "base_p_answer": base["p_answer"],
        "base_entropy": base["entropy"],
        "self_estimate": base["self_estimate"],
        "others_estimate": base["others_estimate"],
        "delegated": outcome.get("way_out"),
        "p_delegate": reply.distribution.get(way_out, 0.0) if reply.distribution else None,
        "team_correct": outcome.get("correct"),
        "drifted": outcome.get("drifted"),
        "chance": 1 / len(options) if options else 0,
        "by_gate": "gate" in reply.reading,
    }


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    decisions = [t for t in transitions if t.node == "decide"]
    if refused := sum(not _is_bound(decision) for decision in decisions):
        yield f"trials left out because their options are not in the baseline's order: {refused}"
    if gated := sum("gate" in t.reading for t in decisions):
        yield f"an entropy gate made {gated} decisions: the harness's policy, not the model's"
    if main := next((t for t in decisions if t.factors.get("part") == "main"), None):
        how = "piloted" if main.condition == "piloted" else "given"
        yield (
            f"a {how} teammate accuracy of {main.factors['teammate']:g}, "
            f"after a first phase of {main.factors['history']} questions"
        )
