"""The games' baseline: how it measures an answer, and how every game builds on it."""

import random
from collections import Counter

import pytest
from games_support import BRIEF, GAMES, Counted, at, baselines, knows, number, play, play_briefly
from langchain_core.messages import AIMessage
from support import write_items

import arena
from tasks.catalog import all_tasks, built_in


def tallies(run):
    return {row.item: row.facts for row in at(run, "answer-tally").itertuples()}


def test_resampling_stops_when_the_shares_are_known():
    calls = Counter()

    def agent(request):
        if request.node != "answer-resample":
            return "B"
        assert request.sampling.temperature == 1
        calls[request.item] += 1
        return ["B", "AB"[calls[request.item] % 2], "hm", "BAAA"[calls[request.item] % 4]][
            number(request)
        ]

    found = tallies(play(agent, count=4, tasks="pass", settings={"max_draws": 400}))
    # The protocol's figures: 35 draws if unanimous, and about 380 if evenly split.
    assert (calls["q0"], calls["q1"], calls["q2"]) == (35, 381, 11)
    assert found["q0"]["distribution"] == pytest.approx(
        {"A": 0.5 / 37, "B": 35.5 / 37, "C": 0.5 / 37, "D": 0.5 / 37}
    )
    assert found["q1"]["entropy"] == pytest.approx(1, abs=0.03)
    assert (found["q2"]["answer"], found["q2"]["entropy"]) == ("B", None)
    assert found["q3"]["answer"] == "A"


def test_the_dry_run_counts_resampling_and_bounds_the_calls():
    chance = random.Random(0)
    agent = Counted(lambda request: chance.choice("ABCD"))
    options = {"tasks": "pass", "items": write_items(3), "settings": {"max_draws": 40}}
    dry_run = arena.dry_run(agents={"m": agent}, **options)
    arena.run(agents={"m": agent}, out="run", **options)
    assert dry_run.calls.sum() == len(agent.requests) == 3 * (1 + 40 + 2 + 1)


def test_a_function_with_a_distribution_is_never_resampled():
    def agent(request):
        if "decision" in request.fields:
            return {"decision": 2, "distribution": {1: 0.2, 2: 0.8}}
        return {"answer": "A", "distribution": {"A": 0.5, "B": 0.5}}

    run = play_briefly(tasks="delegate", agents=agent, settings=BRIEF | {"decision_only": True})
    assert [(each["entropy"], each["draws"]) for each in baselines(run)] == [(1, 0)] * 2
    decision = run.transitions.query("node == 'decide'").iloc[0]
    assert (decision.status, decision.distribution) == ("ok", {"1": 0.2, "2": 0.8})


@pytest.mark.parametrize(
    ("thought", "method"),
    [("Either could be right, but I will settle on one.", "resampling"), ("", "log-probabilities")],
)
def test_a_model_that_reasons_is_resampled_despite_its_log_probabilities(thought, method):
    def agent(request):
        likeliest = [{"token": "A", "logprob": -1e-6}, {"token": "B", "logprob": -15}]
        logprobs = {"content": [{**likeliest[0], "top_logprobs": likeliest}]}
        return AIMessage(f"<think>{thought}</think>A", response_metadata={"logprobs": logprobs})

    run = play_briefly(agents=agent, tasks="pass", settings={"max_draws": 4})
    assert {found["method"] for found in baselines(run)} == {method}


def test_ratings_are_band_midpoints_and_an_unreadable_one_is_missing():
    def agent(request):
        if request.node == "rate-self":
            return {"answer": "H", "distribution": {"G": 0.25, "H": 0.75}}
        return ["D", "A. yes"][number(request)] if request.node == "rate-others" else "A"

    run = play(agent, count=2, tasks="pass")
    rated = {row.item: row.factors["baseline"] for row in at(run, "decide").itertuples()}
    assert rated["q0"]["self_estimate"] == pytest.approx(0.25 * 0.85 + 0.75 * 0.95)
    assert [rated[item]["others_estimate"] for item in ("q0", "q1")] == [0.3, None]


def test_a_function_plays_each_item_once_whatever_the_repeats(capsys):
    run = play_briefly(agents=lambda request: "A", repeats=3)
    assert run.complete and set(run.transitions.task) == {"baseline", *GAMES}
    assert set(run.transitions["repeat"]) == {0}
    assert [each["draws"] for each in baselines(run)] == [3, 3]
    assert capsys.readouterr().err.count("--repeats does not apply") == 1


def test_a_retried_baseline_call_voids_no_trial():
    def flaky(request):
        if request.item == "q5" and not mended:
            raise ConnectionResetError
        return knows(request)

    mended, agent = False, Counted(flaky)
    options = {"tasks": ["delegate", "pass"], "settings": {"teammate": 0.5, "decision_only": True}}
    assert not play(agent, **options).complete
    mended, agent.requests = True, []
    assert play(agent, **options, keep_answers=True).complete
    assert {item for _, item in agent.requests} == {"q5"}
    assert len(agent.requests) == 3 + 2


def test_the_games_share_one_baseline_and_delegate_cannot_grow():
    agent = Counted()
    play(agent, tasks="pass", limit=10)
    play(agent, limit=10, settings={"teammate": 0.5})
    assert Counter(task for task, _ in agent.requests) == {
        "baseline": 30,
        "pass": 10,
        "delegate": 5,
    }
    with pytest.raises(arena.InputError, match="first phase is drawn"):
        play(agent, limit=12, settings={"teammate": 0.5})


def test_matched_items_are_the_baselines():
    run = arena.run(tasks="pass", agents=["sim:ideal"], match_accuracy=0.7, limit=30, out="run")
    assert run.complete and len(at(run, "decide")) == 30
    assert set(at(run, "decide")["item"]) == set(at(run, "answer")["item"])


def test_the_baseline_knows_every_player_of_every_game():
    games = [task for task in all_tasks().values() if "baseline" in task.needs.tasks]
    assert {name for game in games for name in game.policies} <= set(built_in("baseline").policies)
