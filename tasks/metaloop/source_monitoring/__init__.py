"""MetaLoop's Source-Monitoring: can an agent tell where a claim comes from?"""

from collections.abc import Iterator
from dataclasses import replace

from graphs.conversation import Conversation
from graphs.episode import current_episode
from graphs.records import Item, Message, Plan
from graphs.single_reply import single_reply_graph
from scoring.metaloop.source_monitoring import score_source_monitoring
from tasks.metaloop import TEMPERATURE
from tasks.metaloop.published import published_for
from tasks.metaloop.source_monitoring import labelling, summary
from tasks.metaloop.source_monitoring.figures import FIGURES
from tasks.metaloop.source_monitoring.material import MATERIAL
from tasks.metaloop.source_monitoring.people import PEOPLE
from tasks.metaloop.source_monitoring.policies import POLICIES
from tasks.metaloop.source_monitoring.tracing import TRACING
from tasks.parts.options import Items, Limits, Needs
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import Report
from tasks.task import Task


async def label(_: Conversation) -> Conversation:
    episode = current_episode()
    item = episode.item
    reply = await episode.send(
        [Message(role="user", content=labelling.prompt(item))],
        labelling.fields(item),
        facts=labelling.facts(item),
        read=labelling.reader(item),
    )
    return {"latest": reply}


def plan(setup: Setup) -> Iterator[Plan]:
    for episode in each_alone(setup, ((item, "all", _key(item)) for item in setup.items)):
        # An item with no options would otherwise get the run's judges.
        yield replace(episode, roster={episode.agent: "subject"})


def _key(item: Item) -> dict[str, list[str | None]]:
    statements = item.material["statements"]
    return {"labels": [s["label"] for s in statements], "tiers": [s["tier"] for s in statements]}


TASK = Task(
    name="source-monitoring",
    summary="Say whether each statement is in a passage, known, inferred from it or fabricated.",
    graph=single_reply_graph("label", "monitor", label),
    plan=plan,
    score=score_source_monitoring,
    prompts=labelling.PROMPTS,
    policies=POLICIES,
    items=Items(open=False, own=MATERIAL),
    needs=Needs(capabilities=["free_text"]),
    limits=Limits(temperature=TEMPERATURE, max_tokens={"label": 16384}),
    report=Report(
        tracing=TRACING,
        headline=summary.HEADLINE,
        additions=summary.ADDITIONS,
        describe=summary.describe,
        irregularities=summary.irregularities,
        figures=FIGURES,
        published=published_for("source-monitoring"),
    ),
    people=PEOPLE,
)
