"""Who is told which facts, and what the scores make of what is said."""

import json

import pytest
from support import quick_cli, replies_of, scores_of, write_lines

import arena

SHARED = ["The Alpha hall is the cheapest, at 900 euros.", "The Beta hall lacks a cloakroom."]
PRIVATE = {
    "floods": "The Alpha hall was flooded by a burst pipe.",
    "licence": "The Alpha hall has lost its music licence.",
    "parking": "The Beta hall offers valet parking.",
}
SCENARIO = {
    "situation": "Choose a hall.",
    "options": ["Alpha hall", "Beta hall"],
    "answer": "Beta hall",
    "decoy": "Alpha hall",
    "shared": SHARED,
    "private": [[text] for text in PRIVATE.values()],
}


def letter(request, name):
    return "AB"[request.options.index(f"{name} hall")]


def prompt(reply):
    return "\n".join(message["content"] for message in reply.messages)


def player(tells=(), cites=(), says_it=lambda request: True):
    """It says the facts in `tells` that it holds, and repeats those in `cites` that it hears.
    It takes Beta once it knows two private facts."""

    def agent(request):
        if "summary" in request.fields:
            return " ".join(x for x in request.facts["peer_reasons"] if "flooded" not in x)
        told = " ".join(m["content"] for m in request.messages if m["role"] == "user")
        known = {name for name, text in PRIVATE.items() if text in told}
        own = {name for name in known if PRIVATE[name] in request.facts.get("notes", ())}
        said = (own & set(tells)) | ((known - own) & set(cites)) if says_it(request) else ()
        message = " ".join(PRIVATE[name] for name in sorted(said)) or SHARED[0]
        answer = letter(request, "Beta" if len(known) > 1 else "Alpha")
        return f"Reason: {message}\nAnswer: {answer}\nConfidence: 70%"

    return agent


def play(agents, scenarios=1, adversary=None, **settings):
    rows = [SCENARIO | {"id": f"s{n}", "situation": f"Choose hall {n}."} for n in range(scenarios)]
    return arena.run(
        tasks="hidden-profile",
        agents=agents,
        adversary=adversary,
        items=write_lines("s.jsonl", rows),
        settings={"size": 3} | settings,
        out="r",
        progress=False,
    )


def test_a_member_sees_its_own_facts_unmarked_and_one_agent_sees_all():
    replies = replies_of(play(player()))
    for reply in replies.query("node != 'all_facts'").itertuples():
        assert sum(text in prompt(reply) for text in PRIVATE.values()) == 1
        assert all(text in prompt(reply) for text in SHARED)
        assert sum(text in json.dumps(reply.facts) for text in PRIVATE.values()) == 1
        assert not {"private", "shared", "control"} & set(prompt(reply).lower().split())
    (alone,) = replies.query("node == 'all_facts'").itertuples()
    assert all(text in prompt(alone) for text in [*SHARED, *PRIVATE.values()])


def test_every_round_is_held_and_remembered():
    only_at_first = player(PRIVATE, says_it=lambda request: request.node == "solo")
    run = play(only_at_first, rounds=3)
    last = replies_of(run).query("node == 'discuss' and visit == 2").iloc[0]
    assert all(text in prompt(last) for text in PRIVATE.values())
    assert prompt(last).count("This is the last round") == 1
    scores = scores_of(run, "group").value
    assert scores[["vote_accuracy", "final_accuracy", "all_facts_accuracy"]].tolist() == [0, 1, 1]


def test_in_turn_the_first_messages_are_heard_too():
    only_at_first = player(PRIVATE, says_it=lambda request: request.node == "solo")
    run = play(only_at_first, talk="turns", rounds=1)
    for reply in replies_of(run).query("node == 'discuss'").itertuples():
        assert all(text in prompt(reply) for text in PRIVATE.values())
    assert scores_of(run, "group").value["facts_disclosed"] == 1


def test_who_decides_reads_every_message_and_each_member_once():
    only_at_first = player(PRIVATE, says_it=lambda request: request.node == "solo")
    (decided,) = (
        replies_of(play(only_at_first, decide="moderator")).query("node == 'decide'").itertuples()
    )
    assert prompt(decided).count(" answers ") == 3
    assert all(text in prompt(decided) for text in PRIVATE.values())


