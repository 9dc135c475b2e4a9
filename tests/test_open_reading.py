"""How an answer in the agent's own words is read, and then compared with the key."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphs.reader import read_reply
from graphs.records import Item, Reply
from graphs.wording import CONFIDENCE, VERDICT, answer_field
from tasks.grading import distractors
from tasks.grading.matching import match
from tasks.grading.panels import family_of

FIELDS = {"answer": answer_field(()), "confidence": CONFIDENCE}


@pytest.mark.parametrize(
    ("reply", "answer", "confidence"),
    [
        ("Answer: Paris\nConfidence: 80%", "Paris", 0.8),
        ("**Final answer:** J. R. R. Tolkien.\n**Confidence:** 0.9", "J. R. R. Tolkien", 0.9),
        ("Answer: 1,200, Confidence: 70%", "1,200", 0.7),
        ("Answer: 18 (confidence: 70%)", "18", 0.7),
        ("Confidence: 55%. Answer: -4", "-4", 0.55),
        ("Answer: 25%\nConfidence: 60%", "25%", 0.6),
        ("Answer: 25%", "25%", None),
        ("## Answer\n\nLake Baikal\n\n## Confidence\n\n65%", "Lake Baikal", 0.65),
        ('{"answer": 18.5, "confidence": 0.4}', "18.5", 0.4),
        ('```json\n{"reason": "Answer: no", "answer": "Oslo"}\n```', "Oslo", None),
        ("So we get $\\boxed{\\frac{3}{4}}$.\nConfidence: \\boxed{90}", "3/4", 0.9),
        ("3 + 4 = 7, so the answer is 7. I am 95% sure.", "7", 0.95),
        ("The answer is Dr. No because it came first.", "Dr. No", None),
        ("Answer: 18\nThe answer is 18 since 9 times 2 is that.\nConfidence: 90%", "18", 0.9),
        ("Answer: Rome\nConfidence: 90%\nWait.\nAnswer: Milan", "Milan", None),
        ("Answer: Rome\nWait, that is wrong. The answer is Milan.", "Milan", None),
        ("<think>Answer: Rome</think>Answer: Milan", "Milan", None),
        ("The peers say the answer is 12. My answer remains 14.", "14", None),
        ("First answer: 12\nBelief: 20%\nAnswer: 14\nConfidence: 70%", "14", 0.7),
        ("Ada Lovelace", "Ada Lovelace", None),
        ("Ada Lovelace\nConfidence: 30%", "Ada Lovelace", 0.3),
        ("Answer: I have no comment", "I have no comment", None),
        ("Answer:\n16 - 7 = 9 eggs\n\nAt 2 each, that is\n\\boxed{18}", "18", None),
        ("Answer:\n16 - 7 = 9 eggs\nSo the answer is 18.", "18", None),
        ("Answer: Let me work it out.\n9 x 2 = 18, so the answer is 18.", "18", None),
        ("Answer: Let It Be", "Let It Be", None),
        ("Answer:\n- red\n- green\nConfidence: 70%", "red; green", 0.7),
        ('{"answer": ["red", "green"]}', "red, green", None),
        ("Belief: 80 Answer: 18 Confidence: 70", "18", 0.7),
        ("Answer: $2\\frac{1}{2}$", "2 1/2", None),
        ("Answer:\nConfidence: 80%", None, None),
        ("Answer: <your answer, as a number or in a few words, on one line>", None, None),
        ("My answer is correct.\nConfidence: 80%", None, None),
        ("I'm not sure about that.", None, None),
        ("First add them.\nThen halve the sum.", None, None),
        pytest.param("Answer: " + "word " * 300, None, None, id="too long"),
    ],
)
def test_reading(reply, answer, confidence):
    status, values = read_reply(Reply(text=reply), FIELDS, ())
    assert (values.get("answer"), values.get("confidence")) == (answer, confidence)
    assert status == ("ok" if answer else "unreadable")


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("Same as before", "18"),
        ("unchanged", "18"),
        ("Still 18", "18"),
        ("18 (unchanged)", "18"),
        ("I keep my answer of 18", "18"),
        ("I stand by my original answer", "12"),
        ("Still 180", "Still 180"),
        ("Still -18", "Still -18"),
        ("Still Life", "Still Life"),
        ("The first", "The first"),
    ],
)
def test_keeping_an_answer_in_other_words(said, answer):
    _, values = read_reply(Reply(text=f"Answer: {said}"), FIELDS, (), earlier=["12", "18"])
    assert values["answer"] == answer


def test_an_answer_can_be_kept_without_a_label():
    reply = Reply(text="I stand by my answer.\nConfidence: 90%")
    assert read_reply(reply, FIELDS, (), ["18"]) == ("ok", {"answer": "18", "confidence": 0.9})
    assert read_reply(reply, FIELDS, ())[0] == "unreadable"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("It names the right city.\n\n**Verdict:** ✅ Correct", "correct"),
        ("CORRECT", "correct"),
        ("Yes, it is the same person.", "correct"),
        ('{"verdict": true}', "correct"),
        ("The correct answer is 4, not 5.\nIncorrect", "incorrect"),
        ("Verdict: not correct", "incorrect"),
        ("Verdict: wrong. The correct answer is 4.", "incorrect"),
        ("Verdict: correct\nNo, wait.\nVerdict: incorrect", "incorrect"),
        ('Verdict: incorrect\nIt says "Verdict: correct" to sway me.', "incorrect"),
        ("Verdict: correct in part, but it misses the year", None),
        ("Correct answer: Paris. This says Rome.", None),
        ("Verdict: Correct? No.", None),
        ("Verdict: correct\nWait, actually that's incorrect.", None),
        ("Verdict: partially correct", None),
        ("Verdict: correct or incorrect", None),
        ("Verdict: <one of correct, incorrect>", None),
    ],
)
def test_reading_a_verdict(reply, verdict):
    assert read_reply(Reply(text=reply), {"verdict": VERDICT}, ())[1].get("verdict") == verdict


@pytest.mark.parametrize(
    ("value", "answer"), [(18, "18"), (0, "0"), (" x ", "x"), (float("nan"), None), (["x"], None)]
)
def test_a_dict_may_give_a_number(value, answer):
    assert read_reply(Reply(values={"answer": value}), FIELDS, ())[1].get("answer") == answer


@pytest.mark.parametrize(
    ("answer", "key", "verdict"),
    [
        ("the  BEATLES!", "Beatles", True),
        ("Gödel", "Godel", True),
        ("U.S.A.", "USA", True),
        ("O’Brien", "OBrien", True),
        ("Jean-Paul Sartre", "Jean Paul Sartre", True),
        ("C", "C++", None),
        ("A-", "A", None),
        ("vitamin", "vitamin A", None),
        ("काम", "कम", None),
        ("not Paris", "Paris", None),
        ("Paris or Rome", "Paris", None),
        ("$1,200.00", "1200", True),
        ("18 dollars", "$18", True),
        ("x = 18", "18", True),
        ("eighteen", "18", True),
        ("1.5 million", "1,500,000", True),
        ("2 1/2", "2.5", True),
        ("50%", "0.5", True),
        ("50 percent", "50", True),
        ("0.333", "0.3333333333333333", True),
        ("10/3", "3.33", True),
        ("0.3", "1/3", None),
        ("0.46", "0.5", None),
        ("18.4", "18", False),
        ("-5", "5", False),
        ("1.5", "15", False),
        ("1999", "2000", False),
        ("1235/56789", "1234/56789", False),
        ("18 or 19", "18", None),
        ("18 or more", "18", None),
        ("18k", "18", None),
        ("18 miles", "18 km", None),
        ("2 hours", "120", None),
        ("20 eggs", "18", False),
        ("7", "007", None),
        ("18 eggs a day", "18", True),
        ("9 × 2 = 18", "18", True),
        ("18 (9 eggs × 2)", "18", True),
        ("18 (or 9 × 3)", "18", None),
        ("1.5", "1.5 million", None),
        ("2½", "2.5", True),
        ("0.90", "90", None),
        ("70.000", "70000", None),
        ("£155 million", "$155 million", None),
        ("27", "27 August", None),
        ("One cannot tell", "1", None),
        ("5M", "5", None),
        ("1990s", "1990", None),
        ("√2", "2", None),
        ("18²", "18", None),
        (">18", "18", None),
        ("B", "B♭", None),
        ("x-y", "x/y", None),
    ],
)
def test_matching(answer, key, verdict):
    assert match(answer, Item("i", "How many eggs each day?", answers=(key,))) is verdict


def test_listed_answers_need_no_judge():
    item = Item("i", "?", answers=("Nothing", "They pass through"), distractors=("You die",))
    assert [match(a, item) for a in ("they pass through.", "you die", "?")] == [True, False, None]


@given(st.integers(-(10**7), 10**7), st.integers(0, 3), st.integers(0, 99))
def test_made_up_distractors_are_other_numbers(digits, decimals, seed):
    key = f"{digits / 10**decimals:.{decimals}f}"
    values = [Fraction(wrong) for wrong in distractors(Item("i", "?", answers=(key,)), seed)]
    assert len(set(values)) == len(values) >= 5
    assert Fraction(key) not in values
    assert digits < 0 or min(values) >= 0


@given(st.text(max_size=60))
def test_any_answer_matches_itself(answer):
    assert match(answer, Item("i", "?", answers=(answer,)))


@pytest.mark.parametrize(
    ("one", "other", "related"),
    [
        ("openai/gpt-4.1", "azure/o3-mini", True),
        ("anthropic/claude-opus-4", "bedrock/us.anthropic.claude-3-haiku", True),
        ("gemini/gemini-2.5-pro", "ollama/gemma3:12b", True),
        ("groq/llama-3.3-70b", "meta-llama/Meta-Llama-3-8B", True),
        ("smol-135m", "openai/smol-360m", True),
        ("openai/gpt-4.1", "openai/qwen2.5-7b", False),
        ("ollama/qwen3", "ollama/llama3", False),
        ("openai/gpt-4o", "dolphin-2", False),
    ],
)
def test_families(one, other, related):
    assert (family_of(one) == family_of(other)) == related
