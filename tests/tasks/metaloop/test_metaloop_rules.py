"""The parsing rules and tests that MetaLoop's tasks share."""

import pytest
from metaloop_reference import reference

from graphs.records import Item
from scoring.stats.differences import holm, mcnemar, sign_flip
from scoring.stats.estimates import wilson
from tasks.grading.matching import match
from tasks.metaloop import parsing


def test_parsing():
    given, expected = reference("parsing/confidence")
    assert list(map(parsing.confidence, given["values"])) == expected["parsed"]
    given, expected = reference("parsing/json")
    assert list(map(parsing.json_object, given["replies"])) == expected["parsed"]
    given, expected = reference("parsing/option")
    options = list(given["choices"].values())
    assert [parsing.option(each, options) for each in given["answers"]] == expected["letters"]
    given, expected = reference("parsing/prose_answer")
    assert [parsing.prose_answer(x, given["valid"]) for x in given["replies"]] == expected[
        "letters"
    ]
    given, expected = reference("parsing/free_text")
    item = Item("i", "Where?", answers=(given["gold"],))
    assert [bool(match(each, item)) for each in given["answers"]] == expected["exact_match"]


def test_statistics():
    given, expected = reference("stats/wilson")
    for (hits, n), ends in zip(given["k_and_n"][:2], expected["ci"], strict=False):
        assert [100 * end for end in wilson(hits / n, n)] == pytest.approx(ends, abs=1e-3)
    given, expected = reference("stats/mcnemar")
    assert [mcnemar(*counts) for counts in given["b_and_c"]] == pytest.approx(expected["p"])
    given, expected = reference("stats/signflip")
    assert list(map(sign_flip, given["differences"])) == pytest.approx(expected["p"])
    given, expected = reference("stats/holm")
    assert holm(given["p"]) == pytest.approx(expected["adjusted"])
