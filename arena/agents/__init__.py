"""Turn an agent's spec into something that answers requests."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from arena.agents.simulated import SimulatedAgent
from arena.display.progress import Progress
from arena.options import AgentOptions
from arena.store.manifest import AgentRecord
from graphs.agent import Agent
from tasks.errors import InputError
from tasks.task import Task

_SERVER = re.compile(r"(?P<model>.*?)@(?P<url>\w+://.*)")
_PYTHON = re.compile(r"(?P<module>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")

_SHAPE_A_REPLY = ("system", "temperature", "max_tokens", "base_url")
_FOR_FUNCTIONS = ("system", "temperature", "max_tokens")
_FOR_SERVERS = (*_FOR_FUNCTIONS, "key_env", "price")


@dataclass(frozen=True)
class Entrant:
    agent: Agent | SimulatedAgent
    options: AgentOptions
    record: AgentRecord
    serial: bool = False
    """Whether it takes one request at a time."""

    def cannot_take(self, task: Task) -> str | None:
        """The reason, if there is one."""
        if isinstance(self.agent, SimulatedAgent):
            known = self.agent.policy in task.policies
            return None if known else f"the task has no policy {self.agent.policy!r}"
        missing = sorted(task.requires - self.agent.capabilities)
        return f"it offers no {' or '.join(missing).replace('_', ' ')}" if missing else None


def enter(
    options: AgentOptions, timeout: float, progress: Progress, *, on_callers_loop: bool
) -> Entrant:
    """Each kind of agent imports its libraries only when it is asked for."""
    spec = options.spec

    def entrant(agent: Agent | SimulatedAgent, *, serial: bool = False, **more: Any) -> Entrant:
        settings = options.model_dump(include=set(_SHAPE_A_REPLY), exclude_none=True)
        record = AgentRecord(**{"spec": spec, "settings": settings} | more)
        return Entrant(agent, options, record, serial)

    def users(target: Any, name: str, version: str | None) -> Entrant:
        from arena.agents.user import UserAgent

        _allow_only(_FOR_FUNCTIONS, options, name)
        agent = UserAgent(
            target, version, timeout=timeout, on_callers_loop=on_callers_loop, warn=progress.warn
        )
        return entrant(agent, spec=name, version=version)

    if not isinstance(spec, str):
        from arena.agents.fingerprint import describe, fingerprint

        return users(spec, describe(spec), fingerprint(spec))

    if spec.startswith("sim:"):
        _allow_only((), options, spec)
        return entrant(SimulatedAgent(spec.removeprefix("sim:")), simulated=True, serial=True)

    if spec == "local":
        from arena.agents.local.agent import LocalAgent
        from arena.agents.local.download import VERSION, fetch_model

        _allow_only(("system",), options, spec)
        return entrant(LocalAgent(fetch_model(progress.warn)), version=VERSION, serial=True)

    if match := _SERVER.fullmatch(spec):
        from arena.agents.server import ServerAgent

        server = ServerAgent(match["model"], match["url"], options, timeout)
        _allow_only(_FOR_SERVERS, options, spec)
        return entrant(server)

    _refuse_near_misses(spec)
    if match := _PYTHON.fullmatch(spec):
        from arena.agents.loading import load_object

        target, version = load_object(match["module"], match["name"])
        return users(target, spec, version)

    from arena.agents.provider import ProviderAgent

    provider = ProviderAgent(spec, options, timeout)
    return entrant(provider, version=provider.endpoint)


def _refuse_near_misses(spec: str) -> None:
    if spec.startswith("hf:"):
        raise InputError(
            f"{spec!r}: this release cannot load Transformers models. "
            "Serve the model, and give it as MODEL@http://host:port/v1."
        )
    if spec.rstrip(":").endswith(".py"):
        raise InputError(f"Say which function of {spec} is the agent: {spec.rstrip(':')}:NAME.")
    if "://" in spec or re.search(r"@[\w.-]+:\d+", spec):
        raise InputError("Give a server as MODEL@URL, for example smol@http://localhost:8080/v1.")


def _allow_only(allowed: Collection[str], options: AgentOptions, spec: str) -> None:
    given = options.model_dump(exclude={"spec"}, exclude_none=True)
    if unused := [name for name in given if name not in allowed]:
        raise InputError(
            f"The config file sets {', '.join(unused)} for {spec}, which would have no effect. "
            f"This agent takes: {', '.join(allowed) or 'no settings'}."
        )
