"""Check what a user passes to a public measure, and turn it into arrays."""

from collections.abc import Sized
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scoring.estimates import Flags, Floats


def numbers(name: str, given: ArrayLike) -> Floats:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, none missing: {error}") from None
    if values.ndim != 1:
        raise ValueError(f"{name} must have one dimension, and has {values.ndim}.")
    require(name, values, np.isfinite(values), "must be finite, with no NaN or missing value")
    return values


def flags(name: str, given: ArrayLike) -> Flags:
    values = numbers(name, given)
    require(name, values, (values == 0) | (values == 1), "must be true or false, or 1 or 0")
    return np.asarray(values == 1)


def whole_numbers(name: str, given: ArrayLike, least: int) -> Floats:
    values = numbers(name, given)
    is_valid = (values >= least) & (values % 1 == 0)
    require(name, values, is_valid, f"must hold whole numbers from {least} up")
    return values


def labels(name: str, given: ArrayLike) -> list[Any]:
    values = np.asarray(given, dtype=object)
    if values.ndim != 1:
        raise ValueError(f"{name} must have one dimension, and has {values.ndim}.")
    for position, label in enumerate(values):
        # By its text, since pandas' NA refuses to be compared.
        if label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>")):
            raise ValueError(f"{name} is missing (None or NaN) at position {position}.")
    return list(values)


def positive_integer(name: str, given: int) -> int:
    if not isinstance(given, Integral) or given < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, and is {given!r}.")
    return int(given)


def same_length(**columns: Sized) -> None:
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise ValueError(f"The lengths differ: {lengths}.")


def require(name: str, values: Floats, is_valid: Flags, rule: str) -> None:
    if not is_valid.all():
        position = int(is_valid.argmin())
        raise ValueError(f"{name} {rule}, but has {values[position]} at position {position}.")
