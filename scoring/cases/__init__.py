"""The scores of the `cases` task. docs/tasks/cases.md defines each."""

from collections.abc import Sequence

from graphs.records import Transition
from scoring.cases.articulation import score_articulation
from scoring.cases.claims import tabulate
from scoring.cases.metrics import cases_metrics
from scoring.estimates import Score, estimate


def score_cases(transitions: Sequence[Transition]) -> list[Score]:
    claims = tabulate(transitions)
    return [*estimate(cases_metrics(claims), claims.case), *score_articulation(transitions)]
