"""What all charts share: colours, text that fits, and layers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len, chop_cells

from arena.report.parts import NamedAgent, Spec
from arena.results.episodes import xml_safe
from arena.results.summary import SIMULATED
from scoring.stats.estimates import Score
from tasks.parts.figures import Span

# Okabe and Ito's, which colour-blind readers can tell apart. Shape or a label says the same.
BLUE, VERMILION, ORANGE = "#0072b2", "#d55e00", "#b87700"
BLACK, GREY, PALE = "#1c2128", "#666e78", "#b4bac2"

NARROW, WIDE = 270, 350
"""The widths of panels, in pixels. Either fits a phone."""
LINE = 12
"""The height of a line of labels."""
CELL = 5.6
"""About the width of a label's character."""

_FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
_SOLID = {"size": 55, "opacity": 1, "strokeWidth": 1.5}
_CONFIG = {
    "font": _FONT,
    "aria": False,
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 11,
        "labelColor": BLACK,
        "labelFlush": False,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "titleColor": BLACK,
        "gridColor": "#e8ebee",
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
        "subtitleFontSize": 11,
        "subtitleColor": GREY,
    },
    "text": {"fontSize": 11, "color": BLACK, "lineBreak": "\n", "lineHeight": LINE},
}
_AFTER_A_BREAK = re.compile(r"(?<=[ /:@_-])")


def labelled(agent: NamedAgent) -> str:
    return f"{agent.name} {SIMULATED}" if agent.simulated else agent.name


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


def marker(simulated: bool) -> dict[str, Any]:
    if simulated:
        return {"type": "point", "shape": "diamond", "fill": "white", "stroke": GREY} | _SOLID
    return {"type": "point", "filled": True, "color": BLUE} | _SOLID


def colour_for(simulated: bool) -> str:
    return GREY if simulated else BLUE


def number_legend(numbers: Mapping[NamedAgent, int], left: float, top: float) -> Spec:
    """Says which agent each number stands for."""
    values = []
    for agent, number in numbers.items():
        lines = wrapped(agent, 52, 3)
        values += [{"x": left, "y": top, "text": str(number)}]
        values += [{"x": left + 22, "y": top, "text": "\n".join(lines)}]
        top += LINE * len(lines) + 2
    return texts(values, align="left", baseline="top")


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
        heading["subtitle"] = wrapped(subtitle, int(width / 5.2))
    return {
        **({"title": heading} if title else {}),
        "width": size[0],
        "height": size[1],
        "background": "white",
        "config": _CONFIG,
        "layer": [frame, *(each for each in layers if each["data"]["values"])],
    }
