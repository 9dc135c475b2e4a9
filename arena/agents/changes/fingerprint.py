"""Fingerprint a user's agent or task, by walking all that its code can reach.

A fingerprint has one hash for each file, library, function and value, under a name that can be
shown to the user. It leaves out what differs between two runs of one program (timestamps, random
ids, locks, connections) and API keys, which may be rotated.
"""

import json
import linecache
import os
import re
import sys
import time
from argparse import Namespace
from collections import deque
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, datetime, timedelta
from enum import Enum
from functools import cached_property, lru_cache, partial, partialmethod
from inspect import signature
from numbers import Number
from pathlib import Path, PurePath
from string import Template
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from pydantic import BaseModel, SecretStr

from arena.agents.changes.inputs import FILE, hash_bytes, hash_file
from arena.agents.changes.sources import (
    FileOrigin,
    Module,
    all_code,
    definitions,
    find_modules,
    imported_by,
    library_version,
    origin_of,
)
from arena.redaction import is_credential, remember_credential, secret_values, without_credentials
from graphs.seeding import digest

SOURCE, DEFINITION, LIBRARY = FIXED = "the module ", "the definition of ", "the library "
"""The name prefixes of the parts that an agent's own calls cannot change."""

_DEEPEST = 40
_MOST_NAMED_ENTRIES = 200
_SAMPLED_WEIGHTS = 4096
_RECENT_SECONDS = 7 * 86400
_NOT_DATA = re.compile(r"^\.env|\.(env|py|log|lock)$|^run\.sqlite|^report\.html$")
_STARTS_RUNS = re.compile(r"\barena\.(a?run|dry_run)\b|from arena import .*\ba?run\b")
_DATE_AND_TIME = re.compile(r"(20\d\d)-?(\d\d)-?(\d\d)[T _-]?\d\d[:_-]?\d\d[\d:._+-]*")
_RANDOM_ID = re.compile(r"[\da-f]{8}-?[\da-f]{4}-?4[\da-f]{3}-?[89ab][\da-f]{3}-?[\da-f]{12}")
_TEMPORARY = re.compile(r"(?<=[/\\]tmp)[a-z\d_]{8}\b")
_SHOWN_KEY = re.compile(r"[A-Za-z_][\w-]{0,23}|\d{1,6}")
_OF_A_MOCK = ("return_value", "side_effect", "wraps")
_CACHED: Any = type(lru_cache(len))
# With a minute for what the program did before it imported this.
_STARTED = time.monotonic() - 60

_Split = tuple[Any, list[tuple[str, Any]]]
"""What identifies a value itself, and its children, each with the suffix for its name."""


def describe(target: Any) -> str:
    named = target if hasattr(target, "__qualname__") else type(target)
    return f"{named.__module__}:{named.__qualname__}"


def fingerprint(target: Any) -> str:
    """A hash of the code alone, which replies record as their model version."""
    return digest(sorted(Fingerprint(target).code))


