"""Vega-Lite specs for a report's panels: rows of scores, curves and flows.

Text from users and models enters a spec only as a value in its data or as a title. It is never a
field's name, a scale's domain or part of an expression.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from arena.formatting import figure
from arena.report import chart_style as style
from arena.report.chart_style import GREY, LINE, Look, in_pixels, layer, raw, texts
from arena.report.parts import NamedAgent, Spec
from arena.results.summary import BLIND
from scoring.figures import MISSING, RIGHT, STATES, WRONG, Flow, Point
from scoring.stats.estimates import Score
from tasks.parts.figures import Curve, Span

_BLIND_LOOK = Look(style.ORANGE, None, (3, 2))
_VALUES_WIDTH = 50
_MOST_TICKS = 8
_COLOURS = {RIGHT: style.BLUE, WRONG: style.VERMILION, MISSING: style.PALE}
_FLOW_LEFT, _FLOW_HEIGHT = 44, 200
_BAR, _GAP = 10, 22


class ScoreRow(NamedTuple):
    label: str | NamedAgent
    """Rows that follow each other with the same label share it."""
    score: Score
    look: Look
    heading: str = ""
    """It stands above the first of the rows that have it."""
    more: str = ""
    """More of its label, which starts a new line."""


def interval_chart(
    title: str | NamedAgent,
    each: Sequence[ScoreRow],
    width: int,
    *,
    span: Span,
    axis: str | None = None,
    subtitle: str = "",
    key: Mapping[NamedAgent, Look] | None = None,
) -> Spec:
    """A row for each score, with its value, its interval and any floor that it has."""
    most = int(0.38 * width / style.CELL)
    names, headings, dividers = [], [], []
    data: list[dict[str, Any]] = []
    height, left, above = 0.0, 0.0, ""
    for (heading, label, more), group in groupby(each, attrgetter("heading", "label", "more")):
        if heading and heading != above:
            words = style.wrapped(heading, most - 2)
            headings.append({"x": -6, "y": height + 14, "text": "\n".join(words)})
            height += LINE * len(words) + 6
            left = max(left, 1.1 * style.text_width(words))
        rows, lines, above = list(group), style.wrapped(label, most), heading
        lines += style.wrapped(more, most) if more else []
        room = LINE * max(len(lines), len(rows)) + 12
        middle = height + room / 2
        names.append({"x": -6, "y": middle - LINE * (len(lines) - 1) / 2, "text": "\n".join(lines)})
        for at, row in enumerate(rows):
            y, reach = middle + LINE * (at - (len(rows) - 1) / 2), LINE / 2 if rows[1:] else 11
            scores = {name: getattr(row.score, name) for name in ("value", "low", "high", "floor")}
            data.append(row.look.fields | scores | {"y": y, "top": y - reach, "bottom": y + reach})
        dividers += [height] if key and height else []
        height, left = height + room, max(left, style.text_width(lines))
    left += 8
    across, shown = width - left - _VALUES_WIDTH, style.padded(span)

    def x(field: str) -> Spec:
        ticks = int(across / (42 if span[1] - span[0] >= 1 else 60))
        return style.scaled(field, shown, None, tickCount=min(ticks, 6), labelOverlap="greedy")

    floors = [d | _BLIND_LOOK.fields for d in data if d["floor"] is not None]
    zero = [{"zero": 0}] * (shown[0] <= 0 <= shown[1])
    lines_across = [{"x": -left, "x2": across + 38, "y": y} for y in dividers]
    values = [{"x": across + 38, "y": d["y"], "text": _brief(d["value"])} for d in data]
    # An axis would neither wrap its title nor keep it inside the panel.
    words = style.wrapped(axis, int((across + 70) / style.CELL)) if axis else []
    below = [{"x": across / 2, "y": height + 29, "text": "\n".join(words)}] * bool(words)
    entries: list[tuple[str | NamedAgent, Look]] = [
        *((agent, look._replace(dash=None)) for agent, look in (key or {}).items()),
        *[(BLIND, _BLIND_LOOK)] * bool(floors),
    ]
    layers = [
        in_pixels({"type": "rule", "color": style.GRID}, lines_across),
        layer({"type": "rule", "color": style.PALE}, zero, x=x("zero")),
        texts(headings, align="right", fontWeight="bold"),
        style.strokes("rule", floors, x=x("floor"), y=raw("top"), y2={"field": "bottom"}),
        style.bars(data, x=x("low"), x2={"field": "high"}, y=raw("y")),
        style.points([d for d in data if d["value"] is not None], x=x("value"), y=raw("y")),
        texts([*names, *values], align="right"),
        texts(below),
        *style.legend(entries, -left, height + 37 + LINE * len(words), width),
    ]
    size = (across, height)
    return style.chart(title, layers, size=size, left=left, width=width, subtitle=subtitle)


def _brief(value: float | None) -> str:
    return f"{value:,.0f}" if value and abs(value) >= 100 else figure(value)


def curve_chart(
    figure: Curve,
    title: str | NamedAgent,
    curves: Mapping[NamedAgent, Sequence[Point]],
    width: int,
    *,
    looks: Mapping[NamedAgent, Look],
    every: Sequence[Point],
    subtitle: str = "",
) -> Spec:
    """`every` has the points of all panels, which share their scales."""
    xs = sorted({point.x for point in every})
    x_span: Span = figure.x_span or (xs[0], xs[-1])
    y_span = figure.y_span or style.span_of(point.y for point in every)
    if figure.diagonal and not (figure.x_span or figure.y_span):
        ends = (abs(end or 0) for p in every for end in (p.x, p.y.value, p.y.low, p.y.high))
        reach = max(0.1, *ends)
        x_span = y_span = (-reach, reach)
    are_counts = len(xs) <= _MOST_TICKS and all(float(x).is_integer() for x in xs)
    ticks: dict[str, Any] = {"values": xs} if are_counts and not figure.diagonal else {}
    across, height = style.plot_width(width), 160 + width // 5
    x_shown, y_shown = style.padded(x_span, 0.08 if ticks else 0.04), style.padded(y_span)
    x = style.scaled("x", x_shown, figure.x_title, labelOverlap="greedy", **ticks)

    def y(field: str) -> Spec:
        return style.scaled(field, y_shown, figure.y_title, titlePadding=7)

    layers = []
    if figure.diagonal:
        ends_of_line = [{"x": end, "y": end} for end in x_span]
        slope = height / across * (x_shown[1] - x_shown[0]) / (y_shown[1] - y_shown[0])
        label = {"type": "text", "text": figure.diagonal, "color": GREY, "fontSize": 11}
        label |= {"align": "left", "angle": 360 - math.degrees(math.atan(slope)), "dx": 8, "dy": -7}
        layers += [
            layer(
                {"type": "line", "color": style.PALE, "strokeWidth": 1}, ends_of_line, x=x, y=y("y")
            ),
            layer(label, ends_of_line[:1], x=x, y=y("y")),
        ]
    # Counts are set side by side, so that no interval hides another. Other values cannot be.
    aside = 6 * (x_shown[1] - x_shown[0]) / across if ticks else 0
    data = [
        looks[agent].fields
        | {"x": p.x + aside * (at - (len(curves) - 1) / 2), "y": p.y.value}
        | {"low": p.y.low, "high": p.y.high}
        for at, (agent, points) in enumerate(curves.items())
        for p in points
    ]
    key = [(agent, looks[agent]) for agent in curves if agent != title]
    notes = [_sizes([p for points in curves.values() for p in points]), *_coinciding(curves)]
    layers += [
        style.bars(data, 0.45, x=x, y=y("low"), y2={"field": "high"}),
        style.strokes("line", data, x=x, y=y("y")),
        style.points(data, x=x, y=y("y")),
        *style.legend(
            [*key, *((note, None) for note in notes)],
            -style.AXIS_LEFT,
            height + style.BELOW_AXIS,
            width,
        ),
    ]
    return style.chart(
        title, layers, size=(across, height), left=style.AXIS_LEFT, width=width, subtitle=subtitle
    )


def _coinciding(curves: Mapping[NamedAgent, Sequence[Point]]) -> list[str]:
    """A curve that lies under another would seem to be missing."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for agent, points in curves.items():
        path = tuple(figure(value) for p in points for value in (p.x, p.y.value))
        alike.setdefault(path, []).append(agent.name)
    return [f"The same curve: {' and '.join(names)}" for names in alike.values() if names[1:]]


