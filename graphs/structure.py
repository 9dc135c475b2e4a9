"""A graph's nodes and edges as plain data: to store it, draw it and count its calls."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import networkx as nx
from langgraph.constants import END

from graphs.records import Phase


class fixed(partial[Any]):  # noqa: N801
    """Marks a router whose way the plan fixes, as long as replies can be read. A dry run of a
    graph with no other router and no loop gives an exact count of calls."""


class Edge(NamedTuple):
    source: str
    target: str
    when: str | None


@dataclass(frozen=True)
class Structure:
    phases: dict[str, Phase]
    edges: list[Edge]
    has_choices: bool = False
    """Whether a router that is not `fixed` chooses the way."""

    @cached_property
    def arrows(self) -> "nx.DiGraph[str]":
        return nx.DiGraph([(source, target) for source, target, _ in self.edges])

    @cached_property
    def has_loop(self) -> bool:
        return not nx.is_directed_acyclic_graph(self.arrows)

    @property
    def is_fixed(self) -> bool:
        """Whether every episode with readable replies passes the same nodes."""
        return not (self.has_choices or self.has_loop)

    def ending_with(self, node: str) -> "Structure":
        """With an environment node that every episode passes last."""
        edges = [edge._replace(target=node) if edge.target == END else edge for edge in self.edges]
        phases: dict[str, Phase] = {**self.phases, node: "environment"}
        return Structure(phases, [*edges, Edge(node, END, None)], self.has_choices)
