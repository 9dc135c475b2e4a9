"""A LangGraph state graph whose nodes carry a phase and work through a `Visit`."""

from collections.abc import Awaitable, Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import networkx as nx
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langsmith import tracing_context

from graphs.conversation import answered
from graphs.episode import Episode, Visit
from graphs.records import Phase, Role
from graphs.untraced import Untraced, untrace_nodes

__all__ = ["END", "START", "Edge", "Machine", "Node"]

Node = Callable[[Any, Visit], Awaitable[Mapping[str, Any]]]
"""Takes the state and gives the update to it."""


class Edge(NamedTuple):
    source: str
    target: str
    when: str | None


class Machine:
    """`max_steps` bounds a looping graph, which could otherwise spend without end."""

    def __init__(self, state: type[Any], *, max_steps: int = 25) -> None:
        self._builder = StateGraph(state, context_schema=Episode)
        self._max_steps = max_steps
        self._has_choices = False
        self._phases: dict[str, Phase] = {}

    def node(self, name: str, phase: Phase, act: Node) -> None:
        async def visit(state: Any, config: RunnableConfig, runtime: Runtime[Episode]) -> Any:
            step = config["metadata"]["langgraph_step"]
            update = await act(state, runtime.context.enter(name, phase, step))
            await runtime.context.journal.committed()
            return update

        # LangGraph supplies both `config` and `runtime`, though its types allow only one.
        self._builder.add_node(name, visit)  # type: ignore[call-overload]
        self._phases[name] = phase

    def edge(self, source: str, target: str) -> None:
        self._builder.add_edge(source, target)

    def branch(
        self, source: str, choose: Callable[[Any], Any], targets: Mapping[Hashable, str]
    ) -> None:
        """Go where `choose(state)` says: a key of `targets`, or a list of `Send`s to fan out."""
        self._has_choices = True
        self._add_branch(source, choose, targets)

    def fork(
        self, source: str, send: Callable[[Any], Any], targets: Mapping[Hashable, str]
    ) -> None:
        """Fan out to the `Send`s of `send(state)`, whose number the plan fixes."""
        self._add_branch(source, send, targets)

    def edge_if_answered(self, source: str, target: str) -> None:
        """A reply that is no answer ends the episode."""
        self.edge_or_end(source, target, answered, "answered", "no answer")

    def edge_or_end(
        self, source: str, target: str, why: Callable[[Any], str], *names: str, end: str = END
    ) -> None:
        """`why(state)` gives the first of the two `names` to go on, and the other to end."""
        self._add_branch(source, why, dict(zip(names, (target, end), strict=True)))

    def _add_branch(
        self, source: str, choose: Callable[[Any], Any], targets: Mapping[Hashable, str]
    ) -> None:
        async def route(state: Any, _: RunnableConfig) -> Any:
            return choose(state)

        self._builder.add_conditional_edges(source, Untraced("route", route), dict(targets))

    @cached_property
    def _compiled(self) -> CompiledStateGraph[Any, Episode, Any, Any]:
        graph = self._builder.compile(checkpointer=False)
        untrace_nodes(graph)
        return graph

    async def run(self, episode: Episode) -> None:
        # The user's LangSmith variables would otherwise upload states, keys included.
        with tracing_context(enabled=False):
            limit = RunnableConfig(recursion_limit=self._max_steps + 1)
            # With no stream mode, LangGraph builds no output. The transitions are the result.
            async for _ in self._compiled.astream({}, limit, context=episode, stream_mode=[]):
                pass

    def phases(self) -> dict[str, Phase]:
        return dict(self._phases)

    @cached_property
    def _has_loop(self) -> bool:
        arrows = [(source, target) for source, target, _ in self.edges()]
        return not nx.is_directed_acyclic_graph(nx.DiGraph(arrows))

    @property
    def is_fixed(self) -> bool:
        """Whether every episode with readable replies passes the same nodes."""
        return not (self._has_choices or self._has_loop)

    def most_calls(self, role: Role) -> int:
        """For an actor that is asked once a step. Judges speak at the environment's nodes."""
        if self._has_loop:
            return self._max_steps
        phases = self._phases.values()
        return sum((phase == "environment") == (role == "judge") for phase in phases)

    def edges(self) -> list[Edge]:
        fixed = [Edge(source, target, None) for source, target in sorted(self._builder.edges)]
        return fixed + [
            Edge(source, target, str(when))
            for source, branches in self._builder.branches.items()
            for branch in branches.values()
            for when, target in (branch.ends or {}).items()
        ]
