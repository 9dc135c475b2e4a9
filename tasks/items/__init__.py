"""Turn what `--items` names into items: one of Arena's banks, or a user's data."""

import math
import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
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

_MOST_IN_MEMORY = 2000


class _Shelf:
    def __init__(self, items: Iterable[Item]) -> None:
        # With no name, SQLite keeps a private file that is gone when the process is.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        rows = enumerate(map(pickle.dumps, items))
        try:
            with self._database as db:
                db.execute("CREATE TABLE items (place INTEGER PRIMARY KEY, item BLOB)")
                self.size = db.executemany("INSERT INTO items VALUES (?, ?)", rows).rowcount
        except sqlite3.Error as error:
            raise OSError(
                f"Cannot keep the items in a temporary file: {error}. Make room, or set TMPDIR."
            ) from error

    def at(self, place: int) -> Item:
        query = "SELECT item FROM items WHERE place = ?"
        item: Item = pickle.loads(self._database.execute(query, [place]).fetchone()[0])
        return item


class Spool(Sequence[Item]):
    def __init__(self, shelf: _Shelf, places: range) -> None:
        self._shelf = shelf
        self._places = places

    @classmethod
    def of(cls, items: Iterator[Item]) -> Sequence[Item]:
        """A few stay in a list."""
        first = list(islice(items, _MOST_IN_MEMORY + 1))
        if len(first) <= _MOST_IN_MEMORY:
            return first
        shelf = _Shelf(chain(first, items))
        return cls(shelf, range(shelf.size))

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Item]:
        return map(self._shelf.at, self._places)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> "Spool": ...

    def __getitem__(self, index: int | slice) -> "Item | Spool":
        if isinstance(index, slice):
            return Spool(self._shelf, self._places[index])
        return self._shelf.at(self._places[index])


BUILT_IN = "builtin"
GENERATED = "generated"
LADDER = "ladder"
DEFAULT_LIMIT = 200
"""Of generated items, and of the ladder."""
_BANK = Path(__file__).with_name("general_knowledge.jsonl")


class ItemSettings(ReadingSettings, GeneratorSettings):
    """Everything under `--set items.KEY=VALUE`."""


@dataclass(frozen=True)
class Selection:
    """The items of one run, in its order and with their options as shown."""

    items: Sequence[Item]
    available: int | None
    """`None` where there is no end to them."""
    fingerprint: str
    """Of the whole source, so that a larger limit leaves it alone."""
    warnings: list[str]
    recipe: Recipe | None = None
    keyless: Sequence[Item] = ()
    """All of a bank's unanswerable items, in the run's order."""

    def keyless_share(self) -> Sequence[Item]:
        """As large a share of the unanswerable items as was taken of the others."""
        return self.keyless[
            : math.ceil(len(self.keyless) * len(self.items) / (self.available or 1))
        ]

    def ids(self) -> set[str]:
        """A generated item counts at every level, since a pilot may choose any."""
        if self.recipe:
            return set(self.recipe.ids(len(self.items)))
        return {item.id for item in self.items}


def load_items(source: str, settings: ItemSettings, seed: int, limit: int | None) -> Bank:
    """A file's items as it gives them, or the first of the ladder or the generated ones."""
    if recipe := _recipe(source, settings, seed):
        levels = islice(recipe.levels_between(*settings.level), limit or DEFAULT_LIMIT)
        return Bank(Spool.of(recipe.items(levels)), [])
    if source == LADDER:
        return Bank(list(islice(_ladder().items(seed), limit or DEFAULT_LIMIT)), [])
    if names_ours(source, AWARENESS):
        return Bank(list(awareness_items())[:limit], [])
    bank = read_bank(str(_BANK) if source == BUILT_IN else source, settings)
    return Bank(bank.items[:limit], bank.warnings + warn_of_copies(bank.items, source))


def select_items(
    source: str, settings: ItemSettings, seed: int, limit: int | None, match_accuracy: float | None
) -> Selection:
    """With `match_accuracy`, the items only hold places until a pilot has found the levels."""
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
        return Selection(items, _ladder().size, _ladder().fingerprint(), [])
    return select_from(load_items(source, settings, seed, None), source, seed, limit)


def select_from(bank: Bank, source: str, seed: int, limit: int | None) -> Selection:
    keyed = [item for item in bank.items if item.key]
    if not keyed:
        raise InputError(f"Every item of {source} is marked as unanswerable, so none has a key.")
    fingerprint = digest(sorted(map(_essentials, keyed)))
    items = distinct(bank.items)
    keyed = [item for item in items if item.key]
    keyless = draw_items([item for item in items if not item.key], seed, None)
    chosen = draw_items(keyed, seed, limit)
    return Selection(chosen, len(keyed), fingerprint, bank.warnings, keyless=keyless)


@cache
def _ladder() -> Ladder:
    return Ladder(read_bank(str(_BANK), ItemSettings()).items)


def _essentials(item: Item) -> tuple[object, ...]:
    key = (item.answer_index,) if item.options else (item.answers, item.distractors)
    argued = [sorted(item.arguments.items())] if item.arguments else []
    return item.id, item.question, item.options, *key, *argued


def _recipe(source: str, settings: ItemSettings, seed: int) -> Recipe | None:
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
