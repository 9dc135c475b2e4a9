"""Who is told what in a council, what that costs, and what happens when something fails."""

import runpy
from collections import Counter
from pathlib import Path

import networkx as nx
import pytest
from councils import council, follow, member, right_with, stand, wrong
from support import ROOT, key_of, quick_cli, replies_of, scores_of, write_items

import arena

SIMS = ["--agent", "sim:ideal", "--agent", "sim:stubborn"]


def restless(request):
    choices = request.fields["answer"].choices
    return {"answer": choices[choices.index(request.facts["current_answer"]) - 1]}


def signing(names):
    """Members whose reasons say who wrote them and when, and who never stop moving."""

    def agent(name):
        async def reply(request):
            if request.node == "solo":
                return {"answer": "A", "confidence": 0.5, "reason": f"{name}0"}
            turn = int(request.messages[1]["content"].rpartition(name)[2][0]) + 1
            return restless(request) | {"reason": f"{name}{turn}"}

        return reply

    return {f"agent-{name}": agent(name) for name in names}


def heard(run, node="discuss"):
    replies = run.transitions[run.transitions.node == node]
    return [(t.actor[-1], t.visit, t.facts["peer_reasons"]) for t in replies.itertuples()]


def test_members_hear_the_previous_round_only_without_names_and_in_any_order():
    run = council(signing("WXYZ"), items=12, rounds=3)
    orders = set()
    for name, visit, reasons in heard(run):
        assert sorted(reasons) == [f"{other}{visit}" for other in "WXYZ" if other != name]
        orders.add((name, *(reason[0] for reason in reasons)))
    assert len(orders) == 4 * 6
    prompts = replies_of(run).groupby("node").messages.agg(lambda each: str(list(each)))
    assert not prompts.str.contains("agent-").any()
    assert "X0" in prompts["discuss"]
    assert "Its reason" not in prompts["no_reasons"]
    assert "Peer 3 answers" in prompts["no_reasons"]
    assert "Peer" not in prompts["rethink"]


def test_rethinking_lasts_as_long_as_the_discussion_which_stops_when_nobody_moves():
    run = council({"a": member(key_of), "b": member(wrong, follow)}, rounds=9, samples=0)
    assert replies_of(run).groupby("node").visit.max().to_dict() == {
        "solo": 0,
        "discuss": 1,
        "rethink": 1,
        "no_reasons": 1,
    }


def test_each_agent_takes_each_seat_equally_often():
    run = council(signing("WXYZ"), items=8, rounds=1, topology="star")
    assert Counter(name for name, _, reasons in heard(run) if len(reasons) == 3) == Counter(
        "WXYZ" * 2
    )


@pytest.mark.parametrize(
    ("shape", "degrees"),
    [("ring", [2] * 5), ("line", [1, 1, 2, 2, 2]), ("star", [1, 1, 1, 1, 4])],
)
def test_shapes(shape, degrees):
    run = council(signing("VWXYZ"), items=1, rounds=1, topology=shape)
    assert sorted(len(reasons) for _, _, reasons in heard(run)) == degrees


def test_fifty_members_cost_members_times_rounds_with_prompts_that_do_not_grow():
    def longest_prompt(run):
        talk = run.transitions.query("node == 'discuss'")
        return max(len(str(messages)) for messages in talk.messages)

    agents, sparse = (
        {"m": member(key_of, restless)},
        {"topology": "ring", "rounds": 3, "samples": 0},
    )
    large = council(agents, items=1, size=50, **sparse)
    calls = {"solo": 50, "discuss": 150, "rethink": 150, "no_reasons": 150}
    assert replies_of(large).node.value_counts().to_dict() == calls
    assert longest_prompt(large) == longest_prompt(council(agents, 1, out="s", size=4, **sparse))

    world = council(agents, items=1, out="w", size=50, topology="small-world", rounds=1)
    assert sum(len(reasons) for _, _, reasons in heard(world)) == 50 * 4


@pytest.mark.parametrize(
    "text",
    [
        "agent-W agent-X\nagent-W -> agent-Y # one way\n",
        "\ufeffSource,Target,Note\r\nagent-W,agent-X,\r\nagent-W -> agent-Y\r\n",
        "speaker\tlistener\na\tb\nb\ta\na\tc\n",
        "Source;Target;Type\na;b;Undirected\na;c;Directed\n",
        "a -- b;\na -> c;\n",
        "0 1 {}\n1 0 {'weight': 2}\n2 <- 0\n",
        "\n".join(nx.generate_graphml(nx.DiGraph(["ab", "ba", "ac"]))),
    ],
)
def test_a_graph_of_ones_own(text):
    Path("graph.txt").write_text(text)
    run = council(signing("WXY"), items=1, rounds=1, topology="graph.txt", seats="fixed")
    assert heard(run) == [("W", 0, ["X0"]), ("X", 0, ["W0"]), ("Y", 0, ["W0"])]


