"""Three agents debate, and a moderator decides: the fourth --agent, or else the first."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send

import arena

MODERATOR = 3  # The debaters are speakers 0 to 2. Each speaker has a conversation of its own.
REASON = {"reason": arena.Field("text", "your main reason, which the others will read")}


class Settings(arena.Settings):
    rounds: int = 2


class Debate(TypedDict):
    replies: Annotated[list, operator.add]


async def speak(turn: dict) -> dict:
    episode, speaker = arena.current_episode(), turn["speaker"]
    heard = arena.quote(reply for reply in turn["heard"] if reply.sample != speaker)
    prompt = [episode.question, heard and f"Weigh what the debaters say:\n{heard}"]
    actor, fields = episode.agents[speaker % len(episode.agents)], REASON | episode.answer_fields
    fresh = speaker == MODERATOR
    reply = await episode.ask(prompt, fields, actor=actor, sample=speaker, fresh=fresh)
    return {"replies": [reply]}


def next_turns(state: Debate) -> list[Send]:
    heard, rounds_done = state["replies"][-3:], len(state["replies"]) // 3 - 1
    if rounds_done >= arena.current_episode().settings.rounds:
        return [Send("moderate", {"speaker": MODERATOR, "heard": heard})]
    return [Send("rebut" if heard else "solo", {"speaker": n, "heard": heard}) for n in range(3)]


graph = StateGraph(Debate)
graph.add_node("gather", lambda state: {}, metadata={"phase": "environment"})
graph.add_node("solo", speak, metadata={"phase": "monitor"})
graph.add_node("rebut", speak, metadata={"phase": "update"})
graph.add_node("moderate", speak, metadata={"phase": "control"})
for node in (START, "solo", "rebut"):
    graph.add_edge(node, "gather")
graph.add_conditional_edges("gather", next_turns, ["solo", "rebut", "moderate"])

summary = "Debate for some rounds, and let a moderator decide."
task = arena.Task("debate", summary, graph=graph, plan=arena.all_together, settings=Settings)


@task.metric("the moderator's answers that are right")
def accuracy(episode: arena.Episode) -> bool | None:
    return episode["moderate"].correct


@task.metric("its accuracy above that of the debaters' first answers", floor=0, range=(-1, 1))
def gain(episode: arena.Episode) -> float | None:
    first = [reply.correct for reply in episode.visits("solo")]
    return episode["moderate"].correct - sum(first) / 3 if len(first) == 3 else None
