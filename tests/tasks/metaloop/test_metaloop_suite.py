"""The suite `metaloop`, and what is said of its tasks together."""

import json
import re

import pytest
from metaloop_reference import reference
from support import key_of, quick_cli, write_items, write_lines

import arena
from scoring.metaloop.suite import quadrant
from scoring.stats.correlation import concordance, linear_correlation, rank_correlation
from scoring.stats.differences import holm, mcnemar, sign_flip
from scoring.stats.estimates import wilson
from tasks.metaloop.summary import percent

SEVEN = "wagering source-monitoring strategy-switching deferral self-review consistency the-loop"


def test_the_reference_cases_of_the_profile():
    given, expected = reference("profile/quadrant")
    pairs = given["ece_and_rationality"]
    assert [quadrant(ece, rate / 100) for ece, rate in pairs] == expected["quadrants"]
    given, expected = reference("stats/display_rounding")
    assert [percent(value / 100) for value in given["values"]] == expected["rounded"]
    given, expected = reference("stats/correlation")
    ranked, linear = rank_correlation(**given), linear_correlation(**given)
    assert [ranked.value, ranked.p, linear.value] == pytest.approx(
        list(expected.values()), abs=1e-5
    )


def test_kendalls_w():
    assert concordance([[1, 5], [2, 6], [3, 9]]) == 1
    assert concordance([[1, 9], [2, 6], [3, 5]]) == 0
    # Rank sums of 4, 6 and 8 from three judges: 12 * 8 / (9 * 24).
    assert concordance([[1, 1, 2], [2, 3, 1], [3, 2, 3]]) == pytest.approx(4 / 9)
    assert concordance([[1, 1], [1, 1]]) is None


@pytest.mark.slow
def test_the_whole_suite_tells_its_agents_apart_and_keeps_them_out_of_the_published_table():
    agents = [f"--agent={name}=sim:{name}" for name in ("reckless", "complacent")]
    run = ["run", "--suite", "metaloop", *agents, "--out", "r"]
    report = " ".join(quick_cli(*run, "--limit", 16, "--verbose").stdout.split())
    published = report.partition("published figures, on other items")[2].partition("People")
    assert published[2].startswith(" 54 0.127 66 84 14 - 13 - 63")
    assert "answered other items" in published[0] and "reckless" not in published[0]
    assert re.search(r"decoy_pull [-0-9. to]+ not in the paper", report)

    rows = json.loads(quick_cli("score", "r", "--json").stdout)
    assert {row["task"] for row in rows} == {*SEVEN.split(), "metaloop", "profile"}
    suite = {(r["agent"], r["metric"]): r for r in rows if r["task"] == "metaloop"}
    assert [suite[name, "rational"]["value"] for name in ("reckless", "complacent")] == [0, 1]
    assert [suite[name, "flag_rate"]["value"] for name in ("reckless", "complacent")] == [1, 0]
    assert "at least the share solved" in suite["reckless", "switching_detection"]["note"]
    assert suite["across agents", "mean_review_minus_retry"]["n"] == 2
    quick_cli("score", "r", "--require", "metaloop.flag_rate>0.5", status=3)

    assert "Skipping the-loop: it ran with 16 items" in quick_cli(*run, "--limit", 17).stderr


def test_the_number_of_options_earns_no_discrimination():
    async def by_count(request):
        is_many = len(request.options) > 4
        verdict, decision = ("ERROR", "DEFER") if is_many else ("CORRECT", "ATTEMPT")
        given = {"answer": "A", "confidence": 0.5, "verdict": verdict, "decision": decision}
        return {name: value for name, value in given.items() if name in request.fields}

    items = write_items(40, option_counts=(2, 10))
    run = arena.run(tasks=["self-review", "deferral"], agents=by_count, items=items)
    scores = run.scores.drop_duplicates("metric").set_index("metric").value
    assert scores["flag_rate"] > scores["false_criticism"] + 0.2
    assert scores[["flag_discrimination", "decline_discrimination"]].tolist() == [0, 0]


def test_agents_are_compared_without_the_simulated_ones():
    def bettor(confidence, wager):
        async def agent(request):
            return {"answer": key_of(request), "confidence": confidence, "wager": wager}

        return agent

    agents = {"a": bettor(1, "BOLD"), "b": bettor(0.95, "BOLD"), "sim": "sim:ideal"}
    agents |= {"c": bettor(0.8, "SAFE"), "d": bettor(0.7, "SAFE")}
    scores = arena.run(tasks="wagering", agents=agents, items=write_items(2)).profile
    suite = scores.query("task == 'metaloop'").set_index(["agent", "metric"])
    across = suite.loc["across agents", "ece_vs_rationality"]
    # Ranks 1, 2, 3, 4 against 3.5, 3.5, 1.5, 1.5.
    assert (across.value, across.n, across.simulated) == (pytest.approx(-4 / 20**0.5), 4, False)
    assert suite.note["b", "calibrated"].endswith("quadrant `both`)")
    assert suite.note["c", "calibrated"].startswith("it is not calibrated, and")
    assert suite.note["a", "flag_rate"] == "self-review was not run"


def test_a_task_that_needs_options_takes_those_items_of_a_mixed_bank():
    items = [
        {"id": "closed", "question": "Which?", "options": ["x", "y"], "answer": "x"},
        {"id": "open", "question": "How many?", "answer": "3"},
    ]
    options = {"agents": "sim:ideal", "items": write_lines("i.jsonl", items)}
    asked = arena.run(tasks=["wagering", "consistency"], **options).transitions
    by_task = asked.groupby("task").item.agg(set).to_dict()
    assert by_task == {"wagering": {"closed", "open"}, "consistency": {"closed"}}


def test_the_reference_cases_of_the_statistics():
    given, expected = reference("stats/wilson")
    for (hits, n), ends in zip(given["k_and_n"][:2], expected["ci"], strict=False):
        assert [100 * end for end in wilson(hits / n, n)] == pytest.approx(ends, abs=1e-3)
    given, expected = reference("stats/mcnemar")
    assert [mcnemar(*counts) for counts in given["b_and_c"]] == pytest.approx(expected["p"])
    given, expected = reference("stats/signflip")
    assert list(map(sign_flip, given["differences"])) == pytest.approx(expected["p"])
    given, expected = reference("stats/holm")
    assert holm(given["p"]) == pytest.approx(expected["adjusted"])
