"""Run episodes on the workers of a Dask cluster. Its modules need the extra `cluster`.

Dask places batches of episodes, and places them again when a worker dies. The driver, which is
the process that was given the command, keeps the store, the caps and the accounts.
"""

from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any


@dataclass
class LocalCluster:
    """The processes of `--workers`, which start when first needed and end with `stack`."""

    stack: AsyncExitStack
    started: tuple[str, Any] | None = None
    """The scheduler's address, and the keys to it."""
