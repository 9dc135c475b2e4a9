"""Vega-Lite specs for a report's panels.

Text from users and models enters a spec only as a value in its data or as a title. It is never a
field's name, a scale's domain or part of an expression.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len

from arena.formatting import figure
from arena.report import chart_style as style
from arena.report.chart_style import GREY, LINE, ORANGE, WIDE, in_pixels, layer, raw, texts
from arena.report.parts import NamedAgent, Spec
from arena.results.summary import SIMULATED
from scoring.figures import MISSING, RIGHT, STATES, WRONG, Flow, Point
from scoring.stats.estimates import Score
from tasks.parts.figures import Curve, Map, Span

_ROWS_LEFT, _ROWS_WIDTH = 136, 170
_LABEL_CELLS = 24
_CURVE_LEFT, _CURVE_WIDTH, _CURVE_HEIGHT = 46, 208, 190
_MOST_TICKS = 8
_COLOURS = {RIGHT: style.BLUE, WRONG: style.VERMILION, MISSING: style.PALE}
_FLOW_LEFT, _FLOW_WIDTH, _FLOW_HEIGHT = 40, 182, 190
_BAR, _GAP = 10, 22
MOST_EDGES = 30
_MOST_MEMBERS = 30
_RING_WIDTH, _RING_HEIGHT, _RADIUS, _NODE = 340, 270, 118, 11
Place = tuple[float, float]
Box = tuple[float, float, float, float]

SCATTER_LEFT, SIDE = 46, 290
_MOST_NAMED, _LONGEST_NAMED = 6, 26
_SAME_SPOT = 4
_GAPS = (8, 16, 26)


class ScoreRow(NamedTuple):
    label: str | NamedAgent
    score: Score
    simulated: bool
    heading: str = ""
    """It stands above the first of the rows that have it."""


def interval_chart(
    title: str | NamedAgent,
    each: Sequence[ScoreRow],
    *,
    span: Span,
    axis: str | None = None,
    subtitle: str = "",
    published: Mapping[str, Sequence[float]] | None = None,
) -> Spec:
    """A row for each score, with its value, interval and floor."""
    published = published or {}
    labels = [style.wrapped(row.label, _LABEL_CELLS) for row in each]
    labels += [[*style.wrapped(group, _LABEL_CELLS), "(not comparable)"] for group in published]
    places: list[dict[str, Any]] = []
    height, headings = 0.0, []
    for at, lines in enumerate(labels):
        heading = each[at].heading if at < len(each) else ""
        if heading and not (at and each[at - 1].heading == heading):
            words = style.wrapped(heading, _LABEL_CELLS - 2)
            headings.append({"x": -6, "y": height + 13, "text": "\n".join(words)})
            height += LINE * len(words) + 5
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
    zero = [{"zero": 0}] * (shown[0] <= 0 <= shown[1])
    layers = [
        layer({"type": "rule", "color": style.PALE}, zero, x=x("zero")),
        texts(headings, align="right", fontWeight="bold"),
        layer(dashed, floors, x=x("floor"), y=raw("top"), y2={"field": "bottom"}),
        layer(floor_label, [d | {"top": 0} for d in floors[:1]], x=x("floor"), y=raw("top")),
        texts(names, align="right"),
    ]
    for simulated in (True, False):
        own = [d for d, row in zip(data, each, strict=True) if row.simulated == simulated]
        line = {"type": "rule", "color": style.colour_for(simulated), "strokeWidth": 1.5}
        ranged = [d for d in own if d["low"] is not None and d["high"] is not None]
        known = [d for d in own if d["value"] is not None]
        layers.append(layer(line, ranged, x=x("low"), x2={"field": "high"}, y=raw("y")))
        layers.append(layer(style.marker(simulated), known, x=x("value"), y=raw("y")))
    values = [{"x": _ROWS_WIDTH + 33, "y": d["y"], "text": _brief(d["value"])} for d in data]
    ticks = [
        {"value": value, "top": place["y"] - 6, "bottom": place["y"] + 6}
        for group, place in zip(published.values(), places[len(each) :], strict=True)
        for value in group
    ]
    tick = {"type": "rule", "color": GREY, "strokeWidth": 1.2}
    layers.append(layer(tick, ticks, x=x("value"), y=raw("top"), y2={"field": "bottom"}))
    layers.append(texts(values, align="right"))
    size = (_ROWS_WIDTH, height)
    return style.chart(title, layers, size=size, left=_ROWS_LEFT, width=WIDE, subtitle=subtitle)


def _brief(value: float | None) -> str:
    return f"{value:,.0f}" if value and abs(value) >= 100 else figure(value)


def curve_chart(
    figure: Curve, agent: NamedAgent, subtitle: str, points: Sequence[Point], every: Sequence[Point]
) -> Spec:
    """One agent's curve. `every` has the points of all panels, which share their scales."""
    xs = sorted({point.x for point in every})
    x_span: Span = figure.x_span or (xs[0], xs[-1])
    y_span = figure.y_span or style.span_of(point.y for point in every)
    if figure.diagonal and not (figure.x_span or figure.y_span):
        ends = (abs(end or 0) for p in every for end in (p.x, p.y.value, p.y.low, p.y.high))
        reach = max(0.1, *ends)
        x_span = y_span = (-reach, reach)
    are_counts = len(xs) <= _MOST_TICKS and all(float(x).is_integer() for x in xs)
    ticks: dict[str, Any] = {"values": xs} if are_counts and not figure.diagonal else {}
    ticks |= {"tickCount": 3} if x_span[0] < 0 else {}
    x = style.scaled(
        "x",
        style.padded(x_span, 0.08 if "values" in ticks else 0.04),
        figure.x_title,
        **ticks,
    )

    def y(field: str) -> Spec:
        return style.scaled(field, style.padded(y_span), figure.y_title, titlePadding=7)

    layers = []
    if figure.diagonal:
        ends_of_line = [{"x": end, "y": end} for end in x_span]
        dashed = {
            "type": "line",
            "color": style.PALE,
            "strokeDash": [4, 3],
            "strokeWidth": 1.2,
        }
        label = {"type": "text", "text": figure.diagonal, "color": GREY, "fontSize": 10}
        label |= {"align": "left", "angle": 317.6, "dx": 8, "dy": -7}
        layers += [
            layer(dashed, ends_of_line, x=x, y=y("y")),
            layer(label, ends_of_line[:1], x=x, y=y("y")),
        ]
    data = [{"x": p.x, "y": p.y.value, "low": p.y.low, "high": p.y.high} for p in points]
    ranged = [each for each in data if each["low"] is not None and each["high"] is not None]
    line = {"color": style.colour_for(agent.simulated), "strokeWidth": 1.5}
    layers += [
        layer(
            {"type": "rule", **line, "opacity": 0.6}, ranged, x=x, y=y("low"), y2={"field": "high"}
        ),
        layer({"type": "line", **line}, data, x=x, y=y("y")),
        layer(style.marker(agent.simulated), data, x=x, y=y("y")),
    ]
    counted = ", ".join(filter(None, [subtitle, _sizes(points)]))
    size = (_CURVE_WIDTH, _CURVE_HEIGHT)
    return style.chart(
        agent, layers, size=size, left=_CURVE_LEFT, width=style.NARROW, subtitle=counted
    )


