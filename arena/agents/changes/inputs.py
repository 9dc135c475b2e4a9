"""Record and hash the files, folders and environment variables that a user's agent reads.

Files are seen through an audit hook, and variables through a subclass of `os.environ`.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from pydantic import AliasChoices

from arena.agents.changes.sources import all_code, origin_of
from arena.redaction import is_credential, remember_credential, without_written_credentials
from graphs.seeding import digest

FILE, FOLDER, VARIABLE = "the file ", "the folder ", "the environment variable "

_LONGEST_TEXT = 1 << 18
_MOST_BYTES = 1 << 25

_assigned: dict[str, tuple[str | None, str]] = {}
"""The variables that an agent has set, as from a `.env` file: the value before, and its own."""

_WRITING = os.O_WRONLY | os.O_RDWR
_READS = {"open": FILE, "exec": FILE, "os.listdir": FOLDER, "os.scandir": FOLDER}
_WRITES = {"os.rename": 2, "os.remove": 1, "shutil.rmtree": 1, "tempfile.mkdtemp": 1}
"""By audit event, how many of its arguments are paths."""
_EVENTS = {*_READS, *_WRITES}
# These look for modules, or quote them in a traceback. What is run gives an `exec` event.
_IMPORT_SYSTEM = re.compile(r"_frozen_importlib|importlib[._](_bootstrap|metadata)|tokenize|zipimp")
_NEVER_INPUT = re.compile(r"^/(proc|sys|dev)/|__pycache__")
_OF_THE_MACHINE = re.compile(r"^/(etc|usr|run|System|Library)/|[/\\]\.\w[^/\\]*[/\\]")
_ACCESSORS = {"get", "getenv", "__contains__", "setdefault", "expandvars", "copy", "__iter__"}
_CHOOSES_A_MODEL = re.compile(
    r"(?!LANG(CHAIN|SMITH)_)\w+_(API_BASE|BASE_URL|ENDPOINT|MODEL|MODEL_NAME|DEPLOYMENT)"
    r"|OLLAMA_HOST"
)

_listed: dict[str, str] = {}
"""A name that is identical to one of these comes from a loop over all variables."""


class InputRecorder:
    """The inputs of one agent, each under a name such as "the file prompt.txt"."""

    def __init__(self) -> None:
        self.hashes: dict[str, str | None] = {}
        """The hash of each input when first read. `None` for one that the agent also writes."""
        self.log: list[str] = []
        """The names whose entry was added or changed, in order."""
        self.written: set[Path] = set()
        self._own_listings: set[str] = set()
        """The names of the folders in which the agent adds or removes files."""
        self._home = Path.cwd()
        self._met: set[tuple[str, str]] = set()
        _install()

    def changed(self) -> bool:
        return any(was and hash_input(name) != was for name, was in list(self.hashes.items()))

    def files(self) -> list[Path]:
        names = (name for name in list(self.hashes) if name.startswith(FILE))
        return [self._home / name.removeprefix(FILE) for name in names]

    def begin(self, covered: Iterable[Path]) -> None:
        """Start a run with all inputs seen so far, since the agent may have cached them."""
        for path in covered:
            self._met.add((FILE, str(path)))
            self.hashes.pop(self._name(FILE, path), None)
        self.hashes = {name: was and hash_input(name) for name, was in list(self.hashes.items())}
        self.log = list(self.hashes)

    def _name(self, kind: str, path: Path) -> str:
        """Relative to the working folder, so that a project can be moved."""
        is_inside = path.is_relative_to(self._home)
        return kind + (path.relative_to(self._home) if is_inside else path).as_posix()

    def _set(self, name: str, value: str | None) -> None:
        self.hashes[name] = value
        self.log.append(name)

    def read_variable(self, variable: str) -> None:
        if (name := VARIABLE + variable) not in self.hashes:
            with recording(None):
                self._set(name, hash_input(name))

    def read(self, kind: str, given: str, reader: FrameType | None) -> None:
        if (kind, given) in self._met:
            return
        path = Path(os.path.normpath(self._home / given))
        name, origin = self._name(kind, path), origin_of(path)
        is_elsewhere = not path.is_relative_to(self._home) and not _is_local(reader)
        if not (
            origin != "local"
            or name in self.hashes
            or _NEVER_INPUT.search(str(path))
            or (is_elsewhere and _OF_THE_MACHINE.search(str(path)))
            or (kind == FOLDER and is_a_run(path))
            or self._is_its_own(name, path)
        ):
            self._set(name, hash_input(name))
            # Another thread may have written it while it was being hashed.
            if self._is_its_own(name, path):
                self._set(name, None)
        self._met.add((kind, given))

    def _is_its_own(self, name: str, path: Path) -> bool:
        return name in self._own_listings or not self.written.isdisjoint([path, *path.parents])

    def wrote(self, given: str, *, is_removed: bool) -> None:
        path = Path(os.path.normpath(self._home / given))
        if path in self.written or _NEVER_INPUT.search(str(path)):
            return
        self.written.add(path)
        names = [self._name(FILE, path)]
        if path.is_dir():
            inside = tuple(f"{self._name(kind, path)}/" for kind in (FILE, FOLDER))
            names += [name for name in list(self.hashes) if f"{name}/".startswith(inside)]
        if is_removed or not path.exists():
            self._own_listings.add(listing := self._name(FOLDER, path.parent))
            names.append(listing)
        for name in filter(self.hashes.get, names):
            self._set(name, None)


current_recorder: ContextVar[InputRecorder | None] = ContextVar("current_recorder", default=None)


@contextmanager
def recording(recorder: InputRecorder | None) -> Iterator[None]:
    token = current_recorder.set(recorder)
    try:
        yield
    finally:
        current_recorder.reset(token)


def hash_inputs(names: Iterable[str]) -> dict[str, str]:
    return {name: hash_input(name) for name in names}


def hash_input(name: str) -> str:
    if name.startswith(VARIABLE):
        return _hash_variable(name.removeprefix(VARIABLE).upper())
    with suppress(OSError, ValueError):
        if name.startswith(FOLDER):
            return _hash_folder(Path(name.removeprefix(FOLDER)))
        # Reading a pipe would take the agent's data.
        if (path := Path(name.removeprefix(FILE))).is_file():
            return hash_file(path)
    return "absent"


def _hash_variable(name: str) -> str:
    """Includes all variables with a prefix such as `APP_`, and nested ones like `LLM__MODEL`."""
    prefix, found = name if name.endswith("_") else f"{name}__", {}
    for each, value in os.environ.copy().items():
        if each.upper() == name or each.upper().startswith(prefix):
            before, own = _assigned.get(each, (None, None))
            given = before if value == own else value
            if given is not None and not is_credential(each, given):
                found[each] = without_written_credentials(given)
    return digest(sorted(found.items()))


def _hash_folder(folder: Path) -> str:
    """A hash of the names in it. Runs, and subfolders of the working folder, are left out."""
    entries = [each for each in folder.iterdir() if not each.name.startswith((".", "__"))]
    counts = Path.is_file if folder == Path() else lambda each: not is_a_run(each)
    return digest(sorted(each.name for each in entries if counts(each)))


def is_a_run(folder: Path) -> bool:
    return (folder / "run.sqlite").exists()


def hash_bytes(data: bytes | bytearray) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def hash_file(path: Path) -> str:
    """For a large file, such as a model's weights, only the size and both ends are hashed."""
    size = path.stat().st_size
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES)
        if size > _LONGEST_TEXT:
            file.seek(max(file.tell(), size - _MOST_BYTES))
            return digest(size, hash_bytes(data), hash_bytes(file.read()))
    text = data.decode(errors="surrogateescape").replace("\r\n", "\n")
    if is_credential(path.stem, text.strip()):
        remember_credential(path.stem, text)
        return digest("")
    return digest(without_written_credentials(text))


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not (recorder := current_recorder.get()):
        return
    # An error here would fail the agent's own operation, such as opening a descriptor.
    with recording(None), suppress(OSError, TypeError, ValueError, AttributeError):
        caller = sys._getframe(1)
        if event == "exec":
            if not (file := arguments[0].co_filename).startswith("<"):
                recorder.read(FILE, file, None)
        elif _IMPORT_SYSTEM.match(caller.f_globals.get("__name__", "")):
            pass
        elif event == "os.remove" and arguments[1] != -1:
            pass  # Within `rmtree`, and relative to a folder that it has named.
        elif event in _WRITES or (event == "open" and arguments[2] & _WRITING):
            for path in arguments[: _WRITES.get(event, 1)]:
                recorder.wrote(os.fsdecode(path), is_removed=event != "open")
        else:
            path = os.fsdecode("." if arguments[0] is None else arguments[0])
            recorder.read(_READS[event], path, _reader(caller))


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _reader(frame: FrameType) -> FrameType | None:
    """The nearest caller outside the standard library."""
    return next((each for each in _callers(frame) if _origin(each) != "python"), None)


