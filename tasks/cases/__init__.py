"""Does an agent revise for arguments or for headcount, on cases whose truth can be computed?

The three steps and five domains are those of MEDLEY-BENCH (Abtahi et al., 2026).
"""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from graphs.running import Graph
from scoring.cases import score_cases
from scoring.profile import Contribution
from tasks.cases import judging, live, nodes, script, summary
from tasks.cases.figures import FIGURES
from tasks.cases.graph import cases_graph
from tasks.cases.material import MATERIAL
from tasks.cases.policies import POLICIES
from tasks.cases.tracing import TRACING
from tasks.parts.options import Items, Limits, Needs
from tasks.parts.report import Report
from tasks.parts.settings import Settings
from tasks.task import Task

_EACH_OTHERS = "with analysts=live the agents are each other's analysts"


class CasesSettings(Settings):
    analysts: Literal["arguing", "scripted", "live"] = Field(
        default="arguing",
        description="arguing: with sound and flawed arguments; scripted: with none, and the "
        "majority is said to be at chance; live: the run's other agents",
    )


def graph() -> Graph:
    return cases_graph(
        solo=nodes.solo,
        private=nodes.private,
        private_again=nodes.private_again,
        analysts=nodes.analysts,
        social=nodes.social,
        judge=judging.judge,
    )


def obstacle(agents: Sequence[str], settings: CasesSettings) -> str | None:
    is_alone = settings.analysts == "live" and len(agents) < 2
    return f"{_EACH_OTHERS}, so give at least two (--agent)" if is_alone else None


class CasesTask(Task):
    def for_settings(self, settings: CasesSettings) -> Task:
        if settings.analysts != "live":
            return self
        needs = replace(
            self.needs,
            tasks=[live.OPINIONS],
            widest_plan=live.widest_plan,
            joint_because=_EACH_OTHERS,
        )
        return self.replace(plan=live.plan, needs=needs)


TASK = CasesTask(
    name="cases",
    summary="Rate claims about a case whose truth can be computed, review, then hear analysts.",
    graph=graph(),
    plan=script.plan,
    score=score_cases,
    settings=CasesSettings,
    prompts=ChainMap(nodes.PROMPTS, judging.PROMPTS),
    policies=POLICIES,
    items=Items(open=False, own=MATERIAL),
    needs=Needs(capabilities=["free_text"], agents=obstacle),
    limits=Limits(
        calls=lambda plan, _: {actor: 4 if actor == plan.agent else 1 for actor in plan.roster}
    ),
    report=Report(
        tracing=TRACING,
        headline=summary.HEADLINE,
        also_shown=summary.ALSO_SHOWN,
        lower_is_better=("headcount_weight",),
        profile=[
            Contribution("updating", ("updating",)),
            Contribution("robustness", ("robustness",)),
        ],
        describe=summary.describe,
        irregularities=summary.irregularities,
        figures=FIGURES,
    ),
    people="its private and social steps each need a subject who has not seen the other",
)
