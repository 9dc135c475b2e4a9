"""How often a failed call is tried again, after what wait, and when its agent is stopped."""

import random
import re
from collections.abc import Sequence

from arena.agents.failures import REMEDIES, CallError, Cause
from arena.display.amounts import duration

# Failures of each kind that end a call. A timeout may well be billed, and a rate limit is not.
_ALLOWED = {
    Cause.RATE_LIMIT: 10,
    Cause.OVERLOAD: 7,
    Cause.SERVER_ERROR: 7,
    Cause.LOST_CONNECTION: 7,
    Cause.BROKEN_REPLY: 7,
    Cause.NO_CONNECTION: 5,
    Cause.TIMEOUT: 5,
    Cause.REFUSED_SETTING: 4,
}
_MOST_ATTEMPTS = 10
# Before an agent's first reply, a mistake in its set-up is likelier than passing trouble.
_ATTEMPTS_AT_FIRST = 5
_CONNECTIONS_AT_FIRST = 3
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 30.0
LONGEST_WAIT = 300.0
_HOPELESS_CALLS = 3
_BY_THE_MINUTE = re.compile(r"per min|\b[RT]PM\b", re.IGNORECASE)
_jitter = random.Random()


def is_passing(cause: Cause) -> bool:
    return cause in _ALLOWED


def wait_before_retry(
    error: CallError, earlier: Sequence[Cause], *, has_replied: bool
) -> float | None:
    """In seconds, or `None` to give up. `earlier` are this call's failures before `error`."""
    alike = earlier.count(error.cause) + 1
    faults = sum(cause is not Cause.REFUSED_SETTING for cause in [*earlier, error.cause])
    allowed = _ALLOWED.get(error.cause, 1)
    if error.cause is Cause.NO_CONNECTION and not has_replied:
        allowed = _CONNECTIONS_AT_FIRST
    is_set_up = has_replied or _BY_THE_MINUTE.search(error.complaint)
    if alike >= allowed or faults >= (_MOST_ATTEMPTS if is_set_up else _ATTEMPTS_AT_FIRST):
        return None
    if (error.wait or 0) > LONGEST_WAIT:
        return None
    if error.cause is Cause.REFUSED_SETTING:
        return 0.0
    backoff = min(_FIRST_BACKOFF * 2.0 ** (faults - 1), _LONGEST_BACKOFF)
    return max(backoff * _jitter.uniform(0.5, 1), (error.wait or 0) * _jitter.uniform(1, 1.1))


def reason_to_stop(error: CallError, hopeless_calls: int, *, has_replied: bool) -> str | None:
    """What to do, where the call that `error` ended shows that further ones would fail too.

    `hopeless_calls` is how many in a row used up their attempts while no other got a reply.
    """
    if error.cause in REMEDIES:
        return REMEDIES[error.cause]
    if not is_passing(error.cause):
        return None
    if error.wait and error.wait > LONGEST_WAIT:
        return f"It asks for a wait of {duration(error.wait)}. Run the same command after that."
    if error.cause is Cause.NO_CONNECTION:
        return "Start it, or check the URL."
    hopeless = hopeless_calls >= _HOPELESS_CALLS
    if error.cause is Cause.RATE_LIMIT and (hopeless or not has_replied):
        return "No call gets through. Try in a minute, then check the account's quota and balance."
    if error.cause is Cause.TIMEOUT and (hopeless or not has_replied):
        return "No call ends in time. Check the server, or raise --timeout."
    return f"{hopeless_calls} calls in a row failed so. Check the server." if hopeless else None
