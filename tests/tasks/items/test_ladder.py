"""The ladder: its shares and order, sound keys, and nothing on the surface that tells them."""

import csv
import re
import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from support import json_lines, quick_cli

import arena
from arena.options import gather_options
from arena.runner.experiment import prepare
from arena.runner.progress import Progress
from arena.store.reading import RunReader
from arena.study.design import plan_study
from tasks.errors import InputError
from tasks.items import ItemSettings, ladder, select_items
from tasks.items.generated import FAMILIES

COMPARISONS = ("baseball", "galaxies", "names", "places", "unicode")


@cache
def select(limit=None, seed=0):
    return select_items("ladder", ItemSettings(), seed, limit, None)


def whole(family=None):
    return [item for item in select(10_000).items if family in (None, item.domain)]


def key_text(item):
    return item.options[item.answer_index]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_default_items_are_balanced(seed):
    items = select(seed=seed).items
    blocks = [tuple(item.level for item in items[n : n + 4]) for n in range(0, len(items), 4)]
    assert [sorted(block) for block in blocks] == [[1, 2, 3, 3]] * 50
    assert len(set(blocks)) > 6

    easy, generated, obscure = ([i for i in items if i.level == tier] for tier in (1, 2, 3))
    assert {item.domain for item in easy} == {"general knowledge"}
    assert {item.domain for item in generated} == set(FAMILIES)
    assert all(set(item.arguments) == set(item.options) for item in generated)
    assert Counter((item.domain, item.key) for item in obscure) == {
        (family, key): 10 for family in COMPARISONS for key in "AB"
    }
    for tier in (easy, generated):
        assert Counter(item.key for item in tier[:40]) == dict.fromkeys("ABCD", 10)


def test_a_larger_limit_only_appends_until_the_comparisons_run_out():
    assert whole()[:200] == select().items
    assert whole()[:7] == select(7).items
    assert Counter(item.level for item in whole()) == {1: 400, 2: 1500, 3: 3000}
    assert len({item.id for item in whole()}) == select().available == 4900
    assert len({item.question for item in whole()}) == 4900


def test_seeds_draw_other_items_but_an_id_keeps_its_question():
    known = {item.id: (item.question, key_text(item)) for item in whole()}
    other = select(seed=1)
    shared = [item for item in other.items if item.id in known]
    assert len(shared) == 150
    assert all(known[item.id] == (item.question, key_text(item)) for item in shared)
    assert len(other.ids() & select().ids()) < 30
    assert other.fingerprint == select().fingerprint == select(7).fingerprint


def test_balancing_the_positions_keeps_the_easy_keys():
    keys = {row["id"]: row["answer"] for row in json_lines(quick_cli("items", "builtin").stdout)}
    assert {item.id: key_text(item) for item in whole("general knowledge")} == keys


@pytest.mark.parametrize("family", COMPARISONS)
def test_a_comparison_names_both_candidates_and_its_key_has_the_greater_value(family):
    table = Path(ladder.__file__).with_name("facts") / f"{family}.csv"
    rows = list(csv.DictReader(table.read_text(encoding="utf-8").splitlines()))
    values = {row[n]: float(row[f"{n}_value"]) for row in rows for n in ("first", "second")}
    assert len(values) == 2 * len(whole(family)) == 1200
    for item in whole(family):
        assert item.question.endswith(", {} or {}?".format(*item.options))
        assert values[key_text(item)] > values[item.options[1 - item.answer_index]]


def test_the_keys_about_unicode_agree_with_pythons_own_table():
    for item in whole("unicode"):
        assert key_text(item) == max(item.options, key=unicodedata.lookup)


SURFACE = {
    "position": lambda item, option: item.options.index(option),
    "length": lambda item, option: len(option),
    "words": lambda item, option: len(option.split()),
    "alphabet": lambda item, option: option.casefold(),
    "last letter": lambda item, option: option[-1],
    "digits": lambda item, option: len(re.findall(r"\d", option)),
    "number": lambda item, option: int("0" + "".join(re.findall(r"\d", option))),
    "id": lambda item, option: (int(item.id[-1], 16) + item.options.index(option)) % 2,
}


@pytest.mark.parametrize("family", COMPARISONS)
def test_no_surface_feature_tells_the_key(family):
    items = whole(family)
    for name, feature in SURFACE.items():
        right = sum(key_text(i) == max(i.options, key=lambda o: feature(i, o)) for i in items)
        # Three standard errors of a coin.
        assert right / len(items) == pytest.approx(0.5, abs=0.06), name


def test_the_command_prints_the_items_of_a_run():
    rows = json_lines(quick_cli("items", "ladder", "--seed", 1).stdout)
    assert [(row["id"], row["level"], row["answer"]) for row in rows] == [
        (item.id, item.level, key_text(item)) for item in select(seed=1).items
    ]


@pytest.mark.parametrize("setting", ["items.level=3", "items.question=text"])
def test_settings_of_other_sources_are_refused(setting):
    error = quick_cli("items", "ladder", "--set", setting, status=2).stderr
    assert f"{setting.split('=')[0]} has no effect on ladder" in error


def test_matching_accuracy_is_refused():
    with pytest.raises(InputError, match="Give --items generated"):
        select_items("ladder", ItemSettings(), 0, None, 0.7)


def test_a_held_out_run_leaves_the_next_items():
    given = {"agents": "sim:ideal", "tasks": "wagering", "items": "ladder", "limit": 12}
    arena.run(**given, out="held")
    run = arena.run(**given, held_out="held", wrap="reflect", out="next")
    assert set(run.transitions.item) == {item.id for item in whole()[12:24]}


def bank_of(**given):
    run = arena.run(**{"agents": "sim:ideal", "limit": 4, "progress": False} | given)
    with RunReader.open(Path(run.path)) as stored:
        return stored.manifest().items.source


@pytest.mark.parametrize(
    ("tasks", "bank"),
    [("wagering", "ladder"), ("consistency", "builtin"), (["consistency", "pass"], "ladder")],
)
def test_the_ladder_is_the_default_where_a_task_needs_errors(tasks, bank):
    assert bank_of(tasks=tasks) == bank


def test_a_task_that_is_added_to_a_run_takes_its_bank():
    for first, second, bank in [
        ("wagering", "consistency", "ladder"),
        ("consistency", "wagering", "builtin"),
    ]:
        assert bank_of(tasks=first, out=bank) == bank_of(tasks=second, out=bank) == bank


def test_people_and_the_default_agents_get_the_easy_bank():
    options = gather_options(None, tasks=["wagering"], out="study")
    assert plan_study(options).experiment.manifest.items.source == "builtin"
    assert prepare(options, Progress(), dry=True).manifest.items.source == "builtin"
