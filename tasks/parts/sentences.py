"""Put scores into words, claiming only what their intervals support."""

from collections.abc import Iterable

from scoring.stats.estimates import Score


def by_sign(
    score: Score, above: str, below: str, unclear: str | None = None, *, margin: float = 0
) -> str | None:
    """By where the interval lies against zero, give or take `margin`. `None` without one."""
    if score.low is None or score.high is None:
        return None
    return above if score.low > margin else below if score.high < -margin else unclear


def as_sentence(clauses: Iterable[str | None]) -> str:
    """Those that say something, as "a, b, and c."."""
    *first, last = [clause for clause in clauses if clause] or ["has the scores above"]
    return f"{', '.join(first)}, and {last}." if first else f"{last}."
