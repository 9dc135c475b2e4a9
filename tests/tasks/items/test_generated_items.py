"""Generated items: seeded, distinct, small enough, and not given away by their options."""

import math
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from functools import cache

import pytest
from item_files import generate
from support import json_lines, quick_cli

from tasks.errors import InputError
from tasks.items import ItemSettings, load_items
from tasks.items.generated import FAMILIES
from tasks.items.generated.family import LEVELS

# A fair policy strays this many standard errors about once in 150,000 checks.
STANDARD_ERRORS = 4.5


def sample(family, choices=4):
    """Every level, with fewer of the costly ones."""
    return generate(family, 960, "1-8", choices) + generate(family, 24, "9-12", choices)


@cache
def value_of(option):
    """The number that an option stands for, if any. A date counts in days."""
    if number := re.fullmatch(r"(-?\d[\d,]*(?:[./]\d+)?)(?: ?[a-z%°]+)?", option):
        return Fraction(number[1].replace(",", ""))
    if option[0].isdigit():
        with suppress(ValueError):
            return datetime.strptime(option, "%d %B %Y").toordinal()
    return None


def likenesses(options):
    """How much each option shares with all of them, by pairs of adjacent characters."""
    pairs = [{text[n : n + 2] for n in range(len(text))} for text in options]
    return [math.fsum(len(a & b) / len(a | b) for b in pairs) for a in pairs]


@cache
def preferences(options):
    """For each policy that sees only the options: a cost for each. It picks the lowest."""
    places = range(len(options))
    costs = {
        "longest": [-len(option) for option in options],
        "shortest": [len(option) for option in options],
        "alphabetical first": [option.casefold() for option in options],
        "most like the others": [-likeness for likeness in likenesses(options)],
        **{f"position {fixed + 1}": [place != fixed for place in places] for fixed in places},
    }
    values = [value_of(option) for option in options]
    if None not in values:
        total = sum(values)
        costs["most central"] = [abs(value * len(values) - total) for value in values]
        for rank, ranked in enumerate(sorted(values), 1):
            costs[f"numeric rank {rank}"] = [value != ranked for value in values]
    return costs


def credits_by_policy(items):
    """Each policy's chance of being right on each item it applies to, with ties split evenly."""
    credits = defaultdict(list)
    for item in items:
        for policy, costs in preferences(item.options).items():
            lowest = min(costs)
            credits[policy].append((costs[item.answer_index] == lowest) / costs.count(lowest))
    return credits


def policies_off_chance(items):
    (choices,) = {len(item.options) for item in items}
    chance = 1 / choices
    return {
        policy: sum(credits) / len(credits)
        for policy, credits in credits_by_policy(items).items()
        if abs(sum(credits) / len(credits) - chance)
        > STANDARD_ERRORS * math.sqrt(chance * (1 - chance) / len(credits))
    }


@pytest.mark.parametrize("choices", [4, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_options_alone_leave_a_policy_at_chance(family, choices):
    assert policies_off_chance(sample(family, choices)) == {}


def test_the_options_alone_leave_a_policy_at_chance_on_the_built_in_bank():
    items = load_items("builtin", ItemSettings(), 0, None).items
    assert "most central" in credits_by_policy(items)
    assert policies_off_chance(items) == {}


@pytest.mark.parametrize(
    ("family", "policy"),
    [
        ("tracking", "longest"),
        ("tracking", "shortest"),
        ("ordering", "alphabetical first"),
        ("logic", "position 3"),
        ("calendar", "most like the others"),
        ("calendar", "numeric rank 2"),
        ("probability", "numeric rank 4"),
        ("arithmetic", "most central"),
    ],
)
def test_the_check_notices_a_key_that_favours_a_policy_one_time_in_four(family, policy):
    items = list(sample(family))
    for number in range(0, len(items), 4):
        costs = preferences(items[number].options)[policy]
        items[number] = replace(items[number], answer_index=costs.index(min(costs)))
    assert policy in policies_off_chance(items)


def test_the_eight_families_are_there():
    named = "arithmetic calendar logic ordering paths probability programs tracking"
    assert set(FAMILIES) >= set(named.split())


@pytest.mark.parametrize("family", FAMILIES)
def test_another_seed_gives_other_items(family):
    ours, theirs = ({item.question for item in generate(family, 40, seed=seed)} for seed in (0, 1))
    assert not ours & theirs


@pytest.mark.parametrize("family", FAMILIES)
def test_a_larger_limit_only_appends(family):
    assert generate(family, 40) == sample(family)[:40]


@pytest.mark.parametrize("family", FAMILIES)
def test_questions_are_distinct_and_small_enough(family):
    items = sample(family)
    assert len({item.question for item in items}) == len(items)
    assert {item.level for item in items} == set(LEVELS)
    for item in items:
        assert len(item.question) < (2_500 if item.level <= 8 else 20_000), item.id


@pytest.mark.parametrize("family", FAMILIES)
def test_options_are_short_distinct_values_that_no_label_resembles(family):
    for item in sample(family):
        values = {option if (n := value_of(option)) is None else n for option in item.options}
        assert len(values) == 4, item.id
        for option in item.options:
            assert len(option) <= 40
            assert not re.search(r"\b[A-Z]\b|^[a-z]$| and ", option), item.id


@pytest.mark.parametrize("family", FAMILIES)
def test_the_two_option_form_keeps_the_question_its_key_and_one_distractor(family):
    for two, four in zip(sample(family, 2), sample(family, 4), strict=True):
        assert two.question == four.question
        assert two.options[two.answer_index] == four.options[four.answer_index]
        assert len(set(two.options) & set(four.options)) == len(two.options) == 2


def test_the_command_takes_families_a_level_and_a_number_of_options():
    settings = ("--set", "items.level=5", "--set", "items.choices=2")
    records = json_lines(quick_cli("items", "generated:paths,logic", *settings).stdout)
    assert Counter(record["domain"] for record in records) == {"paths": 100, "logic": 100}
    assert {(record["level"], len(record["options"])) for record in records} == {(5, 2)}


def test_a_misspelt_family_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'logic'"):
        generate("logik", 1)


@pytest.mark.parametrize("level", ["0", "13", "6-3", "2.5", "hard"])
def test_a_bad_level_is_refused_with_the_range(level):
    with pytest.raises(ValueError, match="from 1 to 12"):
        ItemSettings(level=level)


def test_the_command_explains_a_bad_level_and_prints_no_items():
    result = quick_cli("items", "generated", "--set", "items.level=13", status=2)
    assert "from 1 to 12" in " ".join(result.stderr.split())
    assert not result.stdout
