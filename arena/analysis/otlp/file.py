"""Write spans in the OTLP file format: JSON Lines of `TracesData`, in OTLP's JSON encoding.

Protobuf's own JSON would be wrong here, as it writes ids in base64 and enums by name.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO

from arena.analysis.otlp.spans import SCOPE, Span, Value, batches

_INTERNAL, _CLIENT, _ERROR = 1, 3, 2
_to_json = json.JSONEncoder(separators=(",", ":")).encode


def write_spans(spans: Iterable[Span], resource: Mapping[str, Value], file: BinaryIO) -> None:
    opening = (
        f'{{"resourceSpans":[{{"resource":{_to_json({"attributes": _attributes(resource)})},'
        f'"scopeSpans":[{{"scope":{_to_json(SCOPE)},"spans":['
    )
    for batch in batches((_to_json(_span(span)) for span in spans), len):
        file.write(f"{opening}{','.join(batch)}]}}]}}]}}\n".encode())


def _span(span: Span) -> dict[str, Any]:
    fields = {
        "traceId": span.trace_id,
        "spanId": span.id,
        "parentSpanId": span.parent_id,
        "name": span.name,
        "kind": _CLIENT if span.is_client else _INTERNAL,
        "startTimeUnixNano": str(span.start),
        "endTimeUnixNano": str(span.end),
        "attributes": _attributes(span.attributes),
        "events": [
            {"timeUnixNano": str(time), "name": name, "attributes": _attributes(attributes)}
            for name, time, attributes in span.events
        ],
        "status": span.error and {"code": _ERROR, "message": span.error},
    }
    return {name: value for name, value in fields.items() if value}


def _attributes(attributes: Mapping[str, Value]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Value) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    return {"arrayValue": {"values": list(map(_value, value))}}
