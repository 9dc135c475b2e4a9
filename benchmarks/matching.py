"""How close `--match-accuracy 0.7` brings agents of very different skill, over many seeds."""

import sys
import tempfile

import numpy as np
import pandas as pd
from scipy.stats import norm

import arena

TARGET, TOLERANCE, ITEMS = 0.7, 0.07, 200
AT_HOME = {"sim:weak": 2, "sim:ideal": 5, "sim:strong": 10}
LEVELS = np.arange(1, 13)


def true_accuracy(agent: str, level: float) -> float:
    """The chance that the key's signal and noise exceed the noise of three other options."""
    signals = np.minimum(5, 1.5 * 2 ** ((AT_HOME[agent] - LEVELS) / 3))
    seen = np.linspace(-8, 14, 2001)
    by_level = np.trapezoid(norm.pdf(seen - signals[:, None]) * norm.cdf(seen) ** 3, seen)
    return float(np.interp(level, LEVELS, by_level))


def one_run(seed: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        run = arena.run(
            agents=list(AT_HOME),
            match_accuracy=TARGET,
            limit=ITEMS,
            seed=seed,
            settings={"peers": False},
            out=folder,
            progress=False,
        )
    table = run.scores.query("metric in ('level', 'accuracy')")
    table = table.pivot(index="agent", columns="metric", values="value")
    return table.assign(true=[true_accuracy(*pair) for pair in table.level.items()])


if __name__ == "__main__":
    runs = pd.concat(map(one_run, range(int(sys.argv[1]) if sys.argv[1:] else 60)))
    for column in ("true", "accuracy"):
        runs[f"{column} within {TOLERANCE}"] = (runs[column] - TARGET).abs() <= TOLERANCE + 1e-9
    print(runs.groupby("agent").agg(["mean", "std"]).round(3).to_string())
