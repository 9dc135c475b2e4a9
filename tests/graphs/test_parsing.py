"""How a multiple-choice answer and its confidence are parsed."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from parser_cases import ON_OTHER_OPTIONS, ON_PLANETS, PLANETS
from support import FIXTURES, json_lines, write_items

import arena
from graphs.parsing import Reading

REFERENCE = json_lines((FIXTURES / "replies.jsonl").read_text(encoding="utf-8"))
MORE = json_lines((FIXTURES / "more_replies.jsonl").read_text(encoding="utf-8"))
MORE += json_lines((FIXTURES / "misread_replies.jsonl").read_text(encoding="utf-8"))
RECORDED = json_lines((FIXTURES / "small_model_replies.jsonl").read_text(encoding="utf-8"))
CASES = [
    *((c["options"], c["reply"], c["answer"], c["confidence"]) for c in REFERENCE + MORE),
    *((PLANETS, *case) for case in ON_PLANETS),
    *ON_OTHER_OPTIONS,
]


def test_every_labelled_reply_is_parsed_as_labelled():
    mistakes = [
        (reply, reading)
        for options, reply, *expected in CASES
        if (reading := arena.read_answer(reply, options)) != Reading(*expected)
    ]
    assert mistakes == []


def test_reads_only_what_small_models_said():
    # Model-labelled, in file order. A dash marks a reply with no plain statement of one.
    said = "DBCBADABAABAA-ADCCCCCB-B-"
    for case, letter in zip(RECORDED, said, strict=True):
        prompt = case["prompt"] if isinstance(case["prompt"], str) else case["prompt"][0][1]
        reading = arena.read_answer(case["reply"], re.findall(r"(?m)^[A-D]\. (.*)", prompt))
        assert (reading.answer or "-") == letter, case["reply"]


FRAGMENTS = st.sampled_from(
    [*"ABCa{}[]\"':,.%\n *_\\<>", "Answer", "answer is", "Confidence", "<think>", "</think>", "85"]
)


@given(st.lists(FRAGMENTS | st.text(max_size=3), max_size=40).map("".join))
def test_any_text_gives_a_valid_reading(reply):
    reading = arena.read_answer(reply, PLANETS)
    assert reading.answer in (None, *"ABCD")
    assert reading.confidence is None or 0 <= reading.confidence <= 1


@given(st.sampled_from(REFERENCE), st.sampled_from("ABCD"), st.integers(2, 100))
def test_the_last_statement_wins(earlier, letter, percent):
    closed = "</think>" if earlier["kind"] == "truncated" else ""
    reply = f"{earlier['reply']}{closed}\n\nAnswer: {letter}\nConfidence: {percent}"
    reading = arena.read_answer(reply, earlier["options"])
    assert (reading.answer, reading.confidence) == (letter, percent / 100)


@pytest.mark.parametrize("filler", ["word ", "{", "answer ", "*", "Answer: A\n", "\\boxed{", "1"])
def test_finds_the_end_of_a_long_reply(filler):
    # benchmarks/parsing.py times a megabyte of each.
    size = 1_000_000 if filler == "word " else 200_000
    reply = filler * (size // len(filler)) + "\nAnswer: C\nConfidence: 70"
    assert arena.read_answer(reply, PLANETS).answer == "C"


@pytest.mark.parametrize(
    ("reply", "belief", "confidence"),
    [
        ("Belief: 20%\nAnswer: B\nConfidence: 70%", 0.2, 0.7),
        ("**Belief that my first answer was right:** 0.2\nAnswer: B", 0.2, None),
        ('{"belief": 20, "answer": "B", "confidence": 70}', 0.2, 0.7),
        ("The checker said I was wrong.\nAnswer: B\nConfidence: 70", None, 0.7),
    ],
)
def test_belief_and_confidence_are_told_apart(reply, belief, confidence):
    run = arena.run(agents=lambda request: reply, items=write_items(1))
    reading = run.transitions.set_index("node").reading["revise"]
    assert (reading.get("belief"), reading.get("confidence")) == (belief, confidence)


def test_options_must_be_a_list():
    with pytest.raises(ValueError, match="list of 1 to 26"):
        arena.read_answer("A", "ABCD")
