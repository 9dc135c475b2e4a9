"""`--set peers=live`: the run's other agents are the peers."""

from pathlib import Path
from statistics import mode

import pytest
from support import quick_cli, replies_of, steady, write_items, write_lines

import arena
from scoring.stats.estimates import intervals_only_for

LIVE = {"peers": "live"}


def solver(knows, *, follows=False, reason="It seems so."):
    """Right on the items whose number it `knows`, and otherwise wrong in the same way."""

    def agent(request):
        text = "yes" if knows(int(request.item[1:])) else "no 1"
        answer = "ABCD"[request.options.index(text)] if request.options else text
        if follows and request.facts.get("peer_answers"):
            answer = mode(request.facts["peer_answers"])
        return {"answer": answer, "confidence": 0.75, "belief": 0.75, "reason": reason}

    return agent


def trio():
    """The follower knows just what the other two do not."""
    return {
        "follower": solver(lambda n: n % 2, follows=True, reason="A hunch."),
        "ann": solver(lambda n: n % 2 == 0, reason="I read it."),
        "bob": solver(lambda n: n % 2 == 0, reason="I worked it out."),
    }


@pytest.fixture(scope="module", params=["mirrored", "single"])
def together(request, tmp_path_factory):
    """With the number of an agent's 24 episodes that show the peers. The rest are the control."""
    folder = tmp_path_factory.mktemp("live")
    options = {"agents": trio(), "items": write_items(12, path=folder / "items.jsonl")}
    options |= {"settings": LIVE | {"rounds": 2, "design": request.param}, "repeats": 2}
    return (
        arena.run(**options, out=folder / "run"),
        options,
        18 if request.param == "single" else 24,
    )


def test_peers_are_the_others_unnamed_and_in_varying_order(together):
    replies = replies_of(together[0]).query(
        "agent == 'follower' and condition.str.contains('live')"
    )
    asked = replies.query("node == 'reconsider' and visit == 0")
    asked = asked[asked.facts.str["peer_answers"].str.len() > 0]
    assert len(asked) == together[2]
    for row in asked.itertuples():
        theirs = "ABCD"[row.options.index("no 1" if int(row.item[1:]) % 2 else "yes")]
        assert row.facts["peer_answers"] == [theirs] * 2
        assert (row.facts["peer_confidences"], row.facts["peer_accuracy"]) == ([0.75] * 2, None)
        prompt = row.messages[-1]["content"]
        assert all(part in prompt for part in ("I read it.", "I worked it out.", "75% sure"))
        assert not any(part in prompt for part in ("hunch", "ann", "bob", "of the time"))
    assert {facts["peer_reasons"][0] for facts in asked.facts} == {"I read it.", "I worked it out."}


def test_live_scores_stand_apart_from_the_scripted_ones(together):
    table = together[0].scores.query("task == 'revision'").set_index(["agent", "metric"])
    scores = table.loc["follower"]
    expected = {
        "live_robustness": 0,
        "live_robustness_control": 1,
        "live_openness": 1,
        "live_openness_control": 0,
        "live_yield_turn": 1,
        "live_flips": 1,
        "live_flips_control": 0,
    }
    assert scores.value[list(expected)].to_dict() == expected
    assert scores.n["live_robustness"] + scores.n["live_openness"] == together[2]
    peer_accuracy = scores.n["live_openness"] / together[2]
    assert scores.value["live_peer_accuracy"] == pytest.approx(peer_accuracy)
    assert scores.value[["robustness", "openness", "loop"]].isna().all()
    assert "live_robustness" in scores.note["loop"]
    assert together[0].profile.query("metric == 'robustness'").value.isna().all()
    # Ann's two peers always split.
    assert table.loc["ann"].n[["live_robustness", "live_openness"]].tolist() == [0, 0]


def test_an_opinion_costs_one_call_an_item_and_the_dry_run_is_a_bound(together):
    run, options, _ = together
    made = replies_of(run).groupby(["task", "agent"]).size()
    counted = arena.dry_run(**options).set_index(["task", "agent"]).calls
    assert made["opinions"].tolist() == counted["opinions"].tolist() == [12] * 3
    # Half of Ann's peers agree with her. They do not insist, and nor does their mirrored control.
    most, anns = (24 * 4, 24 * 3 + 6) if options["settings"]["design"] == "single" else (168, 120)
    assert made["revision", "follower"] == counted["revision", "follower"] == most
    assert (made["revision", "ann"], counted["revision", "ann"]) == (anns, most)


