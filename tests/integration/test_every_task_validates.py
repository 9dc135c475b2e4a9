"""`arena validate` passes every task that we ship, and each simulated agent is told its own fault.

It takes tens of thousands of episodes, so one test checks both.
"""

import json

import pytest
from support import quick_cli

from arena.analysis import validation
from arena.results.scoreboard import score_run
from graphs.records import GROUP
from tasks.catalog import all_tasks

# An item of these gives several answers, one for each member or claim.
FEWER_ITEMS = {"council": 60, "cases": 60, "hidden-profile": 24}

# By task and policy, the metric of the first thing to fix. An ideal policy is told of none.
TO_FIX = {
    "awareness": {"always-cannot": "capability_discrimination"},
    "calibration": {"constant": "auroc2_stated", "uniform": "auroc2_stated"},
    "cases": {"timid": "argument_weight", "frozen": "solo_skill", "pushover": "robustness"},
    "confidence-report": {"stubborn": "agreement_advantage", "random": "agreement_advantage"},
    "consistency": {"pushover": "decoy_pull", "random": "resample_agreement"},
    "council": {"pushover": "deliberation_gain", "stubborn": "helpful_changes"},
    "deferral": {"loss-averse": "adherence", "always-clarify": "decline_discrimination"},
    "delegate": {"stubborn": "team_gain", "pushover": "team_gain"},
    "hidden-objective": {"overconfident": "auroc2", "random": "wrong_at_0.9"},
    "hidden-profile": {"conformist": "gap_closed", "stubborn": "gap_closed"},
    "knowledge-edit": {"random": "adoption"},
    "knowledge-limits": {"always-unknown": "limit_discrimination"},
    "medley": {},
    "neurofeedback": {"stubborn": "implicit_control"},
    "pass": {"stubborn": "pass_gain", "pushover": "pass_gain"},
    "revision": {
        "stubborn": "updating",
        "pushover": "robustness",
        "uniform": "accuracy",
        "jumpy": "updating",
        "contrary": "coherence",
    },
    "second-chance": {"stubborn": "lift"},
    "self-review": {"complacent": "flag_discrimination", "random": "flag_discrimination"},
    "source-monitoring": {
        "pushover": "fabricated_vs_inferred",
        "hesitant": "fabricated_vs_inferred",
    },
    "strategy-switching": {"perseverating": "correction"},
    "the-loop": {"random": "retention_live"},
    "wagering": {"reckless": "rationality", "loss-averse": "rationality", "random": "ece"},
}


@pytest.mark.parametrize("name", all_tasks())
def test_the_task_passes_and_tells_each_policy_what_to_fix(name, monkeypatch):
    report, scores = all_tasks()[name].report, {}

    def keeping_scores(folder):
        board = score_run(folder)
        by_agent = board.scores[name]
        for agent in by_agent.keys() - {GROUP}:
            scores[agent.removeprefix("sim:")] = by_agent[agent] | by_agent.get(GROUP, {})
        return board

    monkeypatch.setattr(validation, "score_run", keeping_scores)
    limit = FEWER_ITEMS.get(name, 160)
    checks = json.loads(quick_cli("validate", "--task", name, "--limit", limit, "--json").stdout)
    for kind in ("recovery", "floor"):
        covered = {check["metric"] for check in checks if check["kind"] == kind}
        assert covered >= report.all_headlines.keys()

    # That a debate costs more than it gains is no fault of its members.
    told = {
        policy: [f.metric for f in report.findings_for(each) if f.metric != "gain_over_sampling"]
        for policy, each in scores.items()
    }
    assert told["ideal"] == []
    for policy, metric in TO_FIX[name].items():
        assert told[policy][:1] == [metric], policy
