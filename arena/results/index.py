"""An index of a run's episodes: their text, their events, and the figures by which they are sorted.

It is derived, and so can be deleted at any time. Any number of processes may read and extend it.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import arena
from arena.results.search import SIGNS, Phrase, passages, tokenized
from arena.store.reading import Moment, RunReader
from arena.store.schema import IN_USE, file_in, intact_versions, is_damage, version_of
from graphs.records import OFF_GRAPH, Transition
from graphs.seeding import digest
from scoring.traces import Answer
from tasks.errors import InputError
from tasks.parts.report import Tracing

INDEX_NAME = "search-index.sqlite"
BEGINNING = Moment(0, 0)
SMALLEST_KEPT = 10_000_000
"""In bytes. A smaller run is indexed in a second or two, which is not worth a file."""
TRANSITIONS_AT_ONCE = 4000

_LAYOUT = 3
_WAIT = 0.25
# A token that no search can hold, so that no match runs from one text into the next.
_BETWEEN_TEXTS = " \u00a0 "


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote


_TOKENS = _quoted("ascii tokenchars " + _quoted(SIGNS, "'"), '"')
_TABLES = {
    "progress": "TABLE progress (added, superseded, stamp)",
    "checked": "TABLE checked (version)",
    "episodes": "TABLE episodes (id TEXT PRIMARY KEY, confidence, tokens, cost, time, "
    "events, hashes) WITHOUT ROWID",
    # An episode's new texts are a further part. `words` keeps no copy of a text, and so cannot
    # remove one. A part that no longer holds is dropped from here instead.
    "parts": "TABLE parts (id INTEGER PRIMARY KEY AUTOINCREMENT, episode TEXT)",
    "words": f"VIRTUAL TABLE words USING fts5(text, content='', columnsize=0, tokenize={_TOKENS})",
}


class Measures(NamedTuple):
    """Of an episode. `None` where nothing was recorded."""

    confidence: float | None
    """The mean over its first answers, before any was reconsidered."""
    tokens: float | None
    cost: float | None
    time: float | None
    """The seconds that its calls took, added up."""


def measures(episode: Sequence[Transition], answers: Sequence[Answer]) -> Measures:
    def total(*names: str) -> float | None:
        found = [t.usage[name] for t in episode for name in names if name in t.usage]
        return sum(found) if found else None

    first = [each for each in answers if not each.before] or answers
    stated = [each.confidence for each in first if each.confidence is not None]
    seconds = [t.seconds for t in episode if t.seconds is not None]
    return Measures(
        fmean(stated) if stated else None,
        total("input_tokens", "output_tokens"),
        total("cost"),
        sum(seconds) if seconds else None,
    )


def kept_index(folder: Path) -> Path | None:
    """Where the index stays between commands. `None` for a small or read-only run."""
    run = file_in(folder)
    path = run.with_name(INDEX_NAME)
    with suppress(OSError):
        # In a folder from somebody else, a link would have another file overwritten.
        if os.access(run.parent, os.W_OK) and not path.is_symlink():
            if path.exists():
                return path if os.access(path, os.W_OK) else None
            return path if run.stat().st_size >= SMALLEST_KEPT else None
    return None


def recall_check(folder: Path) -> None:
    """Spare an unchanged run the check for damage, which takes far longer than a search."""
    path = file_in(folder).with_name(INDEX_NAME)
    if path.is_file():
        with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=_WAIT)) as index:
            intact_versions.update(each for (each,) in index.execute("SELECT * FROM checked"))


class UnusableIndexError(InputError):
    """The run itself can still be read."""


class _BusyError(UnusableIndexError):
    """Another process is extending the index."""


class EpisodeIndex:
    def __init__(self, folder: Path, path: Path | None, connection: sqlite3.Connection) -> None:
        self._folder, self._path, self._connection = folder, path, connection

    @staticmethod
    @contextmanager
    def open(folder: Path, path: Path | None) -> Iterator["EpisodeIndex"]:
        """Without a `path`, it is in a private file that SQLite unlinks at once."""
        with closing(_connect(folder, path)) as connection:
            yield EpisodeIndex(folder, path, connection)

    def _execute(self, statement: str, *parameters: Any) -> list[Any]:
        """Its errors must not pass for damage to the run."""
        try:
            return self._connection.execute(statement, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            is_busy = "is locked" in str(error)
            remedy = " Delete it, and it is built again." * is_damage(error)
            problem = f"Cannot use {self._path or 'the search index'}: {error}.{remedy}"
            raise (_BusyError if is_busy else UnusableIndexError)(problem) from error

    def _progress(self) -> tuple[Moment, str]:
        if self._execute("PRAGMA user_version") != [(_LAYOUT,)]:
            return BEGINNING, ""
        ((added, superseded, stamp),) = self._execute("SELECT * FROM progress")
        return Moment(added, superseded), stamp

    def reached(self) -> Moment:
        """How far it covers the run. The beginning, if it was made from another."""
        # In this order, so that it cannot be ahead of the run.
        moment, stamp = self._progress()
        with RunReader.open(self._folder) as run:
            return moment if stamp == _stamp(run, moment) else BEGINNING

    def extend(self) -> None:
        """By one batch, unless another process is at it. It holds the run open only briefly."""
        with suppress(_BusyError):
            self._execute("BEGIN IMMEDIATE")
            try:
                with RunReader.open(self._folder) as run:
                    self._add_batch(run)
                    self._note_check()
                self._execute("COMMIT")
            finally:
                self._connection.rollback()

    def _add_batch(self, run: RunReader) -> None:
        (since, stamp), now = self._progress(), run.moment()
        if stamp != _stamp(run, since):
            self._start_over()
            since = Moment(0, now.superseded)
        until = Moment(*(min(a, b + TRANSITIONS_AT_ONCE) for a, b in zip(now, since, strict=True)))
        self._add_episodes(run, run.touched(since, until))
        self._execute("DELETE FROM progress")
        self._execute("INSERT INTO progress VALUES (?, ?, ?)", *until, _stamp(run, until))

    def fill(self, run: RunReader, episodes: Iterable[str]) -> None:
        """With only these, for an index that is used once."""
        self._execute("BEGIN")
        self._start_over()
        self._add_episodes(run, episodes)
        self._execute("COMMIT")

    def _add_episodes(self, run: RunReader, episodes: Iterable[str]) -> None:
        tracing_of = cache(run.manifest().tracing)
        for name in episodes:
            plan, episode = run.episode(name).plan, list(run.transitions(episode=name, inner=True))
            texts = dict.fromkeys(each.text for each in passages(plan.item, episode))
            row = name, *_facts(episode, tracing_of(plan.task)), self._add_texts(name, list(texts))
            self._execute("REPLACE INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)", *row)

    def _note_check(self) -> None:
        version = version_of(file_in(self._folder))
        if version in intact_versions and not version.endswith(IN_USE):
            self._execute("DELETE FROM checked")
            self._execute("INSERT INTO checked VALUES (?)", version)

    def _start_over(self) -> None:
        for name, definition in _TABLES.items():
            self._execute(f"DROP TABLE IF EXISTS {name}")
            self._execute(f"CREATE {definition}")
        self._execute("CREATE INDEX parts_by_episode ON parts (episode)")
        self._execute(f"PRAGMA user_version = {_LAYOUT}")

    def _add_texts(self, episode: str, texts: Sequence[str]) -> str:
        """Those that are new to the episode. Gives the hashes of all."""
        by_hash = {_hash(text): text for text in texts}
        rows = self._execute("SELECT hashes FROM episodes WHERE id = ?", episode)
        known = set(rows[0][0].split() if rows else ())
        if not known <= by_hash.keys():
            self._execute("DELETE FROM parts WHERE episode = ?", episode)
            known = set()
        if new := [tokenized(text) for key, text in by_hash.items() if key not in known]:
            self._execute("INSERT INTO parts (episode) VALUES (?)", episode)
            add = "INSERT INTO words (rowid, text) VALUES (last_insert_rowid(), ?)"
            self._execute(add, _BETWEEN_TEXTS.join(new))
        return " ".join(by_hash)

    def _json(self, query: str, *parameters: Any) -> Any:
        # One row, since each row fetched must win the interpreter's lock back from other threads.
        return json.loads(self._execute(query, *parameters)[0][0])

    def with_phrase(self, wanted: Phrase) -> set[str]:
        # Within quotes, nothing is FTS5's syntax.
        query = _quoted(" ".join(wanted.tokens), '"') + "*" * wanted.is_prefix
        found = "FROM words CROSS JOIN parts ON parts.id = words.rowid WHERE words MATCH ?"
        return set(self._json(f"SELECT json_group_array(episode) {found}", query))

    def with_event(self, slug: str, agent: str | None) -> set[str]:
        pair = json.dumps([slug, agent]) if agent else json.dumps([slug])[:-1]
        query = "SELECT json_group_array(id) FROM episodes WHERE instr(events, ?)"
        return set(self._json(query, pair))

    def values(self, column: str) -> dict[str, float]:
        """By episode, where it has one: a field of `Measures`."""
        query = f"SELECT json_group_object(id, {column}) FROM episodes WHERE {column} NOT NULL"
        return dict(self._json(query))


def _connect(folder: Path, path: Path | None) -> sqlite3.Connection:
    try:
        if path and not path.exists():
            # It gives the run's text away, so nobody may read it who may not read the run.
            path.touch(mode=file_in(folder).stat().st_mode & 0o666 | 0o600)
        connection = sqlite3.connect(path or "", timeout=_WAIT, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise UnusableIndexError(f"Cannot use {path}: {error}.") from error
    # Two that start together may find it locked. Any other error comes again at the first use.
    with suppress(sqlite3.DatabaseError):
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
    return connection


def _stamp(run: RunReader, moment: Moment) -> str:
    """It differs for another run in the same folder, and for a release that finds other events."""
    return digest([arena.__version__, run.fingerprint(moment)])


def _hash(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=6).hexdigest()


def _facts(episode: Sequence[Transition], tracing: Tracing) -> tuple[Any, ...]:
    """Its measures, and each event with the agent to which it happened and the episode's own."""
    on_the_graph = [t for t in episode if t.role not in OFF_GRAPH]
    answers, found = tracing.read(on_the_graph) if on_the_graph else ((), [])
    events = {(each.event.slug, who) for each in found for who in (each.actor, each.at.agent)}
    return *measures(episode, answers), json.dumps(sorted(events))
