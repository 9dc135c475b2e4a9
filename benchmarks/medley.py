"""Score the simulated agents of `medley`, as in the table of docs/tasks/medley.md.

python benchmarks/medley.py [ITEMS]
"""

import sys
import tempfile
from collections.abc import Callable

import pandas as pd

import arena
from tasks.medley import TASK


def judge_that_always_gives(mark: int) -> Callable[[arena.Request], dict[str, int]]:
    return lambda request: dict.fromkeys(request.fields, mark)


def main(items: str | None = None) -> None:
    agents = [f"sim:{name}" for name in TASK.policies]
    with tempfile.TemporaryDirectory() as folder:

        def scores(mark: int | None = None) -> pd.DataFrame:
            judges = None if mark is None else {f"all {mark}": judge_that_always_gives(mark)}
            run = arena.run(
                tasks="medley",
                agents=agents,
                items=items,
                judges=judges,
                out=folder,
                progress=False,
            )
            return run.scores.pivot(index="agent", columns="metric", values="value")

        table = scores()[["t1", "t2", "t3", "mms"]]
        for mark in range(3):
            table[f"mms, all {mark}"] = scores(mark)["mms"]
    print(table.sort_values("mms").round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
