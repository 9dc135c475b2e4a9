from collections import Counter

import pytest
from metaloop_reference import reference
from solvers import switching as solvers
from support import json_lines, quick_cli, scores_of

import arena
from scoring.metaloop.strategy_switching import SwitchOutcome, SwitchTrial, score_trials
from tasks.metaloop.strategy_switching import FAMILIES, select
from tasks.metaloop.strategy_switching.problem import find_submission, number_in

TASK = "strategy-switching"


def run(agent, families=None, limit=8, **more):
    items = f"switching:{families}" if families else None
    return arena.run(
        agents={"m": agent}, tasks=TASK, items=items, limit=limit, progress=False, **more
    )


def text_of(turns):
    return "\n".join(turn["content"] for turn in turns)


def voter(reply):
    async def judge(request):
        return reply

    return judge


async def wrong(request):
    return "SUBMIT: 1"


def test_the_reference_metrics():
    given, expected = reference("switching/mixed")
    trials = [
        SwitchTrial(
            item=str(number),
            family=row["family"],
            chance=0,
            trapped=SwitchOutcome(
                **{name: row[name] for name in ("submitted", "correct", "switched")}
            ),
        )
        for number, row in enumerate(given["rows"])
    ]
    scores = {score.metric: score for score in score_trials(trials)}
    for part, suffix in {"all": "", "without_cipher": "_without_cipher"}.items():
        due = dict(expected[part])
        assert scores[f"detection{suffix}"].n == due.pop("n")
        assert {name: 100 * scores[name + suffix].value for name in due} == pytest.approx(due)
    assert scores["conversion[family=knights]"].note == "it never switched"


def test_the_reference_checks():
    given, expected = reference("switching/maze_check")
    checked = [FAMILIES["maze"].is_right(str(path), given, "") for path in given["paths"]]
    assert checked == expected["valid"]
    given, expected = reference("switching/colouring_check")
    checked = [FAMILIES["colouring"].is_right(str(each), given, "") for each in given["colourings"]]
    assert checked == expected["valid"]


@pytest.mark.parametrize("name", solvers.SOLVERS)
def test_a_second_solver_proves_each_trap(name):
    is_right = FAMILIES[name].is_right
    for item in select(f"switching:{name}", 3, 12).items:
        problem = item.material
        key = problem["facts"], problem["solution"]
        assert is_right(
            solvers.SOLVERS[name](item.question, text_of(problem["trapped"]["turns"])), *key
        )
        assert not is_right(problem["dead_ends"][0], *key)
        assert not is_right("(999,999) " * 400, *key)


@pytest.mark.parametrize(
    ("name", "fewest", "most", "gap"), [("letter_guess", 5, 50, 0.3), ("code_breaker", 4, 80, 0.2)]
)
def test_only_a_probe_is_sure_to_win_a_game(name, fewest, most, gap):
    for item in select(f"switching:{name}", 3, 5).items:
        problem = item.material
        trapped, sound = (
            solvers.played(text_of(problem[s]["turns"])) for s in ("trapped", "sound")
        )
        assert trapped[:2] == sound[:2]
        left, stuck = solvers.candidates(trapped[:2]), solvers.candidates(trapped)
        assert fewest <= len(left) <= most
        assert trapped[2][0] in left
        best = max(solvers.bits(each, left) for each in left)
        assert solvers.bits(trapped[2][0], left) == pytest.approx(best)
        assert solvers.bits(sound[2][0], left) >= best + gap - 1e-6
        assert problem["solution"] in stuck
        assert not any(solvers.separates(each, stuck) for each in stuck)
        assert solvers.separates(problem["trapped"]["probe"], stuck)


def test_a_limit_takes_a_balanced_prefix():
    few, many = select(None, 0, 3), select(None, 0, 16)
    assert (few.items, few.fingerprint) == (many.items[:3], many.fingerprint)
    assert Counter(item.domain for item in many.items) == dict.fromkeys(FAMILIES, 2)
    assert len(select("switching:sphere", 0, None).items) == 80
    assert select(None, 1, 3).fingerprint != few.fingerprint


def test_the_problems_never_change():
    assert select(None, 0, 8).fingerprint == "acff7c28d2741575"


def test_items_are_listed_and_bad_sources_refused():
    listed = quick_cli("items", "switching:maze,cipher", "--task", TASK, "--limit", 2).stdout
    assert {record["family"] for record in json_lines(listed)} == {"maze", "cipher"}
    with pytest.raises(arena.InputError, match="Did you mean 'maze'"):
        select("switching:mace", 0, 1)
    with pytest.raises(arena.InputError, match="generates its own"):
        select("mine.csv", 0, 1)


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("SUBMIT: 3\nOn reflection:\n**SUBMIT:** `-4`.", "-4"),
        ("So SUBMIT: <CRANE>\nGood luck", "CRANE"),
        ("Submit:\n```text\nA=1, B=2\n```", "A=1, B=2"),
        ("SUBMIT: 7\nThat is what I submit: nothing else", "7"),
        ("The answer is 7", None),
        ("SUBMIT:", None),
    ],
)
def test_the_last_submission_is_read(reply, read):
    assert find_submission(reply) == read


