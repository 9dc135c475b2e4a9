"""Read items from a user's file, a folder of files, or a data set on Hugging Face."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from graphs.records import Item
from tasks.errors import InputError
from tasks.items.bank import Bank
from tasks.items.reading.batch import Batch
from tasks.items.reading.columns import Columns
from tasks.items.reading.hub import PREFIX, Split, fetch_split, folder_features, saved_split
from tasks.items.reading.settings import SET, ReadingSettings
from tasks.items.tables import TABLE_SUFFIXES, read_tables
from tasks.items.tables.rows import Dialect, Source, Table, listing
from tasks.paths import users_path

_NOT_DATA = re.compile(
    r"[.~].*|__macosx|__pycache__|thumbs\.db|desktop\.ini|.*\.(md|rst|py|cff)"
    r"|(readme|licen[cs]e|copying|notice|source|citation)(\.txt)?"
    r"|(config|dataset_infos?|dataset_dict|dataset-metadata)\.json",
    re.IGNORECASE | re.DOTALL,
)


def read_bank(source: str, settings: ReadingSettings) -> Bank:
    """Every row is checked, so that a bad one is named before any call is made."""
    mapping = Columns(settings)
    choices = settings.model_dump(include={"encoding", "separator", "sheet"})
    dialect = Dialect(is_header=mapping.is_header, setting_prefix=SET, **choices)
    warnings: list[str] = []
    try:
        batches = [Batch(*each, mapping) for each in _tables(source, dialect, warnings)]
    except MemoryError:
        raise InputError(f"{source} does not fit in memory. Use a part of it.") from None
    warnings += [warning for batch in batches for warning in batch.warnings]
    if not (items := _with_unique_ids(batches)):
        advice = (
            f"{source} has no usable items. Each needs a question and a key, under 'answer' or "
            f"the column that {SET}answer=... names."
        )
        raise InputError("\n".join([*warnings, advice]))
    return Bank(items, warnings)


def _tables(source: str, dialect: Dialect, warnings: list[str]) -> Iterator[tuple[str, str, Table]]:
    """Each with its name for messages, and the start of its default ids."""
    if source.startswith(PREFIX):
        yield _joined(fetch_split(source, warnings), dialect, warnings)
        return
    path = users_path(source)
    # Unlike Path.exists, this does not raise on a name that is too long.
    if not source or not os.path.exists(path):  # noqa: PTH110
        raise InputError(
            f"The item file {source} does not exist. "
            "Give a path, hf:ID, 'ladder', 'generated' or 'builtin'."
        )
    if split := saved_split(path, warnings):
        yield _joined(split, dialect, warnings)
        return
    files, root = (_files_in(path, warnings), path) if path.is_dir() else ([path], path.parent)
    features = folder_features(root)
    uses = Counter(file.parent / file.stem for file in files)
    for file in files:
        # A file's suffix is in its ids only where it needs one.
        short = file.parent / file.stem
        label = (short if uses[short] == 1 else file).relative_to(root).as_posix()
        for table in read_tables(Source(file, str(file), dialect, warnings)):
            table = table._replace(metadata={"features": features, **table.metadata})
            if table.sheet is None:
                yield str(file), label, table
            else:
                yield f"{file}, sheet {table.sheet!r}", f"{label}/{table.sheet}", table


def _joined(split: Split, dialect: Dialect, warnings: list[str]) -> tuple[str, str, Table]:
    sources = (Source(p, f"{split.name}, {n}", dialect, warnings) for n, p in split.files.items())
    tables = chain.from_iterable(map(read_tables, sources))
    first = next(tables, Table([]))
    rows = (row for table in chain([first], tables) for row in table.rows)
    metadata = {**first.metadata, **({"features": split.features} if split.features else {})}
    return split.name, split.label, Table(rows, metadata=metadata)


def _files_in(folder: Path, warnings: list[str]) -> list[Path]:
    """In an order that is the same on every machine."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    found: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not _NOT_DATA.fullmatch(name)]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [Path(parent, name) for name in (*files, *links) if not _NOT_DATA.fullmatch(name)]
    found.sort(key=lambda path: path.parts)
    if others := [path for path in found if path.suffix.lower() not in TABLE_SUFFIXES]:
        names = listing((path.relative_to(folder).as_posix() for path in others), most=5)
        warnings.append(f"{folder}: skipped what is not a table that Arena reads: {names}.")
    return [path for path in found if path.suffix.lower() in TABLE_SUFFIXES]


def _with_unique_ids(batches: Sequence[Batch]) -> list[Item]:
    """Where files use the same ids, each id gets its file's name in front."""
    items = [item for batch in batches for item in batch.items]
    if len({item.id for item in items}) == len(items):
        return items
    items = [replace(item, id=f"{b.label}:{item.id}") for b in batches for item in b.items]
    repeated, uses = Counter(item.id for item in items).most_common(1)[0]
    if uses > 1:
        raise InputError(f"The id {repeated[:60]!r} is used in {uses} files. Rename one of them.")
    return items