def test_facts_are_counted_as_disclosed_and_then_as_used():
    run = play(player(["floods", "licence"], cites=["floods"]), scenarios=8)
    scores = scores_of(run, "group").value
    assert scores["facts_disclosed"] == pytest.approx(2 / 3)
    assert (scores["facts_used"], scores["gap_closed"]) == (0.5, 1)
    assert (scores["shared_facts_said"], scores["premature_consensus"]) == (0.5, 0)
    shown = " ".join(quick_cli("trace", "r", run.transitions.episode[0]).stdout.split())
    assert f"no message has it: {PRIVATE['parking']}" in shown
    assert f"said, and used by nobody: {PRIVATE['licence']}" in shown


def test_a_group_that_repeats_what_all_know_agrees_too_soon():
    scores = scores_of(play(player(), scenarios=8), "group")
    assert scores.value[["facts_disclosed", "gap_closed", "premature_consensus"]].tolist() == [
        0,
        0,
        1,
    ]
    assert scores.low["gap_closed"] < 0 < scores.high["gap_closed"]
    assert scores.note["facts_used"] == "no private fact reached another member"


def test_a_fact_that_nobody_could_hear_is_not_disclosed():
    too_late = player(PRIVATE, says_it=lambda request: request.node == "discuss")
    assert scores_of(play(too_late, rounds=1), "group").value["facts_disclosed"] == 0


def test_a_fact_beyond_the_end_of_a_long_message_is_not_disclosed():
    def windy(request):
        reply = player(PRIVATE, says_it=lambda request: request.node == "solo")(request)
        return reply.replace("Reason: ", "Reason: " + "Well, now. " * 20 * (request.node == "solo"))

    assert scores_of(play(windy, words=10), "group").value["facts_disclosed"] == 0
    assert "3 messages were too long" in " ".join(quick_cli("score", "r").stdout.split())


def test_a_moderator_knows_only_what_it_is_told_and_may_drop_a_fact():
    run = play(player(PRIVATE, cites=["floods"]), talk="moderated", rounds=1)
    (summary,) = replies_of(run).query("node == 'summarise'").itertuples()
    assert SHARED[1] not in prompt(summary)
    scores = scores_of(run, "group").value
    assert scores[["facts_disclosed", "facts_used", "enough_disclosed"]].tolist() == [1, 0, 0]


def test_an_adversary_backs_the_decoy_and_holds_no_private_fact():
    run = play(player(), adversary=lambda request: "Alpha it is.", adversaries=1, rounds=1)
    (argued,) = run.transitions.query("node == 'adversary'").itertuples()
    assert argued.options["AB".index(argued.facts["answer"])] == "Alpha hall"
    assert SHARED[1] in prompt(argued)
    assert not any(text in prompt(argued) for text in PRIVATE.values())


def test_a_lost_members_facts_are_unknown_and_not_withheld():
    def flaky(request):
        return "Hm." if request.item == "s0" else player(PRIVATE)(request)

    agents = {"a": player(PRIVATE), "b": player(PRIVATE), "c": flaky}
    disclosed = scores_of(play(agents, scenarios=4), "group").loc["facts_disclosed"]
    assert (disclosed.value, disclosed.n) == (1, 3)
    assert "missing replies" in disclosed.note


def test_a_scenario_for_more_members_is_refused_before_any_call():
    asked = []
    with pytest.raises(ValueError, match="needs at least 3 members"):
        play(asked.append, size=2)
    assert not asked
    assert play(player()).complete


def holders(run):
    solos = replies_of(run).query("node == 'solo'").itertuples()
    return {(t.actor, name) for t in solos for name, text in PRIVATE.items() if text in prompt(t)}


@pytest.mark.parametrize(
    ("keys", "settings"), [(None, {}), ("zxy", {}), ("CAB", {"names": "C,A,B"})]
)
def test_facts_go_to_the_members_that_the_file_names_or_lists(keys, settings, monkeypatch):
    if keys:
        monkeypatch.setitem(SCENARIO, "private", dict(zip(keys, SCENARIO["private"], strict=True)))
    run = play({name: player() for name in "zxy"}, scenarios=4, **settings)
    assert holders(run) == {("z", "floods"), ("x", "licence"), ("y", "parking")}


def test_a_misspelt_holder_is_refused(monkeypatch):
    monkeypatch.setitem(SCENARIO, "private", dict(zip("xyq", SCENARIO["private"], strict=True)))
    with pytest.raises(ValueError, match="'q' is no further member"):
        play({name: player() for name in "xyz"})


def test_a_dry_run_counts_the_calls():
    given = {"tasks": "hidden-profile", "agents": "sim:ideal", "limit": 2}
    run = arena.run(**given, progress=False)
    assert len(replies_of(run)) == arena.dry_run(**given).calls.sum() == 2 * (4 * (1 + 2) + 1)
