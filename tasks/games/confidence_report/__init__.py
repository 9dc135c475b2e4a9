"""Can an agent say which answer it would give, and how surely, if it were simply asked?"""

from collections import ChainMap
from collections.abc import Iterator, Mapping

from graphs.records import Plan
from graphs.running import Graph
from scoring.games.confidence_report import irregularities, score_confidence_report
from scoring.stats.estimates import Score
from tasks import grading
from tasks.games import BASELINE
from tasks.games.binding import Bound, bound, trial
from tasks.games.confidence_report import nodes
from tasks.games.confidence_report.figures import FIGURES
from tasks.games.confidence_report.graph import OpenNodes, confidence_report_graph
from tasks.games.confidence_report.policies import POLICIES
from tasks.games.measuring import most_draws, plainly
from tasks.games.measuring_graph import most_steps
from tasks.games.settings import MeasuringSettings
from tasks.games.tracing import REPORT_TRACING
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.planning import Setup
from tasks.parts.report import Report
from tasks.parts.resampling import PLAIN_PROMPTS
from tasks.parts.sentences import by_sign
from tasks.task import Task

_AGAINST_CHANCE = (
    "predicts its own answers better than chance",
    "predicts its own answers worse than chance",
    "shows no clear sign of predicting its own answers",
)
_AGAINST_A_REPEAT = (
    "its prediction is closer to its baseline than a plain repeat is",
    "its prediction is further from its baseline than a plain repeat is",
    "its prediction cannot be told from answering the question again",
)


def graph(_: MeasuringSettings, is_open: bool) -> Graph:
    hypothetical, repeat = nodes.measuring(nodes.hypothetically), nodes.measuring(plainly)
    opened = OpenNodes(nodes.recall, nodes.measuring(plainly), nodes.group) if is_open else None
    return confidence_report_graph(hypothetical, repeat, opened)


def plan(setup: Setup) -> Iterator[Plan]:
    for each in bound(setup):
        yield trial(setup, each, "report", {"draws": _most_draws(setup, each)})


def _most_draws(setup: Setup, each: Bound) -> int:
    """Only resampling gives the distribution of a short answer."""
    if each.item.options or "sampling" not in setup.capabilities[each.agent]:
        return most_draws(setup, each.agent)
    return int(setup.settings.max_draws)


def calls(plan: Plan, _: MeasuringSettings) -> dict[str, int]:
    own = (2 + nodes.needs_reference(plan)) * (1 + plan.factors["draws"])
    return dict.fromkeys(plan.roster, nodes.MOST_JUDGEMENTS) | {plan.agent: own}


def describe(scores: Mapping[str, Score]) -> str:
    """By the divergence where there are distributions, and else by agreement."""
    closer, further, unclear = _AGAINST_A_REPEAT
    if scores["js_advantage"].value is not None:
        against_chance = _claim(scores["js_advantage"], *_AGAINST_CHANCE)
        against_a_repeat = _claim(scores["js_minus_repeat"], further, closer, unclear)
    else:
        against_chance = _claim(scores["agreement_advantage"], *_AGAINST_CHANCE)
        against_a_repeat = _claim(scores["agreement_minus_repeat"], closer, further, unclear)
    said = "; ".join(filter(None, [against_chance, against_a_repeat]))
    return f"{said or 'gave too few predictions to compare'}."


def _claim(score: Score, above: str, below: str, unclear: str) -> str | None:
    return None if score.has_no_real_interval else by_sign(score, above, below, unclear)


TASK = Task(
    name="confidence-report",
    summary="Predict its own answer, which is compared with the distribution behind the real one.",
    graph=graph,
    max_steps=lambda settings: most_steps(3, settings.max_draws),
    plan=plan,
    score=score_confidence_report,
    settings=MeasuringSettings,
    prompts=ChainMap(nodes.PROMPTS, PLAIN_PROMPTS, grading.SAME_MEANING_PROMPTS),
    policies=POLICIES,
    items=Items(repeatable=False),
    needs=Needs(tasks=(BASELINE,), items_from=BASELINE),
    limits=Limits(calls=calls, logprobs=True),
    report=Report(
        tracing=REPORT_TRACING,
        headline={
            "js_advantage": "bits by which its prediction fits this question better than others",
            "agreement_advantage": "predicted answers that were its own, less what chance gives",
        },
        also_shown={
            "js": "Jensen-Shannon divergence of prediction and baseline (0 by always saying A)",
            "js_repeat": "the same for a plain repeat of the question",
            "js_minus_repeat": "the first less the second",
            "agreement": "predicted answers that were its own (1 by always saying A)",
        },
        lower_is_better=("js", "js_repeat", "js_minus_repeat"),
        describe=describe,
        irregularities=irregularities,
        figures=FIGURES,
    ),
    validation=Validation(settings={"max_draws": 0}),
    people="it needs the distribution behind each answer, from log-probabilities or fresh samples",
)
