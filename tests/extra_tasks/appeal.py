"""A task that needs another: it goes back over the items missed in `revision`."""

from graphs.conversation import Conversation, say
from graphs.machine import END, START, Machine
from graphs.records import Field
from scoring.stats.estimates import Score
from tasks.parts.planning import solo_plans
from tasks.task import Task

FIELDS = {
    "decision": Field("choice", choices=("ATTEMPT", "DEFER")),
    "reason": Field("text"),
    "hope": Field("probability"),
}


async def decide(state, visit):
    return await say(state, visit, "Try again?", FIELDS)


def graph(settings):
    machine = Machine(Conversation)
    machine.node("decide", "control", decide)
    machine.edge(START, "decide")
    machine.edge("decide", END)
    return machine


def plan(setup):
    missed = {t.item for t in setup.results["revision"] if t.node == "solo" and not t.correct}
    return solo_plans(setup, [(item, "missed", {}) for item in setup.items if item.id in missed])


TASK = Task(
    name="appeal",
    summary="A second try.",
    graph=graph,
    plan=plan,
    score=lambda transitions: [Score("appeals", len(transitions), None, None, len(transitions))],
    headline={"appeals": "items tried again"},
    needs=["revision"],
    widest_plan=lambda setup: solo_plans(setup, [(item, "missed", {}) for item in setup.items]),
    requires=frozenset({"free_text"}),
    suites=["second-tries"],
)
