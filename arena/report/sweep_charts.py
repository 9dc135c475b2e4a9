"""A sweep's own charts: outcome against cost, with the Pareto frontier, and an interaction."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

from rich.cells import cell_len

from arena.report import chart_style as style
from arena.report.chart_style import AXIS_LEFT, BLUE, GREY, SHAPES, Look, layer, raw, texts
from arena.report.parts import NamedAgent, Spec
from arena.report.point_labels import Label, Place, place_labels
from arena.results.episodes import xml_safe
from scoring.stats.estimates import Score
from tasks.parts.figures import Span

_HEIGHT = 260
_MOST_LABELS = 16
_LONGEST_LABEL, _ALL_LABELS = 24, 100
"""In characters. With more, the points get letters."""
_LOG_FROM = 20


class CostMark(NamedTuple):
    levels: Sequence[str]
    cost: float
    score: Score
    is_on_frontier: bool


def cost_chart(
    title: str | NamedAgent,
    marks: Sequence[CostMark],
    factors: Sequence[str],
    span: Span,
    width: int,
    *,
    x_title: str,
    y_title: str,
) -> Spec:
    """Of several factors, the first sets a point's shape, and the others its label."""
    across = style.plot_width(width)
    least, most = min(mark.cost for mark in marks), max(mark.cost for mark in marks)
    is_log = 0 < least < most / _LOG_FROM
    # Never so short that a trifle looks large.
    room = max(0.12 * (most - least), 0.05 * most) or 1
    x_span = (least / 1.5, most * 1.5) if is_log else (max(0, least - room), most + room)
    y_span = style.padded(span, 0.06)
    x = style.scaled("x", x_span, x_title, format=",~r", tickCount=4, labelOverlap="greedy")
    # Upright grid lines would pass for intervals.
    x["axis"] |= {"grid": False, "ticks": True, "domain": True}
    if is_log:
        powers = range(math.floor(math.log10(x_span[0])), math.ceil(math.log10(x_span[1])))
        ticks = [
            step * 10.0**power for power in powers for step in (1, 3)[: 1 + (most < 100 * least)]
        ]
        x["scale"]["type"] = "log"
        x["axis"] |= {"values": ticks, "title": f"{x_title}, log scale"}

    def y(field: str) -> Spec:
        return style.scaled(field, y_span, y_title, titlePadding=8)

    def in_plot(cost: float, value: float | None) -> Place:
        at, left, right = map(math.log if is_log else float, (cost, *x_span))
        up = ((value or 0) - y_span[0]) / (y_span[1] - y_span[0])
        return across * (at - left) / (right - left), _HEIGHT * (1 - up)

    def look(shape: str, is_best: bool = False) -> Look:
        return Look(BLUE if is_best else GREY, shape, None, is_hollow=not is_best)

    first = list(dict.fromkeys(mark.levels[0] for mark in marks))
    has_shapes = len(factors) > 1 and len(first) <= len(SHAPES)
    shapes = dict(zip(first, SHAPES, strict=False)) if has_shapes else {}
    marks = sorted(marks, key=lambda mark: mark.cost)
    data = [
        {"x": m.cost, "y": m.score.value, "low": m.score.low, "high": m.score.high}
        | look(shapes.get(m.levels[0], SHAPES[0]), m.is_on_frontier).fields
        for m in marks
    ]
    best = [each for each, mark in zip(data, marks, strict=True) if mark.is_on_frontier]

    named = marks if len(marks) <= _MOST_LABELS else [m for m in marks if m.is_on_frontier]
    spots = [
        (
            in_plot(m.cost, m.score.value),
            ", ".join(map("{}={}".format, factors[has_shapes:], m.levels[has_shapes:])),
        )
        for m in named
    ]
    spots, letters = _lettered(spots[:_MOST_LABELS])
    bars = [
        (*in_plot(mark.cost, mark.score.high), *in_plot(mark.cost, mark.score.low))
        for mark in (marks if len(marks) <= _MOST_LABELS else ())
        if mark.score.low is not None and mark.score.high is not None
    ]
    places = [in_plot(mark.cost, mark.score.value) for mark in marks]
    steps = [at for at, mark in zip(places, marks, strict=True) if mark.is_on_frontier]
    for (a, b), (c, d) in pairwise(steps):
        bars += [(a, b, c, b), (c, min(b, d), c, max(b, d))]
    labels = [Label(at, [text]) for at, text in dict.fromkeys(spots)]

    frontier = {"type": "line", "interpolate": "step-after", "color": BLUE, "strokeWidth": 1.5}
    key: list[tuple[str, Look | None]] = [
        *((f"{factors[0]}={level}", look(shape)) for level, shape in shapes.items()),
        *((text, None) for text in ["Filled: the Pareto frontier."] * bool(best) + letters),
    ]
    layers = [
        style.bars(data, 0.4, x=x, y=y("low"), y2={"field": "high"}),
        layer(frontier, best, x=x, y=y("y")),
        style.points(data, x=x, y=y("y")),
        *place_labels(labels, places, bars, (across, _HEIGHT)),
        *style.legend(key, -AXIS_LEFT, _HEIGHT + style.BELOW_AXIS, width),
    ]
    return style.chart(title, layers, size=(across, _HEIGHT), left=AXIS_LEFT, width=width)


