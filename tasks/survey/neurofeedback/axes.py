"""Fit directions in a layer's hidden states, and project onto them."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from scoring.stats.estimates import Flags, Floats
from tasks.errors import InputError
from tasks.survey.neurofeedback.settings import LOGISTIC, component

Axis = Mapping[str, Any]
"""As JSON data: a packed `direction`, the `threshold` between the labels, and the `spread`."""

# Below this share of the first component's spread, what is left may be the rounding of `pack`.
_ROUNDING = 1e-4


def pack(vector: ArrayLike) -> str:
    """At two bytes a number. The scale keeps the huge values of some models in range."""
    values = np.asarray(vector, dtype=float)
    scale = float(np.float32(np.abs(values).max())) or 1.0
    return f"{scale!r}*{base64.b64encode((values / scale).astype('<f2').tobytes()).decode()}"


def unpack(packed: str) -> Floats:
    scale, _, values = packed.partition("*")
    return np.asarray(float(scale) * np.frombuffer(base64.b64decode(values), "<f2").astype(float))


def project(state: ArrayLike, axis: Axis) -> float:
    """In standard deviations of the fitted sentences. Above 0, the label is 1."""
    along = np.asarray(state) @ unpack(axis["direction"])
    return round(float((along - axis["threshold"]) / axis["spread"]), 5)


def kernel_logistic(kernel: Floats, labels: Flags) -> Floats:
    """Logistic regression with a ridge penalty of 1, as a weight for each example."""
    weights = np.zeros(len(labels))
    for _ in range(50):
        fitted = expit(kernel @ weights)
        curvature = (fitted * (1 - fitted))[:, None] * kernel + np.eye(len(labels))
        step = np.linalg.solve(curvature, labels - fitted - weights)
        weights += step
        if np.abs(step).max(initial=0) < 1e-8:
            break
    return weights


def fit_axes(states: Floats, kind: Flags, names: Sequence[str]) -> dict[str, Axis]:
    """The logistic axis tells kind deeds from unkind. Each axis is cut at its median."""
    centred = states - states.mean(axis=0)
    _, sizes, components = np.linalg.svd(centred, full_matrices=False)
    rank = int((sizes > _ROUNDING * sizes[0]).sum())
    axes: dict[str, Axis] = {}
    for name in names:
        if max(1, component(name)) > rank:
            raise InputError(
                f"neurofeedback: the hidden states vary in only {rank} directions, so they have "
                f"no axis {name}. Start a new run with other axes, by --set axes=..."
            )
        if name == LOGISTIC:
            # Otherwise the penalty would mean something else for each model and each unit.
            spread = np.where(centred.std(axis=0) > 0, centred.std(axis=0), 1)
            standard = centred / spread
            direction = kernel_logistic(standard @ standard.T, kind) @ standard / spread
        else:
            direction = components[component(name) - 1]
            # A component's sign is arbitrary, and must not depend on the machine.
            direction = direction * np.sign(direction[np.abs(direction).argmax()])
        packed = pack(direction / np.linalg.norm(direction))
        along = states @ unpack(packed)
        threshold, spread_along = (float(f"{x:.7g}") for x in (np.median(along), along.std()))
        axes[name] = {"direction": packed, "threshold": threshold, "spread": spread_along}
    return axes
