"""A sweep's folder: `sweep.json`, and an ordinary run in a subfolder for each cell."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from arena.store.schema import FILE_NAME
from arena.terminal import one_line
from graphs.seeding import digest
from tasks.errors import InputError

SWEEP_FILE = "sweep.json"
SWEEP_FORMAT = 1

_LONGEST_NAME = 60


class Cell(BaseModel):
    """One combination of levels. Its run may not have begun yet."""

    levels: dict[str, str]
    """By factor, its level as text."""
    folder: str = Field(pattern=r"^[a-z0-9][a-z0-9_.-]*$")
    """Relative to the sweep's folder."""

    @staticmethod
    def at(levels: Mapping[str, str]) -> "Cell":
        """The hash keeps apart levels that differ only in case, or in what a name cannot hold."""
        words = (re.sub(r"[^a-z0-9]+", "-", f"{k} {v}".lower()) for k, v in levels.items())
        name = "_".join(word.strip("-") for word in words)[:_LONGEST_NAME].strip("-_")
        mark = digest(sorted(levels.items()))[:8]
        return Cell(levels=dict(levels), folder=f"{name or 'cell'}_{mark}")

    @property
    def name(self) -> str:
        return one_line(", ".join(f"{factor}={level}" for factor, level in self.levels.items()))


class Sweep(BaseModel):
    format: int = SWEEP_FORMAT
    factors: dict[str, list[str]]
    """By factor, its levels in the order given. Long ones are shortened."""
    given: dict[str, Any] = {}
    """By factor, the text or the list that the levels came from."""
    cells: list[Cell]
    """Those of the latest command."""
    left_out: list[Cell] = []
    """Those that only earlier commands named."""


def read_sweep(folder: Path) -> Sweep | None:
    """`None` if the folder holds no sweep."""
    path = folder / SWEEP_FILE
    try:
        sweep = Sweep.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(
            f"{path} is damaged, or was not written by Arena. Each subfolder is a run that can "
            "be opened alone."
        ) from error
    if sweep.format > SWEEP_FORMAT:
        raise InputError(f"{path} was written by a later release of Arena. Upgrade to read it.")
    return sweep


def begun_cells(folder: Path) -> list[Path]:
    """With those left out. Any other run in the folder, such as a backup, is no cell."""
    sweep = read_sweep(folder)
    paths = (folder / cell.folder for cell in (sweep.cells + sweep.left_out if sweep else ()))
    return sorted(path for path in paths if (path / FILE_NAME).exists())


def write_sweep(folder: Path, sweep: Sweep) -> None:
    """A reader, or a crash, finds either the old file or the new one."""
    if before := read_sweep(folder):
        named = {cell.folder for cell in sweep.cells}
        left_out = [cell for cell in before.cells + before.left_out if cell.folder not in named]
        sweep = sweep.model_copy(update={"left_out": left_out})
    partial = folder / f"{SWEEP_FILE}.partial"
    with partial.open("w", encoding="utf-8") as file:
        file.write(sweep.model_dump_json(indent=2) + "\n")
        file.flush()
        os.fsync(file.fileno())
    partial.replace(folder / SWEEP_FILE)
