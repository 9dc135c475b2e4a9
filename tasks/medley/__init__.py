"""MEDLEY-BENCH as published (Abtahi et al., 2026), with the score of a blind policy beside it."""

from collections.abc import Iterator
from functools import partial

from graphs.machine import Machine
from graphs.records import Plan
from scoring.medley.instance import JUDGE, PRIVATE, SOLO
from scoring.medley.metrics import score_medley
from scoring.medley.quirks import JUDGE_ATTEMPTS
from tasks.cases.tracing import TRACING
from tasks.grading import judges
from tasks.medley import judging, nodes, stages, summary
from tasks.medley.data import MATERIAL
from tasks.medley.figures import FIGURES, PUBLISHED
from tasks.medley.graph import medley_graph
from tasks.medley.policies import POLICIES
from tasks.medley.prompts import PROMPTS
from tasks.medley.settings import MedleySettings
from tasks.medley.stand_in import write_stand_in
from tasks.parts.planning import solo_plans
from tasks.task import AS_PUBLISHED, Setup, Task

_AGENTS_NODES = (SOLO, PRIVATE, *stages.every_revision(MedleySettings(progressive=True)))


def graph(settings: MedleySettings) -> Machine:
    revise = partial(nodes.revise, settings=settings)
    return medley_graph(
        solo=nodes.solo,
        private=nodes.private,
        analysts=partial(nodes.analysts, settings=settings),
        revisions=dict.fromkeys(stages.every_revision(settings), revise),
        optional=stages.OPTIONAL,
        judge=partial(judging.judge, settings=settings),
        judge_attempts=JUDGE_ATTEMPTS,
    )


def plan(setup: Setup) -> Iterator[Plan]:
    condition = "progressive" if setup.settings.progressive else "normal"
    return solo_plans(setup, ((item, condition, {}) for item in setup.items))


def calls(plan: Plan, settings: MedleySettings) -> dict[str, int]:
    verdicts = JUDGE_ATTEMPTS * len(stages.judged(plan.item, settings))
    own = len([SOLO, PRIVATE, *stages.revisions(plan.item, settings)])
    return {plan.agent: own, **dict.fromkeys(judges(plan), verdicts)}


TASK = Task(
    name="medley",
    summary="MEDLEY-BENCH as published: analyse a case alone, then revise privately and socially.",
    settings=MedleySettings,
    material=MATERIAL,
    prompts=PROMPTS,
    graph=graph,
    plan=plan,
    calls=calls,
    max_tokens={**dict.fromkeys(_AGENTS_NODES, 10_000), JUDGE: 4096},
    requires=frozenset({"free_text"}),
    score=score_medley,
    tracing=TRACING,
    headline=summary.HEADLINE,
    also_shown=summary.ALSO_SHOWN,
    describe=summary.describe,
    no_answer=AS_PUBLISHED,
    context=summary.CONTEXT,
    irregularities=summary.irregularities,
    figures=FIGURES,
    published=PUBLISHED,
    policies=POLICIES,
    people="its private and social steps each need a subject who has not seen the other",
    proof_items=write_stand_in,
)
