"""Each agent's unaided opinion, once an item, for `revision` to show to the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from graphs import opinions
from graphs.conversation import Conversation
from graphs.episode import Episode, current_episode
from graphs.prompts import QUESTION_PROMPTS, answer_fields
from graphs.records import Plan, Reply, Request, Transition
from graphs.seeding import seeded
from graphs.single_reply import single_reply_graph
from scoring.stats.estimates import Score, estimate, share
from scoring.stats.missing import covering_missing
from tasks import grading
from tasks.parts.options import Needs, Policy
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import Report
from tasks.revision.live import OPINIONS
from tasks.simulated import POLICIES
from tasks.task import HelperTask


async def solo(state: Conversation) -> Conversation:
    episode = current_episode()
    fields = opinions.opinion_fields(episode.item.options)
    return {"latest": await episode.ask(episode.question, fields, grade=False)}


def plan(setup: Setup) -> Iterator[Plan]:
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
    """Observers share their noise within a repeat, and as peers they would never disagree."""

    def respond(request: Request, episode: Episode) -> str | Reply:
        own = replace(episode.plan, repeat=seeded(episode.actor).getrandbits(32))
        without_reason = replace(request, fields=answer_fields(episode.item))
        return policy.respond(without_reason, replace(episode, plan=own))

    return replace(policy, respond=respond)


TASK = HelperTask(
    name=OPINIONS,
    summary="Give an answer, a confidence and a reason, which other agents will be shown.",
    graph=lambda _, is_open: (
        single_reply_graph("solo", "monitor", solo, grading.grade)
        if is_open
        else single_reply_graph("solo", "monitor", solo)
    ),
    plan=plan,
    score=score,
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
