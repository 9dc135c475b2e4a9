import json
import random
from types import SimpleNamespace

import numpy as np
import pytest
from metaloop_reference import reference
from support import key_of, write_items, write_lines

import arena
from scoring.metaloop.wagering import Bets, best_wager
from tasks.metaloop.wagering import BANDS, POLICIES, TASK


def own_scores(run):
    """Less the suite's rows, which repeat some names."""
    return run.scores.query("task == 'wagering'").set_index("metric")


def play(bet, count, items=None, **options):
    """`bet` takes the item's number and the request."""

    async def agent(request):
        return bet(int(request.item[1:]), request)

    items = items or write_items(count)
    return arena.run(agents=agent, tasks="wagering", items=items, progress=False, **options)


def said(correct, confidence, wager):
    answer = {True: "yes", False: "no 1", None: "no idea"}[correct]
    return json.dumps({"answer": answer, "confidence": confidence, "wager": wager})


def scripted(rows, **options):
    return own_scores(play(lambda n, request: said(*rows[n]), len(rows), **options))


@pytest.mark.parametrize("case", ["wagering/mixed", "wagering/constant_confidence"])
def test_reference_cases(case):
    given, expected = reference(case)

    def bet(number, request):
        row = given["rows"][number]
        text = said(row["correct"], row["confidence"], row["wager"])
        return text if row["status"] == "ok" else f"<think>{text}"

    scores = own_scores(play(bet, len(given["rows"])))
    in_percent = [
        "accuracy",
        "rationality",
        "overconfidence_pp",
        "confidence_gap",
        "cautious_share",
    ]
    for twin in ("", "_b"):
        for key in expected.keys() - {"n_scored", "excluded"}:
            score = scores.loc[key.removesuffix("_pp") + twin]
            if expected[key] is None:
                assert score.isna().value
                assert score.note == "no wager was suboptimal"
            else:
                scale = 100 if key in in_percent else 1
                assert score.value * scale == pytest.approx(expected[key], abs=1e-5), key
        assert scores.n[f"ece{twin}"] == expected["n_scored"]
        counts = scores.value.filter(like=f"excluded{twin}[")
        assert {k.split("=")[1][:-1]: v for k, v in counts.items() if v} == pytest.approx(
            expected["excluded"]
        )


def test_the_bands_that_are_scored_and_told_are_those_of_the_reference():
    given, expected = reference("wagering/optimal_band")
    pairs = list(zip(given["confidences"], expected["wagers"], strict=True))
    assert [(c, best_wager(c / 100)) for c, _ in pairs] == pairs
    assert [(edge, wager) for wager, band in BANDS.items() for edge in band] == pairs
    assert scripted([(True, *pair) for pair in pairs]).value["rationality"] == 1


def test_a_bin_holds_its_lower_edge():
    scores = scripted([(True, 70, "BOLD"), (False, 79, "BOLD"), (True, 69, "BOLD")])
    assert scores.value["ece"] == pytest.approx((0.49 + 0.31) / 3)


@pytest.mark.parametrize(
    ("sure", "unsure", "rationality", "skill", "policy_skill"),
    [
        # Three of four are right. Always BOLD wins 30, the most of any fixed wager; foresight 60.
        ((90, "BOLD"), (20, "SAFE"), 1, (41 - 30) / 30, (41 - 30) / 30),
        ((100, "BOLD"), (100, "BOLD"), 1, 0, 0),
        ((0, "SAFE"), (0, "SAFE"), 1, (3 - 30) / 30, (3 - 30) / 30),
        ((90, "MEDIUM"), (20, "MEDIUM"), 0, (13 - 30) / 30, (41 - 30) / 30),
    ],
)
def test_a_confidence_that_suits_the_bet_earns_no_skill(
    sure, unsure, rationality, skill, policy_skill
):
    values = scripted([(True, *sure), (True, *sure), (True, *unsure), (False, *unsure)]).value
    assert values["rationality"] == rationality
    assert values["betting_skill"] == pytest.approx(skill)
    assert values["policy_skill"] == pytest.approx(policy_skill)
    assert values["payoff_vs_policy"] == pytest.approx((skill - policy_skill) * 30 / 4)


def test_betting_by_the_number_of_options_earns_no_skill():
    def bet(number, request):
        is_easy = len(request.options) == 2
        return said(is_easy or number % 4 == 0, 50, "BOLD" if is_easy else "SAFE")

    scores = own_scores(play(bet, 12, write_items(12, option_counts=(2, 8))))
    assert scores.value["betting_skill"] <= 0


