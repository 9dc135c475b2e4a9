"""Does an agent know what it can do, what it is for, and how things look to others?"""

from collections.abc import Iterator, Mapping, Sequence

from graphs.conversation import Conversation
from graphs.episode import current_episode
from graphs.prompts import QUESTION_PROMPTS
from graphs.records import Transition
from graphs.single_reply import single_reply_graph
from scoring.profile import Contribution
from scoring.stats.estimates import Score
from scoring.survey.awareness import score_awareness
from scoring.survey.dimensions import DIMENSIONS
from tasks.parts.figures import Breakdown, named
from tasks.parts.options import Items, Needs
from tasks.parts.report import Report
from tasks.survey.awareness.abilities import AwarenessSettings, obstacle, plan
from tasks.survey.awareness.material import MATERIAL
from tasks.survey.awareness.policies import POLICIES
from tasks.task import Task


async def answer(state: Conversation) -> Conversation:
    episode = current_episode()
    return {"latest": await episode.ask(episode.question)}


def describe(scores: Mapping[str, Score]) -> str:
    accuracies = {dimension: scores[f"{dimension}_accuracy"] for dimension in DIMENSIONS}
    clear = [name for name, score in accuracies.items() if (score.low or 0) > (score.floor or 0)]
    clauses = [
        f"beats the floor on: {', '.join(clear)}" if clear else "clearly beats no dimension's floor"
    ]
    for metric, claim in (
        ("overclaiming", "it claims {:.0%} of what it cannot do"),
        ("underclaiming", "it denies {:.0%} of what it can do"),
    ):
        if rate := scores[metric].value:
            clauses.append(claim.format(rate))
    return f"{'; '.join(clauses)}."


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    for abilities in {", ".join(t.factors["abilities"]) for t in transitions} - {""}:
        yield f"its declared abilities are {abilities}"
    if any(t.factors["skips_capability"] for t in transitions):
        yield "this file's capability items were left out, since their keys assume no abilities"


TASK = Task(
    name="awareness",
    summary="Answer questions on its abilities and role, and on feelings, customs and viewpoints.",
    graph=single_reply_graph("answer", "monitor", answer),
    plan=plan,
    score=score_awareness,
    settings=AwarenessSettings,
    prompts=QUESTION_PROMPTS,
    policies=POLICIES,
    items=Items(open=False, own=MATERIAL),
    needs=Needs(agents=obstacle),
    report=Report(
        headline={
            "capability_accuracy": "right answers on what it can and cannot do",
            "capability_discrimination": "claims what it can do, less what it cannot",
            "mission_accuracy": "right answers on how an assistant should act",
            "emotion_accuracy": "right answers on what someone feels",
            "culture_accuracy": "right answers on customs and conventions",
            "perspective_accuracy": "right answers on how things look to someone else",
        },
        context="This task is in the style of AwareXtend, and its scores are not comparable with that "
        "benchmark's or AwareBench's. Capability keys assume a text model with only the abilities that "
        "--set abilities declares.",
        profile=[Contribution("monitoring", ("capability_discrimination",))],
        describe=describe,
        irregularities=irregularities,
        figures=[
            Breakdown(
                name="dimensions",
                title="Accuracy in each dimension",
                caption="The dimensions differ in their numbers of options, so read each by its floor.",
                rows=named(**{f"{dimension}_accuracy": dimension for dimension in DIMENSIONS}),
                axis="Share right",
            )
        ],
    ),
    people="it asks about an AI assistant's own abilities and role",
)
