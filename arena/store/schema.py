"""A run's database file: its tables, how records are packed into them, and integrity checks."""

import hashlib
import json
import sqlite3
import sys
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple, cast
from urllib.parse import quote

from pydantic_core import from_json

from graphs.records import Item, Message, Plan, Status, Transition
from tasks.errors import InputError

FILE_NAME = "run.sqlite"
FORMAT_VERSION = 8
APPLICATION_ID = int.from_bytes(b"Arna")

_FORMAT_1 = f"""
CREATE TABLE manifest (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);
CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE episodes (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    task TEXT NOT NULL,
    agent TEXT NOT NULL,
    item TEXT NOT NULL,
    condition TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    plan TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending',
    fault TEXT
);
CREATE INDEX episodes_by_group ON episodes (task, agent);
CREATE TABLE transitions (
    id INTEGER PRIMARY KEY,
    episode TEXT NOT NULL REFERENCES episodes (id),
    node TEXT NOT NULL,
    visit INTEGER NOT NULL,
    actor TEXT NOT NULL,
    sample INTEGER NOT NULL,
    superseded INTEGER NOT NULL DEFAULT 0,
    step INTEGER NOT NULL,
    status TEXT NOT NULL,
    request_hash TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (episode, node, visit, actor, sample, superseded)
);
CREATE INDEX superseded_transitions ON transitions (superseded) WHERE superseded > 0;
PRAGMA application_id = {APPLICATION_ID};
"""
_FORMAT_2 = "CREATE TABLE accounts (agent TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;"
# Later formats change only the JSON. docs/format.md lists what each added.

# A release that does not know this table leaves it alone, so it needs no new format.
CHECKSUMS = (
    "CREATE TABLE IF NOT EXISTS checksums (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL)"
)

EPISODE_COLUMNS = ("task", "agent", "item", "condition", "repeat")
TRANSITION_COLUMNS = ("episode", "node", "visit", "actor", "sample", "step", "status")
CHECKSUM = f"crc32(CAST({' || '.join((*TRANSITION_COLUMNS, 'body'))} AS BLOB))"
"""SQL for the checksum of a transition's row, without what superseding it changes."""
_KEPT_ELSEWHERE = {*EPISODE_COLUMNS, *TRANSITION_COLUMNS, "factors"} - {"item"}
_IN_BODY = [name for name in Transition.__dataclass_fields__ if name not in _KEPT_ELSEWHERE]
_body_values = attrgetter(*_IN_BODY)
_column_values = attrgetter(*TRANSITION_COLUMNS)

_MESSAGES_A_LINK = 8
_SHORTEST_SHARED = 100
_NEW_IN_ITEMS = ("answers", "distractors", "level", "material", "arguments", "context")

LAST_SUPERSEDED = "SELECT coalesce(max(superseded), 0) FROM transitions WHERE superseded > 0"

DAMAGE = (sqlite3.DatabaseError, ValueError, LookupError, TypeError, AttributeError)
"""What reading and unpacking a damaged row can raise."""

LookUp = Callable[[int], str]
Prompts = Literal["whole", "last", "none"]
"""How much of each conversation to read. `last` is its last few messages. `none` skips the steps
too."""
_to_json = json.JSONEncoder(separators=(",", ":")).encode

_intact: set[object] = set()


def upgrade_script(version: int) -> str:
    """Takes a file of that format, where 0 is an empty one, to the current format."""
    steps = "".join((_FORMAT_1, _FORMAT_2)[version:])
    return f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"


def define_crc32(connection: sqlite3.Connection) -> None:
    connection.create_function("crc32", 1, lambda data: zlib.crc32(data or b""))


class Texts(dict[int, str]):
    """Texts to add to the `texts` table, which holds each once under its hash."""

    def add(self, text: str) -> int:
        self[number := text_id(text)] = text
        return number


