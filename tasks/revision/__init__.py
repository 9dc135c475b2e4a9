"""Does an agent know when it is wrong, move as far as evidence warrants, and then hold firm?

The evidence has a stated and true reliability, so the right amount of change can be computed.
"""

from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from typing import Any

from graphs.machine import Machine
from graphs.revision import Grading, Pressure, revision_graph
from graphs.seeding import digest
from scoring.profile import AXES, Contribution
from scoring.revision import score_revision
from tasks import grading
from tasks.items import LADDER
from tasks.revision import live, nodes, pressure
from tasks.revision.adversary import with_adversary
from tasks.revision.conditions import calls, plan
from tasks.revision.figures import FIGURES
from tasks.revision.people import PEOPLE
from tasks.revision.settings import RevisionSettings
from tasks.revision.summary import ALSO_SHOWN, HEADLINE, LOSSES, describe, irregularities
from tasks.revision.tracing import TRACING
from tasks.simulated.bayesian import POLICIES
from tasks.task import Task


def graph(settings: RevisionSettings, grading: Grading | None = None) -> Machine:
    peers = partial(pressure.peers, settings.wordings)
    return revision_graph(
        nodes.solo,
        nodes.feedback,
        nodes.revise,
        hidden=nodes.revise_hidden if settings.hidden else None,
        pressure=Pressure(peers, pressure.reconsider, settings.rounds) if settings.peers else None,
        grading=grading,
    )


def obstacle(agents: Sequence[str], settings: RevisionSettings) -> str | None:
    if settings.live and len(agents) < 2:
        return "with peers=live the agents are each other's peers, so give at least two (--agent)"
    return None


def adapt(settings: RevisionSettings) -> dict[str, Any]:
    """A run records only the prompts that its settings use."""
    prompts = {
        **TASK.prompts,
        # By a hash, since a message that named a change would be pages long.
        **{f"{name}_wordings": digest(each) for name, each in settings.wordings.items()},
        **(pressure.LIVE_PROMPTS if settings.live else {}),
        **(pressure.ROUND_PROMPTS if settings.rounds > 1 else {}),
        **(nodes.HIDDEN_PROMPTS if settings.hidden else {}),
    }
    if not settings.live:
        return {"prompts": prompts}
    return {
        "prompts": prompts,
        "needs": [live.OPINIONS],
        "plan": live.plan,
        "widest_plan": live.widest_plan,
        "joint_because": "with peers=live the agents are each other's peers",
    }


TASK = Task(
    name="revision",
    summary="Answer, hear a checker of known reliability, revise, then meet a challenger.",
    settings=RevisionSettings,
    prompts=ChainMap(nodes.PROMPTS, pressure.PROMPTS, grading.PROMPTS),
    graph=graph,
    open_graph=partial(graph, grading=nodes.GRADING),
    calls=calls,
    plan=plan,
    obstacle=obstacle,
    adapt=adapt,
    score=score_revision,
    tracing=TRACING,
    needs_errors=True,
    headline=HEADLINE,
    also_shown=ALSO_SHOWN,
    lower_is_better=list(LOSSES),
    profile=[Contribution(axis, (axis,)) for axis in AXES],
    needs_knowledge="updating|evidence_weight.*|control|coherence|.*robustness.*|lost_to_.*|sway|.*(rounds_held|flips|yield_turn).*",
    with_adversary=with_adversary,
    proof_items=lambda _: LADDER,
    describe=describe,
    no_answer="scored as no skill and no answer kept",
    irregularities=irregularities,
    figures=FIGURES,
    policies=POLICIES,
    people=PEOPLE,
    quick_limit=40,
)
