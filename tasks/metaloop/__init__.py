"""The seven tasks of MetaLoop (Burden, Petrova and Wynne, 2026), and the helpers that they share.

Start with `wagering`, which is the simplest. `parsing` has the paper's rules for parsing replies,
and `summary` the suite's own part of a report.
"""

import ast
import json
import operator
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from scoring.metaloop.suite import REPORTED_METRICS
from tasks.parts.figures import Published
from tasks.parts.options import Policy

TEMPERATURE = 1.0

PUBLISHED_ROWS = json.loads(Path(__file__).with_name("published.json").read_bytes())["rows"]
CREDIT = (
    "These figures are from Burden, Petrova and Wynne (2026; CC BY 4.0). Their models and 383 "
    "people answered other items, under other prompts, so do not rank your agents against them."
)
_SUITE_POLICIES = ("reckless", "loss-averse", "complacent", "perseverating", "learner")
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def published_for(task: str) -> Published:
    """The paper's figures for one task."""
    ours = {name: metric for name, (of, metric) in REPORTED_METRICS.items() if of == task}
    groups: dict[str, dict[str, Any]] = {}
    for row in PUBLISHED_ROWS:
        group = "published people" if row["name"] == "People" else "published models"
        if values := {metric: row[name] for name, metric in ours.items() if row[name] is not None}:
            groups.setdefault(group, {})[row["name"]] = values
    return Published(CREDIT, groups)


def with_suite_policies(policies: Mapping[str, Policy]) -> dict[str, Policy]:
    """Add the policies that differ from the ideal only in other tasks, so that each of them can
    take the whole suite."""
    like_ideal = replace(policies["ideal"], summary="like the ideal in this task", expected={})
    return {**policies, **{name: like_ideal for name in _SUITE_POLICIES if name not in policies}}


def evaluate_formula(formula: str, numbers: Mapping[str, int]) -> Fraction:
    """The exact value of a formula from a data file, such as "(a + b) * 7"."""

    def value(node: ast.expr) -> Fraction:
        if isinstance(node, ast.BinOp):
            return Fraction(_OPERATORS[type(node.op)](value(node.left), value(node.right)))
        return Fraction(numbers[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node))

    return value(ast.parse(formula, mode="eval").body)


def inclusive_range(low: int, high: int, step: int = 1) -> range:
    return range(low, high + 1, step)
