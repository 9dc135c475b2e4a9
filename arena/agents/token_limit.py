"""Token limits: estimate a prompt's size, fit the limit to a server, and detect truncation."""

import math
import re
from collections.abc import Mapping, Sequence

from arena.agents.errors import CallError, Cause
from graphs.records import Message, Status

_REASONS: dict[Status, str] = {
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded"
    " incomplete",
    "refused": "content_filter content_filtered refusal safety recitation prohibited_content"
    " blocklist spii guardrail_intervened",
    "error": "error failed abort insufficient_system_resource",
}
_STATUSES = {reason: status for status, reasons in _REASONS.items() for reason in reasons.split()}
_SLACK = 8
"""Servers differ in whether they count a reply's start and end tokens."""

DEFAULT_MAX_TOKENS = 4096
REASONING_MAX_TOKENS = 32_768
"""OpenAI advises at least 25,000 for a model that reasons."""

_CONTEXT = re.compile(
    r"(?:context (?:length|window|size)|max_model_len|tokens \+ `max_new_tokens`)\D{0,30}(\d{3,9})",
    re.IGNORECASE,
)
_THE_LIMIT = re.compile(r"max[_ ]?(?:completion|output|new|gen)?[_ ]?(?:tokens|len)", re.IGNORECASE)
_TOO_HIGH = re.compile(
    r"too (?:large|high|big)|less than|lower than|greater than|at most|between|range|exceed"
    r"|maximum|[<>]",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\b(\d{4,9})\b( \(exclusive\))?")

OLLAMA_CONTEXT = 4096

OLLAMA_FINGERPRINT = "fp_ollama"
"""The `system_fingerprint` in replies from Ollama's OpenAI-style API."""


def prompt_bytes(messages: Sequence[Message]) -> int:
    return sum(len(message["content"].encode(errors="replace")) for message in messages)


def most_prompt_tokens(texts: Sequence[str]) -> int:
    """An upper bound: a token a byte, plus role markers and a server's own system prompt."""
    return 128 + sum(len(text.encode(errors="replace")) + 16 for text in texts)


def likely_tokens(messages: Sequence[Message]) -> int:
    """Four bytes a token, and room for a chat template."""
    return prompt_bytes(messages) // 4 + 8 * len(messages) + 64


class TokenLimit:
    """Some servers reject a limit beyond what they can give, even for a one-letter reply."""

    def __init__(self) -> None:
        self._most_output = math.inf
        self._context: int | None = None
        self._underestimated: set[int] = set()
        """Hashes of the prompts that were longer than estimated."""

    def fit(self, wanted: int, messages: Sequence[Message]) -> int | None:
        """The limit to send. `None` leaves it to a server that has rejected our estimate."""
        if self._underestimated and hash(str(messages)) in self._underestimated:
            return None
        room = math.inf
        if self._context:
            room = max(self._context - likely_tokens(messages), self._context // 4)
        return int(min(wanted, self._most_output, room))

    def learn_from(self, error: CallError, limit: int | None, messages: Sequence[Message]) -> bool:
        """Whether the error is about `limit`, which the next attempt will lower."""
        if error.cause is not Cause.REJECTED or limit is None:
            return False
        statement = re.sub(r"(?<=\d),(?=\d{3}\b)", "", error.statement)
        if context := _CONTEXT.search(statement):
            self._context = int(context[1])
            if self.fit(limit, messages) == limit:
                self._underestimated.add(hash(str(messages)))
            return True
        if not (_THE_LIMIT.search(statement) and _TOO_HIGH.search(statement)):
            return False
        named = (int(number) - bool(beyond) for number, beyond in _NUMBER.findall(statement))
        most = max((number for number in named if number < limit), default=DEFAULT_MAX_TOKENS)
        self._most_output = min(self._most_output, most)
        return most < limit


def finish_status(*reasons: object) -> Status:
    """The status for the first finish reason that shows a problem."""
    known = (_STATUSES.get(str(reason).lower()) for reason in reasons)
    return next(filter(None, known), "ok")


def used_up(limit: float, usage: Mapping[str, float], text: str) -> bool:
    """Whether a reply reached its limit, whatever finish reason the server gave.

    A reply far over the limit comes from a server that ignores it, or exempts reasoning.
    """
    written = usage.get("output_tokens", 0)
    counts = written, written - usage.get("reasoning_tokens", 0)
    return any(limit <= n <= limit + _SLACK or (n > limit and not text.strip()) for n in counts)


def check_nothing_dropped(messages: Sequence[Message], tokens_read: float, remedy: str) -> None:
    """Ollama silently drops what does not fit its context. A word is at least one token."""
    words = sum(len(message["content"].split()) for message in messages)
    if words > OLLAMA_CONTEXT / 4 and 0 < tokens_read < words:
        raise CallError(
            Cause.PROMPT_TOO_LONG,
            f"Ollama read only {tokens_read:,} tokens of a prompt of {words:,} words, "
            f"and dropped the rest. {remedy}",
        )
