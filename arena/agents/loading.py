"""Import the user's agent or task from `file.py:name`, `package.module:name` or an entry point."""

import importlib
import re
import sys
import traceback
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import arena
from arena.packages import users_names
from arena.redaction import Redactor
from graphs.seeding import digest
from tasks.errors import InputError, unknown
from tasks.paths import users_path

PYTHON_SPEC = re.compile(r"(?P<module>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")

Kind = Literal["agent", "task", "task or agent"]


def offered(group: Literal["agents", "tasks"]) -> dict[str, str]:
    """The installed entry points of the group, as `module:object` by name. None is imported."""
    points = entry_points(group=f"arena.{group}")
    # A name like `openai/gpt-4.1` would divert calls that are meant for a provider.
    return {p.name: f"{p.module}:{p.attr}" for p in points if re.fullmatch(r"[\w.-]+", p.name)}


def file_of(source: str, kind: Kind) -> Path | None:
    """The file that `source` names, or `None` if it names a module."""
    path = users_path(source).resolve() if source.endswith(".py") else None
    if path and not path.is_file():
        raise InputError(f"The {kind} file {source} does not exist.")
    return path


def load_object(
    source: str, name: str, kind: Kind, working_folder: Path | None = None
) -> tuple[Any, str | None]:
    """The object, and a fingerprint of the file that it comes from."""
    path, working_folder = file_of(source, kind), working_folder or Path.cwd()
    # As for a script, the file's neighbours can be imported.
    folders = [path.parent, working_folder] if path else [working_folder]
    sys.path[:0] = [str(folder) for folder in folders if str(folder) not in sys.path]
    # Our lazy imports must not run while the user's modules hold our packages' names.
    for public in arena.__all__:
        getattr(arena, public)
    try:
        with users_names(*folders):
            module = _import_file(path) if path else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(Redactor().error(_explain(source, kind, error))) from error
    try:
        target = attrgetter(name)(module)
    except AttributeError:
        names = (key for key, value in vars(module).items() if _could_be(kind, key, value, module))
        raise unknown(f"name in {source}:", name, names) from None
    file = Path(getattr(module, "__file__", None) or "")
    return target, f"{file.name} {digest(file.read_bytes().hex())}" if file.is_file() else None


def _import_file(path: Path) -> ModuleType:
    # A unique name, since the file may share one with a library. An edit changes the name.
    name = f"arena_agent_{digest(str(path), path.read_bytes().hex())}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _explain(source: str, kind: Kind, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.name == "<module>" and not f.filename.startswith("<")]
    place = f" ({theirs[0].filename}, line {theirs[0].lineno})" if theirs else ""
    return f"Cannot load the {kind} from {source}{place}: {type(error).__name__}: {error}"


def _could_be(kind: Kind, name: str, value: Any, module: ModuleType) -> bool:
    if isinstance(value, arena.Task) or kind == "task":
        return isinstance(value, arena.Task) and kind != "agent"
    defined_here = callable(value) and getattr(value, "__module__", None) == module.__name__
    return not name.startswith("_") and (defined_here or hasattr(value, "ainvoke"))
