"""Tell from an error response what went wrong, and how long the server wants us to wait."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from arena.agents.failures import CallError, Cause, own_words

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
# Providers disagree on the status for these, and several just say 400.
_BY_WORDS = {
    Cause.FILTERED: r"content[_ ]?(?:filter|policy|management policy)|input was flagged",
    Cause.NO_CREDIT: r"insufficient[_ ](?:quota|balance|credits|funds)|credit balance"
    r"|billing[_ ](?:hard[_ ]limit|not[_ ]active)|specified API usage limits",
    Cause.BAD_KEY: r"(?:invalid|incorrect)[_ ]api[_ ]key|api[_ ]key[_ ](?:not valid|invalid)",
    Cause.NO_MODEL: r"model[_ ]not[_ ](?:found|exist)|(?:invalid|unknown|not a valid)[_ ]model"
    r"|\bmodel \S{1,200} (?:does not exist|(?:is )?not found)",
}
_RETRY_HINT = re.compile(r'(?:(?:retry|try again) in |"retryDelay": ?")(\d{1,6}(?:\.\d+)?)s', re.I)


def error_response(where: str, status: int, body: str, headers: Mapping[str, str]) -> CallError:
    wait = _wait_asked(headers, body)
    said = "a redirect, which is never followed." if 300 <= status < 400 else body.strip()
    message = f"{where} answered {status}: {said}"
    return CallError(_cause(status, own_words(body), wait), message, wait=wait)


def error_in_a_reply(where: str, error: str) -> CallError:
    """For a failure that came with status 200, and has no status of its own."""
    cause = _cause(400, own_words(error), None)
    message = f"{where} sent no chat completion: {error}"
    return CallError(Cause.BROKEN_REPLY if cause is Cause.REJECTED else cause, message)


def _cause(status: int, body: str, wait: float | None) -> Cause:
    if status >= 500:
        return _BY_STATUS.get(status, Cause.SERVER_ERROR)
    if status < 400:
        # A redirect, or a page that is no chat API.
        return Cause.NO_MODEL
    for cause, words in _BY_WORDS.items():
        if re.search(words, body, re.IGNORECASE) and (status != 429 or cause is Cause.NO_CREDIT):
            return cause
    # Gemini says this of a limit by the minute too, but then it names a wait.
    if status == 429 and wait is None and "exceeded your current quota" in body:
        return Cause.NO_CREDIT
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
