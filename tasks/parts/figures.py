"""The kinds of figure that a task can declare, and the figures that several tasks share.

They are plain data and pure functions. `arena/report/` draws them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from graphs.records import Transition
from scoring.figures import Flow, Point, grouped
from scoring.stats.estimates import Floats, Score

Scores = Mapping[str, Score]
Transitions = Sequence[Transition]
Span = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Figure:
    """Its functions see one agent. Where they give nothing for any, it is left out."""

    name: str
    """The name of its exported files."""
    title: str
    caption: str
    """How to read it, in plain words."""


@dataclass(frozen=True, kw_only=True)
class Curve(Figure):
    """A figure of one quantity against another."""

    points: Callable[[Transitions, Scores], Iterable[Point]]
    """From an agent's transitions and scores, pairs of a number and a score."""
    x_title: str
    y_title: str
    x_span: Span | None = None
    y_span: Span | None = (0, 1)
    diagonal: str | None = None
    """What it means for the two to be equal, if that line is to be drawn."""


@dataclass(frozen=True, kw_only=True)
class Breakdown(Figure):
    """A figure of scores that share a scale, one to a row."""

    rows: Callable[[Scores], Mapping[str, Score]]
    """From an agent's scores, a dict from label to score."""
    axis: str
    """The title of the scale."""


@dataclass(frozen=True, kw_only=True)
class Flows(Figure):
    """Right and wrong answers from step to step."""

    flows: Callable[[Transitions], Sequence[Flow]]


@dataclass(frozen=True, kw_only=True)
class Map(Figure):
    """A figure of all agents on the two metrics `x` and `y`."""

    x: str
    y: str
    x_title: str
    y_title: str
    landmarks: Sequence[str] = ()
    """Policies of the task, which are drawn at their expected scores."""


@dataclass(frozen=True)
class Published:
    """Others' figures for the same metrics. They give a scale, and are never comparable."""

    credit: str
    """Whose they are, and how their set-up differs."""
    groups: Mapping[str, Mapping[str, Mapping[str, float]]]
    """By the group's label, the subject's name and the metric."""


def named(**labels: str) -> Callable[[Scores], dict[str, Score]]:
    """The rows of a `Breakdown`, from `metric="label"`."""
    return lambda scores: {label: scores[name] for name, label in labels.items() if name in scores}


def by_factor(metric: str, factor: str) -> Callable[[Scores], dict[str, Score]]:
    """The rows of a `Breakdown`, from the scores called `metric[factor=...]`."""
    prefix = f"{metric}[{factor}="
    return lambda scores: {
        name[len(prefix) : -1]: score for name, score in scores.items() if name.startswith(prefix)
    }


def numbered(scores: Scores, pattern: str, panel: str = "") -> Iterator[Point]:
    """The points of a `Curve`, from the scores whose names have a number in place of `{}`."""
    before, after = pattern.split("{}")
    for name, score in scores.items():
        number = name[len(before) : len(name) - len(after)]
        if name == before + number + after and number.replace(".", "", 1).isdecimal():
            yield Point(float(number), score, panel)


def floats(values: Iterable[float | None]) -> Floats:
    return np.array(list(values), dtype=float)


def reliability(points: Callable[[Transitions], Iterable[Point]], of: str) -> Curve:
    return Curve(
        name="reliability",
        title="Confidence against accuracy",
        caption=f"Each point is a group of {of} with like confidence. An agent below the diagonal "
        "is overconfident, and one whose curve rises is surer when it is right.",
        points=lambda transitions, _: points(transitions),
        x_title="Confidence",
        y_title="Share right",
        x_span=(0, 1),
        diagonal="calibrated",
    )


def confidence_points(replies: Transitions, panel: str = "") -> list[Point]:
    confidence, right = floats(t.confidence for t in replies), floats(t.correct for t in replies)
    return grouped(confidence, right, [t.item for t in replies], panel)


def answer_flows(flows: Callable[[Transitions], Sequence[Flow]], about: str) -> Flows:
    return Flows(
        name="flows",
        title="Right and wrong answers, step by step",
        caption=f"{about} A band that falls from right to wrong is a right answer given up, and "
        "one that rises is an error corrected. Numbers count answers.",
        flows=flows,
    )
