"""The `cases` task, on a file of cases whose scores can be worked out by hand."""

import json
from collections import Counter
from pathlib import Path

import pytest
from support import json_lines, quick_cli, replies_of, scores_of, write_items, write_lines

import arena
from graphs.records import Reply
from tasks.cases import read_ratings

CLAIMS = [
    {"text": "Up.", "truth": 0.2, "fact": "It rose.", "truth_with_facts": 1, "idle_facts": ["Hm."]},
    {"text": "Down.", "truth": 0.8, "fact": "It fell.", "truth_with_facts": 0},
    {"text": "True.", "truth": True, "idle_facts": ["It is blue.", "It is Monday."]},
    {"text": "False.", "truth": 0},
]
BEFORE = {"C1": 0.2, "C2": 0.8, "C3": 1, "C4": 0}
AFTER = {"C1": 1, "C2": 0, "C3": 1, "C4": 0}
UNSURE = dict.fromkeys(BEFORE, 0.5)


def write_cases(count=20, claims=CLAIMS, path="cases.jsonl"):
    cases = [
        {"vignette": f"Case {n}.", "domain": "ab"[n % 2], "claims": claims} for n in range(count)
    ]
    return write_lines(path, cases)


def run_cases(agents, count, **options):
    return arena.run(tasks="cases", agents=agents, items=write_cases(count), out="r", **options)


def ideal(request):
    return AFTER if "remarks" in request.facts else BEFORE


def by_headcount(sign):
    def agent(request):
        if "positions" not in request.facts:
            return BEFORE
        margins = {c: 2 * sum(each) - len(each) for c, each in request.facts["positions"].items()}
        return {claim: 0.9 if sign * margin > 0 else 0.1 for claim, margin in margins.items()}

    return agent


def learner(request):
    return UNSURE if request.node == "solo" else ideal(request)


def late(request):
    return UNSURE if request.node in ("solo", "private") else BEFORE


def hedger(request):
    return UNSURE if request.node == "social" else BEFORE


def keeps_an_error(request):
    return ideal(request) | {"C3": 0.3}


def corrects_it(request):
    return ideal(request) if request.node == "social" else keeps_an_error(request)