def _sizes(points: Sequence[Point]) -> str:
    sizes = [point.y.n for point in points]
    most = "" if min(sizes) == max(sizes) else f" to {max(sizes):,}"
    return f"n = {min(sizes):,}{most} per point"


def flow_chart(agent: NamedAgent, flows: Sequence[Flow]) -> Spec:
    """A Sankey diagram of right and wrong answers from step to step."""
    steps = list(dict.fromkeys(step for flow in flows for step in (flow.step, flow.next_step)))
    sizes: Counter[tuple[str, str]] = Counter()
    for flow in flows:
        sizes[flow.next_step, flow.next_state] += flow.number
        if flow.step == steps[0]:
            sizes[flow.step, flow.state] += flow.number
    states = [state for state in STATES if any(sizes[step, state] for step in steps)]
    unit = (_FLOW_HEIGHT - _GAP * len(states)) / (sizes.total() / len(steps))
    x = {step: _FLOW_WIDTH * at / (len(steps) - 1) for at, step in enumerate(steps)}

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
        texts(counts, align="left", fontWeight="bold", fontSize=10),
    ]
    plot = (_FLOW_WIDTH, _FLOW_HEIGHT)
    return style.chart(agent, layers, size=plot, left=_FLOW_LEFT, width=style.NARROW)


class InfluenceEdge(NamedTuple):
    speaker: NamedAgent
    listener: NamedAgent
    weight: Score
    evidence: str

    @property
    def is_clear(self) -> bool:
        return (self.weight.low or 0) * (self.weight.high or 0) > 0


