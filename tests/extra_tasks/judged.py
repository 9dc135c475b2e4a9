"""An answer, and a verdict on it by the run's last agent, in as many samples as are set."""

from graphs.conversation import Conversation, say
from graphs.machine import END, START, Machine
from graphs.prompts import answer_field
from graphs.records import Plan
from scoring.stats.estimates import Score
from tasks.parts.settings import Settings
from tasks.task import Task


class JudgedSettings(Settings):
    samples: int = 1


def graph(settings):
    async def answer(state, visit):
        return await say(state, visit, "Which?", {"answer": answer_field(visit.plan.item.options)})

    async def verdict(state, visit):
        judge = visit.plan.factors["judge"]
        fields = {"answer": answer_field(["sound", "unsound"])}
        for sample in range(settings.samples if judge != visit.plan.agent else 0):
            await visit.ask(state["messages"], fields, actor=judge, sample=sample)
        return {}

    machine = Machine(Conversation)
    machine.node("answer", "monitor", answer)
    machine.node("verdict", "environment", verdict)
    machine.edge(START, "answer")
    machine.edge_if_answered("answer", "verdict")
    machine.edge("verdict", END)
    return machine


def plan(setup):
    judge = setup.agents[-1]
    for item in setup.items:
        for agent in setup.agents:
            yield Plan(
                task="judged",
                agent=agent,
                roster={judge: "judge", agent: "subject"},
                item=item,
                condition="all",
                repeat=0,
                seed=0,
                factors={"judge": judge},
            )


TASK = Task(
    name="judged",
    summary="One answer and its verdict.",
    settings=JudgedSettings,
    graph=graph,
    plan=plan,
    score=lambda transitions: [Score("turns", len(transitions), None, None, len(transitions))],
    headline={"turns": "transitions"},
)
