"""Place labels in a scatter plot so that each clearly belongs to one point."""

import cmath
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from arena.report import chart_style as style
from arena.report.chart_style import LINE
from arena.report.parts import Spec

Place = tuple[float, float]
Box = tuple[float, float, float, float]

_SAME_SPOT = 5
_POINT = 6
"""About the radius of a point."""
_GAPS = (9, 18, 30, 46, 68)
# Slanting, since a level or upright leader would pass for an interval.
_WAYS = [cmath.rect(1, -math.radians(a + turn)) for a in (45, 20, 70) for turn in (0, 90, 270, 180)]
_CLEAR = 28
"""A label this far from another's point no longer seems to be its label."""


class Label(NamedTuple):
    at: Place
    lines: Sequence[str]
    colour: str = style.BLACK


def by_spot(labels: Sequence[Label]) -> dict[Place, list[Label]]:
    """Points too close to tell apart are one spot."""
    spots: dict[Place, list[Label]] = {}
    for label in labels:
        near = next((spot for spot in spots if math.dist(spot, label.at) < _SAME_SPOT), label.at)
        spots.setdefault(near, []).append(label)
    return spots


def place_labels(
    labels: Sequence[Label], points: Sequence[Place], bars: Sequence[Box], size: Place
) -> list[Spec]:
    """Each spot's labels as one block, with a leader line. `bars` are lines better left clear."""
    spots = by_spot(labels)
    taken: list[Box] = []
    words, leaders = [], []
    plot: Box = (2, -LINE, size[0] + 6, size[1])
    # Crowded spots have the fewest good places, so they choose first.
    for spot in sorted(spots, key=lambda spot: -sum(math.dist(spot, p) < 40 for p in points)):
        lines = [*dict.fromkeys((x, label.colour) for label in spots[spot] for x in label.lines)]
        extent = style.text_width(line for line, _ in lines), LINE * len(lines)
        others = [p for p in points if _SAME_SPOT <= math.dist(p, spot) < _GAPS[-1] + sum(extent)]
        best, least = plot, math.inf
        for box in _boxes_around(spot, extent, plot):
            if (gap := _distance(spot, box)) < least:
                cost = gap + _confusion(spot, box, others, taken)
                if cost < least and (cost := cost + sum(_shared(box, b) for b in bars) / 4) < least:
                    best, least = box, cost
        end = _nearest(spot, best)
        taken += [best, *((x, y, x, y) for x, y in _along(spot, end))]
        # Text is narrower than its box, so it keeps to the side that faces its point.
        left, top, right, _ = best
        align = "left" if spot[0] <= left else "right" if spot[0] >= right else "center"
        for at, (line, colour) in enumerate(lines):
            half = style.text_width([line]) / 2
            middle = min(max(spot[0], left + half), right - half)
            x = {"left": left + 2, "right": right - 2, "center": middle}[align]
            y = top + LINE * (at + 0.5)
            words.append({"x": x, "y": y, "text": line, "colour": colour, "align": align})
        colours = {colour for _, colour in lines}
        colour = colours.pop() if len(colours) == 1 else style.BLACK
        leaders.append({"x": spot[0], "y": spot[1], "x2": end[0], "y2": end[1], "colour": colour})
    colour_of = style.raw("colour", "nominal")
    text = {"type": "text", "baseline": "middle", "align": {"expr": "datum.align"}}
    return [
        style.in_pixels({"type": "rule", "strokeWidth": 0.7}, leaders, stroke=colour_of),
        style.in_pixels(text, words, fill=colour_of),
    ]


def _boxes_around(spot: Place, extent: Place, plot: Box) -> Iterator[Box]:
    width, height = extent
    for gap in _GAPS:
        for way in _WAYS:
            left = spot[0] + gap * way.real - width * (way.real < 0)
            top = spot[1] + gap * way.imag - height * (way.imag < 0)
            left = max(min(left, plot[2] - width), plot[0])
            top = max(min(top, plot[3] - height), plot[1])
            yield left, top, left + width, top + height


def _confusion(spot: Place, box: Box, others: Sequence[Place], taken: Sequence[Box]) -> float:
    """How much a label covers, stands by other points, or has its leader run through things."""
    end = _nearest(spot, box)
    gap, leader = math.dist(spot, end), _along(spot, end)
    cost = 200 * max(0, _POINT + 2 - gap) + 5 * sum(_shared(box, other) for other in taken)
    left, top, right, bottom = box
    # A reader takes each line by itself, and the outer ones stray furthest.
    lines = {(left, top, right, top + LINE), (left, bottom - LINE, right, bottom)}
    rooms = {line: min(_distance(spot, line) + 6, _CLEAR) for line in lines}
    for other in others:
        cost += 12 * max(max(0, room - _distance(other, line)) for line, room in rooms.items())
        cost += 1000 * (_distance(other, box) < _POINT)
        cost += 400 * any(math.dist(other, step) < _POINT for step in leader)
    return cost + 150 * sum(any(_shared((*s, *s), other) for other in taken) for s in leader)


def _along(start: Place, end: Place) -> list[Place]:
    """Places on a leader, outside its own point."""
    length = math.dist(start, end)
    shares = (step / length for step in range(_POINT + 2, int(length), 5))
    return [
        (start[0] + (end[0] - start[0]) * s, start[1] + (end[1] - start[1]) * s) for s in shares
    ]


def _nearest(point: Place, box: Box) -> Place:
    return min(max(point[0], box[0]), box[2]), min(max(point[1], box[1]), box[3])


def _distance(point: Place, box: Box) -> float:
    return math.dist(point, _nearest(point, box))


def _shared(one: Box, other: Box) -> float:
    """The area that they share, with a margin."""
    if one[0] > other[2] + 3 or other[0] > one[2] + 3:
        return 0
    across = min(one[2], other[2]) - max(one[0], other[0]) + 3
    return across * max(0, min(one[3], other[3]) - max(one[1], other[1]) + 3)
