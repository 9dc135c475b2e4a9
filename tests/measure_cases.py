"""Reference values for the public measures."""

import json

import pytest
from support import FIXTURES, ROOT

CASES = json.loads((FIXTURES / "metrics_cases.json").read_text())
COUNT_CASES = CASES["meta_d_cases"] + CASES["meta_d_undefined_cases"]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case["id"] for case in cases])


def human_cases():
    path = ROOT.parent / "shared/reference/metrics_cases.json"
    if not path.is_file():
        pytest.skip("The cases from human data are under the GPL, and are not distributed.")
    cases = json.loads(path.read_text())["meta_d_cases"]
    return [case for case in cases if case["id"].startswith("human_")]


def assert_expected(case, found):
    tolerances = CASES["absolute_tolerance"]
    assert {name: found[name] for name in case["expected"]} == {
        name: pytest.approx(value, abs=tolerances.get(name, tolerances["everything_else"]))
        for name, value in case["expected"].items()
    }


def trials_of(case):
    """Stimulus, response and rating."""
    if "trials" in case:
        return [case["trials"][name] for name in ("stimulus", "response", "rating")]
    k = len(case["nR_S1"]) // 2
    cells = [(0, r) for r in range(k, 0, -1)] + [(1, r) for r in range(1, k + 1)]
    rows = [
        (stimulus, *cell)
        for stimulus, name in enumerate(["nR_S1", "nR_S2"])
        for cell, count in zip(cells, case[name], strict=True)
        for _ in range(count)
    ]
    return list(zip(*rows, strict=True))
