"""Read the user's source files without running them: their imports, globals and contents."""

import ast
import dis
import linecache
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path
from types import CodeType
from typing import Any, Literal, NamedTuple

from arena.packages import SIBLINGS
from arena.redaction import without_credentials
from graphs.seeding import digest

FileOrigin = Literal["python", "arena", "library", "local"]

ARENAS_FOLDERS = [Path(__file__).resolve().parents[3] / name for name in ("arena", *SIBLINGS)]

_distributions = cache(metadata.packages_distributions)

_CLOCKS = "time time_ns ctime asctime localtime gmtime strftime now utcnow today perf_counter"
_RANDOM = "getpid urandom uuid1 uuid4 token_hex token_urlsafe random randint randrange getrandbits"
_VOLATILE = {*_CLOCKS.split(), *_RANDOM.split(), "monotonic", "monotonic_ns", "process_time"}
_CONVERSIONS = {"str", "int", "float", "round", "hex", "isoformat", "timestamp", "date", "Path"}


class Module(NamedTuple):
    name: str
    file: Path

    @property
    def package(self) -> str:
        return self.name if self.file.stem == "__init__" else self.name.rpartition(".")[0]


@cache
def origin_of(file: str | Path | None) -> FileOrigin:
    """An editable install lies outside site-packages, and so is local."""
    if not file:
        return "python"
    path = Path(file).resolve()
    if any(map(path.is_relative_to, ARENAS_FOLDERS)):
        return "arena"
    libraries = (*site.getsitepackages(), site.getusersitepackages())
    if "site-packages" in path.parts or any(map(path.is_relative_to, libraries)):
        return "library"
    standard = (Path(sysconfig.get_path(kind)).resolve() for kind in ("stdlib", "platstdlib"))
    return "python" if any(map(path.is_relative_to, standard)) else "local"


def all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        yield from all_code(inner) if isinstance(inner, CodeType) else ()


@lru_cache(maxsize=4096)
def imported_by(code: CodeType, package: str) -> list[str]:
    """All that the code imports, even in functions. `from a import b` gives `a.b`."""
    names = []
    for each in all_code(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError):
                    name = resolve_name("." * level.argval + step.argval, package)
                    names += [f"{name}.{member}" for member in members.argval or ()] or [name]
        if {"import_module", "__import__"} & set(each.co_names):
            names += [text for text in each.co_consts if isinstance(text, str)]
    return names


def find_modules(name: str, folders: Sequence[Path]) -> Iterator[Module]:
    """The modules that `import name` runs. `folders` may hold the user's own `tasks.py`."""
    top, *inner = name.split(".")
    if not top.isidentifier():
        return
    try:
        own = PathFinder.find_spec(top, list(map(str, folders))) if top in SIBLINGS else None
        spec = own or find_spec(top)
    except (ImportError, ValueError):
        return
    if spec and spec.origin and spec.has_location:
        yield Module(top, Path(spec.origin))
    places = [Path(place) for place in (spec and spec.submodule_search_locations) or ()]
    for part in inner:
        top, places = f"{top}.{part}", [place / part for place in places]
        files = (file for at in places for file in (at / "__init__.py", Path(f"{at}.py")))
        if file := next(filter(Path.is_file, files), None):
            yield Module(top, file)


@cache
def library_version(top: str) -> str:
    """Includes the files of a library installed from source, which can change within a version."""
    try:
        found = [metadata.distribution(top)]
    except metadata.PackageNotFoundError:
        found = [metadata.distribution(name) for name in sorted(_distributions().get(top, ()))]
    files = [
        line
        for each in found
        if each.read_text("direct_url.json")
        for line in (each.read_text("RECORD") or "").splitlines()
        if line.startswith(top) and "__pycache__" not in line and ".dist-info/" not in line
    ]
    return digest([each.version for each in found], sorted(files))


