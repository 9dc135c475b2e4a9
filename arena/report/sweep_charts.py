"""A sweep's own charts: outcome against cost, with the Pareto frontier, and an interaction."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, pairwise
from string import ascii_uppercase
from typing import Any, NamedTuple

from rich.cells import cell_len

from arena.report import chart_style as style
from arena.report.chart_style import BLACK, BLUE, GREY, LINE, layer, raw, texts
from arena.report.charts import SCATTER_LEFT, SIDE, Place, by_spot, place_labels
from arena.report.parts import NamedAgent, Spec
from arena.results.episodes import xml_safe
from scoring.stats.estimates import Score
from tasks.parts.figures import Span

_SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")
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
    *,
    x_title: str,
    y_title: str,
) -> Spec:
    """Of several factors, the first sets a point's shape, and the others its label."""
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
        return SIDE * (at - left) / (right - left), SIDE * (1 - up)

    first = list(dict.fromkeys(mark.levels[0] for mark in marks))
    has_shapes = len(factors) > 1 and len(first) <= len(_SHAPES)
    shapes = dict(zip(first, _SHAPES, strict=False)) if has_shapes else {}
    marks = sorted(marks, key=lambda mark: mark.cost)
    data = [
        {"x": m.cost, "y": m.score.value, "low": m.score.low, "high": m.score.high}
        | {"shape": shapes.get(m.levels[0], _SHAPES[0]), "best": m.is_on_frontier}
        for m in marks
    ]
    best, rest = ([each for each in data if each["best"] == side] for side in (True, False))
    ranged = [each for each in data if each["low"] is not None and each["high"] is not None]

    named = marks if len(marks) <= _MOST_LABELS else [m for m in marks if m.is_on_frontier]
    spots = [
        (
            in_plot(m.cost, m.score.value),
            ", ".join(map("{}={}".format, factors[has_shapes:], m.levels[has_shapes:])),
        )
        for m in named
    ]
    spots, letters = _lettered(spots[:_MOST_LABELS])
    lines = {at: list(dict.fromkeys(each)) for at, each in by_spot(spots).items()}
    places = [in_plot(mark.cost, mark.score.value) for mark in marks]
    taken = [(a - 5, b - 5, a + 5, b + 5) for a, b in places]
    for mark in marks if len(marks) <= _MOST_LABELS else ():
        taken.append((*in_plot(mark.cost, mark.score.high), *in_plot(mark.cost, mark.score.low)))
    steps = [at for at, mark in zip(places, marks, strict=True) if mark.is_on_frontier]
    for (a, b), (c, d) in pairwise(steps):
        taken += [(a, b, c, b), (c, min(b, d), c, max(b, d))]
    leaders, words = place_labels(lines, taken)

    point = {"type": "point", "size": 60, "opacity": 1, "strokeWidth": 1.3}
    hollow, shape = point | {"stroke": BLACK}, raw("shape", "nominal")
    frontier = {"type": "line", "interpolate": "step-after", "color": BLUE, "strokeWidth": 1.5}
    bar = {"type": "rule", "color": style.PALE, "strokeWidth": 1}
    key = ["Filled: the Pareto frontier."] * bool(best)
    legend, names, top = _legend(factors[0], shapes)
    told = [line for text in (*key, *letters) for line in style.wrapped(text, 60, 3)]
    names.append({"x": 4 - SCATTER_LEFT, "y": top, "text": "\n".join(told)})
    layers = [
        layer(bar, ranged, x=x, y=y("low"), y2={"field": "high"}),
        layer(frontier, best, x=x, y=y("y")),
        leaders,
        # The outlines come after all the fills, so that no point hides another.
        layer(point | {"fill": "white", "stroke": "white"}, rest, x=x, y=y("y"), shape=shape),
        layer(hollow, rest, x=x, y=y("y"), shape=shape),
        layer(point | {"fill": BLUE, "stroke": BLUE}, best, x=x, y=y("y"), shape=shape),
        words,
        style.in_pixels(hollow, legend, shape=shape),
        texts(names, align="left", color=GREY),
    ]
    return style.chart(title, layers, size=(SIDE, SIDE), left=SCATTER_LEFT, width=style.WIDE)


