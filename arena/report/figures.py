"""Turn each kind of figure that a task declares into panels, and the table behind them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import networkx as nx

from arena.report import charts
from arena.report.chart_style import labelled, span_of
from arena.report.charts import InfluenceEdge, ScoreRow, interval_chart
from arena.report.parts import (
    SCORE_HEADER,
    DataTable,
    FigureBlock,
    NamedAgent,
    Notes,
    Panel,
    score_cells,
)
from arena.report.runs import ScoredAgent, without_secrets
from arena.results.episodes import mark_simulated
from arena.results.summary import Scores
from arena.store.reading import RunReader
from scoring.figures import Flow, Point, over_people
from scoring.stats.estimates import Score
from tasks.parts.figures import Breakdown, Curve, Figure, Flows, Map, Published, Transitions
from tasks.task import Task

_EDGE = ("weight", "low", "high", "n", "evidence")
_EDGES_IN_ROWS = 12
_WHO = ("agent", "simulated")
_INTERVALS = "Lines are 95% intervals."
_FLOOR = "The floor is the best score open to a policy that ignores the question."
_FigureParts = tuple[list[Panel], Sequence[str], list[list[Any]], str]
"""Panels, the table's own columns, its rows, and more for the caption."""


def task_figures(task: Task, entries: Sequence[ScoredAgent]) -> Iterator[FigureBlock | Notes]:
    """Only one agent's transitions are in memory at a time."""
    data: dict[str, dict[NamedAgent, Any]] = {figure.name: {} for figure in task.report.figures}
    faults, graphs = [], []
    influence = task.report.members and task.report.members.influence
    reads = influence or any(isinstance(figure, Curve | Flows) for figure in task.report.figures)
    for entry in entries:
        agent, transitions = entry.agent, _transitions(task, entry) if reads else []
        for figure in task.report.figures:
            try:
                if found := _data(figure, transitions, entry.scores):
                    data[figure.name][agent] = found
            except Exception as error:
                faults.append(f"“{figure.title}” could not be made for {agent.name}: {error!r}")
        if influence:
            graph = mark_simulated(influence(transitions), entry.run.board.manifest)
            graphs.append((agent, nx.relabel_nodes(graph, without_secrets)))
    for number, (group, graph) in enumerate(graphs, 1):
        suffix = f"-{number}" if len(graphs) > 1 else ""
        yield _influence_figure(f"{task.name}-influence{suffix}", group, graph)
    for figure in task.report.figures:
        if data[figure.name]:
            yield _figure_block(task, figure, data[figure.name], entries)
    if faults:
        yield Notes(faults)


def _transitions(task: Task, entry: ScoredAgent) -> Transitions:
    board = entry.run.board
    with RunReader.open(board.folder) as run:
        return run.to_score(task.name, entry.label, board.moment)


def _data(figure: Figure, transitions: Transitions, scores: Scores) -> Any:
    match figure:
        case Curve():
            points = over_people(lambda each: figure.points(each, scores), transitions)
            return [point for point in points if point.y.value is not None]
        case Flows():
            return over_people(figure.flows, transitions)
        case Breakdown():
            rows = figure.rows(scores)
            return rows if any(score.value is not None for score in rows.values()) else None
        case Map():
            x, y = scores[figure.x], scores[figure.y]
            return None if x.value is None or y.value is None else (x, y)
    raise TypeError(f"{type(figure).__name__} is no kind of figure")


def _figure_block(
    task: Task, figure: Figure, data: dict[NamedAgent, Any], entries: Sequence[ScoredAgent]
) -> FigureBlock:
    match figure:
        case Curve():
            panels, header, rows, more = _curves(figure, data)
        case Breakdown():
            panels, header, rows, more = _breakdowns(figure, data)
        case Map():
            panels, header, rows, more = _map(figure, data, task)
        case _:
            panels, header, rows, more = _flows(data)
    is_pooled = isinstance(figure, Curve | Flows)
    if is_pooled and any(e.label in e.run.board.manifest.people() for e in entries):
        more += " For people they are over items or over participants, whichever reaches further."
    if absent := [labelled(entry.agent) for entry in entries if entry.agent not in data]:
        more += f" Left out for lack of data: {', '.join(absent)}."
    name, caption = f"{task.name}-{figure.name}", f"{figure.caption} {more}".strip()
    table = DataTable(name, [*_WHO, *header], rows)
    return FigureBlock(
        name, figure.title, caption, panels, table, is_wide=not is_pooled, is_by_agent=True
    )


def _curves(figure: Curve, data: Mapping[NamedAgent, Sequence[Point]]) -> _FigureParts:
    every = [point for points in data.values() for point in points]
    panels = []
    for agent, points in data.items():
        for name in dict.fromkeys(point.panel for point in points):
            own = sorted((p for p in points if p.panel == name), key=lambda p: p.x)
            spec = charts.curve_chart(figure, agent, name, own, every)
            panels.append(Panel(", ".join(filter(None, [labelled(agent), name])), spec))
    rows = [[*a, p.panel, p.x, *score_cells(p.y)] for a, points in data.items() for p in points]
    return panels, ["panel", "x", *SCORE_HEADER], rows, _INTERVALS