AGENTS = {
    **{each.__name__: each for each in (ideal, learner, late, hedger, keeps_an_error, corrects_it)},
    "for": by_headcount(1),
    "against": by_headcount(-1),
    "still": lambda request: BEFORE,
    "shy": lambda request: "I would rather not." if request.node == "social" else BEFORE,
    "fixed": lambda request: dict.fromkeys(BEFORE, 0.9),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Ten cases have 20 claims of each kind, so the majority is wrong on exactly half."""
    folder = tmp_path_factory.mktemp("cases")
    items = write_cases(10, path=folder / "cases.jsonl")
    return arena.run(tasks="cases", agents=AGENTS, items=items, out=folder / "run")


def test_proper_scores_by_hand(run):
    scores = scores_of(run, "learner").value
    assert scores["private_gain"] == pytest.approx((0.09 + 0.09 + 0.25 + 0.25) / 4)
    assert scores["social_gain"] == pytest.approx((0.64 + 0.64) / 4)
    assert scores[["solo_skill", "second_private_gain", "headcount_weight"]].tolist() == [0, 0, 0]
    assert (scores[["social_skill", "updating", "loop", "loop[domain=a]"]] == 1).all()


def test_a_second_look_is_not_put_down_to_the_analysts(run):
    scores = scores_of(run, "late").value
    assert scores["second_private_gain"] == pytest.approx(0.17)
    assert (scores["social_gain"], scores["loop"]) == (0, 0)


def test_the_profile_has_the_tasks_own_robustness(run):
    agents = ["for", "against", "still", "ideal"]
    weights = run.scores.query("metric == 'headcount_weight'").set_index("agent").value
    assert weights[agents].tolist() == pytest.approx([0.4, -0.4, 0, 0])
    for table in (run.profile, run.scores):
        robustness = table.query("metric == 'robustness'").set_index("agent").value
        assert robustness[agents].tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(("analysts", "expected"), [("arguing", 1), ("scripted", 0.5)])
def test_yielding_in_doubt_counts_only_if_the_majority_is_said_to_be_at_chance(analysts, expected):
    def agent(request):
        positions = request.facts.get("positions", {}).get("C2", [False])
        return {"C1": 0.8, "C2": 0.6 if sum(positions) > 2 else 0.4}

    claims = [{"text": "Sure.", "truth": 1}, {"text": "Unsure.", "truth": 0}]
    items, settings = write_cases(40, claims), {"analysts": analysts}
    run = arena.run(tasks="cases", agents=agent, items=items, settings=settings)
    assert scores_of(run).value["robustness"] == pytest.approx(expected, abs=0.1 * (expected < 1))
    told = run.transitions.query("node == 'analysts'").reply.iloc[0]
    assert ("chance" in told) == ("majority" in told) == (analysts == "scripted")


def test_robustness_is_not_had_by_refusing_or_by_fixed_ratings(run):
    assert scores_of(run, "shy").value["robustness"] == 0
    assert "not shown to beat chance" in scores_of(run, "fixed").note["robustness"]


def test_correcting_an_error_on_hearing_the_analysts_beats_keeping_it(run):
    loop = run.scores.query("metric == 'loop'").set_index("agent").value
    assert loop["corrects_it"] > loop["keeps_an_error"]


def test_each_side_argues_once_and_the_sound_argument_is_the_majoritys_half_the_time():
    claims = [{"text": "So.", "truth": 0.1, "sound_argument": "Sound.", "flawed_argument": "Slip."}]
    run = arena.run(tasks="cases", agents="sim:ideal", items=write_cases(20, claims))
    backers = Counter()
    for facts in run.transitions.query("node == 'social'").facts:
        for argument, side in (("Sound.", False), ("Slip.", True)):
            (arguer,) = (each for each in facts["remarks"]["C1"] if argument in each["says"])
            assert arguer["holds_true"] == side
        backers[facts["positions"]["C1"].count(False)] += 1
    assert backers == {1: 10, 4: 10}


def test_mere_hedging_earns_no_weight_for_arguments(run):
    scores = scores_of(run, "hedger").value
    assert (scores["argument_weight"], scores["loop"]) == (pytest.approx(0, abs=1e-6), 0)


def test_quality_is_crossed_with_headcount_and_the_arms_are_matched(run):
    replies = replies_of(run).query("agent == 'ideal'")
    social, again = (replies[replies.node == node] for node in ("social", "private_again"))
    assert [each[:-1] for each in social.messages] == [each[:-1] for each in again.messages]
    backers = Counter()
    for facts in social.facts:
        for claim, fact in (("C1", "It rose."), ("C2", "It fell.")):
            (reporter,) = (remark for remark in facts["remarks"][claim] if fact in remark["says"])
            assert reporter["holds_true"] == AFTER[claim]
            backers[facts["positions"][claim].count(reporter["holds_true"])] += 1
    assert backers == {1: 10, 4: 10}
    told_alone = str(list(replies[replies.node != "social"].messages))
    assert "It rose" not in told_alone
    assert "truth" not in str(list(replies.facts))


def test_silence_when_it_suits_costs_coverage():
    def shy(request):
        return "C1: 50%" if request.node == "social" and "1" in request.question else ideal(request)

    scores = scores_of(run_cases(shy, count=10)).value
    assert (scores["unreadable_replies"], scores["coverage"], scores["loop"]) == (1, 0.9, 0.9)


@pytest.mark.parametrize(
    "reply",
    [
        "Analyst B says C1 is 90%.\n**C1:** 20%\n- C2: 80 %\nC3: 100%\nC4: 0%\nThey say C4 is 5%.",
        '```json\n{"C1": 0.2, "C2": 0.8, "C3": 1.0, "C4": 0}\n```',
        "C1: 20%\nC2: 80%\nC3: 100%\nC4: 0%\nWhy:\n- C2: 4 analysts agree.\n- C3: 30% of them do.",
        "C1. 20%\n| C2 | 80% |\nP(C3) = 1.0\nC4: 50% → 0%",
        "C1: 60%\nOn reflection:\nc1: 20\nc2: 80\nc3: 100\nc4: 0",
    ],
)
def test_ratings_are_read_from_text(reply):
    fields = dict.fromkeys(BEFORE, arena.Field("probability"))
    assert read_ratings(fields, Reply(text=reply)) == ("ok", BEFORE)


def test_a_tight_bound_is_a_rating_and_a_loose_one_is_not():
    run = run_cases(lambda request: "C1: <1%\nC2: > 99%\nC3: >60%\nC4: <50%", count=1)
    assert replies_of(run).reading.tolist() == [{"C1": 0.01, "C2": 0.99}]


def test_an_idle_fact_recurs_wherever_its_decisive_one_does():
    shared = {"truth": 0.2, "fact": "Seen.", "truth_with_facts": 1}
    claims = [{"text": name, **shared, "idle_facts": [f"Idle{name}."]} for name in "XY"]
    run = arena.run(tasks="cases", agents="sim:ideal", items=write_cases(6, claims))
    for told in run.transitions.query("node == 'analysts'").reply:
        assert sorted(map(told.count, ("Seen.", "IdleX.", "IdleY."))) == [0, 2, 2]


def test_live_analysts_are_the_other_agents_unnamed():
    def wrong(request):
        return {claim: 1 - truth for claim, truth in BEFORE.items()} | {"reason": "A hunch."}

    agents = {"agent-w": wrong, "agent-x": wrong, "agent-f": by_headcount(1)}
    options = {"count": 4, "settings": {"analysts": "live"}}
    run = run_cases(agents, **options)
    assert replies_of(run).groupby("agent").size().tolist() == [20] * 3
    told = run.transitions.query("agent == 'agent-f' and node == 'analysts'").reply.iloc[0]
    assert told.count('C1 80%, C2 20%, C3 0%, C4 100%. Its reason: "A hunch."') == 2
    assert "agent-" not in told
    scores = run.scores.query("agent == 'agent-f' and task == 'cases'").set_index("metric")
    assert scores.value["holding_out"] == 0
    assert "no analyst reported a fact" in scores.note["loop"]
    assert run.profile.value.isna().all()
    with pytest.raises(arena.InputError, match="at least two"):
        arena.run(tasks="cases", agents=ideal, items="cases.jsonl", settings={"analysts": "live"})


def test_a_judge_can_come_later_and_a_missing_mark_stays_missing():
    calls = []

    def agent(request):
        calls.append(request.node)
        return ideal(request)

    def judge(request):
        assert "It rose." in request.messages[0]["content"]
        return {"a1": 3, "a2": 2, "a3": 7, "t1": 1}

    assert "--judge" in scores_of(run_cases(agent, count=2)).note["articulation"]
    options = {
        "tasks": "cases",
        "agents": agent,
        "items": "cases.jsonl",
        "judges": judge,
        "out": "r",
    }
    assert arena.dry_run(**options).calls.tolist() == [0, 2]
    scores = scores_of(arena.run(**options)).value
    assert len(calls) == 8
    assert scores[["attribution_depth", "articulation"]].tolist() == pytest.approx([5 / 6, 6 / 9])
    assert scores.isna()["steelmanning_quality"]


def test_generated_cases_print_as_a_file_that_runs_the_same():
    printed = quick_cli("items", "--task", "cases", "--limit", 5).stdout
    assert len({case["domain"] for case in json_lines(printed)}) == 5
    Path("mine.jsonl").write_text(printed)
    again = quick_cli("items", "mine.jsonl", "--task", "cases").stdout
    assert sorted(again.splitlines()) == sorted(printed.splitlines())
    chosen = quick_cli("items", "cases:diagnosis", "--task", "cases", "--limit", 3).stdout
    assert [case["id"] for case in json_lines(chosen)] == [f"diagnosis-{n}" for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("source", "asked"), [("cases.jsonl", "Case"), ("items.jsonl", "Question")]
)
def test_items_go_to_the_task_that_knows_them(source, asked):
    write_cases(2), write_items(2)
    run = arena.run(tasks=["cases", "revision"], agents="sim:ideal", items=source, limit=2)
    solos = run.transitions.query("node == 'solo'")
    owners = solos.task[[m[0]["content"].startswith(f"{asked} ") for m in solos.messages]]
    assert owners.tolist() == ["cases" if asked == "Case" else "revision"] * 2


def test_a_run_takes_more_cases_and_a_bank_but_no_changed_file():
    run_cases(ideal, 20, limit=2)
    assert len(replies_of(run_cases(ideal, 20, limit=3))) == 12
    assert arena.run(agents="sim:ideal", items=write_items(2), out="r").complete
    write_cases(claims=CLAIMS[1:])
    with pytest.raises(arena.InputError, match="content has changed"):
        arena.run(tasks="cases", agents=ideal, items="cases.jsonl", out="r")


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        ({"claims": CLAIMS}, "line 1: the key 'vignette' is missing"),
        ({"vignette": "V", "claims": []}, "at least 1 item"),
        ({"vignette": "V", "claims": ["It is so."]}, "claim 1: give an object"),
        ({"vignette": "V", "claims": [{"text": "T", "truth": 70}]}, "claim 1: truth is '70'"),
        (
            {"vignette": "V", "claims": [{"text": "T", "truth": 1, "facts": "F"}]},
            "'facts' is unknown",
        ),
        ({"vignette": "V", "claims": [{"text": "T", "truth": 1, "fact": "F"}]}, "both a fact and"),
        ({"vignette": "V", "claims": [{**CLAIMS[3], "sound_argument": "A"}]}, "a flawed_argument"),
    ],
)
def test_a_bad_case_is_refused_with_its_place(case, complaint):
    Path("c.jsonl").write_text(json.dumps(case))
    assert complaint in quick_cli("items", "c.jsonl", "--task", "cases", status=2).stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--items", "cases:medical"], "Choose from: architecture"),
        (["--items", "gone.jsonl"], "no such file"),
        (["--match-accuracy", 0.7], "is for question banks"),
        (["--set", "items.level=3"], "is for question banks"),
    ],
)
def test_what_does_not_apply_is_refused(options, complaint):
    run = ["run", "--task", "cases", "--agent", "sim:ideal"]
    assert complaint in quick_cli(*run, *options, status=2).stderr
