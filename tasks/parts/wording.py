"""Pieces of the sentences and examples that a task's report gives."""

from collections.abc import Sequence

from graphs.records import Transition
from scoring.stats.estimates import MIN_PER_OUTCOME, Score


def share_in_words(score: Score, noun: str) -> str:
    """As "32% of 50 jobs", or as "1 of only 2 jobs" where a percentage would claim too much."""
    assert score.value is not None
    if score.cases >= MIN_PER_OUTCOME:
        return f"{score.value:.0%} of {score.n} {noun}s"
    return f"{score.value * score.n:.0f} of only {score.n} {noun}{'s' * (score.n != 1)}"


def replies_at(episode: Sequence[Transition], *nodes: str) -> list[Transition]:
    """The agent's first reply at each of these nodes that it reached."""
    first = {t.node: t for t in reversed(episode) if t.is_by_an_agent}
    return [first[node] for node in nodes if node in first]
