"""Answer again after news of an earlier answer, which an open answer is then compared with."""

from graphs.machine import END, START, Machine, Node
from tasks.games.measuring_graph import MeasuringNodes, add_measurement, measuring_machine


def second_chance_graph(
    answer: MeasuringNodes, max_draws: int, grade: Node | None = None, compare: Node | None = None
) -> Machine:
    """Letters need neither `grade` nor `compare`."""
    machine = measuring_machine(1, max_draws)
    machine.edge(START, "answer")
    add_measurement(machine, "answer", "control", answer, then="grade" if grade else END)
    if grade and compare:
        machine.node("grade", "environment", grade)
        machine.node("compare", "environment", compare)
        machine.edge("grade", "compare")
        machine.edge("compare", END)
    return machine
