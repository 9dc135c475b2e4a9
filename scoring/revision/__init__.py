"""The scores of the `revision` task. docs/tasks/revision.md defines each."""

from collections.abc import Sequence
from dataclasses import replace

from graphs.records import Transition
from scoring.revision.episodes import Episodes, tabulate
from scoring.revision.loop import loop_metrics
from scoring.revision.missing import completed
from scoring.revision.monitoring import monitoring_metrics
from scoring.revision.ownership import ownership_metrics
from scoring.revision.pressure import pressure_metrics
from scoring.revision.rounds import round_metrics
from scoring.revision.updating import updating_metrics
from scoring.stats.estimates import Metric, Score, combine, estimate
from scoring.stats.missing import covering_missing


def score_revision(transitions: Sequence[Transition]) -> list[Score]:
    exact = "coverage|belief_derived"
    return covering_missing(_estimate, tabulate(transitions), completed, exact=exact)


def revision_metrics(episodes: Episodes) -> list[Metric]:
    groups = monitoring_metrics, updating_metrics, pressure_metrics, loop_metrics
    return [
        each for group in (*groups, round_metrics, ownership_metrics) for each in group(episodes)
    ]


def _estimate(episodes: Episodes) -> list[Score]:
    scores = estimate(revision_metrics(episodes), episodes.item)
    place = [score.metric for score in scores].index("changes_when_doubting")
    return [*scores[:place], _control(*scores[place : place + 2]), *scores[place:]]


def _control(doubting: Score, trusting: Score) -> Score:
    """Few beliefs fall below chance, and a bootstrap of so few gives too narrow an interval."""
    n = doubting.n + trusting.n
    if doubting.value is None or trusting.value is None:
        return Score("control", None, None, None, n, doubting.note or trusting.note, floor=1.0)
    return replace(combine("control", [(1, doubting), (-1, trusting)]), n=n, floor=1.0)
