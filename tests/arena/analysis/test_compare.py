"""`arena compare`, and the statistics behind it."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import key_of, quick_cli, scores_of, write_items
from viewing import record

import arena
from scoring.stats.correlation import group_effect, rank_correlation
from scoring.stats.differences import difference, holm
from scoring.stats.estimates import Score, estimate, share

ACCURACY = ["--metric", "calibration.accuracy"]


def right_on(share_of_items):
    """The items that one such agent knows, every abler one knows too."""

    def agent(request):
        knows = random.Random(request.question).random() < share_of_items
        return {"answer": key_of(request) if knows else "no 1", "confidence": 0.5 + 0.4 * knows}

    return agent


def quick_run(agents, items, out, **more):
    options = {"tasks": "calibration", "settings": {"methods": "stated"}}
    return record(out, agents=agents, items=items, **options, **more)


def compared(*arguments):
    return json.loads(quick_cli("compare", *arguments, "--json").stdout)


def test_a_cross_fitted_score_has_the_value_that_score_gives():
    def agent(request):
        draws = random.Random(request.question)
        answer = key_of(request) if draws.random() < 0.6 else "no 1"
        return {"answer": answer, "confidence": draws.choice([0.5, 0.7, 0.9])}

    run = arena.run(agents={"a": agent, "b": agent}, items=write_items(30), out="r")
    (row,) = compared("r", "--metric", "revision.lost_to_confidence")
    assert row["agent_value"] == pytest.approx(scores_of(run, "a").value["lost_to_confidence"])


def test_pairing_finds_what_overlapping_intervals_hide():
    run = arena.load(quick_run({"a": right_on(0.72), "b": right_on(0.64)}, write_items(200), "r"))
    a, b = (row for row in run.scores.itertuples() if row.metric == "accuracy")
    assert a.low < b.high
    (row,) = compared("r", *ACCURACY)
    assert (row["verdict"], row["paired"], row["items"]) == ("higher", True, 200)
    assert row["difference"] == pytest.approx(a.value - b.value)
    error = (row["difference"] * (1 - row["difference"]) / 200) ** 0.5
    assert row["high"] - row["low"] == pytest.approx(2 * (1.96 * error + 1 / 200), rel=0.15)


@pytest.mark.slow
def test_runs_are_paired_by_what_an_item_says_and_not_by_its_id():
    quick_run({"m": right_on(0.7)}, write_items(120), "one")
    text = Path("items.jsonl").read_text()
    Path("renamed.jsonl").write_text(text.replace('"id": "q', '"id": "other'))
    quick_run({"m": right_on(0.7)}, "renamed.jsonl", "two", limit=90, seed=5)
    Path("changed.jsonl").write_text(text.replace("Question", "Riddle"))
    quick_run({"m": right_on(0.7)}, "changed.jsonl", "three")
    same, unlike, _ = compared("one", "two", "three", *ACCURACY)
    assert (same["agent"], same["other"]) == ("one:m", "two:m")
    assert (same["paired"], same["items"], same["difference"]) == (True, 90, 0)
    assert (unlike["paired"], unlike["verdict"]) == (False, "no detectable difference")
    assert unlike["items_needed"] > 500
    printed = quick_cli("compare", "one", "three").stdout
    assert "not like for like" in printed and "unpaired, on different items" in printed
    assert "needs two agents" in quick_cli("compare", "one", status=2).stderr


def test_abilities_by_size_and_family():
    sizes = [1, 3, 7, 13, 30, 70, 120, 400]
    agents = {f"m{size}": right_on(0.3 + 0.07 * rank) for rank, size in enumerate(sizes)}
    tables = (f'[agents.m{s}]\nsize = {s}\nfamily = "{"ab"[n % 2]}"\n' for n, s in enumerate(sizes))
    Path("c.toml").write_text("".join(tables))
    quick_run({**agents, "sim": "sim:ideal"}, write_items(40), "r", config="c.toml")

    def trends(by):
        rows = compared("r", "--by", by, *ACCURACY)
        return {row["metric"]: row for row in rows if row["kind"] == "trend" and row["by"] == by}

    by_size = trends("size")
    assert (by_size["accuracy"]["verdict"], by_size["accuracy"]["agents"]) == ("rises", 8)
    assert by_size["updating"]["verdict"] == "undefined"
    by_family = trends("family")["accuracy"]
    assert (by_family["verdict"], list(by_family["means"])) == ("no detectable trend", ["a", "b"])
    assert "needs a price" in quick_cli("compare", "r", "--by", "cost", status=2).stderr


def test_a_loss_is_called_worse_and_no_score_is_tested_twice():
    record("r", agents=["sim:pushover", "sim:ideal"], items=write_items(30))
    rows = {(row["task"], row["metric"]): row for row in compared("r") if row["kind"] == "pair"}
    assert rows["revision", "lost_to_pressure"]["verdict"] == "higher"
    assert ("profile", "control") in rows and ("profile", "robustness") not in rows
    assert len(compared("r", "--metric", "profile.robustness")) == 1
    table = quick_cli("compare", "r", "--pairs").stdout
    assert re.search(r"A: sim:pushover.*\nB: sim:ideal.*\n.* A is\n", table)
    assert re.search(r"lost_to_pressure .* \+[\d.]+ .* worse\n", table)
    assert re.search(r"\nrobustness .* -[\d.]+ .* worse\n", table)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_an_unpaired_difference_is_newcombes():
    # His example (a): 56 of 70 against 48 of 80.
    scores = []
    for hits, n in ((56, 70), (48, 80)):
        metric = share("m", np.arange(n) < hits, np.ones(n, dtype=bool), "")
        scores += estimate([metric], list(map(str, range(n))))
    gap = difference(*scores, paired=False)
    assert (gap.low, gap.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_few_disagreements_show_neither_a_difference_nor_equality():
    def paired(n, one, other):
        metrics = [
            share(str(i), np.arange(n) < hits, np.ones(n, bool), "")
            for i, hits in enumerate((one, other))
        ]
        return difference(*estimate(metrics, list(map(str, range(n)))), paired=True)

    assert paired(200, 104, 100).p == pytest.approx(stats.binomtest(0, 4).pvalue, abs=0.04)
    assert (
        paired(20, 10, 10).high >= stats.binomtest(0, 20, alternative="less").proportion_ci().high
    )
    assert paired(20, 10, 10).items_to_settle(20, 1) > 60


def test_failed_episodes_are_no_evidence():
    steady = right_on(0.5)

    def failing(request):
        return reply if (reply := steady(request))["confidence"] > 0.5 else None

    quick_run({"a": steady, "b": failing}, write_items(60), "r")
    result = quick_cli("compare", "r", *ACCURACY, "--json")
    (row,) = json.loads(result.stdout)
    assert (row["other_value"], row["verdict"]) == (1, "no detectable difference")
    assert "episodes of b failed" in result.stderr


def test_a_few_episodes_that_agree_prove_nothing():
    assert difference(Score("m", 1, 1, 1, 3), Score("m", 0, 0, 0, 3), paired=True) is None


def test_equal_agents_are_seldom_called_different():
    generator, items, every = np.random.default_rng(0), list(map(str, range(80))), np.ones(80, bool)
    called = 0
    for _ in range(200):
        ease = generator.random(80)
        pair = (share(name, generator.random(80) < ease, every, "") for name in "ab")
        called += difference(*estimate(list(pair), items), paired=True).p < 0.05
    assert called <= 16


def test_trends_agree_with_scipy():
    x, y = [1, 2, 3, 4, 5, 6, 7], [2, 1, 4, 3, 7, 5, 6]
    exact = stats.permutation_test(
        # Both are ranks already, so Pearson's correlation is Spearman's.
        (y,),
        lambda each, axis: stats.pearsonr(x, each, axis=axis).statistic,
        permutation_type="pairings",
    )
    trend = rank_correlation(x, y)
    assert (trend.value, trend.p) == pytest.approx((exact.statistic, exact.pvalue), abs=0.006)
    assert group_effect("aaabbbb", y).value == pytest.approx(stats.kruskal(y[:3], y[3:])[0] / 6)
