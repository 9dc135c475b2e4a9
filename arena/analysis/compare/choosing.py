"""Which of several runs' agents are meant, and by what names."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from arena.analysis.folders import require_compatible
from arena.terminal import say
from tasks.errors import unknown


class _Named(Protocol):
    label: str
    name: str


Named = TypeVar("Named", bound=_Named)


def choose_agents(
    folders: Sequence[Path], wanted: Sequence[str], load: Callable[[Path], Iterable[Named]]
) -> list[Named]:
    """Those `wanted`, or else all. Where runs share a label, its name becomes FOLDER:LABEL."""
    for task in sorted(require_compatible(folders)):
        caveat = f"The runs differ in the code of {task}, so its scores are not like for like."
        say(caveat, style="yellow", stderr=True)
    found = [(folder, agent) for folder in folders for agent in load(folder)]
    uses = Counter(agent.label for _, agent in found)
    for folder, agent in found:
        if uses[agent.label] > 1:
            agent.name = f"{folder}:{agent.label}"
    names = {*uses, *(agent.name for _, agent in found)}
    if strangers := set(wanted) - names:
        raise unknown("agent", min(strangers), names)
    return [agent for _, agent in found if not wanted or {agent.label, agent.name} & set(wanted)]