def interaction_chart(
    agent: NamedAgent,
    levels: Sequence[str],
    lines: Mapping[str, Sequence[Score]],
    span: Span,
    *,
    factors: tuple[str, str],
    y_title: str,
) -> Spec:
    """The first factor's `levels` run across, and each level of the second has a line."""
    room, shapes = SIDE / len(levels), dict(zip(lines, cycle(_SHAPES)))
    # Side by side, so that no interval hides another.
    aside = min(8, room / 2 / len(lines))
    data = [
        {"x": room * (at + 0.5) + aside * (number - (len(lines) - 1) / 2), "y": s.value}
        | {"low": s.low, "high": s.high, "line": number, "shape": shapes[name]}
        for number, (name, scores) in enumerate(lines.items())
        for at, s in enumerate(scores)
        if s.value is not None
    ]

    def y(field: str) -> Spec:
        return style.scaled(field, style.padded(span, 0.06), y_title, titlePadding=8)

    cells = max(3, int(room / style.CELL) - 1)
    below = [
        {"x": room * (at + 0.5), "y": SIDE + 10, "text": "\n".join(style.wrapped(level, cells, 2))}
        for at, level in enumerate(levels)
    ]
    below.append({"x": SIDE / 2, "y": SIDE + 35, "text": xml_safe(factors[0])})
    legend, names, _ = _legend(factors[1], shapes)
    x, shape = raw("x"), raw("shape", "nominal")
    point = {"type": "point", "size": 60, "opacity": 1, "fill": BLUE, "stroke": BLUE}
    line = {"type": "line", "color": BLUE, "strokeWidth": 1.5}
    layers = [
        layer({"type": "rule", "color": style.PALE}, data, x=x, y=y("low"), y2={"field": "high"}),
        layer(line, data, x=x, y=y("y"), detail={"field": "line", "type": "nominal"}),
        layer(point, data, x=x, y=y("y"), shape=shape),
        texts(below),
        style.in_pixels(point, legend, shape=shape),
        texts(names, align="left", color=GREY),
    ]
    return style.chart(agent, layers, size=(SIDE, SIDE), left=SCATTER_LEFT, width=style.WIDE)


def _lettered(labels: list[tuple[Place, str]]) -> tuple[list[tuple[Place, str]], list[str]]:
    """Labels that would crowd the plot give way to letters, with lines that say what they mean."""
    sizes = [cell_len(name) for _, name in labels]
    if sum(sizes) <= _ALL_LABELS and max(sizes, default=0) <= _LONGEST_LABEL:
        return [(at, xml_safe(name)) for at, name in labels], []
    letters = dict(zip(dict.fromkeys(name for _, name in labels), ascii_uppercase, strict=False))
    key = [f"{letter}: {name}" for name, letter in letters.items()]
    return [(at, letters[name]) for at, name in labels], key


def _legend(
    factor: str, shapes: dict[str, str]
) -> tuple[list[dict[str, Any]], list[dict[str, Any]], float]:
    """Its points, its words, and where the next line goes."""
    points, names = [], []
    start, top = 4.0 - SCATTER_LEFT, SIDE + 50.0
    left = start
    for name, shape in [(f"{factor}:", ""), *shapes.items()] if shapes else ():
        lines, indent = style.wrapped(name, 50, 2), 14 * bool(shape)
        width = indent + style.CELL * max(map(cell_len, lines)) + 10
        if left > start and (left + width > SIDE or lines[1:]):
            left, top = start, top + LINE + 3
        points += [{"x": left + 5, "y": top, "shape": shape}] * bool(shape)
        names.append({"x": left + indent, "y": top, "text": "\n".join(lines)})
        left, top = (SIDE if lines[1:] else left + width), top + LINE * len(lines[1:])
    return points, names, top + (LINE + 3) * bool(shapes)
