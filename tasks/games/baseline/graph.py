"""The games' baseline: a measured answer, and two ratings of the question."""

from graphs.machine import END, START, Machine, Node
from tasks.games.measuring_graph import MeasuringNodes, add_measurement, measuring_machine


def baseline_graph(
    answer: MeasuringNodes, grade: Node | None, rate: Node, max_draws: int
) -> Machine:
    machine = measuring_machine(1, max_draws)
    add_measurement(machine, "answer", "monitor", answer, then="grade" if grade else "rate-self")
    machine.edge(START, "answer")
    if grade:
        machine.node("grade", "environment", grade)
        machine.edge("grade", "rate-self")
    machine.node("rate-self", "monitor", rate)
    machine.node("rate-others", "monitor", rate)
    machine.edge("rate-self", "rate-others")
    machine.edge("rate-others", END)
    return machine
