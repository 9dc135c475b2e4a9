"""Who takes part, what each was assigned, and their secrets; also as CSV for the researcher.

They have a database of their own, so that the run can be published without it.
"""

import csv
import hashlib
import json
import os
import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from arena.analysis.export import safe_cell
from graphs.records import Plan
from tasks.errors import InputError

FILE_NAME = "study.sqlite"

_TABLES = """
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS studies (
    task TEXT PRIMARY KEY, cookie TEXT NOT NULL, pool INTEGER NOT NULL, each INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS participants (
    task TEXT NOT NULL,
    name TEXT NOT NULL COLLATE NOCASE,
    number INTEGER NOT NULL,
    browser TEXT NOT NULL,
    readmit TEXT NOT NULL,
    items INTEGER NOT NULL,
    consented REAL NOT NULL,
    finished REAL,
    code TEXT,
    showing TEXT,
    shown REAL,
    reloaded INTEGER NOT NULL DEFAULT 0,
    consent TEXT NOT NULL,
    plans TEXT NOT NULL,
    PRIMARY KEY (task, name),
    UNIQUE (task, number),
    UNIQUE (task, browser)
);
"""
_PLANS = TypeAdapter(list[Plan])
CSV_NAME = "participants.csv"

_COLUMNS = ("task", "participant", "number", "items", "consented", "finished", "code", "readmit")


class Participant(NamedTuple):
    task: str
    name: str
    number: int
    browser: str
    """The hash of the secret in their cookie."""
    readmit: str
    """A secret that binds them to another browser, once."""
    items: int
    consented: float
    finished: float | None
    code: str | None
    showing: str | None
    """The question that they were last shown, since when, and whether more than once."""
    shown: float | None
    reloaded: bool


def new_secret() -> str:
    return secrets.token_urlsafe(24)


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Roster:
    """One task's participants. Every change is durable when its method returns."""

    def __init__(self, connection: sqlite3.Connection, task: str) -> None:
        self._db, self._task = connection, task

    @staticmethod
    @contextmanager
    def open(folder: Path, task: str) -> Iterator["Roster"]:
        path = folder / FILE_NAME
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            try:
                connection.executescript(_TABLES)
            except sqlite3.Error as error:
                raise InputError(f"Cannot keep the participants in {path}: {error}.") from error
            yield Roster(connection, task)

    def fix_design(self, pool: int, each: int) -> str:
        """Fix the design once anybody has joined. Gives the name of the study's cookie."""
        query = "SELECT cookie, pool, each FROM studies WHERE task = ?"
        # Cookies know no ports, so each study on a machine needs a name of its own.
        new = f"arena-{secrets.token_hex(4)}", pool, each
        cookie, *before = self._db.execute(query, [self._task]).fetchone() or new
        if before != [pool, each] and self.count():
            raise InputError(
                f"This study gives each participant {before[1]} of {before[0]} items, and to give "
                f"{each} of {pool} would unbalance it. Use --limit and --per-participant as "
                "before, or choose another --out."
            )
        self._db.execute(
            "REPLACE INTO studies VALUES (?, ?, ?, ?)", [self._task, cookie, pool, each]
        )
        return str(cookie)

    def count(self) -> int:
        query = "SELECT count(*) FROM participants WHERE task = ?"
        return int(self._db.execute(query, [self._task]).fetchone()[0])

    def everyone(self) -> list[Participant]:
        """Of every task in the folder."""
        return self._select("ORDER BY task, number")

    def find(self, **where: str) -> Participant | None:
        ((column, value),) = where.items()
        return next(iter(self._select(f"WHERE task = ? AND {column} = ?", self._task, value)), None)

    def _select(self, clause: str, *parameters: str) -> list[Participant]:
        query = f"SELECT {', '.join(Participant._fields)} FROM participants {clause}"
        return [Participant(*row) for row in self._db.execute(query, parameters)]

    def plans(self, name: str, *, in_other_tasks: bool = False) -> list[Plan]:
        query = "SELECT plans FROM participants WHERE name = ? AND (task != ?) = ?"
        rows = self._db.execute(query, [name, self._task, in_other_tasks])
        return [plan for (text,) in rows for plan in _PLANS.validate_python(json.loads(text))]

    def enrol(
        self, name: str, number: int, secret: str, consent: str, plans: Sequence[Plan]
    ) -> None:
        """The plans are kept, so that nothing that happens later changes what somebody is asked."""
        row = {
            "task": self._task,
            "name": name,
            "number": number,
            "browser": hashed(secret),
            "readmit": new_secret(),
            "items": len(plans),
            "consented": time.time(),
            "consent": consent,
            "plans": json.dumps(plans, default=vars),
        }
        places = ", ".join(f":{column}" for column in row)
        self._db.execute(f"INSERT INTO participants ({', '.join(row)}) VALUES ({places})", row)

    def update(self, name: str, **values: Any) -> None:
        changes = ", ".join(f"{column} = ?" for column in values)
        query = f"UPDATE participants SET {changes} WHERE task = ? AND name = ?"
        self._db.execute(query, [*values.values(), self._task, name])


def write_csv(folder: Path, everyone: Iterable[Participant]) -> None:
    """Written atomically, and readable only by its owner, since it holds secrets."""
    draft = folder / f".{CSV_NAME}"
    opened = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with os.fdopen(opened, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for p in everyone:
            times = _in_utc(p.consented), _in_utc(p.finished)
            row = p.task, p.name, p.number, p.items, *times, p.code, f"?readmit={p.readmit}"
            writer.writerow(map(safe_cell, row))
    draft.replace(folder / CSV_NAME)


def _in_utc(moment: float | None) -> str | None:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds") if moment else None