def interaction_chart(
    agent: NamedAgent,
    levels: Sequence[str],
    lines: Mapping[str, Sequence[Score]],
    span: Span,
    width: int,
    *,
    factors: tuple[str, str],
    y_title: str,
) -> Spec:
    """The first factor's `levels` run across, and each level of the second has a line."""
    across, looks = style.plot_width(width), dict(zip(lines, style.series(), strict=False))
    room = across / len(levels)
    # Side by side, so that no interval hides another.
    aside = min(8, room / 2 / len(lines))
    data = [
        {"x": room * (at + 0.5) + aside * (number - (len(lines) - 1) / 2), "y": s.value}
        | {"low": s.low, "high": s.high, "line": number}
        | looks[name].fields
        for number, (name, scores) in enumerate(lines.items())
        for at, s in enumerate(scores)
        if s.value is not None
    ]

    def y(field: str) -> Spec:
        return style.scaled(field, style.padded(span, 0.06), y_title, titlePadding=8)

    cells = max(3, int(room / style.CELL) - 1)
    below = [
        {
            "x": room * (at + 0.5),
            "y": _HEIGHT + 10,
            "text": "\n".join(style.wrapped(level, cells, 2)),
        }
        for at, level in enumerate(levels)
    ]
    below.append({"x": across / 2, "y": _HEIGHT + 38, "text": xml_safe(factors[0])})
    key = [(f"{factors[1]}={level}", look) for level, look in looks.items()]
    x = raw("x")
    layers = [
        style.bars(data, 0.45, x=x, y=y("low"), y2={"field": "high"}),
        style.strokes("line", data, x=x, y=y("y"), detail={"field": "line", "type": "nominal"}),
        style.points(data, x=x, y=y("y")),
        texts(below),
        *style.legend(key, -AXIS_LEFT, _HEIGHT + 58, width),
    ]
    return style.chart(agent, layers, size=(across, _HEIGHT), left=AXIS_LEFT, width=width)


def _lettered(labels: list[tuple[Place, str]]) -> tuple[list[tuple[Place, str]], list[str]]:
    """Labels that would crowd the plot give way to letters, with lines that say what they mean."""
    sizes = [cell_len(name) for _, name in labels]
    if sum(sizes) <= _ALL_LABELS and max(sizes, default=0) <= _LONGEST_LABEL:
        return [(at, xml_safe(name)) for at, name in labels], []
    letters = dict(zip(dict.fromkeys(name for _, name in labels), ascii_uppercase, strict=False))
    key = [f"{letter}: {name}" for name, letter in letters.items()]
    return [(at, letters[name]) for at, name in labels], key
