"""`study.sqlite`: each study's design, who takes part, what each was assigned, and their secrets.

They have a database of their own, so that the run can be shared without them.
"""

import hashlib
import json
import os
import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter

from arena.analysis.export import write_csv_table
from arena.store.participants import PARAMETER_PREFIX
from graphs.records import Plan
from tasks.errors import InputError
from tasks.instructions import Instructions

FILE_NAME = "study.sqlite"
CSV_NAME = "participants.csv"

_VERSION = 1
_WAIT = 30
_TABLES = """
CREATE TABLE studies (
    name TEXT PRIMARY KEY, cookie TEXT NOT NULL, secret TEXT NOT NULL, design TEXT NOT NULL
);
CREATE TABLE participants (
    id INTEGER PRIMARY KEY,
    study TEXT NOT NULL,
    name TEXT NOT NULL COLLATE NOCASE,
    number INTEGER NOT NULL,
    task_order TEXT NOT NULL,
    items INTEGER NOT NULL,
    browser TEXT,
    readmit TEXT NOT NULL UNIQUE,
    consented REAL NOT NULL,
    finished REAL,
    code TEXT,
    showing TEXT,
    shown REAL,
    reloaded INTEGER NOT NULL DEFAULT 0,
    link TEXT NOT NULL DEFAULT '{}',
    withdrawn REAL,
    erased INTEGER NOT NULL DEFAULT 0,
    points REAL,
    UNIQUE (name, study),
    UNIQUE (study, number)
);
CREATE INDEX by_browser ON participants (browser);
CREATE TABLE assignments (
    participant INTEGER PRIMARY KEY, consent TEXT NOT NULL, plans TEXT NOT NULL
);
CREATE TABLE responses (
    participant INTEGER NOT NULL,
    page TEXT NOT NULL,
    kind TEXT NOT NULL,
    passed INTEGER,
    body TEXT NOT NULL,
    PRIMARY KEY (participant, page)
);
"""
# Version 0 had a study for each task, and of its design kept only the two counts. The rest is
# inferred from the last participants: ten capitals that nobody shares may be a random code.
_FROM_VERSION_0 = f"""
ALTER TABLE studies RENAME TO old_studies;
ALTER TABLE participants RENAME TO old;
{_TABLES}
INSERT INTO participants SELECT rowid, task, name, number, task, items, browser, readmit, consented,
    finished, code, showing, shown, reloaded, '{{}}', NULL, 0, NULL FROM old;
INSERT INTO assignments SELECT rowid, consent, plans FROM old;
INSERT INTO studies SELECT task, cookie, hex(randomblob(16)), json_object(
    'tasks', json_array(task),
    'per_participant', json_object(task, each),
    'assigned', json_object(task, json_array(each, pool)),
    'consent', (SELECT consent FROM old WHERE task = s.task ORDER BY number DESC),
    'code', (
        SELECT CASE WHEN count(*) > 1 OR code NOT GLOB '{"[A-Z]" * 10}' THEN code END FROM old
        WHERE task = s.task AND finished GROUP BY code ORDER BY max(finished) DESC
    )
) FROM old_studies s;
DROP TABLE old;
DROP TABLE old_studies;
"""
_PLANS = TypeAdapter(list[Plan])


class Amendment(BaseModel):
    time: float
    joined: int
    """How many participants had joined by then."""
    name: str
    was: str


class Design(BaseModel):
    """A text is empty where there is none, and `None` where it is not known."""

    tasks: list[str]
    items: str | None = None
    items_path: str = ""
    """Where `items` was, if it is a file."""
    limit: int | None = None
    seed: int = 0
    settings: dict[str, Any] = {}
    per_participant: dict[str, int] = {}
    assigned: dict[str, tuple[int, int]] = {}
    """By task, how many items each person gets, and from how large a pool."""
    attention_checks: int = 0
    bonus_per_point: str = ""
    consent: str | None = None
    debriefing: str | None = None
    code: str | None = None
    """Without one, each participant gets their own."""
    return_url: str | None = None
    instructions: dict[str, Instructions] = {}
    """By task, so that a later release does not reword them under a running study."""
    amendments: list[Amendment] = []

    @property
    def name(self) -> str:
        return "+".join(self.tasks)

    def debriefing_for(self, tasks: Iterable[str]) -> str:
        ours = (self.instructions[task].debriefing for task in tasks if task in self.instructions)
        return self.debriefing or "\n\n".join(filter(None, ours))


