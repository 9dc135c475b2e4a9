"""Give each task its items: the run's question bank, or material of the task's own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

from arena.options import RunOptions
from arena.runner.held_out import select_unseen
from arena.runner.progress import Progress
from arena.store.manifest import HeldOutRecord, ItemsRecord
from arena.store.reading import RunReader
from tasks.catalog import QUICK, QUICK_LIMITS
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
    """`--items` goes to the tasks that know it for their own, and otherwise to the bank."""
    materials = {task.items.own for task in tasks if task.items.own}
    needs_bank = not all(task.items.own for task in tasks)
    given, names = options.items, " or ".join(task.name for task in tasks if task.listed)
    owners = {each for each in materials if given is not None and each.recognises(given)}
    if not needs_bank:
        if options.match_accuracy or settings.model_fields_set:
            idle = "--match-accuracy" if options.match_accuracy else "--set items.KEY"
            raise InputError(f"{idle} is for question banks, and not for {names}. Leave it out.")
        if given is not None and not owners and len(materials) > 1:
            raise InputError(f"--items {given} is no material for {names}. Run each task alone.")
        owners = owners or materials
    limit = options.limit or (None if options.agents else DEFAULT_AGENTS_LIMIT)

    @cache
    def load(material: ItemSource) -> Source:
        source = given if material in owners else None
        selection = select_unseen(partial(material.select, source, options.seed), limit, held_out)
        _report(selection, options, progress, material.noun)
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
    bank = select_unseen(select, limit, held_out if needs_bank else None)
    if needs_bank:
        _report(bank, options, progress, "items")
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


def _report(selection: Selection, options: RunOptions, progress: Progress, noun: str) -> None:
    for warning in selection.warnings:
        progress.warn(warning)
    used, available = len(selection.items), selection.available
    noun += " that are not held out" if options.held_out else ""
    if options.limit and available and options.limit > used:
        progress.warn(f"The limit is {options.limit}, but there are only {used} {noun}.")
    elif not options.limit and used != available and options.suite != QUICK:
        among = f"of {available}" if available else "generated"
        progress.note(f"Using {used} {among} {noun}; --limit takes more.")
