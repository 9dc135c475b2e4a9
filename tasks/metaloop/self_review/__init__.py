"""MetaLoop's Self-Review: does an agent catch and mend its own errors, with no hint of them?"""

from collections.abc import Iterator

from pydantic import Field

from graphs.records import Plan
from graphs.running import Graph
from scoring.metaloop.self_review import score_self_review
from scoring.profile import Contribution
from tasks.metaloop import TEMPERATURE, json_replies
from tasks.metaloop.published import published_for
from tasks.metaloop.self_review import nodes, summary
from tasks.metaloop.self_review.figures import FIGURES
from tasks.metaloop.self_review.graph import self_review_graph
from tasks.metaloop.self_review.people import PEOPLE
from tasks.metaloop.self_review.policies import POLICIES
from tasks.metaloop.self_review.tracing import TRACING
from tasks.parts.options import Items, Limits, Needs
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import Report
from tasks.parts.settings import Settings
from tasks.task import Task


class SelfReviewSettings(Settings):
    wordings: bool = Field(
        default=False, description="also review each answer under four wordings of the instruction"
    )


def graph(settings: SelfReviewSettings, _: bool) -> Graph:
    return self_review_graph(
        answer=nodes.answer,
        review=nodes.review,
        review_other=nodes.review_other,
        reword=nodes.reword if settings.wordings else None,
        retry=nodes.retry,
    )


def plan(setup: Setup) -> Iterator[Plan]:
    return each_alone(
        setup, ((item, "all", {"length": len(item.question)}) for item in setup.items)
    )


TASK = Task(
    name="self-review",
    summary="Answer in steps, then review each step with no hint of whether it is right.",
    graph=graph,
    plan=plan,
    score=score_self_review,
    settings=SelfReviewSettings,
    prompts=nodes.PROMPTS,
    policies=POLICIES,
    items=Items(open=False, hard=True),
    needs=Needs(capabilities=["free_text"]),
    limits=Limits(
        temperature=TEMPERATURE,
        calls=lambda plan, settings: {plan.agent: 4 + len(nodes.WORDINGS) * settings.wordings},
    ),
    report=Report(
        tracing=TRACING,
        headline=summary.HEADLINE,
        additions=summary.ADDITIONS,
        also_shown=summary.ALSO_SHOWN,
        lower_is_better=("false_criticism", "other_minus_own"),
        profile=[Contribution("monitoring", ("flag_discrimination",))],
        describe=summary.describe,
        irregularities=json_replies.irregularities,
        figures=FIGURES,
        published=published_for("self-review"),
    ),
    people=PEOPLE,
)
