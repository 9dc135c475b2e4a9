"""Which episodes stand behind a score."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from graphs.records import FAILURES, GRADE_OF, Transition
from scoring.stats.estimates import Flags, Metric


@dataclass(frozen=True)
class Basis:
    """A row is what the score's n counts: an episode, or else a reply or a statement in one."""

    rows: Sequence[str]
    """The episode of each."""
    among: Flags
    about: str
    """What the rows in `among` are, in the plural."""
    marked: Flags | None = None
    mark: str = ""
    """What sets the marked rows apart, in a word or two."""
    is_count: bool = False
    """Whether the score is the number of marked rows."""

    @property
    def n(self) -> int:
        return int(self.among.sum())

    def episodes(self) -> set[str]:
        return set(compress(self.rows, self.among))

    def marked_episodes(self) -> set[str]:
        return set() if self.marked is None else set(compress(self.rows, self.among & self.marked))


def of_shares(
    metrics: Iterable[Metric], rows: Sequence[str], wording: Mapping[str, tuple[str, str]] = {}
) -> dict[str, Basis]:
    """For those of the metrics that are shares, with the episodes of the numerator marked.

    `wording` gives `about` and `mark` for a metric, and so for its breakdowns.
    """
    plain = "cases that the score is a share of", "counted"
    found = {}
    for metric in metrics:
        if metric.share_of is not None and metric.hits is not None:
            about, mark = wording.get(metric.name.partition("[")[0], plain)
            is_count = metric.scale != 1
            found[metric.name] = Basis(rows, metric.share_of, about, metric.hits, mark, is_count)
    return found


def of_failures(transitions: Sequence[Transition]) -> dict[str, Basis]:
    """For `count_failures`."""
    replies = [t for t in transitions if t.is_by_an_agent]
    rows, every = [reply.episode for reply in replies], np.ones(len(replies), dtype=bool)
    statuses = np.array([reply.status for reply in replies], dtype=str)
    return {
        f"{status}_replies": Basis(rows, every, "replies", statuses == status, status, True)
        for status in FAILURES
    }


def of_grades(transitions: Sequence[Transition]) -> dict[str, Basis]:
    """For `count_grades`."""
    grades = [t for t in transitions if GRADE_OF in t.facts]
    rows, every = [grade.episode for grade in grades], np.ones(len(grades), dtype=bool)
    ways = np.array([grade.facts["graded_by"] or "" for grade in grades], dtype=str)
    return {
        name: Basis(rows, every, "open answers", ways == way, name.replace("_", " "))
        for name, way in (
            ("graded_by_string", "string"),
            ("graded_by_judge", "judge"),
            ("ungraded", ""),
        )
    }
