"""Arena shows whether an LLM agent knows when it is wrong, and what it does about it.

The names in `__all__` are the public API. They load on first use, to keep start-up quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from arena.packages import secure_packages

secure_packages()

if TYPE_CHECKING:
    from arena.agents.entropy_gate import entropy_gate
    from arena.analysis.training.rewards import reward
    from arena.api import arun, dry_run, load, run
    from arena.results.scoreboard import Run
    from graphs.parsing import read_answer
    from graphs.records import Field, Request
    from tasks.custom.authoring import Task
    from tasks.custom.episode import Episode
    from tasks.errors import InputError

__version__ = "0.1.0"
__all__ = [
    "Episode",
    "Field",
    "InputError",
    "Request",
    "Run",
    "Task",
    "arun",
    "dry_run",
    "entropy_gate",
    "load",
    "read_answer",
    "reward",
    "run",
]

_HOMES = {
    "Episode": "tasks.custom.episode",
    "Field": "graphs.records",
    "InputError": "tasks.errors",
    "Request": "graphs.records",
    "Run": "arena.results.scoreboard",
    "Task": "tasks.custom.authoring",
    "arun": "arena.api",
    "dry_run": "arena.api",
    "entropy_gate": "arena.agents.entropy_gate",
    "load": "arena.api",
    "read_answer": "graphs.parsing",
    "reward": "arena.analysis.training.rewards",
    "run": "arena.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'arena' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
