"""Detect that a user's agent has changed since its run began.

An agent's fingerprint covers the code and values that it can reach (`fingerprint`, `sources`), and
the files and environment variables that it reads (`inputs`).
"""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

from arena.agents import LoadedAgent, load_agent
from arena.agents.changes.inputs import InputRecorder, recording
from arena.agents.changes.sources import Module, content_of, find_modules, unload
from arena.agents.loading import file_of, load_object
from arena.options import AgentOptions
from arena.packages import forget_modules

Parts = dict[str, str]


class ChangeWatcher:
    """Loads agents, and fingerprints the user's before and during a run."""

    def __init__(
        self, working_folder: Path | None = None, paths: Mapping[str, str] | None = None
    ) -> None:
        """On a worker, `paths` maps each `file.py` of a spec to its copy there."""
        self._working_folder = working_folder
        self._paths = paths or {}
        self._fingerprinters: dict[int, Callable[[], Parts]] = {}

    def load_agent(
        self,
        options: AgentOptions,
        timeout: float,
        warn: Callable[[str], None],
        *,
        on_callers_loop: bool = False,
    ) -> LoadedAgent:
        target, module, state = options.spec, None, None

        def load(source: str, name: str) -> tuple[Any, str | None]:
            nonlocal target, module, state
            source = self._paths.get(source, source)
            module = self._module(source)
            state = _of_file(module.file) if module else _AgentState()
            with recording(state.recorder):
                target, version = load_object(source, name, "agent", self._working_folder)
            module = self._module(source)
            return target, version

        agent = load_agent(options, timeout, warn, on_callers_loop=on_callers_loop, load=load)
        if fingerprint := getattr(agent.backend, "fingerprint", None):
            self._fingerprinters[id(agent.backend)] = fingerprint
        if not agent.is_users_code:
            return agent
        state = state or _of_object(target)
        take = partial(state.take, agent.record.spec, target, module)
        self._fingerprinters[id(agent.backend)] = take
        agent.record.parts = dict(take(begins=True))
        return replace(agent, recorder=state.recorder)

    def _module(self, source: str) -> Module | None:
        if path := file_of(source, "agent"):
            return Module(path.stem, path)
        found = find_modules(source, [self._working_folder or Path.cwd()])
        return next((module for module in found if module.name == source), None)

    def fingerprints(self, agents: Mapping[str, LoadedAgent]) -> dict[str, Parts]:
        """The current fingerprints of the user's agents, by label."""
        parts = {key: take() for key, take in self._fingerprinters.items()}
        return {
            label: parts[id(e.backend)] for label, e in agents.items() if id(e.backend) in parts
        }


class _AgentState:
    """What this process knows of an agent's file or object, over all its runs."""

    def __init__(self) -> None:
        self.recorder = InputRecorder()
        self.sources: dict[Path, bytes | None] = {}
        self._texts: dict[str, Parts] = {}
        """By agent, the hashes of its strings before its own calls changed them."""
        self._latest: dict[str, Parts] = {}

    def take(self, name: str, target: Any, module: Module | None, begins: bool = False) -> Parts:
        from arena.agents.changes.fingerprint import Fingerprint

        taken = Fingerprint(target, module, self.recorder.written)
        self.sources |= {f: content_of(f) for f in taken.sources if f not in self.sources}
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
        return self.recorder.changed() or any(content_of(f) != c for f, c in self.sources.items())


_states: dict[tuple[Path, Path | int], _AgentState] = {}
"""By the working folder, and an agent's file or the id of its object."""


def _of_file(file: Path) -> _AgentState:
    key = Path.cwd(), file
    # Otherwise a second run in one process would call the old code under the new name.
    if key in _states and _states[key].is_edited():
        old = _states.pop(key)
        unload([*old.sources, *old.recorder.files()])
        # The user's own `tasks.py` is kept apart from the other modules.
        forget_modules(())
        invalidate_caches()
    return _states.setdefault(key, _AgentState())


def _of_object(target: Any) -> _AgentState:
    owner = getattr(target, "__self__", target)
    key = Path.cwd(), id(owner)
    if key not in _states:
        try:
            weakref.finalize(owner, _states.pop, key, None)
        except TypeError:
            return _AgentState()
    return _states.setdefault(key, _AgentState())
