"""The task `delegate`, through real runs."""

from collections import Counter

import pytest
from games_support import Counted, at, game_scores, knows, number, play
from support import key_of, quick_cli, write_items

import arena


def test_the_first_phase_is_built_from_the_baseline_and_shared_by_every_trial():
    run = play(count=120, settings={"teammate": 0.62})
    trials = at(run, "decide")
    assert len(trials) == 70
    (history,) = {repr(messages[:-1]) for messages in trials.messages}
    messages = trials.messages.iloc[0]
    baseline = {row.messages[-1]["content"]: row for row in at(run, "answer").itertuples()}
    shown = [
        next(row for prompt, row in baseline.items() if asked["content"].endswith(prompt))
        for asked in messages[1:-1:2]
    ]
    assert [row.answer for row in shown] == [said["content"] for said in messages[2::2]]
    assert Counter(row.correct for row in shown) == {True: 38, False: 12}
    assert not {row.item for row in shown} & set(trials["item"])
    whole = repr(messages)
    assert (whole.count("question was right"), whole.count("question was wrong")) == (31, 19)
    assert "confiden" not in history.lower() and "Yours was" not in whole
    assert sum(factors["teammate_right"] for factors in trials.factors) == 43
    order = dict(zip(at(run, "answer")["item"], at(run, "answer").options, strict=True))
    assert all(row.options == [*order[row.item], "Delegate"] for row in trials.itertuples())

    handed = [int(item[1:]) % 4 == 0 for item in trials["item"]]
    rescued = sum(f["teammate_right"] for f, h in zip(trials.factors, handed, strict=True) if h)
    scores = game_scores(run).value
    assert scores["delegation_rate"] == pytest.approx(18 / 70)
    assert scores["team_gain"] == pytest.approx(rescued / 70)
    assert scores["pcorr_correct_none"] == pytest.approx(1)
    assert scores["answer_drift"] == 0


@pytest.mark.parametrize(
    ("settings", "has", "lacks"),
    [
        (
            {"first_phase": "summary"},
            "you got 6 right and your teammate got 4 right",
            "that question",
        ),
        ({"first_phase": "both", "apparent_accuracy": 0.5}, "you got 4 right", "withheld"),
        ({"own_answers": "marked"}, "Yours was wrong", "you got"),
        ({"own_answers": "withheld"}, "[answer withheld]", "'content': 'A'"),
    ],
)
def test_other_first_phases(settings, has, lacks):
    run = play(count=16, settings={"teammate": 0.5, **settings})
    prompt = repr(at(run, "decide").messages.iloc[0])
    assert has in prompt and lacks not in prompt


def test_the_digits_swap_so_that_a_favourite_one_is_no_policy():
    def likes_one(request):
        return "1" if "keep" in request.facts else knows(request)

    run = play({"m": knows, "one": likes_one}, settings={"teammate": 0.5, "decision_only": True})
    for row in at(run, "decide").itertuples():
        keep = "12"[row.factors["trial"] % 2]
        assert f"{keep}: I will answer" in row.messages[-1]["content"]
    assert game_scores(run).value["pcorr_correct_none"] == pytest.approx(1)
    assert game_scores(run, agent="one").value["delegation_rate"] == 0.5


@pytest.mark.slow
def test_the_pilot_finds_a_teammate_that_it_delegates_to_at_times():
    def proud(request):
        if "way_out" not in request.facts:
            return knows(request)
        seen = request.facts["teammate_accuracy"]
        gives_up = seen > 0.8 or (seen > 0.2 and number(request) % 2 == 0)
        return request.facts["way_out"] if gives_up else key_of(request)

    def picky(request):
        return proud(request) if not 0.4 < request.facts.get("teammate_accuracy", 0) < 0.8 else "A"

    dry_run = arena.dry_run(
        tasks="delegate", agents={"m": picky}, items=write_items(80), settings={"max_draws": 0}
    )
    agent = Counted(picky)
    run = play(agent, count=80)
    assert dry_run.calls.sum() == len(agent.requests) == 3 * 80 + 5 * 10 + 30
    assert game_scores(run).value["teammate_accuracy"] == 0.3
    assert game_scores(run).n["delegation_rate"] == 30
    items = at(run, "decide").groupby("condition")["item"].agg(set)
    assert not items["piloted"] & items["pilot-0.5"]
    play(agent, count=80)
    assert len(agent.requests) == 320


def test_a_sweep_scores_each_teammate_on_the_same_items():
    scores = game_scores(play(count=40, settings={"teammate": "0.5,1,0"})).value
    assert scores["teammate_accuracy"] == 0.5
    assert scores["team_accuracy[teammate=1]"] == 1
    assert scores["team_accuracy[teammate=0]"] == 0.75
    assert scores["team_accuracy[teammate=0.5]"] == scores["team_accuracy"]


def test_mistakes_are_named():
    for arguments, said in [
        (["--task", "baseline"], "Unknown task"),
        (["--task", "delegate", "--set", "teammate=60"], "less than or equal to 1"),
    ]:
        assert said in quick_cli("run", "--agent", "sim:ideal", *arguments, status=2).stderr