class Participant(NamedTuple):
    id: int
    study: str
    name: str
    number: int
    task_order: str
    items: int
    browser: str | None
    """The hash of the secret in their browser's cookie."""
    readmit: str
    """A secret that binds them to another browser, once."""
    consented: float
    finished: float | None
    code: str | None
    showing: str | None
    """The page that they were last shown, since when, and whether more than once."""
    shown: float | None
    reloaded: bool
    link: str
    """Its other parameters, in JSON."""
    withdrawn: float | None
    erased: bool
    points: float | None
    """Kept when their answers are erased, so that they can still be paid."""

    @property
    def tasks(self) -> list[str]:
        return self.task_order.split("+") if self.task_order else []

    @property
    def parameters(self) -> dict[str, str]:
        return dict(json.loads(self.link))


class Response(NamedTuple):
    """To a page that is no whole step of an episode: a check, say, or a part of a long form."""

    kind: str
    passed: bool | None
    body: dict[str, Any]


def new_secret() -> str:
    return secrets.token_urlsafe(24)


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Roster:
    """Every change is durable when its method returns."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > _VERSION:
            raise InputError(f"This {FILE_NAME} is from a later release. Upgrade Arena to open it.")
        if version < _VERSION:
            is_old = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
            script = _FROM_VERSION_0 if is_old else _TABLES
            connection.executescript(f"BEGIN; {script} PRAGMA user_version = {_VERSION}; COMMIT;")

    @staticmethod
    @contextmanager
    def open(folder: Path) -> Iterator["Roster"]:
        path = folder / FILE_NAME
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=_WAIT)) as connection:
            with _explained(path):
                connection.execute("PRAGMA synchronous = FULL")
                roster = Roster(connection)
            yield roster

    @staticmethod
    @contextmanager
    def read(folder: Path | None) -> Iterator["Roster"]:
        """A copy in memory, which is empty if there is no study."""
        with closing(sqlite3.connect(":memory:")) as copy:
            with _explained(path := (folder or Path()) / FILE_NAME):
                if folder and path.is_file():
                    with closing(sqlite3.connect(path, timeout=_WAIT)) as stored:
                        stored.backup(copy)
                roster = Roster(copy)
            yield roster

    def designs(self) -> list[Design]:
        rows = self._db.execute("SELECT design FROM studies ORDER BY rowid")
        return [Design.model_validate_json(text) for (text,) in rows]

    def save_design(self, design: Design) -> None:
        # Cookies know no ports, so each study on a machine needs a name of its own.
        new = design.name, f"arena-{secrets.token_hex(4)}", secrets.token_hex(16)
        with self._db as db:
            unused = "name != ? AND name NOT IN (SELECT study FROM participants)"
            for (name,) in db.execute(
                f"SELECT name FROM studies WHERE {unused}", new[:1]
            ).fetchall():
                if set(name.split("+")) & set(design.tasks):
                    db.execute("DELETE FROM studies WHERE name = ?", [name])
            db.execute(
                "INSERT INTO studies VALUES (?, ?, ?, ?) "
                "ON CONFLICT (name) DO UPDATE SET design = excluded.design",
                [*new, design.model_dump_json()],
            )

    def cookie_and_secret(self, study: str) -> tuple[str, str]:
        query = "SELECT cookie, secret FROM studies WHERE name = ?"
        cookie, secret = self._db.execute(query, [study]).fetchone()
        return cookie, secret

    def count(self, study: str) -> int:
        query = "SELECT count(*) FROM participants WHERE study = ?"
        return int(self._db.execute(query, [study]).fetchone()[0])

    def find(self, **equal: object) -> list[Participant]:
        return self._select(" AND ".join(f"{column} = ?" for column in equal), *equal.values())

    def to_erase(self) -> list[Participant]:
        return self._select("withdrawn AND NOT erased")

    def _select(self, condition: str, *parameters: object) -> list[Participant]:
        query = f"SELECT * FROM participants WHERE {condition or 'TRUE'} ORDER BY id"
        return [Participant(*row) for row in self._db.execute(query, parameters)]

    def plans(self, participant: int) -> list[Plan]:
        query = "SELECT plans FROM assignments WHERE participant = ?"
        return _PLANS.validate_python(
            json.loads(self._db.execute(query, [participant]).fetchone()[0])
        )

    def enrol(self, consent: str, plans: Sequence[Plan], **row: object) -> None:
        """The plans are kept, so that nothing that happens later changes what somebody is asked."""
        row |= {"items": len(plans), "readmit": new_secret(), "consented": time.time()}
        row["task_order"] = "+".join(dict.fromkeys(plan.task for plan in plans))
        places = ", ".join(f":{column}" for column in row)
        with self._db as db:
            # At a lab's machine, the next person must not see the last one's code.
            release = "UPDATE participants SET browser = NULL WHERE browser = :browser AND finished"
            db.execute(release, row)
            added = db.execute(
                f"INSERT INTO participants ({', '.join(row)}) VALUES ({places})", row
            )
            assignment = added.lastrowid, consent, json.dumps(plans, default=vars)
            db.execute("INSERT INTO assignments VALUES (?, ?, ?)", assignment)

    def update(self, participant: Participant, **values: object) -> None:
        changes = ", ".join(f"{column} = ?" for column in values)
        with self._db as db:
            query = f"UPDATE participants SET {changes} WHERE id = ?"
            db.execute(query, [*values.values(), participant.id])

    def responses(self, participant: Participant) -> dict[str, Response]:
        query = "SELECT page, kind, passed, body FROM responses WHERE participant = ?"
        rows = self._db.execute(query, [participant.id])
        return {page: Response(kind, passed, json.loads(body)) for page, kind, passed, body in rows}

    def respond(self, participant: Participant, page: str, response: Response) -> None:
        row = participant.id, page, response.kind, response.passed, json.dumps(response.body)
        with self._db as db:
            db.execute("INSERT INTO responses VALUES (?, ?, ?, ?, ?)", row)

    def erase(self, participant: Participant) -> None:
        """What stays is their consent, which items they met, and what it takes to pay them."""
        with self._db as db:
            db.execute("DELETE FROM responses WHERE participant = ?", [participant.id])
        self.update(participant, link="{}", showing=None, shown=None)
        self._db.execute("VACUUM")
        self.update(participant, erased=True)

    def write_csv(self, folder: Path) -> None:
        """Written atomically, and readable only by its owner, since it holds secrets."""
        draft = folder / f".{CSV_NAME}"
        opened = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(opened, "wb") as file:
            write_csv_table(_CSV_COLUMNS, [_csv_row(each) for each in self.find()], file)
        draft.replace(folder / CSV_NAME)


_CSV_COLUMNS = (
    *("task", "participant", "number", "items", "consented", "finished", "code", "readmit"),
    "withdrawn",
)


def _csv_row(p: Participant) -> Mapping[str, object]:
    values = p.task_order or p.study, p.name, p.number, p.items, in_utc(p.consented)
    rest = in_utc(p.finished), p.code, f"?readmit={p.readmit}", in_utc(p.withdrawn)
    return dict(zip(_CSV_COLUMNS, (*values, *rest), strict=True)) | link_columns(p)


def link_columns(participant: Participant) -> dict[str, str]:
    return {PARAMETER_PREFIX + name: value for name, value in participant.parameters.items()}


def in_utc(moment: float | None) -> str | None:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds") if moment else None


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(f"Cannot open the participants in {path}: {error}.") from error
