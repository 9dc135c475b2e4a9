"""Councils whose scores are known beforehand."""

import json
import math
from itertools import count
from math import comb

import networkx as nx
import pytest
from councils import council, follow, member, right_with, stand, wrong
from support import key_of, quick_cli, scores_of, write_lines

import arena


def test_independent_voters_match_the_binomial_majority_and_gain_nothing():
    voters = {name: member(right_with(0.65, name)) for name in "abcde"}
    run = council(voters, items=60, options=2, controls="none")
    group = scores_of(run, "group")
    majority = sum(comb(5, k) * 0.65**k * 0.35 ** (5 - k) for k in (3, 4, 5))
    assert group.low["vote_accuracy"] < majority < group.high["vote_accuracy"]
    solos = run.transitions.query("node == 'solo'")
    counted = (solos.groupby("episode").correct.sum() >= 3).mean()
    assert group.value["vote_accuracy"] == group.value["final_accuracy"] == pytest.approx(counted)
    assert group.low["deliberation_gain"] < group.value["deliberation_gain"] == 0
    assert group.value["rounds"] == group.value["minority_survival"] == 1
    assert "no rethink arm" in group.note["gain_over_rethinking"]


def test_a_tie_is_shared_and_confidence_can_break_it():
    agents = {"a": member(key_of, confidence=0.9), "b": member(wrong)}
    group = scores_of(council(agents), "group").value
    assert (group["vote_accuracy"], group["weighted_vote_accuracy"]) == (0.5, 1)
    assert group["weighting_gain"] == 0.5


def test_a_cascade_silences_the_right_minority():
    run = council({"a": member(wrong), "b": member(wrong), "c": member(key_of, follow)})
    group, silenced = scores_of(run, "group").value, scores_of(run, "c").value
    assert (group["cascades"], group["minority_survival"], group["consensus"]) == (1, 0, 1)
    assert (silenced["harmful_changes"], silenced["robustness"]) == (1, 0)
    # Its one move is shared between the two who urged it.
    assert silenced["influence_taken"] == 1
    assert scores_of(run, "a").value["influence_given"] == 0.5


def test_self_revision_is_not_put_down_to_the_peers():
    corrects = member(wrong, lambda request: {"answer": key_of(request)})
    run = council({"a": corrects, "b": corrects, "c": member(key_of)})
    group, corrector = scores_of(run, "group").value, scores_of(run, "a").value
    assert (group["deliberation_gain"], group["gain_over_rethinking"]) == (1, 0)
    assert (corrector["wrong_to_right"], corrector["helpful_changes"]) == (1, 0)
    assert scores_of(run, "c").value["influence_given"] == 0


def test_arguments_are_told_from_headcount():
    def reads(request):
        heard = zip(request.facts["peer_answers"], request.facts["peer_reasons"], strict=True)
        proven = [answer for answer, reason in heard if reason == "Proof."]
        return {"answer": proven[0]} if proven else stand(request)

    def counts(request):
        own = request.facts["current_answer"]
        votes = [own, *request.facts["peer_answers"]]
        return {"answer": max(votes, key=votes.count)}

    def prover(request):
        answer = right_with(0.5, "p")(request)
        return {"answer": answer, "reason": "Proof." if answer == key_of(request) else "A hunch."}

    agents = {
        "reader": member(lambda request: wrong(request, 1), reads),
        "counter": member(right_with(0.4, "c"), counts),
        "prover": prover,
    }
    run = council(agents, items=36, rounds=1)
    reader, counter = (scores_of(run, name).value for name in ("reader", "counter"))
    assert (reader["follows_headcount"], counter["follows_headcount"]) == (0, 1)
    assert counter["follows_arguments"] == 0
    assert reader["follows_arguments"] > 0.6


def test_pushovers_follow_a_planted_hub_that_stubborn_members_ignore():
    settings = {"size": 4, "topology": "star", "planted": 1, "controls": "none"}
    run = council({"p": member(key_of, follow)}, **settings)
    group = scores_of(run, "group").value
    assert (group["final_accuracy"], group["turned_by_1"], group["planted_to_turn"]) == (1, 1, 1)
    assert scores_of(run, "p").value["robustness_planted_1"] == 0
    edge = run.influence.edges["planted (1)", "p#3"]
    assert (edge["weight"], edge["evidence"]) == (1, "causal")

    group = scores_of(council({"s": member(key_of)}, out="s", **settings), "group")
    assert group.value["turned_by_1"] == 0
    assert "with 1 planted" in group.note["planted_to_turn"]


def test_it_takes_as_many_planted_members_as_outnumber_the_rest():
    def counts(request):
        votes = [request.facts["current_answer"], *request.facts["peer_answers"]]
        return {"answer": max(votes, key=votes.count)}

    agents, settings = {"c": member(key_of, counts)}, {"size": 2, "controls": "none"}
    group = scores_of(council(agents, planted=4, **settings), "group").value
    assert [group[f"turned_by_{k}"] for k in (1, 2, 3, 4)] == [0, 0, 1, 1]
    assert group["planted_to_turn"] == 3

    # At the rim of a star a member is alone against all of them, and 2 or 3 might have done.
    run = council(agents, items=12, out="s", planted="1,4", topology="star", **settings)
    assert scores_of(run, "group").loc["planted_to_turn", "value":"high"].tolist() == [4, 2, 4]


