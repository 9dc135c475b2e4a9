"""An item while it is being read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tasks.tables.rows import Place


@dataclass(slots=True)
class Draft:
    """An item whose key may yet be a letter, a number or an option's text."""

    place: Place
    id: str
    question: str
    domain: str | None
    remarks: list[str]
    """What the user should know of how it was read."""
    has_passage: bool = False
    level: str = ""
    """As written, since the column counts only if all of it is whole numbers."""
    options: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    has_letters: bool = False
    """Whether the file gives the options' order, so that a letter can name one."""
    key: str | None = None
    key_column: str | None = None
    key_readings: Sequence[str] = ()
    """The ways of reading a key that fit the file best."""
    index: int | None = None
    """The key's position, once there is no doubt of it."""
    answers: tuple[str, ...] = ()
    distractors: tuple[str, ...] = ()
    is_unanswerable: bool = False
    is_printed: bool = False
    """Whether the row is in the form that `arena items` prints, which leaves nothing to infer."""
    unused: dict[str, Any] = field(default_factory=dict)
    """Of a row with no options: the values that could have been its options."""
    argument_cells: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, str] = field(default_factory=dict)

    @property
    def has_key(self) -> bool:
        return self.index is not None or self.key is not None or self.is_unanswerable
