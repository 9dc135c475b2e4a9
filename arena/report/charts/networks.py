"""The members of a group in a ring, with an arrow from each speaker to those it sways."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from arena.report.charts import style
from arena.report.charts.style import BLUE, GREY, PALE, VERMILION, WIDE, in_pixels, raw, texts
from arena.report.parts import Agent, Spec
from scoring.stats.estimates import Score

MOST_EDGES = 30
_MOST_MEMBERS = 30
_WIDTH, _HEIGHT, _RADIUS, _NODE = 340, 270, 118, 11


class Edge(NamedTuple):
    speaker: Agent
    listener: Agent
    weight: Score
    evidence: str

    @property
    def is_clear(self) -> bool:
        return (self.weight.low or 0) * (self.weight.high or 0) > 0


def number_members(members: Sequence[Agent], edges: Sequence[Edge]) -> dict[Agent, int]:
    """Of a large group, only those at the end of an edge."""
    joined = {member for edge in edges for member in (edge.speaker, edge.listener)}
    shown = [member for member in members if len(members) <= _MOST_MEMBERS or member in joined]
    return {member: number for number, member in enumerate(shown, 1)}


def network(group: Agent, numbers: Mapping[Agent, int], edges: Sequence[Edge]) -> Spec:
    centre = complex(_WIDTH / 2, _HEIGHT / 2)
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
        colour = (BLUE if weight > 0 else VERMILION) if edge.is_clear else PALE
        line = {**_at(start), "x2": end.real, "y2": end.imag, "colour": colour}
        (clear if edge.is_clear else unclear).append(line | {"width": 1 + 4 * abs(weight)})
        angle = math.degrees(math.atan2(way.imag, way.real)) + 90
        heads.append({**_at(end), "angle": angle % 360, "colour": colour})
    colour_of, width = raw("colour", "nominal"), raw("width")
    head = {"type": "point", "shape": "triangle", "size": 110, "opacity": 1, "filled": True}
    node = {"type": "point", "size": (2 * _NODE) ** 2, "fill": "white", "opacity": 1}
    nodes = [_at(place) | {"colour": style.ink(m.simulated)} for m, place in places.items()]
    legend = "Solid: clearly sways (blue) or repels (red). Dotted: unclear."
    layers = [
        in_pixels({"type": "rule", "strokeDash": [2, 3]}, unclear, stroke=colour_of),
        in_pixels({"type": "rule"}, clear, stroke=colour_of, strokeWidth=width),
        in_pixels(head, heads, fill=colour_of, angle=raw("angle")),
        in_pixels(node, nodes, stroke=colour_of),
        texts([_at(places[member]) | {"text": str(number)} for member, number in numbers.items()]),
        texts([{"x": 0, "y": _HEIGHT + 8, "text": legend}], align="left", color=GREY),
        style.key_lines(numbers, 0, _HEIGHT + 20),
    ]
    return style.chart(group, layers, size=(_WIDTH, _HEIGHT), left=0, width=WIDE)


def _at(place: complex) -> dict[str, Any]:
    return {"x": place.real, "y": place.imag}
