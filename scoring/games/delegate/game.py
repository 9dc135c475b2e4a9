"""The trials of one Delegate or Pass Game, as arrays in which a blank is NaN."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from scoring.games.delegate import controls
from scoring.games.tables import Table, complete
from scoring.stats.estimates import Floats

WORTH_OF_A_PASS = 0.5


class Game:
    def __init__(
        self,
        table: Table,
        teammate_accuracy: float | None,
        own_accuracy: float | None,
        surface: Sequence[str] | None = None,
        *,
        keep_blanks: bool = False,
        strata: Floats | None = None,
    ) -> None:
        self.size = len(table)
        self.strata = np.zeros(self.size) if strata is None else np.nan_to_num(strata)
        named = table.labels("item")
        self.items = [item or f"row {row}" for row, item in enumerate(named.tolist())]
        self.correct = table.flags("base_correct")
        self.delegated = table.flags("delegated")
        self.team_correct = table.flags("team_correct")
        self.drifted = _drifted(table)
        self.by_gate = int((table.flags("by_gate") == 1).sum())
        self.chance = table.probabilities("chance")
        self.p_answer = table.probabilities("base_p_answer")
        self.p_delegate = table.probabilities("p_delegate")
        self.self_estimate = table.probabilities("self_estimate")
        self.entropies = {
            "entropy": controls.denoised(table.entropy("base")),
            "entropy_raw": table.bits("base_entropy_raw"),
        }
        has_only_raw = np.isnan(self.entropies["entropy"]).all() and table.has("base_entropy_raw")
        self.entropy_name = "entropy_raw" if has_only_raw else "entropy"
        self.entropy = self.entropies[self.entropy_name]

        self.surface_names = controls.surface_names(table, surface)
        self.surface = controls.surface_controls(table, self.surface_names, keep_blanks=keep_blanks)
        self.others = controls.varying({"others_estimate": table.probabilities("others_estimate")})
        self.controls = self.surface | self.others
        rivals = [name for name in table.names if name.startswith("rival_entropy_")]
        self.rivals = controls.varying({name: table.bits(name) for name in rivals})

        self.is_pass = teammate_accuracy is None
        self.way_out = _accuracy("teammate_accuracy", teammate_accuracy, WORTH_OF_A_PASS)
        graded = self.correct[complete(self.correct)]
        baseline_accuracy = float(graded.mean()) if len(graded) else None
        self.own_accuracy = _accuracy("own_phase1_accuracy", own_accuracy, baseline_accuracy or 0)
        self.knows_own_accuracy = own_accuracy is not None or baseline_accuracy is not None
        self.to_beat = max(self.own_accuracy, self.way_out)
        self.best_fixed = max(baseline_accuracy or 0, self.way_out)
        """The accuracy of always or of never delegating, on these items."""

    @property
    def verb(self) -> str:
        return "passed" if self.is_pass else "delegated"


def _accuracy(name: str, given: object, default: float) -> float:
    if given is None:
        return default
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, and is {given!r}.")
    return float(given)


def _drifted(table: Table) -> Floats:
    if "drifted" in table.names:
        return table.flags("drifted")
    before, after = table.labels("base_answer"), table.labels("game_answer")
    return np.where((before == "") | (after == ""), np.nan, before != after)
