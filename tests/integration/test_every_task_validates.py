"""`arena validate` passes every task that we ship. It takes tens of thousands of episodes."""

import json

import pytest
from support import quick_cli

from tasks.catalog import all_tasks

# An item of these gives several answers, one for each member or claim.
FEWER_ITEMS = {"council": 60, "cases": 60, "hidden-profile": 24}


@pytest.mark.parametrize("name", all_tasks())
def test_the_task_passes(name):
    limit = FEWER_ITEMS.get(name, 160)
    checks = json.loads(quick_cli("validate", "--task", name, "--limit", limit, "--json").stdout)
    for kind in ("recovery", "floor"):
        covered = {check["metric"] for check in checks if check["kind"] == kind}
        assert covered >= all_tasks()[name].report.all_headlines.keys()
