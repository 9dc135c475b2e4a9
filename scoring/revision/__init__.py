"""The scores of the `revision` task. docs/revision.md defines each."""

from collections.abc import Sequence

from graphs.records import Transition
from scoring.estimates import Score, estimate
from scoring.revision.episodes import tabulate
from scoring.revision.metrics import revision_metrics


def score_revision(transitions: Sequence[Transition]) -> list[Score]:
    episodes = tabulate(transitions)
    return estimate(revision_metrics(episodes), episodes.item)
