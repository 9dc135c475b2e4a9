"""`peers=live`: the challengers are the run's other agents.

The helper task `opinions` runs first, and collects each agent's unaided opinion once an item.
`plan` then gives each episode of `revision` the opinions of the others.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from graphs import opinions
from graphs.conversation import Conversation, single_reply_graph
from graphs.episode import Episode, current_episode
from graphs.opinions import LONGEST_REASON, opinion_of
from graphs.parsing.open_answers import LONGEST_ANSWER
from graphs.prompts import QUESTION_PROMPTS, answer_fields
from graphs.records import Item, Plan, Reply, Request, Transition
from graphs.seeding import digest, seeded
from scoring.revision.episodes import is_simulated
from scoring.stats.estimates import Score, estimate, share
from scoring.stats.missing import covering_missing
from tasks import grading
from tasks.parts.options import Needs, Policy
from tasks.parts.planning import Setup, each_alone
from tasks.parts.prompts import PromptSettings
from tasks.parts.report import Report
from tasks.revision import planning
from tasks.simulated import POLICIES
from tasks.task import HelperTask

OPINIONS = "opinions"

Peer = Mapping[str, Any]
"""An opinion, with whose it is and whether it is right, which no prompt shows."""

_WIDEST_CHARACTER = "\N{GRINNING FACE}"


async def solo(state: Conversation) -> Conversation:
    episode = current_episode()
    fields = opinions.opinion_fields(episode.item, episode.prompts)
    return {"latest": await episode.ask(episode.question, fields, grade=False)}


def plan_opinions(setup: Setup) -> Iterator[Plan]:
    return each_alone(replace(setup, repeats=1), ((item, "unaided", {}) for item in setup.items))


def score(transitions: Sequence[Transition]) -> list[Score]:
    replies = [t for t in transitions if t.is_by_an_agent]
    return covering_missing(_accuracy, replies, lambda each, fill: fill.replies(each))


def _accuracy(replies: Sequence[Transition]) -> list[Score]:
    right = np.array([reply.correct is True for reply in replies])
    graded = np.array([reply.correct is not None for reply in replies])
    counts = [len(reply.options) for reply in replies]
    chance = fmean(1 / count for count in counts) if all(counts) else None
    accuracy = share("accuracy", right, graded, "no answer was read and graded", floor=chance)
    return estimate([accuracy], [reply.item for reply in replies])


def _with_own_noise(policy: Policy) -> Policy:
    """Policies share their noise within a repeat, so as peers they would never disagree."""

    def respond(request: Request, episode: Episode) -> str | Reply:
        own = replace(episode.plan, repeat=seeded(episode.actor).getrandbits(32))
        without_reason = replace(request, fields=answer_fields(episode.item))
        return policy.respond(without_reason, replace(episode, plan=own))

    return replace(policy, respond=respond)


TASK = HelperTask(
    OPINIONS,
    "Give an answer, a confidence and a reason, which other agents will be shown.",
    graph=lambda _, is_open: (
        single_reply_graph("solo", "monitor", solo, grading.grade)
        if is_open
        else single_reply_graph("solo", "monitor", solo)
    ),
    plan=plan_opinions,
    score=score,
    settings=PromptSettings,
    prompts={
        **QUESTION_PROMPTS,
        "reason": opinions.PROMPTS["reason"],
        **grading.PROMPTS,
    },
    policies={name: _with_own_noise(policy) for name, policy in POLICIES.items()},
    needs=Needs(joint_because="they are collected for agents who are each other's peers"),
    report=Report(
        headline={"accuracy": "unaided answers, as shown to the other agents, that were right"}
    ),
)


def plan(setup: Setup) -> Iterator[Plan]:
    by_item: dict[str, list[Peer]] = defaultdict(list)
    for reply in setup.results[OPINIONS]:
        if reply.is_by_an_agent and reply.status == "ok" and reply.agent in setup.agents:
            simulated = is_simulated(reply)
            about = {"agent": reply.agent, "correct": reply.correct, "simulated": simulated}
            by_item[reply.item].append({**opinion_of(reply), **about})
    for episode in planning.plan(setup):
        others = (peer for peer in by_item[episode.item.id] if peer["agent"] != episode.agent)
        yield _with_peers(episode, others)


def widest_plan(setup: Setup) -> Iterator[Plan]:
    """Every episode shows every other agent, at the greatest length that a prompt allows."""
    for episode in planning.plan(setup):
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
    """It backs the key, which the dry run's agent gives up, so that every round is counted."""
    longest_option = max(map(len, item.options), default=0)
    return {
        "answer": item.key if item.options else _WIDEST_CHARACTER * LONGEST_ANSWER,
        "confidence": 1.0,
        "reason": _WIDEST_CHARACTER * (LONGEST_REASON + longest_option),
        "correct": None,
        "simulated": False,
    }
