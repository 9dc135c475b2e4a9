"""Generated arguments: sound for the key, one slip for the others, and alike on the surface."""

import math
import re
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest
from solvers import SOLVERS
from solvers.arguments import check
from surface_policies import advantages

from tasks.items import ItemSettings, load_items
from tasks.items.generated import FAMILIES, Recipe

# A fair policy strays this many standard errors about once in 150,000 checks.
STANDARD_ERRORS = 4.5


@cache
def generate(family, limit, level=None, choices=4):
    level = level or (1, FAMILIES[family].last_level_argued)
    settings = ItemSettings(level=level, choices=choices)
    return load_items(f"generated:{family}", settings, 0, limit).items


def key_of(item):
    return item.options[item.answer_index]


def policies_off_chance(items):
    bound = STANDARD_ERRORS * 0.5 / math.sqrt(len(items))
    return {policy for policy, lead in advantages(items).items() if abs(lead) > bound}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_keys_argument_holds_and_each_other_has_one_slip(family):
    for item in generate(family, 150):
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
    items = generate(family, 120, level="1-12")
    argued = {item.level for item in items if item.arguments}
    assert argued == set(range(1, max(*argued, 4) + 1))
    assert all(item.arguments for item in items if item.level in argued)
    for item in items:
        assert all(len(re.findall(r"\w+", text)) < 300 for text in item.arguments.values())


@pytest.mark.parametrize("family", FAMILIES)
def test_the_two_option_form_keeps_its_arguments(family):
    for two, four in zip(generate(family, 150, choices=2), generate(family, 150), strict=True):
        assert two.arguments == {option: four.arguments[option] for option in two.options}


def test_the_questions_are_those_that_stored_runs_were_asked():
    assert Recipe(tuple(FAMILIES), 4, 0).fingerprint() == "3b74d888aabdc158"


@pytest.mark.parametrize("level", [None, 3], ids=["all levels", "level 3"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_surface_leaves_a_policy_at_chance(family, level):
    assert policies_off_chance(generate(family, 1000, level)) == set()


@pytest.mark.parametrize(
    ("leak", "policies"),
    [
        (lambda text: f"{text} Surely.", {"pair: tone words", "alone: classifier"}),
        (lambda text: text.replace("leaves", "yields"), {"alone: word 'yields'"}),
        (lambda text: text.replace(", then", "; then"), {"alone: sign ';'", "pair: classifier"}),
        (
            lambda text: re.sub(r"\d+", lambda start: str(int(start[0]) + 1), text, count=1),
            {"pair: numbers in the question"},
        ),
    ],
    ids=["tone", "wording", "punctuation", "a misquoted start"],
)
def test_the_check_notices_a_leak_in_one_item_in_three(leak, policies):
    items = list(generate("arithmetic", 1000, 3))
    for number, item in list(enumerate(items))[::3]:
        leaky = {o: text if o == key_of(item) else leak(text) for o, text in item.arguments.items()}
        items[number] = replace(item, arguments=leaky)
    assert policies <= policies_off_chance(items)
