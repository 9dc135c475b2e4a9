"""The tasks and agents of a run: all that it takes to play an episode, on any machine."""

from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from arena.agents import Entrant
from arena.agents.changes.watching import Parts, Watcher
from arena.agents.wrappers.wrapper import Wrapper
from arena.redaction import Redactor
from graphs.records import Item, Plan
from tasks.parts.settings import Settings
from tasks.task import Task, TaskGraph


@dataclass(frozen=True, kw_only=True)
class Cast:
    tasks: list[Task]
    settings: dict[str, Settings]
    entrants: dict[str, Entrant]
    """The agents, the judges, the adversary and the fallback."""
    redactor: Redactor
    watcher: Watcher
    _graphs: dict[str, Callable[[Item], TaskGraph]] = field(default_factory=dict, init=False)

    def graph(self, task: Task, item: Item) -> TaskGraph:
        if task.name not in self._graphs:
            self._graphs[task.name] = task.graphs(self.settings[task.name])
        return self._graphs[task.name](item)

    def wrappers(self, plan: Plan) -> dict[str, Wrapper]:
        return {actor: each for actor in plan.roster if (each := self.entrants[actor].wrapper)}

    def most_calls(self, task: Task, plan: Plan) -> Counter[str]:
        """By actor, with those that wrappers add or hand over."""
        calls, wrappers = Counter[str](), self.wrappers(plan)
        for actor, count in self.graph(task, plan.item).most_calls(plan).items():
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
