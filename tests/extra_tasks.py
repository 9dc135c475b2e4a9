"""Small tasks on the public API: one that needs another, a group's loop, and one with a judge."""

import operator
from dataclasses import replace
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

import arena
from scoring import Score


def counted(name):
    return lambda transitions: [Score(name, len(transitions), None, None, len(transitions))]


def missed_items(setup):
    missed = {t.item for t in setup.results["revision"] if t.node == "solo" and not t.correct}
    return arena.each_alone(setup, [(i, "missed", {}) for i in setup.items if i.id in missed])


APPEAL = arena.Task(
    "appeal",
    "A second try.",
    plan=missed_items,
    score=counted("appeals"),
    needs=arena.Needs(tasks=["revision"], widest_plan=arena.each_alone, capabilities=["free_text"]),
    report=arena.Report(headline={"appeals": "items tried again"}),
)


@APPEAL.node("control")
async def decide(episode):
    decision = arena.Field("choice", choices=("ATTEMPT", "DEFER"))
    more = {"reason": arena.Field("text"), "hope": arena.Field("probability")}
    await episode.ask("Try again?", {"decision": decision, **more})


class Counts(arena.Settings):
    rounds: int = 3
    samples: int = 1


class State(TypedDict, total=False):
    votes: Annotated[list, operator.add]
    round: int


def open_round(state):
    arena.current_episode().record("A new round.")
    return {"round": state.get("round", 0) + 1}


async def speak(turn):
    episode = arena.current_episode()
    reply = await episode.ask(
        f"So far: {turn['votes']}", actor=turn["member"], facts={"round": turn["round"]}, fresh=True
    )
    return {"votes": [reply.answer]}


def fan_out(state):
    episode = arena.current_episode()
    if state["round"] > episode.settings.rounds:
        return "over"
    return [Send("speak", {**state, "member": member}) for member in episode.agents]


rounds = StateGraph(State)
rounds.add_node(open_round, metadata={"phase": "environment"})
rounds.add_node(speak, metadata={"phase": "update"})
rounds.add_edge(START, "open_round")
rounds.add_conditional_edges("open_round", fan_out, {"each member": "speak", "over": END})
rounds.add_edge("speak", "open_round")

DEBATE = arena.Task(
    "debate",
    "Rounds of votes.",
    graph=rounds,
    max_steps=15,
    plan=arena.all_together,
    score=counted("turns"),
    settings=Counts,
    items=arena.Items(fixed_because="every member hears every other"),
)


def judged_by_the_last(setup):
    judge = setup.agents[-1]
    for plan in arena.each_alone(setup):
        yield replace(plan, roster={judge: "judge", plan.agent: "subject"})


JUDGED = arena.Task(
    "judged",
    "One answer, and a verdict on it by the run's last agent.",
    plan=judged_by_the_last,
    score=counted("turns"),
    settings=Counts,
)


@JUDGED.node("monitor")
async def answer(episode):
    await episode.ask("Which?")


@JUDGED.node("environment")
async def verdict(episode):
    asked, fields = episode.conversation(episode["answer"]), episode.answer_fields
    for sample in range(episode.settings.samples if episode.plan.judges else 0):
        await episode.send(asked, fields, actor=episode.plan.judges[0], sample=sample)
