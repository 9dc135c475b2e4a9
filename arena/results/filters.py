"""Select a run's episodes, alike for `arena trace` and the viewer.

The store itself filters by task, agent, item, column, condition and status. Events and text are
found here.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from arena.store.reading import RunReader, StoredEpisode
from arena.terminal import safe
from graphs.records import Transition
from scoring.traces import Event
from tasks.errors import unknown
from tasks.parts.report import Tracing

EventPairs = frozenset[tuple[str, str]]
"""Each event's slug, with the agent to which it happened and with the episode's own agent."""


class FilterChoices:
    """The values that a run's filters can take."""

    def __init__(self, run: RunReader) -> None:
        manifest, groups = run.manifest(), run.groups()
        self.manifest = manifest
        self._built_from = manifest, run.ever_planned()
        self.tasks = list(dict.fromkeys([*(task for task, _ in groups), *manifest.tasks]))
        self.agents = list(dict.fromkeys([*manifest.subjects(), *(agent for _, agent in groups)]))
        self.simulated = {name for name, agent in manifest.agents.items() if agent.simulated}
        self.simulated |= {agent for task, agent in groups if manifest.is_simulated(agent, task)}
        self._conditions = run.conditions()

    def are_current(self, run: RunReader) -> bool:
        return self._built_from == (run.manifest(), run.ever_planned())

    def conditions(self, task: str | None = None) -> list[str]:
        """The parts first, and then the combinations of parts."""
        wholes = {whole for owner, whole in self._conditions if task in (None, owner)}
        parts = {part for whole in wholes for part in whole.split("/")}
        return [*sorted(parts), *sorted(wholes - parts)]

    def events(self, task: str | None = None) -> dict[str, Event]:
        tasks = [task] if task else self.tasks
        return {
            event.slug: event for each in tasks for event in self.manifest.tracing(each).all_events
        }

    def checked(self, given: Mapping[str, str | None]) -> dict[str, str]:
        """Those that have a value, with the stored names. An unknown name raises `InputError`."""
        values = {name: value for name, value in given.items() if value}
        for name, known in {"task": self.tasks, "agent": self.agents}.items():
            if name in values:
                values[name] = one_of(name, values[name], known)
        if "condition" in values:
            parts = values["condition"].split("/")
            values["condition"] = "/".join(one_of("condition", p, self.conditions()) for p in parts)
        if "event" in values:
            values["event"] = one_of("event", values["event"].replace(" ", "-"), self.events())
        return values


def as_stored(value: str, known: Iterable[str]) -> str | None:
    """The stored name for one that was shown with its control characters escaped."""
    names = list(known)
    return value if value in names else next((n for n in names if safe(n) == value), None)


def one_of(kind: str, value: str, known: Collection[str]) -> str:
    if (found := as_stored(value, known)) is None:
        raise unknown(kind, value, known)
    return found


def matching(
    run: RunReader,
    *,
    event: str | None = None,
    text: str | None = None,
    where: Sequence[str] | None = None,
    **filters: str | None,
) -> Iterator[StoredEpisode]:
    """The episodes that pass every filter. `event` and `text` take a look at each transition."""
    manifest, agent = run.manifest(), filters.get("agent")
    for stored in run.episodes(where=where, **filters):
        if event:
            episode = list(run.transitions(episode=stored.id))
            if not has_event(events_in(episode, manifest.tracing(stored.plan.task)), event, agent):
                continue
        if not text or episode_mentions(run, stored.id, text):
            yield stored


def events_in(episode: Sequence[Transition], tracing: Tracing) -> EventPairs:
    found = tracing.read(episode)[1] if episode else ()
    return frozenset((o.event.slug, who) for o in found for who in (o.actor, o.at.agent))


def has_event(pairs: EventPairs, slug: str, agent: str | None) -> bool:
    return any(event == slug and agent in (None, who) for event, who in pairs)


def episode_mentions(run: RunReader, episode: str, text: str) -> bool:
    return any(mentions(t, text) for t in run.transitions(episode=episode, inner=True))


def mentions(value: Any, text: str) -> bool:
    """Whether a transition, a step or other JSON data holds the text, in any case and spacing."""
    wanted = _plain(text)
    return any(wanted in _plain(each) for each in _texts(value))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Transition):
        prompts = [message["content"] for message in value.messages]
        value = [value.reply, value.reasoning, value.error, value.steps, prompts]
    elif isinstance(value, Mapping):
        # A step's kind, times and tokens are not what anybody looks for.
        is_step = "kind" in value and "name" in value
        hidden = ("kind", "start", "seconds", "usage") if is_step else ()
        value = [each for name, each in value.items() if name not in hidden]
    if isinstance(value, list | tuple):
        for each in value:
            yield from _texts(each)
    elif value is not None:
        yield str(value)
