"""The scores of the `cases` task. docs/tasks/cases.md defines each."""

from collections.abc import Sequence

from graphs.records import Transition
from scoring.cases.articulation import score_articulation
from scoring.cases.claims import Claims, tabulate
from scoring.cases.metrics import cases_metrics
from scoring.stats.estimates import Score, estimate
from scoring.stats.missing import covering_missing


def score_cases(transitions: Sequence[Transition]) -> list[Score]:
    scores = covering_missing(_scores, tabulate(transitions), Claims.completed, exact="coverage")
    return [*scores, *score_articulation(transitions)]


def _scores(claims: Claims) -> list[Score]:
    return estimate(cases_metrics(claims), claims.case)
