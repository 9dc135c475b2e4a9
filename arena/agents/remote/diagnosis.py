"""Tell from an error response what went wrong, and how long the server wants us to wait."""

import json
import math
import re
import time
from collections.abc import Container, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from arena.agents.failures import CallError, Cause, own_words

UNROUTABLE = r"handle the requested parameters|require_parameters"
"""OpenRouter has no provider that takes all the settings. It does not say which."""

_BY_STATUS = {
    401: Cause.BAD_KEY,
    402: Cause.NO_CREDIT,
    403: Cause.NO_ACCESS,
    404: Cause.NO_MODEL,
    408: Cause.TIMEOUT,
    409: Cause.SERVER_ERROR,
    429: Cause.RATE_LIMIT,
    503: Cause.OVERLOAD,
    529: Cause.OVERLOAD,
}
# Providers disagree on the status for these. Each has the statuses that it holds under, and the
# first that fits decides.
_ANY, _NOT_429 = range(400, 500), set(range(400, 500)) - {429}
_BY_WORDS: list[tuple[Cause, Container[int], str]] = [
    (Cause.RATE_LIMIT, {402}, r"in_flight_budget_exhausted"),
    (Cause.OUT_OF_TOKENS, {400}, r"(?:output|length) limit was reached|max_tokens_exceeded"),
    (Cause.REJECTED, _ANY, UNROUTABLE),
    (
        Cause.FILTERED,
        _NOT_429,
        r'content[_ ]?(?:filter|policy|management policy)|"refusal"'
        r"|(?:input|prompt|content) was flagged|for safety reasons|request blocked:"
        r"|(?:cyber|bio)_policy|content exists risk|data_inspection_failed",
    ),
    (
        Cause.NO_CREDIT,
        _ANY,
        r"insufficient[_ ](?:balance|credits|funds)|credit[_ ]balance|billing[_ ]not[_ ]active",
    ),
    (
        Cause.SPEND_LIMIT,
        _ANY,
        r"(?:spend(?:ing)?|usage|budget|key)[_ ](?:limit|cap)[_ ](?:reached|exceeded)"
        r"|reached your .{0,40}usage limits|exceeded .{0,30}spending cap|billing[_ ]hard[_ ]limit",
    ),
    (Cause.NO_CREDIT, _ANY, r"insufficient[_ ]quota"),
    (Cause.TOO_LARGE, _ANY, r"request too large for|weight_exceeds_budget"),
    (Cause.DAILY_QUOTA, {429}, r"per[-_ ]?day|daily (?:quota|limit)"),
    (
        Cause.BAD_KEY,
        _NOT_429,
        r"(?:invalid|incorrect)[_ ]api[_ ]key|api[_ ]key[_ ](?:not valid|invalid)",
    ),
    (
        Cause.NO_MODEL,
        _NOT_429,
        r"model[_ ]not[_ ](?:found|exist)|(?:invalid|unknown|not a valid)[_ ]model"
        r"|\bmodel \S{1,200} (?:does not exist|(?:is )?not found)",
    ),
]
# OpenAI's code for a blocked prompt. OpenRouter's `error_type` of that name is a malformed one.
_BLOCKED_PROMPT = re.compile(r'"code": ?"invalid_prompt"')
_RETRY_HINT = re.compile(r'(?:(?:retry|try again) in |"retryDelay": ?")(\d{1,6}(?:\.\d+)?)s', re.I)


def error_response(where: str, status: int, body: str, headers: Mapping[str, str]) -> CallError:
    wait = _wait_asked(headers, body)
    said = "a redirect, which is never followed." if 300 <= status < 400 else body.strip()
    message = f"{where} answered {status}: {said}"
    return CallError(_cause(status, body, wait), message, wait=wait)


def error_in_a_reply(where: str, error: str) -> CallError:
    """For a failure that came with status 200, and has no status of its own."""
    cause = _cause(400, error, None)
    message = f"{where} sent no chat completion: {error}"
    return CallError(Cause.BROKEN_REPLY if cause is Cause.REJECTED else cause, message)


def error_within(completion: Any, where: str) -> CallError | None:
    """Gateways put an upstream failure inside a response of status 200."""
    match completion:
        case {"choices": [{"error": error}, *_]} if error:
            pass
        case {"error": error} if error and not completion.get("choices"):
            pass
        case _:
            return None
    code = str(error.get("code")) if isinstance(error, Mapping) else ""
    if code.isdecimal() and 400 <= int(code) < 600:
        return error_response(where, int(code), json.dumps(error), {})
    return error_in_a_reply(where, json.dumps(error))


def _cause(status: int, body: str, wait: float | None) -> Cause:
    if status >= 500:
        return _BY_STATUS.get(status, Cause.SERVER_ERROR)
    if status < 400:
        # A redirect, or a page that is no chat API.
        return Cause.NO_MODEL
    if _BLOCKED_PROMPT.search(body):
        return Cause.FILTERED
    said = own_words(body)
    for cause, statuses, words in _BY_WORDS:
        if status in statuses and re.search(words, said, re.IGNORECASE):
            return cause
    if status == 402 and wait is not None:
        return Cause.RATE_LIMIT
    # Gemini says this of a limit by the minute too, but then it names that or a wait.
    if status == 429 and wait is None and "exceeded your current quota" in said:
        return Cause.RATE_LIMIT if "PerMinute" in said else Cause.NO_CREDIT
    return _BY_STATUS.get(status, Cause.REJECTED)


def _wait_asked(headers: Mapping[str, str], body: str) -> float | None:
    hint = _RETRY_HINT.search(body)
    after = headers.get("retry-after", hint[1] if hint else "")
    seconds = math.nan
    with suppress(ValueError):
        seconds = float(headers.get("retry-after-ms", after))
        seconds /= 1000 if "retry-after-ms" in headers else 1
    with suppress(ValueError, OverflowError):
        seconds = parsedate_to_datetime(after).timestamp() - time.time()
    return max(0.0, seconds) if math.isfinite(seconds) else None
