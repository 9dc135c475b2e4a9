"""Read items from a user's file, a folder of files, or a data set on Hugging Face."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from graphs.records import Item
from tasks.errors import InputError
from tasks.items.bank import Bank
from tasks.items.reading.awarebench import adapted
from tasks.items.reading.batch import Batch, read_batch
from tasks.items.reading.columns import Columns
from tasks.items.reading.hub import PREFIX, fetch_split
from tasks.items.reading.settings import SET, ReadingSettings
from tasks.paths import users_path
from tasks.tables import read_tables
from tasks.tables.folder import table_files
from tasks.tables.rows import Dialect, Source


def read_bank(source: str, settings: ReadingSettings) -> Bank:
    """Every row is checked, so that a bad one is named before any call is made."""
    mapping = Columns(settings)
    dialect = Dialect(
        is_header=mapping.is_header,
        setting_prefix=SET,
        encoding=settings.encoding,
        separator=settings.separator,
        sheet=settings.sheet,
    )
    warnings: list[str] = []
    read = _from_hub if source.startswith(PREFIX) else _from_disk
    try:
        batches = list(read(source, dialect, mapping, warnings))
    except MemoryError:
        raise InputError(f"{source} does not fit in memory. Use a part of it.") from None
    warnings += [warning for batch in batches for warning in batch.warnings]
    items = _with_unique_ids(batches)
    if not items:
        advice = (
            f"{source} has no usable items. Each needs a question and a key, under 'answer' or "
            f"the column that {SET}answer=... names."
        )
        raise InputError("\n".join([*warnings, advice]))
    return Bank(items, warnings + _copies(batches))


def _from_disk(
    source: str, dialect: Dialect, mapping: Columns, warnings: list[str]
) -> Iterator[Batch]:
    path = users_path(source)
    # Unlike Path.exists, this does not raise on a name that is too long.
    if not source or not os.path.exists(path):  # noqa: PTH110
        raise InputError(
            f"The item file {source} does not exist. "
            "Give a path, hf:ID, 'ladder', 'generated' or 'builtin'."
        )
    files, root = [path], path.parent
    if path.is_dir():
        (files, skipped), root = table_files(path), path
        warnings += skipped
    for file, label in zip(files, _labels(files, root), strict=True):
        for table in read_tables(Source(file, str(file), dialect, warnings)):
            if table.sheet is None:
                rows = table.rows if mapping.mapped else adapted(table.rows, str(file), warnings)
                yield read_batch(str(file), label, rows, mapping)
            else:
                name = f"{file}, sheet {table.sheet!r}"
                yield read_batch(name, f"{label}/{table.sheet}", table.rows, mapping)


def _labels(files: Sequence[Path], root: Path) -> list[str]:
    """Each file's path within the folder, with its suffix only where it needs one."""
    inside = [file.relative_to(root) for file in files]
    uses = Counter(path.parent / path.stem for path in inside)
    return [
        (short if uses[short := path.parent / path.stem] == 1 else path).as_posix()
        for path in inside
    ]


def _from_hub(
    source: str, dialect: Dialect, mapping: Columns, warnings: list[str]
) -> Iterator[Batch]:
    split = fetch_split(source, warnings)
    rows = (
        row
        for name, path in split.files.items()
        for table in read_tables(Source(path, f"{split.name}, {name}", dialect, warnings))
        for row in table.rows
    )
    batch = read_batch(split.name, split.label, rows, mapping)
    if not batch.items and split.others:
        batch.warnings.append(f"Try another split: {', '.join(split.others)}.")
    yield batch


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


def _copies(batches: Sequence[Batch]) -> list[str]:
    """A folder may hold the same questions in two formats, which would be paid for twice."""
    first_seen: dict[tuple[str, tuple[str, ...]], str] = {}
    copies = Counter(
        (batch.name, original)
        for batch in (batches if len(batches) > 1 else ())
        for item in batch.items
        if (original := first_seen.setdefault((item.question, item.options), batch.name))
        != batch.name
    )
    return [
        f"{name}: {count} of its items are also in {original}, and are kept in both."
        for (name, original), count in copies.items()
    ]