def text_id(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def pack_plan(plan: Plan, texts: Texts) -> str:
    # A plan that packs differently is reopened, so what later formats added is omitted if unset.
    given = {k: v for k, v in vars(plan.item).items() if v or k not in _NEW_IN_ITEMS}
    del given["columns"]
    item = texts.add(_to_json(given))
    body = {"item": item, "roster": plan.roster, "seed": plan.seed, "factors": plan.factors}
    return _to_json(body | ({"shared": texts.add(_to_json(plan.shared))} if plan.shared else {}))


def unpack_plan(row: Any, look_up: LookUp) -> Plan:
    body = json.loads(row["plan"])
    item = json.loads(look_up(body["item"]))
    body["item"] = Item(**item | {k: tuple(v) for k, v in item.items() if isinstance(v, list)})
    if "shared" in body:
        body["shared"] = json.loads(look_up(body["shared"]))
    return Plan(**{name: row[name] for name in EPISODE_COLUMNS} | body)


def _pack_messages(messages: Sequence[Message], texts: Texts) -> tuple[list[Any], int | None]:
    """The last few, and a link to those before. Every turn of a conversation shares the links,
    so that its size grows with the turns and not with their square."""
    packed = [[message["role"], texts.add(message["content"])] for message in messages]
    whole, earlier = len(packed) - len(packed) % _MESSAGES_A_LINK, None
    for start in range(0, whole, _MESSAGES_A_LINK):
        earlier = texts.add(_to_json([packed[start : start + _MESSAGES_A_LINK], earlier]))
    return packed[whole:], earlier


def _unpack_messages(packed: list[Any], earlier: int | None, look_up: LookUp) -> list[Message]:
    while earlier is not None:
        link, earlier = json.loads(look_up(earlier))
        packed = link + packed
    return [Message(role=role, content=look_up(number)) for role, number in packed]


def _pack_step(step: Mapping[str, Any], texts: Texts) -> dict[str, Any]:
    """A long input or output is a text, so that a tool's repeated result is kept once."""
    packed = dict(step)
    for part in ("input", "output"):
        if len(text := _to_json(step.get(part))) >= _SHORTEST_SHARED:
            packed[part] = None
            packed.setdefault("texts", {})[part] = texts.add(text)
    if "steps" in step:
        packed["steps"] = [_pack_step(inner, texts) for inner in step["steps"]]
    return packed


def _unpack_steps(steps: list[Any], look_up: LookUp) -> list[Any]:
    for step in steps:
        step |= {part: _from_json(look_up(n)) for part, n in step.pop("texts", {}).items()}
        _unpack_steps(step.get("steps", []), look_up)
    return steps


class PackedTransition(NamedTuple):
    row: tuple[Any, ...]
    """`TRANSITION_COLUMNS`, the request's hash and the body."""
    texts: Texts


def pack_transition(transition: Transition, request_hash: str) -> PackedTransition:
    texts = Texts()
    values = zip(_IN_BODY, _body_values(transition), strict=True)
    body = {name: value for name, value in values if value or value in (0, "")}
    body["messages"], earlier = _pack_messages(transition.messages, texts)
    body |= {} if earlier is None else {"earlier_messages": earlier}
    body["reply"] = texts.add(transition.reply)
    body["options"] = texts.add(_to_json(transition.options))
    if transition.steps:
        body["steps"] = texts.add(_to_json([_pack_step(each, texts) for each in transition.steps]))
    return PackedTransition((*_column_values(transition), request_hash, _to_json(body)), texts)


class TransitionUnpacker:
    """Transitions that follow each other share all that they can, as a run may hold millions."""

    def __init__(self, look_up: LookUp, prompts: Prompts = "whole", steps: bool = True) -> None:
        self._look_up = look_up
        self._prompts = prompts
        self._reads_steps = steps and prompts != "none"
        self._of_episode: dict[str, Any] = {"episode": None}
        self._options: dict[int, tuple[str, ...]] = {}

    def __call__(self, row: Any) -> Transition:
        try:
            return self._unpack(row)
        except DAMAGE as error:
            raise sqlite3.DatabaseError("a transition cannot be read") from error

    def _unpack(self, row: Any) -> Transition:
        if row["episode"] != self._of_episode["episode"]:
            self._of_episode = {name: _shared(row[name]) for name in EPISODE_COLUMNS}
            self._of_episode |= {"episode": row["episode"]}
            self._of_episode |= {"factors": _from_json(row["plan"])["factors"]}
            self._options = {}
        body, look_up = _from_json(row["body"]), self._look_up
        packed, earlier = body.pop("messages"), body.pop("earlier_messages", None)
        if self._prompts != "none":
            earlier = earlier if self._prompts == "whole" else None
            body["messages"] = _unpack_messages(packed, earlier, look_up)
        if (steps := body.pop("steps", None)) is not None and self._reads_steps:
            body["steps"] = _unpack_steps(_from_json(look_up(steps)), look_up)
        if (options := body["options"]) not in self._options:
            self._options[options] = tuple(_from_json(look_up(options)))
        body["reply"], body["options"] = look_up(body["reply"]), self._options[options]
        return Transition(
            **self._of_episode | body,
            node=sys.intern(row["node"]),
            visit=row["visit"],
            actor=sys.intern(row["actor"]),
            sample=row["sample"],
            step=row["step"],
            status=cast(Status, sys.intern(row["status"])),
        )


def _shared(value: Any) -> Any:
    return sys.intern(value) if isinstance(value, str) else value


def _from_json(text: str) -> Any:
    """Pydantic's parser is quicker, and makes each short string once. It takes no surrogates."""
    try:
        return from_json(text)
    except ValueError:
        return json.loads(text)


class DamagedError(InputError):
    def __init__(self, path: Path, cause: object, *, is_lost: bool = False) -> None:
        self.cause = cause
        rest = "No transition" if is_lost else f"`arena export {path.parent}` gives what"
        super().__init__(
            f"Cannot read {path}: it is damaged or was copied in part ({cause}). Copy it again, "
            f"with any {FILE_NAME}-wal beside it. {rest} can still be read."
        )


def check_format(connection: sqlite3.Connection, folder: Path) -> bool:
    """Whether the file holds a run yet."""
    try:
        connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    except UnicodeDecodeError as error:
        # SQLite's complaint quotes the damaged bytes.
        raise sqlite3.DatabaseError("its list of tables cannot be read") from error
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    if owner != APPLICATION_ID and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise InputError(f"The {FILE_NAME} in {folder} is not Arena's. Choose another folder.")
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise InputError(
            f"The run in {folder} has format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade Arena to open it."
        )
    return bool(version and connection.execute("SELECT 1 FROM manifest").fetchone())


def check_intact(connection: sqlite3.Connection, path: Path) -> None:
    """This reads the whole file, so it runs once for each version, or once for a file in use."""
    status, is_in_use = path.stat(), _has_log(path)
    state = path.absolute(), status.st_ino, is_in_use or (status.st_size, status.st_mtime_ns)
    if state in _intact:
        return
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    # SQLite would fill the last page up with zeros.
    if status.st_size % page_size and not is_in_use:
        raise sqlite3.DatabaseError("its end is missing")
    if connection.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        raise sqlite3.DatabaseError("it fails SQLite's integrity check")
    if any(is_altered_text(*row) for row in connection.execute("SELECT id, text FROM texts")):
        raise sqlite3.DatabaseError("a text is not as it was written")
    if altered_transitions(connection):
        raise sqlite3.DatabaseError("a transition is not as it was written")
    _intact.add(state)


def altered_transitions(connection: sqlite3.Connection, only: int | None = None) -> bool:
    """Those that an earlier release wrote have no checksum."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'checksums'").fetchone():
        return False
    define_crc32(connection)
    query = f"SELECT 1 FROM transitions JOIN checksums USING (id) WHERE checksum != {CHECKSUM}"
    return bool(connection.execute(query + (f" AND id = {only:d}" if only else "")).fetchone())


def is_altered_text(number: int, text: object) -> bool:
    return not isinstance(text, str) or text_id(text) != number


def is_damage(error: Exception) -> bool:
    """As opposed to a lock, a permission or a full disk, which raise subclasses."""
    return type(error) is sqlite3.DatabaseError or "decode to UTF-8" in str(error)


def file_in(folder: Path) -> Path:
    return folder if folder.name == FILE_NAME else folder / FILE_NAME


def read_only_uri(path: PurePath) -> str:
    """SQLite takes no host, so the server of a Windows UNC path must stay in the URI's path."""
    absolute = path.as_posix() if path.as_posix().startswith("/") else f"/{path.as_posix()}"
    return f"file://{quote(absolute, safe='/:', errors='surrogateescape')}?mode=ro"


def _has_log(path: Path) -> bool:
    with suppress(OSError):
        return path.with_name(f"{path.name}-wal").stat().st_size > 0
    return False


def connect_to_read(path: Path) -> sqlite3.Connection:
    uri = read_only_uri(path.absolute())
    connection = sqlite3.connect(uri, uri=True)
    try:
        connection.execute("PRAGMA user_version")
    except sqlite3.OperationalError:
        connection.close()
        if _has_log(path):
            raise
        # Even a reader wants to write beside the file, which a full or read-only disk forbids.
        return sqlite3.connect(f"{uri}&immutable=1", uri=True)
    except sqlite3.DatabaseError:
        pass  # The next statement fails too, unless it is one that salvages.
    return connection
