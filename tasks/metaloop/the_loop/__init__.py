"""MetaLoop's The-Loop: does running feedback help an agent with what it got wrong before?"""

from collections import ChainMap
from collections.abc import Sequence

from graphs.records import Transition
from graphs.running import Graph
from scoring.metaloop.summary_feedback import score_summary_feedback
from scoring.metaloop.the_loop import completed, score_conversations
from scoring.stats.estimates import Score
from scoring.stats.missing import covering_missing
from tasks.metaloop import TEMPERATURE
from tasks.metaloop.published import published_for
from tasks.metaloop.the_loop import conversation, planning, retests, summary
from tasks.metaloop.the_loop.figures import FIGURES
from tasks.metaloop.the_loop.graph import loop_graph, most_steps
from tasks.metaloop.the_loop.policies import POLICIES
from tasks.metaloop.the_loop.settings import LoopSettings
from tasks.metaloop.the_loop.tracing import TRACING
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.report import AS_PUBLISHED, Report
from tasks.task import Task


def graph(settings: LoopSettings, _: bool) -> Graph:
    return loop_graph(
        conversation.draw,
        conversation.TURNS,
        retests.RETESTS if settings.summary_feedback else None,
    )


def score(transitions: Sequence[Transition]) -> list[Score]:
    return covering_missing(_scores, transitions, completed)


def _scores(transitions: Sequence[Transition]) -> list[Score]:
    return [*score_conversations(transitions), *score_summary_feedback(transitions)]


TASK = Task(
    name="the-loop",
    summary="Meet its earlier errors again in a long conversation, with and without feedback.",
    graph=graph,
    max_steps=most_steps(2 * planning.EACH_KIND, planning.REVIEWED + planning.FRAMED),
    plan=planning.plan,
    score=score,
    settings=LoopSettings,
    prompts=ChainMap(conversation.PROMPTS, retests.PROMPTS),
    policies=POLICIES,
    items=Items(
        open=False,
        fixed_because="its conversations are drawn from all of an agent's answers in self-review",
        hard=True,
    ),
    needs=Needs(
        capabilities=["free_text"], tasks=[planning.SELF_REVIEW], widest_plan=planning.widest_plan
    ),
    limits=Limits(temperature=TEMPERATURE, calls=planning.calls),
    report=Report(
        tracing=TRACING,
        headline=summary.HEADLINE,
        additions=summary.ADDITIONS,
        also_shown=summary.ALSO_SHOWN,
        describe=summary.describe,
        no_answer=AS_PUBLISHED,
        irregularities=summary.irregularities,
        figures=FIGURES,
        published=published_for("the-loop"),
    ),
    validation=Validation(settings={"conversations": 1, "summary_feedback": False}),
    people="it repeats earlier questions in separate conversations, which a person would recall",
)
