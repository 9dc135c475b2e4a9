"""`arena.Task`: how a user declares a task."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from graphs.records import Phase, Request
from tasks.custom.episode import Episode
from tasks.custom.outline import END, MEASURE, Measure, MetricOutline, NodeOutline, Outline
from tasks.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
Model = TypeVar("Model", bound=BaseModel)


class DeclaredPolicy(NamedTuple):
    respond: Callable[[Request, Episode], Any]
    expected: Mapping[str, float]
    blind: bool


@dataclass
class Code:
    """The functions of a task, each by its name. A stored run has none."""

    nodes: dict[str, Callable[[Episode], Any]] = field(default_factory=dict)
    metrics: dict[str, Callable[[Episode], Any]] = field(default_factory=dict)
    policies: dict[str, DeclaredPolicy] = field(default_factory=dict)


class Task:
    """Each item is dealt one of `conditions`. `max_steps` bounds a graph with a loop."""

    def __init__(
        self, name: str, summary: str, *, conditions: Sequence[str] = ("all",), max_steps: int = 25
    ) -> None:
        given = {"name": name, "summary": summary, "conditions": conditions, "max_steps": max_steps}
        self._outline = _checked(Outline, "a task", **given)
        self._code = Code()

    def node(
        self, phase: Phase, *, to: Sequence[str] | None = None, name: str | None = None
    ) -> Callable[[Function], Function]:
        """Nodes follow each other as declared. With `to`, one returns where to go, or "end"."""

        def add(act: Function) -> Function:
            label = _new_name(name or act.__name__, "node", [*self._code.nodes, END, MEASURE])
            targets = [to] if isinstance(to, str) else to
            self._outline.nodes[label] = _checked(NodeOutline, label, phase=phase, to=targets)
            self._code.nodes[label] = act
            return act

        if callable(phase):
            raise InputError('Give the node its phase, as in @task.node("monitor").')
        return add

    def metric(
        self,
        meaning: str,
        *,
        floor: float | None = None,
        measure: Measure = "mean",
        lower_is_better: bool = False,
        name: str | None = None,
    ) -> Callable[[Function], Function]:
        """The function gives one episode's value, or `None` to leave the episode out.

        For `auroc2` a value is (confidence, correct). `floor` is what the best blind policy gets.
        """
        given = {"floor": floor, "measure": measure, "lower_is_better": lower_is_better}
        outline = _checked(MetricOutline, "a metric", meaning=meaning, **given)

        def add(value_of: Function) -> Function:
            label = _new_name(name or value_of.__name__, "metric", self._code.metrics)
            self._outline.metrics[label], self._code.metrics[label] = outline, value_of
            return value_of

        return add

    def policy(
        self,
        *,
        expected: Mapping[str, float] | None = None,
        blind: bool = False,
        name: str | None = None,
    ) -> Callable[[Function], Function]:
        """`sim:NAME`, with the scores that it should get. A `blind` one ignores the question."""

        def add(respond: Function) -> Function:
            label = _new_name(name or respond.__name__, "policy", self._code.policies)
            self._code.policies[label] = DeclaredPolicy(respond, expected or {}, blind)
            return respond

        return add


def parts_of(task: Task) -> tuple[Outline, Code]:
    """As it now stands, if it is complete."""
    name, code = task._outline.name, task._code
    outline = _checked(Outline, f"the task {name}", **task._outline.model_dump())
    for kind, declared in (("node", outline.nodes), ("metric", outline.metrics)):
        if not declared:
            raise InputError(f"The task {name} has no {kind}. Declare one with @task.{kind}.")
    if not outline.conditions or len(set(outline.conditions)) < len(outline.conditions):
        raise InputError(
            f"The task {name} has the conditions {outline.conditions}. Name each once."
        )
    for node in outline.nodes:
        _require_among(outline.targets(node), [*outline.nodes, END], f"The node {node} leads to")
    for label, policy in code.policies.items():
        plain = [metric.partition("[")[0] for metric in policy.expected]
        _require_among(plain, list(outline.metrics), f"The policy {label} expects the metric")
    return outline, code


def _new_name(name: str, kind: str, taken: Collection[str]) -> str:
    if name in taken:
        raise InputError(f"The task already has a {kind} {name!r}. Rename it, or give it a name=.")
    return name


def _require_among(names: Sequence[str], known: Sequence[str], subject: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{subject} {name!r}, which is none of: {', '.join(known)}.")


def _checked(model: type[Model], whose: str, /, **values: Any) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        is_a_name = problem["type"] == "string_pattern_mismatch"
        advice = "Use a letter, then letters, digits, _ or -" if is_a_name else problem["msg"]
        raise InputError(
            f"Bad value {problem['input']!r} for the {problem['loc'][0]} of {whose}. {advice}."
        ) from None
