"""Read items from a user's file, a folder of files, or a data set on Hugging Face (`hub`).

Each row of a table is put into the usual columns (`layouts`, `columns`) and becomes a draft
(`draft`), which keeps the row's other columns (`extras`). The drafts of one table then decide
together how their keys are read (`keys`).
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from graphs.records import Item
from tasks.errors import InputError
from tasks.items.order import content_of, distinct, warn_of_copies
from tasks.items.reading.columns import (
    ABSENT,
    SET,
    BadRowError,
    Columns,
    Draft,
    LeftOutError,
    MappedRow,
    ReadingSettings,
)
from tasks.items.reading.draft import NO_KEY, draft_item
from tasks.items.reading.extras import (
    columns_of,
    context_cells,
    context_of,
    other_columns,
    refuse_copies_of_the_key,
)
from tasks.items.reading.hub import PREFIX, Split, fetch_split, folder_features, saved_split
from tasks.items.reading.keys import resolve_arguments, resolve_keys, resolve_open_answers
from tasks.items.reading.layouts import layout_of
from tasks.items.tables import TABLE_SUFFIXES, read_tables
from tasks.items.tables.rows import Dialect, Place, Row, Table, TableFile, column_name, listing
from tasks.items.tables.text import json_row
from tasks.paths import users_path

SUFFIXES = (".json", ".jsonl", ".ndjson")


_NOT_DATA = re.compile(
    r"[.~].*|__macosx|__pycache__|thumbs\.db|desktop\.ini|.*\.(md|rst|py|cff)"
    r"|(readme|licen[cs]e|copying|notice|source|citation)(\.txt)?"
    r"|(config|dataset_infos?|dataset_dict|dataset-metadata)\.json",
    re.IGNORECASE | re.DOTALL,
)


_MAX_PROBLEMS = 1000
_ROW_LABEL = re.compile(r"(?:(?:q|id|no|item|question)[ ._#-]?)?\d+\.?", re.IGNORECASE)


@dataclass(frozen=True)
class Bank:
    """The items of a source, and warnings about how they were read."""

    items: Sequence[Item]
    warnings: list[str]


def read_bank(source: str, settings: ReadingSettings) -> Bank:
    """Every row is checked, so that a bad one is named before any call is made."""
    mapping = Columns(settings)
    choices = settings.model_dump(include={"encoding", "separator", "sheet"})
    dialect = Dialect(is_header=mapping.is_header, setting_prefix=SET, **choices)
    warnings: list[str] = []
    try:
        readers = [_TableReader(*each, mapping) for each in _tables(source, dialect, warnings)]
    except MemoryError:
        raise InputError(f"{source} does not fit in memory. Use a part of it.") from None
    warnings += [warning for reader in readers for warning in reader.warnings]
    if not (items := _with_unique_ids(readers)):
        advice = (
            f"{source} has no usable items. Each needs a question and a key, under 'answer' or "
            f"the column that {SET}answer=... names."
        )
        raise InputError("\n".join([*warnings, advice]))
    return Bank(items, warnings)


def _tables(source: str, dialect: Dialect, warnings: list[str]) -> Iterator[tuple[str, str, Table]]:
    """Each with its name for messages, and the start of its default ids."""
    if source.startswith(PREFIX):
        yield _split_as_table(fetch_split(source, warnings), dialect, warnings)
        return
    path = users_path(source)
    # Unlike Path.exists, this does not raise on a name that is too long.
    if not source or not os.path.exists(path):  # noqa: PTH110
        raise InputError(
            f"The item file {source} does not exist. "
            "Give a path, hf:ID, 'ladder', 'generated' or 'builtin'."
        )
    if split := saved_split(path, warnings):
        yield _split_as_table(split, dialect, warnings)
        return
    files, root = (_files_in(path, warnings), path) if path.is_dir() else ([path], path.parent)
    features = folder_features(root)
    uses = Counter(file.parent / file.stem for file in files)
    for file in files:
        # A file's suffix is in its ids only where it needs one.
        short = file.parent / file.stem
        label = (short if uses[short] == 1 else file).relative_to(root).as_posix()
        for table in read_tables(TableFile(file, str(file), dialect, warnings)):
            table = table._replace(metadata={"features": features, **table.metadata})
            if table.sheet is None:
                yield str(file), label, table
            else:
                yield f"{file}, sheet {table.sheet!r}", f"{label}/{table.sheet}", table


def _split_as_table(split: Split, dialect: Dialect, warnings: list[str]) -> tuple[str, str, Table]:
    files = (TableFile(p, f"{split.name}, {n}", dialect, warnings) for n, p in split.files.items())
    tables = chain.from_iterable(map(read_tables, files))
    first = next(tables, Table([]))
    rows = (row for table in chain([first], tables) for row in table.rows)
    metadata = {**first.metadata, **({"features": split.features} if split.features else {})}
    return split.name, split.label, Table(rows, metadata=metadata)


def _files_in(folder: Path, warnings: list[str]) -> list[Path]:
    """In an order that is the same on every machine."""

    def fail(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    found: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not _NOT_DATA.fullmatch(name)]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [Path(parent, name) for name in (*files, *links) if not _NOT_DATA.fullmatch(name)]
    found.sort(key=lambda path: path.parts)
    if others := [path for path in found if path.suffix.lower() not in TABLE_SUFFIXES]:
        names = listing((path.relative_to(folder).as_posix() for path in others), most=5)
        warnings.append(f"{folder}: skipped what is not a table that Arena reads: {names}.")
    return [path for path in found if path.suffix.lower() in TABLE_SUFFIXES]


def _with_unique_ids(readers: Sequence["_TableReader"]) -> list[Item]:
    """Where files use the same ids, each id gets its file's name in front."""
    items = [item for reader in readers for item in reader.items]
    if len({item.id for item in items}) == len(items):
        return items
    items = [replace(item, id=f"{r.label}:{item.id}") for r in readers for item in r.items]
    repeated, uses = Counter(item.id for item in items).most_common(1)[0]
    if uses > 1:
        raise InputError(f"The id {repeated[:60]!r} is used in {uses} files. Rename one of them.")
    return items


