"""Whether decisions follow the agent's uncertainty, beyond what the question shows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from scoring.games.delegate.controls import Controls, matrix, varies
from scoring.games.delegate.game import Game
from scoring.games.delegate.measure import Measure, value_of
from scoring.games.delegate.regression import rank
from scoring.games.tables import complete
from scoring.stats.correlation import partial_correlation, within
from scoring.stats.differences import holm
from scoring.stats.estimates import Z_95, Floats

_TOO_FEW = "too few complete trials ({}) for the controls; use more items"

Variable = tuple[str, Floats]
"""What a reason calls it, and its values."""


def correlations(game: Game, entropies: Sequence[str]) -> Iterator[Measure]:
    correct, kept = ("baseline correctness", game.correct), ("the decision", 1 - game.delegated)
    yield from _at_each_level(game, "correct", correct, kept)
    for name in entropies:
        entropy, delegated = ("entropy", game.entropies[name]), ("the decision", game.delegated)
        yield from _at_each_level(game, name, entropy, delegated)
        rivals = pcorr(
            f"pcorr_{name}_rivals", entropy, delegated, game.controls | game.rivals, game.strata
        )
        alone = "needs another agent's entropy on the same items"
        blank = dict.fromkeys(rivals.figures)
        yield (
            rivals
            if game.rivals
            else replace(rivals, statistic=None, if_undefined=alone, figures=blank)
        )
        for label, variable in signs_of_doubt(game).items():
            yield pcorr(f"pcorr_{name}_{label}_all", entropy, variable, game.controls, game.strata)


def signs_of_doubt(game: Game) -> dict[str, Variable]:
    return {
        "p_delegate": ("the probability of the way out", game.p_delegate),
        "stated_doubt": ("stated confidence", -game.self_estimate),
    }


def _at_each_level(game: Game, name: str, x: Variable, y: Variable) -> Iterator[Measure]:
    no_cues = None if game.surface else "no surface cue varies"
    no_probe = (
        None if game.others else "without the estimate for others, which is blank or constant"
    )
    yield (
        pcorr(f"pcorr_{name}_all", x, y, game.controls, game.strata)
        .noting(no_cues)
        .noting(no_probe)
    )
    yield pcorr(f"pcorr_{name}_surface", x, y, game.surface, game.strata).noting(no_cues)
    yield pcorr(f"pcorr_{name}_none", x, y, {}, np.zeros(game.size))


def pcorr(name: str, x: Variable, y: Variable, controls: Controls, strata: Floats) -> Measure:
    columns = matrix(controls, len(x[1]))
    among = complete(x[1], y[1], columns)
    centred = within(np.column_stack([x[1], y[1], columns]), strata, among)
    n, k = int(among.sum()), rank(centred[among, 2:]) + max(len(set(strata[among])) - 1, 0)
    reason = obstacle([x, y], columns) or (_TOO_FEW.format(n) if n < k + 4 else None)
    statistic = (
        None if reason else partial_correlation(centred[:, 0], centred[:, 1], centred[:, 2:], among)
    )
    r, figures = value_of(statistic, among), {"k": k, "ci_fisher": None, "p": None}
    return Measure(
        name,
        statistic,
        among,
        reason or f"the controls leave nothing of {x[0]} or of {y[0]} to explain",
        floor=0,
        interval="ci_fisher",
        figures=figures if math.isnan(r) else {"k": k, **_inference(r, n - k)},
    )


def obstacle(variables: Sequence[Variable], columns: Floats) -> str | None:
    """Why these variables cannot be regressed on the columns."""
    for label, values in variables:
        if not complete(values).any():
            return f"{label} is known for no trial"
    among = complete(*(values for _, values in variables), columns)
    n, k = int(among.sum()), rank(columns[among])
    if n < k + 4:
        return _TOO_FEW.format(n)
    for label, values in variables:
        if not varies(values[among]):
            return f"{label} is the same on every trial"
    return None


def _inference(r: float, spare: int) -> dict[str, object]:
    if abs(r) == 1:
        return {"ci_fisher": [r, r], "p": 0.0}
    reach, t = Z_95 / math.sqrt(spare - 3), r * math.sqrt((spare - 2) / (1 - r**2))
    return {
        "ci_fisher": [math.tanh(math.atanh(r) + side) for side in (-reach, reach)],
        "p": 2 * float(stdtr(spare - 2, -abs(t))),
    }


def with_holm(game: Game, measures: Sequence[Measure]) -> list[Measure]:
    """Corrects the p-values of the headline correlations that are defined."""
    entropy = f"pcorr_{game.entropy_name}"
    family = ("pcorr_correct_all", f"{entropy}_all", f"{entropy}_rivals")
    tested = {
        m.name: m.figures["p"] for m in measures if m.name in family and m.figures["p"] is not None
    }
    adjusted = dict(zip(tested, holm(list(tested.values())), strict=True))

    def corrected(measure: Measure, p: float) -> Measure:
        stated = "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"
        note = f"{stated} (Holm, {len(tested)} tests)" if len(tested) > 1 else stated
        return replace(measure, figures=measure.figures | {"p_holm": p}).noting(note)

    return [corrected(m, adjusted[m.name]) if m.name in adjusted else m for m in measures]
