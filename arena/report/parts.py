"""The blocks that a report is made of, as data for its templates."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from arena.results.summary import BLIND, BLIND_MEANING
from scoring.stats.estimates import Score

Spec = dict[str, Any]
"""A chart in Vega-Lite."""

BLIND_MEANS = f"{BLIND.capitalize()}: {BLIND_MEANING}."
SCORE_HEADER = ("value", "low", "high", "n", "floor", "note")


def score_cells(score: Score) -> list[Any]:
    return [getattr(score, column) for column in SCORE_HEADER]


class NamedAgent(NamedTuple):
    name: str
    """Its label, with its run's name where that is needed to tell it apart."""
    simulated: bool


@dataclass(frozen=True)
class DataTable:
    name: str
    """For its file."""
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""
    folded: bool = False


class Panel(NamedTuple):
    label: str
    draw: Callable[[int], Spec]
    """At a width in pixels."""


@dataclass
class FigureBlock:
    """A figure: its panels, and the data behind them."""

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    data: DataTable
    is_by_agent: bool = False
    """Whether it has a panel for each agent."""
    svgs: dict[int, list[str]] = field(default_factory=dict)
    """By width, the panels as SVG."""

    @property
    def columns(self) -> int:
        return 2 if len(self.panels) == 4 else min(len(self.panels), 3)


@dataclass(frozen=True)
class FigureRow:
    """Figures that stand side by side where the page is wide."""

    figures: Sequence[FigureBlock]

    @property
    def columns(self) -> int:
        return sum(figure.columns for figure in self.figures)


def in_rows(figures: Iterable[FigureBlock]) -> list[FigureRow]:
    """Single panels come first, in threes or in twos, so that none is left over."""
    figures = [figure for figure in figures if figure.panels]
    single, rows = [figure for figure in figures if not figure.panels[1:]], []
    while single:
        size = 2 if len(single) == 4 else 3
        rows.append(FigureRow(single[:size]))
        del single[:size]
    return rows + [FigureRow([figure]) for figure in figures if figure.panels[1:]]


class MetricRow(NamedTuple):
    metric: str
    label: str | None
    """In plain words."""
    meaning: str
    scores: Sequence[Score | None]
    """One for each agent. A score has a floor only where that informs."""

    @property
    def shared_floor(self) -> float | None:
        floors = {s.floor and round(s.floor, 2) for s in self.scores if s and s.value is not None}
        return floors.pop() if len(floors) == 1 else None


@dataclass(frozen=True)
class ScoreGrid:
    """Scores with a row for each metric and a column for each agent."""

    title: str
    agents: Sequence[NamedAgent]
    rows: Sequence[MetricRow]
    data: DataTable | None = None
    figure: FigureBlock | None = None
    """The same scores as a chart, which is only exported."""
    folded: bool = False
    """A folded one has every score, each with its note."""


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]


@dataclass(frozen=True)
class CodeBlock:
    """Text to be copied."""

    title: str
    text: str
    file_name: str | None = None


class Sentence(NamedTuple):
    """What a task says of one agent's scores."""

    agent: NamedAgent
    text: str
    remarks: Sequence[str]


@dataclass(frozen=True)
class Fold:
    """Blocks that show when their title is clicked, and in print."""

    title: str
    blocks: Sequence["Block"]
    is_open: bool = False


Block = DataTable | ScoreGrid | FigureRow | Notes | CodeBlock | Sentence | Fold | str


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    about: str
    """The line that shows while it is folded."""
    blocks: Sequence[Block]
    is_open: bool = False
    is_only_exported: bool = False


def _unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from _unfolded(block.blocks) if isinstance(block, Fold) else [block]


@dataclass(frozen=True)
class ReportPage:
    title: str
    overview: str
    warnings: Sequence[str]
    sections: Sequence[Section] = field(default_factory=list)
    first_screen: str = ""
    """As markup."""

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.sections for block in _unfolded(section.blocks)]

    @property
    def figure_rows(self) -> list[FigureRow]:
        return [block for block in self.blocks if isinstance(block, FigureRow)]

    @property
    def figures(self) -> list[FigureBlock]:
        """With those that are only exported."""
        of_grids = (b.figure for b in self.blocks if isinstance(b, ScoreGrid) and b.figure)
        return [*(figure for row in self.figure_rows for figure in row.figures), *of_grids]

    @property
    def tables(self) -> list[DataTable]:
        own = (b.data if isinstance(b, ScoreGrid) else b for b in self.blocks)
        drawn = (figure.data for row in self.figure_rows for figure in row.figures)
        return [*(table for table in own if isinstance(table, DataTable)), *drawn]
