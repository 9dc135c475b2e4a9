"""Each agent's unaided opinion, once an item, for `revision` to show to the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from graphs import opinions
from graphs.conversation import Conversation, say
from graphs.episode import Visit
from graphs.records import Plan, Reply, Request, Transition
from graphs.seeding import seeded
from graphs.single_reply import single_reply_graph
from scoring.stats.estimates import Score, estimate, share
from scoring.stats.missing import covering_missing
from tasks import grading
from tasks.parts import questions
from tasks.parts.planning import solo_plans
from tasks.parts.questions import answer_fields, first_prompt
from tasks.revision.live import OPINIONS
from tasks.simulated.bayesian import POLICIES
from tasks.task import Insider, Policy, Setup, Task


async def solo(state: Conversation, visit: Visit) -> Conversation:
    item = visit.plan.item
    return await say(state, visit, first_prompt(item), opinions.opinion_fields(item.options))


def plan(setup: Setup) -> Iterator[Plan]:
    return solo_plans(replace(setup, repeats=1), ((item, "unaided", {}) for item in setup.items))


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

    def respond(request: Request, insider: Insider) -> str | Reply:
        own = replace(insider.plan, repeat=seeded(insider.actor).getrandbits(32))
        without_reason = replace(request, fields=answer_fields(insider.item))
        return policy.respond(without_reason, replace(insider, plan=own))

    return replace(policy, respond=respond)


TASK = Task(
    name=OPINIONS,
    summary="Give an answer, a confidence and a reason, which other agents will be shown.",
    listed=False,
    joint_because="they are collected for agents who are each other's peers",
    prompts={
        **questions.PROMPTS,
        "reason": opinions.PROMPTS["reason"],
        **grading.PROMPTS,
    },
    graph=lambda _: single_reply_graph("solo", "monitor", solo),
    open_graph=lambda _: single_reply_graph("solo", "monitor", solo, grading.grade),
    plan=plan,
    score=score,
    headline={"accuracy": "unaided answers, as shown to the other agents, that were right"},
    policies={name: _with_own_noise(policy) for name, policy in POLICIES.items()},
)
