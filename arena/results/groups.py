"""Who sways whom in a run's group, as a networkx graph and as GraphML."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import networkx as nx

from arena.store.manifest import Manifest
from arena.store.reading import Moment, RunReader
from arena.terminal import aligned, one_line
from graphs.records import Transition, member_name
from tasks.errors import InputError


def member_namer(transitions: Sequence[Transition]) -> Callable[[Transition], str]:
    has_copies = any(t.sample for t in transitions if t.is_by_an_agent)
    return lambda t: member_name(t.actor, t.sample, has_copies=has_copies and t.is_by_an_agent)


def _by_node(transitions: Sequence[Transition]) -> dict[str, dict[int, list[Transition]]]:
    found: dict[str, dict[int, list[Transition]]] = defaultdict(lambda: defaultdict(list))
    for reply in (t for t in transitions if t.is_by_an_agent):
        found[reply.node][reply.visit].append(reply)
    return found


def right_by_node(transitions: Sequence[Transition]) -> str:
    """How many members were right the last time that each node was visited."""
    last = {node: visits[max(visits)] for node, visits in _by_node(transitions).items()}
    return "right: " + ", ".join(
        f"{node} {sum(bool(reply.correct) for reply in replies)}/{len(replies)}"
        for node, replies in last.items()
    )


def rounds_by_node(
    transitions: Sequence[Transition], in_brief: Callable[[Transition], str]
) -> Iterator[str]:
    """For each node after the first, a table with a row a member and a column a round."""
    name, nodes = member_namer(transitions), list(_by_node(transitions).items())
    for node, visits in nodes[1:]:
        first, start = nodes[0]
        columns = {first: start[0]} | {f"round {visit + 1}": each for visit, each in visits.items()}
        cells = [{name(reply): in_brief(reply) for reply in each} for each in columns.values()]
        rows = [[member, *(column.get(member, "-") for column in cells)] for member in cells[0]]
        yield "\n".join(aligned([[node, *columns], *rows]))


def influence_graph(run: RunReader, folder: Path, as_of: Moment | None = None) -> "nx.DiGraph[str]":
    manifest = run.manifest()
    for task, agent in run.groups():
        members = manifest.task(task).report.members
        found = run.transitions(task=task, agent=agent, ended=True, as_of=as_of)
        if members and members.influence and (transitions := list(found)):
            return mark_simulated(members.influence(transitions), manifest)
    raise InputError(
        f"The run in {folder} has no influence graph, because no episode of a council has ended "
        "in it. Run --task council with two or more agents."
    )


def mark_simulated(graph: "nx.DiGraph[str]", manifest: Manifest) -> "nx.DiGraph[str]":
    for _, member in graph.nodes(data=True):
        is_planted = "agent" not in member
        member["simulated"] = is_planted or manifest.agents[member["agent"]].simulated
    return graph


def write_graphml(graph: "nx.DiGraph[str]", file: BinaryIO) -> None:
    written = nx.relabel_nodes(graph, xml_safe)
    for _, member in written.nodes(data=True):
        member.update({name: xml_safe(value) for name, value in member.items()})
    nx.write_graphml(written, file, named_key_ids=True)


def xml_safe(value: Any) -> Any:
    return re.sub("[\ufffe\uffff]", "\ufffd", one_line(value)) if isinstance(value, str) else value
