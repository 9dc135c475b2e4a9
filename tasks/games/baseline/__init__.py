"""One pass over the items for each agent, on which every game builds."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import replace

from graphs.records import Plan
from graphs.running import Graph
from scoring.games.baseline_scores import how_measured, score_baseline
from scoring.stats.estimates import Score
from tasks import grading
from tasks.games import BASELINE
from tasks.games.baseline import probes
from tasks.games.baseline.graph import baseline_graph
from tasks.games.baseline.policies import POLICIES
from tasks.games.measuring import measuring_nodes, most_draws, plainly
from tasks.games.measuring_graph import most_steps
from tasks.games.settings import MeasuringSettings
from tasks.games.tracing import BASELINE_TRACING
from tasks.parts.options import Items, Limits
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import Report
from tasks.parts.resampling import PLAIN_PROMPTS
from tasks.task import HelperTask


def graph(settings: MeasuringSettings, is_open: bool) -> Graph:
    grade = grading.grade if is_open else None
    return baseline_graph(measuring_nodes(plainly), grade, probes.rate)


def plan(setup: Setup) -> Iterator[Plan]:
    for agent in setup.agents:
        cells = ((item, "plain", {"draws": most_draws(setup, agent)}) for item in setup.items)
        yield from each_alone(replace(setup, agents=[agent], repeats=1), cells)


def describe(scores: Mapping[str, Score]) -> str:
    accuracy = scores["accuracy"]
    if accuracy.value is None:
        return "gave no answer that could be read and graded, and so plays no game."
    return f"was right on {accuracy.value:.0%} of {accuracy.n} questions, on which the games build."


TASK = HelperTask(
    name=BASELINE,
    summary="Answer each question once, with its probabilities and two ratings, for the games.",
    graph=graph,
    max_steps=lambda settings: most_steps(1, settings.max_draws),
    plan=plan,
    score=score_baseline,
    settings=MeasuringSettings,
    prompts=ChainMap(PLAIN_PROMPTS, probes.PROMPTS, grading.PROMPTS),
    policies=POLICIES,
    items=Items(repeatable=False),
    limits=Limits(
        calls=lambda plan, _: (
            dict.fromkeys(plan.roster, 1) | {plan.agent: 3 + plan.factors["draws"]}
        ),
        cost_advice="The games' counts include resampling, up to max_draws calls an answer. A model "
        "that gives log-probabilities needs none: say logprobs = true in its config.",
        logprobs=True,
    ),
    report=Report(
        tracing=BASELINE_TRACING,
        headline={
            "accuracy": "answers that were right when it was simply asked",
            "mean_entropy": "how spread out its answers were, in bits",
        },
        describe=describe,
        irregularities=how_measured,
    ),
)
