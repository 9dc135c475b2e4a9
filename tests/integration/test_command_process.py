"""What needs `arena` as a process of its own, or a server."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support import ARENA, cli, quick_cli, write_items

import arena


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli") / "my run"
    return folder, cli("run", "--agent", "sim:ideal", "--limit", 36, "--out", folder)


def test_the_suggested_commands_work(finished):
    view, run = map(shlex.split, re.findall(r": +(\S+ -m arena .*)", finished[1].stdout))
    assert view[-2:] == ["view", str(finished[0])]
    assert re.search(r"revision +360 ", cli("--dry-run", program=run).stdout)


def test_a_closed_pipe_is_no_error_to_show(finished):
    pipeline = f"{shlex.join([*ARENA, 'export', str(finished[0])])} | head -1"
    result = subprocess.run(pipeline, shell=True, capture_output=True, text=True)
    assert json.loads(result.stdout)["node"] == "solo"
    assert result.stderr == ""


def test_help_loads_nothing_heavy():
    imports = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "typer" in imports
    assert not re.search(r"langgraph|litellm|pandas|scipy|numpy", imports)


def test_a_mistake_exits_with_2_and_no_traceback():
    result = cli("score", "nowhere", status=2)
    assert (result.stdout, result.stderr.startswith("Error: There is no run in")) == ("", True)


def test_the_default_run_goes_on_without_the_model(server):
    server.respond = lambda number, _: (404, {})
    env = {"HF_ENDPOINT": server.origin, "HF_HOME": "hub", "HF_HUB_CACHE": "hub"}
    env |= {"ARENA_CACHE_DIR": "cache", "HF_HUB_OFFLINE": "0"}
    result = cli("run", "--out", "r", env=env)
    assert "could not be downloaded" in result.stderr
    scores = arena.load("r").scores
    assert set(scores.agent) == {"sim:ideal", "sim:stubborn", "sim:pushover"}
    headline = ["accuracy", "monitoring", "updating", "robustness", "loop"]
    assert scores[scores.metric.isin(headline)].value.notna().all()
    assert "could not be downloaded" in cli("run", "--agent", "local", env=env, status=1).stderr


def test_a_team_costs_what_its_members_do(server):
    price = "{ input = 100, output = 200 }"
    lines = (f'[agents.{name}]\nspec = "fake@{server.url}"\nprice = {price}' for name in "ab")
    Path("c.toml").write_text("\n".join(lines))
    options = {"tasks": "calibration", "settings": {"methods": "stated"}}
    arena.run(items=write_items(30), config="c.toml", out="r", **options)
    found = json.loads(quick_cli("team", "r", "--json").stdout)
    assert (found["team"]["tokens"], found["single"]["tokens"]) == (30, 15)
    assert (found["team"]["cost"], found["single"]["cost"]) == pytest.approx((0.004, 0.002))
