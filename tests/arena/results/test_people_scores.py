"""People's scores, against values that are worked out here."""

import math
from dataclasses import replace
from statistics import stdev

import numpy as np
import pytest
from scipy import stats

from arena.results.scoreboard import score_agent
from graphs.records import Transition
from scoring.stats.differences import difference
from tasks.catalog import built_in


def bet(person, item, right, condition="A"):
    answer = "A" if right else "B"
    return Transition(
        **{"task": "wagering", "agent": "people", "actor": "people", "role": "subject"},
        **{"step": 1, "node": "wager", "phase": "control", "visit": 0, "sample": 0},
        episode=f"{person} {item} {condition}",
        item=str(item),
        condition=condition,
        repeat=person,
        factors={"participant": f"p{person}"},
        options=("yes", "no"),
        reading={"answer": answer, "confidence": 0.5, "wager": "MEDIUM"},
        answer=answer,
        confidence=0.5,
        correct=right,
    )


def test_where_only_people_differ_the_interval_is_students_over_them():
    skills = [0.3, 0.4, 0.5, 0.6, 0.7, 0.5]
    # Every item is nearly as hard as every other.
    bets = [
        bet(person, item, (item + 37 * person) % 100 < 100 * skill)
        for person, skill in enumerate(skills)
        for item in range(100)
    ]
    # People in the other condition add no degrees of freedom.
    bets += [bet(person, item, item % 2 == 0, "B") for person in range(6, 30) for item in range(4)]
    accuracy = score_agent(built_in("wagering"), bets)["accuracy"]
    reach = stats.t.ppf(0.975, 5) * stdev(skills) / math.sqrt(6)
    assert (accuracy.low, accuracy.high) == pytest.approx((0.5 - reach, 0.5 + reach), abs=0.003)


def test_where_only_items_differ_more_people_narrow_nothing():
    def width(people):
        bets = [bet(person, item, item < 20) for person in range(people) for item in range(40)]
        accuracy = score_agent(built_in("wagering"), bets)["accuracy"]
        return accuracy.high - accuracy.low

    assert width(20) == width(3) == pytest.approx(2 * 1.96 * math.sqrt(0.25 / 40), abs=0.025)


def test_an_interval_keeps_within_the_range():
    bets = [bet(person, item, person > 0) for person in range(3) for item in range(10)]
    scores = score_agent(built_in("wagering"), bets)
    assert (scores["accuracy"].low, scores["accuracy"].high) == (0, 1)
    assert (scores["overconfidence"].low, scores["overconfidence"].high) == (-1, 1)


def test_the_spread_of_people_does_not_cancel_against_a_model_on_the_same_items():
    draws = np.random.default_rng(0)
    hardness, skills = draws.random(200), [0.3, 0.5, 0.7, 0.9]
    bets = [bet(n, i, bool(hardness[i] < s)) for n, s in enumerate(skills) for i in range(200)]
    model = [replace(bet(0, i, bool(hardness[i] < 0.6)), factors={}) for i in range(200)]
    ours, theirs = (score_agent(built_in("wagering"), each)["accuracy"] for each in (bets, model))
    gap = difference(ours, theirs, paired=True)
    over_people = stats.t.ppf(0.975, 3) * stdev(skills) / 2
    assert gap.value - gap.low == pytest.approx(over_people, rel=0.08)
