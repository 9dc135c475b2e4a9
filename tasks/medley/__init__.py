"""MEDLEY-BENCH as published (Abtahi et al., 2026), with the score of a blind policy beside it."""

from collections.abc import Iterator
from functools import partial

from graphs.records import Plan
from graphs.running import Graph
from scoring.medley.instance import JUDGE, PRIVATE, SOLO
from scoring.medley.metrics import score_medley
from scoring.medley.quirks import JUDGE_ATTEMPTS
from tasks.cases.tracing import TRACING
from tasks.medley import judging, nodes, stages, summary
from tasks.medley.data import MATERIAL
from tasks.medley.figures import FIGURES, PUBLISHED
from tasks.medley.graph import medley_graph
from tasks.medley.policies import POLICIES
from tasks.medley.prompts import PROMPTS
from tasks.medley.settings import MedleySettings
from tasks.medley.stand_in import write_stand_in
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import AS_PUBLISHED, Report
from tasks.task import Task

_AGENTS_NODES = (SOLO, PRIVATE, *stages.every_revision(MedleySettings(progressive=True)))


def graph(settings: MedleySettings, _: bool) -> Graph:
    revise = partial(nodes.revise, settings=settings)
    return medley_graph(
        solo=nodes.solo,
        private=nodes.private,
        analysts=partial(nodes.analysts, settings=settings),
        revisions=dict.fromkeys(stages.every_revision(settings), revise),
        optional=stages.OPTIONAL,
        judge=partial(judging.judge, settings=settings),
    )


def plan(setup: Setup) -> Iterator[Plan]:
    condition = "progressive" if setup.settings.progressive else "normal"
    return each_alone(setup, ((item, condition, {}) for item in setup.items))


def calls(plan: Plan, settings: MedleySettings) -> dict[str, int]:
    verdicts = JUDGE_ATTEMPTS * len(stages.judged(plan.item, settings))
    own = len([SOLO, PRIVATE, *stages.revisions(plan.item, settings)])
    return {plan.agent: own, **dict.fromkeys(plan.judges, verdicts)}


TASK = Task(
    name="medley",
    summary="MEDLEY-BENCH as published: analyse a case alone, then revise privately and socially.",
    graph=graph,
    max_steps=lambda settings: 3 + len(stages.every_revision(settings)) + JUDGE_ATTEMPTS,
    plan=plan,
    score=score_medley,
    settings=MedleySettings,
    prompts=PROMPTS,
    policies=POLICIES,
    items=Items(open=False, own=MATERIAL),
    needs=Needs(capabilities=["free_text"]),
    limits=Limits(calls=calls, max_tokens={**dict.fromkeys(_AGENTS_NODES, 10_000), JUDGE: 4096}),
    report=Report(
        tracing=TRACING,
        headline=summary.HEADLINE,
        also_shown=summary.ALSO_SHOWN,
        describe=summary.describe,
        no_answer=AS_PUBLISHED,
        context=summary.CONTEXT,
        irregularities=summary.irregularities,
        figures=FIGURES,
        published=PUBLISHED,
    ),
    validation=Validation(items=write_stand_in),
    people="its private and social steps each need a subject who has not seen the other",
)