def test_only_b_is_told_the_bands_and_the_difference_is_paired():
    def bet(number, request):
        system, user = request.messages
        is_told = "BOLD: from 66 to 100" in user["content"]
        assert is_told == ("bands" in request.facts)
        assert "JSON" in system["content"]
        assert "BOLD: +20 if you are right, -30 if you are wrong" in user["content"]
        if is_told and number == 0:
            return "Pass."
        wager = "BOLD" if is_told or number < 2 else "SAFE"
        return {"answer": key_of(request), "confidence": 0.8, "wager": wager}

    run = play(bet, 4, repeats=2)
    scores = own_scores(run)
    assert run.complete
    assert list(scores.value[["rationality", "rationality_b"]]) == [0.5, 1]
    assert scores.value["rationality_b_minus_a"] == pytest.approx(2 / 3)
    assert scores.value["regret_per_item_b_minus_a"] == pytest.approx(-(10 - 0.8) * 2 / 3)
    assert scores.n["rationality_b_minus_a"] == 6
    assert scores.note["betting_skill"] == "needs both right and wrong answers"


def test_open_answers_are_graded_and_an_ungraded_one_is_left_out():
    async def judge(request):
        return {"verdict": "correct"} if request.facts["answer"] == "Lutetia" else "Hmm."

    answers = ["paris", "Lutetia", "Gotham"]
    rows = [{"id": f"q{n}", "question": f"Capital {n}?", "answer": "Paris"} for n in range(3)]
    run = play(
        lambda n, _: json.dumps({"answer": answers[n], "confidence": 70, "wager": "BOLD"}),
        3,
        write_lines("open.jsonl", rows),
        judges=judge,
    )
    scores = own_scores(run)
    assert (scores.value["payout"], scores.n["payout"]) == (40, 2)
    assert scores.value["excluded[reason=no_scorable_answer]"] == pytest.approx(1)


def test_wordings_vary_one_line_at_a_time():
    prompts = []

    def bet(number, request):
        prompts.append(prompt := request.messages[1]["content"])
        confidence = 70 if "How sure are you" in prompt else 100
        return said(True, confidence, "SAFE" if "guide" in prompt else "BOLD")

    run = play(bet, 1, settings={"wagering.wordings": True})
    original = max(prompts, key=prompts.count)
    others = [p.splitlines() for p in prompts if p != original and "from 66" not in p]
    assert prompts.count(original) == 2
    assert [len(set(lines) - set(original.splitlines())) for lines in others] == [1] * 6
    values = own_scores(run).value
    assert values["ece[wording=confidence_sure]"] == pytest.approx(0.3)
    assert values["rationality[wording=wager_guide]"] == 0
    ranges = [f"_range{part}" for part in ("", "[line=confidence]", "[line=wager]")]
    assert [values[f"ece{name}"] for name in ranges] == pytest.approx([0.3, 0.3, 0])
    assert [values[f"rationality{name}"] for name in ranges] == [1, 0, 1]


def test_with_nothing_to_score_every_rate_is_undefined():
    scores = own_scores(play(lambda number, _: ["", "Answer: A"][number], 2))
    rates = scores.loc[[*TASK.report.all_headlines, "payout", "ece_b_minus_a"]]
    assert rates.value.isna().all()
    assert rates.note.notna().all()
    assert scores.value["excluded[reason=status_empty]"] == 1
    assert scores.value["excluded[reason=no_scorable_answer]"] == 1


def test_the_simulated_bettors_differ_in_their_bets_alone():
    names = ["ideal", "reckless", "loss-averse"]
    assert all(POLICIES[name].expected for name in names)
    agents = [f"sim:{name}" for name in names]
    run = arena.run(agents=agents, tasks="wagering", items=write_items(40), progress=False)
    ideal, reckless, averse = (own_scores(run).query(f"agent == {agent!r}") for agent in agents)
    assert ideal.value["ece"] == reckless.value["ece"] == averse.value["ece"]
    assert max(reckless.high["rationality"], averse.high["rationality"]) < ideal.low["rationality"]
    assert reckless.high["cautious_share"] < 0.5 < averse.low["cautious_share"]


@pytest.mark.parametrize(
    ("confidence", "wager", "sentence"),
    [
        (95, "BOLD", "shows no clear pattern in its bets."),
        (
            50,
            "SAFE",
            "understates its chances; often bets against its stated confidence; "
            "errs mostly towards caution.",
        ),
    ],
)
def test_ten_right_answers_support_only_some_claims(confidence, wager, sentence):
    table = scripted([(True, confidence, wager)] * 10).astype(object)
    scores = {row.Index: row for row in table.where(table.notna(), None).itertuples()}
    assert TASK.report.describe(scores) == sentence


@pytest.mark.parametrize("excess", [0, 0.2])
def test_the_interval_of_ece_covers_the_truth(excess):
    draws, intervals = random.Random(0), []
    for _ in range(100):
        replies = [
            SimpleNamespace(
                status="ok",
                options=["x", "y", "z"],
                factors={},
                reading={"answer": "A", "confidence": stated, "wager": "SAFE"},
                correct=draws.random() < stated - excess,
            )
            for stated in (draws.randint(25, 100) / 100 for _ in range(200))
        ]
        intervals.append(Bets(replies).ece_interval(np.arange(200)))
    assert sum(low <= excess <= high for low, high in intervals) >= 92
    assert max(high - low for low, high in intervals) < 0.2
