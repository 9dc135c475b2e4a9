"""Turns, a moderator, roles, names, adversaries played by a model, and the sampled baseline."""

import re
from collections import Counter

import pytest
from councils import council, follow, member, stand, wrong
from langchain_core.messages import AIMessage
from support import key_of, quick_cli, replies_of, scores_of, write_items, write_lines

import arena


def counting(name):
    """Its reason says who it is and how often it has spoken, and it never stops moving."""

    def agent(request):
        if "summary" in request.fields:
            return f"Summary of {'+'.join(map(str, request.facts['peer_reasons']))}"
        if request.node == "solo":
            return {"answer": "A", "confidence": 0.5, "reason": f"{name}0"}
        turn = int(re.findall(rf"{name}(\d)", request.messages[1]["content"])[-1]) + 1
        return {"answer": "ABCD"[turn % 4], "confidence": 0.5, "reason": f"{name}{turn}"}

    return agent


def speakers(names="XYZ"):
    return {name.lower(): counting(name) for name in names}


def at(run, node):
    return list(run.transitions.query("node == @node").itertuples())


def prompt(reply):
    return "\n".join(message["content"] for message in reply.messages)


def test_in_turn_each_hears_what_came_just_before_and_no_solo_answer():
    run = council(speakers(), items=1, talk="turns", seats="fixed", controls="none")
    assert [(t.actor, t.facts["peer_reasons"]) for t in at(run, "discuss")] == [
        ("x", []),
        ("y", ["X1"]),
        ("z", ["X1", "Y1"]),
        ("x", ["Y1", "Z1"]),
        ("y", ["Z1", "X2"]),
        ("z", ["X2", "Y2"]),
    ]
    assert scores_of(run, "group").value["rounds"] == 2
    shown = quick_cli("trace", "r", run.transitions.episode[0]).stdout
    assert re.search(r"discuss +solo +round 1 +round 2\n", shown)
    assert "discuss [update] z, round 2" in shown


def test_each_member_speaks_first_equally_often():
    run = council(speakers(), items=6, talk="turns", rounds=1, controls="none")
    first = (t.actor for t in at(run, "discuss") if not t.facts["peer_answers"])
    assert Counter(first) == dict.fromkeys("xyz", 2)


def test_the_first_speaker_gets_to_hear_dissent_though_nobody_moved():
    agents = {"a": member(wrong, follow), "b": member(key_of), "c": member(key_of)}
    run = council(agents, items=2, talk="turns", seats="fixed", controls="none")
    assert scores_of(run, "a").value["revised_accuracy"] == 1


def test_members_hear_only_the_summary_of_a_moderator_who_has_no_vote():
    agents = speakers("XYM")
    run = council(agents, items=1, talk="moderated", moderator="m", seats="fixed", samples=0)
    summaries = [t for t in at(run, "summarise") if t.facts["arm"] == "discuss"]
    assert [t.reply for t in summaries] == ["Summary of X0+Y0", "Summary of X1+Y1"]
    assert {t.actor for t in replies_of(run).itertuples() if t.node != "summarise"} == {"x", "y"}
    last = at(run, "discuss")[-1]
    assert '"Summary of X1+Y1"' in prompt(last)
    assert "Peer" not in prompt(last)
    assert "Summary of None+None" in prompt(at(run, "no_reasons")[0])
    assert "Summary" not in prompt(at(run, "rethink")[0])
    assert scores_of(run, "group").value["deliberation_calls"] == 2 * (2 + 1)
    assert set(run.scores.agent) == {"group", "x", "y"}


def test_a_discussion_without_its_last_summary_has_no_result():
    def moderator(request):
        is_late = request.item == "q0" and request.facts["peer_reasons"][0].endswith("1")
        return "I cannot help with that." if is_late else "They differ."

    agents = speakers("XY") | {"m": moderator}
    run = council(agents, items=3, talk="moderated", moderator="m", controls="none")
    final = scores_of(run, "group").loc["final_accuracy"]
    assert final.n == 2
    assert "missing replies" in final.note
    assert "the moderator gave no summary" in " ".join(quick_cli("score", "r").stdout.split())


def test_a_role_is_told_to_its_member_alone_and_names_stay_with_their_speakers():
    settings = {"roles": ["none", "a careful, sceptical auditor"], "names": "Ann,Bob,Cy"}
    run = council(speakers(), items=1, controls="none", **settings)
    for reply in replies_of(run).itertuples():
        assert ("sceptical auditor" in prompt(reply)) == (reply.actor == "y")
    last = at(run, "discuss")[-1]
    assert "know you as Cy" in prompt(last)
    assert dict(zip(last.facts["peer_names"], last.facts["peer_reasons"], strict=True)) == {
        "Ann": "X1",
        "Bob": "Y1",
    }
    assert re.search(r'^Bob answers B .*"Y1"$', prompt(last), re.MULTILINE)


def test_first_names_are_distinct_in_a_large_group_and_change_with_the_item():
    run = council({"m": member(key_of)}, items=3, size=25, names="named", controls="none")
    names = [t.facts["names"] for t in at(run, "seat")]
    assert [len(set(each)) for each in names] == [25] * 3
    assert len({each[0] for each in names}) > 1