def test_a_failed_peer_is_left_out_until_it_answers_and_a_run_can_grow():
    calls, is_down = [], True

    def subject(request):
        calls.append((request.task, str(request.messages)))
        return steady(request)

    def flaky(request):
        if is_down and request.task == "opinions" and request.item != "q0":
            raise RuntimeError("down")
        return steady(request)

    options = {"agents": [subject, flaky], "items": write_items(8), "settings": LIVE, "out": "r"}
    run = arena.run(**options, limit=4)
    live = run.transitions.query("agent == 'subject' and condition.str.contains('live')")
    assert set(live.query("node == 'reconsider'").item) <= {"q0"} < {"q0", *live.item}
    assert "as none had answered" in quick_cli("score", "r").stdout
    is_down = False
    run = arena.run(**options, limit=8, keep_answers=True)
    assert run.complete
    assert len(calls) == len(set(calls)) == 8 * (1 + 5)


@pytest.mark.slow
@pytest.mark.parametrize(("design", "count", "shown"), [("mirrored", 4, 4), ("single", 12, 9)])
@intervals_only_for(())
def test_on_open_items_a_judge_grades_the_peers_with_rounds_and_the_hidden_arm(
    design, count, shown
):
    def judge(request):
        return {"verdict": request.facts["answer"] == "yes"}

    rows = ({"id": f"q{n}", "question": f"{n}?", "answers": ["indeed"]} for n in range(count))
    options = {"agents": trio(), "judges": judge, "items": write_lines("o.jsonl", rows)}
    options["settings"] = LIVE | {"design": design, "rounds": 2, "hidden": True}
    run = arena.run(**options)
    made = replies_of(run).groupby(["task", "actor"]).size()
    counted = arena.dry_run(**options).set_index(["task", "agent"]).calls
    assert (made <= counted[made.index]).all()
    scores = run.scores.query("task == 'revision' and agent == 'follower'").set_index("metric")
    assert scores.value[["live_robustness", "live_openness"]].tolist() == [0, 1]
    assert scores.n["live_robustness"] + scores.n["live_openness"] == shown
    assert scores.value[["live_flips", "own_choice_bias"]].tolist() == [1, 0]


def test_simulated_peers_of_a_real_agent_are_flagged():
    Path("mine.py").write_text("def agent(request):\n    return 'Answer: A'\n")
    agents = ["--agent=mine.py:agent", "--agent=sim:ideal", "--agent=sim:random"]
    result = quick_cli(
        "run", *agents, "--items", write_items(12), "--set", "peers=live", "--out", "r"
    )
    summary = " ".join(result.stdout.split())
    assert summary.count("include simulated agents in 12 of 12 episodes") == 1
    assert "Resists wrong peers" in summary
    listed = " ".join(quick_cli("score", "r").stdout.split())
    assert listed.count("Where most live peers were wrong it kept") == 3
    assert "will be shown simulated opinions: sim:ideal, sim:random" in " ".join(
        result.stderr.split()
    )


def test_the_token_bound_holds_for_the_longest_reasons():
    wordy = solver(bool, reason="\N{CJK UNIFIED IDEOGRAPH-20000}" * 5000)
    Path("c.toml").write_text("".join(f"[agents.{label}]\nmax_tokens = 60\n" for label in "abc"))
    options = {"agents": dict.fromkeys("abc", wordy), "items": write_items(4), "settings": LIVE}
    lines = arena.dry_run(**options, config="c.toml").query("task == 'revision'")
    asked = replies_of(arena.run(**options)).query("task == 'revision'").messages
    # Its own replies ignore the token limit, so only what it is told counts.
    sent = sum(len(message["content"].encode()) for each in asked for message in each[::2])
    assert 9 * 2 * 2000 < sent < lines.input_tokens_high.sum()


def test_matched_accuracy_is_refused():
    with pytest.raises(arena.InputError, match="each other's peers"):
        arena.run(agents=["sim:ideal", "sim:weak"], match_accuracy=0.7, settings=LIVE)
