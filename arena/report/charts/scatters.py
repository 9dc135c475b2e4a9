"""All agents on two metrics, among landmarks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from arena.report.charts import style
from arena.report.charts.style import CELL, LINE, ORANGE, WIDE, layer, scaled, texts
from arena.report.parts import Agent, Spec
from arena.results.summary import SIMULATED
from scoring.stats.estimates import Score
from tasks.parts.figures import Map

Place = tuple[float, float]
Box = tuple[float, float, float, float]

_LEFT, _SIDE = 46, 290
_MOST_NAMED, _LONGEST_NAMED = 6, 26
_SAME_SPOT = 4
_GAPS = (8, 16, 26)


def scatter(
    figure: Map, data: Mapping[Agent, tuple[Score, Score]], landmarks: Mapping[str, Place]
) -> Spec:
    spans = [
        style.padded(
            style.span_of([s[at] for s in data.values()], [p[at] for p in landmarks.values()], [1]),
            pad,
        )
        for at, pad in enumerate((0.07, 0.15))
    ]

    def in_plot(x: float | None, y: float | None) -> Place:
        across, up = (((v or 0) - a) / (b - a) for v, (a, b) in zip((x, y), spans, strict=True))
        return _SIDE * across, _SIDE * (1 - up)

    def x(field: str) -> Spec:
        return scaled(field, spans[0], figure.x_title)

    def y(field: str) -> Spec:
        return scaled(field, spans[1], figure.y_title)

    cross = {"type": "point", "shape": "M-1,-1L1,1M-1,1L1,-1", "size": 170, "opacity": 1}
    marks = [{"x": across, "y": up} for across, up in landmarks.values()]
    layers = [layer(cross | {"stroke": ORANGE}, marks, x=x("x"), y=y("y"))]
    for simulated in (True, False):
        own = [
            {
                "x": a.value,
                "left": a.low,
                "right": a.high,
                "y": b.value,
                "low": b.low,
                "high": b.high,
            }
            for agent, (a, b) in data.items()
            if agent.simulated == simulated
        ]
        line = {"type": "rule", "color": style.ink(simulated), "strokeWidth": 1.5}
        line["opacity"] = 0.6 if len(data) <= _MOST_NAMED else 0.25
        layers += [
            layer(line, own, x=x("left"), x2={"field": "right"}, y=y("y")),
            layer(line, own, x=x("x"), y=y("low"), y2={"field": "high"}),
            layer(style.marker(simulated), own, x=x("x"), y=y("y")),
        ]

    names = {agent: style.wrapped(agent, _LONGEST_NAMED) for agent in data}
    is_named = len(data) <= _MOST_NAMED and all(len(lines) == 1 for lines in names.values())
    numbers = {agent: number for number, agent in enumerate(data, 1)}
    agents = _by_spot(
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
    crosses = _by_spot([(in_plot(*place), name) for name, place in landmarks.items()])
    taken = [(a - 5, b - 5, a + 5, b + 5) for a, b in (*agents, *crosses)]
    if is_named:
        for a, b in data.values():
            taken.append((*in_plot(a.low, b.value), *in_plot(a.high, b.value)))
            taken.append((*in_plot(a.value, b.high), *in_plot(a.value, b.low)))
    threads, words = zip(
        _labels(agents, taken),
        _labels(crosses, taken, color=ORANGE, fontStyle="italic"),
        strict=True,
    )
    layers = [*threads, *layers, *words]
    below = _SIDE + 46
    if landmarks:
        told = {"x": 4 - _LEFT, "y": below, "text": "× the expected scores of a simulated agent"}  # noqa: RUF001
        layers.append(texts([told], align="left", color=ORANGE, fontStyle="italic"))
    if not is_named:
        layers.append(style.key_lines(numbers, 4 - _LEFT, below + LINE))
    return style.chart("", layers, size=(_SIDE, _SIDE), left=_LEFT, width=WIDE)


def _name_over_mark(name: str) -> list[str]:
    bare = name.removesuffix(f" {SIMULATED}")
    return [name] if bare == name else [bare, SIMULATED]


def _by_spot(labels: Sequence[tuple[Place, str]]) -> dict[Place, list[str]]:
    spots: dict[Place, list[str]] = {}
    for place, label in labels:
        near = next((spot for spot in spots if math.dist(spot, place) < _SAME_SPOT), place)
        spots.setdefault(near, []).append(label)
    return spots


def _labels(
    labels: Mapping[Place, Sequence[str]], taken: list[Box], **look: Any
) -> tuple[Spec, Spec]:
    """Each goes to the side of its spot where it covers least. A thread ties the two."""
    placed, threads = [], []
    for (x, y), lines in labels.items():
        width, height = CELL * max(map(cell_len, lines)), LINE * len(lines)
        boxes = [
            (left, top, left + width, top + height)
            for gap in _GAPS
            for top in (y - gap - height, y + gap, y - height / 2)
            for left in (x + gap, x - gap - width, min(max(x - width / 2, 0), _SIDE - width))
        ]
        left, top, right, bottom = best = min(boxes, key=lambda box: _cost(box, taken))
        taken.append(best)
        placed.append({"x": left + width / 2, "y": top + LINE / 2, "text": "\n".join(lines)})
        threads.append(
            {"x": x, "y": y, "x2": min(max(x, left), right), "y2": min(max(y, top), bottom)}
        )
    thread = {"type": "rule", "color": look.get("color", style.INK), "strokeWidth": 0.5}
    return style.in_pixels(thread, threads), texts(placed, **look)


def _cost(box: Box, taken: Sequence[Box]) -> float:
    def shared(other: Box) -> float:
        sides = (min(box[at + 2], other[at + 2]) - max(box[at], other[at]) + 3 for at in (0, 1))
        return math.prod(max(side, 0) for side in sides)

    outside = shared(box) - shared((0, -LINE, _SIDE + 4, _SIDE))
    return round(sum(map(shared, taken)) + 2 * outside)
