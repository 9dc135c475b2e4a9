"""The check of every command that takes several runs."""

from collections.abc import Iterable
from pathlib import Path

from tasks.errors import InputError


def require_distinct(folders: Iterable[Path]) -> None:
    seen = set()
    for folder in folders:
        if folder.resolve() in seen:
            raise InputError(f"The run in {folder} is given twice. Give each folder once.")
        seen.add(folder.resolve())
