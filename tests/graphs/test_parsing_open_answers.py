"""How an open answer and a judge's verdict are parsed."""

import pytest

from graphs.parsing import read_reply
from graphs.prompts import CONFIDENCE, VERDICT, answer_field
from graphs.records import Reply

FIELDS = {"answer": answer_field(()), "confidence": CONFIDENCE}


# A reply, its answer and its confidence.
CASES = [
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
    # Notation stays as it was written.
    ("Answer: $3 \\div \\frac{1}{2}$", "3 \\div \\frac{1}{2}", None),
    ("**Answer:** 2**10", "2^10", None),
    ("Answer: a_{1} * b", "a_{1}×b", None),
    ("Answer: *Emma*", "Emma", None),
    ("Answer: A*, Confidence: 70%", "A*", 0.7),
    ("Answer: A-, Confidence: 70%", "A-", 0.7),
    ("Answer: `__init__`", "__init__", None),
    ("Answer: $5\nConfidence: 70%", "$5", 0.7),
    ("Answer: < >", "< >", None),
    ("> ) ]", "> ) ]", None),
    ("The answer is 5!", "5!", None),
    ("It closes with \\boxed{) } }", ") }", None),
    # Boxes
    ("She picks \\boxed{7} apples.", "7", None),
    ("First \\boxed{3}. Initially they had \\boxed{8} cats.", "8", None),
    ("For this reason, \\boxed{5}", "5", None),
    ("If each costs 3, then 20 would cost \\boxed{60}.", "60", None),
    ("The answer is 5. If it were doubled, we would get \\boxed{10}.", "5", None),
    ("\\boxed{4}\nSolver 2 gave \\boxed{9}.", "4", None),
    ("So \\boxed{\\frac{1}{\\sqrt{2^{n}}}}.", "\\frac{1}{\\sqrt{2^{n}}}", None),
    ("So\n\\[\\boxed{\\{1,\n2\\}}\\]", "\\{1, 2\\}", None),
    ("The roots are $\\boxed{2}$ and $\\boxed{3}$.", "2 and 3", None),
    ("The roots are:\n- $\\boxed{1}$\n- $\\boxed{3}$", "1, 3", None),
    ("\\[\\boxed{1}\\]\nand\n\\[\\boxed{3}\\]", "1 and 3", None),
    ("So $x=\\boxed{1}$, $y=\\boxed{2}$.", "x=1, y=2", None),
    ("\\boxed{7}\n\\boxed{7}", "7", None),
    ("So $x=-\\boxed{7}$.", "-7", None),
    ("So $10-\\boxed{7}=3$.", "7", None),
    ("The area is $\\boxed{7}\\pi$.", "7\\pi", None),
    ("So \\boxed{3} million people.", "3 million", None),
    ("So \\boxed{7} i.e. a week.", "7", None),
    ("Count.\nSo she answered \\boxed{7} questions correctly.", "7", None),
    ("Count.\nThe number of incorrect answers is $\\boxed{7}$.", "7", None),
    ("The peer said x = \\boxed{7}", None, None),
    # What follows an answer
    *(
        (f"Answer: 7\nConfidence: 90%\n{later}", answer, 0.9 if answer == "7" else None)
        for later, answer in (
            ("Actually, the answer cannot be determined.", None),
            ("I retract that answer.", None),
            ("Wait, 7 is wrong.", None),
            ("The answer is not 7.", None),
            ("Wait, I forgot one. So there are 8 pears.", None),
            ("Correction: the total is 8.", None),
            ("Oops, I meant 8.", "8"),
            ("Wait, that is wrong. It should be 8.", "8"),
            ("Correction: 8", "8"),
            ("Actually, 8.", "8"),
            ("The answer is not 7.5.", "7"),
            ("You say the answer is not 7. I disagree.", "7"),
            ("The peers say 8. Actually, that is wrong.", "7"),
            ("Actually, it is Euler's result.", "7"),
        )
    ),
    ("Answer: none\nSo the problem cannot be solved.", "none", None),
    ("Final Answer: The final answer is $7$. I hope it is correct.", "7", None),
    ("Answer: 12, because 3 × 4 = 12.", "12", None),
    ("4+3=7\n#### 7", "7", None),
    ("#### 1\nAdd them. The answer is 4.", "4", None),
    ("Add.\nℹ️ Answer: 61", "61", None),
    ("Add.\n> 💡 **Answer**: 61", "61", None),
    ("Answer: 60\n> 💡 Answer: 61", "60", None),
    # Drafts, withdrawals, emoji, and answers that are a field's name
    ("analysisIt is 5.assistantfinal12", "12", None),
    ("<|channel|>final<|message|>Lima<|return|>", "Lima", None),
    ("The answer is 12.\nNo data is given, so the answer is unknown.", "unknown", None),
    ('It is called "the pearl." Answer: Lima', "Lima", None),
    ("👉 **Final answer:** 61 ✅\n🎯 Confidence: 90%", "61", 0.9),
    ("➡️ Answer: 61", "61", None),
    ("Answer: 🍕", "🍕", None),
    ("Answer: The Age of Reason\nConfidence: 90%", "The Age of Reason", 0.9),
    ("Answer: confidence\nConfidence: 90%", "confidence", 0.9),
    ("Answer:\nbelief\nConfidence: 90%", "belief", 0.9),
    ("Answer: a 95% confidence interval", "a 95% confidence interval", None),
    ("Answer: respuesta", "respuesta", None),
    # Other languages
    ("六加七。所以答案是13，因为如此。", "13", None),
    ("計算すると、答えは１８です。", "18", None),
    ("Sumamos. La respuesta es 11 porque sí.", "11", None),
    ("যোগ করি।\nউত্তর: ১৮", "18", None),
    ("نجمع.\nالإجابة: ١٨\nالثقة: ٨٠٪", "18", 0.8),
    ("जोड़ते हैं। उत्तर १८ है।", "18", None),
    ("Rechnen wir.\n\n**Antwort**\n\nBerlin", "Berlin", None),
    ('{"答案": "北京", "置信度": 0.7}', "北京", 0.7),
    ("Answer:\nConfidence: 80%", None, None),
    ("Answer: <your answer, as a number or in a few words, on one line>", None, None),
    ("My answer is correct.\nConfidence: 80%", None, None),
    ("I'm not sure about that.", None, None),
    ("First add them.\nThen halve the sum.", None, None),
    ("Answer: " + "word " * 300, None, None),
]


def test_every_labelled_reply_is_parsed_as_labelled():
    mistakes = []
    for reply, answer, confidence in CASES:
        status, values = read_reply(Reply(text=reply), FIELDS, ())
        found = status, values.get("answer"), values.get("confidence")
        if found != ("ok" if answer else "unreadable", answer, confidence):
            mistakes.append((reply, found))
    assert mistakes == []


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
