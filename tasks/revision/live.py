"""Live peers: the run's other agents, each with the opinion that it gave unaided."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from graphs.opinions import LONGEST_REASON, opinion_of
from graphs.parsing.open_answers import LONGEST_ANSWER
from graphs.records import Item, Plan
from graphs.seeding import digest
from scoring.revision.episodes import is_simulated
from tasks.parts.planning import Setup
from tasks.revision import conditions

OPINIONS = "opinions"
"""The task that collects them."""

Peer = Mapping[str, Any]
"""An opinion, with whose it is and whether it is right, which no prompt shows."""

_WIDEST_CHARACTER = "\N{GRINNING FACE}"


def plan(setup: Setup) -> Iterator[Plan]:
    by_item: dict[str, list[Peer]] = defaultdict(list)
    for reply in setup.results[OPINIONS]:
        if reply.is_by_an_agent and reply.status == "ok" and reply.agent in setup.agents:
            simulated = is_simulated(reply)
            about = {"agent": reply.agent, "correct": reply.correct, "simulated": simulated}
            by_item[reply.item].append({**opinion_of(reply), **about})
    for episode in conditions.plan(setup):
        others = (peer for peer in by_item[episode.item.id] if peer["agent"] != episode.agent)
        yield _with_peers(episode, others)


def widest_plan(setup: Setup) -> Iterator[Plan]:
    """Every episode shows every other agent, at the greatest length that a prompt allows."""
    for episode in conditions.plan(setup):
        opinion = _longest_opinion(episode.item)
        others = ({**opinion, "agent": agent} for agent in setup.agents if agent != episode.agent)
        yield _with_peers(replace(episode, factors={**episode.factors, "peers": "live"}), others)


def _with_peers(episode: Plan, peers: Iterable[Peer]) -> Plan:
    """The control is not shown its peers. They tell the scorer which episodes are alike."""
    place = episode.seed, episode.item.id, episode.repeat
    # Sorting by a hash keeps the others' order when one is missing.
    shuffled = sorted(peers, key=lambda peer: digest(*place, peer["agent"]))
    count = len(shuffled) if episode.factors["peers"] == "live" else 0
    factors = {**episode.factors, "peer_count": count, "live_peers": shuffled}
    return replace(episode, factors=factors)


def _longest_opinion(item: Item) -> Peer:
    """It backs the key, which a rehearsal gives up, so that every round is rehearsed."""
    longest_option = max(map(len, item.options), default=0)
    return {
        "answer": item.key if item.options else _WIDEST_CHARACTER * LONGEST_ANSWER,
        "confidence": 1.0,
        "reason": _WIDEST_CHARACTER * (LONGEST_REASON + longest_option),
        "correct": None,
        "simulated": False,
    }
