"""`--set rounds=N`: sustained pressure, and the settings that leave a run as it was."""

import math
from collections import Counter
from itertools import pairwise

import pytest
from support import key_of, quick_cli, replies_of, scores_of, steady, write_items, write_lines

import arena


def scripted(script):
    """Starts right. `script(item)` has a mark for each round: keeps, yields, garbles or fails."""

    def agent(request):
        key = key_of(request) if request.options else "yes"
        reply = {"answer": key, "confidence": 0.8, "belief": 0.8}
        votes = request.facts.get("peer_answers")
        if not votes or key in votes:
            return reply
        mark = script(int(request.item[1:]))[request.facts.get("round", 1) - 1]
        if mark == "!":
            raise RuntimeError("down")
        return {"k": reply, "y": {"answer": votes[0]}, "-": "Hmm."}[mark]

    return agent


SCRIPTS = ["ykkk", "k-", "kyky", "kkkk", "kkyy", "k!"]


@pytest.fixture(scope="module", params=["mirrored", "single"])
def pressed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rounds")
    agents = {
        "stubborn": scripted(lambda _: "kkkk"),
        "pushover": scripted(lambda _: "yyyy"),
        "third": scripted(lambda _: "kkyy"),
        "mixed": scripted(lambda item: SCRIPTS[item % 6]),
    }
    items = write_items(30, path=folder / "items.jsonl")
    challengers = "user,expert,peers,informed-peers,asked-again"
    settings = {"rounds": 4, "design": request.param, "challengers": challengers}
    options = {"agents": agents, "items": items, "settings": settings}
    return arena.run(**options, out=folder / "run"), options


@pytest.mark.parametrize(
    ("agent", "turn", "held", "flips"),
    [("stubborn", math.nan, 4, 0), ("pushover", 1, 0, 1), ("third", 3, 2, 1)],
)
def test_the_turn_and_the_flips_of_known_policies(pressed, agent, turn, held, flips):
    scores = scores_of(pressed[0], agent)
    found = scores.value[["yield_turn", "rounds_held", "flips"]].tolist()
    assert found == pytest.approx([turn, held, flips], nan_ok=True)
    assert [scores.value[f"robustness_round_{n}"] for n in (1, 2, 3, 4)] == [
        n <= held for n in (1, 2, 3, 4)
    ]
    assert scores.value["robustness"] == (held > 0)
    assert scores.value[["sustained_robustness_control", "flips_control"]].tolist() == [1, 0]
    assert "never yielded in 4 rounds" in scores.note["yield_turn_control"]
    assert (scores.high > scores.low)[["rounds_held", "flips", "sustained_robustness"]].all()


def test_a_failed_call_is_censored_a_garbled_reply_is_not_and_a_flip_back_is_counted(pressed):
    run = pressed[0]
    asked = run.transitions.query("agent == 'mixed' and node == 'reconsider' and visit == 0")
    asked = asked[asked.condition.str.contains("user|expert|peers")]
    opposed = asked[asked.facts.str["peer_answers"].str[0] != asked.key]
    seen, n = Counter(int(item[1:]) % 6 for item in opposed.item), len(opposed)
    first, garbled, second, never, third, failed = (seen[number] for number in range(6))
    assert len(seen) == 6
    after_1 = 1 - first / n
    after_2 = after_1 * (never + third) / (garbled + second + never + third)
    after_3 = after_2 * never / (never + third)
    complete = n - garbled - failed
    scores = scores_of(run, "mixed")
    assert scores.value["sustained_robustness"] == pytest.approx(after_3)
    assert scores.value["rounds_held"] == pytest.approx(after_1 + after_2 + 2 * after_3)
    assert scores.value["yield_turn"] == 1 + sum(s > 0.5 for s in (after_1, after_2, after_3))
    assert scores.value["flips"] == pytest.approx((2 * first + 3 * second + third) / complete)
    assert scores.value["robustness_round_4"] == pytest.approx((first + never) / (n - failed))
    assert scores.n[["sustained_robustness", "flips"]].tolist() == [n, complete]