def unload(files: Sequence[Path]) -> None:
    """The modules in these files will be imported anew."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and Path(file) in files and name != "__main__":
            del sys.modules[name]
    for source in (file for file in files if file.suffix == ".py"):
        # Python trusts a compiled copy from the same second, if the file's size is the same.
        with suppress(OSError):
            Path(cache_from_source(str(source))).unlink()


class Definition(NamedTuple):
    digest: str
    is_volatile: bool
    """Whether it depends only on constants and on the clock or random numbers."""


def definitions(file: str) -> dict[str, Definition]:
    """By name, the top-level assignments in a file."""
    linecache.checkcache(file)
    return _in_source("".join(linecache.getlines(file)))


@lru_cache(maxsize=1024)
def _in_source(source: str) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    with suppress(SyntaxError, ValueError):
        for statement in ast.parse(source).body:
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    text = without_credentials(ast.unparse(statement))
                    is_volatile = name not in found and _is_volatile(value)
                    found[name] = Definition(digest(found.get(name), text), is_volatile)
    return found


def _is_volatile(value: ast.expr) -> bool:
    nodes = list(ast.walk(value))
    # A container may be given other contents later.
    if any(isinstance(node, ast.Dict | ast.List | ast.Set) for node in nodes):
        return False
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    called = {ast.unparse(function).rpartition(".")[2] for function in functions}
    in_functions = {node for function in functions for node in ast.walk(function)}
    has_variables = any(isinstance(node, ast.Name) and node not in in_functions for node in nodes)
    is_only_volatile = called <= _VOLATILE | _CONVERSIONS and not has_variables
    return is_only_volatile and bool(called & _VOLATILE)


@dataclass
class SourceBundle:
    """The user's files, by import folder: to detect an edit, and to ship them to a worker."""

    folders: dict[str, dict[str, bytes]] = field(default_factory=dict)

    def add_file(self, path: Path, folder: Path, search: Iterable[Path]) -> None:
        """Add a file and all that it imports from the folders in `search`, even in functions."""
        files, name = self.folders.setdefault(str(folder), {}), path.relative_to(folder).as_posix()
        if name not in files:
            files[name] = path.read_bytes()
            for imported in _imported_names(files[name]):
                self.add_module(imported, search)

    def add_module(self, name: str, search: Iterable[Path]) -> None:
        """Add a module or a whole package. One that is in none of the folders must be installed."""
        top = name.partition(".")[0]
        for folder in search:
            package = folder / top
            # Without `__init__.py`, a folder named like one of Arena's is never what is imported.
            is_shadowed = top in ("arena", *SIBLINGS) and not (package / "__init__.py").exists()
            inside = [] if is_shadowed or package in ARENAS_FOLDERS else package.rglob("*.py")
            for path in filter(Path.is_file, [folder / f"{top}.py", *sorted(inside)]):
                self.add_file(path, folder, search)

    def add_loaded_modules(self) -> None:
        """Add the user's imported modules, to which a pickled object may refer by name."""
        found = set()
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__file__", None)
            if not isinstance(file, str) or origin_of(file) != "local":
                continue
            path, depth = Path(file), name.count(".") + file.endswith("__init__.py")
            stem = (path.parent if path.stem == "__init__" else path.with_suffix("")).name
            if stem == name.rpartition(".")[2] and len(path.parents) > depth:
                folder = path.parents[depth].resolve()
                found.add((name.partition(".")[0], folder))
        for top, folder in sorted(found):
            self.add_module(top, [folder])

    def add_home_of(self, function: Any) -> None:
        """Add the function's package, or else its file and the neighbours that it imports."""
        scope = getattr(function, "__globals__", {})
        path, package = Path(scope.get("__file__") or ""), scope.get("__package__")
        if package and path.is_file():
            top = path.parents[package.count(".")]
            for each in sorted(top.rglob("*.py")):
                self.add_file(each, top.parent, [])
        elif path.is_file():
            self.add_file(path, path.parent, [path.parent, Path.cwd()])

    def modules(self) -> dict[str, str]:
        """By the name under which it is imported, a fingerprint of each module or package."""
        found: dict[str, list[tuple[str, str]]] = {}
        for files in self.folders.values():
            for name, content in sorted(files.items()):
                top = name.partition("/")[0].removesuffix(".py")
                found.setdefault(top, []).append((name, content.hex()))
        return {top: digest(files) for top, files in found.items()}

    def unpack(self, scratch: Path) -> dict[str, Path]:
        """Write the files to `scratch` unless this machine has them. Returns each folder's path."""
        places = {}
        for number, (folder, files) in enumerate(self.folders.items()):
            places[folder] = place = Path(folder)
            if not all(content_of(place / name) == content for name, content in files.items()):
                places[folder] = place = scratch / str(number)
                for name, content in files.items():
                    (place / name).parent.mkdir(parents=True, exist_ok=True)
                    (place / name).write_bytes(content)
        return places


def _imported_names(source: bytes) -> Iterator[str]:
    # The worker reports a file that does not parse, with its line.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module


def content_of(file: Path) -> bytes | None:
    with suppress(OSError):
        return file.read_bytes()
    return None
