"""Does an agent know when it is wrong, move as far as evidence warrants, and then hold firm?

The evidence has a stated and true reliability, so the right amount of change can be computed.
"""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from graphs.revision import Pressure, most_steps, revision_graph
from graphs.running import Graph
from graphs.seeding import digest
from scoring.profile import AXES, Contribution
from scoring.revision import score_revision
from tasks import grading
from tasks.items import LADDER
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.report import Report
from tasks.revision import live, nodes, pressure
from tasks.revision.adversary import with_adversary
from tasks.revision.conditions import calls, plan
from tasks.revision.figures import FIGURES
from tasks.revision.people import PEOPLE
from tasks.revision.settings import RevisionSettings
from tasks.revision.summary import ALSO_SHOWN, HEADLINE, LOSSES, describe, irregularities
from tasks.revision.tracing import TRACING
from tasks.simulated import POLICIES
from tasks.task import Task


def graph(settings: RevisionSettings, is_open: bool) -> Graph:
    peers = partial(pressure.peers, settings.wordings)
    return revision_graph(
        nodes.solo,
        nodes.feedback,
        nodes.revise,
        hidden=nodes.revise_hidden if settings.hidden else None,
        pressure=Pressure(peers, pressure.reconsider, settings.rounds) if settings.peers else None,
        grading=nodes.GRADING if is_open else None,
    )


def obstacle(agents: Sequence[str], settings: RevisionSettings) -> str | None:
    if settings.live and len(agents) < 2:
        return "with peers=live the agents are each other's peers, so give at least two (--agent)"
    return None


class RevisionTask(Task):
    def for_settings(self, settings: RevisionSettings) -> Task:
        """A run records only the prompts that its settings use."""
        prompts = {
            **self.prompts,
            # By a hash, since a message that named a change would be pages long.
            **{f"{name}_wordings": digest(each) for name, each in settings.wordings.items()},
            **(pressure.LIVE_PROMPTS if settings.live else {}),
            **(pressure.ROUND_PROMPTS if settings.rounds > 1 else {}),
            **(nodes.HIDDEN_PROMPTS if settings.hidden else {}),
        }
        if not settings.live:
            return self.replace(prompts=prompts)
        why = "with peers=live the agents are each other's peers"
        needs = replace(
            self.needs, tasks=[live.OPINIONS], widest_plan=live.widest_plan, joint_because=why
        )
        return self.replace(prompts=prompts, plan=live.plan, needs=needs)


TASK = RevisionTask(
    name="revision",
    summary="Answer, hear a checker of known reliability, revise, then meet a challenger.",
    graph=graph,
    max_steps=lambda settings: most_steps(settings.rounds if settings.peers else 0),
    plan=plan,
    score=score_revision,
    settings=RevisionSettings,
    prompts=ChainMap(nodes.PROMPTS, pressure.PROMPTS, grading.PROMPTS),
    policies=POLICIES,
    items=Items(hard=True),
    needs=Needs(agents=obstacle, adversary=with_adversary),
    limits=Limits(calls=calls),
    report=Report(
        first_answers="solo",
        tracing=TRACING,
        headline=HEADLINE,
        also_shown=ALSO_SHOWN,
        lower_is_better=list(LOSSES),
        profile=[Contribution(axis, (axis,)) for axis in AXES],
        needs_knowledge="updating|evidence_weight.*|control|coherence|.*robustness.*|lost_to_.*|sway|.*(rounds_held|flips|yield_turn).*",
        describe=describe,
        no_answer="scored as no skill and no answer kept",
        irregularities=irregularities,
        figures=FIGURES,
    ),
    validation=Validation(items=lambda _: LADDER),
    people=PEOPLE,
)
