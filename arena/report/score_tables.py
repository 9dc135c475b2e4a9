"""Tables of scores, in which each metric stands with its meaning."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from arena.report.chart_style import plain_look, span_of
from arena.report.charts import ScoreRow, interval_chart
from arena.report.parts import (
    BLIND_MEANS,
    SCORE_HEADER,
    DataTable,
    FigureBlock,
    MetricRow,
    NamedAgent,
    Notes,
    Panel,
    ScoreGrid,
    score_cells,
)
from arena.results.summary import Scores, blind_baseline
from scoring.stats.estimates import Score
from tasks.definitions import definition
from tasks.parts.report import Report

_ByAgent = Mapping[NamedAgent, Scores]


@dataclass(frozen=True)
class Glossary:
    """What the metrics of a task, a suite or the profile mean."""

    task: str
    report: Report

    def meaning(self, metric: str) -> str:
        """In a few words where the task has them, and else its definition."""
        brief = {**self.report.also_shown, **self.report.all_headlines}
        found = brief.get(metric) or definition(self.task, metric)
        return found or brief.get(metric.partition("[")[0], "")

    def definition(self, metric: str) -> str:
        return definition(self.task, metric) or self.meaning(metric)

    def notes(self, metrics: Iterable[str]) -> Notes:
        return Notes([f"{metric}: {said}" for metric in metrics if (said := self.meaning(metric))])


def as_shown(report: Report, score: Score) -> Score:
    """With its floor only where that informs."""
    floor = None if score.value is None else blind_baseline(report, score.metric, [score])
    return score if floor == score.floor else replace(score, floor=floor)


def main_scores(
    name: str, title: str, by_agent: _ByAgent, metrics: Iterable[str], glossary: Glossary
) -> Iterator[ScoreGrid]:
    rows = []
    for metric in metrics:
        meaning = glossary.meaning(metric)
        if glossary.report.best(metric) == -math.inf and "best" not in meaning:
            meaning += "; lower is better"
        rows.append(_row(metric, meaning, by_agent, glossary))
    if by_agent and rows:
        data = _table(name, {a: {r.metric: s[r.metric] for r in rows} for a, s in by_agent.items()})
        figure = _figure(title, list(by_agent), rows, data)
        yield ScoreGrid(title, list(by_agent), rows, data, figure if figure.panels else None)


def every_score(name: str, by_agent: _ByAgent, glossary: Glossary) -> ScoreGrid:
    rows, above = [], ""
    for metric in dict.fromkeys(metric for scores in by_agent.values() for metric in scores):
        meaning, part = glossary.definition(metric), metric.partition("[")[2].removesuffix("]")
        is_repeated, above = meaning and meaning == above, meaning
        meaning = f"As above, for {part}." if is_repeated and part else meaning
        rows.append(_row(metric, meaning, by_agent, glossary))
    data = _table(f"{name}-scores", by_agent)
    return ScoreGrid("Every score", list(by_agent), rows, data, folded=True)


def _row(metric: str, meaning: str, by_agent: _ByAgent, glossary: Glossary) -> MetricRow:
    scores = [
        as_shown(glossary.report, own[metric]) if metric in own else None
        for own in by_agent.values()
    ]
    return MetricRow(metric, glossary.report.label(metric), meaning, scores)


def _table(name: str, by_agent: _ByAgent) -> DataTable:
    rows = [[*a, s.metric, *score_cells(s)] for a, each in by_agent.items() for s in each.values()]
    return DataTable(name, ["agent", "simulated", "metric", *SCORE_HEADER], rows)


def _figure(
    title: str, agents: list[NamedAgent], rows: Iterable[MetricRow], data: DataTable
) -> FigureBlock:
    """A panel for each metric that some agent has, with a row for each agent."""
    panels, caption = [], "Lines are 95% intervals."
    for row in rows:
        own = [ScoreRow(a, s, plain_look(a)) for a, s in zip(agents, row.scores, strict=True) if s]
        if any(each.score.value is not None for each in own):
            span = span_of(each.score for each in own)
            draw = partial(interval_chart, row.metric, own, subtitle=row.meaning, span=span)
            panels.append(Panel(row.metric, draw))
    if any(score and score.floor is not None for row in rows for score in row.scores):
        caption += f" {BLIND_MEANS}"
    return FigureBlock(data.name, title, caption, panels, data)
