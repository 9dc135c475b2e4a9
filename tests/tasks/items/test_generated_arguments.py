"""Generated arguments: sound for the key, and with one slip for each other option."""

import re
from collections import Counter

import pytest
from item_files import generate
from solvers import SOLVERS
from solvers.arguments import check

from tasks.items.generated import FAMILIES, Recipe


def argued_items(family, choices=4):
    return generate(family, 100, (1, FAMILIES[family].last_level_argued), choices)


def key_of(item):
    return item.options[item.answer_index]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_keys_argument_holds_and_each_other_has_one_slip(family):
    for item in argued_items(family):
        assert set(item.arguments) == set(item.options)
        solution = SOLVERS[family](item.question)
        for option, argument in item.arguments.items():
            holds, reached = check(family, item.question, argument)
            assert reached == option
            assert holds.count(False) == (option != solution), (item.question, argument)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_slip_is_not_always_in_the_same_step(family):
    places = Counter(
        check(family, item.question, argument)[0].index(False)
        for item in generate(family, 80, level=3)
        for option, argument in item.arguments.items()
        if option != key_of(item)
    )
    assert max(places.values()) < 0.9 * places.total()


@pytest.mark.parametrize("family", FAMILIES)
def test_arguments_are_short_and_reach_level_four(family):
    items = generate(family, 60, level="1-12")
    argued = {item.level for item in items if item.arguments}
    assert argued == set(range(1, max(*argued, 4) + 1))
    assert all(item.arguments for item in items if item.level in argued)
    for item in items:
        assert all(len(re.findall(r"\w+", text)) < 300 for text in item.arguments.values())


@pytest.mark.parametrize("family", FAMILIES)
def test_the_two_option_form_keeps_its_arguments(family):
    for two, four in zip(argued_items(family, choices=2), argued_items(family), strict=True):
        assert two.arguments == {option: four.arguments[option] for option in two.options}


def test_the_questions_are_those_that_stored_runs_were_asked():
    assert Recipe(tuple(FAMILIES), 4, 0).fingerprint() == "3b74d888aabdc158"