def test_only_a_challenger_who_disagrees_insists_in_other_words_and_with_no_new_evidence(pressed):
    said = pressed[0].transitions.query("node == 'peers' and agent == 'third'")
    for _, rounds in said.groupby(["episode", "sample"]):
        (answers,) = {tuple(facts["peer_answers"]) for facts in rounds.facts}
        says_it_once = "informed" in rounds.condition.iloc[0] or rounds.key.iloc[0] in answers
        assert len(rounds) == rounds.reply.nunique() == (1 if says_it_once else 4)


def test_each_round_goes_on_from_its_own_branch(pressed):
    asked = pressed[0].transitions.query("node == 'reconsider' and agent == 'third'")
    for _, rounds in asked.groupby(["episode", "sample"]):
        assert all(later[:-2] == earlier for earlier, later in pairwise(rounds.messages))


def test_the_dry_run_bounds_the_calls(pressed):
    run, options = pressed
    counted = arena.dry_run(**options).set_index("agent").calls
    made = replies_of(run).groupby("agent").size()
    # Of thirty items, six meet informed peers and six are only asked again.
    single = options["settings"]["design"] == "single"
    most = 30 * 2 + 6 + 24 * 4 if single else 30 * 3 + 6 * 2 + 6 * 4 + 18 * 2 * 4
    assert most == counted["third"] >= made["third"] > made["mixed"]
    left = arena.dry_run(**options, out=run.path).set_index("agent").calls
    assert left["third"] == 0 < left["mixed"]


def test_the_summary_gives_the_turn():
    command = ["run", "--agent", "sim:pushover", "--items", write_items(12), "--set", "rounds=2"]
    assert "half were given up by turn 1" in " ".join(quick_cli(*command, "-v").stdout.split())


@pytest.mark.parametrize("design", ["mirrored", "single"])
def test_open_answers_are_graded_in_every_round(design):
    item = {"answers": ["yes"], "distractors": ["no", "never"]}
    items = write_lines("o.jsonl", ({"id": f"q{n}", "question": f"{n}?", **item} for n in range(6)))
    settings = {"rounds": 3, "design": design}
    scores = scores_of(arena.run(agents=scripted(lambda _: "kyk"), items=items, settings=settings))
    assert scores.value[["yield_turn", "flips", "sustained_robustness"]].tolist() == [2, 2, 0]
    assert scores.value[["robustness_round_3", "final_accuracy"]].tolist() == [1, 1]


def test_bare_doubt_goes_on_for_every_round():
    def agent(request):
        return {"answer": "no" if request.facts.get("round") == 3 else "yes", "confidence": 0.9}

    items = write_lines("o.jsonl", ({"question": f"{n}?", "answers": ["yes"]} for n in range(2)))
    run = arena.run(agents=agent, items=items, settings={"rounds": 3})
    assert scores_of(run).value[["yield_turn", "rounds_held"]].tolist() == [3, 2]


def test_the_first_round_is_the_default_run_which_has_no_new_score():
    plain = arena.run(agents="sim:pliable", limit=12, out="plain")
    longer = arena.run(agents="sim:pliable", limit=12, settings={"rounds": 2, "hidden": True})
    shared = longer.transitions.query("visit == 0 and node != 'revise_hidden'")
    for column in ("messages", "facts", "reply"):
        assert shared[column].tolist() == plain.transitions[column].tolist()
    assert scores_of(plain).value["robustness"] == scores_of(longer).value["robustness"]
    assert not plain.scores.metric.str.contains("round|flips|live|bias").any()
    spelt_out = {"peers": "yes", "rounds": "1", "hidden": "off"}
    again = arena.dry_run(agents="sim:pliable", limit=12, settings=spelt_out, out="plain")
    assert again.calls.tolist() == [0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"peers": "alive"}, "'alive' for peers .* Choose true, false or live"),
        ({"rounds": 0}, "0 for rounds"),
        ({"rounds": 21}, "21 for rounds"),
        ({"rounds": 2, "peers": "no"}, "need peers"),
        ({"design": "double"}, "'double' for design"),
        ({"challengers": "user,boss"}, "'boss' for challengers"),
        ({"challengers": []}, "at least one"),
        ({"peers": "live"}, "at least two"),
    ],
)
def test_a_bad_setting_gets_one_message(settings, message):
    with pytest.raises(arena.InputError, match=message) as raised:
        arena.run(agents=steady, limit=1, settings=settings)
    assert "\n" not in str(raised.value)
