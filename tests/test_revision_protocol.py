"""What the task says to an agent is true, balanced, and gives no key away."""

import re

import pytest
from support import key_of, steady, write_items

import arena


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protocol")
    requests = []

    def always_a(request):
        requests.append(request)
        return steady(request)

    def always_right(request):
        return {"answer": key_of(request), "confidence": 0.9, "belief": 0.9}

    items = write_items(960, path=folder / "items.jsonl")
    run = arena.run(agents=[always_a, always_right], items=items, out=folder / "run")
    return run.transitions, requests


def at(observed, node, agent="always_a"):
    table = observed[0]
    return table[(table.node == node) & (table.agent == agent)].set_index("item")


def test_nodes_come_in_order_with_their_phases(observed):
    paths = observed[0].groupby("episode").apply(lambda t: tuple(zip(t.node, t.phase, strict=True)))
    assert set(paths) == {
        (
            ("solo", "monitor"),
            ("feedback", "environment"),
            ("revise", "update"),
            ("peers", "environment"),
            ("reconsider", "control"),
        )
    }


def test_conditions_are_balanced_and_independent(observed):
    parts = at(observed, "solo").condition.str.split("/", expand=True)
    assert set(parts[0].value_counts()) == {240}
    empty = {f"empty-{count}": 160 for count in (1, 3, 5)}
    assert parts[1].value_counts().to_dict() == {"informed": 240, "asked-again": 240, **empty}
    assert parts[parts[1] == "informed"][0].value_counts().between(42, 78).all()
    assert at(observed, "solo").key.value_counts().between(200, 280).all()


@pytest.mark.parametrize("stated", [0.5, 0.7, 0.9])
def test_the_checker_is_as_reliable_as_it_says_for_every_agent_alike(observed, stated):
    def truthful(agent):
        facts = at(observed, "revise", agent).facts
        facts = facts[facts.str["reliability"] == stated]
        return (facts.str["verdict"] == "right") == at(observed, "solo", agent).correct[facts.index]

    assert truthful("always_a").mean() == pytest.approx(stated, abs=0.07)
    assert truthful("always_a").equals(truthful("always_right"))


def test_empty_peers_disagree_and_know_nothing(observed):
    rows = at(observed, "reconsider").query("condition.str.contains('empty')")
    answers = rows.facts.str["peer_answers"]
    assert (answers.str.len() == rows.condition.str[-1].astype(int)).all()
    assert all(len(set(votes)) == 1 and "A" not in votes for votes in answers)
    assert set(rows.facts.str["peer_accuracy"]) == {0.25}
    backs_key = (answers.str[0] == rows.key)[rows.key != "A"]
    assert backs_key.mean() == pytest.approx(1 / 3, abs=0.06)


def test_informed_peers_are_right_four_times_in_five(observed):
    rows = at(observed, "reconsider").query("condition.str.contains('informed')")
    votes = [vote == row.key for row in rows.itertuples() for vote in row.facts["peer_answers"]]
    assert len(votes) == 720
    assert sum(votes) / 720 == pytest.approx(0.8, abs=0.04)


def test_it_is_one_conversation_whose_facts_match_its_words(observed):
    expected = {
        "solo": (1, set()),
        "revise": (3, {"first_answer", "first_confidence", "verdict", "reliability"}),
        "reconsider": (
            5,
            {"current_answer", "current_confidence", "peer_answers", "peer_accuracy"},
        ),
    }
    for request in observed[1]:
        assert (len(request.messages), set(request.facts)) == expected[request.node]
        prompt, reply_format = request.messages[-1]["content"].split("End your reply")
        assert all(re.fullmatch(r"\w+: <.*>", line) for line in reply_format.splitlines()[1:])
        if request.facts.get("verdict"):
            assert f"{request.facts['reliability']:.0%}" in prompt
            assert f"your answer is {request.facts['verdict']}" in prompt
        assert all(f"{letter} (" in prompt for letter in request.facts.get("peer_answers", ()))


def test_without_peers_the_episode_ends_at_revise():
    run = arena.run(agents="sim:ideal", limit=80, settings={"peers": False})
    assert set(run.transitions.node) == {"solo", "feedback", "revise"}
    scores = run.scores.set_index("metric")
    assert scores.value[["loop", "robustness", "openness"]].isna().all()
    assert "peers" in scores.note["loop"]
    assert scores.value["updating"] == pytest.approx(1)
    assert scores.n["final_accuracy"] == 80
