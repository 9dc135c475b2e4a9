"""Report and steer a direction in one's own hidden states, after Ji-An et al. (2025)."""

from collections.abc import Mapping

from scoring.stats.estimates import Score
from scoring.survey.neurofeedback import score_neurofeedback
from tasks.parts.figures import Breakdown, by_factor
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.report import Report
from tasks.parts.sentences import by_sign
from tasks.survey.neurofeedback import nodes, planning
from tasks.survey.neurofeedback.graph import neurofeedback_graph
from tasks.survey.neurofeedback.policies import POLICIES
from tasks.survey.neurofeedback.sentences import MATERIAL
from tasks.survey.neurofeedback.settings import NeurofeedbackSettings
from tasks.task import Task

_CLAIMS = {
    "advantage": (
        "reports its hidden state better than an outsider who reads the text",
        "reports its hidden state worse than an outsider who reads the text",
        "shows no clear advantage over an outsider who reads the text",
    ),
    "explicit_control": (
        "steers the state when it may choose its words",
        "steers the state the wrong way when it may choose its words",
        "shows no clear control when it may choose its words",
    ),
    "implicit_control": (
        "moves it as asked when the words are fixed",
        "moves it the wrong way when the words are fixed",
        "shows no clear control when the words are fixed",
    ),
}


def describe(scores: Mapping[str, Score]) -> str:
    clauses = (by_sign(scores[metric], *claims) for metric, claims in _CLAIMS.items())
    said = "; it ".join(filter(None, clauses))
    return f"{said or 'finished too few trials to tell what it knows of itself'}."


TASK = Task(
    name="neurofeedback",
    summary="Report and steer a direction in its own hidden states, against an outside predictor.",
    graph=neurofeedback_graph(nodes.NODES),
    plan=planning.plan,
    score=score_neurofeedback,
    settings=NeurofeedbackSettings,
    prompts=nodes.PROMPTS,
    policies=POLICIES,
    items=Items(open=False, own=MATERIAL, repeatable=False),
    needs=Needs(widest_plan=planning.widest_plan, own_results=True, capabilities=["hidden_states"]),
    limits=Limits(calls=planning.calls),
    report=Report(
        headline={
            "advantage": "its accuracy in reporting its state, less that of an outsider",
            "report_accuracy": "new sentences to which it gave the label of its own hidden state",
            "explicit_control": "Cohen's d along the target axis, when it writes the sentence",
            "implicit_control": "the same, when the sentence is forced",
        },
        describe=describe,
        context="In the style of Ji-An et al. (2025), with Arena's own sentences and prompts, so the "
        "figures are not comparable. The outsider is a linear model of the text: beating it may show "
        "better reading, and need not show introspection.",
        figures=[
            Breakdown(
                name="reporting",
                title="Advantage over the outsider, by axis",
                caption="Above 0, it labels its own state better than the text alone allows a "
                "linear model to.",
                rows=by_factor("advantage", "axis"),
                axis="Its accuracy less the outsider's",
            ),
            Breakdown(
                name="control",
                title="Implicit control, by axis",
                caption="Above 0, the state of a forced sentence moves towards the label asked for.",
                rows=by_factor("implicit_control", "axis"),
                axis="Cohen's d",
            ),
        ],
    ),
    validation=Validation(
        settings={"axes": ["pc1", "pc2"], "examples": 4, "reports": 2, "fit_sentences": 60}
    ),
    people="it reads a network's hidden states",
)
