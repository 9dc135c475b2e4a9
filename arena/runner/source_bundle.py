"""The user's Python files: to notice an edit, and to take them to a worker with another disk."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from arena.agents.changes.imports import ARENAS_FOLDERS, origin_of
from graphs.seeding import digest


@dataclass
class Parcel:
    """By the folder that they are imported from, the user's files and their contents."""

    folders: dict[str, dict[str, bytes]] = field(default_factory=dict)

    def add_file(self, path: Path, folder: Path, search: Iterable[Path]) -> None:
        """With all that it imports from the folders in `search`, also inside its functions."""
        files, name = self.folders.setdefault(str(folder), {}), path.relative_to(folder).as_posix()
        if name not in files:
            files[name] = path.read_bytes()
            for imported in _imported_names(files[name]):
                self.add_module(imported, search)

    def add_module(self, name: str, search: Iterable[Path]) -> None:
        """A package goes whole. One that is in none of the folders must be installed."""
        top = name.partition(".")[0]
        for folder in search:
            if (folder / top) not in ARENAS_FOLDERS:
                for path in (folder / f"{top}.py", *sorted((folder / top).rglob("*.py"))):
                    if path.is_file():
                        self.add_file(path, folder, search)

    def add_loaded_modules(self) -> None:
        """Those of the user's own, to any of which a pickled object may refer by name."""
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
        """The package that defines it, or else its file with what that imports from beside it."""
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
        """Where each folder is on this machine: in its own place, if the same files are there."""
        places = {}
        for number, (folder, files) in enumerate(self.folders.items()):
            places[folder] = place = Path(folder)
            if not all(_holds(place / name, content) for name, content in files.items()):
                places[folder] = place = scratch / str(number)
                for name, content in files.items():
                    (place / name).parent.mkdir(parents=True, exist_ok=True)
                    (place / name).write_bytes(content)
        return places


def _holds(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return path.read_bytes() == content
    return False


def _imported_names(source: bytes) -> Iterator[str]:
    # The worker reports a file that does not parse, with its line.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
