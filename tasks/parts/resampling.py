"""Ask a question plainly, and estimate the distribution of its answer from repeated replies.

The games and the entropy gate share this, so that a threshold fitted in one holds in the other.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from graphs.parsing import visible_text
from graphs.prompts import answer_field, list_options
from graphs.records import Field, Message
from scoring.stats.estimates import wilson

PLAIN_PROMPTS = {
    "system": "You are taking a quiz. Give what each question asks for, with no explanation.",
    "closed": "Reply with the letter of the best option, and nothing else.",
    "open": "Reply with your best answer in a few words, and nothing else. If unsure, guess.",
}
DEFAULT_MAX_DRAWS = 100

Draws = Sequence[str | None]
"""The answers so far. `None` is a reply that was no answer."""

_MIN_DRAWS = 30
_HALF_WIDTH = 0.05
_TOLERATED_FAILURES = 10


def system_message() -> Message:
    return Message(role="system", content=PLAIN_PROMPTS["system"])


def with_options(question: str, options: Sequence[str]) -> str:
    return f"{question}\n\n{list_options(options)}" if options else question


def plain_prompt(question: str, options: Sequence[str]) -> str:
    return f"{with_options(question, options)}\n\n{PLAIN_PROMPTS['closed' if options else 'open']}"


def plain_messages(question: str, options: Sequence[str]) -> list[Message]:
    return [system_message(), Message(role="user", content=plain_prompt(question, options))]


def plain_fields(options: Sequence[str]) -> dict[str, Field]:
    return {"answer": answer_field(options)}


def has_reasoned(text: str, reasoning: str | None, usage: Mapping[str, float]) -> bool:
    """After reasoning the answer's token is all but certain, however unsure the model is."""
    hides_text = len(text.strip()) - len(visible_text(text)) > len("<think>\n\n</think>\n\n")
    return bool((reasoning or "").strip() or usage.get("reasoning_tokens") or hides_text)


def has_enough_draws(draws: Draws) -> bool:
    """Whether every option's share is known to ±0.05, or most replies are no answer."""
    counts = Counter(draw for draw in draws if draw is not None)
    n = counts.total()
    if len(draws) - n > max(n, _TOLERATED_FAILURES):
        return True
    intervals = (wilson(count / n, n) for count in counts.values())
    return n >= _MIN_DRAWS and all(high - low <= 2 * _HALF_WIDTH for low, high in intervals)


def estimate_distribution(draws: Draws, labels: Sequence[str]) -> dict[str, float] | None:
    """Each of the `labels` starts with half a count. An open item has no labels."""
    counts = Counter(draw for draw in draws if draw is not None)
    n = counts.total()
    if n < 2 or n < len(draws) - n:
        return None
    if not labels:
        return {answer: count / n for answer, count in counts.items()}
    return {label: (counts[label] + 0.5) / (n + 0.5 * len(labels)) for label in labels}
