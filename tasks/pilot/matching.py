"""Put the pilot before a run's tasks, and give each agent the questions of its own level."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

from graphs.records import Plan
from tasks.errors import InputError
from tasks.items.generated import Recipe
from tasks.items.generated.family import LEVELS
from tasks.parts.planning import Planner, Setup
from tasks.pilot import TASK as PILOT
from tasks.pilot import finding, pilot_plan
from tasks.pilot.steering import first_answers, steer
from tasks.task import Task


def with_pilot(tasks: Sequence[Task], recipe: Recipe, target: float) -> list[Task]:
    if target <= 1 / recipe.choices:
        raise InputError(
            f"--match-accuracy is {target:g}, and guessing among {recipe.choices} options already "
            f"gets {1 / recipe.choices:.2f}. Choose a higher one, such as 0.7."
        )

    def at_own_levels(plan: Planner) -> Planner:
        def plan_each(setup: Setup) -> Iterator[Plan]:
            for agent in setup.agents:
                own = {
                    need: [t for t in transitions if t.agent == agent]
                    for need, transitions in setup.results.items()
                }
                if start := finding(own.get(PILOT.name, [])).get("level"):
                    levels = steer(
                        count=len(setup.items),
                        start=start,
                        target=target,
                        chance=1 / recipe.choices,
                        pilot=list(first_answers(own[PILOT.name]).values()),
                        answers=first_answers(own.get(setup.task, ())),
                        planned=setup.planned.get(agent, ()),
                        ahead=setup.ahead,
                    )
                    items = list(recipe.items(iter(levels)))
                    yield from plan(replace(setup, agents=[agent], items=items, results=own))

        return plan_each

    def at_both_ends(plan: Planner) -> Planner:
        def plan_widest(setup: Setup) -> Iterable[Plan]:
            ends = islice(cycle([LEVELS[-1], LEVELS[0]]), len(setup.items))
            return plan(replace(setup, items=list(recipe.items(ends))))

        return plan_widest

    pilot = PILOT.replace(
        plan=lambda setup: [pilot_plan(agent, recipe, target) for agent in setup.agents]
    )
    matched = [
        task
        # One that draws on another task's results already has that task's questions.
        if task.items.own or task.needs.tasks
        else task.replace(
            plan=at_own_levels(task.plan),
            needs=replace(
                task.needs,
                tasks=[PILOT.name],
                own_results=True,
                widest_plan=at_both_ends(task.needs.widest_plan or task.plan),
            ),
        )
        for task in tasks
    ]
    return [pilot, *matched]
