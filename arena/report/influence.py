"""The figure of who sways whom in a group."""

import networkx as nx

from arena.report import charts
from arena.report.charts import Row
from arena.report.parts import Agent, Notes, Panel, Plate, Table
from scoring.stats.estimates import Score

_EDGE = ("weight", "low", "high", "n", "evidence")
_EDGES_IN_ROWS = 12


def influence_plate(name: str, group: Agent, graph: "nx.DiGraph[str]") -> Plate | Notes:
    if not graph.edges:
        return Notes([f"{group.name} has no influence graph, since no member heard dissent."])
    members = {node: Agent(node, about["simulated"]) for node, about in graph.nodes(data=True)}
    edges = [
        charts.Edge(members[a], members[b], Score("", *(e[c] for c in _EDGE[:-1])), e["evidence"])
        for a, b, e in graph.edges(data=True)
    ]
    edges.sort(key=lambda edge: (not edge.is_clear, -abs(edge.weight.value or 0)))
    drawn = edges[: charts.MOST_EDGES]
    numbers = charts.number_members(list(members.values()), drawn)
    strongest = [
        Row(
            f"{numbers[e.speaker]} → {numbers[e.listener]} ({e.evidence})",
            e.weight,
            e.speaker.simulated,
        )
        for e in edges[:_EDGES_IN_ROWS]
    ]
    span = charts.span_of([row.score for row in strongest])
    panels = [
        Panel("The influence graph", charts.network(group, numbers, drawn)),
        Panel("Its edges", charts.rows("The clearest edges", strongest, axis="Weight", span=span)),
    ]
    caption = f"{graph.graph['description']} A solid arrow's 95% interval excludes 0."
    if len(drawn) < len(edges):
        caption += f" The clearest {len(drawn)} of {len(edges)} edges are drawn."
    rows = [
        [*members[speaker], *members[listener], *(edge[column] for column in _EDGE)]
        for speaker, listener, edge in graph.edges(data=True)
    ]
    header = ["speaker", "simulated", "listener", "listener_simulated", *_EDGE]
    return Plate(name, "Who sways whom", caption, panels, Table(name, header, rows))