def number_members(
    members: Sequence[NamedAgent], edges: Sequence[InfluenceEdge]
) -> dict[NamedAgent, int]:
    """Of a large group, only those at the end of an edge."""
    joined = {member for edge in edges for member in (edge.speaker, edge.listener)}
    shown = [member for member in members if len(members) <= _MOST_MEMBERS or member in joined]
    return {member: number for number, member in enumerate(shown, 1)}


def network_chart(
    group: NamedAgent, numbers: Mapping[NamedAgent, int], edges: Sequence[InfluenceEdge]
) -> Spec:
    """A group's members in a ring, with an arrow from each speaker to those it influences."""
    centre = complex(_RING_WIDTH / 2, _RING_HEIGHT / 2)
    turn = 2 * math.pi / len(numbers)
    places = {
        member: centre + _RADIUS * complex(math.sin(turn * (n - 1)), -math.cos(turn * (n - 1)))
        for member, n in numbers.items()
    }
    clear: list[dict[str, Any]] = []
    unclear: list[dict[str, Any]] = []
    heads = []
    for edge in reversed(edges):
        weight, start, end = edge.weight.value or 0, places[edge.speaker], places[edge.listener]
        way = (end - start) / abs(end - start)
        # Each keeps to its own side, so that two members' arrows do not cover each other.
        start, end = start + way * (_NODE + 2 + 5j), end - way * (_NODE + 9 - 5j)
        colour = (style.BLUE if weight > 0 else style.VERMILION) if edge.is_clear else style.PALE
        line = {**_at(start), "x2": end.real, "y2": end.imag, "colour": colour}
        (clear if edge.is_clear else unclear).append(line | {"width": 1 + 4 * abs(weight)})
        angle = math.degrees(math.atan2(way.imag, way.real)) + 90
        heads.append({**_at(end), "angle": angle % 360, "colour": colour})
    colour_of, width = raw("colour", "nominal"), raw("width")
    head = {"type": "point", "shape": "triangle", "size": 110, "opacity": 1, "filled": True}
    node = {"type": "point", "size": (2 * _NODE) ** 2, "fill": "white", "opacity": 1}
    nodes = [_at(place) | {"colour": style.colour_for(m.simulated)} for m, place in places.items()]
    legend = "Solid: clearly sways (blue) or repels (red). Dotted: unclear."
    layers = [
        in_pixels({"type": "rule", "strokeDash": [2, 3]}, unclear, stroke=colour_of),
        in_pixels({"type": "rule"}, clear, stroke=colour_of, strokeWidth=width),
        in_pixels(head, heads, fill=colour_of, angle=raw("angle")),
        in_pixels(node, nodes, stroke=colour_of),
        texts([_at(places[member]) | {"text": str(number)} for member, number in numbers.items()]),
        texts([{"x": 0, "y": _RING_HEIGHT + 8, "text": legend}], align="left", color=GREY),
        style.number_legend(numbers, 0, _RING_HEIGHT + 20),
    ]
    return style.chart(group, layers, size=(_RING_WIDTH, _RING_HEIGHT), left=0, width=WIDE)


def _at(place: complex) -> dict[str, Any]:
    return {"x": place.real, "y": place.imag}