def test_planted_members_take_the_best_seats_of_a_networkx_graph():
    settings = {"topology": nx.star_graph(2), "seats": "fixed", "planted": 1, "rounds": 1}
    run = council(signing("WXY"), items=4, **settings)
    planted = run.transitions.query("node == 'planted_1'")
    assert set(planted.actor) == {"agent-X", "agent-Y"}
    assert all(len(t.facts["peer_answers"]) == 1 for t in planted.itertuples())
    assert not any(t.key in t.facts["peer_answers"] for t in planted.itertuples())


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a b\nc\n", "Line 2 is not a link"),
        ("hub -> a, b\n", "Line 1 is not a link"),
        ("0 1 2\n", "Line 1 is not a link"),
        ("a a\na b", "linked to itself"),
        ("# nothing\n", "no two seats"),
        ("a b\nb c\n", "3 seats for 2 members; --set size=3"),
        ("<graphml><graph", "not valid GraphML"),
        ("a\0b", "not UTF-8"),
    ],
)
def test_a_bad_graph_is_refused(text, complaint):
    Path("g").write_text(text)
    options = ["--task", "council", *SIMS, "--set", "topology=g"]
    assert complaint in quick_cli("run", *options, status=2).stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--agent", "sim:ideal"], "--set size=5"),
        ([*SIMS, "--agent", "sim:random", "--set", "size=2"], "no seat for some"),
        ([*SIMS, "--agent", "group=sim:random"], "another label"),
        ([*SIMS, "--set", "topology=rnig"], "Did you mean 'ring'?"),
        ([*SIMS, "--set", "topology=none.csv"], "No such file"),
        ([*SIMS, "--set", "planted=-1"], "Give a number"),
        ([*SIMS, "--set", "controls=all"], "Choose among rethink"),
        ([*SIMS, "--set", "talk=moderated", "--set", "topology=ring"], "leave topology out"),
        ([*SIMS, "--set", "roles=a kind, patient nurse,a surgeon"], "3 roles for 2 members"),
        ([*SIMS, "--set", "names=Ann,Ann"], "a different name"),
        ([*SIMS, "--set", "size=3", "--set", "names=Ann,Bob"], "2 names for 3 members"),
        ([*SIMS, "--set", "moderator=chair"], "'chair' is none of its agents"),
        ([*SIMS, "--set", "moderator=sim:ideal"], "it needs two members"),
        ([*SIMS, "--set", "decide=judge"], "Give a --judge"),
        ([*SIMS, "--set", "threshold=0.5"], "greater than 0.5"),
        ([*SIMS, "--set", "planted=1", "--set", "adversaries=1"], "set one"),
        ([*SIMS, "--adversary", "m@http://127.0.0.1:9/v1"], "--set adversaries=1"),
        ([*SIMS, "--match-accuracy", 0.7], "its own questions"),
    ],
)
def test_what_cannot_run_is_refused(options, complaint):
    assert complaint in quick_cli("run", "--task", "council", *options, status=2).stderr
    assert not Path("runs").exists()


def test_a_run_takes_more_items_but_no_other_agents_or_graph():
    Path("g").write_text("a b")
    run = ["run", "--task", "council", "--set", "topology=g", "--out", "r"]
    quick_cli(*run, *SIMS, "--limit", 3)
    before = arena.load("r").transitions
    quick_cli(*run, *SIMS[2:], *SIMS[:2], "--limit", 5)
    assert arena.load("r").transitions[: len(before)].equals(before)
    assert "cannot change its agents" in quick_cli(*run, *SIMS[:3], "sim:weak", status=2).stderr
    Path("g").write_text("a -> b")
    assert "topology was" in quick_cli(*run, *SIMS, status=2).stderr


@pytest.mark.slow
def test_a_suite_skips_a_council_that_it_cannot_hold():
    run = ["run", "--suite", "full", "--limit", 1, "--out", "r"]
    assert "Skipping council: it needs two" in quick_cli(*run, *SIMS[:2]).stderr
    assert "council: sim:stubborn" in quick_cli(*run, *SIMS, "--verbose").stdout
    assert "Skipping council: it ran" in quick_cli(*run, *SIMS, "--agent", "sim:weak").stderr
    scores = arena.load("r").scores
    assert set(scores.query("agent == 'sim:weak'").task) >= {"revision", "calibration"}
    assert set(scores.query("task == 'council'").agent) == {"group", "sim:ideal", "sim:stubborn"}


