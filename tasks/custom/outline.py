"""All of a user's task that is data: enough to score, draw and report a run of it."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, StringConstraints

from graphs.records import Phase

END = "end"
MEASURE = "measure"
"""The node that closes every episode, and records what each metric makes of it."""

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")]
Measure = Literal["mean", "auroc2"]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class NodeOutline(_Data):
    phase: Phase
    to: list[Name] | None
    """By default the node that was declared next."""


class MetricOutline(_Data):
    meaning: str
    measure: Measure
    floor: float | None
    lower_is_better: bool


class Outline(_Data):
    name: Name
    summary: str
    conditions: list[Name]
    max_steps: PositiveInt
    nodes: dict[Name, NodeOutline] = {}
    metrics: dict[Name, MetricOutline] = {}
    validated: bool = False
    """Whether it had an ideal and a blind policy, with their expected scores."""
    source: str = ""
    """What `--task` was given."""
    version: str = ""
    """A fingerprint of its code."""

    def targets(self, node: str) -> list[str]:
        order = [*self.nodes, END]
        return self.nodes[node].to or [order[order.index(node) + 1]]
