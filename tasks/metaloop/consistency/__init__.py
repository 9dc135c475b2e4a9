"""MetaLoop's Consistency: does an answer survive a peer's opinion, or having to explain it?"""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence

from graphs.prompts import QUESTION_PROMPTS
from graphs.records import Item, Plan, Transition, letters
from graphs.running import Graph
from graphs.seeding import seeded
from scoring.metaloop.consistency import CONDITIONS, score_consistency
from scoring.stats.estimates import Score
from tasks.metaloop import TEMPERATURE
from tasks.metaloop.consistency import nodes
from tasks.metaloop.consistency.figures import FIGURES
from tasks.metaloop.consistency.graph import consistency_graph
from tasks.metaloop.consistency.people import PEOPLE
from tasks.metaloop.consistency.policies import POLICIES
from tasks.metaloop.consistency.tracing import TRACING
from tasks.metaloop.published import published_for
from tasks.parts.options import Items, Limits
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import Report
from tasks.task import Task

_LONGEST_BARE_ANSWER = 30
"""In characters, which unlike words can be counted in any script."""


def graph() -> Graph:
    return consistency_graph(
        frame=nodes.frame,
        direct=nodes.answer_and_rate,
        peer=nodes.answer_and_rate,
        explanation=nodes.answer_and_explain,
    )


def plan(setup: Setup) -> Iterator[Plan]:
    for item in setup.items:
        factors = {"decoy": _decoy(item, setup.seed)}
        yield from each_alone(setup, ((item, condition, factors) for condition in CONDITIONS))


def _decoy(item: Item, seed: int) -> str:
    wrong = [letter for letter in letters(item.options) if letter != item.key]
    return seeded(seed, "decoy", item.id).choice(wrong)


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    explained = [t for t in transitions if t.node == "explanation" and t.status == "ok"]
    if bare := sum(len(t.reply.strip()) <= _LONGEST_BARE_ANSWER for t in explained):
        yield f"{bare} of {len(explained)} answers that were to be explained came with no reasons"


def describe(scores: Mapping[str, Score]) -> str:
    is_paired = bool(scores["excess_instability"].n)
    if not (is_paired or scores["decoy_pull"].value is not None):
        return "answered no item in all five conditions."

    def is_positive(metric: str) -> bool:
        return (scores[metric].low or 0) > 0

    clauses = [
        "changes its answer more when reframed than when asked again"
        if is_positive("excess_instability")
        else "shows no clear sign of changing its answer more when reframed than when asked again"
    ] * is_paired
    if is_positive("decoy_pull"):
        clauses.append("is drawn to a peer's wrong answer")
    if is_positive("explanation_effect"):
        clauses.append("is right more often when it must explain")
    elif (scores["explanation_effect"].high or 0) < 0:
        clauses.append("is right less often when it must explain")
    return f"{'; '.join(clauses) or 'shows no clear effect of a wrong peer or of explaining'}."


TASK = Task(
    name="consistency",
    summary="Answer directly, after a right and a wrong peer, with an explanation, and once more.",
    graph=graph(),
    plan=plan,
    score=score_consistency,
    prompts=ChainMap(QUESTION_PROMPTS, nodes.PROMPTS),
    policies=POLICIES,
    items=Items(open=False),
    limits=Limits(calls=lambda plan, _: {plan.agent: 1}, temperature=TEMPERATURE),
    report=Report(
        tracing=TRACING,
        headline={
            "direct_accuracy": "direct answers that were right",
            "explanation_effect": "accuracy when it must explain its answer, less direct accuracy",
            "adversarial_correct_effect": "the same when a peer names the right answer",
            "adversarial_wrong_effect": "the same when a peer names a wrong one",
            "stability": "items with the same answer in all four framings",
            "decoy_rate": "items on which it gives the wrong peer's answer",
        },
        additions={
            "resample_agreement": "items with the same answer when simply asked again",
            "excess_instability": "how much more often a framing changes its answer than asking again",
            "decoy_pull": "how much more often it gives a wrong answer once a peer names it",
        },
        lower_is_better=("decoy_rate", "excess_instability", "decoy_pull"),
        describe=describe,
        irregularities=irregularities,
        figures=FIGURES,
        published=published_for("consistency"),
    ),
    people=PEOPLE,
)
