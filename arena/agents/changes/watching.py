"""Load the user's agents, and take their fingerprints before and during a run."""

import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

from arena.agents import Entrant, enter
from arena.agents.changes.imports import Module, find_modules, unload
from arena.agents.changes.recording import Recorder, recording
from arena.agents.python.loading import file_of, load_object
from arena.options import AgentOptions
from arena.packages import forget_modules

Parts = dict[str, str]


class _Loaded:
    """What this process knows of an agent's file or object, over all its runs."""

    def __init__(self) -> None:
        self.recorder = Recorder()
        self.sources: dict[Path, bytes | None] = {}
        self._texts: dict[str, Parts] = {}
        """By agent, the texts that it holds, as they were before its calls changed them."""
        self._latest: dict[str, Parts] = {}

    def take(self, name: str, target: Any, module: Module | None, begins: bool = False) -> Parts:
        from arena.agents.changes.fingerprint import Fingerprint

        taken = Fingerprint(target, module, self.recorder.written)
        self.sources |= {f: _content(f) for f in taken.sources if f not in self.sources}
        now, first, latest = taken.parts, self._texts.get(name, {}), self._latest.get(name, {})
        if begins:
            self.recorder.begin(taken.sources)
            self._texts[name] = first = {
                part: first[part] if now[part] == latest.get(part) else now[part]
                for part in taken.texts
                if part in first or part not in latest
            }
        self._latest[name] = now
        return now | first

    def is_edited(self) -> bool:
        return self.recorder.changed() or any(_content(f) != c for f, c in self.sources.items())


_loaded: dict[tuple[Path, Path | int], _Loaded] = {}
"""By the working folder, and an agent's file or the id of its object."""


class Watcher:
    def __init__(
        self, working_folder: Path | None = None, paths: Mapping[str, str] | None = None
    ) -> None:
        """On a worker, `paths` gives the place of each `file.py` that a spec names."""
        self._working_folder = working_folder
        self._paths = paths or {}
        self._takers: dict[int, Callable[[], Parts]] = {}

    def enter(
        self,
        options: AgentOptions,
        timeout: float,
        warn: Callable[[str], None],
        *,
        on_callers_loop: bool = False,
    ) -> Entrant:
        target, module, loaded = options.spec, None, None

        def load(source: str, name: str) -> tuple[Any, str | None]:
            nonlocal target, module, loaded
            source = self._paths.get(source, source)
            module = self._module(source)
            loaded = _of_file(module.file) if module else _Loaded()
            with recording(loaded.recorder):
                target, version = load_object(source, name, "agent", self._working_folder)
            module = self._module(source)
            return target, version

        entrant = enter(options, timeout, warn, on_callers_loop=on_callers_loop, load=load)
        if not entrant.is_users_code:
            return entrant
        loaded = loaded or _of_object(target)
        take = partial(loaded.take, entrant.record.spec, target, module)
        self._takers[id(entrant.agent)] = take
        entrant.record.parts = dict(take(begins=True))
        return replace(entrant, recorder=loaded.recorder)

    def _module(self, source: str) -> Module | None:
        if path := file_of(source, "agent"):
            return Module(path.stem, path)
        found = find_modules(source, [self._working_folder or Path.cwd()])
        return next((module for module in found if module.name == source), None)

    def fingerprints(self, entrants: Mapping[str, Entrant]) -> dict[str, Parts]:
        """By label, as the agents are now."""
        parts = {agent: take() for agent, take in self._takers.items()}
        return {label: parts[id(e.agent)] for label, e in entrants.items() if id(e.agent) in parts}


def _of_file(file: Path) -> _Loaded:
    key = Path.cwd(), file
    # Otherwise a second run in one process would call the old code under the new name.
    if key in _loaded and _loaded[key].is_edited():
        old = _loaded.pop(key)
        unload([*old.sources, *old.recorder.files()])
        # The user's own `tasks.py` is kept apart from the other modules.
        forget_modules(())
        invalidate_caches()
    return _loaded.setdefault(key, _Loaded())


def _of_object(target: Any) -> _Loaded:
    owner = getattr(target, "__self__", target)
    key = Path.cwd(), id(owner)
    if key not in _loaded:
        try:
            weakref.finalize(owner, _loaded.pop, key, None)
        except TypeError:
            return _Loaded()
    return _loaded.setdefault(key, _Loaded())


def _content(file: Path) -> bytes | None:
    with suppress(OSError):
        return file.read_bytes()
    return None
