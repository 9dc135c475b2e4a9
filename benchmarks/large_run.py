"""Build a large run without running its graphs: python benchmarks/large_run.py DIR [EPISODES]

It holds copies of real `revision` episodes of simulated agents, each under a new item's id.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import arena
from arena.store.reading import RunReader
from arena.store.writing import RunWriter
from graphs.records import Transition
from graphs.seeding import episode_id

AGENTS = ["sim:ideal", "sim:pushover", "sim:overconfident", "sim:random"]
SETTINGS = {"design": "single"}
ORIGINAL_ITEMS = 200
EPISODES_A_COMMIT = 2000


def build_large_run(
    folder: Path,
    episodes: int = 100_000,
    rewrite: Callable[[list[Transition]], list[Transition]] = list,
) -> Path:
    """A folder that holds a run already is left as it is. `rewrite` takes each episode."""
    if (folder / "run.sqlite").exists():
        return folder
    with tempfile.TemporaryDirectory() as small:
        arena.run(
            agents=AGENTS, items="builtin", limit=ORIGINAL_ITEMS, settings=SETTINGS, out=small
        )
        with RunReader.open(Path(small)) as run:
            manifest = run.manifest()
            originals = [(each.plan, run.recorded(each.id)) for each in run.episodes()]
    manifest.tasks["revision"].items = episodes // len(AGENTS)
    copies = islice(enumerate(cycle(originals)), episodes)
    with RunWriter.create_or_resume(folder) as store:
        store.save_manifest(manifest)
        while batch := list(islice(copies, EPISODES_A_COMMIT)):
            plans = [
                replace(plan, item=replace(plan.item, id=f"{plan.item.id}.{n // len(originals)}"))
                for n, (plan, _) in batch
            ]
            store.save_plans(plans)
            for plan, (_, (_, recorded)) in zip(plans, batch, strict=True):
                name = episode_id(plan)
                hashes, transitions = zip(*recorded, strict=True)
                for request_hash, transition in zip(hashes, rewrite([*transitions]), strict=True):
                    store.add(replace(transition, episode=name, item=plan.item.id), request_hash)
                store.set_state(name, "done")
    return folder


if __name__ == "__main__":
    build_large_run(Path(sys.argv[1]), *map(int, sys.argv[2:]))
