"""Run episodes on the workers of a Dask cluster.

Dask places batches of episodes, and places them again when a worker dies. The driver, which is
the process that was given the command, keeps the store, the caps and the accounts.
"""

from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from tasks.errors import InputError

if TYPE_CHECKING:
    from arena.runner.cluster.driver import Cluster
    from arena.runner.experiment import Experiment


def join_cluster(experiment: "Experiment") -> AbstractAsyncContextManager["Cluster"]:
    is_local = bool(experiment.options.workers)
    if not all(map(find_spec, ["distributed", *["cryptography"] * is_local])):
        raise InputError(
            f"{'--workers' if is_local else '--scheduler'} needs Dask. Install Arena with its "
            "extra `cluster`: in a checkout, pip install '.[cluster]'."
        )
    from arena.runner.cluster.driver import join

    return join(experiment)
