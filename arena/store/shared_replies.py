"""The replies that a sweep's cells share, as they came and before any parser or wrapper.

Each cell also records them as its own transitions, so no score depends on this file.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from arena.store.schema import connect_to_read, is_damage
from graphs.records import Reply
from graphs.seeding import digest
from tasks.errors import InputError

_FILE_NAME = "shared.sqlite"
_NUMPY = "__numpy__"
_TABLE = """
CREATE TABLE IF NOT EXISTS replies (
    request TEXT NOT NULL,
    cell TEXT NOT NULL,
    condition TEXT NOT NULL,
    actor TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (request, cell, condition)
)
"""


class TimedReply(NamedTuple):
    reply: Reply
    started: float | None
    seconds: float | None


class Offer(NamedTuple):
    """A reply to some request, and where it was given."""

    cell: str
    condition: str
    body: str

    def unpack(self) -> TimedReply:
        values, started, seconds = json.loads(self.body, object_hook=_from_json)
        return TimedReply(Reply(**values), started, seconds)


def _to_json(value: object) -> dict[str, Any]:
    """With its type, so that every cell reads the very same value."""
    if isinstance(value, np.generic | np.ndarray) and value.dtype.char in "?bhilqBHILQefdU":
        return {_NUMPY: [value.tolist(), value.dtype.str]}
    raise TypeError


def _from_json(table: dict[str, Any]) -> Any:
    return np.array(*table[_NUMPY])[()] if _NUMPY in table else table


class SharedReplies:
    def __init__(self, connection: sqlite3.Connection) -> None:
        # A damaged row must get as far as its checksum.
        connection.text_factory = lambda data: data.decode(errors="replace")
        self._connection = connection

    @staticmethod
    @contextmanager
    def open(folder: Path | None, *, to_write: bool) -> Iterator["SharedReplies"]:
        """Only the holder of the sweep's lock may write. A missing file reads as empty."""
        path = folder / _FILE_NAME if folder else None
        with ExitStack() as stack:
            try:
                if path and to_write:
                    db = stack.enter_context(closing(sqlite3.connect(path, isolation_level=None)))
                    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                elif path and path.exists():
                    db = stack.enter_context(closing(connect_to_read(path)))
                else:
                    db = stack.enter_context(closing(sqlite3.connect(":memory:")))
                if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise sqlite3.DatabaseError("database disk image is malformed")
                if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                    db.execute(_TABLE if to_write else _TABLE.replace("TABLE", "TEMP TABLE"))
            except sqlite3.Error as error:
                advice = "Delete it: the cells keep their replies, and share only later ones."
                raise InputError(
                    f"Cannot use {path}: {error}. {advice if is_damage(error) else ''}".strip()
                ) from error
            yield SharedReplies(db)

    def offers(self, request: str) -> list[Offer]:
        """The earliest first. A row that fails its checksum is as good as absent."""
        query = "SELECT cell, condition, body FROM replies WHERE request = ? ORDER BY rowid"
        offers = []
        for row in self._connection.execute(query, [request]):
            cell, condition, stored = map(str, row)
            checksum, _, body = stored.partition(" ")
            if checksum == digest(request, cell, condition, body):
                offers.append(Offer(cell, condition, body))
        return offers

    def add(self, request: str, cell: str, condition: str, actor: str, given: TimedReply) -> None:
        """It is committed at once, and so before the cell's own record of it."""
        defaults = vars(Reply())
        values = {name: v for name, v in vars(given.reply).items() if v is not defaults[name]}
        try:
            body = json.dumps([values, *given[1:]], separators=(",", ":"), default=_to_json)
        except (TypeError, ValueError):
            # A user's function may give any object as a field's value.
            return
        row = request, cell, condition, actor, f"{digest(request, cell, condition, body)} {body}"
        self._connection.execute("REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", row)

    def discard(self, cell: str, actor: str) -> None:
        self._connection.execute("DELETE FROM replies WHERE cell = ? AND actor = ?", [cell, actor])