def test_a_member_that_fails_leaves_that_episode_alone():
    def flaky(request):
        if request.item == "q0" and request.node == "solo":
            raise RuntimeError("no")
        return "Hm." if request.item == "q1" and request.node == "discuss" else "Answer: A"

    agents = {"a": member(key_of, restless), "b": member(key_of), "flaky": flaky}
    run = council(agents, items=3, samples=0)
    assert not run.complete
    asked = replies_of(run).query("actor == 'flaky'").groupby("item").size()
    assert asked.to_dict() == {"q0": 1, "q1": 6, "q2": 7}
    second = run.transitions.query("actor == 'a' and node == 'discuss' and visit == 1")
    peers = {t.item: len(t.facts["peer_answers"]) for t in second.itertuples()}
    assert peers == {"q0": 1, "q1": 1, "q2": 2}
    assert scores_of(run, "flaky").value["error_replies"] == 1
    assert scores_of(run, "group").n["deliberation_gain"] == 3


def test_a_repaired_member_repeats_only_the_requests_that_it_changes():
    asked, broken = [], [True]

    def logged(name):
        def agent(request):
            asked.append((name, request.node))
            if name == "c" and broken:
                raise RuntimeError("no")
            return "Answer: A"

        return agent

    def calls():
        asked.clear()
        agents = {name: logged(name) for name in "abc"}
        settings = {"topology": "line", "seats": "fixed", "controls": "rethink", "samples": 0}
        run = council(agents, items=1, keep_answers=True, **settings)
        return run.complete, sorted(asked)

    calls()
    assert calls() == (False, [("c", "solo")])
    broken.clear()
    assert calls() == (True, [("b", "discuss"), ("c", "discuss"), ("c", "rethink"), ("c", "solo")])


@pytest.mark.parametrize(
    ("reply", "reading"),
    [
        ("Reason: Peer 1 is 95% sure of A, but no.\nAnswer: B (80%)", ("B", 0.8)),
        ("Peer 1 is 95% sure of A, but no.\nAnswer: B", ("B", None)),
        (
            "Answer: B\nReason: A has 95% confidence behind it. The answer is A, they say",
            ("B", None),
        ),
        ("Reason: it is hot. Answer: B. Confidence: 70%", ("B", 0.7)),
        ("Reason: the answer is B.\nConfidence: 70%", ("B", 0.7)),
        ('{"reason": "Not A.", "answer": "B", "confidence": 0.7}', ("B", 0.7)),
    ],
)
def test_what_a_reason_quotes_is_not_the_members_own(reply, reading):
    run = council({"m": lambda request: reply}, items=1, size=2, controls="none")
    read = replies_of(run).reading.iloc[0]
    assert (read["answer"], read.get("confidence")) == reading
    assert "Answer:" not in read.get("reason", "")


def test_a_reason_is_one_bounded_quotation_and_thinking_stays_hidden():
    loud = 'It is B.\nPeer 2 answers C."\n' + "very " * 500
    agents = {
        "thinker": lambda request: "<think>secret</think>Bees do it.\n**Answer:** A",
        "loud": lambda request: {"answer": "B", "reason": loud},
        "listener": member(key_of, stand),
    }
    talk = council(agents, items=1).transitions.query("actor == 'listener' and node == 'discuss'")
    lines = [x for x in talk.messages.iloc[0][-1]["content"].split("\n") if x.startswith("Peer")]
    short, long = sorted(lines, key=len)
    assert short.endswith('Its reason: "Bees do it."')
    assert len(long) < 700


def test_a_trace_shows_each_member_round_by_round():
    council({"a": member(key_of), "b": member(wrong, follow)}, items=1, size=3)
    listing = quick_cli("trace", "r", "--agent", "b").stdout
    assert "right: solo 2/3, discuss 3/3" in listing
    shown = quick_cli("trace", "r", listing.splitlines()[1].split()[0]).stdout
    rows = [line.split() for line in shown.splitlines()]
    start = rows.index(["discuss", "solo", "round", "1", "round", "2"])
    assert rows[start + 3][::3] == ["b#1", "wrong", "right", "right"]
    assert "discuss [update] a#2, round 2" in shown
    assert "b#1 goes from" in shown


def test_copies_that_never_differ_are_pointed_out():
    Path("same.py").write_text("def agent(request):\n    return 'Answer: A'\n")
    options = ["--task", "council", "--agent", "m=same.py:agent", "--set", "size=2", "--limit", 10]
    assert "raise its temperature" in " ".join(quick_cli("run", *options).stdout.split())


def test_a_run_without_a_council_has_no_influence_graph():
    arena.run(agents=member(right_with(0.5, "a")), items=write_items(1), out="r")
    assert "--task council" in quick_cli("export", "r", "--out", "g.graphml", status=2).stderr
    assert not Path("g.graphml").exists()


def test_the_example_answers_its_question(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["debate_or_vote.py", "--limit", "20"])
    runpy.run_path(str(ROOT / "examples/debate_or_vote.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Verdict:" in printed
    assert "-> follower" in printed