class _TableReader:
    """Turns rows that share one layout and one style of key into `items`, checking every row.

    `name` is what messages call the table, and `label` what its default ids begin with.
    """

    def __init__(self, name: str, label: str, table: Table, mapping: Columns) -> None:
        self.name, self.label, self._mapping = name, label, mapping
        self.warnings: list[str] = []
        self._left_out: dict[str, list[Place]] = defaultdict(list)
        self._count = 0
        self._columns: dict[str, None] = {}
        drafts = self._keyed(list(self._drafts(table)))
        problems = list(resolve_open_answers(drafts, mapping, table.metadata.get("separator")))
        problems += resolve_keys([draft for draft in drafts if draft.options], mapping.keys)
        _raise_problems(problems)
        _raise_problems(resolve_arguments(drafts, mapping))
        self.items = self._items(drafts)
        refuse_copies_of_the_key(self.items, name)
        if not drafts:
            found = f"keys. Its columns: {listing(self._columns)}" if self._count else "rows"
            self.warnings.append(f"{name} has no {found}.")

    def _drafts(self, table: Table) -> Iterator[Draft]:
        mapping, classes = self._mapping, _classes(table.metadata.get("features"))
        missing = {(part, name) for part, names in mapping.mapped.items() for name in names}
        missing |= {("context", name) for name in mapping.context}
        problems: list[tuple[Place, str]] = []
        headerless: list[tuple[int, Draft]] = []
        for self._count, row in enumerate(table.rows, start=1):
            if self._count == 1:
                layout = layout_of(row, mapping)
                if not row.has_header and mapping.mapped:
                    self.warnings.append(
                        f"{row.place}: read as an item, as it is not a known header."
                    )
            if (missing or self._count == 1) and len(self._columns) < _MAX_PROBLEMS:
                self._columns |= dict.fromkeys(_names(row))
            try:
                mapped = MappedRow(layout(row.values, table.metadata), mapping)
                cells = context_cells(mapped) if mapping.context else {}
                missing -= {("context", name) for name in cells}
                missing = {each for each in missing if mapped.get(each[1], ABSENT) is ABSENT}
                draft = draft_item(mapped, row.place, f"{self.label}-{self._count}", classes)
                if mapping.context:
                    draft.context = context_of(mapped, cells, draft, classes)
                # With no header and no mapping, every cell is the question, an option or the key.
                if row.has_header or mapping.mapped.keys() & {"question", "options", "answer"}:
                    draft.columns = columns_of(row.values, mapped, draft, classes)
            except LeftOutError as why:
                self._left_out[str(why)].append(row.place)
            except BadRowError as problem:
                problems.append((row.place, str(problem)))
                if len(problems) == _MAX_PROBLEMS:
                    break
            else:
                if not row.has_header:
                    headerless.append((len(row.values), draft))
                yield draft
        if missing and self._columns:
            part, name = min(missing)
            raise InputError(
                f"{self.name} has no column {name!r}, which {SET}{part} names. "
                f"It has: {listing(self._columns)}."
            )
        _raise_problems(problems)
        if headerless:
            self._check_without_header(headerless)

    def _check_without_header(self, rows: Sequence[tuple[int, Draft]]) -> None:
        is_unmapped = "question" not in self._mapping.mapped
        if is_unmapped and all(_ROW_LABEL.fullmatch(draft.question) for _, draft in rows):
            raise InputError(
                f"{rows[0][1].place}: there is no header, and the first column seems to number the "
                f"rows. Give the columns' numbers with {SET}question=2, items.options=3,4,... and "
                "items.answer."
            )
        usual, _ = Counter(width for width, _ in rows).most_common(1)[0]
        subject = re.fullmatch(r"(?:.*/)?([^/]+)_(?:test|val|dev)", self.label)
        for width, draft in rows:
            draft.domain = draft.domain or (subject[1] if subject else None)
            # A stray separator makes one more option and moves the key.
            if width > usual:
                draft.warnings.append("the row has more cells than most (check its quotes)")

    def _keyed(self, drafts: list[Draft]) -> list[Draft]:
        # A column that disagrees with the key in one row is not used where the key is blank.
        conflicting = {draft.other_key_column for draft in drafts}
        are_withheld = all(
            d.key == "-1" and ("-1" not in d.options if d.options else d.key_column == "label")
            for d in drafts
        )
        why = "whose key is -1, which means that the keys are withheld" if are_withheld else NO_KEY
        keyed = []
        for draft in drafts:
            has_position = draft.index is not None or draft.position
            if are_withheld or (draft.key_column in conflicting and not has_position):
                self._left_out[why].append(draft.place)
            else:
                keyed.append(draft)
        return keyed

    def _items(self, drafts: Sequence[Draft]) -> list[Item]:
        has_levels = all(draft.level != 0 for draft in drafts)
        warned: dict[str, list[Place]] = defaultdict(list)
        items: dict[str, Item] = {}
        problems = []
        for d in drafts:
            level = d.level if has_levels else None
            parts = d.id, d.question, d.options, d.index, d.domain, d.answers, d.distractors
            if level:
                d.columns.pop("level", None)
            item = Item(
                *parts, level=level, arguments=d.arguments, context=d.context, columns=d.columns
            )
            if d.index is not None and d.options.count(d.options[d.index]) > 1:
                self._left_out["that list their answer twice"].append(d.place)
            elif items.setdefault(d.id, item) is item:
                for warning in dict.fromkeys(d.warnings):
                    warned[warning].append(d.place)
            elif content_of(item) == content_of(items[d.id]):
                self._left_out["that repeat another"].append(d.place)
            else:
                remedy = f"make ids unique, or number the rows instead with {SET}id=none"
                problems.append((d.place, f"the id {d.id[:60]!r} is used twice; {remedy}"))
        _raise_problems(problems)

        def share(places: Sequence[Place], which: str = "") -> str:
            start = places[0].within_file if places[0].file == self.name else places[0]
            return f"{len(places)} of {self._count} items{which}, from {start}."

        self.warnings += [
            f"{self.name}: left out {share(p, f' {why}')}" for why, p in self._left_out.items()
        ]
        self.warnings += [f"{self.name}: {warning} in {share(p)}" for warning, p in warned.items()]
        return list(items.values())


