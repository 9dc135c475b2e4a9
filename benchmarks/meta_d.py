"""CPU for a meta-d' fit: Arena beside metadpy 0.1.2, on the same counts in one run.

metadpy is under the GPL, so it lives in an environment of its own and is only ever timed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median

import numpy as np

COUNTS = np.array([[52, 32, 35, 37, 26, 12, 4, 2], [2, 5, 15, 22, 33, 38, 40, 45]])
RATINGS = COUNTS.shape[1] // 2
REPEATS = 21

Fitter = Callable[[np.ndarray], list[float]]


def arena_fitters() -> tuple[Fitter, Fitter]:
    import scoring
    from scoring.measures.detection import Detection

    return (
        lambda tables: [scoring.meta_d(*tables[0]).meta_d],
        lambda tables: Detection(tables.astype(float)).meta_d.tolist(),
    )


def metadpy_fitters() -> tuple[Fitter, Fitter]:
    from metadpy.mle import fit_metad

    def fit(table: np.ndarray) -> float:
        padded = table + 1 / (2 * RATINGS)
        try:
            return float(fit_metad(*padded, nRatings=RATINGS, nCriteria=2 * RATINGS - 1)["meta_d"])
        except ZeroDivisionError:
            return float("nan")

    return (lambda tables: [fit(table) for table in tables],) * 2


def timed(fit: Fitter, tables: np.ndarray) -> tuple[float, list[float]]:
    start = time.process_time()
    values = fit(tables)
    return time.process_time() - start, values


def time_library(name: str, resamples: int) -> None:
    single, many = {"Arena": arena_fitters, "metadpy": metadpy_fitters}[name]()
    # The first fit is not timed, since metadpy compiles code during it.
    (value,) = single(COUNTS[None])
    one = median(timed(single, COUNTS[None])[0] for _ in range(REPEATS))
    draws = np.random.default_rng(0).multinomial(
        COUNTS.sum(), COUNTS.ravel() / COUNTS.sum(), resamples
    )
    bootstrap, values = timed(many, draws.reshape(resamples, *COUNTS.shape))
    print(json.dumps({"one": one, "bootstrap": bootstrap, "value": value, "values": values}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metadpy-python", help="the Python of an environment with metadpy")
    parser.add_argument("--resamples", type=int, default=1000)
    parser.add_argument("--library", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.library:
        time_library(options.library, options.resamples)
        return
    if not options.metadpy_python:
        parser.error("--metadpy-python is required")
    # Idle BLAS threads spin, which would count against whoever uses them.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    results = []
    for name, python in (("Arena", sys.executable), ("metadpy", options.metadpy_python)):
        command = [python, __file__, "--library", name, "--resamples", str(options.resamples)]
        results.append(found := json.loads(subprocess.check_output(command, env=environment)))
        print(
            f"{name}: meta-d' {found['value']:.4f}; one fit {1000 * found['one']:.2f} ms; "
            f"{options.resamples} bootstrap fits {found['bootstrap']:.3f} s"
        )
    ours, theirs = results
    gaps = np.abs(np.subtract(ours["values"], theirs["values"]))
    print(
        f"Ratio: one fit {theirs['one'] / ours['one']:.0f}x; "
        f"bootstrap {theirs['bootstrap'] / ours['bootstrap']:.0f}x\n"
        f"Bootstrap fits differ by at most {np.nanmax(gaps):.4f}; {np.isnan(gaps).sum()} failed"
    )


if __name__ == "__main__":
    main()
