"""One agent's place in a run: its settings, its share of concurrency, and what it has used."""

import asyncio
from collections import Counter
from dataclasses import replace

from arena.agents import Entrant
from arena.agents.remote import AgentStoppedError
from arena.agents.simulated import SimulatedAgent
from arena.redaction import Redactor
from graphs.records import Message, Reply, Request, Sampling
from tasks.task import Insider, Task


class Seat:
    def __init__(self, entrant: Entrant, concurrency: int, redactor: Redactor) -> None:
        self.width = 1 if entrant.serial else concurrency
        self.stopped: str | None = None
        """Why the agent can answer no more requests."""
        self.last_error: str | None = None
        self.calls = 0
        self.usage: Counter[str] = Counter()
        self._entrant = entrant
        self._redactor = redactor
        self._in_flight = asyncio.Semaphore(self.width)

    async def call(self, request: Request, task: Task, insider: Insider) -> Reply:
        agent, request = self._entrant.agent, self._with_settings(request)
        async with self._in_flight:
            if self.stopped:
                return Reply(status="error", error=f"Not sent. {self.stopped}")
            self.calls += 1
            try:
                if isinstance(agent, SimulatedAgent):
                    reply = agent.reply(request, task, insider)
                else:
                    reply = await agent.reply(request)
            except AgentStoppedError as error:
                self.stopped = self._redactor.error(str(error))
                reply = Reply(status="error", error=self.stopped)
        reply = replace(self._redactor.reply(reply), seen=reply.seen or request.messages)
        if reply.status == "error":
            self.last_error = reply.error
        self.usage.update(reply.usage)
        return reply

    def _with_settings(self, request: Request) -> Request:
        """A task's own sampling settings are part of its protocol, and outrank the agent's."""
        options, asked = self._entrant.options, request.sampling
        system = [Message(role="system", content=options.system)] if options.system else []
        temperature = options.temperature if asked.temperature is None else asked.temperature
        sampling = Sampling(temperature, asked.max_tokens or options.max_tokens)
        return replace(request, messages=[*system, *request.messages], sampling=sampling)

    async def close(self) -> None:
        if not isinstance(self._entrant.agent, SimulatedAgent):
            await self._entrant.agent.close()
