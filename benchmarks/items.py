"""How the time and memory of reading an item file grow from 10,000 to 100,000 items."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SIZES = (10_000, 100_000)
SUFFIXES = (".csv", ".jsonl", ".json", ".parquet", ".xlsx")


def write(path: Path, count: int) -> None:
    import pandas as pd

    table = pd.DataFrame(
        {
            "question": f"Which of these four is the right answer to question number {number}?",
            **{letter: f"Option {letter} of question {number}" for letter in "ABCD"},
            "answer": "ABCD"[number % 4],
        }
        for number in range(count)
    )
    if path.suffix in (".json", ".jsonl"):
        table.to_json(path, orient="records", lines=path.suffix == ".jsonl")
    else:
        save = {".csv": table.to_csv, ".parquet": table.to_parquet, ".xlsx": table.to_excel}
        save[path.suffix](path, index=False)


def measure(path: Path, count: int) -> tuple[float, float]:
    """The CPU seconds of reading, and the peak megabytes of the whole process."""
    from tasks.items import ItemSettings, load_items

    started = time.process_time()
    assert len(load_items(str(path), ItemSettings(), 0, None).items) == count
    seconds = time.process_time() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    print("format    " + "".join(f"{size:>14,} items" for size in SIZES))
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh,
    ):
        for suffix in SUFFIXES:
            path = Path(folder, f"items{suffix}")
            cells = []
            for size in SIZES:
                fresh.submit(write, path, size).result()
                cells.append(
                    "{:9.1f} s {:5.0f} MB".format(*fresh.submit(measure, path, size).result())
                )
            print(f"{suffix:10}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
