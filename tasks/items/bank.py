"""The items of a file, a folder or a data set."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphs.records import Item


@dataclass(frozen=True)
class Bank:
    items: Sequence[Item]
    warnings: list[str]
