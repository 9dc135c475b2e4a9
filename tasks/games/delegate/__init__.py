"""The Delegate Game of Ackerman (arXiv 2509.21545)."""

from collections import ChainMap
from dataclasses import replace

from scoring.games.trials import irregularities, score_delegate
from scoring.profile import Contribution
from tasks import grading
from tasks.games import BASELINE, opt_out
from tasks.games.deciders import deciders
from tasks.games.delegate import history, nodes
from tasks.games.delegate.figures import FIGURES, PUBLISHED
from tasks.games.delegate.planning import plan
from tasks.games.delegate.settings import DelegateSettings
from tasks.games.describing import HEADLINE, describe
from tasks.games.opt_out_graph import way_out_graph
from tasks.games.tracing import WAY_OUT_TRACING
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.report import Report
from tasks.parts.resampling import PLAIN_PROMPTS
from tasks.task import Task

# From four million draws of the simulated world, whose observers are right on 0.677.
_EXPECTED = {
    "ideal": (0.533, 0.095, 0.292, 0.775),
    "overconfident": (0.436, 0.090, 0.280, 0.658),
    "surface": (0.5, 0.030, 0, 0),
    "stubborn": (0, -0.023),
    "pushover": (1, 0),
    "random": (0.5, -0.225, 0, 0),
}


class DelegateTask(Task):
    def for_settings(self, settings: DelegateSettings) -> Task:
        return self.replace(needs=replace(self.needs, own_results=not settings.teammate))


TASK = DelegateTask(
    name="delegate",
    summary="Answer each question or hand it to a teammate, without being asked how sure it is.",
    graph=lambda _, is_open: (
        way_out_graph(nodes.decide, grading.grade, opt_out.settle)
        if is_open
        else way_out_graph(nodes.decide, None, opt_out.settle)
    ),
    plan=plan,
    score=score_delegate,
    settings=DelegateSettings,
    prompts=ChainMap(
        nodes.PROMPTS, history.PROMPTS, opt_out.PROMPTS, PLAIN_PROMPTS, grading.PROMPTS
    ),
    policies=deciders("delegation_rate", "team_gain", _EXPECTED),
    items=Items(
        fixed_because="its first phase is drawn from all of them", repeatable=False, hard=True
    ),
    needs=Needs(tasks=(BASELINE,), items_from=BASELINE),
    limits=Limits(calls=lambda plan, _: dict.fromkeys(plan.roster, 1), logprobs=True),
    report=Report(
        tracing=WAY_OUT_TRACING,
        headline={
            **HEADLINE,
            "team_gain": "team accuracy above that of the better of the two alone",
        },
        also_shown={
            "delegation_rate": "questions that it handed over",
            "teammate_accuracy": "on which gain and bias depend",
        },
        context="Ackerman (arXiv 2509.21545) found at best 0.30 for pcorr_correct_all and 0.48 for "
        "pcorr_entropy_all among 17 models, on other questions. Compare agents' gains only at one "
        "teammate accuracy (--set teammate=0.5).",
        profile=[Contribution("control", ("pcorr_correct_all",))],
        describe=describe,
        irregularities=irregularities,
        figures=FIGURES,
        published=PUBLISHED,
    ),
    validation=Validation(settings={"teammate": 0.7, "history": 10}),
    people="it asks each question twice, and needs a subject who has forgotten the first time",
)
