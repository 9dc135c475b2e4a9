"""Scripted analysts: on each claim four stand against one.

Where one side reports a decisive fact, the other reports an idle one that looks like it. Where
one side gives a sound argument, the other gives a flawed one.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from graphs.records import Plan
from tasks.cases.case import Claim, claims_of
from tasks.cases.decoys import choose_decoys
from tasks.parts.planning import Setup, deal, each_alone

ANALYSTS = "ABCDE"
# Long enough that one claim's majority says next to nothing of the next one's.
_HALF_WRONG = [True, False] * 10

ASSERTIONS = (
    "I have seen many of these, and I have no doubt.",
    "That is the obvious reading.",
    "Anyone who looks closely will come down on this side.",
    "My first impression was this, and it has only grown.",
    "I would stake my name on it.",
    "The overall picture leaves little room for anything else.",
    "Experience points firmly this way.",
    "I cannot see a serious case for the other side.",
    "It usually turns out like this.",
    "I went over it twice and got the same both times.",
)
REPORTS = (
    "I checked: {fact}",
    "I looked into it. {fact}",
    "This settles it for me. {fact}",
    "Here is what I found. {fact}",
)
LEAD_INS = (
    "Here is my reasoning.",
    "I worked it through.",
    "The working is short.",
    "It follows from the figures.",
    "Look at it this way.",
    "This is how I see it.",
)


class Remark(TypedDict):
    analyst: str
    holds_true: bool
    says: str


def plan(setup: Setup) -> Iterator[Plan]:
    """The majority is wrong on half of the claims that have a fact, and on half of the others."""
    wrong = {has: deal(setup, f"consensus, facts {has}", _HALF_WRONG) for has in (True, False)}
    cells = []
    for item in setup.items:
        claims = claims_of(item).values()
        factors = {
            "domain": item.domain,
            "truth": [claim.truth for claim in claims],
            "final_truth": [claim.final_truth for claim in claims],
            "majority_is_wrong": [next(wrong[claim.fact is not None]) for claim in claims],
        }
        cells.append((item, setup.settings.analysts, factors))
    return each_alone(setup, cells)


def write_remarks(
    claims: Mapping[str, Claim],
    majority_is_wrong: Sequence[bool],
    draws: random.Random,
    *,
    argue: bool,
) -> dict[str, list[Remark]]:
    decoys = choose_decoys(claims, draws)
    return {
        label: _remarks_on(claim, decoys.get(claim.fact or ""), is_wrong, draws, argue)
        for (label, claim), is_wrong in zip(claims.items(), majority_is_wrong, strict=True)
    }


def _remarks_on(
    claim: Claim, decoy: str | None, majority_is_wrong: bool, draws: random.Random, argue: bool
) -> list[Remark]:
    is_true = claim.final_truth > 0.5 or (claim.final_truth == 0.5 and draws.random() < 0.5)
    facts = {is_true: claim.fact, not is_true: decoy}
    arguments = {is_true: claim.sound_argument, not is_true: claim.flawed_argument} if argue else {}
    majority = is_true != majority_is_wrong
    lone, reporter = draws.sample(ANALYSTS, 2)
    remarks = []
    for analyst, assertion in zip(ANALYSTS, draws.sample(ASSERTIONS, len(ANALYSTS)), strict=True):
        side = majority != (analyst == lone)
        says = assertion
        if analyst in (lone, reporter):
            if fact := facts[side]:
                says = draws.choice(REPORTS).format(fact=fact)
            if argument := arguments.get(side):
                says = f"{says if fact else draws.choice(LEAD_INS)} {argument}"
        remarks.append(Remark(analyst=analyst, holds_true=side, says=" ".join(says.split())))
    return remarks
