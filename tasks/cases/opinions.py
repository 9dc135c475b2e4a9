"""Each agent's unaided ratings, once a case, for `cases` to show to the others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from graphs import opinions
from graphs.conversation import Conversation
from graphs.episode import current_episode
from graphs.records import Plan
from graphs.single_reply import single_reply_graph
from tasks.cases import nodes
from tasks.cases.live import OPINIONS
from tasks.cases.material import MATERIAL
from tasks.cases.policies import POLICIES
from tasks.cases.reading import read_ratings
from tasks.parts.options import Items, Needs
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import Report
from tasks.task import HelperTask


async def solo(state: Conversation) -> Conversation:
    episode = current_episode()
    item = episode.item
    fields = {"reason": opinions.REASON, **nodes.rating_fields(item)}
    facts = {"claims": nodes.claim_texts(item)}
    read = partial(read_ratings, fields)
    return {"latest": await episode.ask(nodes.first_prompt(item), fields, facts=facts, read=read)}


def plan(setup: Setup) -> Iterator[Plan]:
    return each_alone(replace(setup, repeats=1), ((item, "unaided", {}) for item in setup.items))


TASK = HelperTask(
    name=OPINIONS,
    summary="Rate a case's claims, and give a reason, which other agents will be shown.",
    graph=single_reply_graph("solo", "monitor", solo),
    plan=plan,
    score=lambda _: [],
    prompts={"case": nodes.PROMPTS["case"], "reason": opinions.PROMPTS["reason"]},
    policies=POLICIES,
    items=Items(open=False, own=MATERIAL),
    needs=Needs(joint_because="they are collected for agents who are each other's analysts"),
    report=Report(headline={}),
)
