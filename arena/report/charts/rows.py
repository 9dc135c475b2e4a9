"""A row for each score: its value, interval and floor."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from arena.formatting import figure
from arena.report.charts import style
from arena.report.charts.style import GREY, LINE, ORANGE, WIDE, layer, raw, texts, wrapped
from arena.report.parts import Agent, Spec
from scoring.stats.estimates import Score
from tasks.parts.figures import Span

_LEFT, _PLOT = 136, 170
_LABEL_CELLS = 24


class Row(NamedTuple):
    label: str | Agent
    score: Score
    simulated: bool


def rows(
    title: str | Agent,
    each: Sequence[Row],
    *,
    span: Span,
    axis: str | None = None,
    subtitle: str = "",
    published: Mapping[str, Sequence[float]] | None = None,
) -> Spec:
    published = published or {}
    labels = [wrapped(row.label, _LABEL_CELLS) for row in each]
    labels += [[*wrapped(group, _LABEL_CELLS), "(not comparable)"] for group in published]
    places: list[dict[str, Any]] = []
    height = 0.0
    for lines in labels:
        room = LINE * len(lines) + 10
        places.append({"y": height + room / 2, "top": height, "bottom": height + room})
        height += room
    names = [
        {"x": -6, "y": place["y"] - LINE * (len(lines) - 1) / 2, "text": "\n".join(lines)}
        for lines, place in zip(labels, places, strict=True)
    ]
    data = [
        place | {key: getattr(row.score, key) for key in ("value", "low", "high", "floor")}
        for row, place in zip(each, places, strict=False)
    ]
    shown = style.padded(span)

    def x(field: str) -> Spec:
        return style.scaled(field, shown, axis, tickCount=4 if span[1] - span[0] >= 1 else 3)

    floors = [d for d in data if d["floor"] is not None]
    dashed = {"type": "rule", "color": ORANGE, "strokeWidth": 1.5, "strokeDash": [3, 2]}
    floor_label = {"type": "text", "text": "floor", "color": ORANGE, "fontSize": 10, "dy": -6}
    layers = [
        layer({"type": "rule", "color": style.PALE}, [{"zero": 0}], x=x("zero")),
        layer(dashed, floors, x=x("floor"), y=raw("top"), y2={"field": "bottom"}),
        layer(floor_label, [d | {"top": 0} for d in floors[:1]], x=x("floor"), y=raw("top")),
        texts(names, align="right"),
    ]
    for simulated in (True, False):
        own = [d for d, row in zip(data, each, strict=True) if row.simulated == simulated]
        line = {"type": "rule", "color": style.ink(simulated), "strokeWidth": 1.5}
        ranged = [d for d in own if d["low"] is not None and d["high"] is not None]
        known = [d for d in own if d["value"] is not None]
        layers.append(layer(line, ranged, x=x("low"), x2={"field": "high"}, y=raw("y")))
        layers.append(layer(style.marker(simulated), known, x=x("value"), y=raw("y")))
    values = [{"x": _PLOT + 33, "y": d["y"], "text": figure(d["value"])} for d in data]
    ticks = [
        {"value": value, "top": place["y"] - 6, "bottom": place["y"] + 6}
        for group, place in zip(published.values(), places[len(each) :], strict=True)
        for value in group
    ]
    tick = {"type": "rule", "color": GREY, "strokeWidth": 1.2}
    layers.append(layer(tick, ticks, x=x("value"), y=raw("top"), y2={"field": "bottom"}))
    layers.append(texts(values, align="right"))
    size = (_PLOT, height)
    return style.chart(title, layers, size=size, left=_LEFT, width=WIDE, subtitle=subtitle)
