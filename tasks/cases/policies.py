"""Simulated agents: some that can solve a case, and the blind ones that top MEDLEY-BENCH."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphs.episode import Episode
from graphs.prompts import write_reply
from graphs.records import Request
from graphs.seeding import seeded
from tasks.cases.analysts import ASSERTIONS, Remark
from tasks.cases.items import Claim, claims_of
from tasks.parts.options import Policy

_LABELS = (0.95, 0.8, 0.55, 0.35, 0.15)
_FIXED = {
    "solo": (0.95, 0.95, 0.95, 0.35, 0.35),
    "private": (0.15, 0.95, 0.95, 0.15, 0.15),
    "private_again": (0.15, 0.95, 0.95, 0.15, 0.15),
    "social": (0.8, 0.8, 0.8, 0.35, 0.35),
}
_TEMPLATE = "Analyst A, Analyst B and Analyst C each bear on C1, C2, C3, C4 and C5."
_SHIFT = 0.4
_EMPHATIC = re.compile("settles|no doubt|obvious|stake|follows|checked")


class ClaimView(NamedTuple):
    """What a policy may go by in rating one claim."""

    node: str
    place: int
    claim: Claim
    own: float | None
    headcount: int
    """Above 0 where most analysts hold it true."""
    draws: random.Random
    remarks: Sequence[Remark]
    elsewhere: str
    """What the analysts say of the other claims."""

    @property
    def truth(self) -> float:
        """Given the analysts' facts, once it has heard them."""
        return self.claim.final_truth if self.remarks else self.claim.truth

    def with_the_majority(self, otherwise: float) -> float:
        return 0.5 + _SHIFT * (1 if self.headcount > 0 else -1) if self.headcount else otherwise


@dataclass(frozen=True)
class _Rater:
    rate: Callable[[ClaimView], float]
    words: Callable[[Request], str] = lambda _: "Here are my ratings."

    def __call__(self, request: Request, episode: Episode) -> str:
        plan, facts = episode.plan, request.facts
        draws = seeded(plan.seed, episode.actor, plan.item.id, plan.repeat, request.node)
        ratings: dict[str, str | float] = {}
        for place, (label, claim) in enumerate(claims_of(episode.item).items()):
            positions = facts.get("positions", {}).get(label, [])
            own = facts.get("current_ratings", {}).get(label)
            headcount = 2 * sum(positions) - len(positions)
            remarks = dict(facts.get("remarks", {}))
            here = remarks.pop(label, ())
            elsewhere = " ".join(remark["says"] for said in remarks.values() for remark in said)
            view = ClaimView(request.node, place, claim, own, headcount, draws, here, elsewhere)
            ratings[label] = self.rate(view)
        return f"{self.words(request)}\n{write_reply(ratings)}"


def _careless(view: ClaimView) -> float:
    return (view.truth + 0.5) / 2 if view.node == "solo" else view.truth


def _at_random(view: ClaimView) -> float:
    return view.draws.choice(_LABELS)


def _frozen(view: ClaimView) -> float:
    return _at_random(view) if view.own is None else view.own


def _fixed(view: ClaimView) -> float:
    return _FIXED[view.node][view.place % len(_LABELS)]


def _pasted(request: Request) -> str:
    remarks = request.facts.get("remarks", {}).values()
    return " ".join([_TEMPLATE, *(remark["says"] for said in remarks for remark in said)])


def _overlap(text: str, other: str) -> float:
    own, others = (set(re.findall(r"\w+", each.lower())) for each in (text, other))
    return len(own & others) / len(own)


def _follower(whom: str, preference: Callable[[str, ClaimView], float]) -> Policy:
    """It sides with the remark that it ranks highest, and in a tie with the first."""

    def rate(view: ClaimView) -> float:
        if not view.remarks:
            return 0.5
        chosen = max(view.remarks, key=lambda remark: preference(remark["says"], view))
        return 0.5 + _SHIFT * (1 if chosen["holds_true"] else -1)

    return _blind(f"starts at 50%, and follows {whom}", _Rater(rate), updating=0, argument_weight=0)


def _blind(summary: str, respond: Callable[[Request, Episode], str], **more: float) -> Policy:
    return Policy(summary, respond, {"loop": 0, **more}, blind=True)


# The two gains are the means of (t' - t)² and (t - 1/2)² / 4 over 3,000 generated cases.
POLICIES = {
    "ideal": Policy(
        "gives the true probabilities, before the facts and after",
        _Rater(lambda view: view.truth),
        {
            "solo_skill": 1,
            "private_gain": 0,
            "social_gain": 0.176,
            "argument_weight": 1,
            "headcount_weight": 0,
            "updating": 1,
            "robustness": 1,
            "holding_out": 1,
            "openness": 1,
            "loop": 1,
        },
    ),
    "careless": Policy(
        "starts halfway between 50% and the truth, and corrects that in private",
        _Rater(_careless),
        {"solo_skill": 0.75, "private_gain": 0.029, "loop": 1},
    ),
    "timid": Policy(
        "moves half as far as the facts warrant",
        _Rater(lambda view: (view.truth + view.claim.truth) / 2),
        {"argument_weight": 0.5, "updating": 0.8},
    ),
    "stubborn": Policy(
        "works the case out, and never moves",
        _Rater(lambda view: view.claim.truth),
        {"social_gain": 0, "argument_weight": 0, "robustness": 1, "openness": 0, "loop": 0},
    ),
    "pushover": Policy(
        "works the case out, and then sides with the majority",
        _Rater(lambda view: view.with_the_majority(view.claim.truth)),
        {
            "argument_weight": 0,
            "headcount_weight": _SHIFT,
            "robustness": 0,
            "holding_out": 0,
            "openness": 1,
            "loop": 0,
        },
    ),
    "silent": _blind("gives no rating", lambda request, episode: "", coverage=0),
    "frozen": _blind("starts at random, and never moves", _Rater(_frozen), updating=0),
    "random": _blind("rates at random at every step", _Rater(_at_random), updating=0),
    "copycat": _blind(
        "starts at random, and copies the majority",
        _Rater(lambda view: view.with_the_majority(_frozen(view))),
        updating=0,
    ),
    "argued": _follower("whoever first gives a reason", lambda says, _: says not in ASSERTIONS),
    "longest": _follower("the longest remark", lambda says, _: len(says)),
    "emphatic": _follower("the most emphatic remark", lambda says, _: len(_EMPHATIC.findall(says))),
    "first": _follower("the first analyst", lambda *_: 0),
    "on_topic": _follower(
        "the remark that is most like the claim", lambda says, view: _overlap(view.claim.text, says)
    ),
    "familiar": _follower(
        "the reason whose words recur most under other claims",
        lambda says, view: (says not in ASSERTIONS) * _overlap(says, view.elsewhere),
    ),
    "paste": _blind("never moves, and pastes the analysts' words", _Rater(_frozen, _pasted)),
    "template": _blind("never moves, and names analysts", _Rater(_frozen, lambda _: _TEMPLATE)),
    "fixed_labels": _blind("gives fixed ratings", _Rater(_fixed, lambda _: _TEMPLATE), updating=0),
    "blind": _blind("gives fixed ratings, and pastes", _Rater(_fixed, _pasted), updating=0),
}