def _asker(frame: FrameType) -> FrameType | None:
    """Who reads a variable: `subprocess` reads `PATH` for itself, `getenv` for its caller."""
    others = (f for f in _callers(frame) if f.f_code.co_name not in _ACCESSORS or _is_local(f))
    return next(others, None)


def _origin(frame: FrameType) -> str:
    file = frame.f_code.co_filename
    return "python" if file.startswith("<frozen") else origin_of(file)


def _is_local(frame: FrameType | None) -> bool:
    return frame is not None and _origin(frame) == "local"


@lru_cache(maxsize=1024)
def _capitals(code: CodeType) -> set[str]:
    """The string constants in the code that could name an environment variable."""
    texts = (c for each in all_code(code) for c in each.co_consts if isinstance(c, str))
    return {text for text in texts if re.fullmatch(r"[A-Z][A-Z\d_]+", text)}


def _settings_fields(frame: FrameType) -> Iterator[str]:
    """pydantic-settings copies the whole environment, and then looks up its fields."""
    for each in _callers(frame):
        if not each.f_globals.get("__name__", "").startswith("pydantic_settings"):
            return
        if kind := getattr(source := each.f_locals.get("self"), "settings_cls", None):
            prefix = getattr(source, "env_prefix", "")
            for name, field in kind.model_fields.items():
                alias = field.validation_alias
                aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
                yield from (text for text in (prefix + name, *aliases) if isinstance(text, str))
            return


class _Environ(os._Environ):  # type: ignore[type-arg]
    """Reading a variable gives no audit event. Libraries read many that change no reply."""

    def __getitem__(self, name: str) -> Any:
        recorder = current_recorder.get()
        if recorder and isinstance(name, str) and _listed.get(name) is not name:
            reader = _asker(sys._getframe(1))
            user = next(filter(_is_local, _callers(reader)), None)
            is_named = user and (user is reader or name in _capitals(user.f_code))
            if is_named or _CHOOSES_A_MODEL.fullmatch(name):
                recorder.read_variable(name)
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        if (recorder := current_recorder.get()) and (reader := _asker(sys._getframe(1))):
            for name in _capitals(reader.f_code) if _is_local(reader) else _settings_fields(reader):
                recorder.read_variable(name.upper())
        return (_listed.setdefault(name, name) for name in super().__iter__())

    def __setitem__(self, name: str, value: str) -> None:
        if current_recorder.get():
            with recording(None):
                before, own = _assigned.get(name, (None, None))
                _assigned[name] = before if self.get(name) == own else self.get(name), value
        super().__setitem__(name, value)


@cache
def _install() -> None:
    sys.addaudithook(_on_event)
    os.environ.__class__ = _Environ
