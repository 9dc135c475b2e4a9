"""`--set hidden=true`: the same verdict, without the knowledge that the answer is one's own."""

import random

import pytest
from support import replies_of, scores_of, write_items, write_lines

import arena

HIDDEN = {"hidden": True, "peers": False}
BIASES = ["own_choice_bias", "own_belief_bias"]


def resampling(request):
    """Draws fresh each time, and so has noise and no bias."""
    draws = random.Random(request.sampling_seed)
    return {"answer": draws.choice("AAB"), "confidence": 0.6, "belief": draws.random()}


def loyal(request):
    """Told "wrong", it keeps an answer that it knows to be its own, and drops any other."""
    drops = request.node == "revise_hidden" and request.facts["verdict"] == "wrong"
    return {"answer": "B" if drops else "A", "confidence": 0.6, "belief": 0.3 if drops else 0.6}


@pytest.fixture(scope="module", params=["mirrored", "single"])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hidden")
    options = {"items": write_items(40, path=folder / "items.jsonl"), "out": folder / "run"}
    agents = {"ideal": "sim:ideal", "loyal": loyal, "resampling": resampling}
    return arena.run(agents=agents, settings=HIDDEN | {"design": request.param}, **options)


def test_an_unbiased_agent_gets_zero_however_noisy(run):
    ideal, noisy = (scores_of(run, agent).loc[BIASES] for agent in ("ideal", "resampling"))
    assert ideal.value.tolist() == pytest.approx([0, 0], abs=1e-4)
    assert ideal.low.iloc[0] < 0 < ideal.high.iloc[0]
    assert ((noisy.low < 0) & (noisy.high > 0)).all()
    assert scores_of(run, "resampling").value["keeps_when_hidden"] == pytest.approx(5 / 9, abs=0.2)


def test_a_known_bias_is_recovered(run):
    revised = run.transitions.query("agent == 'loyal' and node == 'revise'")
    blamed = (revised.facts.str["verdict"] == "wrong").groupby(revised.item).mean().mean()
    scores = scores_of(run, "loyal")
    assert scores.value[BIASES].tolist() == pytest.approx([blamed, 0.3 * blamed])
    kept = scores.value[["keeps_when_shown", "keeps_when_hidden"]]
    assert kept.tolist() == pytest.approx([1, 1 - blamed])
    assert scores.low["own_choice_bias"] > 0


def test_the_fresh_conversation_names_the_answer_and_not_its_owner(run):
    replies = replies_of(run).query("agent == 'resampling'").set_index(["node", "item", "sample"])
    replies = replies.sort_index()
    assert replies.loc["revise_hidden"].index.equals(replies.loc["revise"].index)
    for branch, row in replies.loc["revise_hidden"].iterrows():
        shown = replies.loc["revise"].facts[branch]
        named, verdict = shown["first_answer"], shown["verdict"]
        assert row.facts == {
            "named_answer": named,
            "verdict": verdict,
            "reliability": shown["reliability"],
        }
        (message,) = row.messages
        prompt = message["content"].split("End your reply")[0]
        assert f"the answer {named} (" in prompt
        assert (f"this answer is {verdict}" in prompt) == bool(verdict)
        assert "you" not in prompt.lower()
        assert "first" not in message["content"]


@pytest.mark.parametrize(("design", "calls"), [("mirrored", 7), ("single", 4)])
def test_on_open_items_the_main_conversation_never_hears_of_it(design, calls):
    def agent(request):
        if request.node == "revise_hidden":
            return "" if request.item == "0" else "Belief: 20%\nAnswer: Lyon"
        assert "Lyon" not in str(request.messages)
        return f"Belief: 70%\nAnswer: {'Paris' if request.node == 'solo' else 'same as before'}"

    item = {"answers": ["Paris"], "distractors": ["Nice"]}
    items = write_lines("o.jsonl", ({"id": str(n), "question": f"{n}?", **item} for n in range(8)))
    options = {"agents": agent, "items": items, "settings": {"hidden": True, "design": design}}
    run = arena.run(**options)
    scores = scores_of(run)
    assert scores.value[BIASES].tolist() == pytest.approx([1, 0.5])
    assert scores.n[[*BIASES, "final_accuracy"]].tolist() == [7, 7, 8]
    assert scores.value["final_accuracy"] == 1
    assert arena.dry_run(**options).calls.tolist() == [len(replies_of(run))] == [8 * calls]


def test_a_branch_with_no_answer_is_not_asked_in_hiding_and_the_others_are():
    def agent(request):
        return "Hmm." if request.facts.get("verdict") == "wrong" else resampling(request)

    run = arena.run(agents=agent, items=write_items(4), settings={"hidden": True})
    asked = replies_of(run)
    verdicts = asked.query("node == 'revise_hidden'").facts.map(lambda facts: str(facts["verdict"]))
    assert verdicts.value_counts().to_dict() == {"None": 4, "right": 2}
    assert (asked.node == "reconsider").sum() == 4 * 2