def _sizes(points: Sequence[Point]) -> str:
    sizes = [point.y.n for point in points]
    most = "" if min(sizes) == max(sizes) else f" to {max(sizes):,}"
    return f"n = {min(sizes):,}{most} per point"


def flow_chart(agent: NamedAgent, flows: Sequence[Flow], width: int) -> Spec:
    """A Sankey diagram of right and wrong answers from step to step."""
    steps = list(dict.fromkeys(step for flow in flows for step in (flow.step, flow.next_step)))
    sizes: Counter[tuple[str, str]] = Counter()
    for flow in flows:
        sizes[flow.next_step, flow.next_state] += flow.number
        if flow.step == steps[0]:
            sizes[flow.step, flow.state] += flow.number
    states = [state for state in STATES if any(sizes[step, state] for step in steps)]
    unit = (_FLOW_HEIGHT - _GAP * len(states)) / (sizes.total() / len(steps))
    across = width - 2 * _FLOW_LEFT - 10
    x = {step: across * at / (len(steps) - 1) for at, step in enumerate(steps)}

    tops, bars, labels = {}, [], []
    for step in steps:
        top = 0.0
        for state in states:
            tops[step, state] = top = top + (_GAP if top else _GAP - 4)
            if size := sizes[step, state]:
                side = {"x": x[step] - _BAR / 2, "x2": x[step] + _BAR / 2}
                bottom = top + max(size * unit, 1)
                bars.append({**side, "y": top, "y2": bottom, "colour": _COLOURS[state]})
                # Away from the gap that most bands cross.
                outside = top - 8 if state == RIGHT else bottom + 9
                labels.append({"x": x[step], "y": outside, "text": f"{size:,} {state}"})
            top += size * unit

    leaving, arriving = dict(tops), dict(tops)
    kept: list[dict[str, Any]] = []
    moved: list[dict[str, Any]] = []
    counts = []
    for number, flow in enumerate(flows):
        source, target = (flow.step, flow.state), (flow.next_step, flow.next_state)
        ends = [(x[flow.step] + _BAR / 2, leaving[source])]
        ends.append((x[flow.next_step] - _BAR / 2, arriving[target]))
        depth = flow.number * unit
        leaving[source] += depth
        arriving[target] += depth
        (left, start), (right, end) = ends
        outline = [(0, start), (0.3, start), (0.7, end), (1, end)]
        (kept if flow.state == flow.next_state else moved).extend(
            {"x": left + (right - left) * part, "y": y, "y2": y + max(depth, 0.6)}
            | {"band": number, "colour": _COLOURS[flow.next_state]}
            for part, y in outline
        )
        if {flow.state, flow.next_state} == {RIGHT, WRONG}:
            # Beside a band that is too thin to hold it.
            aside = 0 if depth > 10 else -7 if flow.state == RIGHT else 8
            middle = start + depth / 2 + aside
            arrow = "↓" if flow.state == RIGHT else "↑"
            counts.append({"x": left + 3, "y": middle, "text": f"{arrow}{flow.number:,}"})

    colour, band = raw("colour", "nominal"), {"field": "band", "type": "nominal"}
    area = {"type": "area", "interpolate": "basis", "orient": "vertical"}
    names = [{"x": x[step], "y": _FLOW_HEIGHT + 26, "text": step} for step in steps]
    layers = [
        in_pixels(area | {"opacity": 0.14}, kept, fill=colour, detail=band),
        in_pixels(area | {"opacity": 0.45}, moved, fill=colour, detail=band),
        in_pixels({"type": "rect"}, bars, fill=colour),
        texts(labels),
        texts(names, color=style.GREY),
        texts(counts, align="left", fontWeight="bold", fontSize=11),
    ]
    return style.chart(agent, layers, size=(across, _FLOW_HEIGHT), left=_FLOW_LEFT, width=width)
