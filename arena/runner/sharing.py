"""Answer a request in one cell of a sweep with the reply that it got in another.

The reply is shared and not the transition, since a cell's settings may change how it is read.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from arena.runner.resuming import is_same_agent
from arena.store.manifest import AgentRecord, Manifest
from arena.store.reading import RunReader
from arena.store.shared_replies import Offer, SharedReplies, TimedReply
from graphs.records import Plan, Request, Slot
from graphs.seeding import digest, episode_id
from tasks.task import Task

_OF_ONE_EPISODE = ("sampling_seed", "episode", "session")


class RequestKey(NamedTuple):
    digest: str
    """Of the request and its place, without the condition."""
    task: str
    episode: str
    condition: str
    actor: str

    @staticmethod
    def of(request: Request, slot: Slot, plan: Plan) -> "RequestKey":
        """`request` has the agent's settings."""
        asked = {name: v for name, v in vars(request).items() if name not in _OF_ONE_EPISODE}
        mark = digest(asked, slot, plan.agent, plan.item.id, plan.repeat, plan.seed)
        return RequestKey(mark, plan.task, episode_id(plan), plan.condition, slot.actor)

    def for_agent(self, agent: AgentRecord) -> str:
        """A default token limit is not always part of the request."""
        return f"{self.digest}:{agent.token_limit}"


class Sharing(Protocol):
    """A `CellSharing`, or a worker's proxy for it."""

    async def find(self, key: RequestKey) -> TimedReply | None: ...

    def offer(self, key: RequestKey, given: TimedReply) -> None: ...


def can_share(agent: AgentRecord) -> bool:
    """A simulated agent sees the episode too, and a stateful one remembers earlier requests."""
    return not (agent.simulated or agent.stateful)


def cells_with(
    label: str,
    agent: AgentRecord,
    manifests: Mapping[str, Manifest],
    inputs: Sequence[Mapping[str, str]],
) -> set[str]:
    """The cells whose replies under this label are those of this very agent."""
    return {
        cell
        for cell, each in manifests.items()
        if label in each.agents and is_same_agent(each.agents[label], agent, inputs)
    }


def sole_episodes(task: Task, plans: Iterable[Plan]) -> set[str]:
    """Those that are their cell's only episode for an agent, item and repeat."""
    if task.needs.own_results:
        # It may plan another later.
        return set()
    places = {episode_id(plan): (plan.agent, plan.item.id, plan.repeat) for plan in plans}
    counts = Counter(places.values())
    return {episode for episode, place in places.items() if counts[place] == 1}


def choose(offers: Sequence[Offer], key: RequestKey, sole: Collection[str]) -> Offer | None:
    """Only a sole episode takes another condition's reply, so that the conditions of one cell
    stay independent draws."""
    own = (each for each in offers if each.condition == key.condition)
    return next(own, offers[0] if offers and key.episode in sole else None)


class CellSharing:
    """One cell's use of the shared replies, in the driver's process."""

    def __init__(
        self,
        cell: str,
        replies: SharedReplies,
        sources: Mapping[str, Collection[str]],
        agents: Mapping[str, AgentRecord],
        tasks: Sequence[Task],
        run: RunReader,
        taken: Counter[str],
    ) -> None:
        """`sources` are, by agent, the cells whose replies it may take. `taken` counts those."""
        self._taken = taken
        self._cell = cell
        self._replies = replies
        self._sources = sources
        self._agents = agents
        self._tasks = {task.name: task for task in tasks}
        self._run = run
        self._sole: dict[str, set[str]] = {}

    async def find(self, key: RequestKey) -> TimedReply | None:
        found = self._replies.offers(key.for_agent(self._agents[key.actor]))
        offers = [each for each in found if each.cell in self._sources[key.actor]]
        if offers and key.task not in self._sole:
            plans = (each.plan for each in self._run.episodes(task=key.task))
            self._sole[key.task] = sole_episodes(self._tasks[key.task], plans)
        if not (offer := choose(offers, key, self._sole.get(key.task, ()))):
            return None
        self._taken[key.actor] += 1
        given = offer.unpack()
        if offer.cell != self._cell:
            # The cell that paid may cease to be a source. Under another condition than its own,
            # the reply would pass for a second draw.
            self.offer(key._replace(condition=offer.condition), given)
        return given

    def offer(self, key: RequestKey, given: TimedReply) -> None:
        request = key.for_agent(self._agents[key.actor])
        self._replies.add(request, self._cell, key.condition, key.actor, given)