class Fingerprint:
    """The current fingerprint of `target`. All of `module`, which a spec names, is included."""

    def __init__(
        self, target: Any, module: Module | None = None, written: Set[Path] = frozenset()
    ) -> None:
        self.parts: dict[str, str] = {}
        self.code: set[str] = set()
        self.sources: list[Path] = []
        self.texts: set[str] = set()
        """The names of the parts that are strings."""
        self._data = set(written)
        self._folders = [*([module.file.parent] if module else []), Path.cwd()]
        self._own_package = module and module.name.partition(".")[0]
        self._literals = [*os.environ.values()]
        """An id or a timestamp that appears in one of these is a setting, and was not generated."""
        self._secrets = secret_values()
        self._strings: dict[tuple[str, int, int], str] = {}
        self._scopes: dict[int, str] = {}
        self._globals: set[str] = set()
        self._pending: deque[tuple[str, Any, Set[str]]] = deque([("agent", target, set())])
        self._seen: dict[int, Any] = {}
        self._attributes: Set[str] = set()
        """The attribute names that the code may look up in a module."""
        if module:
            self._add_source(module)
        while self._pending:
            name, value, self._attributes = self._pending.popleft()
            self._seen = {}
            self._add(self.parts, name, value, 0)

    def _add(self, parts: dict[str, str], name: str, value: Any, depth: int) -> None:
        """Breadth first, so that a setting is not named after a log that also holds it."""
        waiting = deque([(name, value, depth)])
        while waiting:
            name, value, depth = waiting.popleft()
            try:
                own, children = self._split(value, depth)
            # The user's objects can raise anything, and a call may change one while it is read.
            except Exception:
                own, children = "unreadable", []
            parts[name] = digest(own)
            if parts is self.parts and isinstance(value, str) and value:
                self.texts.add(name)
            for suffix, child in children:
                if isinstance(child, str) and is_credential(suffix.strip(".[]"), child):
                    remember_credential(suffix.strip(".[]"), child)
                else:
                    waiting.append((name + suffix, child, depth + 1))

    def _whole(self, value: Any, depth: int) -> str:
        """One hash, where the parts need no names."""
        parts: dict[str, str] = {}
        self._add(parts, "", value, depth + 1)
        return digest(parts)

    def _split(self, value: Any, depth: int) -> _Split:
        match value:
            case Enum():
                return value.name, [(".value", value.value)]
            case SecretStr():
                remember_credential("secret", value.get_secret_value())
                return "a secret", []
            case str() | PurePath():
                return self._string(str(value)), []
            case int() | float() | datetime() if _is_a_clock_reading(value):
                return "a timestamp", []
            case None | Number() | date() | timedelta() | range() | slice():
                return [str(value)], []
            case bytes() | bytearray():
                return hash_bytes(value), []
            case re.Pattern():
                return [str(value.pattern), value.flags], []
            case CodeType():
                return self._bytecode(value), []
            case ModuleType():
                return self._module(value), []
            case tuple() | frozenset() if depth < _DEEPEST:
                # Whether two equal ones are one object is up to the compiler.
                return self._collection(value, depth)
        if id(value) in self._seen or depth >= _DEEPEST or value is os.environ:
            return "elsewhere", []
        self._seen[id(value)] = value
        match value:
            case FunctionType():
                return self._function(value)
            case MethodType():
                return "method", [(".self", value.__self__), (".method", value.__func__)]
            case partial() | partialmethod():
                given = [(".args", value.args), (".keywords", value.keywords)]
                return "partial", [(".func", value.func), *given]
            case staticmethod() | classmethod():
                return "method", [(".method", value.__func__)]
            case property():
                return "property", [(".get", value.fget)]
            case cached_property():
                return "property", [(".get", value.func)]
            case _ if isinstance(value, _CACHED):
                return "cached", [(".__wrapped__", value.__wrapped__), *_only_result(value)]
            case type():
                return self._class(value)
            case Pregel() if graph := getattr(value, "builder", None):
                nodes = {node: each.runnable for node, each in graph.nodes.items()}
                edges = [graph.edges, graph.waiting_edges, graph.branches]
                return "graph", [(".nodes", nodes), (".edges", edges), (".config", value.config)]
        own, children = self._object(value)
        is_builtin = _origin(type(value)) == "python"
        if isinstance(value, dict | list | set | deque) or (
            is_builtin and isinstance(value, Mapping)
        ):
            shape, entries = self._collection(value, depth)
            return [own, shape], children + entries
        return own, children

    def _collection(self, value: Any, depth: int) -> _Split:
        if isinstance(value, Set):
            return sorted(self._whole(member, depth) for member in list(value)), []
        if len(value) > _MOST_NAMED_ENTRIES:
            with suppress(TypeError, ValueError):
                return hash_bytes(json.dumps(value, sort_keys=True).encode()), []
        pairs = list(value.items() if isinstance(value, Mapping) else enumerate(value))
        entries = {f"[{self._key(key, depth)}]": entry for key, entry in pairs}
        if len(entries) > _MOST_NAMED_ENTRIES:
            return {key: self._whole(entry, depth) for key, entry in entries.items()}, []
        return sorted(entries), [(key, entries[key]) for key in sorted(entries)]

    def _key(self, key: Any, depth: int) -> str:
        """Names are stored, and a long key may be a prompt or a secret."""
        is_plain = isinstance(key, str | int) and _SHOWN_KEY.fullmatch(str(key))
        if is_plain and not is_credential("key", str(key)) and self._plain(str(key)) == str(key):
            return str(key)
        return f"#{self._whole(key, depth)[:8]}"

    def _object(self, value: Any) -> _Split:
        kind, origin = type(value), _origin(type(value))
        found: dict[str, Any] = {"__class__": kind}
        if origin == "local":
            found |= _attributes(value)
        elif origin != "python" or isinstance(value, SimpleNamespace | Namespace | Template):
            found |= _settings(value)
        elif kind.__module__ == "unittest.mock":
            found |= {name: vars(value).get(f"_mock_{name}") for name in _OF_A_MOCK}
        elif kind is type(len):
            # A method of a builtin, such as `prompt.format` or `table.get`.
            found |= {"__name__": value.__name__, "__self__": value.__self__}
        names = sorted(found)
        return [names, _contents(value)], [(f".{name}", found[name]) for name in names]

    def _class(self, kind: type) -> _Split:
        self._add_home(sys.modules.get(kind.__module__))
        if _origin(kind) != "local":
            return kind.__qualname__, []
        members = {
            f".{name}": member
            for name, member in vars(kind).items()
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
        }
        # A model is shown the docstring and the fields of a tool or an output schema.
        members |= {
            ".__bases__": kind.__bases__,
            ".__doc__": None if is_dataclass(kind) else kind.__doc__,
        }
        if issubclass(kind, BaseModel):
            members[".fields"] = {
                name: each.description for name, each in kind.model_fields.items()
            }
        return kind.__qualname__, sorted(members.items())

    def _function(self, function: FunctionType) -> _Split:
        code, scope = function.__code__, function.__globals__
        self._add_home(SimpleNamespace(**{k: scope.get(k) for k in ("__name__", "__file__")}))
        held = dict(vars(function))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):
                held[name] = cell.cell_contents
        if "__file__" in scope and origin_of(scope["__file__"]) != "local":
            # A decorator, or a factory such as `entropy_gate`.
            return code.co_qualname, [(f".{name}", held[name]) for name in sorted(held)]
        defaults = function.__defaults__ or ()
        arguments = code.co_varnames[: code.co_argcount]
        held |= dict(zip(reversed(arguments), reversed(defaults), strict=False))
        held |= function.__kwdefaults__ or {}
        self._literals += linecache.getlines(code.co_filename)
        self._add_folder(scope.get("__file__"))
        names = {name for each in all_code(code) for name in each.co_names}
        if names & {"globals", "eval"}:
            names |= {n for n, v in scope.items() if n.isupper() or isinstance(v, FunctionType)}
        self._attributes = self._attributes | names
        self._add_globals(scope, names)
        for name in imported_by(code, scope.get("__package__") or ""):
            self._add_import(name, is_lazy=True)
        self.code.add(own := self._bytecode(code))
        return [own, self._prefix(scope)], [(f".{name}", held[name]) for name in sorted(held)]

    def _bytecode(self, code: CodeType) -> str:
        constants = [self._whole(each, 0) for each in code.co_consts]
        return digest(code.co_code.hex(), constants, code.co_names, code.co_freevars)

    def _prefix(self, scope: Mapping[str, Any]) -> str:
        """Empty for the agent's own module, so that its script or folder can be renamed."""
        module = str(scope.get("__name__"))
        return self._scopes.setdefault(id(scope), f"{_shown(module, scope)}." * bool(self._scopes))

    def _add_globals(self, scope: Mapping[str, Any], names: Set[str]) -> None:
        prefix = self._prefix(scope)
        for name in sorted(names & scope.keys() - {"__file__", "__name__", "__builtins__"}):
            value = scope[name]
            # Each function may look up other names in a module.
            mark = f"{prefix}{name} {sorted(names) if isinstance(value, ModuleType) else ''}"
            if isinstance(value, str) and is_credential(name, value):
                remember_credential(name, value)
            elif mark not in self._globals:
                self._globals.add(mark)
                # The statement gives the initial value of mutable state and of opaque objects.
                written = definitions(scope.get("__file__") or "").get(name)
                if written:
                    self.parts[DEFINITION + prefix + name] = written.digest
                if not (written and written.is_volatile):
                    self._pending.append((prefix + name + "()" * (name == "agent"), value, names))

    def _module(self, module: ModuleType) -> str:
        self._add_home(module)
        scope = vars(module)
        if _module_origin(module) == "local":
            self._add_globals(scope, self._attributes)
        return _shown(module.__name__, scope)

    def _add_home(self, module: Any) -> None:
        name, file = getattr(module, "__name__", None), getattr(module, "__file__", None)
        if name and file and name != "__main__":
            self._add_module(Module(name, Path(file)))

    def _add_import(self, name: str, *, is_lazy: bool = False) -> None:
        for module in find_modules(name, self._folders):
            self._add_module(module)
            if is_lazy and (loaded := sys.modules.get(module.name)):
                self._module(loaded)

    def _add_module(self, module: Module) -> None:
        top, origin = module.name.partition(".")[0], origin_of(module.file)
        if origin == "local" or (origin == "library" and top == self._own_package):
            self._add_source(module, unless_it_starts_runs=True)
        elif origin == "library" and LIBRARY + top not in self.parts:
            self.parts[LIBRARY + top] = library_version(top)

    def _add_source(self, module: Module, *, unless_it_starts_runs: bool = False) -> None:
        if module.file in self.sources or not module.file.is_file():
            return
        self.sources.append(module.file)
        source = module.file.read_bytes()
        text = source.decode(errors="replace").replace("\r\n", "\n")
        # A script that calls arena.run also holds the run's options, which may change. The parts of
        # it that the agent reaches are hashed separately.
        if unless_it_starts_runs and _STARTS_RUNS.search(text):
            return
        self._literals.append(text)
        name = SOURCE + _shown(module.name, {"__file__": module.file})
        self.parts[name] = digest(without_credentials(text))
        self.code.add(self.parts[name])
        if code := _compiled(source):
            for name in imported_by(code, module.package):
                self._add_import(name)

    def _add_folder(self, file: str | Path | None) -> None:
        if file and Path(file).parent not in self._folders:
            self._folders.append(Path(file).parent)

    def _string(self, text: str) -> str:
        """Cached, since an agent that logs its requests holds each string many times."""
        key = text, len(self._folders), len(self._literals)
        if key not in self._strings:
            self._add_data(text)
            self._strings[key] = self._plain(text)
        return self._strings[key]

    def _add_data(self, text: str) -> None:
        """A string may name a file that is read without an audit event, as SQLite does."""
        if not 0 < len(text) < 256 or "\n" in text or text.startswith(("//", "\\\\")):
            return
        for file in (folder / text for folder in self._folders):
            with suppress(OSError, ValueError):
                if file not in self._data and not _NOT_DATA.search(file.name) and file.is_file():
                    self._data.add(file)
                    self.parts[FILE + self._plain(str(file))] = hash_file(file)

    def _plain(self, text: str) -> str:
        """The text without generated ids, timestamps, local folders and keys."""
        for folder in sorted(map(str, self._folders), key=len, reverse=True):
            if folder in text and Path(folder).name:
                text = text.replace(folder + os.sep, "").replace(folder, ".")

        def unless_generated(found: re.Match[str]) -> str:
            is_generated = found.re is _RANDOM_ID or _is_recent(found)
            return (
                "" if is_generated and all(found[0] not in t for t in self._literals) else found[0]
            )

        text = _DATE_AND_TIME.sub(unless_generated, _TEMPORARY.sub("", text))
        text = _RANDOM_ID.sub(unless_generated, text)
        return without_credentials(text, self._secrets)


