"""Check a plain LangGraph `StateGraph`, and take an episode through it."""

import inspect
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any, get_args

import networkx as nx
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt, GraphRecursionError
from langgraph.graph import END, START, StateGraph
from langgraph.pregel import Pregel
from langsmith import tracing_context

from graphs.episode import CURRENT, Episode, Execution
from graphs.records import Phase
from graphs.structure import Edge, Structure, fixed
from graphs.untraced import Step, Untraced, direct

Graph = StateGraph[Any, Any, Any, Any]
Compiled = Pregel[Any, Any, Any, Any]

_NOT_AWAITED = "{} did not finish its request. Write `await episode.ask(...)`, in an `async def`."


def copy_of(graph: Graph) -> Graph:
    """One that can take more nodes and edges, and leaves the original as it is."""
    new = copy(graph)
    for part in ("nodes", "edges", "waiting_edges", "schemas", "channels"):
        setattr(new, part, copy(getattr(graph, part)))
    new.branches = defaultdict(dict, {node: dict(each) for node, each in graph.branches.items()})
    new.compiled = False
    return new


def structure_of(graph: Graph) -> Structure:
    """Raises `ValueError` for a graph that cannot be run."""
    copy_of(graph).validate()
    phases: dict[str, Any] = {n: (s.metadata or {}).get("phase") for n, s in graph.nodes.items()}
    for node, phase in phases.items():
        if phase not in get_args(Phase):
            raise ValueError(
                f'Its node {node} has the phase {phase!r}. Add it with metadata={{"phase": ...}}, '
                f"one of: {', '.join(get_args(Phase))}"
            )
    edges = list(edges_of(graph))
    sources = {edge.source for edge in edges}
    edges += [Edge(node, END, None) for node in phases if node not in sources]
    routers = functions_in(graph)[len(phases) :]
    has_commands = any(spec.ends for spec in graph.nodes.values())
    has_choices = has_commands or not all(isinstance(router, fixed) for router in routers)
    return Structure(phases, edges, has_choices)


def unreachable(structure: Structure) -> list[str]:
    reached = nx.descendants(structure.arrows, START)
    return [node for node in structure.phases if node not in reached]


def edges_of(graph: Graph) -> Iterator[Edge]:
    joins = {(source, target) for sources, target in graph.waiting_edges for source in sources}
    yield from (Edge(source, target, None) for source, target in sorted(graph.edges | joins))
    for source, branches in graph.branches.items():
        for branch in branches.values():
            # A router that declares no destinations may go anywhere.
            ends = branch.ends or {node: node for node in (*graph.nodes, END)}
            yield from (Edge(source, target, _label(when)) for when, target in ends.items())
    for source, spec in graph.nodes.items():
        labels = spec.ends if isinstance(spec.ends, dict) else {}
        yield from (Edge(source, to, _label(labels.get(to, to))) for to in spec.ends or ())


def functions_in(graph: Graph) -> list[Any]:
    """Its nodes and routers, as they were given."""
    routers = (branch.path for each in graph.branches.values() for branch in each.values())
    wrapped = [*(spec.runnable for spec in graph.nodes.values()), *routers]
    return [getattr(each, "func", None) or getattr(each, "afunc", each) for each in wrapped]


def _label(when: object) -> str:
    return "end" if when == END else str(when)


def compile_graph(graph: Graph) -> Compiled:
    graph = copy_of(graph)
    for branches in graph.branches.values():
        for name, branch in branches.items():
            branches[name] = branch._replace(path=Untraced(name, direct(branch.path)))
    compiled = graph.compile(checkpointer=False)
    for name, node in compiled.nodes.items():
        act = partial(_visit, name, (node.metadata or {}).get("phase"), direct(node.bound))
        steps = Untraced(name, act, *(writer.ainvoke for writer in node.flat_writers))
        compiled.nodes[name] = node.copy({"bound": steps, "writers": []})
    return compiled


async def _visit(
    node: str, phase: Phase | None, act: Step, state: Any, config: RunnableConfig
) -> Any:
    """The node's routers run next in the same asyncio task, and so see the same episode."""
    execution: Execution = config["configurable"]["__arena"]
    step, path = config["metadata"]["langgraph_step"], config["metadata"]["langgraph_path"]
    # The path of a `Send` holds its number, and that of any other node its name.
    branch = path[1] if isinstance(path[1], int) else 0
    episode = execution.enter(node, phase or "environment", step, branch)
    CURRENT.set(episode)
    var_child_runnable_config.set(config)
    try:
        update = await _act(act, episode, state, config)
    except Exception:
        # LangGraph now cancels the other branches, which would lose replies that are paid for.
        await execution.journal.idle()
        raise
    await execution.journal.committed()
    return update


async def _act(act: Step, episode: Episode, state: Any, config: RunnableConfig) -> Any:
    """Run the node, and name the usual mistakes."""
    node, execution = episode.node, episode.execution
    try:
        update = await act(state, config)
    except GraphInterrupt:
        raise RuntimeError(f"{node} calls interrupt(), which a task cannot do.") from None
    except AttributeError as error:
        if inspect.iscoroutine(error.obj):
            raise RuntimeError(_NOT_AWAITED.format(node)) from error
        if error.obj is state and hasattr(episode, error.name or ""):
            raise RuntimeError(
                f"{node} gets the graph's state. For its episode, call arena.current_episode()."
            ) from error
        raise
    if execution.interruption:
        raise execution.interruption
    if any(slot not in execution.transitions for slot in episode.own_slots):
        raise RuntimeError(_NOT_AWAITED.format(node))
    return update


async def run_graph(graph: Compiled, execution: Execution, max_steps: int) -> None:
    """`max_steps` bounds a loop, which could otherwise spend without end."""
    config = RunnableConfig(recursion_limit=max_steps + 1, configurable={"__arena": execution})
    # LangGraph runs a step's only node in the caller's context, which must not keep its values.
    outer = (
        var_child_runnable_config.set(None),
        CURRENT.set(execution.enter(START, "environment", 0)),
    )
    try:
        # The user's LangSmith variables would otherwise upload states, keys included.
        with tracing_context(enabled=False):
            # With no stream mode, LangGraph builds no output. The transitions are the result.
            async for _ in graph.astream({}, config, stream_mode=[]):
                pass
    except GraphRecursionError:
        raise RuntimeError(
            f"The graph had not ended after {max_steps} steps. End its loop sooner, or give the "
            "task a larger max_steps."
        ) from None
    finally:
        var_child_runnable_config.reset(outer[0])
        CURRENT.reset(outer[1])
