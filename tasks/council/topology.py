"""Who hears whom: a shape that fits any number of seats, or the user's own graph."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import networkx as nx

from graphs.seeding import digest
from tasks.council.graph_files import read_graph
from tasks.errors import InputError, unknown
from tasks.paths import users_path

_NEAR_NEIGHBOURS = 4
_REWIRED = 0.2


def _small_world(seats: int, seed: int) -> "nx.Graph[int]":
    graph: nx.Graph[int] = (
        nx.connected_watts_strogatz_graph(seats, _NEAR_NEIGHBOURS, _REWIRED, seed=seed)
        if seats > _NEAR_NEIGHBOURS + 1
        else nx.complete_graph(seats)
    )
    return graph


SHAPES: dict[str, Callable[[int, int], "nx.Graph[int]"]] = {
    "complete": lambda seats, _: nx.complete_graph(seats),
    "ring": lambda seats, _: nx.cycle_graph(seats),
    "star": lambda seats, _: nx.star_graph(seats - 1),
    "line": lambda seats, _: nx.path_graph(seats),
    "small-world": _small_world,
}


@dataclass(frozen=True)
class Topology:
    name: str
    seats: tuple[str, ...] = ()
    """The names in the user's graph. A shape has none."""
    links: tuple[tuple[int, int], ...] = ()

    def graph(self, size: int, seed: int) -> "nx.DiGraph[int]":
        """An edge leads from a speaker's seat to a listener's. Only a shape adapts to `size`."""
        return nx.DiGraph(self.links if self.seats else SHAPES[self.name](size, seed))

    def __str__(self) -> str:
        """A stored run knows a graph by its content, wherever its file is."""
        if not self.seats:
            return self.name
        return (
            f"{len(self.seats)} seats, {len(self.links)} links ({digest(self.seats, self.links)})"
        )


def as_topology(given: object) -> Topology:
    """From a shape's name, a file's path or a networkx graph."""
    if isinstance(given, str) and given in SHAPES:
        return Topology(given)
    if isinstance(given, str | os.PathLike):
        path = users_path(given)
        if not path.exists() and not path.suffix:
            raise InputError(f"{unknown('topology', str(given), SHAPES)} Or give a file")
        given = read_graph(path)
    if not isinstance(given, nx.Graph):
        raise InputError("Give the name of a shape, a file or a networkx graph")
    return _own(given)


def _own(graph: "nx.Graph[object]") -> Topology:
    if len(graph) < 2:
        raise InputError("The graph has no two seats that are linked")
    for seat in nx.nodes_with_selfloops(graph):
        raise InputError(f"Seat {seat!r} is linked to itself. Take that link out")
    for seat in nx.isolates(graph):
        raise InputError(f"Seat {seat!r} has no link. Link it, or take it out")
    is_numbered = all(str(seat).isdecimal() for seat in graph)
    seats = sorted(graph, key=lambda seat: int(str(seat))) if is_numbered else list(graph)
    place = {seat: number for number, seat in enumerate(seats)}
    links = {(place[speaker], place[listener]) for speaker, listener in nx.DiGraph(graph).edges}
    return Topology("custom", tuple(map(str, seats)), tuple(sorted(links)))
