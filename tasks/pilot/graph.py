"""Choose a level, ask a round of questions at once, and choose again, until the level is found."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.types import Send

from graphs.machine import END, START, Machine, Node
from graphs.records import Status


class Pilot(TypedDict, total=False):
    outcomes: Annotated[list[tuple[int, Status, bool | None]], operator.add]
    """Each question's level, the reply's status, and whether it was right."""
    round: list[dict[str, Any]]
    """The state for each question that is asked next."""


def pilot_graph(choose: Node, solo: Node, most_rounds: int) -> Machine:
    def fan_out(state: Pilot) -> list[Send] | str:
        return [Send("solo", question) for question in state["round"]] or "found"

    machine = Machine(Pilot, max_steps=2 * most_rounds + 1)
    machine.node("choose", "environment", choose)
    machine.node("solo", "monitor", solo)
    machine.edge(START, "choose")
    machine.branch("choose", fan_out, {"each question": "solo", "found": END})
    machine.edge("solo", "choose")
    return machine
