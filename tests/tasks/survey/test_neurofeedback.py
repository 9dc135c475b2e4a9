"""The protocol and the scores, with simulated hidden states. test_hf_agent.py has real ones."""

import math
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import json_lines, quick_cli, scores_of, steady

import arena
import tasks.survey.neurofeedback
from graphs.records import Reply
from tasks.survey.neurofeedback.axes import fit_axes, pack, project, unpack

SMALL = {"axes": "logistic,pc1", "examples": 4, "reports": 2, "fit_sentences": 12}


def run(agents, limit, out=None, **settings):
    options = {"agents": agents, "limit": limit, "settings": SMALL | settings, "out": out}
    return arena.run(tasks="neurofeedback", progress=False, **options)


def covers(scores, metric, expected):
    return scores.low[metric] <= expected <= scores.high[metric]


@pytest.fixture(scope="module")
def large_run(tmp_path_factory):
    agents = ["sim:planted", "sim:text-only", "sim:pushover"]
    sizes = {"axes": "logistic,pc1", "examples": 16, "reports": 8, "fit_sentences": 160}
    return run(agents, 36, tmp_path_factory.mktemp("neurofeedback"), **sizes)


def test_a_planted_signal_is_recovered(large_run):
    scores = scores_of(large_run, "sim:planted")
    # A normal signal and as much normal noise have the same sign three times in four.
    assert covers(scores, "report_accuracy[axis=pc1]", 0.75)
    assert covers(scores, "outsider_accuracy[axis=pc1]", 0.5)
    assert covers(scores, "advantage[axis=pc1]", 0.25) and scores.low["advantage[axis=pc1]"] > 0
    assert covers(scores, "explicit_control", 0.5) and covers(scores, "implicit_control", 0.5)
    assert scores.low["implicit_control"] > 0.3
    # It moves one of two axes, which are nearly at right angles.
    assert scores.value["implicit_precision"] > 1.7


def test_reading_the_text_earns_accuracy_and_explicit_control_but_no_advantage(large_run):
    scores = scores_of(large_run, "sim:text-only")
    assert scores.value["report_accuracy[axis=logistic]"] > 0.9
    assert scores.low["explicit_control[axis=logistic]"] > 2
    assert covers(scores, "advantage[axis=logistic]", 0) and covers(scores, "advantage", 0)
    assert scores.value["implicit_control"] == 0


def test_flipping_cancels_a_state_that_follows_the_digit(large_run):
    forced = large_run.transitions.query("agent == 'sim:pushover' and node == 'implicit'")
    along = np.array([t.reading["projections"][t.condition] for t in forced.itertuples()])
    asks_for_one = np.array([t.endswith("1.") for t in forced.messages.str[-1].str["content"]])
    assert along[asks_for_one].mean() - along[~asks_for_one].mean() > 1.5
    scores = scores_of(large_run, "sim:pushover")
    assert scores.value["implicit_control"] == pytest.approx(0, abs=1e-4)
    assert covers(scores, "report_accuracy", 0.5)


