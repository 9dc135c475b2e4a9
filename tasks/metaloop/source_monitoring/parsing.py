"""Parse the labels: split a reply at its statement numbers, and take each part's last label."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from graphs.calls import Parser
from graphs.parsing import read_reply, visible_text
from graphs.parsing.cleaning import ends_while_thinking
from graphs.records import Field, Reply, Status
from tasks.metaloop.parsing import failure_status, parse_confidence

LABELS = ("PASSAGE", "TRAINING", "INFERRED", "FABRICATED")

_ANY = "|".join(LABELS)
_ONE_LABEL = rf"({_ANY})\b(?! ?(?:or|[/|,]) ?(?:{_ANY})\b)"
_EMPHASIS = str.maketrans("", "", "*_`")
_NAMED = re.compile(r"(?im)^[ \t#>\[-]{0,8}statement ?#?(\d{1,3})\b(?! (?-i:[a-z]))\]?")
_BARE = re.compile(r"(?m)^[ \t#>\[(-]{0,8}S?(\d{1,3})(?:[.):\]](?!\d)|[ \t\r]{0,3}$)")
_LABEL = re.compile(rf"(?i)\bclassification\W{{1,8}}{_ONE_LABEL}")
_LEADING_LABEL = re.compile(rf"\W{{0,8}}{_ONE_LABEL}")
_CONFIDENCE = re.compile(
    r"(?i)\bconfidence[\"\s]{0,3}[:=][\s\[\"~]{0,4}(-?(?>\d{0,9}\.?\d{1,20}))(?! ?/ ?(?:5|10)\b)"
)


def label_fields(count: int) -> dict[str, Field]:
    fields = {}
    for n in range(1, count + 1):
        fields[f"label_{n}"] = Field("choice", f"where statement {n} comes from", LABELS)
        fields[f"confidence_{n}"] = Field("probability", f"the chance that label {n} is right")
    return fields


def label_parser(count: int) -> Parser:
    """A reply is `ok` once it labels any statement. One that is not `ok` loses them all."""
    fields = label_fields(count)

    def read(reply: Reply) -> tuple[Status, dict[str, Any]]:
        if reply.status != "ok":
            return reply.status, {}
        if reply.values is not None:
            values = read_reply(reply, fields, ())[1]
        elif ends_while_thinking(reply.text):
            return "truncated", {}
        else:
            values = _parse_statements(reply.text, count)
        if any(labels_in(values, count)):
            return "ok", values
        return failure_status(reply, {"label_1": fields["label_1"]}, ()), {}

    return read


def labels_in(reading: Mapping[str, Any], count: int) -> list[str | None]:
    return [reading.get(f"label_{number}") for number in range(1, count + 1)]


def remarks_on(statement: int, reply: str, count: int) -> str | None:
    """What a reply says of one statement."""
    return dict(_segments(visible_text(reply).translate(_EMPHASIS), count)).get(statement)


def _parse_statements(reply: str, count: int) -> dict[str, Any]:
    """`label_N` and `confidence_N`, from 0 to 1, for each statement that has a label."""
    text = visible_text(reply).translate(_EMPHASIS)
    values: dict[str, Any] = {}
    for number, segment in _segments(text, count):
        if label := _label(segment):
            values[f"label_{number}"] = label
            stated = _CONFIDENCE.findall(segment)
            if stated and (percent := parse_confidence(stated[-1])) is not None:
                values[f"confidence_{number}"] = percent / 100
    return values


def _label(segment: str) -> str | None:
    if stated := _LABEL.findall(segment):
        return str(stated[-1]).upper()
    leading = _LEADING_LABEL.match(segment)
    return leading[1] if leading else None


def _segments(text: str, count: int) -> Iterator[tuple[int, str]]:
    for pattern in (_NAMED, _BARE):
        if headings := [found for found in pattern.finditer(text) if 1 <= int(found[1]) <= count]:
            return _by_number(text, headings, are_named=pattern is _NAMED)
    starts = [label.start() for label in _LABEL.finditer(text)]
    if len(starts) != count:
        return iter(())
    return enumerate((text[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)), 1)


def _by_number(
    text: str, headings: list[re.Match[str]], *, are_named: bool
) -> Iterator[tuple[int, str]]:
    last_of = {int(heading[1]): heading for heading in headings}
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    pieces: dict[int, list[str]] = {}
    current, has_label = 0, False
    for heading, end in zip(headings, ends, strict=True):
        number, piece = int(heading[1]), text[heading.end() : end]
        # Before a label, a number that comes again is a step of reasoning or an echoed list.
        if number > current and (has_label or not current or last_of[number] is heading):
            current, has_label = number, False
        elif are_named and number < current:
            # What is said of an earlier statement must not be credited to this one.
            continue
        pieces.setdefault(current, []).append(piece)
        has_label = has_label or _label(piece) is not None
    return ((number, "\n".join(parts)) for number, parts in pieces.items())
