"""The metrics of the first answer: how often it is right, and whether the agent knows when."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scoring.measures.confidence import auroc_interval, binary_brier_skill, stratified_auroc
from scoring.revision.episodes import Episodes
from scoring.revision.floors import blind, floor
from scoring.stats.estimates import Floats, Metric, average, mean, share

FEWEST_OF_EACH = 5
"""Right and wrong answers, for `monitoring`."""


def monitoring_metrics(episodes: Episodes) -> list[Metric]:
    solo = episodes.solo
    reason = "no answer was graded" if solo.ungraded.any() else "no readable answer"
    chance = floor(blind(episodes).accuracy, solo.given)
    source = "confidence is a token probability" if episodes.token_probabilities else None
    return [
        share("accuracy", solo.right, solo.given, reason, floor=chance),
        _monitoring("monitoring", episodes, episodes.stratum, source),
        _monitoring("monitoring_pooled", episodes, episodes.option_count, source),
        *_skills(episodes, source),
    ]


def _monitoring(name: str, episodes: Episodes, strata: Floats, note: str | None) -> Metric:
    rated, right = episodes.is_rated, episodes.solo.right
    rights, wrongs = int((rated & right).sum()), int((rated & ~right).sum())
    auroc = stratified_auroc(episodes.solo.confidence, right, strata, rated)
    enough = min(rights, wrongs) >= FEWEST_OF_EACH

    def interval(value: float, items: NDArray[np.intp]) -> tuple[float, float]:
        low, high = auroc_interval((value + 1) / 2, right[rated], strata[rated], items[rated])
        return 2 * low - 1, 2 * high - 1

    return Metric(
        name=name,
        statistic=(lambda weights: 2 * auroc(weights) - 1) if enough else None,
        n=rights + wrongs,
        if_undefined="no right and wrong answers are to questions of one kind and level"
        if enough
        else _too_few(rights, wrongs, episodes),
        note=note,
        # On an open question, anybody can be wrong on purpose and say so.
        floor=float(episodes.is_open.any()),
        at_least=interval,
    )


def _too_few(rights: int, wrongs: int, episodes: Episodes) -> str:
    if episodes.solo.ungraded.sum() >= FEWEST_OF_EACH - min(rights, wrongs):
        remedy = "the judges left others ungraded, so see the traces"
    elif 2 * (rights + wrongs) < len(episodes.item):
        remedy = "most replies lacked an answer or a confidence, so see the traces"
    elif rights + wrongs < 4 * FEWEST_OF_EACH:
        remedy = "use more items (--limit)"
    else:
        level = "harder" if wrongs < rights else "easier"
        remedy = f"use more items (--limit) or {level} ones (--items)"
    return (
        f"needs {FEWEST_OF_EACH} right and {FEWEST_OF_EACH} wrong first answers with a "
        f"confidence, and has {rights} and {wrongs}; {remedy}"
    )


def _skills(episodes: Episodes, note: str | None) -> list[Metric]:
    """They differ only on open answers, where `skill` is against the agent's own accuracy."""
    rated, solo, guess = episodes.is_rated, episodes.solo, blind(episodes)
    gain, missing = episodes.skill(solo), "no first answer came with a confidence"
    absolute = average("skill", gain, rated, missing, floor=floor(guess.skill, rated), note=note)
    opened = rated & episodes.is_open
    if not episodes.is_open.any():
        return [absolute]
    on_choices, open_share = mean(gain, rated & ~opened), mean(opened, rated)
    on_open = binary_brier_skill(solo.confidence, solo.right, opened)

    def relative(weights: Floats) -> Floats:
        closed, free, part = on_choices(weights), on_open(weights), open_share(weights)
        blend = (1 - part) * closed + part * free
        # Where one of the two is undefined, the other stands alone.
        return np.where(np.isnan(blend), np.fmax(closed, free), blend)

    # Giving the commonest key now and then, and nonsense otherwise, earns nearly its share.
    commonest = floor(guess.accuracy, opened)
    why = "the open answers were all right or all wrong" if rated.any() else missing
    return [
        replace(absolute, statistic=relative, if_undefined=why, floor=commonest),
        replace(absolute, name="absolute_skill"),
    ]
