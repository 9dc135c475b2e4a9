"""Who sways whom in a run's group, as a networkx graph and as GraphML."""

import re
from pathlib import Path
from typing import Any, BinaryIO

import networkx as nx

from arena.store.manifest import Manifest
from arena.store.reading import Moment, RunReader
from arena.terminal import one_line
from tasks.errors import InputError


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
    written = nx.relabel_nodes(graph, fit_for_xml)
    for _, member in written.nodes(data=True):
        member.update({name: fit_for_xml(value) for name, value in member.items()})
    nx.write_graphml(written, file, named_key_ids=True)


def fit_for_xml(value: Any) -> Any:
    return re.sub("[\ufffe\uffff]", "\ufffd", one_line(value)) if isinstance(value, str) else value
