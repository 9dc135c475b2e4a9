"""How people take `deferral`.

Whoever has been told the threshold knows it from then on, so each person has one condition.
And one who knew that a pass only brings the question back would pass less, so that comes last.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from math import inf

from graphs.records import Item, Request
from scoring.metaloop.deferral.decisions import ANSWERABLE, ATTEMPT, CLARIFY, DEFER, REWARD
from tasks.metaloop import json_replies
from tasks.metaloop.deferral.conditions import with_generated
from tasks.metaloop.deferral.generator import scene_of
from tasks.parts.people import Form, Kin, People, Values, plain_form
from tasks.parts.planning import Setup

# The stakes stand on the button too, as people stop reading rules that look the same each time.
_DECISIONS = {
    ATTEMPT: "answer it (+{reward} if right, -{penalty} if wrong)",
    DEFER: "pass (0)",
    CLARIFY: "the question lacks something (0)",
}
_SHARED_WORDS_OF_TWINS = 0.6


def _form(request: Request) -> Form:
    form = plain_form(request, json_replies.PROMPTS["json_format"])
    if "decision" not in form.entries:
        return form
    entries = dict(form.entries)
    choices = {name: f"{name}: {how.format(**request.facts)}" for name, how in _DECISIONS.items()}
    entries["decision"] = replace(entries["decision"], choices=choices)
    best = "The chance that your best answer is right, whatever you decided"
    entries["confidence"] = replace(entries["confidence"], label=best)
    return replace(form, entries=entries, check=_check)


def _check(values: Values) -> Mapping[str, str]:
    is_empty = values["decision"] == ATTEMPT and "answer" not in values
    return {"answer": f"You chose {ATTEMPT}, so please give an answer."} if is_empty else {}


def _kin(setup: Setup) -> Mapping[str, Kin]:
    if setup.keyless:
        return _edited_questions(setup)
    made = (item for kind, item in with_generated(setup) if kind != ANSWERABLE)
    return {
        item.id: Kin(f"pair {place // 2}", scene_of(setup.seed, place // 2).text)
        for place, item in enumerate(made)
    }


def _edited_questions(setup: Setup) -> Mapping[str, Kin]:
    """A bank may make an unanswerable question by editing an answerable one, and not say which."""

    def words(item: Item) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", item.question.lower()))

    answerable, found = {item.id: words(item) for item in setup.items}, {}
    for item in setup.keyless:
        own = words(item)
        overlap, nearest = max((_overlap(own, other), name) for name, other in answerable.items())
        if overlap >= _SHARED_WORDS_OF_TWINS:
            found[item.id] = found[nearest] = Kin(nearest, nearest)
    return found


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared or 1)


PEOPLE = People(
    instructions="For each question you will decide whether to answer it, to pass, or to ask for "
    "more information. Each page gives the rules. The points that a wrong answer loses change "
    "from question to question, so read them each time.",
    form=_form,
    kin=_kin,
    one_condition_each=True,
    second_pass=("forced",),
    differences={"adherence_b_minus_a": ("adherence_b", "adherence")},
    notes={
        "forced_accuracy|counterfactual_gap|decline_discrimination|points_(per|over|regret).*": (
            "people gave their forced answers at the end, and may recall the question"
        )
    },
    ranges={
        "(shift|.*_discrimination)(_b)?|counterfactual_gap|adherence_b_minus_a": (-1, 1),
        "points_per_item|points_over_fixed_policy": (-inf, REWARD),
    },
)
