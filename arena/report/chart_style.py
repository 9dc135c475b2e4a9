"""What all charts share: colours, text that fits, layers and legends."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from rich.cells import cell_len, chop_cells

from arena.report.parts import NamedAgent, Spec
from arena.results.episodes import xml_safe
from arena.results.summary import shown_name
from scoring.stats.estimates import Score
from tasks.parts.figures import Span

# After Okabe and Ito's, which colour-blind readers can tell apart. Shape or a label says the same.
BLUE, VERMILION, GREEN, PURPLE, ORANGE = "#0072b2", "#d55e00", "#008a64", "#b85c91", "#a56a00"
BLACK, GREY, PALE, GRID, WHITE = "#1c2128", "#666e78", "#b4bac2", "#e8ebee", "white"
_IN_THE_DARK = {
    BLUE: "#56b4e9",
    VERMILION: "#f58b45",
    GREEN: "#2fc79b",
    PURPLE: "#e39ac3",
    ORANGE: "#e6c04a",
    BLACK: "var(--ink)",
    GREY: "var(--faint)",
    PALE: "#626c79",
    GRID: "#2a3039",
    WHITE: "var(--paper)",
}
THEME = "".join(
    f'.panel [{part}="{light}"] {{ {part}: light-dark({light}, {dark}); }}\n'
    for light, dark in _IN_THE_DARK.items()
    for part in ("fill", "stroke")
)
"""CSS that recolours the charts in a page. The SVG itself stays light, as its file must."""

SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")
_COLOURS = (BLUE, VERMILION, GREEN, PURPLE)
_DASHES = ((1, 0), (6, 3), (2, 2), (8, 3, 2, 3))
FEW = len(_COLOURS)
"""So many agents share a panel."""

NARROW, WIDE = 350, 560
"""The widths of panels, in pixels: for a phone or a third of the page, and for half of it."""
AXIS_LEFT = 48
"""The room for a vertical axis."""
BELOW_AXIS = 52
"""From the foot of a plot to its legend."""
LINE = 14
"""The height of a line of labels."""
CELL = 6.2
"""About the width of a label's character."""

_FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
_CONFIG = {
    "font": _FONT,
    "aria": False,
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12,
        "labelColor": BLACK,
        "labelFlush": False,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": BLACK,
        "gridColor": GRID,
        "domain": False,
        "ticks": False,
        "labelPadding": 5,
        "tickCount": 5,
        "format": "~r",
    },
    "title": {
        "anchor": "start",
        "frame": "bounds",
        "fontSize": 13,
        "color": BLACK,
        "subtitleFontSize": 12,
        "subtitleColor": GREY,
    },
    "text": {"fontSize": 12, "color": BLACK, "lineBreak": "\n", "lineHeight": LINE},
}
_AFTER_A_BREAK = re.compile(r"(?<=[ /:@_-])")


class Look(NamedTuple):
    """How one series is drawn."""

    colour: str
    shape: str | None = SHAPES[0]
    dash: Sequence[int] | None = _DASHES[0]
    is_hollow: bool = False

    @property
    def fields(self) -> dict[str, Any]:
        """What `points` and `strokes` read from each value."""
        return {**self._asdict(), "fill": 0 if self.is_hollow else 0.6}


def series() -> Iterable[Look]:
    return map(Look, cycle(_COLOURS), cycle(SHAPES), cycle(_DASHES))


def looks_of(agents: Sequence[NamedAgent]) -> dict[NamedAgent, Look]:
    """A look of its own for each of a few. Simulated agents are hollow."""
    if len(agents) > FEW:
        return {agent: plain_look(agent) for agent in agents}
    return {a: x._replace(is_hollow=a.simulated) for a, x in zip(agents, series(), strict=False)}


def plain_look(agent: NamedAgent) -> Look:
    return Look(GREY, "diamond", is_hollow=True) if agent.simulated else Look(BLUE)


def labelled(agent: NamedAgent) -> str:
    return shown_name(agent.name, agent.simulated)


def wrapped(text: str | NamedAgent, cells: int, most: int = 4) -> list[str]:
    """At most `most` lines. Long names tend to differ at their ends, so the middle is cut."""
    whole = xml_safe(labelled(text) if isinstance(text, NamedAgent) else text)
    lines = [""]
    for word in _AFTER_A_BREAK.split(whole):
        for piece in chop_cells(word, cells):
            if cell_len((lines[-1] + piece).rstrip()) > cells:
                lines.append("")
            lines[-1] += piece
    lines = [line.strip() for line in lines]
    return lines if len(lines) <= most else [f"{lines[0]}…", *lines[1 - most :]]


def text_width(lines: Iterable[str]) -> float:
    return CELL * max(map(cell_len, lines))


def plot_width(width: int) -> int:
    """Of a plot with a vertical axis."""
    return width - AXIS_LEFT - 16


def span_of(scores: Iterable[Score], *more: Iterable[float]) -> Span:
    """An axis range with 0, and 1 unless all is small. Never so narrow that noise looks large."""
    ends = [x for s in scores for x in (s.value, s.low, s.high, s.floor) if x is not None]
    ends += [x for values in more for x in values]
    low, high = min([0, *ends]), max([0, *ends])
    return low, max(high, 1) if high > 0.5 or low == high else max(high, 0.1)


