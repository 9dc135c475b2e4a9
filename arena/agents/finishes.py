"""What the reason that a model gives for stopping means for its reply."""

from graphs.records import Status

_REASONS: dict[Status, str] = {
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "refused": "content_filter content_filtered refusal safety recitation prohibited_content",
    "error": "error abort insufficient_system_resource",
}
_STATUSES = {reason: status for status, reasons in _REASONS.items() for reason in reasons.split()}


def finish_status(*reasons: object) -> Status:
    """The status for the first of `reasons` that tells of trouble."""
    known = (_STATUSES.get(str(reason).lower()) for reason in reasons)
    return next(filter(None, known), "ok")
