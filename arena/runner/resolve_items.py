"""Give each task its items: the run's question bank, or items of the task's own.

With `--held-out`, the items of an earlier run are left out, and wrappers are fitted on its replies.
"""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

from arena.options import RunOptions
from arena.runner.progress import Progress
from arena.store.manifest import AgentRecord, HeldOutRecord, ItemsRecord, Manifest
from arena.store.reading import NoRunError, RunReader, StoredEpisode
from graphs.records import Item, Transition
from graphs.seeding import digest
from tasks.catalog import QUICK, QUICK_LIMITS, refuse_another_tasks_items
from tasks.errors import InputError, UnavailableError
from tasks.items import BUILT_IN, GENERATED, LADDER, ItemSettings, Selection, select_items
from tasks.parts.options import ItemSource
from tasks.paths import users_path
from tasks.task import Task

# What `local` gets through in about a minute on two cores.
DEFAULT_AGENTS_LIMIT = 72


class Source(NamedTuple):
    selection: Selection
    record: ItemsRecord


@dataclass(frozen=True)
class Sources:
    bank: Source
    own: dict[str, Source]
    """By task."""
    unavailable: set[str]
    """The tasks of a suite whose material could not be fetched."""
    taken: dict[str, Selection]
    """By task, those of its source's items that it takes."""

    def of(self, task: str) -> Selection:
        return self.taken.get(task, self.bank.selection)


def find_sources(
    tasks: Sequence[Task],
    options: RunOptions,
    settings: ItemSettings,
    progress: Progress,
    held_out: HeldOutRecord | None = None,
    *,
    for_people: bool = False,
) -> Sources:
    """`--items` goes to the tasks that recognise it, and otherwise names the question bank."""
    materials = {task.items.own for task in tasks if task.items.own}
    needs_bank = not all(task.items.own for task in tasks)
    given, names = options.items, " or ".join(task.name for task in tasks if task.listed)
    owners = {each for each in materials if given is not None and each.recognises(given)}
    if not needs_bank:
        if options.match_accuracy or settings.model_fields_set:
            idle = "--match-accuracy" if options.match_accuracy else "--set items.KEY"
            raise InputError(f"{idle} is for question banks, and not for {names}. Leave it out.")
        if given is not None and not owners and len(materials) > 1:
            raise InputError(f"--items {given} is not recognised by {names}. Run each task alone.")
        owners = owners or materials
    limit = options.limit or (None if options.agents else DEFAULT_AGENTS_LIMIT)

    @cache
    def load(material: ItemSource) -> Source:
        source = given if material in owners else None
        selection = select_unseen(partial(material.select, source, options.seed), limit, held_out)
        _note_selection(selection, options, progress, material.noun)
        return Source(selection, _record(source or material.usual, selection, {}))

    own: dict[str, Source] = {}
    unavailable = set()
    for task in tasks:
        try:
            own |= {task.name: load(task.items.own)} if task.items.own else {}
        except UnavailableError as error:
            if options.asks_by_name(task.name):
                raise
            progress.warn(f"Skipping {task.name}. {error}")
            unavailable.add(task.name)

    is_taken = not all(owner.is_also_a_bank and needs_bank for owner in owners)
    source = _default_bank(tasks, options, for_people) if given is None or is_taken else given
    select = partial(
        select_items, source, settings, options.seed, match_accuracy=options.match_accuracy
    )
    try:
        bank = select_unseen(select, limit, held_out if needs_bank else None)
    except InputError:
        refuse_another_tasks_items(source)
        raise
    if needs_bank:
        _note_selection(bank, options, progress, "items")
    keyless = len(bank.keyless)
    if keyless and any(not (task.items.own or task.items.unanswerable) for task in tasks):
        progress.warn(
            f"{source}: left out {keyless} of {keyless + (bank.available or 0)} "
            "items that are marked as unanswerable, and so have no key."
        )
    chosen = settings.model_dump(mode="json", exclude_defaults=True)
    described = {f"items.{name}": value for name, value in chosen.items()}
    described |= {"match_accuracy": options.match_accuracy} if options.match_accuracy else {}
    taken = {
        task.name: _narrow(
            own[task.name].selection if task.items.own else bank, task, options, progress
        )
        for task in tasks
        if task.name not in unavailable
    }
    return Sources(Source(bank, _record(source, bank, described)), own, unavailable, taken)


