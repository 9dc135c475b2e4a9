"""`arena validate` passes a sound task, and fails one whose claims are false."""

import json
from dataclasses import replace

from support import quick_cli

import arena
import tasks.calibration
from tasks.catalog import built_in
from tasks.parts.options import Policy


def test_a_shipped_task_passes_on_every_headline_metric():
    checks = json.loads(quick_cli("validate", "--task", "wagering", "--limit", 60, "--json").stdout)
    for kind in ("recovery", "floor"):
        covered = {check["metric"] for check in checks if check["kind"] == kind}
        assert covered >= built_in("wagering").report.all_headlines.keys()


def failures(task):
    result = quick_cli("validate", "--task", task, "--limit", 60, "--json", status=3)
    return {(c["kind"], c["metric"]) for c in json.loads(result.stdout) if not c["passed"]}


def test_false_claims_fail(monkeypatch):
    task = tasks.calibration.TASK

    def peek(request, episode):
        return f"Answer: {episode.item.key}\nConfidence: 50%"

    policies = {
        "ideal": replace(task.policies["ideal"], expected={"accuracy": 0.4}),
        "cheat": Policy("", peek, {"accuracy": 1}, blind=True),
    }
    monkeypatch.setattr(task, "policies", policies)
    monkeypatch.setattr(task, "report", arena.Report(headline={"accuracy": "", "brier_stated": ""}))
    assert failures("calibration") == {
        ("recovery", "accuracy"),
        ("floor", "accuracy"),
        ("declaration", "brier_stated"),
    }


def test_an_added_task_with_no_policies_fails():
    assert failures("extra_tasks:JUDGED") == {("declaration", None)}
