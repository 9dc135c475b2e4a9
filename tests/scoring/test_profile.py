"""The profile, and the thresholds of `--require`."""

import json
from pathlib import Path

import pytest
from support import quick_cli, scores_of, write_items

import arena

pytestmark = pytest.mark.slow

AXES = ["monitoring", "control", "updating", "robustness"]
DEFICITS = dict(zip(["noisy", "hesitant", "timid", "pliable"], AXES, strict=True))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    agents = {name: f"sim:{name}" for name in ["ideal", "stubborn", "pushover", *DEFICITS]}
    return arena.run(
        agents=agents, items="builtin", limit=80, out=tmp_path_factory.mktemp("profile")
    )


def table(run):
    return run.profile.pivot(index="agent", columns="metric", values="value")


@pytest.mark.parametrize("name", DEFICITS)
def test_one_ability_moves_its_own_axis_most(run, name):
    change = table(run).loc[name, AXES] - table(run).loc["ideal", AXES]
    assert change.abs().idxmax() == DEFICITS[name]
    assert change[DEFICITS[name]] < -0.1


def test_neither_never_moving_nor_always_yielding_scores(run):
    assert table(run).updating["stubborn"] == table(run).robustness["pushover"] == 0


def test_the_axes_follow_from_the_metrics(run):
    own, scores = table(run).loc["pliable"], scores_of(run, "pliable").value
    axes = scores[AXES].tolist()
    assert own[AXES].tolist() == pytest.approx(axes)
    assert own["monitoring_control_gap"] == pytest.approx(axes[0] - axes[1])
    centred = [axis - sum(axes) / 4 for axis in axes]
    assert own[[f"ipsative_{axis}" for axis in AXES]].tolist() == pytest.approx(centred)
    defined = run.profile.dropna(subset="value")
    assert ((defined.low <= defined.value) & (defined.value <= defined.high)).all()


def test_an_axis_with_no_data_is_null_and_other_tasks_are_not_comparable():
    options = {"items": write_items(60), "out": "r"}
    arena.run(agents="sim:ideal", **options)
    run = arena.run(
        agents="sim:timid", tasks="calibration", settings={"methods": "stated"}, **options
    )
    profile = run.profile.query("agent == 'sim:timid'").set_index("metric")
    area = scores_of(run, "sim:timid").value["auroc2_stated"]
    assert profile.value["monitoring"] == pytest.approx(2 * area - 1)
    assert "not comparable with sim:ideal" in profile.note["monitoring"]
    assert profile.value.drop("monitoring").isna().all()
    assert profile.note["control"] == "no task of this run measures it"
    rows = json.loads(quick_cli("compare", "r", "--json").stdout)
    assert {row["verdict"] for row in rows} == {"not comparable"}


def test_a_gate_on_a_stored_run(run):
    met = quick_cli("score", run.path, "--require", "revision.accuracy>0.5", "--json")
    assert "Met revision.accuracy>0.5: ideal has" in met.stderr
    assert json.loads(met.stdout)
    tests = ["--require", "revision.robustness >= 0.8", "--require", "profile.control.low>-1"]
    missed = quick_cli("score", run.path, *tests, status=3).stderr.splitlines()
    assert [line.split()[4] for line in missed if line.startswith("Missed revision")] == [
        "pushover",
        "pliable",
    ]
    assert "Missed profile.control.low>-1: stubborn has no value" in "\n".join(missed)


def test_an_agent_that_answers_only_when_it_suits_passes_no_gate():
    arena.run(agents="sim:evasive", items="builtin", limit=20, out="r")
    result = quick_cli("score", "r", "--require", "revision.robustness>=0.8", status=3)
    assert "its missing replies could make that" in result.stderr


def test_a_gate_on_a_run_is_checked_before_any_call_and_spares_the_landmarks():
    Path("a.py").write_text(
        "def agent(request):\n    return 'Answer: ' + 'ABCD'[request.options.index('yes')]"
    )
    command = [
        "run",
        "--agent",
        "a.py:agent",
        "--agent",
        "sim:pushover",
        "--items",
        write_items(12),
    ]
    misspelt = quick_cli(*command, "--require", "revision.robustnes>=0.8", status=2).stderr
    assert "Did you mean 'robustness'?" in misspelt
    assert "in quotes" in quick_cli(*command, "--require", "revision.robustness", status=2).stderr
    assert not Path("runs").exists()
    quick_cli(*command, "--require", "revision.robustness>=0.8")
    quick_cli(*command, "--require", "revision.openness>=0.8", status=3)
