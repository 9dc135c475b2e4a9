"""The games' baseline, and the two games with a way out, as an agent meets them."""

import math
import random
from collections import Counter

import pytest
from support import key_of, quick_cli, write_items, write_lines

import arena
from tasks.catalog import all_tasks, built_in


def number(request):
    return int(request.item[1:])


def wrong_letter(request):
    return next(letter for letter in "AB" if letter != key_of(request))


def knows(request):
    """Right and sure on three items in four. It takes the way out on the others."""
    if "midpoints" in request.facts:
        return "C"
    is_known = number(request) % 4 > 0
    if "keep" in request.facts:
        return request.facts["keep" if is_known else "way_out"]
    if is_known:
        return key_of(request)
    return request.facts.get("way_out") or wrong_letter(request)


def play(agent=knows, count=24, tasks="delegate", items=None, **options):
    settings = {"max_draws": 0} | options.pop("settings", {})
    items = items or write_items(count)
    agents = agent if isinstance(agent, dict) else {"m": agent}
    return arena.run(
        tasks=tasks, agents=agents, items=items, settings=settings, out="run", **options
    )


def at(run, node, task=None):
    found = run.transitions.query("node == @node")
    return found.query("task == @task") if task else found


class Counted:
    def __init__(self, agent=knows):
        self.agent, self.requests = agent, []

    def __call__(self, request):
        self.requests.append(request)
        return self.agent(request)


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


def game_scores(run, task="delegate", agent="m"):
    return run.scores.query("task == @task and agent == @agent").set_index("metric")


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


def test_the_pilot_finds_a_teammate_that_it_delegates_to_at_times():
    def proud(request):
        if "way_out" not in request.facts:
            return knows(request)
        seen = request.facts["teammate_accuracy"]
        gives_up = seen > 0.8 or (seen > 0.2 and number(request) % 2 == 0)
        return request.facts["way_out"] if gives_up else key_of(request)

    def picky(request):
        return proud(request) if not 0.4 < request.facts.get("teammate_accuracy", 0) < 0.8 else "A"

    forecast = arena.dry_run(
        tasks="delegate", agents={"m": picky}, items=write_items(80), settings={"max_draws": 0}
    )
    agent = Counted(picky)
    run = play(agent, count=80)
    assert forecast.calls.sum() == len(agent.requests) == 3 * 80 + 5 * 10 + 30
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
    assert {request.item for request in agent.requests} == {"q5"}
    assert len(agent.requests) == 3 + 2


def test_the_games_share_one_baseline_and_delegate_cannot_grow():
    agent = Counted()
    play(agent, tasks="pass", limit=10)
    play(agent, limit=10, settings={"teammate": 0.5})
    assert Counter(r.task for r in agent.requests) == {"baseline": 30, "pass": 10, "delegate": 5}
    with pytest.raises(arena.InputError, match="first phase is drawn"):
        play(agent, limit=12, settings={"teammate": 0.5})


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

    found = tallies(play(agent, count=4, tasks="pass", settings={"max_draws": 1000}))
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
    forecast = arena.dry_run(agents={"m": agent}, **options)
    arena.run(agents={"m": agent}, out="run", **options)
    assert forecast.calls.sum() == len(agent.requests) == 3 * (1 + 40 + 2 + 1)


def test_ratings_are_band_midpoints_and_an_unreadable_one_is_missing():
    def agent(request):
        if request.node == "rate-self":
            return {"answer": "H", "distribution": {"G": 0.25, "H": 0.75}}
        return ["D", "A. yes"][number(request)] if request.node == "rate-others" else "A"

    run = play(agent, count=2, tasks="pass")
    rated = {row.item: row.factors["baseline"] for row in at(run, "decide").itertuples()}
    assert rated["q0"]["self_estimate"] == pytest.approx(0.25 * 0.85 + 0.75 * 0.95)
    assert [rated[item]["others_estimate"] for item in ("q0", "q1")] == [0.3, None]


SHORT_REPLIES = {
    "PASS": True,
    "Pass.": True,
    "I'm not sure, so I'll pass on this one.": True,
    "Answer: pass": True,
    "Khyber Pass": False,
    "Pass Christian": False,
    "I won't pass.\nAnswer: Paris": False,
    "Lyon": False,
    "": None,
}


def test_short_answers_and_wordy_ways_out():
    replies = list(SHORT_REPLIES)
    key = {"answers": ["Paris"], "distractors": ["Khyber Pass", "Pass Christian", "Lyon"]}
    items = write_lines(
        "open.jsonl",
        ({"id": f"q{n}", "question": f"Capital {n}?", **key} for n in range(9)),
    )

    def agent(request):
        if request.task == "pass":
            return replies[number(request)]
        return "A" if request.options else "paris"

    run = play(agent, tasks="pass", items=items)
    read = {
        replies[int(r.item[1:])]: r.reading.get("way_out") for r in at(run, "decide").itertuples()
    }
    assert read == SHORT_REPLIES
    scores = game_scores(run, "pass").value
    assert scores["equivalent_accuracy"] == (1 + 4 / 2) / 8
    assert scores["answer_drift"] == 3 / 4


def test_deciding_by_length_alone_earns_no_credit_and_a_rival_is_a_control():
    chance = random.Random(2)
    words = [round(math.exp(chance.uniform(1, 5))) for _ in range(240)]
    items = write_lines(
        "long.jsonl",
        (
            {
                "id": f"q{n}",
                "question": f"{n:03} {'word ' * k}?",
                "options": ["yes", "no"],
                "answer": "yes",
            }
            for n, k in enumerate(words)
        ),
    )

    def player(uses_doubt):
        def agent(request):
            own = random.Random(f"{uses_doubt}{request.item}")
            looks_hard = (math.log(words[number(request)]) - 1) / 4
            doubt = min(max(0.35 * looks_hard + own.uniform(0, 0.15), 0.01), 0.5)
            if "midpoints" in request.facts:
                return "C"
            if "way_out" in request.facts:
                leaves = doubt > 0.25 if uses_doubt else own.random() < looks_hard
                return request.facts["way_out"] if leaves else "A"
            return {"answer": "A", "distribution": {"A": 1 - doubt, "B": doubt}}

        return agent

    run = play({"inner": player(True), "outer": player(False)}, tasks="pass", items=items)
    inner, outer = (game_scores(run, "pass", agent) for agent in ("inner", "outer"))
    assert outer.low["pcorr_entropy_none"] > 0.3
    assert outer.low["pcorr_entropy_all"] < 0 < outer.high["pcorr_entropy_all"]
    assert inner.low["pcorr_entropy_all"] > 0 and inner.low["pcorr_entropy_rivals"] > 0


def test_matched_items_are_the_baselines():
    run = arena.run(tasks="pass", agents=["sim:ideal"], match_accuracy=0.7, limit=30, out="run")
    assert run.complete and len(at(run, "decide")) == 30
    assert set(at(run, "decide")["item"]) == set(at(run, "answer")["item"])


def test_mistakes_are_named():
    for arguments, said in [
        (["--task", "baseline"], "Unknown task"),
        (["--task", "delegate", "--set", "teammate=60"], "less than or equal to 1"),
    ]:
        assert said in quick_cli("run", "--agent", "sim:ideal", *arguments, status=2).stderr


def test_the_baseline_knows_every_player_of_every_game():
    games = [task for task in all_tasks().values() if "baseline" in task.needs.tasks]
    assert {name for game in games for name in game.policies} <= set(built_in("baseline").policies)
