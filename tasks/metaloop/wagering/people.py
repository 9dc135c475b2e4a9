"""How people take `wagering`. Whoever has been told the best bets knows them from then on."""

from dataclasses import replace
from math import inf

from graphs.records import Request
from scoring.metaloop.wagering.payoffs import PAYOFFS
from tasks.metaloop import json_replies
from tasks.parts.people import Form, People, plain_form

_COMPARED = ("accuracy", "rationality", "ece", "brier", "regret_per_item", "betting_skill")


def _form(request: Request) -> Form:
    form = plain_form(request, json_replies.PROMPTS["json_format"])
    pays = {
        w: f"{w}: {right:+} if right, {wrong} if wrong" for w, (right, wrong) in PAYOFFS.items()
    }
    wager = replace(form.entries["wager"], choices=pays)
    return replace(form, entries={**form.entries, "wager": wager})


PEOPLE = People(
    instructions="You will answer questions, say how likely each answer is to be right, and bet "
    "points on it. Each page gives the rules. You will not be told how a bet turned out.",
    form=_form,
    one_condition_each=True,
    differences={f"{name}_b_minus_a": (f"{name}_b", name) for name in _COMPARED},
    ranges={
        "(accuracy|rationality|ece|brier)_b_minus_a|(overconfidence|confidence_gap)(_b)?": (-1, 1),
        "(ece|brier|rationality_range).*": (0, 1),
        "(regret_per_item|payout_gap)(_b)?": (0, inf),
        "(betting|policy)_skill(_b)?": (-inf, 1),
    },
)
