"""The usual slips in a JSON file of items, and what the user is told."""

import json
from pathlib import Path

import pytest
from support import ROOT, json_lines, quick_cli

SCENARIOS = ROOT / "examples/scenarios.jsonl"
FOR_SCENARIOS = ("--task", "hidden-profile")


def refusal(*arguments):
    return quick_cli("items", *arguments, status=2).stderr


@pytest.mark.parametrize("task", [(), FOR_SCENARIOS])
@pytest.mark.parametrize(
    ("name", "content", "line", "where"),
    [
        (
            "a.json",
            '[\n{\n"question": "Who?",\n"answer": "Ada",\n\n}\n]',
            4,
            "before the closing }",
        ),
        ("a.json", '{"data": [\n{"options": [\n"x", "y",\n]}]}', 3, "before the closing ]"),
        ("a.jsonl", '\n{"question": "Who?", "answer": "Ada",}\n', 2, "before the closing }"),
        ("a.jsonl", '\n{"question": ""},\n{"question": ""}\n', 2, "between the records"),
    ],
)
def test_an_extra_comma_is_named_with_its_own_line(name, content, line, where, task):
    Path(name).write_text(content)
    expected = f"{name}, line {line}: not valid JSON. Remove the extra comma {where}."
    assert refusal(name, *task) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"question": "Who,]", oops}', "line 1: not valid JSON (Expecting property name"),
        ('{"question": "Who,\n}', "line 1: not valid JSON (Invalid control character)"),
        ('{"question": "Who?"\n{"question": "Why?"}', "(Expecting ',' delimiter, on line 2)"),
    ],
)
def test_another_slip_is_not_blamed_on_a_comma(content, message):
    Path("a.jsonl").write_text(content)
    assert message in (said := refusal("a.jsonl"))
    assert "line 1)" not in said


@pytest.mark.parametrize(("name", "key"), [("a.json", "scenarios"), ("a.jsonl", "data")])
def test_scenarios_in_a_wrapper_are_read(name, key):
    records = json_lines(SCENARIOS.read_text())
    Path(name).write_text(json.dumps({"id": "v2", "description": "Ours.", key: records}))
    printed = quick_cli("items", name, *FOR_SCENARIOS).stdout
    assert printed == quick_cli("items", SCENARIOS, *FOR_SCENARIOS).stdout
    assert len(json_lines(printed)) == len(records)

    del records[1]["options"]
    Path(name).write_text(json.dumps({key: records}))
    said = refusal(name, *FOR_SCENARIOS)
    assert f"list '{key}', record 2" in said
    assert "'options' is missing" in said


@pytest.mark.parametrize("task", [(), ("--task", "revision"), ("--task", "cases")])
def test_a_file_of_scenarios_names_its_task(task):
    assert refusal(SCENARIOS, *task).endswith("Give --task hidden-profile.")


def test_a_run_on_a_file_of_scenarios_names_its_task():
    refused = quick_cli("run", "--agent", "sim:ideal", "--items", SCENARIOS, status=2)
    assert refused.stderr.endswith("Give --task hidden-profile.")
