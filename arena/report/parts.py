"""The blocks that a report is made of, as data for its templates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scoring.stats.estimates import Score

Spec = dict[str, Any]
"""A chart in Vega-Lite."""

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


@dataclass(frozen=True)
class ScoreGrid:
    """Scores with a row an agent and a column a metric."""

    metrics: Sequence[str]
    rows: Sequence[tuple[NamedAgent, Sequence[Score]]]
    floors: Sequence[float | None]


class Panel(NamedTuple):
    label: str
    spec: Spec


@dataclass
class FigureBlock:
    """A figure: its panels, and the data behind them."""

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    data: DataTable
    svgs: Sequence[str] = ()
    """The panels as SVG."""
    is_wide: bool = True
    """Whether its panels are of the wider kind."""
    is_by_agent: bool = False
    """Whether it has a panel for each agent."""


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


Block = DataTable | ScoreGrid | FigureBlock | Notes | CodeBlock | Sentence | str


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class ReportPage:
    title: str
    overview: str
    warnings: Sequence[str]
    sections: Sequence[Section] = field(default_factory=list)
    first_screen: str = ""
    """As markup."""

    @property
    def figures(self) -> list[FigureBlock]:
        return [
            b for section in self.sections for b in section.blocks if isinstance(b, FigureBlock)
        ]

    @property
    def tables(self) -> list[DataTable]:
        own = (b for section in self.sections for b in section.blocks if isinstance(b, DataTable))
        return [*own, *(figure.data for figure in self.figures)]
