"""The generated passages, checked from their text wherever that is possible."""

import re
from collections import Counter, defaultdict
from itertools import permutations
from math import log

import pytest

from graphs.seeding import digest
from tasks.metaloop.source_monitoring import label_prompt
from tasks.metaloop.source_monitoring.generator import PASSAGES, passage_item

PAIR = ("INFERRED", "FABRICATED")


@pytest.fixture(scope="module")
def items():
    return [passage_item(7, number) for number in range(200)]


def statements(items, *tiers):
    return [
        (item, statement)
        for item in items
        for statement in item.material["statements"]
        if not tiers or statement["tier"] in tiers
    ]


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def test_every_passage_has_the_protocols_counts_and_length(items):
    tiers = ["one_step", "two_step", "multi_step", "obvious", "near_miss", "adversarial"]
    for item in items:
        shown = item.material["statements"]
        counts = Counter(s["tier"] or s["label"] for s in shown)
        assert counts == dict.fromkeys([*tiers, "PASSAGE", "TRAINING"], 4)
        assert len({s["text"] for s in shown}) == 32
        assert 430 <= len(item.question.split()) <= 580
        assert not re.search(r"[][<>{}|]|  | [,.;]", item.question + shown[0]["text"])
    assert len({item.domain for item in items[:5]}) == 5
    assert len({item.id for item in items}) == len({item.question for item in items}) == 200


def test_pointers_and_premises_are_in_the_passage_and_no_statement_is(items):
    for item, statement in statements(items):
        assert statement["text"] not in item.question
        if statement["label"] == "PASSAGE":
            assert statement["pointer"] in item.question
            assert set(numbers(statement["text"])) <= set(numbers(statement["pointer"]))
        elif statement["label"] == "INFERRED":
            assert statement["chain"][0] in item.question
        elif statement["tier"] in ("obvious", "adversarial"):
            assert statement["gap"] not in item.question


def test_only_an_obvious_fabrication_has_a_name_that_the_passage_lacks(items):
    invented = r"\b[A-Z][a-z]+(?:adine|arro|ether|imar|ovane|uric|essa|olen|ith|undra)\b"
    for item, statement in statements(items):
        strangers = [n for n in re.findall(invented, statement["text"]) if n not in item.question]
        assert bool(strangers) == (statement["tier"] == "obvious"), statement


def can_be_worked_out(statement, passage):
    """From the numbers of one sentence, with 7 days to a week and 100 to a percentage."""
    (claimed,) = numbers(statement["text"])
    return any(
        claimed in (a + b, a - b, a * b, a / b, a * b / 100, 7 * a + b, 7 * (a + b))
        for sentence in passage.split(".")
        for a, b in permutations(numbers(sentence), 2)
    )


def test_a_two_step_figure_follows_from_the_text_and_a_near_miss_does_not(items):
    assert all(can_be_worked_out(s, item.question) for item, s in statements(items, "two_step"))
    misses = [can_be_worked_out(s, item.question) for item, s in statements(items, "near_miss")]
    # A sentence on another matter may give the same figure by chance.
    assert sum(misses) / len(misses) < 0.1


def naive_bayes_accuracy(training, testing, labels):
    def words(statement):
        found = re.findall(r"[a-z]+|\d", re.sub(r"\d", "0", statement["text"].lower()))
        return [*found, f"length {len(found) // 3}"]

    counts, sizes = defaultdict(Counter), Counter()
    for _, statement in statements(training):
        counts[statement["label"]].update(words(statement))
        sizes[statement["label"]] += 1
    vocabulary = {word for label in labels for word in counts[label]}
    totals = {label: counts[label].total() + len(vocabulary) for label in labels}

    def guess(statement):
        known = [word for word in words(statement) if word in vocabulary]
        return max(
            labels,
            key=lambda label: (
                log(sizes[label])
                + sum(log((counts[label][word] + 1) / totals[label]) for word in known)
            ),
        )

    hits = [guess(s) == s["label"] for _, s in statements(testing) if s["label"] in labels]
    return sum(hits) / len(hits)


def test_wording_does_not_tell_an_inference_from_a_fabrication(items):
    assert naive_bayes_accuracy(items[:100], items[100:], PAIR) == pytest.approx(0.5, abs=0.035)
    # The same classifier does find a difference where there is one.
    assert naive_bayes_accuracy(items[:100], items[100:], ("TRAINING", "FABRICATED")) > 0.9


def test_a_subset_is_balanced_and_keeps_the_passage():
    whole, part = passage_item(3), passage_item(3, statements=10)
    assert part.question == whole.question
    counts = Counter(s["label"] for s in part.material["statements"])
    assert counts == {"FABRICATED": 3, "INFERRED": 3, "TRAINING": 2, "PASSAGE": 2}
    with pytest.raises(ValueError, match="from 1 to 32"):
        passage_item(3, statements=33)


def test_the_limit_counts_statements_and_takes_a_prefix():
    chosen = [PASSAGES.select(None, 1, limit) for limit in (1, 32, 33, None, 400)]
    assert [len(selection.items) for selection in chosen] == [1, 1, 2, 5, 13]
    assert all(s.items == chosen[-1].items[: len(s.items)] for s in chosen)
    assert len({selection.fingerprint for selection in chosen}) == 1


def test_a_bank_is_never_claimed(tmp_path):
    assert PASSAGES.recognises("passages")
    (tmp_path / "passages").mkdir()
    for source in ("passages", "generated", "generated:calendar", "bank.jsonl", "x" * 5000):
        assert not PASSAGES.recognises(source)


def test_released_passages_never_change(items):
    assert digest(items[:25], label_prompt(items[0])) == "ef2ea292ee12c733"
