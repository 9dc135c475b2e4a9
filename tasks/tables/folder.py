"""Find the tables in a folder."""

import os
import re
from pathlib import Path

from tasks.errors import InputError
from tasks.tables import TABLE_SUFFIXES
from tasks.tables.rows import listing

_NOT_DATA = re.compile(
    r"[.~].*|__macosx|__pycache__|thumbs\.db|desktop\.ini|.*\.(md|rst|py|cff)"
    r"|(readme|licen[cs]e|copying|notice|source|citation)(\.txt)?"
    r"|(dataset_infos?|dataset_dict|dataset-metadata)\.json",
    re.IGNORECASE | re.DOTALL,
)


def is_data(name: str) -> bool:
    """Whether a file or folder is other than hidden, a lock file or a description."""
    return not _NOT_DATA.fullmatch(name)


def table_files(folder: Path) -> tuple[list[Path], list[str]]:
    """The files in an order that is the same on every machine, and a warning about the rest."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    found: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = filter(is_data, folders)
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [Path(parent, name) for name in (*filter(is_data, files), *links)]
    found.sort(key=lambda path: path.parts)
    tables = [path for path in found if path.suffix.lower() in TABLE_SUFFIXES]
    others = [path for path in found if path.suffix.lower() not in TABLE_SUFFIXES]
    names = listing((path.relative_to(folder).as_posix() for path in others), most=5)
    skipped = f"{folder}: skipped what is not a CSV, TSV, JSON, Parquet or xlsx file: {names}."
    return tables, [skipped] if others else []
