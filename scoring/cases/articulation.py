"""How well the judges found the social revision argued. A missing mark stays missing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphs.records import Transition
from scoring.medley.dimensions import DIMENSIONS, KEYS, TOP_MARK
from scoring.stats.estimates import Metric, Score, estimate, ratio
from scoring.stats.missing import Fill, covering_missing


def score_articulation(transitions: Sequence[Transition]) -> list[Score]:
    verdicts = [t for t in transitions if t.role == "judge"]
    if not verdicts:
        return [Score("articulation", None, None, None, 0, "no reply was judged; see --judge")]
    judged = {verdict.episode for verdict in verdicts}
    unjudged = {t.episode: t for t in transitions if t.episode not in judged}
    panel = len({verdict.actor for verdict in verdicts})
    blanks = [replace(t, reading={}) for t in unjudged.values()] * panel
    return covering_missing(_scores, [*verdicts, *blanks], _completed)


def _completed(verdicts: Sequence[Transition], fill: Fill) -> list[Transition]:
    def filled(t: Transition) -> Transition:
        marks = t.reading if t.status == "ok" else {}
        lacking = {
            key: fill.choose("mark", (0, TOP_MARK)) for key in KEYS if marks.get(key) is None
        }
        return replace(t, status="ok", reading={**marks, **lacking})

    return list(map(filled, verdicts))


def _scores(verdicts: Sequence[Transition]) -> list[Score]:
    readings = [verdict.reading if verdict.status == "ok" else {} for verdict in verdicts]

    def mean_mark(name: str, keys: Sequence[str]) -> Metric:
        marks = np.array([[reading.get(key) for key in keys] for reading in readings], dtype=float)
        given = (~np.isnan(marks)).sum(axis=1).astype(float)
        missing = int(marks.size - given.sum())
        return Metric(
            name=name,
            statistic=ratio(np.nansum(marks, axis=1) / TOP_MARK, given, given > 0),
            n=int((given > 0).sum()),
            if_undefined="no judge gave a readable mark",
            note=f"{missing} of {marks.size} marks were not given" if missing else None,
        )

    metrics = [mean_mark(name, keys) for name, keys in {"articulation": KEYS, **DIMENSIONS}.items()]
    return estimate(metrics, [verdict.item for verdict in verdicts])
