"""How close `--match-accuracy 0.7` brings agents of very different skill, over many seeds."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import pandas as pd

import arena

TARGET, TOLERANCE, ITEMS = 0.7, 0.07, 200
AGENTS = ["sim:weak", "sim:ideal", "sim:strong"]


def one_run(seed: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        run = arena.run(
            agents=AGENTS,
            match_accuracy=TARGET,
            limit=ITEMS,
            seed=seed,
            settings={"peers": False},
            out=folder,
            progress=False,
        )
    table = run.scores.query("metric in ('level', 'accuracy')")
    return table.pivot(index="agent", columns="metric", values="value")


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        runs = pd.concat(pool.map(one_run, range(int(sys.argv[1]) if sys.argv[1:] else 100)))
    runs["miss"] = (runs.accuracy - TARGET).abs()
    runs[f"within {TOLERANCE}"] = runs.miss <= TOLERANCE + 1e-9
    print(runs.groupby("agent").agg(["mean", "std", "max"]).round(3).to_string())
