"""Read OTLP with the official protobuf classes."""

import base64
import json
from types import SimpleNamespace

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData


def from_json_lines(text):
    """OTLP's JSON is protobuf's, but with ids in hex. The parser refuses any unknown field."""

    def with_base64_ids(fields):
        for name in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
            fields[name] = base64.b64encode(bytes.fromhex(fields[name])).decode()
        return fields

    lines = (json.loads(line, object_hook=with_base64_ids) for line in text.splitlines())
    return spans_in(ParseDict(line, TracesData()) for line in lines)


def spans_in(messages):
    return [
        SimpleNamespace(
            trace=span.trace_id,
            id=span.span_id,
            parent=span.parent_span_id,
            name=span.name,
            kind=span.kind,
            start=span.start_time_unix_nano,
            end=span.end_time_unix_nano,
            error=span.status.message
            if span.status.code == span.status.STATUS_CODE_ERROR
            else None,
            values=_values(span.attributes),
            events=[(e.name, e.time_unix_nano, _values(e.attributes)) for e in span.events],
            resource=_values(resource.resource.attributes),
        )
        for message in messages
        for resource in message.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def _values(attributes):
    def plain(value):
        held = getattr(value, value.WhichOneof("value"))
        return list(map(plain, held.values)) if value.HasField("array_value") else held

    return {each.key: plain(each.value) for each in attributes}


def tree(spans, parent=b"", depth=0):
    """The names, indented by depth."""
    for span in sorted((s for s in spans if s.parent == parent), key=lambda s: s.start):
        yield "  " * depth + span.name
        yield from tree(spans, span.id, depth + 1)
