"""A council's stored bytes for each member and round: python benchmarks/council_size.py DIR.

Everyone hears everyone, with no control arms. The size of a run is that of `run.sqlite`, less an
empty database's, and a round is one reply from each member, so the solo answers count as one.
"""

import argparse
import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import arena
from arena.store.writing import RunWriter

# Members and rounds.
COUNCILS = ((10, 2), (50, 2), (100, 2), (200, 2), (10, 8), (100, 8))
MEMBERS_IN_ALL = 400
"""A smaller council gets more items, so that every file has about as many replies."""
WORDS = (Path(__file__).parents[1] / "docs/concepts.md").read_text(encoding="utf-8").split()


def writer(request: arena.Request) -> str:
    """Its reason has 400 to 600 characters, and is like no other. Some member always moves."""
    draws = random.Random(request.sampling_seed)
    reason = " ".join(draws.choices(WORDS, k=200))[: draws.randint(400, 600)]
    answer = draws.choice(request.fields["answer"].choices)
    return f"Reason: {reason}\nAnswer: {answer}\nConfidence: {draws.randint(30, 99)}%"


def size_of(folder: Path) -> int:
    return (folder / "run.sqlite").stat().st_size


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, help="It gets the run council-size, made anew.")
    out = parser.parse_args().folder / "council-size"
    os.environ["ARENA_NO_REPORT"] = "1"
    shutil.rmtree(out, ignore_errors=True)
    with RunWriter.create_or_resume(out):
        pass
    empty = size_of(out)
    print("members of  members  rounds  items  replies      MB  bytes a reply")
    for name, agent in (("simulated", "sim:pushover"), ("writer", writer)):
        for members, rounds in COUNCILS:
            shutil.rmtree(out)
            items = MEMBERS_IN_ALL // members // (1 if rounds == 2 else 2)
            settings = {"size": members, "rounds": rounds, "controls": "none"}
            arena.run(agents=agent, tasks="council", settings=settings, limit=items, out=out)
            with closing(sqlite3.connect(out / "run.sqlite")) as database:
                query = "SELECT count(*) FROM transitions WHERE actor != 'environment'"
                (replies,) = database.execute(query).fetchone()
            print(
                f"{name:10}  {members:7}  {rounds:6}  {items:5}  {replies:7}  "
                f"{size_of(out) / 1e6:6.2f}  {(size_of(out) - empty) / replies:13,.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
