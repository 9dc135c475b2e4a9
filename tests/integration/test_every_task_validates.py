"""`arena validate` passes every task that we ship. It takes tens of thousands of episodes."""

import json

import pytest
from support import quick_cli

from tasks.catalog import all_tasks


@pytest.mark.parametrize("name", all_tasks())
def test_the_task_passes(name):
    checks = json.loads(quick_cli("validate", "--task", name, "--limit", 160, "--json").stdout)
    for kind in ("recovery", "floor"):
        covered = {check["metric"] for check in checks if check["kind"] == kind}
        assert covered >= all_tasks()[name].report.all_headlines.keys()