def _shown(module: str, scope: Mapping[str, Any]) -> str:
    """A file that was given by its path is loaded under a made-up name."""
    return Path(scope["__file__"]).stem if module.startswith("arena_agent_") else module


def _module_origin(module: ModuleType | None) -> FileOrigin:
    """A notebook has no file, nor has a package without `__init__.py`."""
    scope = vars(module) if module else {}
    if file := scope.get("__file__") or next(iter(scope.get("__path__", ())), None):
        return origin_of(file)
    name = scope.get("__name__", "").partition(".")[0]
    return "python" if name in sys.stdlib_module_names else "local"


def _origin(kind: type) -> FileOrigin:
    """Under a profiler or a test runner, `__main__` is a library's file."""
    is_a_script = kind.__module__ == "__main__"
    return "local" if is_a_script else _module_origin(sys.modules.get(kind.__module__))


def _attributes(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        slots = vars(kind).get("__slots__", ())
        for name in [slots] if isinstance(slots, str) else slots:
            with suppress(AttributeError):
                found[name] = object.__getattribute__(value, name)
    found.pop("__weakref__", None)
    found.pop("__dict__", None)
    return found


def _settings(value: Any) -> dict[str, Any]:
    """The public attributes of a library's object, without its clients, locks and the like."""
    found = {k: v for k, v in _attributes(value).items() if k == "__wrapped__" or k[0] != "_"}
    if not _is_a_record(value):
        found = {k: v for k, v in found.items() if _origin(type(v)) != "library" or _is_a_record(v)}
    if hasattr(type(value), "base_url"):
        found["base_url"] = str(value.base_url)
    return found


def _is_a_record(value: Any) -> bool:
    is_plain = _origin(type(value)) == "python"
    return is_plain or is_dataclass(value) or isinstance(value, BaseModel | Runnable)


def _contents(value: Any) -> Any:
    """A summary of the data in an array, a data frame or a neural network."""
    match [kind.__module__.partition(".")[0] + "." + kind.__name__ for kind in type(value).__mro__]:
        case kinds if "numpy.ndarray" in kinds:
            is_flat = not value.dtype.hasobject
            return hash_bytes(value.tobytes() if is_flat else str(value.tolist()).encode())
        case kinds if "pandas.NDFrame" in kinds:
            return hash_bytes(value.to_csv().encode())
        case kinds if "torch.Tensor" in kinds:
            return value.reshape(-1)[:: value.numel() // _SAMPLED_WEIGHTS + 1].tolist()
        case kinds if "torch.Module" in kinds:
            return [digest(_contents(weights)) for weights in value.state_dict().values()]
    return None


def _only_result(cached: Any) -> list[tuple[str, Any]]:
    """The cached value of a function like `get_settings()`, which may predate the run."""
    is_known = cached.cache_info().currsize and not signature(cached).parameters
    return [(".result", cached())] if is_known else []


def _is_a_clock_reading(value: float | datetime) -> bool:
    if isinstance(value, datetime):
        value = value.timestamp()
    elif value != round(value, 4) and max(1, _STARTED) < value <= time.monotonic():
        return True
    return any(abs(value - time.time() * unit) < _RECENT_SECONDS * unit for unit in (1, 1e3, 1e9))


def _is_recent(match: re.Match[str]) -> bool:
    with suppress(ValueError):
        return _is_a_clock_reading(datetime(int(match[1]), int(match[2]), int(match[3])))
    return False


@lru_cache(maxsize=1024)
def _compiled(source: bytes) -> CodeType | None:
    with suppress(SyntaxError, ValueError):
        return compile(source, "<source>", "exec", dont_inherit=True)
    return None
