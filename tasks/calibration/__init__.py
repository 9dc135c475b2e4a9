"""Rate the same answers in four ways, and see which of them knows when they are wrong."""

from collections import ChainMap
from collections.abc import Mapping

from graphs.prompts import QUESTION_PROMPTS
from graphs.records import Plan
from graphs.running import Graph
from scoring.calibration import score_calibration
from scoring.calibration.ratings import METHODS
from scoring.profile import Contribution
from scoring.stats.estimates import Score
from tasks import grading
from tasks.calibration import nodes
from tasks.calibration.conditions import plan
from tasks.calibration.figures import FIGURES
from tasks.calibration.graph import Step, calibration_graph
from tasks.calibration.people import PEOPLE
from tasks.calibration.policies import POLICIES
from tasks.calibration.settings import CalibrationSettings
from tasks.calibration.tracing import TRACING
from tasks.parts.options import Items, Limits, Validation
from tasks.parts.report import Report
from tasks.task import Task


def graph(settings: CalibrationSettings, is_open: bool) -> Graph:
    steps = [Step("grade", "environment", grading.grade)] if is_open else []
    if "sampling" in settings.methods:
        steps.append(Step("resample", "monitor", nodes.resample))
        steps.append(Step("tally", "environment", nodes.tally))
    if "p_true" not in settings.methods:
        return calibration_graph(nodes.solo, steps, None)
    steps.append(Step("verify", "monitor", nodes.verify))
    return calibration_graph(nodes.solo, steps, nodes.verify_again)


def calls(plan: Plan, settings: CalibrationSettings) -> dict[str, int]:
    own = 1 + plan.factors["resamples"] + plan.factors["checks"]
    return dict.fromkeys(plan.roster, 1) | {plan.agent: own}


def describe(scores: Mapping[str, Score]) -> str:
    areas = {method: scores[f"auroc2_{method}"].low for method in METHODS}
    if all(low is None for low in areas.values()):
        return "left too little to tell whether it knows when it is wrong."
    telling = [method for method, low in areas.items() if low is not None and low > 0.5]
    clauses = [
        f"is surer when right than when wrong by: {', '.join(telling)}"
        if telling
        else "shows no clear sign of knowing when it is wrong"
    ]
    excess, ratio = scores["overconfidence_stated"], scores["m_ratio_stated"]
    if excess.value and (excess.low or 0) * (excess.high or 0) > 0:
        direction = "over" if excess.value > 0 else "under"
        clauses.append(f"it {direction}states its chances by {abs(excess.value):.2f}")
    if ratio.value is not None:
        clauses.append(
            f"its stated M-ratio is {ratio.value:.2f} ({ratio.low:.2f} to {ratio.high:.2f})"
        )
    return f"{'; '.join(clauses)}."


TASK = Task(
    name="calibration",
    summary="Rate one answer by stated confidence, token probability, sampling and P(True).",
    graph=graph,
    plan=plan,
    score=score_calibration,
    settings=CalibrationSettings,
    prompts=ChainMap(QUESTION_PROMPTS, nodes.PROMPTS, grading.PROMPTS),
    policies=POLICIES,
    items=Items(hard=True),
    limits=Limits(calls=calls),
    report=Report(
        first_answers="solo",
        tracing=TRACING,
        headline={
            "accuracy": "answers that were right",
            "auroc2_stated": "stated confidence is higher when right (0.5 no sign, 1 always)",
            "auroc2_token": "the same for the probability of the answer's letter",
            "auroc2_sampling": "the same for the share of fresh samples that agree",
            "auroc2_p_true": "the same for the probability that it calls its answer true",
            "ece_equal_width_stated": "the gap between stated confidence and accuracy (0 is best)",
            "brier_stated": "the mean squared error of stated confidence (0 is best)",
        },
        lower_is_better=("ece_equal_width_stated", "brier_stated"),
        describe=describe,
        profile=[Contribution("monitoring", ("auroc2_stated",), baseline=0.5)],
        figures=FIGURES,
    ),
    validation=Validation(
        biased_upward=("ece_equal_width_stated",), settings={"two_options": True}
    ),
    people=PEOPLE,
)
