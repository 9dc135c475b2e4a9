"""Send spans to the OTLP/HTTP endpoint that the user names, through the OpenTelemetry SDK.

Each batch is sent before the next is read. The SDK's batch processor would drop spans when its
queue is full, and report no failure.
"""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from logging.handlers import BufferingHandler
from typing import Any
from urllib.parse import urlsplit

import requests
from google.protobuf.message import DecodeError
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags
from opentelemetry.util.re import parse_env_headers

from arena.analysis.otlp.spans import SCOPE, Span, Value, batches
from arena.redaction import Redactor, shorten
from arena.steps.cleaning import REDACTED
from arena.terminal import one_line
from tasks.errors import InputError

_HEADERS = "OTEL_EXPORTER_OTLP_HEADERS"
_TRACES_HEADERS = "OTEL_EXPORTER_OTLP_TRACES_HEADERS"
_EXAMPLE = "Give the receiver's OTLP/HTTP address, such as http://localhost:4318."
_LONGEST_REASON = 300


class NotDeliveredError(Exception):
    """The receiver did not take every span."""


def _traces_url(endpoint: str) -> str:
    """A base address gets the standard path."""
    if "@" in endpoint.partition("?")[0]:
        raise InputError(f"--endpoint holds a user or a password. Put credentials in {_HEADERS}.")
    with suppress(ValueError):
        url = urlsplit(endpoint)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            is_whole = "trace" in url.path
            path = url.path if is_whole else f"{url.path.rstrip('/')}/v1/traces"
            return url._replace(path=path).geturl()
    raise InputError(f"--endpoint {endpoint.partition('?')[0]!r} is no HTTP address. {_EXAMPLE}")


def send_spans(spans: Iterable[Span], resource: Mapping[str, Value], endpoint: str) -> int:
    """Gives their number, or raises `NotDeliveredError`."""
    url, sent, scope = _traces_url(endpoint), 0, InstrumentationScope(**SCOPE)
    with _sdk_log() as log, closing(_Session()) as session:
        secrets = _header_values(log)
        source = Resource(resource).merge(OTELResourceDetector().detect())
        exporter = OTLPSpanExporter(endpoint=url, session=session)
        for batch in batches(spans, lambda span: len(repr(span).encode())):
            session.outcome = None
            result = exporter.export([_readable(span, source, scope) for span in batch])
            reason, advice = _problem(session.outcome)
            if reason or result is not SpanExportResult.SUCCESS:
                for secret in secrets:
                    reason = reason.replace(secret, REDACTED)
                reason = one_line(shorten(Redactor().error(reason), _LONGEST_REASON))
                raise NotDeliveredError(
                    f"{url.partition('?')[0]} {reason.rstrip('.')}. {sent:,} spans had been "
                    f"accepted before. {advice}"
                )
            sent += len(batch)
    return sent


@contextmanager
def _sdk_log() -> Iterator[list[logging.LogRecord]]:
    """Keeps the SDK's log off the terminal, since it quotes headers."""
    logger, handler = logging.getLogger("opentelemetry"), BufferingHandler(100)
    propagated, logger.propagate = logger.propagate, False
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagated


def _header_values(log: list[logging.LogRecord]) -> list[str]:
    """Each, and what follows its `Bearer` or `Basic`. The SDK would skip a malformed header."""
    name = _TRACES_HEADERS if os.environ.get(_TRACES_HEADERS) else _HEADERS
    values = parse_env_headers(os.environ.get(name, ""), liberal=True).values()
    if log or not all(value.isascii() and value.isprintable() for value in values):
        raise InputError(f"{name} is malformed. Write it as name=value,name=value, in ASCII.")
    return [part for value in values if value for part in (value, value.split()[-1])]


class _Session(requests.Session):
    """Keeps the last response. The exporter tells only whether the status was below 400."""

    outcome: requests.Response | Exception | None = None

    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        try:
            self.outcome = response = super().request(*arguments, **options)
        except Exception as error:
            self.outcome = error
            raise
        return response


def _problem(outcome: requests.Response | Exception | None) -> tuple[str, str]:
    """What went wrong, if anything, and what to do."""
    if outcome is None:
        return "was not sent a span that is too large", "Write the run to a file instead."
    if isinstance(outcome, requests.Timeout):
        return "did not answer in time", "OTEL_EXPORTER_OTLP_TIMEOUT gives it more seconds."
    if isinstance(outcome, Exception):
        cause: BaseException = outcome
        while inner := cause.__cause__ or cause.__context__:
            cause = inner
        return f"cannot be reached: {cause}", f"Is it running? {_EXAMPLE}"
    status, kind = outcome.status_code, outcome.headers.get("Content-Type", "")
    if status >= 300:
        # The body of an OTLP error is a protobuf message, whose text is all that is wanted.
        said = "" if "html" in kind else "".join(filter(str.isprintable, outcome.text)).strip()
        reason = f"answered {status} {outcome.reason}" + (f": {said}" if said else "")
        if status in (401, 403):
            return reason, f"Put its credentials in {_HEADERS}."
        return reason, "Try again later." if status == 429 or status >= 500 else _EXAMPLE
    try:
        rejected, why = _rejected(outcome, kind)
    except (DecodeError, ValueError, AttributeError, TypeError):
        return "answered, but not as an OTLP receiver does", _EXAMPLE
    return f"rejected {rejected:,} spans: {why}" if rejected else "", "See the receiver's limits."


def _rejected(response: requests.Response, kind: str) -> tuple[int, str]:
    """From the `partial_success` of a response with status 200."""
    if "html" in kind:
        raise ValueError(kind)
    if "json" in kind and response.content:
        partial = response.json().get("partialSuccess") or {}
        return int(partial.get("rejectedSpans", 0)), partial.get("errorMessage", "")
    body = response.content if "protobuf" in kind else b""
    partial = ExportTraceServiceResponse.FromString(body).partial_success
    return partial.rejected_spans, partial.error_message


def _readable(span: Span, resource: Resource, scope: InstrumentationScope) -> ReadableSpan:
    """Not through a tracer, which would draw its own ids, sample, and limit the attributes."""

    def context(span_id: str) -> SpanContext:
        flags = TraceFlags(TraceFlags.SAMPLED)
        return SpanContext(int(span.trace_id, 16), int(span_id, 16), False, flags)

    return ReadableSpan(
        span.name,
        context(span.id),
        context(span.parent_id) if span.parent_id else None,
        resource,
        span.attributes,
        [Event(name, attributes, time) for name, time, attributes in span.events],
        kind=SpanKind.CLIENT if span.is_client else SpanKind.INTERNAL,
        status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
        start_time=span.start,
        end_time=span.end,
        instrumentation_scope=scope,
    )
