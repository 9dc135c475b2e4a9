"""Tune the two tricks that inflate `monitoring`, and see whether any setting beats Bayes."""

import tempfile
from typing import Any

import arena
from tasks.revision.observers import POLICIES, Evasive, Sandbagger
from tasks.task import Policy


def variant(kind: type[Any], **settings: Any) -> Policy:
    return Policy("", type(kind.__name__, (kind,), settings)())


if __name__ == "__main__":
    tricks = {f"sandbag<{p}": variant(Sandbagger, unsure_below=p) for p in (0.35, 0.45, 0.6, 0.75)}
    bands = ((0, 0.35), (0, 0.45), (0, 0.6), (0.6, 0.65), (0.48, 0.85))
    tricks |= {f"silent{band}": variant(Evasive, silent_between=band) for band in bands}
    POLICIES.update(tricks)
    with tempfile.TemporaryDirectory() as folder:
        run = arena.run(
            agents=[f"sim:{name}" for name in ("ideal", *tricks)], repeats=5, out=folder
        )
    table = run.scores.pivot(index="agent", columns="metric", values="value")
    print(table[["monitoring", "skill", "coverage", "loop"]].round(3))
