"""The checks of every command that takes several runs."""

from collections.abc import Sequence
from pathlib import Path

from arena.store.reading import RunReader
from tasks.errors import InputError
from tasks.parts.stored import Outline


def require_compatible(folders: Sequence[Path]) -> set[str]:
    """Each is given once, and a task's name means the same metrics in all.

    Gives the user's tasks whose code differs between them.
    """
    seen, edited = set(), set()
    first: dict[str, tuple[Path, Outline | None]] = {}
    for folder in folders:
        if folder.resolve() in seen:
            raise InputError(f"The run in {folder} is given twice. Give each folder once.")
        seen.add(folder.resolve())
        with RunReader.open(folder) as run:
            outlines = {name: task.outline for name, task in run.manifest().tasks.items()}
        for name, outline in outlines.items():
            other, earlier = first.setdefault(name, (folder, outline))
            if _metrics(outline) != _metrics(earlier):
                raise InputError(
                    f"The task {name} has other metrics in {folder} than in {other}. Resume both "
                    "runs with one version of it, or give each alone."
                )
            if outline and earlier and outline.version != earlier.version:
                edited.add(name)
    return edited


def _metrics(outline: Outline | None) -> object:
    return outline and (
        {name: outline.metrics.get(name, (None,))[0] for name in outline.headline},
        set(outline.lower_is_better),
    )
