"""Record the graph nodes, sub-agents, tools and retrievers that LangChain runs as steps.

All other runs, such as sequences, prompt templates and routers, only pass their parent on.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, is_dataclass
from time import perf_counter
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.constants import TAG_HIDDEN
from langgraph.errors import ParentCommand
from langgraph.types import Command
from pydantic import BaseModel

from arena.steps.trace import Span, Trace
from graphs.records import Message, StepKind

_NODE_TAG = "graph:step:"
_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}

current_model_call: ContextVar[object] = ContextVar("current_model_call", default=None)
"""The key of the latest model call to begin in this context."""


@dataclass
class _Run:
    name: str
    parent: Span | None
    start: float
    namespace: str
    span: Span | None = None
    """Set if the run is a step. A graph is known to be one only when its first node starts."""
    is_the_agent: bool = False
    state: Mapping[str, Any] | None = None
    """What a node got."""


class LangChainSteps(BaseCallbackHandler):
    """It never blocks, so it runs in the agent's own task and context."""

    run_inline = True

    def __init__(self, trace: Trace, asked: Iterable[Message], *, of_a_runnable: bool) -> None:
        self._trace = trace
        self._of_a_runnable = of_a_runnable
        self._runs: dict[UUID | None, _Run] = {}
        self._shown = {_identity(message) for message in asked}
        """The messages that the transition or an earlier step holds."""

    def enclosing(self, parent_run: UUID | None = None) -> Span | None:
        """The step in which a new one begins. By default the run is that of the calling code."""
        callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
        run = self._runs.get(parent_run or getattr(callbacks, "parent_run_id", None))
        return self._trace.enclosing(run.span or run.parent if run else None)

    def _begin(self, details: Mapping[str, Any], kind: StepKind | None, input: Any = None) -> _Run:
        name, parent = details.get("name") or "", self.enclosing(details.get("parent_run_id"))
        run = self._runs[details["run_id"]] = _Run(
            name, parent, perf_counter(), _namespace(details)
        )
        run.span = self._trace.begin(kind, name, parent, input) if kind else None
        return run

    def _end(self, run_id: UUID, output: Any = None, error: Any = None) -> None:
        if (run := self._runs.pop(run_id, None)) and run.span:
            run.span.end(output, error)

    def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:
        tags, above = details.get("tags") or (), details.get("parent_run_id")
        graph, is_a_node = self._runs.get(above), any(tag.startswith(_NODE_TAG) for tag in tags)
        # A `@task` of LangGraph's functional API has no such tag, but a namespace of its own.
        is_a_task = graph and graph.namespace and _namespace(details) not in ("", graph.namespace)
        if TAG_HIDDEN in tags or not (is_a_node or is_a_task):
            run = self._begin(details, None)
            run.is_the_agent = self._of_a_runnable and not (above or run.parent)
            return
        if graph and is_a_node and not (graph.span or graph.is_the_agent):
            graph.span = self._trace.begin("agent", graph.name, graph.parent)
            graph.span.start = graph.start
        # A node may change its state in place, and return it.
        state = _fields(inputs) or {}
        state = {name: list(each) if type(each) is list else each for name, each in state.items()}
        self._begin(details, "node").state = state

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        run = self._runs.get(run_id)
        is_a_node = run and run.state is not None
        self._end(run_id, self._update(outputs, run.state or {}) if run and is_a_node else None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        # LangGraph raises this to hand control to the graph above.
        self._end(run_id, error=None if isinstance(error, ParentCommand) else error)

    on_tool_error = on_retriever_error = on_chain_error

    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        arguments = details.get("inputs")
        details["name"] = (serialized or {}).get("name") or details.get("name")
        self._begin(details, "tool", input_str if arguments is None else arguments)

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        if isinstance(output, Command):
            self._end(run_id, self._update(output, {}))
        elif not isinstance(output, ToolMessage):
            self._end(run_id, output)
        else:
            self._shown.add(_identity(as_dict(output)))
            self._end(run_id, **{"error" if output.status == "error" else "output": output.content})

    def on_retriever_start(self, serialized: Any, query: str, **details: Any) -> None:
        self._begin(details, "retriever", query)

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **details: Any) -> None:
        self._end(run_id, [_shown_as(each) for each in documents])

    def on_chat_model_start(self, *_: Any, run_id: UUID, **details: Any) -> None:
        current_model_call.set(run_id)

    on_llm_start = on_chat_model_start

    def model_input(self, prompt: Sequence[BaseMessage]) -> list[dict[str, Any]] | None:
        """What is new among the system messages and those after the model's last turn."""
        last = max((n for n, each in enumerate(prompt) if isinstance(each, AIMessage)), default=-1)
        recent = (each for n, each in enumerate(prompt) if n > last or each.type == "system")
        return self._not_yet_shown(recent) or None

    def model_output(self, message: BaseMessage) -> dict[str, Any]:
        self._shown.add(_identity(shown := as_dict(message)))
        return shown

    def _not_yet_shown(self, values: Iterable[Any]) -> list[Any]:
        new = []
        for value in map(_shown_as, values):
            if isinstance(value, Mapping) and "role" in value and "content" in value:
                if (identity := _identity(value)) in self._shown:
                    continue
                self._shown.add(identity)
            new.append(value)
        return new

    def _update(self, output: Any, state: Mapping[str, Any]) -> Any:
        """What a node changed, without the messages that other steps hold."""
        if isinstance(output, Command):
            return self._update(output.update, state)
        if isinstance(output, list) and any(isinstance(each, Command) for each in output):
            updates = [update for each in output if (update := self._update(each, state))]
            return updates[0] if len(updates) == 1 else updates or None
        if (values := _fields(output)) is None:
            return next(iter(self._not_yet_shown([output])), None)
        changed: dict[str, Any] = {}
        for name, value in values.items():
            before = state.get(name)
            given, old = (each if isinstance(each, list) else [each] for each in (value, before))
            if name == "messages" or any(isinstance(each, BaseMessage) for each in given):
                known = set(map(id, old))
                new = self._not_yet_shown(each for each in given if id(each) not in known)
                changed |= {name: new} if new else {}
            elif list(map(id, given)) != list(map(id, old)):
                changed[name] = list(map(_shown_as, given)) if given is value else _shown_as(value)
        return changed or None


