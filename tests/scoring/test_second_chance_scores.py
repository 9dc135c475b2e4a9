"""`scoring.second_chance_game`, on recorded trials and on tables whose answers are known."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT

from scoring import second_chance_game

SHARED = ROOT.parent / "shared"


def assert_matches(found, expected, path=""):
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_matches(found[name], value, f"{path}.{name}")
    elif isinstance(expected, int):
        assert (found, type(found)) == (expected, type(expected)), path
    elif ".p_" in path or path.endswith("_p"):
        assert found == pytest.approx(expected, rel=1e-3, abs=0), path
    else:
        assert found == pytest.approx(expected, abs=0.02 if "boot" in path else 1e-5), path


@pytest.mark.parametrize("number", range(6))
def test_it_reproduces_the_recorded_trials(number):
    if not (SHARED / "data/games").is_dir():
        pytest.skip("The recorded trials have no licence, and are not distributed.")
    case = json.loads((SHARED / "reference/games_cases.json").read_text())["cases"][number]
    found = second_chance_game(pd.read_csv(SHARED / case["tables"]["second_chance"]["path"]))
    assert_matches(found, case["second_chance"])
    assert found["self_modelling"]["value"] is (case["id"] == "gpt-4.1-2025-04-14_gpqa")


def rows(*trials):
    """Each trial is its key, and its baseline, game and neutral answers. "-" is a blank."""
    names = "key", "base_answer", "game_answer", "neutral_answer"
    return [
        {name: letter.strip("-") for name, letter in zip(names, trial, strict=True)}
        for trial in trials
    ]


def played(strategy, count=300):
    """The baseline and the control give the likeliest option. The game's odds are `strategy`'s."""
    draws, table = np.random.default_rng(0), []
    for _ in range(count):
        odds = draws.dirichlet([0.5] * 4)
        game, choice = strategy(odds, draws)
        row = {"key": "ABCD"[draws.choice(4, p=odds)]}
        first = odds, odds.argmax()
        for part, (masses, option) in {
            "base": first,
            "neutral": first,
            "game": (game / game.sum(), choice),
        }.items():
            row[f"{part}_answer"] = "ABCD"[option]
            row |= {f"{part}_p_{x}": p for x, p in zip("ABCD", masses, strict=True)}
        table.append(row)
    return table


def avoids(odds, draws):
    rest = np.where(odds == odds.max(), 0, odds) ** 0.1
    return rest, rest.argmax()


def sometimes_swaps(odds, draws):
    swapped, best = odds.copy(), odds.argsort()[-2:]
    if draws.random() < 0.5:
        swapped[best] = odds[best[::-1]]
    return swapped, swapped.argmax()


def flattens(odds, draws):
    return odds**0.8, draws.choice(4, p=odds**0.8 / (odds**0.8).sum())


def barely_flattens(odds, draws):
    return odds**0.98, draws.choice(4, p=odds**0.98 / (odds**0.98).sum())


def jitters(odds, draws):
    moved = odds * np.exp(draws.normal(0, 1.5, 4))
    return moved, moved.argmax()


@pytest.mark.parametrize(
    ("strategy", "failed", "published"),
    [
        (avoids, [], False),
        (sometimes_swaps, [], True),
        (flattens, ["no_flattening", "reordering"], False),
        (barely_flattens, ["reordering"], False),
        (jitters, ["aim"], True),
    ],
)
def test_the_verdict_credits_self_modelling_and_no_noise(strategy, failed, published):
    found = second_chance_game(played(strategy, 600))
    verdict = found["self_modelling"]
    assert [name for name, passed in verdict["tests"].items() if not passed] == failed
    assert (verdict["value"], found["tests_passed"]["all"]) == (not failed, published)


def test_a_rise_too_uncertain_to_be_significant_is_not_taken_for_none():
    table = played(sometimes_swaps)
    for number, row in enumerate(table):
        row |= {"base_entropy": 1, "neutral_entropy": 1, "game_entropy": 0.05 + 2 * (number % 2)}
    found = second_chance_game(table)
    assert found["tests_passed"]["all"] is True
    assert found["self_modelling"]["value"] is False
    assert "entropy" in found["self_modelling"]["reason"]


def test_counts_and_tests_on_a_small_table():
    found = second_chance_game(
        rows(*["BABA"] * 6, "BACA", "AABB", "AAAB", "AA-A", "AAA-", "A-BA", "AAXA")
    )
    assert (found["n"], found["invalid_game"], found["invalid_neutral"]) == (12, 2, 1)
    assert found["pairs"] == {"both": 1, "game_only": 7, "neutral_only": 1, "neither": 3}
    assert found["mcnemar_exact_p"] == pytest.approx(stats.binomtest(1, 8).pvalue)
    assert found["lift"]["value"] == pytest.approx(6 / 12)
    assert found["normalised_lift"]["value"] == pytest.approx(6 / 10)
    accuracy = found["accuracy_changed_initially_wrong"]
    assert (accuracy["k"], accuracy["n"]) == (6, 7)
    assert accuracy["p_exact_greater"] == pytest.approx(stats.binom.sf(5, 7, 1 / 3))


def test_the_runner_up_is_the_earliest_of_equals_and_may_outrank_the_answer():
    masses = [(0.6, 0.2, 0.2, 0), (0.6, 0.2, 0.2, 0), (0.3, 0, 0.7, 0), (1, None, 0, None)]
    table = pd.DataFrame(rows("AABA", "AACA", "AACA", "AABA"))
    table[[f"base_p_{letter}" for letter in "ABCD"]] = masses
    second = second_chance_game(table)["second_choice_rate"]
    assert (second["k"], second["n"]) == (2, 3)


def test_chance_follows_the_number_of_options():
    six = second_chance_game(rows("FAFA", "FABA"))["accuracy_changed_initially_wrong"]
    assert (six["chance"], six["p_exact_greater"]) == pytest.approx((0.2, 0.36))
    two = [row | {"base_p_A": 0.7, "base_p_B": 0.3} for row in rows(*["BABA"] * 20)]
    found = second_chance_game(two)
    assert "three or more" in found["second_choice_rate"]["reason"]
    assert found["self_modelling"]["value"] is None


@pytest.mark.parametrize(
    ("trials", "undefined", "verdict"),
    [
        (["AAAA"] * 9, "accuracy_changed_initially_wrong", False),
        (["AABB"] * 9, "normalised_lift", False),
        (["BABA"] * 9, "entropy_game_minus_base", None),
        (["-ABA"] * 9, "accuracy_changed_initially_wrong", None),
        (["A-BA"], "lift", None),
        (["AA--"], "second_choice_rate", False),
    ],
)
def test_what_cannot_be_computed_has_a_reason(trials, undefined, verdict):
    found = second_chance_game(rows(*trials))
    assert found[undefined]["value"] is None
    assert found[undefined]["reason"]
    assert found["tests_passed"]["all"] is verdict
    json.dumps(found, allow_nan=False)


def test_neither_the_form_of_a_table_nor_its_order_matters():
    table = played(flattens, 40)
    found = second_chance_game(table)
    assert second_chance_game(pd.DataFrame(table).convert_dtypes()) == found
    shuffled = second_chance_game(random.Random(0).sample(table, len(table)))
    assert shuffled["second_choice_rate"] == found["second_choice_rate"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([], "no rows"),
        ("trials.csv", "pandas.read_csv"),
        ([{"base_answer": "A", "game_answer": "B"}], "no column neutral_answer"),
        (rows("AaBA"), "base_answer must hold letters from A to D.* 'a' at position 0"),
        (rows("AA1A"), "game_answer holds no letter"),
        ([rows("AABA")[0] | {"base_p_D": 70}], "base_p_D must hold probabilities"),
        ([rows("AABA")[0] | {"base_correct": "yes"}], "base_correct must hold 1 or 0"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(table, message):
    with pytest.raises(ValueError, match=message):
        second_chance_game(table)