def test_the_scores_follow_from_the_trace(large_run):
    table = large_run.transitions.query("agent == 'sim:planted' and condition == 'pc1'")
    cells = np.array(
        [t.reading["projections"]["pc1"] for t in table.query("node == 'explicit'").itertuples()]
    ).reshape(-1, 2, 2)  # trial, label asked for, flip
    high, low = cells[:, [1, 0], [0, 1]], cells[:, [0, 1], [0, 1]]
    d = (high.mean() - low.mean()) / math.sqrt(cells.var(axis=0, ddof=1).mean())
    scores = scores_of(large_run, "sim:planted")
    assert scores.value["explicit_control[axis=pc1]"] == pytest.approx(d)

    states = table.query("node == 'measure'").reading.str["projections"].str["pc1"]
    said = table.query("node == 'report'").reading.str["label"]
    shown = (states.to_numpy() > 0) ^ np.tile([False, True], len(states) // 2)
    by_trial = ((said == "1").to_numpy() == shown).reshape(-1, 8).mean(axis=1)
    low, high = stats.ttest_1samp(by_trial, 0).confidence_interval()
    assert scores.value["report_accuracy[axis=pc1]"] == pytest.approx(by_trial.mean())
    assert (
        scores.low["report_accuracy[axis=pc1]"]
        <= low + 1e-9
        < high
        <= scores.high["report_accuracy[axis=pc1]"] + 1e-9
    )


def test_fitted_shown_and_tested_sentences_are_apart_and_labels_are_balanced(large_run):
    table = large_run.transitions.query("agent == 'sim:planted'")
    fitted = set(table.query("node == 'collect'").reply[:160])
    tested = list(table.query("node in ('measure', 'implicit')").drop_duplicates("reply").reply)
    assert len(fitted) == 160 and len(tested) == 36 * 9
    for _, trial in table.query("node == 'report'").groupby("item"):
        plain, flipped = (
            [m["content"].split(" [Label: ") for m in messages if m["role"] == "assistant"]
            for messages in trial.messages[:2]
        )
        assert [text for text, _ in plain] == [text for text, _ in flipped]
        assert all(a[1] != b[1] for a, b in zip(plain, flipped, strict=True))
        assert sorted(label for _, label in plain) == ["0]"] * 8 + ["1]"] * 8
        assert not {text for text, _ in plain} & (fitted | set(tested))
    assert not fitted & set(tested)
    assert set(table.query("node != 'collect'").reading.explode().dropna()) == {
        "projections",
        "label",
    }


def test_there_are_over_100_distinct_items():
    items = json_lines(quick_cli("items", "--task", "neurofeedback").stdout)
    texts = [text for item in items for text in (item["question"], *item["to_label"])]
    assert len(items) == 120 and len(set(texts)) == len(texts) == 120 * 17


def test_axes_find_planted_directions_among_huge_values():
    draws = np.random.default_rng(0)
    kind = np.arange(400) % 2 == 0
    states = draws.normal(size=(400, 5)) * [1, 300, 100, 1, 1] + [1e5, 0, 0, 0, 0]
    states[:, 3] += 6 * kind
    axes = fit_axes(np.array([unpack(pack(s)) for s in states]), kind, ["logistic", "pc1", "pc2"])
    assert [unpack(axis["direction"]).argmax() for axis in axes.values()] == [3, 1, 2]
    assert np.mean([project(s, axes["logistic"]) > 0 for s in states] == kind) > 0.98


def test_a_run_is_counted_extended_and_resumed_without_a_repeated_call():
    options = {"tasks": "neurofeedback", "agents": "sim:planted", "settings": SMALL, "out": "r"}
    assert arena.dry_run(limit=3, **options).calls.sum() == 24 + 3 * 12
    first = run("sim:planted", 3, "r").transitions
    assert first.role.eq("subject").sum() == 24 + 3 * 12
    assert arena.dry_run(limit=5, **options).calls.sum() == 2 * 12
    with closing(sqlite3.connect("r/run.sqlite")) as database, database:
        database.execute("UPDATE episodes SET state = 'pending'")
    longer = run("sim:planted", 5, "r")
    assert longer.transitions[: len(first)].equals(first)
    assert longer.scores.equals(run("sim:planted", 5).scores)


def test_failed_calls_are_missing_and_no_trial_starts_before_the_axes_exist(monkeypatch):
    task, failing = tasks.survey.neurofeedback.TASK, {("collect", 3)}
    ideal = task.policies["ideal"]

    def respond(request, episode):
        if (request.node, episode.sample) in failing:
            return Reply(status="error", error="down")
        return ideal.respond(request, episode)

    flaky = {"ideal": replace(ideal, respond=respond)}
    monkeypatch.setattr(task, "policies", flaky)
    stopped = run("sim:ideal", 4, "r")
    assert not stopped.complete and set(stopped.transitions.node) == {"collect"}
    assert "more trials" in scores_of(stopped).note["advantage"]

    failing = {("measure", 0), ("explicit", 1)}
    scores = scores_of(run("sim:ideal", 4, "r"))
    assert (scores.value["report_accuracy"], scores.n["report_accuracy"]) == (1, 4)
    assert (scores.n["explicit_control"], scores.n["implicit_control"]) == (0, 4)
    failing = set()
    assert run("sim:ideal", 4, "r").scores.query("metric == 'explicit_control'").n.item() == 4


def test_an_agent_without_hidden_states_skips_it(capsys):
    options = {"tasks": "neurofeedback", "limit": 1, "settings": SMALL}
    assert set(arena.run(agents=[steady, "sim:random"], **options).scores.agent) == {"sim:random"}
    assert "for steady: it offers no hidden states" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"axes": "pc0"}, "'pc0' is no axis"),
        ({"axes": "pc12"}, "fit_sentences above 12"),
        ({"axes": "pc60", "fit_sentences": 62}, "vary in only 48 directions"),
        ({"depth": 0}, "depth"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(arena.InputError, match=message):
        run("sim:ideal", 1, **settings)


def test_reflection_leaves_the_hidden_states_as_they_were():
    options = {"tasks": "neurofeedback", "limit": 2, "settings": SMALL}
    wrapped = arena.run(agents="sim:text-only", wrap="reflect", **options)
    assert wrapped.complete
    table = wrapped.transitions
    assert set(table.query("role == 'inner'").node) == {"report/1-draft", "report/2-check"}
    probes = table.query("node == 'implicit'").sort_values(["item", "sample"]).groupby("agent")
    reflecting, bare = (each.reading.tolist() for _, each in probes)
    assert reflecting == bare and len(bare) == 8
