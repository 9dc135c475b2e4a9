"""The checks of every command that takes several runs."""

from collections.abc import Sequence
from pathlib import Path

from arena.store.reading import RunReader
from tasks.errors import InputError


def require_compatible(folders: Sequence[Path]) -> None:
    """Each is given once, and a task's name means the same metrics in all."""
    seen = set()
    metrics: dict[str, tuple[Path, object]] = {}
    for folder in folders:
        if folder.resolve() in seen:
            raise InputError(f"The run in {folder} is given twice. Give each folder once.")
        seen.add(folder.resolve())
        with RunReader.open(folder) as run:
            tasks = run.manifest().tasks
        for name, task in tasks.items():
            own = task.outline and {n: each.measure for n, each in task.outline.metrics.items()}
            other, earlier = metrics.setdefault(name, (folder, own))
            if own != earlier:
                raise InputError(
                    f"The task {name} has other metrics in {folder} than in {other}. Resume both "
                    "runs with one version of it, or give each alone."
                )
