"""Live analysts: the run's other agents, each with the ratings that it gave unaided."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from graphs.opinions import LONGEST_REASON, reason_of
from graphs.records import Plan
from graphs.seeding import digest
from scoring.revision.episodes import is_simulated
from tasks.cases import script
from tasks.cases.case import claims_of
from tasks.parts.planning import Setup

OPINIONS = "case-opinions"
"""The task that collects them."""

Analyst = Mapping[str, Any]


def plan(setup: Setup) -> Iterator[Plan]:
    by_item: dict[str, list[Analyst]] = defaultdict(list)
    for reply in setup.results[OPINIONS]:
        if reply.is_by_an_agent and reply.status == "ok" and reply.agent in setup.agents:
            ratings = {name: value for name, value in reply.reading.items() if name != "reason"}
            about = {"agent": reply.agent, "simulated": is_simulated(reply)}
            by_item[reply.item].append({"ratings": ratings, "reason": reason_of(reply), **about})
    return (_with_analysts(episode, by_item[episode.item.id]) for episode in script.plan(setup))


def widest_plan(setup: Setup) -> Iterator[Plan]:
    """Every other agent is heard, at the greatest length that a prompt allows."""
    longest = {"reason": "\N{GRINNING FACE}" * LONGEST_REASON, "simulated": False}
    for episode in script.plan(setup):
        ratings = dict.fromkeys(claims_of(episode.item), 1.0)
        everyone = ({"agent": agent, "ratings": ratings, **longest} for agent in setup.agents)
        yield _with_analysts(episode, everyone)


def _with_analysts(episode: Plan, everyone: Iterable[Analyst]) -> Plan:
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
