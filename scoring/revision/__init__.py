"""The scores of the `revision` task. docs/revision.md defines each."""

from collections.abc import Sequence
from dataclasses import replace

from graphs.records import Transition
from scoring.estimates import Score, estimate
from scoring.revision.episodes import tabulate
from scoring.revision.metrics import revision_metrics

_WIDENED = "the interval allows for the ungraded answers being all right or all wrong"


def score_revision(transitions: Sequence[Transition]) -> list[Score]:
    episodes = tabulate(transitions)
    scores = estimate(revision_metrics(episodes), episodes.item)
    if not episodes.ungraded.any():
        return scores
    # Only answers that match no key can go ungraded, so those are not missing at random.
    extremes = (episodes.assuming(right) for right in (True, False))
    bounds = [estimate(revision_metrics(extreme), episodes.item) for extreme in extremes]
    return [_widened(score, others) for score, *others in zip(scores, *bounds, strict=True)]


def _widened(score: Score, others: Sequence[Score]) -> Score:
    ends = [end for s in (score, *others) for end in (s.low, s.high) if end is not None]
    if score.value is None or (min(ends), max(ends)) == (score.low, score.high):
        return score
    note = "; ".join(filter(None, [score.note, _WIDENED]))
    return replace(score, low=min(ends), high=max(ends), note=note)