def _classes(features: Any) -> dict[str, list[str]]:
    """The ClassLabel names by column, from features as `datasets` writes them in JSON."""
    return {
        column_name(name): list(map(str, feature["names"]))
        for name, feature in (features.items() if isinstance(features, dict) else ())
        if isinstance(feature, dict) and isinstance(feature.get("names"), list)
    }


def _names(row: Row) -> Iterator[str]:
    """The column names that a mapping could use, to one level down."""
    for number, (name, value) in enumerate(row.values.items(), start=1):
        yield name if row.has_header else f"{number}: {value[:20]}"
        if isinstance(value, dict):
            yield from (f"{name}.{column_name(field)}" for field in value)


def _raise_problems(problems: Iterable[tuple[Place, str]]) -> None:
    ordered = sorted(problems, key=lambda problem: (problem[0].file, problem[0].number))
    if lines := [f"{place}: {problem}." for place, problem in islice(ordered, 5)]:
        more = f"{'at least ' * (len(ordered) == _MAX_PROBLEMS)}{len(ordered) - len(lines)}"
        raise InputError("\n".join(lines + [f"... and {more} more."] * (len(ordered) > len(lines))))


@dataclass(frozen=True)
class MaterialFile:
    """Reads a task's own items, such as cases or conversations, from JSON or JSON Lines."""

    task: str
    noun: str
    """What one of its items is called."""

    @property
    def example(self) -> str:
        return f"`arena items --task {self.task} --limit 1` prints an example."

    def source(self, written: str) -> TableFile:
        path = users_path(written)
        if path.suffix.lower() not in SUFFIXES or not path.is_file():
            problem = (
                "it is not a .json or .jsonl file" if path.exists() else "there is no such file"
            )
            raise InputError(f"Cannot read {self.noun}s from {written}: {problem}. {self.example}")
        return TableFile(path, written, Dialect(is_header=lambda _: True, setting_prefix=""))

    def read(
        self, written: str, as_item: Callable[[Row], Item], parts: Collection[str]
    ) -> tuple[list[Item], list[str]]:
        """The items, and warnings about them. A record's keys beyond `parts` are its columns."""
        source = self.source(written)
        items: dict[str, Item] = {}
        rows = (row for table in read_tables(source) for row in table.rows)
        for row in chain.from_iterable(_unwrapped(each, parts) for each in rows):
            item = replace(as_item(row), columns=other_columns(row.values, parts))
            if item.id in items:
                what = f"the id {item.id!r}" if row.values.get("id") else f"this {self.noun}"
                raise InputError(f"{row.place}: {what} appears twice in the file. Keep one.")
            items[item.id] = item
        if not items:
            raise InputError(f"{written} holds no {self.noun}. {self.example}")
        every = list(items.values())
        return distinct(every), source.warnings + warn_of_copies(every, written)


def _unwrapped(row: Row, parts: Collection[str]) -> list[Row]:
    """The records in a wrapper such as {"scenarios": [...]}, or else the row itself."""

    def is_record(value: Any) -> bool:
        names = set(map(column_name, value)) if isinstance(value, dict) else set()
        # A wrapper may have a description, an id or a domain of its own.
        return len(names.intersection(parts) - {"id", "domain"}) > 1

    if is_record(row.values):
        return [row]
    records = [
        json_row(Place(f"{row.place.file}, list {name[:60]!r}", "record", number), record)
        for name, held in row.values.items()
        if isinstance(held, list) and any(map(is_record, held))
        for number, record in enumerate(held, start=1)
    ]
    return records or [row]
