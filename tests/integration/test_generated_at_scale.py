"""Checks of generated items that need thousands of each family, or a second process."""

import math
import re
from collections import Counter
from dataclasses import replace

import pytest
from item_files import generate
from support import cli, json_lines
from surface_policies import advantages

from tasks.items.generated import FAMILIES
from tasks.items.generated.family import LEVELS

# A fair policy strays this many standard errors about once in 150,000 checks.
STANDARD_ERRORS = 4.5


def policies_off_chance(items):
    bound = STANDARD_ERRORS * 0.5 / math.sqrt(len(items))
    return {policy for policy, lead in advantages(items).items() if abs(lead) > bound}


@pytest.mark.parametrize("level", [None, 3], ids=["all levels", "level 3"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_surface_leaves_a_policy_at_chance(family, level):
    level = level or (1, FAMILIES[family].last_level_argued)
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
        key = item.options[item.answer_index]
        leaky = {o: text if o == key else leak(text) for o, text in item.arguments.items()}
        items[number] = replace(item, arguments=leaky)
    assert policies <= policies_off_chance(items)


@pytest.mark.parametrize("family", FAMILIES)
def test_even_the_first_level_has_thousands_of_questions(family):
    assert len({item.question for item in generate(family, 3000, level="1")}) == 3000


def test_a_seed_gives_the_same_items_in_every_process():
    command = ("items", "generated", "--limit", 192, "--seed", 5, "--set", "items.level=1-12")
    first, second = (cli(*command, env={"PYTHONHASHSEED": salt}).stdout for salt in "12")
    assert first == second
    records = json_lines(first)
    assert Counter(record["domain"] for record in records) == dict.fromkeys(FAMILIES, 24)
    assert Counter(record["level"] for record in records) == dict.fromkeys(LEVELS, 16)
