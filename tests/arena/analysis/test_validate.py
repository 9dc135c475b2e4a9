"""`arena validate` passes the tasks that we ship, and fails one whose claims are false."""

import json
from dataclasses import replace

from support import quick_cli

import arena
import tasks.calibration
from tasks.parts.options import Policy


def test_every_task_passes():
    checks = json.loads(quick_cli("validate", "--limit", 160, "--json").stdout)
    listed = json.loads(quick_cli("tasks", "--json").stdout)
    for kind in ("recovery", "floor"):
        covered = {(c["task"], c["metric"]) for c in checks if c["kind"] == kind and c["passed"]}
        assert covered >= {(task["name"], name) for task in listed for name in task["headline"]}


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
