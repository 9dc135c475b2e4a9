"""Why an attempt at a call failed. Both routes to a model are diagnosed here."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import StrEnum
from typing import Any


class Cause(StrEnum):
    RATE_LIMIT = "rate limit"
    OVERLOAD = "overload"
    SERVER_ERROR = "server error"
    TIMEOUT = "timeout"
    NO_CONNECTION = "no connection"
    LOST_CONNECTION = "lost connection"
    BROKEN_REPLY = "broken reply"
    REFUSED_SETTING = "refused setting"
    FILTERED = "filtered"
    REJECTED = "rejected"
    BAD_KEY = "bad key"
    NO_ACCESS = "no access"
    NO_CREDIT = "no credit"
    NO_MODEL = "no model"


REMEDIES = {
    Cause.BAD_KEY: "Check the key.",
    Cause.NO_ACCESS: "Check that the key may use this model.",
    Cause.NO_CREDIT: "Check the account's balance and quota, and add credit.",
    Cause.NO_MODEL: "Check the model's name and the URL, which usually ends in /v1.",
}
"""For the causes that would fail every further call too."""

_MAY_BE_BILLED = {Cause.SERVER_ERROR, Cause.TIMEOUT, Cause.LOST_CONNECTION, Cause.BROKEN_REPLY}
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
    r"|billing[_ ](?:hard[_ ]limit|not[_ ]active)",
    Cause.BAD_KEY: r"(?:invalid|incorrect)[_ ]api[_ ]key|api[_ ]key[_ ](?:not valid|invalid)",
    Cause.NO_MODEL: r"model[_ ]not[_ ](?:found|exist)|(?:invalid|unknown|not a valid)[_ ]model"
    r"|\bmodel \S{1,200} (?:does not exist|(?:is )?not found)",
}
_MESSAGE = re.compile(r'"(?:message|msg|param|loc)": ?("(?:[^"\\]|\\.)*+"|\[[^\]]{0,200}+)')
_RETRY_HINT = re.compile(r'(?:(?:retry|try again) in |"retryDelay": ?")(\d{1,6}(?:\.\d+)?)s', re.I)


class CallError(Exception):
    """One failed attempt. The message may hold a key, and be of any length."""

    def __init__(
        self, cause: Cause, message: str, *, wait: float | None = None, sent: bool = True
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.wait = wait
        """The seconds that the server asked for."""
        self.sent = sent
        """Whether a request left this machine."""
        self.attempted: dict[str, Any] = {}
        """The attributes of a `Reply` that say what was tried."""

    @property
    def complaint(self) -> str:
        """The server's own words, without a copy of the request that may come with them."""
        said = _MESSAGE.findall(str(self))
        return " ".join(said) or str(self)

    @property
    def may_be_billed(self) -> bool:
        return self.sent and self.cause in _MAY_BE_BILLED


def no_connection(where: str, error: BaseException) -> CallError:
    message = f"No connection to {where}: {str(error) or 'it does not answer'}. Is the server up?"
    return CallError(Cause.NO_CONNECTION, message, sent=False)


def lost_connection(where: str, error: BaseException) -> CallError:
    reason = str(error) or type(error).__name__
    return CallError(Cause.LOST_CONNECTION, f"The connection to {where} broke: {reason}")


def error_response(where: str, status: int, body: str, headers: Mapping[str, str]) -> CallError:
    wait = _wait_asked(headers, body)
    message = f"{where} answered {status}: {body.strip()}"
    return CallError(_cause(status, body, wait), message, wait=wait)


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
