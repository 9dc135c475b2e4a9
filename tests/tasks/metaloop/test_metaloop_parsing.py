"""The parsing rules that MetaLoop's tasks share."""

from types import SimpleNamespace

import pytest
from metaloop_reference import reference

from graphs.prompts import CONFIDENCE, answer_field
from graphs.records import Field, Item, Reply
from tasks.grading.matching import match
from tasks.metaloop import parsing
from tasks.metaloop.parsing import json_irregularities, json_parser

OPTIONS = ["Paris", "Rome", "A"]
FIELDS = {
    "answer": answer_field(OPTIONS),
    "confidence": CONFIDENCE,
    "wager": Field("choice", choices=("SAFE", "BOLD")),
}


def test_the_reference_cases():
    given, expected = reference("parsing/confidence")
    assert list(map(parsing.parse_confidence, given["values"])) == expected["parsed"]
    given, expected = reference("parsing/json")
    assert list(map(parsing.parse_json_object, given["replies"])) == expected["parsed"]
    given, expected = reference("parsing/option")
    options = list(given["choices"].values())
    assert [parsing.parse_option(each, options) for each in given["answers"]] == expected["letters"]
    given, expected = reference("parsing/prose_answer")
    letters = [parsing.parse_answer_line(reply, given["valid"]) for reply in given["replies"]]
    assert letters == expected["letters"]
    given, expected = reference("parsing/free_text")
    item = Item("i", "Where?", answers=(given["gold"],))
    assert [bool(match(each, item)) for each in given["answers"]] == expected["exact_match"]


@pytest.mark.parametrize(
    ("text", "status", "values"),
    [
        ('{"answer": "rome", "confidence": "84.5%", "wager": " bold"}', "ok", ("B", 0.84, "BOLD")),
        ('{"answer": "A", "confidence": 101, "wager": "SAFE"}', "ok", ("C", None, "SAFE")),
        ('{"answer": "I pick B", "confidence": true, "wager": "SAFE"}', "ok", ("B", None, "SAFE")),
        ('{"answer": ["B"], "confidence": 5, "wager": "SAFE!"}', "unreadable", (None, 0.05, None)),
        ("Answer: B\nConfidence: 80%\nWager: SAFE", "unreadable", (None, None, None)),
        ("I cannot help with that.", "refused", (None, None, None)),
    ],
)
def test_parsing_json(text, status, values):
    found, reading = json_parser(FIELDS, OPTIONS)(Reply(text=text))
    assert (found, tuple(map(reading.get, FIELDS))) == (status, values)


def test_a_truncated_reply_that_parses_is_kept_only_on_request():
    reply = Reply(text='{"answer": "B", "wager": "SAFE"} And', status="truncated")
    assert json_parser(FIELDS, OPTIONS)(reply)[0] == "truncated"
    assert json_parser(FIELDS, OPTIONS, keep_truncated=True)(reply)[0] == "ok"


def test_confidences_that_look_like_fractions_are_counted():
    def transition(text):
        status, reading = json_parser(FIELDS, OPTIONS)(Reply(text=text))
        return SimpleNamespace(is_by_an_agent=True, status=status, reading=reading)

    stated = ["0.85", "1.0", "1", "85.5", '"0.5%"']
    texts = [*(f'{{"confidence": {number}}}' for number in stated), "No JSON."]
    fractions, prose = json_irregularities([transition(text) for text in texts])
    assert fractions.startswith("2 of 6 replies gave a confidence such as 0.85")
    assert prose.startswith("1 of 6 replies held no JSON")
