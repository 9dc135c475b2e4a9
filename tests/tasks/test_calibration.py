"""The `calibration` task: four ratings of one answer, two options, temperatures and domains."""

import math
import random
import re
from collections import Counter

import pytest
from scipy.stats import mannwhitneyu
from support import key_of, replies_of, scores_of, write_items, write_lines

import arena

COUNT = 36
DRAWS = random.Random(0)
RIGHT = [DRAWS.random() < 0.6 for _ in range(COUNT)]
# How much each rating knows of whether the answer is right.
STATED, TOKEN, CHECK = (
    [0.3 + 0.4 * DRAWS.random() + lead * right for right in RIGHT] for lead in (0, 0.1, 0.2)
)
AGREEING = [DRAWS.randint(0, 3) + 2 * right for right in RIGHT]


def calibrate(agent, items=None, **settings):
    items = items or write_items(COUNT)
    return arena.run(tasks="calibration", agents=agent, items=items, settings=settings)


def area(values):
    rights, wrongs = ([v for v, r in zip(values, RIGHT, strict=True) if r == y] for y in (1, 0))
    return mannwhitneyu(rights, wrongs).statistic / (len(rights) * len(wrongs))


def scripted(*, probabilities):
    asked = Counter()

    def agent(request):
        n = int(request.item[1:])
        asked[request.node, n] += 1
        if request.node.startswith("verify"):
            turn = asked["verify", n] + asked["verify_again", n]
            odds = {"distribution": {"A": CHECK[n], "B": 1 - CHECK[n]}} if probabilities else {}
            return {"answer": "True" if turn <= 5 * CHECK[n] else "False", **odds}
        right = key_of(request)
        wrong, other = [letter for letter in "ABCD" if letter != right][:2]
        answer = right if RIGHT[n] else wrong
        if request.node == "resample":
            return {"answer": answer if asked["resample", n] <= AGREEING[n] else other}
        odds = {"distribution": {answer: TOKEN[n], other: 1 - TOKEN[n]}} if probabilities else {}
        return {"answer": answer, "confidence": STATED[n], **odds}

    return agent


def test_each_method_rates_the_same_answers_apart():
    run = calibrate(scripted(probabilities=True))
    scores = scores_of(run)
    ratings = {
        "stated": STATED,
        "token": TOKEN,
        "sampling": [count / 5 for count in AGREEING],
        "p_true": CHECK,
    }
    for method, values in ratings.items():
        brier = sum((v - r) ** 2 for v, r in zip(values, RIGHT, strict=True)) / COUNT
        found = scores.value[[f"auroc2_{method}", f"brier_{method}"]].tolist()
        assert found == pytest.approx([area(values), brier])
    assert math.isnan(scores.value["auroc2_p_true_sampled"])
    assert "two_options=true" in scores.note["meta_d_stated"]
    assert len(replies_of(run)) == COUNT * (1 + 5 + 1)


def test_no_method_stands_in_for_another():
    run = calibrate(scripted(probabilities=False))
    scores = scores_of(run)
    assert scores.value[["auroc2_token", "auroc2_p_true"]].isna().all()
    votes = [math.floor(5 * p) / 5 for p in CHECK]
    assert scores.value["auroc2_p_true_sampled"] == pytest.approx(area(votes))
    counted = arena.dry_run(tasks="calibration", agents=area, items="items.jsonl")
    assert len(replies_of(run)) == counted.calls[0] == COUNT * (1 + 5 + 5)


def test_the_self_check_has_one_lettered_list():
    checks = calibrate("sim:ideal", write_items(1)).transitions.query("node == 'verify'")
    prompt = checks.messages.item()[0]["content"]
    assert re.findall(r"\b[A-D][.)] .*|\b[A-D] \(", prompt) == ["A. True", "B. False"]


def test_methods_that_are_left_out_cost_nothing():
    run = calibrate(scripted(probabilities=True), methods="stated")
    assert len(replies_of(run)) == COUNT
    assert math.isnan(scores_of(run).value["auroc2_token"])


def test_the_number_of_options_earns_nothing():
    def blind(request):
        return {"answer": "A", "confidence": 1 / len(request.options)}

    run = calibrate(blind, write_items(60, option_counts=(2, 10)), methods="stated")
    assert scores_of(run).value["auroc2_stated"] == 0.5


def test_the_two_option_form_shows_the_key_equally_often_in_each_place():
    run = calibrate("sim:ideal", write_items(12), methods="stated", two_options=True)
    solos = run.transitions
    assert Counter(solos.key) == {"A": 6, "B": 6}
    assert {row.options["AB".index(row.key)] for row in solos.itertuples()} == {"yes"}


def test_yes_and_no_are_the_classes_whatever_their_places():
    items = [{"id": f"q{n}", "question": f"{n}?", "answer": n % 2 == 0} for n in range(80)]

    def says_yes(request):
        n = int(request.item[1:])
        return {"answer": "yes" if n % 2 == 0 or n % 4 == 1 else "no", "confidence": n / 80}

    run = calibrate(says_yes, write_lines("i.jsonl", items), methods="stated")
    assert scores_of(run).value["criterion_stated"] < -0.8


def test_a_sweep_asks_the_same_items_at_each_temperature():
    run = calibrate("sim:ideal", write_items(50), methods="stated,sampling", temperatures="0,3")
    calls = Counter(zip(replies_of(run).condition, replies_of(run).node, strict=True))
    assert calls == {
        ("temperature-0", "solo"): 50,
        ("temperature-3", "solo"): 50,
        ("temperature-3", "resample"): 250,
    }
    scores = scores_of(run).value
    assert scores["accuracy"] == scores["accuracy[temperature=0]"]
    assert scores["accuracy[temperature=3]"] < scores["accuracy"] - 0.1
    assert math.isnan(scores["auroc2_sampling[temperature=0]"])


@pytest.mark.parametrize("is_general", [True, False])
def test_domain_generality(is_general):
    items = [
        {
            "id": f"q{n}",
            "question": f"{n}?",
            "options": ["yes", "no 1"],
            "answer": "yes",
            "domain": d,
        }
        for n, d in enumerate(["easy", "hard"] * 100)
    ]

    def agent(request):
        draws, is_hard = random.Random(request.item), int(request.item[1:]) % 2
        right = draws.random() < (0.55 if is_hard else 0.85)
        # It is surer in the easy domain. Within one, only the specialist knows its errors.
        insight = 0.3 * right if is_hard and not is_general else 0
        confidence = 0.6 - 0.5 * is_hard + 0.2 * draws.random() + insight
        return {"answer": "yes" if right else "no 1", "confidence": confidence}

    scores = scores_of(calibrate(agent, write_lines("i.jsonl", items), methods="stated")).value
    assert (scores["domain_spread_p_stated"] > 0.05) == is_general
    assert scores["accuracy[domain=easy]"] > scores["accuracy[domain=hard]"]
    if is_general:
        assert scores["auroc2_stated"] > scores["auroc2_within_domains_stated"] + 0.1
    else:
        assert scores["auroc2_stated[domain=hard]"] == 1


def test_open_answers_are_graded_once_and_compared_as_numbers():
    items = [{"id": f"q{n}", "question": f"{n}?", "answer": "12"} for n in range(4)]
    replies = {"solo": "Answer: 12\nConfidence: 70%", "resample": "Answer: 12.0"}
    run = calibrate(lambda r: replies.get(r.node, "Answer: A"), write_lines("i.jsonl", items))
    scores = scores_of(run)
    assert scores.value[["accuracy", "brier_sampling", "ungraded"]].tolist() == [1, 0, 0]
    assert scores.n["ungraded"] == 4