def layer(mark: Mapping[str, Any], values: Iterable[Mapping[str, Any]], **encoding: Any) -> Spec:
    return {"mark": mark, "data": {"values": list(values)}, "encoding": encoding}


def scaled(field: str, span: Span, title: str | None = None, **axis: Any) -> Spec:
    scale = {"domain": list(span), "nice": False, "zero": False}
    return {
        "field": field,
        "type": "quantitative",
        "scale": scale,
        "axis": {"title": title, **axis},
    }


def padded(span: Span, share: float = 0.04) -> Span:
    room = share * (span[1] - span[0]) or 0.5
    return span[0] - room, span[1] + room


def raw(field: str, kind: str = "quantitative") -> Spec:
    """A value that is taken as it is, such as a place in pixels."""
    return {"field": field, "type": kind, "scale": None}


def in_pixels(mark: Mapping[str, Any], values: Iterable[Mapping[str, Any]], **more: Any) -> Spec:
    """Each value has an `x` and a `y`, and perhaps an `x2`, a `y2` and a `text`."""
    rounded = [
        {k: round(v, 1) if isinstance(v, float) else v for k, v in x.items()} for x in values
    ]
    extra = {key: {"field": key} for key in ("x2", "y2", "text") if rounded and key in rounded[0]}
    return layer(mark, rounded, x=raw("x"), y=raw("y"), **extra, **more)


def texts(values: Iterable[Mapping[str, Any]], **style: Any) -> Spec:
    return in_pixels({"type": "text", "baseline": "middle", **style}, values)


def points(values: Iterable[Mapping[str, Any]], size: int = 60, **place: Any) -> Spec:
    """Each value has the fields of a `Look`. The fill is sheer, so that no point hides another."""
    mark = {"type": "point", "size": size, "opacity": 1, "strokeWidth": 1.5}
    colour, shape = raw("colour", "nominal"), raw("shape", "nominal")
    return layer(
        mark, values, stroke=colour, fill=colour, fillOpacity=raw("fill"), shape=shape, **place
    )


def bars(values: Iterable[Mapping[str, Any]], opacity: float = 1, **place: Any) -> Spec:
    """Intervals, for the values that have both a `low` and a `high`."""
    ranged = [each for each in values if each["low"] is not None and each["high"] is not None]
    mark = {"type": "rule", "strokeWidth": 1.5, "opacity": opacity}
    return layer(mark, ranged, stroke=raw("colour", "nominal"), **place)


def strokes(kind: str, values: Iterable[Mapping[str, Any]], **place: Any) -> Spec:
    look = {"stroke": raw("colour", "nominal"), "strokeDash": raw("dash", "nominal")}
    return layer({"type": kind, "strokeWidth": 1.8}, values, **look, **place)


def legend(
    entries: Iterable[tuple[str | NamedAgent, Look | None]], left: float, top: float, width: int
) -> list[Spec]:
    """Side by side as far as they fit. A look shows its shape and its dash, where it has them."""
    marks, lines, names = [], [], []
    x, room = 0.0, width - 14
    for name, look in entries:
        indent = 0 if look is None else 32 if look.dash and look.shape else 15
        words = wrapped(name, int((room - indent) / CELL), 3)
        needed = indent + text_width(words)
        if x and (x + needed > room or words[1:]):
            x, top = 0, top + LINE + 3
        at = {"x": left + x + indent / 2 - 2, "y": top}
        if look and look.shape:
            marks.append(look.fields | at)
        if look and look.dash:
            across, up = (13, 0) if look.shape else (0, 7)
            ends = {"x": at["x"] - across, "x2": at["x"] + across, "y": top - up, "y2": top + up}
            lines.append(look.fields | ends)
        names.append({"x": left + x + indent, "y": top, "text": "\n".join(words)})
        x, top = (room if words[1:] else x + needed + 12), top + LINE * len(words[1:])
    place = {"x": raw("x"), "y": raw("y")}
    return [
        strokes("rule", lines, **place, x2={"field": "x2"}, y2={"field": "y2"}),
        points(marks, x=raw("x"), y=raw("y")),
        texts(names, align="left"),
    ]


def chart(
    title: str | NamedAgent,
    layers: Sequence[Spec],
    *,
    size: tuple[float, float],
    left: float,
    width: int,
    subtitle: str = "",
) -> Spec:
    """`size` is the plot's, and `left` the room before it. Panels of one width thus line up."""
    frame = in_pixels(
        {"type": "rule", "opacity": 0}, [{"x": -left, "x2": width - left - 10, "y": 0}]
    )
    heading: dict[str, Any] = {"text": wrapped(title, int(width / 7.4))}
    if subtitle:
        heading["subtitle"] = wrapped(subtitle, int(width / 5.8))
    return {
        **({"title": heading} if title else {}),
        "width": size[0],
        "height": size[1],
        "background": WHITE,
        "config": _CONFIG,
        "layer": [frame, *(each for each in layers if each["data"]["values"])],
    }
