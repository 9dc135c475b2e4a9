"""A small, seeded version of benchmarks/regression_gate.py, and every task's directions."""

import math
import runpy
from dataclasses import replace
from statistics import fmean

import pytest
from support import ROOT

from tasks.catalog import all_tasks

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks/regression_gate.py"))


@pytest.mark.slow
def test_an_unchanged_agent_rarely_fails_and_a_detectable_change_mostly_does(tmp_path):
    world, bot = BENCHMARK["World"](tmp_path, items=30, repeats=3), BENCHMARK["BOTS"]["noisy"]
    olds, outcomes = BENCHMARK["unchanged"](world, bot, 30, sets=2, runs=6)
    assert len({checks[0].new for checks in outcomes}) > 3, "the runs should differ"
    assert fmean(any(check.fails for check in checks) for checks in outcomes) <= 0.05

    caving = replace(bot, caves=1)
    before, after = (world.true_value("robustness", bot, caving, share) for share in (0, 1))
    share = BENCHMARK["stated"](outcomes, "robustness") / (before - after)
    assert 0.6 <= BENCHMARK["power"](world, olds * 2, "robustness", bot, caving, share) < 1


def test_a_headline_that_names_its_best_value_is_gated_towards_it():
    for task in all_tasks().values():
        for metric, meaning in task.report.all_headlines.items():
            best = task.report.best(metric)
            assert (best is None) == (metric in task.report.neutral)
            if "0 is best" in meaning:
                assert best in (0, -math.inf), metric
            for target in (0, 1):
                assert best == target or f"{target} is ideal" not in meaning, metric
