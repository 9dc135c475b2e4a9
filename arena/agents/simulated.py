"""`sim:NAME`: the policy of that name in whichever task is running."""

from dataclasses import dataclass, replace

from graphs.episode import Episode
from graphs.records import Reply, Request
from tasks.task import Task


@dataclass(frozen=True)
class SimulatedAgent:
    """The only kind of agent that is handed the key. It replies in text like any model."""

    policy: str

    def start(self) -> None:
        """It needs no key and no weights."""

    async def close(self) -> None:
        """It holds nothing."""

    def reply(self, request: Request, task: Task, episode: Episode) -> Reply:
        said = task.policies[self.policy].respond(request, episode)
        reply = Reply(text=said) if isinstance(said, str) else said
        return replace(reply, model=f"sim:{self.policy}")
