"""Find the files and libraries that the user's code imports, without importing any."""

import dis
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path
from types import CodeType
from typing import Literal, NamedTuple

from graphs.seeding import digest

Origin = Literal["python", "arena", "library", "local"]

_SIBLINGS = ("graphs", "scoring", "tasks")
ARENAS_FOLDERS = [Path(__file__).resolve().parents[3] / name for name in ("arena", *_SIBLINGS)]


class Module(NamedTuple):
    name: str
    file: Path

    @property
    def package(self) -> str:
        return self.name if self.file.stem == "__init__" else self.name.rpartition(".")[0]


@cache
def origin_of(file: str | Path | None) -> Origin:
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
    """Also inside its functions. `from a import b` gives `a.b`, since that may be a module."""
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
    """All that `import name` runs. In `folders`, the user may have a `tasks.py` of their own."""
    top, *inner = name.split(".")
    if not top.isidentifier():
        return
    try:
        own = PathFinder.find_spec(top, list(map(str, folders))) if top in _SIBLINGS else None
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
    """One that was installed from a folder or a repository can change under one number."""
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


_distributions = cache(metadata.packages_distributions)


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
