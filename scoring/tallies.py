"""Count right and wrong answers at each level of confidence, for every resample at once."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from scoring.binning import Integers
from scoring.estimates import Flags, Floats

Result = TypeVar("Result")


@dataclass(frozen=True)
class Tally:
    """A row is a resample and a column a level, in rising order of confidence."""

    levels: Floats
    rights: Floats
    wrongs: Floats

    @cached_property
    def trials(self) -> Floats:
        return self.rights + self.wrongs

    @cached_property
    def trials_up_to(self) -> Floats:
        """At or below each level."""
        return self.trials.cumsum(axis=1)

    @cached_property
    def wrongs_up_to(self) -> Floats:
        return self.wrongs.cumsum(axis=1)

    @cached_property
    def n_right(self) -> Floats:
        return np.asarray(self.rights.sum(axis=1))

    @cached_property
    def n_wrong(self) -> Floats:
        return np.asarray(self.wrongs.sum(axis=1))

    @property
    def n(self) -> Floats:
        return self.n_right + self.n_wrong

    @property
    def pairs(self) -> Floats:
        """Of one right and one wrong answer."""
        return self.n_right * self.n_wrong


def tallier(confidence: Floats, correct: Flags, among: Flags) -> Callable[[Floats], Tally]:
    """Sorts once, so that each matrix of weights costs one pass."""
    members = np.flatnonzero(among)
    members = members[np.argsort(confidence[members], kind="stable")]
    levels, starts = np.unique(confidence[members], return_index=True)
    is_right = correct[members]

    def tally(weights: Floats) -> Tally:
        ordered = weights.take(members, axis=1)
        rights = sum_runs(ordered * is_right, starts)
        return Tally(levels, rights, sum_runs(ordered, starts) - rights)

    return tally


def sum_runs(table: Floats, starts: Integers) -> Floats:
    """Add up the columns from each start to the next."""
    return table if len(starts) == table.shape[1] else np.add.reduceat(table, starts, axis=1)


def row_dot(left: Floats, right: Floats) -> Floats:
    """Each row's sum of products. `right` may be one row for all."""
    return np.asarray(np.einsum("...j,...j", left, right))


def once_per_matrix(compute: Callable[[Floats], Result]) -> Callable[[Floats], Result]:
    """Share work among statistics. A result is kept only as long as its weights exist."""
    results: dict[int, Result] = {}

    def shared(weights: Floats) -> Result:
        key = id(weights)
        if key not in results:
            results[key] = compute(weights)
            weakref.finalize(weights, results.pop, key)
        return results[key]

    return shared
