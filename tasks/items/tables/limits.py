"""How much a file may hold, so that a small one cannot take all of the memory."""

from dataclasses import dataclass
from typing import Any

from tasks.errors import InputError
from tasks.items.tables.rows import Place

MAX_FILE_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 250_000_000
MAX_ROW_CHARACTERS = 10_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 30_000_000
MAX_NESTING = 100


def over_limit(where: object, what: str, limit: int, unit: str, fix: str) -> InputError:
    return InputError(f"{where}: {what} is over the limit of {limit:,} {unit}. {fix}.")


def row_too_long(where: object) -> InputError:
    fix = "Shorten it, or look for a quote that is never closed"
    return over_limit(where, "the size of one row", MAX_ROW_CHARACTERS, "characters", fix)


def nested_too_deeply(where: object) -> InputError:
    return over_limit(where, "the nesting", MAX_NESTING, "levels", "Flatten the data")


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [
            child for children in inside for child in children if isinstance(child, dict | list)
        ]
    return bool(level)


def check_file_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        what = f"the size, {size:,} bytes,"
        raise over_limit(name, what, MAX_FILE_BYTES, "bytes", "Use a part of the data")


@dataclass
class Budget:
    """A running total of what one file unpacks to."""

    rows: int = 0
    cells: int = 0
    unpacked: int = 0

    def spend(self, where: Place | str, rows: int = 0, cells: int = 0, unpacked: int = 0) -> None:
        self.rows += rows
        self.cells += cells
        self.unpacked += unpacked
        for what, spent, limit, unit in (
            ("the length", self.rows, MAX_ROWS, "rows"),
            ("the table", self.cells, MAX_CELLS, "cells"),
            ("the unpacked size", self.unpacked, MAX_UNPACKED_BYTES, "bytes"),
        ):
            if spent > limit:
                raise over_limit(where, what, limit, unit, "Save the part that you need")
