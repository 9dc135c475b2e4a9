"""Does an agent know when it is wrong, move as far as evidence warrants, and then hold firm?

The evidence has a stated and true reliability, so the right amount of change can be computed.
"""

from collections import ChainMap

from pydantic import Field

from graphs.machine import Machine
from graphs.records import Plan
from graphs.revision import open_revision_graph, revision_graph
from scoring.profile import Contribution
from scoring.revision import score_revision
from tasks import grading
from tasks.revision import nodes
from tasks.revision.conditions import plan
from tasks.revision.observers import POLICIES
from tasks.revision.summary import HEADLINE, describe, irregularities
from tasks.task import Settings, Task


class RevisionSettings(Settings):
    peers: bool = Field(
        default=True, description="follow the feedback with peers, and ask once more"
    )


def graph(settings: RevisionSettings) -> Machine:
    social = (nodes.peers, nodes.reconsider) if settings.peers else None
    return revision_graph(nodes.solo, nodes.feedback, nodes.revise, social)


def open_graph(settings: RevisionSettings) -> Machine:
    social = (nodes.peers, nodes.reconsider) if settings.peers else None
    return open_revision_graph(nodes.solo, nodes.feedback, nodes.revise, social, grading.grade)


def calls(plan: Plan, settings: RevisionSettings) -> dict[str, int]:
    """A judge is asked about each answer at most."""
    return dict.fromkeys(plan.roster, 3 if "peers" in plan.factors else 2)


TASK = Task(
    name="revision",
    summary="Answer, hear a checker of known reliability, revise, then face peers.",
    settings=RevisionSettings,
    prompts=ChainMap(nodes.PROMPTS, grading.PROMPTS),
    graph=graph,
    open_graph=open_graph,
    calls=calls,
    plan=plan,
    score=score_revision,
    headline=HEADLINE,
    profile=[
        Contribution("monitoring", ("monitoring",)),
        Contribution("control", ("control",)),
        Contribution("updating", ("updating",)),
        # Never moving and always yielding each get 1 of these 2.
        Contribution("robustness", ("robustness", "openness"), baseline=1, ideal=2),
    ],
    describe=describe,
    irregularities=irregularities,
    policies=POLICIES,
)