def _default_bank(tasks: Sequence[Task], options: RunOptions, for_people: bool) -> str:
    if options.match_accuracy:
        return GENERATED
    if options.out:
        # A run has one bank, so tasks, agents or people that are added to it take the same.
        with suppress(InputError), RunReader.open(users_path(options.out)) as run:
            stored = run.manifest()
            if stored.uses_bank and stored.items.source in (BUILT_IN, LADDER):
                return stored.items.source
    # People and the embedded model err often enough on easy questions.
    may_be_strong = options.agents and not for_people
    return LADDER if may_be_strong and any(task.items.hard for task in tasks) else BUILT_IN


def _narrow(selection: Selection, task: Task, options: RunOptions, progress: Progress) -> Selection:
    items = selection.items
    if not task.items.open and 0 < sum(bool(item.options) for item in items) < len(items):
        items = [item for item in items if item.options]
        progress.warn(f"{task.name} takes only the {len(items)} items that have options.")
    is_quick = options.suite == QUICK and not (options.limit or options.asks_by_name(task.name))
    return replace(
        selection,
        items=items[: QUICK_LIMITS.get(task.name) if is_quick and not task.origin else None],
    )


def _record(source: str, selection: Selection, settings: dict[str, object]) -> ItemsRecord:
    count, fingerprint = selection.available, selection.fingerprint
    return ItemsRecord(source=source, count=count, digest=fingerprint, settings=settings)


def _note_selection(
    selection: Selection, options: RunOptions, progress: Progress, noun: str
) -> None:
    for warning in selection.warnings:
        progress.warn(warning)
    used, available = len(selection.items), selection.available
    noun += " that are not held out" if options.held_out else ""
    if options.limit and available and options.limit > used:
        progress.warn(f"The limit is {options.limit}, but there are only {used} {noun}.")
    elif not options.limit and used != available and options.suite != QUICK:
        among = f"of {available}" if available else "generated"
        progress.note(f"Using {used} {among} {noun}; --limit takes more.")


def stored_manifest(options: RunOptions) -> Manifest | None:
    """That of the run in `--out`, whose fits are reused even if the held-out run is gone."""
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
        marks = {mark for episode in run.episodes() for mark in _episode_hashes(episode, manifest)}
    return HeldOutRecord(source=source, marks=sorted(marks))


def _item_hashes(item: Item, source: str) -> set[str]:
    """One hash of the content, for any file; and one of the id, in case a task reworded it."""
    key = item.key_text
    words = (" ".join(text.casefold().split()) for text in (item.question, key))
    return {digest(*words, item.material), digest(source, item.id)}


def _episode_hashes(episode: StoredEpisode, manifest: Manifest) -> set[str]:
    source = manifest.tasks[episode.plan.task].material or manifest.items
    return _item_hashes(episode.plan.item, source.digest)


def select_unseen(
    select: Callable[[int | None], Selection], limit: int | None, held_out: HeldOutRecord | None
) -> Selection:
    """The first items that the held-out run does not have. A larger limit only appends."""
    usual = select(limit)
    if held_out is None:
        return usual
    marks = set(held_out.marks)

    def unseen(selection: Selection) -> list[Item]:
        return [
            i for i in selection.items if marks.isdisjoint(_item_hashes(i, selection.fingerprint))
        ]

    items = unseen(select(usual.available or len(usual.items) + len(marks)))
    if not items:
        raise InputError(
            f"The held-out run {held_out.source} has every one of these items, so none is left "
            "to score. Give other --items, or make that run with a smaller --limit."
        )
    available = usual.available and len(items)
    return replace(usual, items=items[: len(usual.items)], available=available, recipe=None)


def warn_of_changed_agents(manifest: Manifest, warn: Callable[[str], None]) -> None:
    """Call it once the agents' versions are known. A missing held-out run is ignored."""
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
            if _episode_hashes(episode, manifest) <= marks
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
