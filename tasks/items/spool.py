"""Items that wait on disk, so that a run of any length takes the same memory."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import overload

from graphs.records import Item

_MOST_IN_MEMORY = 2000


class _Shelf:
    def __init__(self, items: Iterable[Item]) -> None:
        # With no name, SQLite keeps a private file that is gone when the process is.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        rows = enumerate(map(pickle.dumps, items))
        try:
            with self._database as db:
                db.execute("CREATE TABLE items (place INTEGER PRIMARY KEY, item BLOB)")
                self.size = db.executemany("INSERT INTO items VALUES (?, ?)", rows).rowcount
        except sqlite3.Error as error:
            raise OSError(
                f"Cannot keep the items in a temporary file: {error}. Make room, or set TMPDIR."
            ) from error

    def at(self, place: int) -> Item:
        query = "SELECT item FROM items WHERE place = ?"
        item: Item = pickle.loads(self._database.execute(query, [place]).fetchone()[0])
        return item


class Spool(Sequence[Item]):
    def __init__(self, shelf: _Shelf, places: range) -> None:
        self._shelf = shelf
        self._places = places

    @classmethod
    def of(cls, items: Iterator[Item]) -> Sequence[Item]:
        """A few stay in a list."""
        first = list(islice(items, _MOST_IN_MEMORY + 1))
        if len(first) <= _MOST_IN_MEMORY:
            return first
        shelf = _Shelf(chain(first, items))
        return cls(shelf, range(shelf.size))

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Item]:
        return map(self._shelf.at, self._places)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> "Spool": ...

    def __getitem__(self, index: int | slice) -> "Item | Spool":
        if isinstance(index, slice):
            return Spool(self._shelf, self._places[index])
        return self._shelf.at(self._places[index])
