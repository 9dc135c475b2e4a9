"""The pilot of `--match-accuracy`: at which level is an agent right as often as was asked?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic import Field

from graphs.episode import current_episode
from graphs.prompts import QUESTION_PROMPTS, answer_fields, first_prompt, with_format
from graphs.records import Item, Message, Plan, Transition
from graphs.running import Graph
from scoring.stats.estimates import Score
from tasks.items.generated import Recipe, levels_around
from tasks.parts.options import Items, Limits
from tasks.parts.report import Report
from tasks.parts.settings import Settings
from tasks.pilot.graph import Pilot, pilot_graph
from tasks.pilot.search import ROUND, Search
from tasks.simulated.bayesian import POLICIES
from tasks.task import HelperTask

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


def graph(settings: PilotSettings, _: bool) -> Graph:
    async def choose(state: Pilot) -> Pilot:
        episode = current_episode()
        factors, asked = episode.plan.factors, len(state["outcomes"])
        search = Search(state["outcomes"], factors["target"], 1 / factors["choices"])
        level = search.next_level() if asked < settings.questions else None
        if level is None:
            found = search.finding()
            episode.record(f"The level is {found['level'] or 'not found'}.", found)
            return {"round": []}
        levels = list(islice(levels_around(level), min(ROUND, settings.questions - asked)))
        episode.record(f"{len(levels)} questions around level {level:.1f}.", {"levels": levels})
        return {"round": [{"number": n, "level": x} for n, x in enumerate(levels, start=asked)]}

    return pilot_graph(choose, solo)


async def solo(question: Mapping[str, Any]) -> Pilot:
    """Asked just as `revision` asks first, on questions that the run itself does not use."""
    episode = current_episode()
    factors, number = episode.plan.factors, question["number"]
    recipe = Recipe(tuple(factors["families"]), factors["choices"], episode.plan.seed)
    item = recipe.item(recipe.family_at(number), question["level"], f"pilot{number + 1}")
    fields = answer_fields(item)
    asked = Message(role="user", content=with_format(first_prompt(item), fields))
    # Retrying a failed call could change the next level, and void every later round.
    then = episode.recorded_before("choose", episode.visit + 1)
    went_on = then is not None and "levels" in then.facts
    reply = await episode.send([asked], fields, item=item, sample=number, retry=not went_on)
    return {"outcomes": [(question["level"], reply.status, reply.correct)]}


def finding(transitions: Sequence[Transition]) -> Mapping[str, Any]:
    """What one agent's pilot settled on. It is empty until the pilot has ended."""
    return next((t.facts for t in transitions if "level" in t.facts), {})


def score(transitions: Sequence[Transition]) -> list[Score]:
    found = finding(transitions)
    n, note = found["answers"], found["note"]
    if found["level"] is None:
        return [Score(metric, None, None, None, n, note) for metric in TASK.report.headline]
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


TASK = HelperTask(
    name="pilot",
    summary="Find the level of generated questions at which an agent has a given accuracy.",
    graph=graph,
    max_steps=lambda settings: 2 * math.ceil(settings.questions / ROUND) + 1,
    plan=lambda setup: (),
    score=score,
    settings=PilotSettings,
    prompts=QUESTION_PROMPTS,
    policies={
        name: replace(policy, expected=_EXPECTED.get(name, {})) for name, policy in POLICIES.items()
    },
    items=Items(open=False),
    limits=Limits(
        calls=lambda plan, settings: {plan.agent: settings.questions},
        no_retry_if=lambda transitions: finding(transitions).get("level") is not None,
    ),
    report=Report(
        headline={
            "level": "at which its questions start, from 1 to 12; a fraction mixes two levels",
            "expected_accuracy": "the pilot's estimate for that level",
        },
        describe=describe,
    ),
)
