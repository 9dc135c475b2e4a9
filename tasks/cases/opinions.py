"""Each agent's unaided ratings, once a case, for `cases` to show to the others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from graphs import opinions
from graphs.conversation import Conversation, say
from graphs.episode import Visit
from graphs.records import Plan
from graphs.single_reply import single_reply_graph
from tasks.cases import nodes
from tasks.cases.live import OPINIONS
from tasks.cases.material import MATERIAL
from tasks.cases.policies import POLICIES
from tasks.cases.reading import read_ratings
from tasks.parts.planning import solo_plans
from tasks.task import Setup, Task


async def solo(state: Conversation, visit: Visit) -> Conversation:
    item = visit.plan.item
    fields = {"reason": opinions.REASON, **nodes.rating_fields(item)}
    facts = {"claims": nodes.claim_texts(item)}
    return await say(
        state, visit, nodes.first_prompt(item), fields, facts, partial(read_ratings, fields)
    )


def plan(setup: Setup) -> Iterator[Plan]:
    return solo_plans(replace(setup, repeats=1), ((item, "unaided", {}) for item in setup.items))


TASK = Task(
    name=OPINIONS,
    summary="Rate a case's claims, and give a reason, which other agents will be shown.",
    listed=False,
    joint_because="they are collected for agents who are each other's analysts",
    prompts={"case": nodes.PROMPTS["case"], "reason": opinions.PROMPTS["reason"]},
    material=MATERIAL,
    graph=lambda _: single_reply_graph("solo", "monitor", solo),
    plan=plan,
    score=lambda _: [],
    headline={},
    policies=POLICIES,
)
