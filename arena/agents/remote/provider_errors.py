"""Find what really happened behind one of LiteLLM's errors.

It calls a dead server, a reset and broken JSON a 500 (or a 422), and drops an error's code from
its text. The exceptions that it wraps still hold the truth.
"""

from typing import Any

from arena.agents.failures import CallError, Cause, lost_connection, no_connection, not_json
from arena.agents.remote.diagnosis import error_in_a_reply, error_response, error_within


def diagnose(error: Exception, model: str, received: Any = None) -> CallError:
    if ours := _behind(error, CallError.__name__):
        return CallError(ours.cause, str(ours))
    if failure := _behind(error, "ConnectError", "ConnectTimeout", "ClientConnectorError"):
        return no_connection(model, failure)
    if failure := _behind(error, "HTTPStatusError"):
        response = failure.response
        return error_response(model, response.status_code, response.text, response.headers)
    if failure := _behind(error, "TransportError"):
        return lost_connection(model, failure)
    if failure := _behind(error, "JSONDecodeError"):
        return not_json(model, failure.doc)
    if within := error_within(received, model):
        return within
    if _behind(error, "UnsupportedParamsError"):
        # Its advice, to set drop_params, is not for Arena's users.
        return CallError(Cause.REJECTED, str(error).partition("To drop ")[0].strip(), sent=False)
    status = getattr(error, "status_code", None)
    # No response had this status. LiteLLM makes up these two for a body that it cannot read.
    if not isinstance(status, int) or status < 400 or status in (422, 500):
        return error_in_a_reply(model, str(error))
    headers = getattr(error, "litellm_response_headers", None) or {}
    return error_response(model, status, str(error), headers)


def _behind(error: BaseException, *class_names: str) -> Any:
    """The nearest cause of such a class. By name, as providers use several HTTP libraries."""
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in seen:
        if any(kind.__name__ in class_names for kind in type(link).__mro__):
            return link
        seen.append(link)
        link = link.__cause__ or link.__context__
    return None
