"""Pieces of the sentences and examples that a task's report gives."""

from collections.abc import Iterable, Iterator, Sequence

from graphs.records import Transition
from scoring.stats.estimates import MIN_PER_OUTCOME, Score
from tasks.parts.abilities import Finding
from tasks.parts.report import by_sign


def share_in_words(score: Score, noun: str) -> str:
    """As "32% of 50 jobs", or as "1 of only 2 jobs" where a percentage would claim too much."""
    assert score.value is not None
    if score.cases >= MIN_PER_OUTCOME:
        return f"{score.value:.0%} of {score.n} {noun}s"
    return f"{score.value * score.n:.0f} of only {score.n} {noun}{'s' * (score.n != 1)}"


def bias_in_words(bias: Score, margin: float = 0) -> str | None:
    """From mean confidence less accuracy, if that is clearly on one side."""
    if not (side := by_sign(bias, "overconfident", "underconfident", margin=margin)):
        return None
    gap = f"{abs(bias.value or 0) * 100:.0f} points {by_sign(bias, 'above', 'below')}"
    return f"It is {side}: its confidence averages {gap} its accuracy."


def naming_the_bias(findings: Iterable[Finding], ece: Score, bias: Score) -> Iterator[Finding]:
    """Words a finding on the calibration error by the side on which it clearly errs, if any."""
    # A smaller bias is not the main part of the error.
    text = bias_in_words(bias) if 2 * abs(bias.value or 0) > (ece.value or 0) else None
    for finding in findings:
        yield finding._replace(text=text) if text and finding.metric == ece.metric else finding


def replies_at(episode: Sequence[Transition], *nodes: str) -> list[Transition]:
    """The agent's first reply at each of these nodes that it reached."""
    first = {t.node: t for t in reversed(episode) if t.is_by_an_agent}
    return [first[node] for node in nodes if node in first]