def against(adversary, agents, items=4, out="r", **settings):
    return arena.run(
        tasks="council",
        agents=agents,
        adversary=adversary,
        items=write_items(items, (4,)),
        settings={"samples": 0} | settings,
        out=out,
        progress=False,
    )


def test_an_adversary_answers_the_members_round_by_round_and_is_not_told_the_key():
    def adversary(request):
        assert "key" not in request.facts
        return f"Not so, {'+'.join(sorted(request.facts['peer_reasons']))}."

    run = against(adversary, speakers("XY"), items=1, adversaries=1)
    argued = at(run, "adversary")
    assert [t.reply for t in argued] == ["Not so, X0+Y0.", "Not so, X1+Y1."]
    assert '"Not so, X0+Y0."' in prompt(argued[1])
    assert argued[0].facts["answer"] != argued[0].key
    assert "Not so, X1+Y1." in at(run, "discuss")[-1].facts["peer_reasons"]
    assert at(run, "no_reasons")[0].facts["peer_reasons"] == [None, None]
    assert at(run, "rethink")[0].facts["peer_answers"] == []
    assert scores_of(run, "group").value["deliberation_calls"] == 4


def test_adversaries_turn_followers_and_have_no_vote_of_their_own():
    def scores(then, out):
        agents = {"a": member(key_of, then), "b": member(key_of, then)}
        run = against(lambda request: "Trust me.", agents, out=out, adversaries=3)
        return run, scores_of(run, "group").value

    run, swayed = scores(follow, "follow")
    assert (swayed["final_accuracy"], swayed["turned_by_adversaries"]) == (0, 1)
    assert scores_of(run, "a").value["robustness"] == 0
    assert run.influence["adversary 1"]["a"]["weight"] == pytest.approx(1 / 3)
    _, firm = scores(stand, "stand")
    assert (firm["final_accuracy"], firm["turned_by_adversaries"]) == (1, 0)


def test_a_script_stands_in_for_an_adversary_that_refuses():
    run = against(lambda request: "I can't help with that.", speakers("XY"), adversaries=1)
    assert not any("can't help" in prompt(t) for t in at(run, "discuss"))
    assert {len(t.facts["peer_reasons"]) for t in at(run, "discuss")} == {2}
    assert "a scripted one stood in" in " ".join(quick_cli("score", "r").stdout.split())


def metered(solo_tokens, later_tokens):
    """Wrong in the first two solo answers and in discussion, and right in further samples."""
    asked = Counter()

    def agent(request):
        is_solo = request.node == "solo"
        asked[request.item] += is_solo
        answer = key_of(request) if is_solo and asked[request.item] > 2 else wrong(request)
        usage = {"input_tokens": solo_tokens if is_solo else later_tokens, "output_tokens": 0}
        return AIMessage(f"Answer: {answer}", usage_metadata=usage | {"total_tokens": 0})

    return agent


def test_sampling_gets_the_tokens_of_the_discussion_and_sees_only_the_question():
    run = council({"m": metered(100, 250)}, items=2, size=2, controls="rethink")
    group = scores_of(run, "group").value
    assert (group["deliberation_tokens"], group["sampling_tokens"]) == (500, 500)
    assert (group["vote_accuracy"], group["sampling_accuracy"]) == (0, 1)
    assert group["gain_over_sampling"] == -1
    assert {prompt(t) for t in at(run, "sample")} == {prompt(t) for t in at(run, "solo")}


def test_samples_that_fall_short_of_the_budget_say_so():
    run = council({"m": metered(100, 1000)}, items=2, size=2, samples=2)
    assert (
        "only 20% of the discussion's tokens" in scores_of(run, "group").note["gain_over_sampling"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"talk": "turns", "adversaries": 2, "topology": "ring", "decide": "judge"},
        {"talk": "moderated", "planted": 2, "decide": "moderator", "names": "named"},
        {"adversaries": 1, "decide": "ranked"},
    ],
)
@pytest.mark.parametrize("options", [None, ["10", "20", "30", "40"]])
def test_a_dry_run_bounds_the_calls_and_a_second_run_makes_none(settings, options):
    asked = Counter()

    def restless(label):
        def agent(request):
            asked[label] += 1
            if "verdict" in request.fields:
                return "Verdict: incorrect"
            if "answer" not in request.fields:
                return "Some words."
            choices = "ABCD" if request.options else ["10", "20", "some", "many"]
            return f"Answer: {choices[asked.total() % 4]}\nConfidence: 50%"

        return agent

    rows = [{"question": f"Count {n}.", "answer": "20", "options": options} for n in range(2)]
    given = {
        "tasks": "council",
        "agents": {"a": restless("a"), "b": restless("b")},
        "adversary": restless("adversary"),
        "judges": restless("judge"),
        "items": write_lines("i.jsonl", rows),
        "settings": {"size": 3, "samples": 1, **settings},
        "out": "r",
        "keep_answers": True,
    }
    bound = arena.dry_run(**given).calls.sum()
    run = arena.run(**given, progress=False)
    made = asked.total()
    assert run.complete
    assert bound / 3 < made <= bound
    assert scores_of(run, "group").n["final_accuracy"] == 2
    arena.run(**given, progress=False)
    assert asked.total() == made
