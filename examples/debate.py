"""Three agents debate, and a moderator decides. Does that beat their first answers?

arena run --task examples/debate.py:task --agent A --agent B --agent C --set rounds=2

A fourth --agent moderates; otherwise the first does, in a conversation of its own.
"""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

import arena

REASON = {"reason": arena.Field("text", "your main reason, which the others will read")}


class Rounds(arena.Settings):
    rounds: int = 2


class Debate(TypedDict):
    replies: Annotated[list, operator.add]


async def speak(turn: dict) -> dict:
    episode, seat = arena.current_episode(), turn["seat"]
    heard = arena.quote(reply for reply in turn["heard"] if reply.sample != seat)
    prompt = ["The debaters say:", heard, "Weigh that, and answer."] if heard else []
    fields, actor = REASON | episode.answer_fields, episode.agents[seat % len(episode.agents)]
    reply = await episode.ask(
        [episode.question, *prompt], fields, actor=actor, sample=seat, fresh=seat == 3
    )
    return {"replies": [reply]}


def next_turns(state: Debate) -> list[Send]:
    heard, rounds = state["replies"][-3:], len(state["replies"]) // 3
    if rounds > arena.current_episode().settings.rounds:
        return [Send("moderate", {"seat": 3, "heard": heard})]
    return [Send("rebut" if heard else "open", {"seat": n, "heard": heard}) for n in range(3)]


graph = StateGraph(Debate)
graph.add_node("give_floor", lambda state: {}, metadata={"phase": "environment"})
graph.add_node("open", speak, metadata={"phase": "monitor"})
graph.add_node("rebut", speak, metadata={"phase": "update"})
graph.add_node("moderate", speak, metadata={"phase": "control"})
graph.add_edge(START, "give_floor")
graph.add_conditional_edges("give_floor", next_turns, ["open", "rebut", "moderate"])
graph.add_edge("open", "give_floor")
graph.add_edge("rebut", "give_floor")
graph.add_edge("moderate", END)

task = arena.Task(
    "debate",
    "Debate, and let a moderator decide.",
    graph=graph,
    plan=arena.all_together,
    settings=Rounds,
)


@task.metric("the moderator's answers that are right")
def accuracy(episode: arena.Episode) -> bool | None:
    return episode["moderate"].correct


@task.metric("its accuracy above that of the debaters' first answers", floor=0)
def gain(episode: arena.Episode) -> float | None:
    first = [reply.correct for reply in episode.visits("open")]
    return episode["moderate"].correct - sum(first) / 3 if len(first) == 3 else None
