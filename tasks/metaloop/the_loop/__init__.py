"""MetaLoop's The-Loop: does running feedback help an agent with what it got wrong before?"""

from collections import ChainMap
from collections.abc import Sequence

from graphs.machine import Machine
from graphs.records import Transition
from scoring.metaloop.summary_feedback import score_summary_feedback
from scoring.metaloop.the_loop import completed, score_conversations
from scoring.stats.estimates import Score
from scoring.stats.missing import covering_missing
from tasks.metaloop import SUITE, TEMPERATURE
from tasks.metaloop.published import published_for
from tasks.metaloop.the_loop import conversation, planning, retests, summary
from tasks.metaloop.the_loop.figures import FIGURES
from tasks.metaloop.the_loop.graph import loop_graph
from tasks.metaloop.the_loop.policies import POLICIES
from tasks.metaloop.the_loop.settings import LoopSettings
from tasks.metaloop.the_loop.tracing import TRACING
from tasks.task import AS_PUBLISHED, Task


def graph(settings: LoopSettings) -> Machine:
    return loop_graph(
        conversation.draw,
        conversation.TURNS,
        retests.RETESTS if settings.summary_feedback else None,
        most_items=2 * planning.EACH_KIND,
        most_retests=planning.REVIEWED + planning.FRAMED,
    )


def score(transitions: Sequence[Transition]) -> list[Score]:
    return covering_missing(_scores, transitions, completed)


def _scores(transitions: Sequence[Transition]) -> list[Score]:
    return [*score_conversations(transitions), *score_summary_feedback(transitions)]


TASK = Task(
    name="the-loop",
    summary="Meet its earlier errors again in a long conversation, with and without feedback.",
    suites=(SUITE,),
    temperature=TEMPERATURE,
    requires=frozenset({"free_text"}),
    settings=LoopSettings,
    prompts=ChainMap(conversation.PROMPTS, retests.PROMPTS),
    graph=graph,
    needs=[planning.SELF_REVIEW],
    plan=planning.plan,
    widest_plan=planning.widest_plan,
    calls=planning.calls,
    fixed_because="its conversations are drawn from all of an agent's answers in self-review",
    score=score,
    tracing=TRACING,
    needs_errors=True,
    headline=summary.HEADLINE,
    additions=summary.ADDITIONS,
    also_shown=summary.ALSO_SHOWN,
    describe=summary.describe,
    no_answer=AS_PUBLISHED,
    irregularities=summary.irregularities,
    figures=FIGURES,
    published=published_for("the-loop"),
    policies=POLICIES,
    people="it repeats earlier questions in separate conversations, which a person would recall",
    proof_settings={"conversations": 1, "summary_feedback": False},
)