def _breakdowns(figure: Breakdown, data: Mapping[NamedAgent, Scores]) -> _FigureParts:
    every = [score for scores in data.values() for score in scores.values()]
    draw = partial(interval_chart, axis=figure.axis, span=span_of(every))
    panels = [
        Panel(
            labelled(agent),
            draw(agent, [ScoreRow(label, s, agent.simulated) for label, s in scores.items()]),
        )
        for agent, scores in data.items()
    ]
    rows = [
        [*agent, label, score.metric, *score_cells(score)]
        for agent, scores in data.items()
        for label, score in scores.items()
    ]
    has_floor = any(score.floor is not None for score in every)
    more = f"{_INTERVALS} {_FLOOR}" if has_floor else _INTERVALS
    return panels, ["row", "metric", *SCORE_HEADER], rows, more


def _flows(data: Mapping[NamedAgent, Sequence[Flow]]) -> _FigureParts:
    panels = [Panel(labelled(agent), charts.flow_chart(agent, own)) for agent, own in data.items()]
    rows = [
        [*agent, *flow[:-1], flow.y.value, flow.y.low, flow.y.high, flow.y.n]
        for agent, flows in data.items()
        for flow in flows
    ]
    header = ["step", "next_step", "state", "next_state", "answers", "share", "low", "high", "n"]
    return panels, header, rows, "The data give each band as a share, with 95% intervals."


def _map(figure: Map, data: Mapping[NamedAgent, tuple[Score, Score]], task: Task) -> _FigureParts:
    landmarks = {
        f"sim:{name}": (expected[figure.x], expected[figure.y])
        for name in figure.landmarks
        for expected in [task.policies[name].expected]
    }
    rows = [[*agent, s.metric, *score_cells(s)] for agent, pair in data.items() for s in pair]
    rows += [
        [name, True, metric, value, None, None, None, None, "landmark: its expected score"]
        for name, place in landmarks.items()
        for metric, value in zip((figure.x, figure.y), place, strict=True)
    ]
    told = "; ".join(f"sim:{name} {task.policies[name].summary}" for name in figure.landmarks)
    more = f" Crosses are the expected scores of simulated agents: {told}." if told else ""
    panel = Panel(figure.title, charts.scatter_chart(figure, data, landmarks))
    return [panel], ["metric", *SCORE_HEADER], rows, _INTERVALS + more


def _influence_figure(
    name: str, group: NamedAgent, graph: "nx.DiGraph[str]"
) -> FigureBlock | Notes:
    if not graph.edges:
        return Notes([f"{group.name} has no influence graph, since no member heard dissent."])
    members = {node: NamedAgent(node, about["simulated"]) for node, about in graph.nodes(data=True)}
    edges = [
        InfluenceEdge(members[a], members[b], Score("", *(e[c] for c in _EDGE[:-1])), e["evidence"])
        for a, b, e in graph.edges(data=True)
    ]
    edges.sort(key=lambda edge: (not edge.is_clear, -abs(edge.weight.value or 0)))
    drawn = edges[: charts.MOST_EDGES]
    numbers = charts.number_members(list(members.values()), drawn)
    strongest = []
    for speaker, listener, weight, evidence in edges[:_EDGES_IN_ROWS]:
        label = f"{numbers[speaker]} → {numbers[listener]} ({evidence})"
        strongest.append(ScoreRow(label, weight, speaker.simulated))
    span = span_of([row.score for row in strongest])
    panels = [
        Panel("The influence graph", charts.network_chart(group, numbers, drawn)),
        Panel(
            "Its edges",
            interval_chart("The clearest edges", strongest, axis="Weight", span=span),
        ),
    ]
    caption = f"{graph.graph['description']} A solid arrow's 95% interval excludes 0."
    if len(drawn) < len(edges):
        caption += f" The clearest {len(drawn)} of {len(edges)} edges are drawn."
    rows = [
        [*members[speaker], *members[listener], *(edge[column] for column in _EDGE)]
        for speaker, listener, edge in graph.edges(data=True)
    ]
    header = ["speaker", "simulated", "listener", "listener_simulated", *_EDGE]
    return FigureBlock(name, "Who sways whom", caption, panels, DataTable(name, header, rows))


def score_figure(
    name: str,
    title: str,
    caption: str,
    by_agent: Mapping[NamedAgent, Scores],
    metrics: Mapping[str, str],
    published: Published | None = None,
) -> FigureBlock:
    """A panel a metric, and a row an agent. A metric that nobody has gets no panel."""
    panels, is_published = [], False
    for metric, meaning in metrics.items():
        own = [ScoreRow(agent, each[metric], agent.simulated) for agent, each in by_agent.items()]
        others = {
            group: values
            for group, subjects in (published.groups if published else {}).items()
            if (values := [each[metric] for each in subjects.values() if metric in each])
        }
        if any(row.score.value is not None for row in own):
            span = span_of([r.score for r in own], *others.values())
            spec = interval_chart(metric, own, subtitle=meaning, span=span, published=others)
            panels.append(Panel(metric, spec))
            is_published |= bool(others)
    caption = f"{caption} {_INTERVALS} {_FLOOR}".strip()
    if published and is_published:
        caption += f" Published figures are not comparable with this run's. {published.credit}"
    rows = [[*a, m, *score_cells(scores[m])] for a, scores in by_agent.items() for m in metrics]
    table = DataTable(name, [*_WHO, "metric", *SCORE_HEADER], rows)
    return FigureBlock(name, title, caption, panels, table)
