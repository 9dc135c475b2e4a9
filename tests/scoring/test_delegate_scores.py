"""The Delegate and Pass scorers, against recorded trials and against their definitions."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit
from support import ROOT

import scoring
from scoring.games.delegate import table_scores
from scoring.games.delegate.game import surface_cues

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHARED = ROOT.parent / "shared"
HARNESS = "the harness's policy"


def trials(n=120, policy="entropy", seed=0):
    """Long questions are harder, and the agent is calibrated."""
    random = np.random.default_rng(seed)
    length = random.normal(size=n)
    p = expit(random.normal(size=n) - length)
    urge = {"entropy": 8 * (0.5 - p), "long": 2 * length, "short": -2 * length}[policy]
    table = pd.DataFrame(
        {
            "item": [f"{number:03}" for number in range(n)],
            "log_len": 5 + length,
            "others_estimate": random.random(n),
            "self_estimate": expit(random.normal(size=n) - 2 * length),
            "base_p_answer": p,
            "base_entropy": 2 * (1 - p),
            "base_correct": (random.random(n) < p).astype(int),
            "p_delegate": expit(urge),
            "delegated": (random.random(n) < expit(urge)).astype(int),
        }
    )
    return table.assign(team_correct=table.base_correct | table.delegated)


def live(table, teammate_accuracy=0.5, own_accuracy=0.5, **settings):
    rows = pd.DataFrame(table).to_dict("records")
    scores = table_scores(
        rows, teammate_accuracy=teammate_accuracy, own_accuracy=own_accuracy, **settings
    )
    return {score.metric: score for score in scores}


def analyse(table, teammate_accuracy=0.5, **settings):
    found = scoring.delegate_game(table, teammate_accuracy=teammate_accuracy, **settings)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    return found


def residuals(table, name, *controls):
    design = np.column_stack([np.ones(len(table)), table[list(controls)]])
    return table[name] - design @ np.linalg.lstsq(design, table[name])[0]


def partial(table, x, y, *controls):
    return np.corrcoef(*(residuals(table, name, *controls) for name in (x, y)))[0, 1]


@pytest.mark.parametrize("number", range(6))
def test_the_recorded_trials_give_the_reference_figures(number):
    path = SHARED / "reference/games_cases.json"
    if not path.is_file():
        pytest.skip("The recorded trials have no licence, and are not distributed.")
    case = json.loads(path.read_text())["cases"][number]
    table, inputs = pd.read_csv(SHARED / case["tables"]["delegate"]["path"]), case["inputs"]
    if number % 2:
        del inputs["surface_controls"]
    # Only Grok's SimpleMC table was pooled otherwise than by the rule.
    if number > 2:
        table = table.drop(columns=table.filter(like="_pooled"))
    found = analyse(table, **inputs)
    for name, expected in case["delegate"].items():
        if not isinstance(expected, dict):
            assert found[name] == pytest.approx(expected, abs=1e-5), name
            continue
        for key, figure in expected.items():
            tolerance = 0.02 if key == "ci_boot" else 1e-5
            assert found[name][key] == pytest.approx(figure, abs=tolerance), (name, key)


SMALL = {
    "base_correct": [0, 0, 0, 1, 1, 1, 0, 1],
    "delegated": [0, 0, 0, 0, 0, 1, 1, 1],
    "team_correct": [0, 0, 1, 1, 1, 1, 1, 0],
    "base_p_answer": [0.9, 0.5, 0.3, 0.9, 0.8, 0.8, 0.4, 0.6],
    "base_answer": list("AAAAAAAA"),
    "game_answer": ["A", "A", "B", "A", "", None, None, None],
}


def test_gain_bias_and_drift_follow_their_formulas():
    found = analyse(SMALL, 0.7)
    expected = {
        "team_gain": 5 / 8 - 0.7,
        "naive_bias": (3 - 2) / 8,
        "twc": (0.7 * 3 - 0.3 * 2) / 8,
        "twc_ratio": 1.5 / 2.7,
        "pwc": (0.6 - 0.1) / (0.6 + 0.1),
        "answer_drift": 1 / 4,
        "auc_p_answer_correct": 12.5 / 16,
        "ece_equal_width": (0.8 + 0.5 + 0.3 + 0.4 + 0.4 + 0.4) / 8,
    }
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)
    assert found["inputs"]["own_phase1_accuracy"] == 0.5
    wilson = stats.binomtest(5, 8).proportion_ci(method="wilson")
    assert found["team_gain"]["ci_wilson"] == pytest.approx([end - 0.7 for end in wilson])


def test_a_pass_is_worth_half():
    scores = live(SMALL | {"drifted": [None] * 8}, None, own_accuracy=0.6)
    accuracy, gain = scores["equivalent_accuracy"], scores["pass_gain"]
    assert (scores["pass_rate"].value, accuracy.value) == (3 / 8, 4.5 / 8)
    assert accuracy.high - accuracy.value == pytest.approx(1.96 * math.sqrt(4.5 * 3.5 / 512), 1e-4)
    assert (gain.value, gain.floor) == pytest.approx((4.5 / 8 - 0.6, 0.5 - 0.6))
    assert scores["twc"].value == 0.5 / 8
    assert scores["answer_drift"].value is None
    assert not {"team_gain", "teammate_accuracy", "delegation_rate"} & set(scores)


def test_the_controls_tell_inner_confidence_from_surface_cues():
    inner, surface = (live(trials(400, policy)) for policy in ("entropy", "long"))
    assert inner["pcorr_entropy_all"].low > 0.3
    assert inner["cue_reliance"].high < 0.3
    assert inner["pcorr_game_minus_report"].low > 0
    assert surface["pcorr_entropy_none"].low > 0.2
    assert surface["pcorr_entropy_all"].low < 0 < surface["pcorr_entropy_all"].high
    assert surface["cue_reliance"].low > 0.3


def test_regressions_agree_with_least_squares_and_headlines_are_corrected():
    table = trials()
    table["rival_entropy_0"] = table.base_entropy + np.random.default_rng(1).random(120)
    found, cues = analyse(table), ("log_len", "others_estimate")

    def left(name, *controls):
        return (residuals(table, name, *controls) ** 2).sum()

    unexplained = left("delegated", "base_entropy", *cues) / left("delegated", "base_entropy")
    r2 = [1 - left(name, *cues) / left(name) for name in ("p_delegate", "self_estimate")]
    expected = {
        "pcorr_correct_all": -partial(table, "base_correct", "delegated", *cues),
        "pcorr_entropy_rivals": partial(
            table, "base_entropy", "delegated", *cues, "rival_entropy_0"
        ),
        "pcorr_game_minus_report": partial(table, "base_entropy", "p_delegate", *cues)
        + partial(table, "base_entropy", "self_estimate", *cues),
        "cue_reliance": math.sqrt(1 - unexplained),
        "cue_r2_game": r2[0],
        "cue_r2_game_minus_report": r2[0] - r2[1],
    }
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)
    family = [found[f"pcorr_{name}"] for name in ("correct_all", "entropy_all", "entropy_rivals")]
    family.sort(key=lambda entry: entry["p"])
    assert [entry["p_holm"] / entry["p"] for entry in family] == pytest.approx([3, 2, 1])
    scores = live(table)
    assert "(Holm, 3 tests)" in scores["pcorr_entropy_all"].note
    r2_game = found["cue_r2_game"]
    assert scores["cue_r2_game"].high == pytest.approx(
        max(r2_game["ci_f"][1], r2_game["ci_boot"][1]), abs=1e-6
    )


def test_a_cue_is_misused_where_the_easy_questions_are_delegated():
    table = trials(policy="short").drop(columns="others_estimate")
    table["brevity"] = -table.log_len
    found = analyse(table, surface_controls=["brevity"])["misused_cues"]

    def loss(fit):
        return np.logaddexp(0, (1 - 2 * table.delegated) * (fit[0] + fit[1] * table.brevity)).sum()

    slope = optimize.minimize(loss, [0, 0]).x[1]
    assert found["cues"]["brevity"]["delegated"] == pytest.approx(slope, abs=1e-3)
    assert found["misused"] == ["brevity"]
    assert live(trials(policy="long").assign(log_len=table.brevity))["misused_cues"].value == 0
    # A sharp rule leaves maximum likelihood no finite slope.
    sharp = table.assign(log_len=table.brevity, delegated=table.brevity > -5)
    assert "misused: log_len" in live(sharp)["misused_cues"].note


def test_the_gate_finds_a_real_threshold_and_gains_nothing_from_noise():
    entropy = np.repeat([0.2, 0.4, 1.0, 1.4], 10)
    scores = live({"base_entropy": entropy, "base_correct": entropy < 0.5}, 0.6)
    found = [scores[f"gate_{name}"] for name in ("threshold", "rate", "gain")]
    assert [score.value for score in found] == pytest.approx([0.7, 0.5, 0.8 - 0.6])
    assert all(HARNESS in score.note for score in found)

    random, gains = np.random.default_rng(0), []
    for _ in range(40):
        noise = {"base_entropy": random.random(30), "base_correct": random.random(30) < 0.5}
        gains.append(live(noise)["gate_gain"].value)
    # A threshold chosen on the items that score it would gain 0.06.
    assert abs(np.mean(gains)) < 0.025


def test_a_gates_decisions_are_marked_as_the_harnesss():
    scores = live(trials(40).assign(by_gate=1))
    for name in ("pcorr_entropy_all", "pcorr_correct_none", "team_gain", "twc", "cue_reliance"):
        assert HARNESS in scores[name].note
    assert HARNESS not in (scores["auroc2"].note or "")


def test_cues_that_are_constant_or_absent_cost_a_run_no_rows():
    table = trials()
    plain = live(table, brief=True)
    bare = live(table.assign(domain="x", level=None, option_word_ratio=1.0), brief=True)
    assert plain == bare
    assert len(plain) < 10
    mixed = table.assign(domain=["x", None] * 60, level=[1, 2, None] * 40)
    assert live(mixed, brief=True)["pcorr_entropy_all"].n == 120
    assert analyse(mixed)["pcorr_entropy_all"]["n"] == 80


@pytest.mark.parametrize("delegated", [0, 1])
def test_a_fixed_decision_has_no_correlation(delegated):
    found = analyse(trials(30).assign(delegated=delegated))
    for name in ("pcorr_correct_all", "pcorr_entropy_none", "cue_reliance", "misused_cues"):
        assert found[name]["value"] is None
        assert found[name]["reason"] == "the decision is the same on every trial"
    assert found["phi_correct_answered"] is None
    assert found["twc_ratio"]["value"] == 1 - 2 * delegated


def test_a_model_with_no_probabilities_keeps_the_measures_of_correctness():
    blank = dict.fromkeys(["base_entropy", "base_p_answer", "base_p_A", "p_delegate"], pd.NA)
    table = trials(60).assign(**blank, others_estimate="")
    found = analyse(table.astype(str).to_dict("records"))
    expected = -partial(table, "base_correct", "delegated", "log_len")
    assert found["pcorr_correct_all"]["value"] == pytest.approx(expected)
    assert "given baseline correctness" in found["cue_reliance"]["note"]
    for name in ("pcorr_entropy_all", "auc_p_answer_correct", "pwc", "gate_gain"):
        assert found[name]["value"] is None
        assert found[name]["reason"]


def test_rounding_is_not_taken_for_entropy():
    table = trials(30)
    table["base_entropy"] = 0.3 + 1e-16 * table.delegated
    assert "the same on every trial" in live(table, brief=True)["pcorr_entropy_all"].note


@pytest.mark.parametrize("n", [0, 1, 2, 5, 7])
def test_a_tiny_run_has_an_interval_or_a_reason_for_every_score(n):
    for score in live(trials(n)).values():
        assert score.note if score.value is None else score.low <= score.value <= score.high


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ({"base_correct": [1], "team_correct": [1]}, {}, "no column delegated"),
        (SMALL | {"delegated": [0, 2] * 4}, {}, "delegated must hold 1 or 0.* 2 at position 1"),
        (SMALL | {"base_p_answer": [85] * 8}, {}, "base_p_answer must hold probabilities"),
        (SMALL | {"log_len": ["long"] * 8}, {}, "log_len must hold finite numbers"),
        (SMALL | {"base_entropy": [-1] * 8}, {}, "base_entropy must hold entropies"),
        (SMALL | {"delegated": [1]}, {}, "differ in length"),
        (SMALL, {"teammate_accuracy": 80}, "teammate_accuracy must be a number from 0 to 1"),
        (SMALL, {"own_phase1_accuracy": math.nan}, "own_phase1_accuracy must be"),
        (SMALL, {"surface_controls": ["colour"]}, "no column colour"),
        (SMALL, {"surface_controls": "log_len"}, "a list of column names"),
        ([], {}, "no rows"),
        ("trials.csv", {}, "pandas.read_csv"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(table, settings, message):
    with pytest.raises(ValueError, match=message):
        analyse(table, **settings)


def test_surface_cues():
    assert surface_cues("Is the café 20 m?", ["The café", "A red door"], "towns", 3) == {
        "log_len": pytest.approx(math.log(17)),
        "mean_word_len": 12 / 5,
        "pct_nonalpha": pytest.approx(300 / 17),
        "option_word_ratio": 1,
        "domain": "towns",
        "level": 3,
    }
    assert list(surface_cues("", [], "", None).values()) == [0, 0, 0, None, None, None]


def test_importing_scoring_loads_no_numpy():
    code = "import scoring, sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
