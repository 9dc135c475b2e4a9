"""The earlier run on which wrappers are fitted, and whose items this run therefore leaves out."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

from arena.options import RunOptions
from arena.store.manifest import AgentRecord, HeldOutRecord, Manifest
from arena.store.reading import NoRunError, RunReader, StoredEpisode
from graphs.records import Item, Transition
from graphs.seeding import digest
from tasks.errors import InputError
from tasks.items import Selection
from tasks.paths import users_path


def stored_manifest(options: RunOptions) -> Manifest | None:
    """Of the run that `--out` resumes. Its fits stand, whatever became of the held-out run."""
    if options.out and options.held_out:
        with suppress(NoRunError), RunReader.open(users_path(options.out)) as run:
            return run.manifest()
    return None


def find_held_out(options: RunOptions, stored: Manifest | None) -> HeldOutRecord | None:
    if options.held_out is None:
        return None
    if options.match_accuracy:
        raise InputError(
            "--held-out must know the items beforehand, and --match-accuracy finds them as it "
            "goes. Give both runs the same --set items.level=N instead."
        )
    source = os.path.normpath(options.held_out)
    if stored and stored.held_out and stored.held_out.source == source:
        return stored.held_out
    with RunReader.open(users_path(source)) as run:
        manifest = run.manifest()
        marks = {mark for episode in run.episodes() for mark in _marks_of(episode, manifest)}
    return HeldOutRecord(source=source, marks=sorted(marks))


def _marks(item: Item, source: str) -> set[str]:
    """Its content finds it in any file, and its id in its own where a task has reworded it."""
    key = item.key if item.answer_index is None else item.options[item.answer_index]
    words = (" ".join(text.casefold().split()) for text in (item.question, key))
    return {digest(*words, item.material), digest(source, item.id)}


def _marks_of(episode: StoredEpisode, manifest: Manifest) -> set[str]:
    source = manifest.tasks[episode.plan.task].material or manifest.items
    return _marks(episode.plan.item, source.digest)


def select_unseen(
    select: Callable[[int | None], Selection], limit: int | None, held_out: HeldOutRecord | None
) -> Selection:
    """The first items that the held-out run does not have. A larger limit only appends."""
    usual = select(limit)
    if held_out is None:
        return usual
    marks = set(held_out.marks)

    def unseen(selection: Selection) -> list[Item]:
        return [i for i in selection.items if marks.isdisjoint(_marks(i, selection.fingerprint))]

    items = unseen(select(usual.available or len(usual.items) + len(marks)))
    if not items:
        raise InputError(
            f"The held-out run {held_out.source} has every one of these items, so none is left "
            "to score. Give other --items, or make that run with a smaller --limit."
        )
    available = usual.available and len(items)
    return replace(usual, items=items[: len(usual.items)], available=available, recipe=None)


def warn_of_changed_agents(manifest: Manifest, warn: Callable[[str], None]) -> None:
    """Once their versions are known. A run that is resumed does not need the held-out one."""
    if manifest.held_out is None:
        return
    source, agents = manifest.held_out.source, manifest.agents
    fitted = {each.wrapper.bare for each in agents.values() if each.wrapper and each.wrapper.fit}
    with suppress(InputError), RunReader.open(users_path(source)) as run:
        then = run.manifest()
        for label in sorted(fitted):
            earlier = then.agents[_same_agent(then, label, agents[label], source)]
            if agents[label].changed_since(earlier):
                warn(f"The code or endpoint of {label} has changed since the held-out run.")


def held_out_replies(
    held_out: HeldOutRecord, label: str, agent: AgentRecord
) -> list[tuple[Item, Transition]]:
    """The agent's replies, each with its episode's item."""
    marks = set(held_out.marks)
    with RunReader.open(users_path(held_out.source)) as run:
        manifest = run.manifest()
        name = _same_agent(manifest, label, agent, held_out.source)
        items = {
            episode.id: episode.plan.item
            for episode in run.episodes(agent=name)
            # The held-out run may have grown since this one began.
            if _marks_of(episode, manifest) <= marks
        }
        return [
            (item, t)
            for t in run.transitions(agent=name, ended=True)
            if t.role == "subject" and (item := items.get(t.episode)) and item.id == t.item
        ]


def _same_agent(manifest: Manifest, label: str, agent: AgentRecord, source: str) -> str:
    bare = {name: manifest.agents[name] for name in manifest.subjects()}
    bare = {name: each for name, each in bare.items() if not each.wrapper}
    same: Collection[str] = [
        name
        for name, each in bare.items()
        if (each.spec, each.settings) == (agent.spec, agent.settings)
    ]
    if label in same:
        return label
    if len(same) == 1:
        return next(iter(same))
    raise InputError(
        f"The held-out run {source} has {'several agents' if same else 'no agent'} with the spec "
        f"and settings of {label}; it has {', '.join(bare)}. Run {label} there under that label."
    )
