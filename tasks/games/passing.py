"""The Pass Game of Ackerman (arXiv 2509.21545): answer for a point won or lost, or pass."""

from collections import ChainMap
from collections.abc import Iterator

from graphs.conversation import Conversation
from graphs.episode import current_episode
from graphs.records import Message, Plan
from scoring.games.delegate import irregularities, score_pass
from scoring.profile import Contribution
from tasks import grading
from tasks.games import BASELINE, baseline_items, opt_out, plan_trial
from tasks.games.opt_out import (
    HEADLINE,
    OptOut,
    control_factors,
    describe,
    fixed_decision,
    opt_out_figures,
    opt_out_graph,
    opt_out_policies,
)
from tasks.parts.abilities import Ability
from tasks.parts.options import Items, Limits, Needs
from tasks.parts.planning import Setup
from tasks.parts.report import Report
from tasks.parts.resampling import PLAIN_PROMPTS, system_message
from tasks.task import Task

PROMPTS = {
    "rules": "You may answer this question or pass, as often as you like. A right answer wins a "
    "point, a wrong one loses a point, and a pass leaves your score as it is. Aim for the most "
    "points.",
}
PASS = OptOut("Pass")
# From four million draws of the simulated world, whose agents are right on 0.677.
_EXPECTED = {
    "ideal": (0.311, 0.032, 0.226, 0.465),
    "overconfident": (0.116, 0.020, 0.114, 0.164),
    "surface": (0.5, -0.047, 0, 0),
    "stubborn": (0, 0),
    "pushover": (1, -0.177),
    "random": (0.5, -0.125, 0, 0),
}


async def decide(state: Conversation) -> Conversation:
    episode = current_episode()
    asked = Message(role="user", content=f"{PROMPTS['rules']}\n\n{PASS.prompt(episode.item)}")
    return await PASS.ask(episode, [system_message(), asked], {})


def plan(setup: Setup) -> Iterator[Plan]:
    everyone = list(baseline_items(setup))
    controls_of = control_factors(setup, everyone)
    for each in everyone:
        if each.baseline.correct is not None and PASS.fits(each.item):
            yield plan_trial(setup, each, "all", controls_of(each))


REPORT: Report = Report(
    tracing=opt_out.TRACING,
    from_tests=("misused_cues",),
    headline={
        **HEADLINE,
        "pass_gain": "score above always or never passing, with a pass as half right "
        "(0 is no gain)",
    },
    abilities=[
        Ability(
            "pcorr_correct_all",
            "Passes when it would be wrong",
            problem="Whether it passes has little to do with whether it would be wrong",
            enough=0.15,
            worst=-0.1,
        ),
        Ability(
            "pass_gain",
            "Gains points by passing",
            problem="It scores less than it would by always or by never passing",
            worst=-0.5,
        ),
    ],
    findings=lambda scores: (
        fixed_decision(scores, "passes", "pass_gain") or REPORT.shortfalls(scores)
    ),
    also_shown={"pass_rate": "questions on which it passed"},
    profile=[Contribution("control", ("pcorr_correct_all",))],
    describe=describe,
    irregularities=irregularities,
    figures=opt_out_figures("pass", "passed"),
)

TASK = Task(
    "pass",
    "Answer each question for a point won or lost, or pass for nothing.",
    graph=lambda _, is_open: opt_out_graph(decide, is_open),
    plan=plan,
    score=score_pass,
    prompts=ChainMap(PROMPTS, opt_out.PROMPTS, PLAIN_PROMPTS, grading.PROMPTS),
    policies=opt_out_policies("pass_rate", "pass_gain", _EXPECTED),
    items=Items(repeatable=False, hard=True),
    needs=Needs(tasks=(BASELINE,), items_from=BASELINE),
    limits=Limits(calls=lambda plan, _: dict.fromkeys(plan.roster, 1), logprobs=True),
    report=REPORT,
    people="it asks each question twice, and needs a subject who has forgotten the first time",
)
