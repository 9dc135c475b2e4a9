"""The tasks and agents of a run: all that it takes to play an episode, on any machine."""

from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from arena.agents import Entrant
from arena.agents.changes.watching import Parts, Watcher
from arena.agents.wrappers.wrapper import Wrapper
from arena.redaction import Redactor
from graphs.machine import Machine
from graphs.records import Plan
from tasks.parts.settings import Settings
from tasks.task import Machines, Task


@dataclass(frozen=True, kw_only=True)
class Cast:
    tasks: list[Task]
    settings: dict[str, Settings]
    entrants: dict[str, Entrant]
    """The agents, the judges, the adversary and the fallback."""
    redactor: Redactor
    watcher: Watcher
    _machines: dict[str, Machines] = field(default_factory=dict, init=False)

    def machine(self, task: Task, plan: Plan) -> Machine:
        if task.name not in self._machines:
            self._machines[task.name] = task.machines(self.settings[task.name])
        return self._machines[task.name](plan)

    def wrappers(self, plan: Plan) -> dict[str, Wrapper]:
        return {actor: each for actor in plan.roster if (each := self.entrants[actor].wrapper)}

    def most_calls(self, task: Task, plan: Plan, machine: Machine) -> Counter[str]:
        """By actor, with those that wrappers add or hand over."""
        calls, wrappers = Counter[str](), self.wrappers(plan)
        for actor, count in task.most_calls(plan, self.settings[task.name], machine).items():
            wrapper = wrappers.get(actor)
            calls.update(wrapper.calls(plan, actor, count) if wrapper else {actor: count})
        return calls

    def fingerprints(self) -> dict[str, Parts]:
        """By label, of the user's agents in this process, as they are now."""
        return self.watcher.fingerprints(self.entrants)

    async def close(self) -> None:
        async with AsyncExitStack() as stack:
            for entrant in self.entrants.values():
                stack.push_async_callback(entrant.agent.close)
