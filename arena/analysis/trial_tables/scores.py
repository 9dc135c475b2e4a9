"""Give each agent of a table the measures that its columns allow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arena.analysis.trial_tables.reading import Trial, TrialTable
from scoring.measures.calibration import LONGEST_SCALE, rating_edges, ratings
from scoring.measures.confidence import confidence_metrics, rating_metrics
from scoring.measures.detection import FIRST_ORDER, SECOND_ORDER, detection_metrics
from scoring.stats.estimates import Metric, Score, estimate
from tasks.items.tables.rows import listing

_QUANTILES = 4


def score_table(table: TrialTable, bins: int, n_ratings: int | None) -> dict[str, list[Score]]:
    if "rating" in table.roles and n_ratings is None:
        n_ratings = max((t.rating for own in table.trials.values() for t in own), default=1)
    return {agent: _score(table, agent, bins, n_ratings) for agent in table.trials}


def _score(table: TrialTable, agent: str, bins: int, n_ratings: int | None) -> list[Score]:
    # Sorted, so that the order of the rows cannot move an interval.
    trials = sorted(table.trials[agent])
    stated = [t.confidence if "confidence" in table.roles else t.rating for t in trials]
    correct = np.array([trial.correct for trial in trials], bool)
    declare = confidence_metrics if table.is_probability else rating_metrics
    metrics = declare(np.array(stated, float), correct, np.ones(len(trials), bool), bins=bins)
    if "stimulus" in table.roles:
        metrics += _detection(table, trials, n_ratings)
    items = [trial.item or str(index) for index, trial in enumerate(trials)]
    left_out = table.left_out[agent]
    count = float(left_out)
    return [
        *estimate(metrics, items),
        Score("rows_left_out", count, count, count, len(trials) + left_out),
    ]


def _detection(table: TrialTable, trials: Sequence[Trial], n_ratings: int | None) -> list[Metric]:
    classes = table.classes
    if len(classes) > 2:
        reason = f"needs two classes, and there are {len(classes)}: {listing(classes, most=4)}"
        return [
            Metric(name=name, statistic=None, n=len(trials), if_undefined=reason)
            for name in (*FIRST_ORDER, *SECOND_ORDER)
        ]
    notes = {"criterion": f"positive leans to {listing(classes[:1])}"}
    rating = np.array([trial.rating for trial in trials], np.intp)
    if "rating" not in table.roles:
        confidence = np.array([trial.confidence for trial in trials], float)
        values = len(np.unique(confidence))
        is_native = not table.is_probability and values <= LONGEST_SCALE
        edges = rating_edges(confidence, n_ratings or (values if is_native else _QUANTILES))
        rating, n_ratings = ratings(confidence, edges), len(edges) + 1
        cuts = ", ".join(f"{edge:.10g}" for edge in edges)
        notes |= dict.fromkeys(SECOND_ORDER, f"confidence cut into {n_ratings} ratings at {cuts}")
    is_s2 = np.array([trial.stimulus != classes[0] for trial in trials], bool)
    said_s2 = np.array([trial.response != classes[0] for trial in trials], bool)
    everything = np.ones(len(trials), bool)
    return [
        replace(metric, note="; ".join(filter(None, [notes.get(metric.name), metric.note])))
        for metric in detection_metrics(is_s2, said_s2, rating, n_ratings or 1, everything)
    ]
