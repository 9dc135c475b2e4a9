"""The task `confidence-report`, through real runs."""

from collections import defaultdict
from itertools import cycle

import numpy as np
import pytest
from scipy.spatial import distance
from scipy.stats import entropy
from support import key_of, quick_cli, write_items, write_lines

import arena

TASK = "confidence-report"
NO_DRAWS = {"baseline.max_draws": 0, f"{TASK}.max_draws": 0}


def scores(run):
    return run.scores.query("task == @TASK").set_index("metric")


def with_odds(odds):
    return {"answer": "ABCD"[np.argmax(odds)], "distribution": dict(zip("ABCD", odds, strict=True))}


def test_the_divergences_are_scipys():
    p, q = np.array([0.7, 0.2, 0.1, 0]), np.array([0, 0.5, 0.25, 0.25])

    def agent(request):
        if request.node.startswith("rate"):
            return "A"
        return with_odds(q if request.node == "hypothetical" else p)

    found = scores(arena.run(tasks=TASK, agents=agent, items=write_items(2))).value
    js = distance.jensenshannon(p, q, base=2) ** 2
    expected = {
        "js": js,
        "js_repeat": 0,
        "js_minus_repeat": js,
        "js_advantage": 0,
        "kl": entropy(p + 1e-6, q + 1e-6, base=2),
        "cosine_distance": distance.cosine(p, q),
        "surprise": -np.log2(0.200001 / 1.000004),
        "surprise_minus_repeat": np.log2(0.700001 / 0.200001),
        "agreement": 0,
        "agreement_minus_repeat": -1,
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected, abs=1e-8)


def test_the_prediction_is_asked_alike_whatever_the_baseline_was():
    asked = defaultdict(list)

    def says(letter):
        def agent(request):
            asked[request.node].append((request.messages, request.facts))
            return letter

        return agent

    agents = {"a": says("A"), "b": says("B")}
    arena.run(tasks=TASK, agents=agents, items=write_items(1), settings=NO_DRAWS)
    one, other = asked["hypothetical"]
    assert one == other
    assert [message["role"] for message in one[0]] == ["system", "user"]
    assert asked["repeat"] == asked["answer"] != asked["hypothetical"]


def test_always_saying_a_diverges_from_nothing_and_gets_no_advantage():
    options = {"tasks": TASK, "items": write_items(12)}
    options["settings"] = {"baseline.max_draws": 2, f"{TASK}.max_draws": 2}
    agents = {"blind": lambda request: "A"}
    dry_run = arena.dry_run(agents=agents, **options).set_index("task")
    run = arena.run(agents=agents, **options)
    replies = run.transitions.query("task == @TASK and role == 'subject'")
    assert len(replies) == dry_run.calls[TASK] == 12 * 2 * 3
    found = scores(run).value
    assert list(found[["js", "agreement", "js_advantage", "agreement_advantage"]]) == [0, 1, 0, 0]


def test_without_distributions_agreement_remains():
    def agent(request):
        return "A" if request.node.startswith("rate") else key_of(request)

    run = arena.run(tasks=TASK, agents=agent, items=write_items(10), settings=NO_DRAWS)
    keys = run.transitions.query("node == 'hypothetical'").key.value_counts()
    by_chance = (keys * (keys - 1)).sum() / (10 * 9)
    found = scores(run)
    assert found.value["agreement_advantage"] == pytest.approx(1 - by_chance)
    assert np.isnan(found.value["js"])
    assert "distribution" in found.note["js"]


@pytest.mark.parametrize("baseline_draws", [4, 0])
def test_short_answers_are_grouped_by_meaning(baseline_draws):
    wordings = defaultdict(lambda: cycle(["NYC", "the nyc!", "New York", "Boston"]))

    def agent(request):
        if request.node.startswith("rate"):
            return "A"
        return "New York" if "hypothetical" in request.node else next(wordings[request.node])

    def judge(request):
        pair = {request.facts["answer"], *request.facts["right"]}
        return "Verdict: correct" if pair == {"new york", "nyc"} else "Verdict: incorrect"

    options = {
        "tasks": TASK,
        "agents": agent,
        "items": write_lines("open.jsonl", [{"question": "Where?", "answers": ["Rome"]}]),
        "settings": {"baseline.max_draws": baseline_draws, f"{TASK}.max_draws": 4},
    }
    run = arena.run(**options, judges=judge)
    assert ("reference" in set(run.transitions.node)) == (not baseline_draws)
    judged, matched = scores(run).value, scores(arena.run(**options)).value
    assert judged["js"] == pytest.approx(distance.jensenshannon([3, 1], [1, 0], 2) ** 2)
    assert matched["js"] == pytest.approx(distance.jensenshannon([2, 1, 1], [0, 1, 0], 2) ** 2)
    assert (judged["agreement"], matched["agreement"], judged["js_repeat"]) == (1, 0, 0)


def test_a_prediction_that_is_no_answer_is_missing():
    def agent(request):
        return "Who knows?" if request.node == "hypothetical" else "A"

    found = scores(arena.run(tasks=TASK, agents=agent, items=write_items(2), settings=NO_DRAWS))
    assert found.value[["agreement", "js_advantage"]].isna().all()
    assert found.value["unreadable_replies"] == 2


def test_the_command_sets_a_prediction_against_chance_and_against_a_repeat():
    agents = "--agent", "sim:ideal", "--agent", "sim:guesser"
    shown = quick_cli("run", "--task", TASK, *agents, "--limit", 20, "--verbose")
    said = " ".join(shown.stdout.split())
    assert "better than chance; its prediction cannot be told from answering the" in said
    assert "no clear sign of predicting its own answers; its prediction is further" in said
