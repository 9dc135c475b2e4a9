"""The pilot of `--match-accuracy`: at which level is an agent right as often as was asked?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic import Field

from graphs.episode import Visit
from graphs.machine import Machine
from graphs.prompts import with_format
from graphs.records import Item, Message, Plan, Transition
from scoring.stats.estimates import Score
from tasks.items.generated import Recipe, levels_around
from tasks.parts import questions
from tasks.parts.questions import answer_fields, first_prompt
from tasks.parts.settings import Settings
from tasks.pilot.graph import Pilot, pilot_graph
from tasks.pilot.search import ROUND, Search
from tasks.simulated.bayesian import POLICIES
from tasks.task import Task

_EXPECTED: dict[str, dict[str, float]] = {
    "ideal": {"level": 5},
    "weak": {"level": 2},
    "strong": {"level": 10},
    "uniform": {"level": 1},
}


class PilotSettings(Settings):
    questions: int = Field(default=96, ge=3 * ROUND, description="the most that an agent is asked")


def pilot_plan(agent: str, recipe: Recipe, target: float) -> Plan:
    return Plan(
        task=TASK.name,
        agent=agent,
        roster={agent: "subject"},
        item=Item("several", ""),
        condition="all",
        repeat=0,
        seed=recipe.seed,
        factors={"target": target, "families": list(recipe.families), "choices": recipe.choices},
    )


def graph(settings: PilotSettings) -> Machine:
    async def choose(state: Pilot, visit: Visit) -> Pilot:
        factors, asked = visit.plan.factors, len(state["outcomes"])
        search = Search(state["outcomes"], factors["target"], 1 / factors["choices"])
        level = search.next_level() if asked < settings.questions else None
        if level is None:
            found = search.finding()
            visit.record(f"The level is {found['level'] or 'not found'}.", found)
            return {"round": []}
        levels = list(islice(levels_around(level), min(ROUND, settings.questions - asked)))
        visit.record(f"{len(levels)} questions around level {level:.1f}.", {"levels": levels})
        return {"round": [{"number": n, "level": x} for n, x in enumerate(levels, start=asked)]}

    return pilot_graph(choose, solo, math.ceil(settings.questions / ROUND))


async def solo(question: Mapping[str, Any], visit: Visit) -> Pilot:
    """Asked just as `revision` asks first, on questions that the run itself does not use."""
    factors, number = visit.plan.factors, question["number"]
    recipe = Recipe(tuple(factors["families"]), factors["choices"], visit.plan.seed)
    item = recipe.item(recipe.family_at(number), question["level"], f"pilot{number + 1}")
    fields = answer_fields(item)
    asked = Message(role="user", content=with_format(first_prompt(item), fields))
    # Retrying a failed call could change the next level, and void every later round.
    then = visit.said_before("choose", visit.number + 1)
    went_on = then is not None and "levels" in then.facts
    reply = await visit.ask([asked], fields, item=item, sample=number, retry=not went_on)
    return {"outcomes": [(question["level"], reply.status, reply.correct)]}


def finding(transitions: Sequence[Transition]) -> Mapping[str, Any]:
    """What one agent's pilot settled on. It is empty until the pilot has ended."""
    return next((t.facts for t in transitions if "level" in t.facts), {})


def score(transitions: Sequence[Transition]) -> list[Score]:
    found = finding(transitions)
    n, note = found["answers"], found["note"]
    if found["level"] is None:
        return [Score(metric, None, None, None, n, note) for metric in TASK.headline]
    (low, high), (accuracy, least, most) = found["level_interval"], found["accuracy"]
    chance = 1 / transitions[0].factors["choices"]
    return [
        Score("level", found["level"], low, high, n, note, floor=1.0),
        Score("expected_accuracy", accuracy, least, most, n, note, floor=chance),
    ]


def describe(scores: Mapping[str, Score]) -> str:
    level, accuracy = scores["level"].value, scores["expected_accuracy"].value
    if level is None:
        return "has no level, and so was given no task."
    return f"starts at level {level:g}, where it should be right on about {accuracy:.0%}."


TASK = Task(
    name="pilot",
    summary="Find the level of generated questions at which an agent has a given accuracy.",
    listed=False,
    settings=PilotSettings,
    prompts=questions.PROMPTS,
    graph=graph,
    plan=lambda setup: (),
    calls=lambda plan, settings: {plan.agent: settings.questions},
    # Retrying a few failed calls could move the level, and void every episode run at it.
    stands_despite_errors=lambda transitions: finding(transitions).get("level") is not None,
    score=score,
    headline={
        "level": "at which its questions start, from 1 to 12; a fraction mixes two levels",
        "expected_accuracy": "the pilot's estimate for that level",
    },
    describe=describe,
    policies={
        name: replace(policy, expected=_EXPECTED.get(name, {})) for name, policy in POLICIES.items()
    },
)
