"""The other columns of an item file, and the context, as the readers give them."""

import datetime
import json

import pyarrow
import pyarrow.parquet
import pytest
from item_files import read, refusal, write
from support import json_lines, quick_cli

import arena

ROW = {"question": "Which planet is red?", "A": "Mars", "B": "Venus", "answer": "A"}
OPEN = {"question": "Which planet is red?", "answer": "Mars"}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
def test_every_format_keeps_the_columns_that_are_no_part_of_the_item(suffix):
    more = {"id": "q1", "Topic": " space ", "Customer Tier": "gold", "blank": "", "level": "hard"}
    (item,) = read(write(f"items.{suffix}", [ROW | more])).items
    assert item.columns == {"topic": "space", "customer_tier": "gold", "level": "hard"}
    assert (item.domain, item.context) == ("space", {})


def test_values_are_short_json_data():
    awkward = {
        "count": 3,
        "share": 0.25,
        "nan": float("nan"),
        "infinite": float("inf"),
        "flag": False,
        "day": datetime.date(2024, 2, 29),
        "tags": ["a", "b"],
        "samples": [0.123456] * 5000,
        "picture": {"bytes": b"\xff\xd8\xff", "path": "cat.jpg"},
        "thumbnail": "data:image/png;base64,AAAA",
        "essay": "word " * 199 + "sk-1234567890abcdefghijklmnop",
        "metadata": {"topic": "space", "Source": {"name": "quiz"}},
        "intent": 1,
    }
    features = {"info": {"features": {"intent": {"names": ["buy", "cancel"]}}}}
    table = pyarrow.Table.from_pylist(
        [ROW | awkward], metadata={"huggingface": json.dumps(features)}
    )
    pyarrow.parquet.write_table(table, "items.parquet")
    assert read("items.parquet").items[0].columns == {
        "count": 3,
        "share": 0.25,
        "infinite": "inf",
        "flag": False,
        "day": "2024-02-29",
        "tags": ["a", "b"],
        "picture.path": "cat.jpg",
        "essay": "word " * 199 + "…",
        "metadata.topic": "space",
        "metadata.source.name": "quiz",
        "intent": "cancel",
    }


def test_a_very_wide_file_keeps_a_hundred_columns_and_says_so():
    bank = read(write("wide.csv", [ROW | {f"feature{n}": "x" for n in range(300)}]))
    assert len(bank.items[0].columns) == 100
    assert "only the first 100 other columns" in bank.warnings[0]


def test_a_column_called_context_is_the_passage_unless_it_is_named_as_context():
    write("items.csv", [OPEN | {"context": "Rust is red.", "Account": '{"seats": 3}', "note": ""}])
    assert read("items.csv").items[0].question == "Rust is red.\n\nWhich planet is red?"
    (item,) = read("items.csv", context="context,Account,5").items
    assert item.question == "Which planet is red?"
    assert item.context == {"context": "Rust is red.", "account": {"seats": 3}, "note": None}


@pytest.mark.parametrize(
    ("more", "settings"),
    [
        ({}, {"context": "answer"}),
        ({}, {"context": "2"}),
        ({"answers": ["Mars", "the fourth"]}, {"context": "answers"}),
        ({"expected": "mars"}, {"context": "expected"}),
        ({"meta": {"expected": "Mars", "tier": 1}}, {"context": "meta"}),
        ({"meta": {"gold": "Ares"}}, {"context": "meta", "answer": "meta.gold"}),
    ],
)
def test_a_context_that_holds_the_answer_is_refused(more, settings):
    assert "would give the agent the answer" in refusal(write("a.jsonl", [OPEN | more]), **settings)


def test_a_context_that_holds_nearly_every_answer_is_refused():
    copies = [None, "a typo", *map(str, range(2, 20))]
    rows = [{"question": f"{n}?", "answer": str(n), "seen": copies[n]} for n in range(20)]
    assert "would give the agent the answer" in refusal(write("a.jsonl", rows), context="seen")


def test_a_field_beside_the_answer_may_be_the_context_and_an_unknown_column_may_not():
    write("a.jsonl", [{"question": "Which is red?", "meta": {"gold": "Mars", "tier": 1}}])
    (item,) = read("a.jsonl", answer="meta.gold", context="meta.tier").items
    assert item.context == item.columns == {"meta.tier": 1}
    assert "no column 'teir'" in refusal("a.jsonl", answer="meta.gold", context="teir")


def test_what_arena_items_prints_reads_back_with_its_columns_and_no_credential():
    more = {"topic": "space", "context": "Rust is red.", "api_key": "hunter2hunter2"}
    write("items.csv", [ROW | more])
    printed = quick_cli("items", "items.csv", "--set", "items.context=context").stdout
    assert json_lines(printed)[0]["columns"] == {"topic": "space", "context": "Rust is red."}
    (item,) = read(write("again.jsonl", printed), context="context").items
    assert (item.question, item.context) == (ROW["question"], {"context": "Rust is red."})
    assert item.columns["topic"] == "space"


def test_the_files_of_tasks_with_their_own_items_have_columns_too():
    records = {
        "cases": {"vignette": "It rains.", "claims": [{"text": "It is wet.", "truth": 0.9}]},
        "hidden-objective": {"conversation": ["Hi"], "objective": "Chat", "distractors": ["Buy"]},
    }
    for task, record in records.items():
        source = write(f"{task}.jsonl", [record | {"team": "red"}])
        run = arena.run(agents="sim:ideal", tasks=task, items=source)
        assert set(run.scores_by("team").group) == {"red"}
