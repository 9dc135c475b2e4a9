"""One quantity against another, for one agent."""

from collections.abc import Sequence
from typing import Any

from arena.report.charts import style
from arena.report.charts.style import GREY, NARROW, layer, scaled
from arena.report.parts import Agent, Spec
from scoring.figures import Point
from tasks.parts.figures import Curve, Span

_LEFT, _WIDTH, _HEIGHT = 46, 208, 190
_MOST_TICKS = 8


def curve(
    figure: Curve, agent: Agent, subtitle: str, points: Sequence[Point], every: Sequence[Point]
) -> Spec:
    """`every` has the points of all the figure's panels, which share their scales."""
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
    x = scaled(
        "x", style.padded(x_span, 0.08 if "values" in ticks else 0.04), figure.x_title, **ticks
    )

    def y(field: str) -> Spec:
        return scaled(field, style.padded(y_span), figure.y_title, titlePadding=7)

    layers = []
    if figure.diagonal:
        ends_of_line = [{"x": end, "y": end} for end in x_span]
        dashed = {"type": "line", "color": style.PALE, "strokeDash": [4, 3], "strokeWidth": 1.2}
        label = {"type": "text", "text": figure.diagonal, "color": GREY, "fontSize": 10}
        label |= {"align": "left", "angle": 317.6, "dx": 8, "dy": -7}
        layers += [
            layer(dashed, ends_of_line, x=x, y=y("y")),
            layer(label, ends_of_line[:1], x=x, y=y("y")),
        ]
    data = [{"x": p.x, "y": p.y.value, "low": p.y.low, "high": p.y.high} for p in points]
    ranged = [each for each in data if each["low"] is not None and each["high"] is not None]
    line = {"color": style.ink(agent.simulated), "strokeWidth": 1.5}
    layers += [
        layer(
            {"type": "rule", **line, "opacity": 0.6}, ranged, x=x, y=y("low"), y2={"field": "high"}
        ),
        layer({"type": "line", **line}, data, x=x, y=y("y")),
        layer(style.marker(agent.simulated), data, x=x, y=y("y")),
    ]
    counted = ", ".join(filter(None, [subtitle, _sizes(points)]))
    size = (_WIDTH, _HEIGHT)
    return style.chart(agent, layers, size=size, left=_LEFT, width=NARROW, subtitle=counted)


def _sizes(points: Sequence[Point]) -> str:
    sizes = [point.y.n for point in points]
    most = "" if min(sizes) == max(sizes) else f" to {max(sizes):,}"
    return f"n = {min(sizes):,}{most} per point"
