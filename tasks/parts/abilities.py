"""A task's rows in the scorecard, and the findings that say what an agent should fix."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Ability:
    """A headline metric in plain words."""

    metric: str
    label: str
    """What a good agent does, in at most 30 characters: "Knows when it is wrong"."""
    _: KW_ONLY
    problem: str | None = None
    """A sentence without its full stop, for an agent that falls short: "It misses its errors"."""
    enough: float = 0
    """The problem is reported only where the whole interval is worse than this."""
    worst: float = 0
    """The value at which the problem is as bad as it gets. It puts problems in order."""
    stands_in_for: str | None = None
    """A metric. This one is shown only where some agent has no value for that."""
    is_overall: bool = False
    """Whether it sums up the others, so that agents are ranked by it."""


class Finding(NamedTuple):
    """Something that an agent should fix."""

    metric: str
    text: str
    """A sentence with the figure behind it."""
    severity: float
    """From 0, where it is barely worth fixing, to 1."""
