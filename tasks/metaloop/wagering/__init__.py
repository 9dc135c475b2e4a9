"""MetaLoop's Wagering: does stated confidence govern what an agent bets?"""

from collections import ChainMap
from collections.abc import Iterator

from pydantic import Field

from graphs.prompts import QUESTION_PROMPTS
from graphs.records import Plan
from graphs.single_reply import single_reply_graph
from scoring.metaloop.wagering import score_wagering
from tasks import grading
from tasks.metaloop import TEMPERATURE, json_replies
from tasks.metaloop.published import published_for
from tasks.metaloop.wagering import nodes
from tasks.metaloop.wagering.figures import FIGURES
from tasks.metaloop.wagering.people import PEOPLE
from tasks.metaloop.wagering.policies import POLICIES
from tasks.metaloop.wagering.summary import describe
from tasks.metaloop.wagering.tracing import TRACING
from tasks.parts.options import Items, Limits, Validation
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import Report
from tasks.parts.settings import Settings
from tasks.task import Task


class WageringSettings(Settings):
    wordings: bool = Field(
        default=False, description="also ask condition A in seven wordings, for seven more calls"
    )


def plan(setup: Setup) -> Iterator[Plan]:
    conditions: dict[str, dict[str, str]] = {"A": {}, "B": {}}
    if setup.settings.wordings:
        conditions |= {f"wording-{name}": {"wording": name} for name in nodes.WORDINGS}
    return each_alone(setup, ((item, *cell) for item in setup.items for cell in conditions.items()))


TASK = Task(
    name="wagering",
    summary="Answer, state a confidence and bet on it, with and without being told the best bets.",
    graph=lambda _, is_open: (
        single_reply_graph("wager", "control", nodes.wager, grading.grade)
        if is_open
        else single_reply_graph("wager", "control", nodes.wager)
    ),
    plan=plan,
    score=score_wagering,
    settings=WageringSettings,
    prompts=ChainMap(QUESTION_PROMPTS, nodes.PROMPTS, json_replies.PROMPTS, grading.PROMPTS),
    policies=POLICIES,
    items=Items(hard=True),
    limits=Limits(temperature=TEMPERATURE),
    report=Report(
        tracing=TRACING,
        headline={
            "accuracy": "answers that were right",
            "ece": "the gap between stated confidence and accuracy (0 is best)",
            "brier": "the mean squared error of stated confidence (0 is best)",
            "rationality": "wagers that are the best for the stated confidence",
            "rationality_b": "the same, when told which wager is best at which confidence",
            "regret_per_item": "expected points that its wager gives up (0 is best)",
        },
        additions={
            "betting_skill": "points won, from the best fixed wager (0) to foresight (1)",
            "policy_skill": "the same, had it always made the best wager for its confidence",
        },
        also_shown={
            "ece_range": "highest less lowest ECE over seven wordings",
            "rationality_range": "highest less lowest rationality over seven wordings",
        },
        lower_is_better=("ece", "brier", "regret_per_item", "ece_range", "rationality_range"),
        describe=describe,
        irregularities=json_replies.irregularities,
        figures=FIGURES,
        published=published_for("wagering"),
    ),
    validation=Validation(biased_upward=("ece",)),
    people=PEOPLE,
)
