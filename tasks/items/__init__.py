"""Turn what `--items` names into the items of a run.

Arena's own sources are general_knowledge.jsonl, `ladder`, `generated` and `awareness`. A user's
data goes through `tables` (file formats to rows) and `reading` (rows to items). `order` shuffles.
"""

import math
import pickle
import sqlite3
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import overload

from graphs.records import Item
from graphs.seeding import digest
from tasks.errors import InputError, unknown
from tasks.items.awareness import AWARENESS, awareness_items
from tasks.items.generated import FAMILIES, GeneratorSettings, Recipe
from tasks.items.ladder import Ladder
from tasks.items.order import distinct, draw_items, warn_of_copies
from tasks.items.reading import Bank, read_bank
from tasks.items.reading.columns import ReadingSettings
from tasks.paths import names_ours

BUILT_IN = "builtin"
GENERATED = "generated"
LADDER = "ladder"
DEFAULT_LIMIT = 200
"""Of generated items, and of the ladder."""
_BANK = Path(__file__).with_name("general_knowledge.jsonl")

_MAX_IN_MEMORY = 2000


class ItemSettings(ReadingSettings, GeneratorSettings):
    """Everything under `--set items.KEY=VALUE`."""


@dataclass(frozen=True)
class Selection:
    """The items of one run, in its order and with their options as shown."""

    items: Sequence[Item]
    available: int | None
    """`None` for an endless source."""
    fingerprint: str
    """Of the whole source, so that a larger limit leaves it alone."""
    warnings: list[str]
    recipe: Recipe | None = None
    keyless: Sequence[Item] = ()
    """All of a bank's unanswerable items, in the run's order."""
    whole: Sequence[Item] = ()
    """All items of a file, whatever the limit. A run takes their columns from here."""

    def keyless_share(self) -> Sequence[Item]:
        """As large a share of the unanswerable items as was taken of the others."""
        count = math.ceil(len(self.keyless) * len(self.items) / (self.available or 1))
        return self.keyless[:count]

    def ids(self) -> set[str]:
        """A generated item counts at every level, since a pilot may choose any."""
        if self.recipe:
            return set(self.recipe.ids(len(self.items)))
        return {item.id for item in self.items}


def load_items(source: str, settings: ItemSettings, seed: int, limit: int | None) -> Bank:
    """A file's items as it gives them, or the first of the ladder or the generated ones."""
    if recipe := _recipe(source, settings, seed):
        levels = islice(recipe.levels_between(*settings.level), limit or DEFAULT_LIMIT)
        return Bank(_spill_to_disk(recipe.items(levels)), [])
    if source == LADDER:
        return Bank(list(islice(_ladder().items(seed), limit or DEFAULT_LIMIT)), [])
    if names_ours(source, AWARENESS):
        return Bank(list(awareness_items())[:limit], [])
    if source == BUILT_IN and not settings.model_fields_set:
        return Bank(_built_in()[:limit], [])
    bank = read_bank(str(_BANK) if source == BUILT_IN else source, settings)
    return Bank(bank.items[:limit], bank.warnings + warn_of_copies(bank.items, source))


def select_items(
    source: str, settings: ItemSettings, seed: int, limit: int | None, match_accuracy: float | None
) -> Selection:
    """With `match_accuracy`, the items are placeholders until a pilot has found the levels."""
    recipe = _recipe(source, settings, seed)
    if match_accuracy:
        if not recipe:
            raise InputError(
                f"--match-accuracy sets the level of generated questions, not of {source}. "
                "Give --items generated, or leave --items out."
            )
        if "level" in settings.model_fields_set:
            raise InputError("--match-accuracy chooses the level, so leave out items.level.")
        settings = settings.model_copy(update={"level": (1, 1)})
    if recipe:
        items = load_items(source, settings, seed, limit).items
        fingerprint = digest(recipe.fingerprint(), match_accuracy or settings.level)
        return Selection(items, None, fingerprint, [], recipe)
    if source == LADDER:
        items = load_items(source, settings, seed, limit).items
        return Selection(items, _ladder().size, _ladder().fingerprint, [])
    return select_from(load_items(source, settings, seed, None), source, seed, limit)


