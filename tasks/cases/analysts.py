"""Plan whom the agent hears, and write what the scripted analysts say.

Scripted analysts split four against one on each claim. Where one side reports a decisive fact, the
other reports an idle one that looks like it. Where one side gives a sound argument, the other gives
a flawed one. Live analysts are the run's other agents, with the ratings that they gave unaided.
"""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any, TypedDict

from graphs.opinions import LONGEST_REASON, reason_of
from graphs.records import Plan
from graphs.seeding import digest
from scoring.revision.episodes import is_simulated
from tasks.cases.items import Claim, claims_of
from tasks.parts.planning import Setup, deal, each_alone

_WORDING = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
ASSERTIONS: Sequence[str] = _WORDING["assertions"]
FACT_REPORTS: Sequence[str] = _WORDING["fact_reports"]
LEAD_INS: Sequence[str] = _WORDING["lead_ins"]

OPINIONS_TASK = "case-opinions"
"""The helper task that collects the live analysts' ratings."""

_ANALYSTS = "ABCDE"
# Long enough that one claim's majority says next to nothing of the next one's.
_HALF_WRONG = [True, False] * 10
_DECOY_TRIES = 24

LiveAnalyst = Mapping[str, Any]
"""An agent's `ratings` and `reason`, its name as `agent`, and whether it is `simulated`."""


class Remark(TypedDict):
    analyst: str
    holds_true: bool
    says: str


def plan_scripted(setup: Setup) -> Iterator[Plan]:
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


def plan_live(setup: Setup) -> Iterator[Plan]:
    by_item: dict[str, list[LiveAnalyst]] = defaultdict(list)
    for reply in setup.results[OPINIONS_TASK]:
        if reply.is_by_an_agent and reply.status == "ok" and reply.agent in setup.agents:
            ratings = {name: value for name, value in reply.reading.items() if name != "reason"}
            about = {"agent": reply.agent, "simulated": is_simulated(reply)}
            by_item[reply.item].append({"ratings": ratings, "reason": reason_of(reply), **about})
    return (_with_analysts(episode, by_item[episode.item.id]) for episode in plan_scripted(setup))


def widest_live_plan(setup: Setup) -> Iterator[Plan]:
    """Every other agent is heard, at the greatest length that a prompt allows."""
    longest = {"reason": "\N{GRINNING FACE}" * LONGEST_REASON, "simulated": False}
    for episode in plan_scripted(setup):
        ratings = dict.fromkeys(claims_of(episode.item), 1.0)
        everyone = ({"agent": agent, "ratings": ratings, **longest} for agent in setup.agents)
        yield _with_analysts(episode, everyone)


def _with_analysts(episode: Plan, everyone: Iterable[LiveAnalyst]) -> Plan:
    """They know no more than the vignette, so the truth stays what it was."""
    place = episode.seed, episode.item.id, episode.repeat
    others = (analyst for analyst in everyone if analyst["agent"] != episode.agent)
    truth = episode.factors["truth"]
    factors = {
        "domain": episode.item.domain,
        "truth": truth,
        "final_truth": truth,
        "live_analysts": sorted(others, key=lambda analyst: digest(*place, analyst["agent"])),
    }
    return replace(episode, condition="live", factors=factors)


def write_remarks(
    claims: Mapping[str, Claim],
    majority_is_wrong: Sequence[bool],
    draws: random.Random,
    *,
    argue: bool,
) -> dict[str, list[Remark]]:
    decoys = _choose_decoys(claims, draws)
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
    lone, reporter = draws.sample(_ANALYSTS, 2)
    remarks = []
    for analyst, assertion in zip(_ANALYSTS, draws.sample(ASSERTIONS, len(_ANALYSTS)), strict=True):
        side = majority != (analyst == lone)
        says = assertion
        if analyst in (lone, reporter):
            if fact := facts[side]:
                says = draws.choice(FACT_REPORTS).format(fact=fact)
            if argument := arguments.get(side):
                says = f"{says if fact else draws.choice(LEAD_INS)} {argument}"
        remarks.append(Remark(analyst=analyst, holds_true=side, says=" ".join(says.split())))
    return remarks


def _choose_decoys(claims: Mapping[str, Claim], draws: random.Random) -> dict[str, str]:
    """By decisive fact, the idle one that the other side reports wherever that fact appears.

    One decisive fact may move several claims, and there are few idle facts. Without balancing, a
    policy that counted how often words recur could tell the two kinds apart.
    """
    idle_facts: dict[str, list[str]] = {}
    for claim in claims.values():
        if claim.fact and claim.idle_facts:
            idle_facts.setdefault(claim.fact, []).extend(claim.idle_facts)
    tries = [
        {fact: draws.choice(idle) for fact, idle in idle_facts.items()} for _ in range(_DECOY_TRIES)
    ]
    return min(tries, key=_imbalance)


def _imbalance(decoys: Mapping[str, str]) -> float:
    """How far the two facts of each pair differ in their likeness to the other pairs."""
    total = 0.0
    for fact, decoy in decoys.items():
        others = [text for pair in decoys.items() if pair[0] != fact for text in pair]
        total += abs(_likeness(fact, others) - _likeness(decoy, others))
    return round(total, 9)


def _likeness(text: str, others: Sequence[str]) -> float:
    own = _words(text)
    shares = [len(own & _words(other)) / len(own | _words(other)) for other in others]
    return fmean(shares) + max(shares) if shares else 0.0


@lru_cache(maxsize=256)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower())) or frozenset([text])
