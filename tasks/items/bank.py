"""The items of a file, a folder or a data set."""

from dataclasses import dataclass

from graphs.records import Item


@dataclass(frozen=True)
class Bank:
    items: list[Item]
    warnings: list[str]
