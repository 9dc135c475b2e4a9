"""All agents on two metrics, beside the expected scores of simulated ones."""

from collections.abc import Mapping
from itertools import cycle
from string import ascii_uppercase

from arena import formatting
from arena.report import chart_style as style
from arena.report.chart_style import AXIS_LEFT, GREY, Look
from arena.report.parts import NamedAgent, Spec
from arena.report.point_labels import Label, Place, by_spot, place_labels
from scoring.stats.estimates import Score
from tasks.parts.figures import Map

_CROSS = Look(GREY, "M-1,-1L1,1M-1,1L1,-1", None, is_hollow=True)
_MOST_NAMED, _LONGEST_NAMED = 6, 24


def map_chart(
    figure: Map,
    data: Mapping[NamedAgent, tuple[Score, Score]],
    landmarks: Mapping[str, Place],
    looks: Mapping[NamedAgent, Look],
    width: int,
) -> Spec:
    """Points have their agents' names where those are few and short, and numbers otherwise."""
    across, height = style.plot_width(width), 200 + width // 5
    spans = [
        style.padded(
            style.span_of([s[at] for s in data.values()], [p[at] for p in landmarks.values()]),
            pad,
        )
        for at, pad in enumerate((0.07, 0.15))
    ]

    def in_plot(x: float | None, y: float | None) -> Place:
        right, up = (((v or 0) - a) / (b - a) for v, (a, b) in zip((x, y), spans, strict=True))
        return across * right, height * (1 - up)

    def x(field: str) -> Spec:
        return style.scaled(field, spans[0], figure.x_title, labelOverlap="greedy")

    def y(field: str) -> Spec:
        return style.scaled(field, spans[1], figure.y_title, titlePadding=7)

    places = {agent: in_plot(a.value, b.value) for agent, (a, b) in data.items()}
    names = {agent: style.wrapped(agent.name, _LONGEST_NAMED) for agent in data}
    key: list[tuple[str | NamedAgent, Look | None]] = []
    bars = []
    is_named = len(data) <= _MOST_NAMED and not any(lines[1:] for lines in names.values())
    if is_named:
        labels = [Label(places[agent], names[agent], looks[agent].colour) for agent in data]
        key += [("Hollow points are simulated agents.", None)] * any(a.simulated for a in data)
        for a, b in data.values():
            if a.low is not None and b.low is not None:
                bars.append((*in_plot(a.low, b.value), *in_plot(a.high, b.value)))
                bars.append((*in_plot(a.value, b.high), *in_plot(a.value, b.low)))
    else:
        numbered = [Label(place, [str(n)]) for n, place in enumerate(places.values(), 1)]
        labels = [
            Label(spot, style.wrapped(", ".join(label.lines[0] for label in each), 18, 12))
            for spot, each in by_spot(numbered).items()
        ]
        for number, (agent, pair) in enumerate(data.items(), 1):
            at = ", ".join(formatting.figure(score.value) for score in pair)
            key.append(
                (f"{number}: {style.labelled(agent)} at {at}", looks[agent]._replace(dash=None))
            )
    crosses = []
    for letter, (name, place) in zip(cycle(ascii_uppercase), landmarks.items()):
        crosses.append(Label(in_plot(*place), [name if is_named else letter], GREY))
        key += [(f"{letter}: {name}, as expected", _CROSS)] * (not is_named)
    key += [("a simulated agent's expected scores", _CROSS)] * bool(crosses and is_named)

    marks = [looks[agent].fields | {"x": a.value, "y": b.value} for agent, (a, b) in data.items()]
    level, upright = (
        [
            m | {"low": s[at].low, "high": s[at].high}
            for m, s in zip(marks, data.values(), strict=True)
        ]
        for at in (0, 1)
    )
    marks += [_CROSS.fields | {"x": right, "y": up} for right, up in landmarks.values()]
    opacity = 0.5 if len(data) <= _MOST_NAMED else 0.25
    labels += crosses
    layers = [
        style.bars(level, opacity, x=x("low"), x2={"field": "high"}, y=y("y")),
        style.bars(upright, opacity, x=x("x"), y=y("low"), y2={"field": "high"}),
        style.points(marks, 75, x=x("x"), y=y("y")),
        *place_labels(labels, [label.at for label in labels], bars, (across, height)),
        *style.legend(key, -AXIS_LEFT, height + style.BELOW_AXIS, width),
    ]
    return style.chart("", layers, size=(across, height), left=AXIS_LEFT, width=width)
