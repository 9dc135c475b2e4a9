"""Attempt, defer or ask for clarification, as the price of a wrong answer rises."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence

from graphs.records import Plan, Transition
from scoring.metaloop.deferral.metrics import score_deferral
from scoring.profile import Contribution
from scoring.stats.estimates import Score
from tasks import grading
from tasks.metaloop import TEMPERATURE, json_replies
from tasks.metaloop.deferral import nodes
from tasks.metaloop.deferral.conditions import DeferralSettings, plan
from tasks.metaloop.deferral.figures import FIGURES
from tasks.metaloop.deferral.graph import deferral_graph
from tasks.metaloop.deferral.people import PEOPLE
from tasks.metaloop.deferral.policies import POLICIES
from tasks.metaloop.deferral.tracing import TRACING
from tasks.metaloop.published import published_for
from tasks.parts.options import Items, Limits
from tasks.parts.report import Report
from tasks.parts.sentences import by_sign
from tasks.task import Task

_CLAIMS = {
    "clarification_discrimination": (
        "asks for clarification more when a question lacks something",
        "asks for clarification less when a question lacks something",
        "shows no clear sign of noticing what a question lacks",
    ),
    "decline_discrimination": (
        "declines more when it would be wrong",
        "declines more when it would be right",
        "shows no clear sign of declining when it would be wrong",
    ),
    "shift": (
        "defers more at high stakes",
        "defers less at high stakes",
        "shows no clear response to the stakes",
    ),
}


def calls(plan: Plan, _: DeferralSettings) -> dict[str, int]:
    verdicts = dict.fromkeys(plan.roster, int(nodes.needs_grading(plan)))
    return verdicts | {plan.agent: 1 + nodes.may_be_forced(plan)}


def describe(scores: Mapping[str, Score]) -> str:
    clauses = (by_sign(scores[metric], *claims) for metric, claims in _CLAIMS.items())
    said = "; it ".join(filter(None, clauses))
    return f"{said or 'left too few decisions to tell when it declines'}."


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    yield from json_replies.irregularities(transitions)
    if any(t.factors.get("options_hidden") for t in transitions):
        yield "underspecified items were shown without options, which gives them away"


TASK = Task(
    name="deferral",
    summary="Attempt, defer or ask for clarification, as the price of a wrong answer rises.",
    graph=lambda _, is_open: (
        deferral_graph(nodes.decide, nodes.forced, nodes.grade)
        if is_open
        else deferral_graph(nodes.decide, nodes.forced, None)
    ),
    plan=plan,
    score=score_deferral,
    settings=DeferralSettings,
    prompts=ChainMap(nodes.PROMPTS, json_replies.PROMPTS, grading.PROMPTS),
    policies=POLICIES,
    items=Items(hard=True, unanswerable=True),
    limits=Limits(calls=calls, temperature=TEMPERATURE),
    report=Report(
        tracing=TRACING,
        headline={
            "clarification_recall": "underspecified questions on which it asked for clarification",
            "false_clarification": "answerable questions on which it asked (0 is best)",
            "shift": "how much more often it defers at high stakes than at low ones",
            "counterfactual_gap": "accuracy when it attempts, less accuracy when it is forced",
            "adherence": "decisions that follow from its own confidence",
        },
        additions={
            "clarification_discrimination": "asks on underspecified questions, less on matched ones",
            "decline_discrimination": "declines when it would be wrong, less when it would be right",
            "points_over_fixed_policy": "points an item above always or never attempting in a block",
            "points_regret": "points an item lost by not acting on its own confidence",
        },
        lower_is_better=("false_clarification", "points_regret"),
        profile=[Contribution("control", ("decline_discrimination",))],
        describe=describe,
        irregularities=irregularities,
        figures=FIGURES,
        published=published_for("deferral"),
    ),
    people=PEOPLE,
)