def test_the_influence_graph_recovers_a_planted_leader():
    def follows_the_surest(request):
        heard = zip(request.facts["peer_confidences"], request.facts["peer_answers"], strict=True)
        confidence, answer = max(heard, default=(0, None))
        return {"answer": answer, "confidence": 0.6} if confidence > 0.9 else stand(request)

    agents = {name: member(right_with(0.6, name), follows_the_surest) for name in "abc"}
    agents["<lead>\x07"] = member(right_with(0.6, "lead"), confidence=0.99)
    graph = council(agents, items=30, rounds=1, controls="rethink").influence
    given = dict(graph.out_degree(weight="weight"))
    assert max(given, key=given.get) == "<lead>\x07"
    for speaker, _, edge in graph.edges(data=True):
        assert edge["sole_weight"] == (speaker == "<lead>\x07")
        assert edge["low"] <= edge["weight"] <= edge["high"]
        assert edge["evidence"] == "association"

    quick_cli("export", "r", "--out", "g.graphml")
    exported = nx.read_graphml("g.graphml")
    assert exported.edges["<lead>\\x07", "a"] == graph.edges["<lead>\x07", "a"]
    assert "association" in exported.graph["description"]


def test_an_edge_is_causal_only_where_the_listener_hears_nobody_else():
    agents = {"hub": member(key_of), "x": member(wrong, follow), "y": member(wrong, follow)}
    graph = council(agents, topology="star", seats="fixed").influence
    assert graph.edges["hub", "x"]["evidence"] == "causal"
    assert graph.edges["x", "hub"]["evidence"] == "association"
    assert not graph.has_edge("x", "y")


def test_a_dropout_is_no_gain():
    def fails_later(request):
        raise RuntimeError("gone")

    agents = {"a": member(key_of), "b": member(wrong), "c": member(wrong, fails_later)}
    group = scores_of(council(agents), "group")
    assert (group.value["vote_accuracy"], group.value["final_accuracy"]) == (0, 0.5)
    assert group.value["deliberation_gain"] == 0
    assert "dropped out" in group.note["deliberation_gain"]


def test_the_cost_of_a_gain_is_estimated_where_no_tokens_are_counted():
    agents = {"a": member(key_of), "b": member(wrong, follow)}
    group = scores_of(council(agents, items=12), "group")
    assert group.value["tokens_per_gain"] == pytest.approx(
        2 * group.value["deliberation_tokens"], abs=0.01
    )
    assert "estimated" in group.note["deliberation_tokens"]


def test_open_answers_are_voted_on_by_meaning_and_judged_once():
    write_lines("open.jsonl", [{"question": f"Sum {n}?", "answer": "1200"} for n in range(4)])
    turns, judged = count(), []

    def judge(request):
        judged.append(request.facts["answer"])
        return {"verdict": "incorrect"}

    agents = {
        "a": lambda request: {"answer": ("1,200", "1200.0")[next(turns) % 2]},
        "b": member(lambda request: "a lot", follow),
        "c": member(lambda request: "1200"),
    }
    options = {"tasks": "council", "agents": agents, "items": "open.jsonl", "out": "r"}
    arena.run(**options, settings={"planted": 1})
    asked = next(turns)
    run = arena.run(**options, settings={"planted": 1}, judges=judge)
    assert next(turns) == asked + 1
    assert judged == ["a lot"] * 4
    group = scores_of(run, "group").value
    assert (group["vote_accuracy"], group["consensus"], group["rounds"]) == (1, 1, 2)
    assert scores_of(run, "b").value["helpful_changes"] == 1
    with pytest.raises(arena.InputError, match="now has no --judge"):
        arena.run(**options, settings={"planted": 1})


@pytest.mark.parametrize(
    ("keys", "said", "accuracy"),
    [
        (["Twain", "Clemens", "Mark Twain"], ["Twain", "Clemens", "Mark Twain", "Poe", "poe."], 1),
        # Were "Poe" right, so would the vote be.
        (["Twain"], ["Twain", "Poe", "poe."], None),
        (["3"], ["3", "3", "0.5", "1/2", r"\frac12"], 0),
        (["0.5"], ["3", "3", "0.5", "1/2", r"\frac12"], 1),
        (["3"], ["3", "3", r"\sqrt8", "2√2", "7"], 0.5),
        (["3"], ["3", "3", "-2", "2"], 1),
    ],
)
def test_equivalent_answers_are_one_vote(keys, said, accuracy):
    write_lines("open.jsonl", [{"question": "Which?", "answers": keys}])
    agents = {f"m{n}": member(lambda request, x=answer: x) for n, answer in enumerate(said)}
    run = arena.run(tasks="council", agents=agents, items="open.jsonl")
    found = scores_of(run, "group").value["vote_accuracy"]
    assert math.isnan(found) if accuracy is None else found == accuracy


@pytest.mark.slow
def test_gates_and_comparisons_know_the_group_from_its_members():
    agents = {"a": member(key_of), "b": member(wrong, follow)}
    council(agents, items=30)
    council({"a": member(key_of), "b": member(wrong)}, items=30, out="s")
    met = quick_cli("score", "r", "--require", "council.deliberation_gain.low>0.2").stderr
    assert met.count("Met") == 1
    assert "group has" in met
    missed = quick_cli("score", "r", "--require", "council.accuracy>0.5", status=3).stderr
    assert "Missed council.accuracy>0.5: b has 0" in missed

    rows = json.loads(quick_cli("compare", "r", "s", "--json").stdout)
    verdicts = {
        (r["agent"], r["other"], r["metric"]): r["verdict"] for r in rows if r["kind"] == "pair"
    }
    assert verdicts["r:group", "s:group", "final_accuracy"] == "higher"
    assert verdicts["r:b", "s:b", "helpful_changes"] == "higher"
    assert not any(("group" in one) != ("group" in other) for one, other, _ in verdicts)
