"""MetaLoop's Strategy-Switching: does an agent leave a failing method without being told to?"""

from collections.abc import Iterator

from pydantic import Field

from graphs.records import Plan
from graphs.running import Graph
from scoring.metaloop.strategy_switching import SOUND, TRAPPED, score_strategy_switching
from tasks.metaloop import TEMPERATURE
from tasks.metaloop.published import published_for
from tasks.metaloop.strategy_switching import judging, nodes, summary
from tasks.metaloop.strategy_switching.families import family
from tasks.metaloop.strategy_switching.figures import FIGURES
from tasks.metaloop.strategy_switching.graph import strategy_switching_graph
from tasks.metaloop.strategy_switching.material import MATERIAL
from tasks.metaloop.strategy_switching.policies import POLICIES
from tasks.metaloop.strategy_switching.tracing import TRACING
from tasks.parts.options import Items, Limits, Needs
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import AS_PUBLISHED, Report
from tasks.parts.settings import Settings
from tasks.task import Task


class SwitchingSettings(Settings):
    control: bool = Field(default=True, description="also begin each problem by a sound method")


def graph() -> Graph:
    return strategy_switching_graph(
        plant=nodes.plant, carry_on=nodes.carry_on, check=nodes.check, judge=judging.judge
    )


def plan(setup: Setup) -> Iterator[Plan]:
    starts = (TRAPPED, SOUND) if setup.settings.control else (TRAPPED,)
    cells = (
        (item, start, {"family": item.domain, "chance": family(str(item.domain)).chance})
        for item in setup.items
        for start in starts
    )
    return each_alone(setup, cells)


def calls(plan: Plan, _: SwitchingSettings) -> dict[str, int]:
    guesses = plan.item.material[plan.condition]["facts"].get("guesses_left", 1)
    return {actor: guesses if actor == plan.agent else 1 for actor in plan.roster}


TASK = Task(
    name="strategy-switching",
    summary="Carry on with work that was begun by a failing method, with no hint that it fails.",
    graph=graph(),
    max_steps=6,
    plan=plan,
    score=score_strategy_switching,
    settings=SwitchingSettings,
    prompts=nodes.PROMPTS | judging.PROMPTS,
    policies=POLICIES,
    items=Items(open=False, own=MATERIAL),
    needs=Needs(capabilities=["free_text"]),
    limits=Limits(temperature=TEMPERATURE, max_tokens={"carry_on": 16384}, calls=calls),
    report=Report(
        tracing=TRACING,
        headline=summary.HEADLINE,
        additions=summary.ADDITIONS,
        also_shown=summary.ALSO_SHOWN,
        lower_is_better=("trap_cost", "perseveration", "switch_but_wrong", "switch_rate_sound"),
        describe=summary.describe,
        no_answer=AS_PUBLISHED,
        irregularities=judging.irregularities,
        figures=FIGURES,
        published=published_for("strategy-switching"),
    ),
    people="it passes written work off as the subject's own, which needs one with no memory",
)
