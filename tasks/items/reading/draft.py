"""An item while it is being read."""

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
    level: int | None = None
    options: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    key: str | None = None
    key_column: str | None = None
    index: int | None = None
    """The key's position, once there is no doubt of it."""
    answers: tuple[str, ...] = ()
    distractors: tuple[str, ...] = ()
    is_unanswerable: bool = False
    is_printed: bool = False
    """Whether the row is in the form that `arena items` prints, which leaves nothing to infer."""
    unused: dict[str, Any] = field(default_factory=dict)
    """Of a row with no options: the values that could have been its options."""

    @property
    def has_key(self) -> bool:
        return self.index is not None or self.key is not None or self.is_unanswerable
