"""Read a task's own items, such as cases or conversations, from a user's JSON or JSON Lines."""

from collections.abc import Callable
from dataclasses import dataclass

from graphs.records import Item
from tasks.errors import InputError
from tasks.items.order import distinct, warn_of_copies
from tasks.items.tables import read_tables
from tasks.items.tables.rows import Dialect, Row, Source
from tasks.paths import users_path

SUFFIXES = (".json", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class MaterialFile:
    task: str
    noun: str
    """What one of its items is called."""

    @property
    def example(self) -> str:
        return f"`arena items --task {self.task} --limit 1` prints an example."

    def source(self, written: str) -> Source:
        path = users_path(written)
        if path.suffix.lower() not in SUFFIXES or not path.is_file():
            problem = "it is no .json or .jsonl file" if path.exists() else "there is no such file"
            raise InputError(f"Cannot read {self.noun}s from {written}: {problem}. {self.example}")
        return Source(path, written, Dialect(is_header=lambda _: True, setting_prefix=""))

    def read(self, written: str, as_item: Callable[[Row], Item]) -> tuple[list[Item], list[str]]:
        """The items, and warnings about them."""
        source = self.source(written)
        items: dict[str, Item] = {}
        for row in (row for table in read_tables(source) for row in table.rows):
            item = as_item(row)
            if item.id in items:
                what = f"the id {item.id!r}" if row.values.get("id") else f"this {self.noun}"
                raise InputError(f"{row.place}: {what} stands twice in the file. Keep one.")
            items[item.id] = item
        if not items:
            raise InputError(f"{written} holds no {self.noun}. {self.example}")
        every = list(items.values())
        return distinct(every), source.warnings + warn_of_copies(every, written)