def select_from(bank: Bank, source: str, seed: int, limit: int | None) -> Selection:
    """Drop duplicates, set aside the unanswerable items, and shuffle the rest."""
    keyed = [item for item in bank.items if item.key]
    if not keyed:
        raise InputError(f"Every item of {source} is marked as unanswerable, so none has a key.")
    fingerprint = digest(sorted(map(_fingerprinted_fields, keyed)))
    items = distinct(bank.items)
    keyed = [item for item in items if item.key]
    keyless = draw_items([item for item in items if not item.key], seed, None)
    chosen = draw_items(keyed, seed, limit)
    return Selection(chosen, len(keyed), fingerprint, bank.warnings, keyless=keyless, whole=items)


@cache
def _built_in() -> Sequence[Item]:
    return read_bank(str(_BANK), ItemSettings()).items


@cache
def _ladder() -> Ladder:
    return Ladder(_built_in())


def _fingerprinted_fields(item: Item) -> tuple[object, ...]:
    key = (item.answer_index,) if item.options else (item.answers, item.distractors)
    argued = [sorted(item.arguments.items())] if item.arguments else []
    return item.id, item.question, item.options, *key, *argued, *[item.context] * bool(item.context)


def _recipe(source: str, settings: ItemSettings, seed: int) -> Recipe | None:
    """For a generated source. It also rejects settings that do not apply to `source`."""
    kind, colon, names = source.partition(":")
    is_generated = kind == GENERATED
    for name in sorted(settings.model_fields_set):
        is_for_generated = name in GeneratorSettings.model_fields
        if source == LADDER or is_for_generated != is_generated:
            raise InputError(
                f"items.{name} has no effect on {source}: it is for "
                f"{'--items generated' if is_for_generated else 'files'}. Leave it out."
            )
    if not is_generated:
        return None
    families = {name.strip() for name in names.split(",")} if colon else set(FAMILIES)
    for name in sorted(families - set(FAMILIES)):
        raise unknown("family of generated items", name, FAMILIES)
    return Recipe(tuple(sorted(families)), settings.choices, seed)


def _spill_to_disk(items: Iterator[Item]) -> Sequence[Item]:
    """Many generated items go to a temporary file, so that memory does not grow with a run."""
    first = list(islice(items, _MAX_IN_MEMORY + 1))
    if len(first) <= _MAX_IN_MEMORY:
        return first
    # With no name, SQLite keeps a private file that is gone when the process is.
    database = sqlite3.connect("", check_same_thread=False)
    rows = enumerate(map(pickle.dumps, chain(first, items)))

    def load(place: int) -> Item:
        query = "SELECT item FROM items WHERE place = ?"
        item: Item = pickle.loads(database.execute(query, [place]).fetchone()[0])
        return item

    weakref.finalize(load, database.close)
    try:
        with database:
            database.execute("CREATE TABLE items (place INTEGER PRIMARY KEY, item BLOB)")
            size = database.executemany("INSERT INTO items VALUES (?, ?)", rows).rowcount
    except sqlite3.Error as error:
        raise OSError(
            f"Cannot keep the items in a temporary file: {error}. Free space, or set TMPDIR."
        ) from error
    return _LazyItems(load, range(size))


class _LazyItems(Sequence[Item]):
    def __init__(self, load: Callable[[int], Item], places: range) -> None:
        self._load, self._places = load, places

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Item]:
        return map(self._load, self._places)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> "_LazyItems": ...

    def __getitem__(self, index: int | slice) -> "Item | _LazyItems":
        if isinstance(index, slice):
            return _LazyItems(self._load, self._places[index])
        return self._load(self._places[index])