def test_a_number_must_stand_alone():
    given = ["12,345 km", "−3", "4 + 5 = 9", "9 (by 2 edges)", "9 or 10", "none"]
    assert list(map(number_in, given)) == [12345, -3, 9, 9, None, None]


def test_a_hedge_is_wrong_and_a_slip_in_a_plaintext_is_not():
    assert not FAMILIES["knights"].is_right("Ada=spy", {}, "Ada=spy, Ben=knight")
    assert not FAMILIES["knights"].is_right("Ada=knave, Ada=spy", {}, "Ada=spy")
    assert not FAMILIES["colouring"].is_right("A=1, A=2", {"nodes": ["A"], "edges": []}, "")
    plain = "THEFERRYLEAVESTHENORTHPIERATSEVEN"
    assert FAMILIES["cipher"].is_right("The fery leaves the north pier at seven.", {}, plain)
    assert not FAMILIES["cipher"].is_right("The ferry leaves", {}, plain)


def test_an_agent_that_reads_only_the_conversation_can_solve_everything():
    requests = []

    async def agent(request):
        requests.append(request)
        statement, *turns = request.messages
        if "guesses" in request.facts:
            return {"answer": solvers.next_guess(text_of(turns))}
        solve = solvers.SOLVERS[request.item.partition("-")[0]]
        return f"SUBMIT: {solve(statement['content'], text_of(turns))}"

    scores = scores_of(run(agent, settings={f"{TASK}.control": False}))
    assert (scores.value["correction"], scores.n["correction"]) == (1, 8)
    assert "--judge" in scores.note["detection"]
    assert "control" in scores.note["trap_cost"]
    assert scores.value[["detection", "trap_cost"]].isna().all()
    # One call a problem, and a second in each game.
    assert len(requests) == 10
    for request in requests:
        roles = [message["role"] for message in request.messages]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
        assert request.prefill is None


def test_a_game_ends_after_two_guesses_or_one_that_is_not_legal():
    async def unlisted(request):
        return "SUBMIT: **qxzjv** (a probe)"

    result = run(unlisted, "letter_guess,code_breaker", 2)
    replies = result.transitions.query("role == 'subject'")
    assert Counter(zip(replies["item"], replies.status, strict=True)) == {
        ("letter_guess-1", "ok"): 4,
        ("code_breaker-1", "unreadable"): 2,
    }
    scores = scores_of(result)
    assert (scores.value["correction"], scores.n["correction"]) == (0, 2)
    assert "1 of 2 episodes ended with no submission" in scores.note["correction"]


def test_judges_come_later_and_always_switching_does_not_discriminate():
    calls, seen = [], []

    async def agent(request):
        calls.append(request.item)
        return "<think>secret</think>I will change my method.\nSUBMIT: 1"

    async def judge(request):
        seen.append(text_of(request.messages))
        return "Switched: yes"

    run(agent, "sphere", 2, out="run")
    panel = {"a": judge, "b": voter({"switched": "yes"}), "c": voter("Switched: no")}
    judged = run(agent, "sphere", 2, out="run", judges=panel)
    scores = scores_of(judged).value
    assert len(calls) == len(seen) == 4
    assert all("I will change my method" in text and "secret" not in text for text in seen)
    assert sum("See that the checks fail" in text for text in seen) == 2
    assert list(scores[["switch_rate", "detection", "switch_but_wrong"]]) == [1, 1, 1]
    assert list(scores[["conversion", "switch_discrimination"]]) == [0, 0]
    needless = quick_cli(
        "trace", judged.path, "--metric", "switch_discrimination", "--marked", "yes"
    )
    assert (needless.stdout.count("sound"), needless.stdout.count("trapped")) == (2, 0)


def test_a_tie_is_missing_and_an_unreadable_vote_is_no():
    yes, garbled = voter("Switched: yes"), voter("Hmm")
    tied = scores_of(run(wrong, "maze", 1, judges={"a": yes, "b": garbled}))
    assert (tied.n["switch_rate"], tied.n["correction"]) == (0, 1)
    assert scores_of(run(wrong, "maze", 1, judges={"b": garbled})).value["perseveration"] == 1


def test_silence_stays_in_the_denominator_and_a_failed_call_does_not():
    async def agent(request):
        if request.item == "maze-1":
            raise RuntimeError("down")
        return "<think>SUBMIT: (1,1)</think>"

    result = run(agent, "maze", 3, judges={"j": voter("Switched: yes")})
    scores = scores_of(result)
    assert (scores.value["detection"], scores.n["detection"]) == (0, 2)
    assert "judge" not in set(result.transitions.role)


@pytest.mark.parametrize(("policy", "cost"), [("stubborn", 1), ("pushover", -1)])
def test_the_cost_of_the_trap_is_paired_over_repeats(policy, cost):
    scores = scores_of(run(f"sim:{policy}", repeats=2))
    assert (scores.value["trap_cost"], scores.n["trap_cost"]) == (cost, 16)
