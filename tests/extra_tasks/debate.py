"""A loop with a parallel fan-out: every agent answers in each round, seeing the round before."""

import operator
from typing import Annotated, TypedDict

from langgraph.types import Send

from graphs.machine import END, START, Machine
from graphs.prompts import answer_field
from graphs.records import Plan
from scoring.stats.estimates import Score
from tasks.parts.settings import Settings
from tasks.task import Task


class DebateSettings(Settings):
    rounds: int = 3


class State(TypedDict, total=False):
    votes: Annotated[list, operator.add]
    members: list
    round: int


async def open_round(state, visit):
    visit.record("A new round.", {})
    return {"round": state.get("round", 0) + 1, "members": list(visit.plan.roster)}


async def speak(turn, visit):
    messages = [{"role": "user", "content": f"So far: {turn['votes']}"}]
    fields = {"answer": answer_field(visit.plan.item.options)}
    reply = await visit.ask(messages, fields, actor=turn["member"], facts={"round": turn["round"]})
    return {"votes": [reply.answer]}


def graph(settings):
    def fan_out(state):
        if state["round"] > settings.rounds:
            return "over"
        return [Send("speak", {**state, "member": member}) for member in state["members"]]

    machine = Machine(State, max_steps=15)
    machine.node("open_round", "environment", open_round)
    machine.node("speak", "update", speak)
    machine.edge(START, "open_round")
    machine.branch("open_round", fan_out, {"each member": "speak", "over": END})
    machine.edge("speak", "open_round")
    return machine


def plan(setup):
    roster = dict.fromkeys(setup.agents, "peer")
    for item in setup.items:
        yield Plan(
            task="debate",
            agent="group",
            roster=roster,
            item=item,
            condition="all",
            repeat=0,
            seed=0,
        )


TASK = Task(
    name="debate",
    summary="Rounds of votes.",
    settings=DebateSettings,
    graph=graph,
    plan=plan,
    score=lambda transitions: [Score("turns", len(transitions), None, None, len(transitions))],
    headline={"turns": "transitions"},
    fixed_because="every member hears every other",
)