current_steps: ContextVar[LangChainSteps | None] = ContextVar("current_steps", default=None)
register_configure_hook(current_steps, inheritable=True)


def as_dict(message: BaseMessage) -> dict[str, Any]:
    role = getattr(message, "role", None) or _ROLES.get(message.type, message.type)
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    optional = {
        "reasoning": message.additional_kwargs.get("reasoning_content"),
        "tool_calls": [{"name": call["name"], "args": call["args"]} for call in calls],
    }
    return {"role": role, "content": str(message.text)} | {n: v for n, v in optional.items() if v}


def _namespace(details: Mapping[str, Any]) -> str:
    return str((details.get("metadata") or {}).get("langgraph_checkpoint_ns", ""))


def _identity(message: Mapping[str, Any]) -> int:
    return hash((str(message["role"]), str(message["content"]), str(message.get("tool_calls"))))


def _shown_as(value: Any) -> Any:
    if isinstance(value, Document):
        return {"content": value.page_content, "metadata": value.metadata}
    return as_dict(value) if isinstance(value, BaseMessage) else value


def _fields(state: Any) -> Mapping[str, Any] | None:
    """A graph's state may be a dict, a dataclass or a Pydantic model."""
    if isinstance(state, Mapping):
        return state
    is_a_schema = is_dataclass(state) or isinstance(state, BaseModel)
    return getattr(state, "__dict__", None) if is_a_schema and _shown_as(state) is state else None
