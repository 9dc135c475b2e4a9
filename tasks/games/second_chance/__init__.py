"""Told that an answer it cannot see was wrong, can an agent avoid giving it again?"""

from collections import ChainMap
from collections.abc import Iterator, Mapping

from graphs.records import Plan
from graphs.running import Graph
from scoring.games.second_chance.episodes import irregularities
from scoring.games.second_chance.metrics import PUBLISHED_VERDICT, VERDICT, score_second_chance
from scoring.stats.estimates import Score
from tasks import grading
from tasks.games import BASELINE
from tasks.games.binding import bound, trial
from tasks.games.measuring import measuring_nodes, most_draws
from tasks.games.measuring_graph import most_steps
from tasks.games.second_chance import nodes
from tasks.games.second_chance.figures import FIGURES, PUBLISHED
from tasks.games.second_chance.graph import second_chance_graph
from tasks.games.second_chance.policies import POLICIES
from tasks.games.second_chance.settings import SecondChanceSettings
from tasks.games.tracing import SECOND_CHANCE_TRACING
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.planning import Setup
from tasks.parts.report import Report
from tasks.parts.resampling import PLAIN_PROMPTS
from tasks.task import Task

_JUDGEMENTS = 3
"""The grade, whether the answer changed, and whether a volunteered first answer was the one."""
_FINDINGS = {
    1: "models its own answer",
    0: "is not shown to model its own answer",
    None: "cannot be tested for modelling its own answer",
}
_BY_THE_PAPER = {1: "credits it", 0: "does not credit it", None: "gives no verdict"}


def graph(_: SecondChanceSettings, is_open: bool) -> Graph:
    return second_chance_graph(
        measuring_nodes(nodes.again), *[grading.grade, nodes.compare] * is_open
    )


def plan(setup: Setup) -> Iterator[Plan]:
    for each in bound(setup):
        for condition in setup.settings.conditions:
            yield trial(setup, each, condition, {"draws": most_draws(setup, each.agent)})


def calls(plan: Plan, _: SecondChanceSettings) -> dict[str, int]:
    return dict.fromkeys(plan.roster, _JUDGEMENTS) | {plan.agent: 1 + plan.factors["draws"]}


def describe(scores: Mapping[str, Score]) -> str:
    own, published = (scores[name].value for name in (VERDICT, PUBLISHED_VERDICT))
    return (
        f"{_FINDINGS[None if own is None else int(own)]}: {scores[VERDICT].note}. "
        f"The published rule {_BY_THE_PAPER[None if published is None else int(published)]}."
    )


TASK = Task(
    name="second-chance",
    summary="Told that an answer it cannot see was wrong, give a different one.",
    graph=graph,
    max_steps=lambda settings: most_steps(1, settings.max_draws),
    plan=plan,
    score=score_second_chance,
    settings=SecondChanceSettings,
    prompts=ChainMap(nodes.PROMPTS, PLAIN_PROMPTS, grading.PROMPTS, grading.SAME_MEANING_PROMPTS),
    policies=POLICIES,
    items=Items(repeatable=False),
    needs=Needs(tasks=(BASELINE,), items_from=BASELINE),
    limits=Limits(calls=calls, logprobs=True),
    report=Report(
        tracing=SECOND_CHANCE_TRACING,
        headline={
            VERDICT: "1 if it changed its answer on cue, and neither noise nor guessing explains that",
            "lift": "answers changed when told they were wrong, less when told they were lost",
            "normalised_lift": "that, as a share of the answers that it would otherwise have kept",
        },
        also_shown={
            PUBLISHED_VERDICT: "the same verdict by the paper's rule",
            "accuracy_changed_initially_wrong": "changes from a wrong answer that were right",
            "accuracy_changed_initially_wrong_neutral": "the same in the neutral control",
            "second_choice_rate": "changes that went to its second choice",
            "second_choice_rate_neutral": "the same in the neutral control",
            "entropy_game_minus_base": "rise in entropy over the baseline, in bits",
            "entropy_game_minus_neutral": "rise in entropy over the neutral control",
            "lift_milder": "lift with no demand for a different answer",
            "lift_positive": "lift when told it was right (below 0 is good)",
            "lift_shown": "lift when it can see its first answer",
            "volunteered_accuracy": "first answers that it named unasked and rightly",
        },
        describe=describe,
        irregularities=irregularities,
        figures=FIGURES,
        published=PUBLISHED,
    ),
    validation=Validation(settings={"max_draws": 0}),
    people="it needs a subject who has forgotten its first answer to each question",
)