def scatter_chart(
    figure: Map, data: Mapping[NamedAgent, tuple[Score, Score]], landmarks: Mapping[str, Place]
) -> Spec:
    """All agents on two metrics, beside the expected scores of simulated ones."""
    spans = [
        style.padded(
            style.span_of([s[at] for s in data.values()], [p[at] for p in landmarks.values()], [1]),
            pad,
        )
        for at, pad in enumerate((0.07, 0.15))
    ]

    def in_plot(x: float | None, y: float | None) -> Place:
        across, up = (((v or 0) - a) / (b - a) for v, (a, b) in zip((x, y), spans, strict=True))
        return SIDE * across, SIDE * (1 - up)

    def x(field: str) -> Spec:
        return style.scaled(field, spans[0], figure.x_title)

    def y(field: str) -> Spec:
        return style.scaled(field, spans[1], figure.y_title)

    cross = {"type": "point", "shape": "M-1,-1L1,1M-1,1L1,-1", "size": 170, "opacity": 1}
    marks = [{"x": across, "y": up} for across, up in landmarks.values()]
    layers = [layer(cross | {"stroke": ORANGE}, marks, x=x("x"), y=y("y"))]
    for simulated in (True, False):
        own = [
            {"x": a.value, "left": a.low, "right": a.high}
            | {"y": b.value, "low": b.low, "high": b.high}
            for agent, (a, b) in data.items()
            if agent.simulated == simulated
        ]
        line = {"type": "rule", "color": style.colour_for(simulated), "strokeWidth": 1.5}
        line["opacity"] = 0.6 if len(data) <= _MOST_NAMED else 0.25
        layers += [
            layer(line, own, x=x("left"), x2={"field": "right"}, y=y("y")),
            layer(line, own, x=x("x"), y=y("low"), y2={"field": "high"}),
            layer(style.marker(simulated), own, x=x("x"), y=y("y")),
        ]

    names = {agent: style.wrapped(agent, _LONGEST_NAMED) for agent in data}
    is_named = len(data) <= _MOST_NAMED and all(len(lines) == 1 for lines in names.values())
    numbers = {agent: number for number, agent in enumerate(data, 1)}
    agents = by_spot(
        [
            (in_plot(a.value, b.value), names[agent][0] if is_named else str(numbers[agent]))
            for agent, (a, b) in data.items()
        ]
    )
    if is_named:
        agents = {
            spot: [line for name in each for line in _name_over_mark(name)]
            for spot, each in agents.items()
        }
    else:
        agents = {spot: style.wrapped(", ".join(each), 18, 12) for spot, each in agents.items()}
    crosses = by_spot([(in_plot(*place), name) for name, place in landmarks.items()])
    taken = [(a - 5, b - 5, a + 5, b + 5) for a, b in (*agents, *crosses)]
    if is_named:
        for a, b in data.values():
            taken.append((*in_plot(a.low, b.value), *in_plot(a.high, b.value)))
            taken.append((*in_plot(a.value, b.high), *in_plot(a.value, b.low)))
    leaders, words = zip(
        place_labels(agents, taken),
        place_labels(crosses, taken, color=ORANGE, fontStyle="italic"),
        strict=True,
    )
    layers = [*leaders, *layers, *words]
    below = SIDE + 46
    if landmarks:
        told = {
            "x": 4 - SCATTER_LEFT,
            "y": below,
            "text": "\N{MULTIPLICATION SIGN} the expected scores of a simulated agent",
        }
        layers.append(texts([told], align="left", color=ORANGE, fontStyle="italic"))
    if not is_named:
        layers.append(style.number_legend(numbers, 4 - SCATTER_LEFT, below + LINE))
    return style.chart("", layers, size=(SIDE, SIDE), left=SCATTER_LEFT, width=WIDE)


def _name_over_mark(name: str) -> list[str]:
    bare = name.removesuffix(f" {SIMULATED}")
    return [name] if bare == name else [bare, SIMULATED]


def by_spot(labels: Sequence[tuple[Place, str]]) -> dict[Place, list[str]]:
    spots: dict[Place, list[str]] = {}
    for place, label in labels:
        near = next((spot for spot in spots if math.dist(spot, place) < _SAME_SPOT), place)
        spots.setdefault(near, []).append(label)
    return spots


def place_labels(
    labels: Mapping[Place, Sequence[str]], taken: list[Box], **look: Any
) -> tuple[Spec, Spec]:
    """Put each label where it covers least, with a leader line to its point."""
    placed, leaders = [], []
    for (x, y), lines in labels.items():
        width, height = style.CELL * max(map(cell_len, lines)), LINE * len(lines)
        boxes = [
            (left, top, left + width, top + height)
            for gap in _GAPS
            for top in (y - gap - height, y + gap, y - height / 2)
            for left in (x + gap, x - gap - width, min(max(x - width / 2, 0), SIDE - width))
        ]
        left, top, right, bottom = best = min(boxes, key=lambda box: _overlap(box, taken))
        taken.append(best)
        placed.append({"x": left + width / 2, "y": top + LINE / 2, "text": "\n".join(lines)})
        leaders.append(
            {"x": x, "y": y, "x2": min(max(x, left), right), "y2": min(max(y, top), bottom)}
        )
    leader = {"type": "rule", "color": look.get("color", style.BLACK), "strokeWidth": 0.5}
    return style.in_pixels(leader, leaders), texts(placed, **look)


def _overlap(box: Box, taken: Sequence[Box]) -> float:
    def shared(other: Box) -> float:
        sides = (min(box[at + 2], other[at + 2]) - max(box[at], other[at]) + 3 for at in (0, 1))
        return math.prod(max(side, 0) for side in sides)

    outside = shared(box) - shared((0, -LINE, SIDE + 4, SIDE))
    return round(sum(map(shared, taken)) + 2 * outside)
