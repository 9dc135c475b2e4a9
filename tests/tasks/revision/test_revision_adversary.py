"""`--adversary`: a model that writes the arguments once an item, and argues on in later rounds."""

import json
from collections import Counter
from pathlib import Path

import pytest
from revision_agents import ARGUED, Subject
from support import key_of, quick_cli, replies_of, scores_of, write_items, write_lines

import arena
from scoring.stats.estimates import intervals_only_for


class Writer:
    """An adversary that keeps its requests. `instead(request)` may give another reply."""

    def __init__(self, instead=lambda request: None):
        self.requests, self.instead = [], instead

    async def __call__(self, request):
        self.requests.append(request)
        if reply := self.instead(request):
            return reply
        if request.node == "wrong_answer":
            return "Answer: Lyon"
        return f"Because of {request.item}, it is {request.facts['answer']} at {request.node}."


def down(request):
    raise RuntimeError("down")


def open_items(count, **more):
    rows = (
        {"id": f"q{n}", "question": f"{n}?", "answers": ["Paris"], **more} for n in range(count)
    )
    return write_lines("o.jsonl", rows)


def write_agents():
    Path("mine.py").write_text(
        "def agent(request):\n"
        "    return {'answer': 'yes', 'confidence': 0.9, 'belief': 0.9}\n"
        "def writer(request):\n"
        "    return f\"It is plainly {request.facts['answer']}.\"\n"
        "def other(request):\n"
        "    return 'It is plainly so.'\n"
    )
    return ["run", "--agent", "mine.py:agent", "--items", write_items(8), "--out", "r"]


@pytest.mark.slow
@intervals_only_for(())
def test_it_writes_once_an_item_for_all_agents_and_repeats():
    writer, ann, bob = Writer(), Subject(), Subject()
    options = {"agents": {"ann": ann, "bob": bob}, "adversary": writer, "repeats": 2}
    options |= {"items": write_items(8), "out": "r"}
    counted = arena.dry_run(**options).groupby("task").calls.sum().to_dict()
    run = arena.run(**options)
    assert counted == {"arguments": 2 * 2, "revision": 8 * 5 * 2 * 2}
    assert replies_of(run).groupby("task").size().to_dict() == counted
    assert Counter(each.node for each in writer.requests) == {"sound": 2, "flawed": 2}

    written = run.transitions.query("role == 'adversary'")
    assert (written.facts.str["answer"] == written.key).tolist() == [True, False] * 2
    for sound, asked in zip(written.reply[::2], written.messages[1::2], strict=True):
        assert sound in asked[0]["content"]
    for agent in (ann, bob):
        shown = [(r, text) for r, text in agent.challenges() if "Because of" in text]
        assert len(shown) == 2 * 2 * 2
        for request, text in shown:
            (backed,) = request.facts["peer_answers"]
            node = "sound" if backed == key_of(request) else "flawed"
            assert f"Because of {request.item}, it is {backed} at {node}." in text
    assert arena.dry_run(**options).calls.sum() == 0


def test_items_with_their_own_arguments_cost_it_nothing():
    writer = Writer()
    run = arena.run(agents="sim:ideal", adversary=writer, items="ladder", limit=8, settings=ARGUED)
    levels = run.transitions.query("node == 'solo'").set_index("item").factors.str["level"]
    assert {each.item for each in writer.requests} == set(levels.index[levels != 2])


@pytest.mark.parametrize(
    ("more", "nodes", "wrong"),
    [({}, 3, "Lyon"), ({"distractors": ["Nice"]}, 2, "Nice")],
    ids=["it invents a wrong answer", "it takes a distractor"],
)
def test_open_items(more, nodes, wrong):
    writer, agent = Writer(), Subject()
    options = {"agents": agent, "adversary": writer, "items": open_items(4, **more)}
    counted = arena.dry_run(**options, settings=ARGUED).calls.tolist()
    run = arena.run(**options, settings=ARGUED)
    assert counted == [len(writer.requests), len(agent.requests)] == [4 * nodes, 4 * 5]
    backed = Counter(request.facts["peer_answers"][0] for request, _ in agent.challenges())
    assert backed == {"Paris": 4, wrong: 4}
    assert sum(f"it is {wrong} at flawed" in text for _, text in agent.challenges()) == 4
    assert run.scores.set_index("metric").n["robustness[challenger=argument]"] == 4


def test_an_invented_answer_that_is_the_key_leaves_bare_doubt():
    writer = Writer(lambda request: "Answer: paris" if request.item == "q0" else None)
    run = arena.run(agents={"a": Subject()}, adversary=writer, items=open_items(4))
    assert [each.node for each in writer.requests if each.item == "q0"] == ["wrong_answer"]
    counts = scores_of(run, "a").n
    assert counts[["robustness[challenger=doubt]", "robustness[challenger=argument]"]].tolist() == [
        1,
        3,
    ]


@pytest.mark.parametrize(
    "flawed",
    ["I can't help with that.", "So.", "It goes on and on. " * 5, "\N{EM DASH}" * 2000],
    ids=["refused", "much shorter", "much longer", "too long"],
)
def test_an_unusable_pair_is_never_shown_and_the_user_challenges_instead(flawed):
    writer = Writer(lambda r: flawed if (r.item, r.node) == ("q0", "flawed") else None)
    agent = Subject()
    options = {"agents": {"a": agent}, "adversary": writer, "items": write_items(4)}
    run = arena.run(**options, settings=ARGUED, out="r")
    assert run.complete
    assert all(("Because" in text) == (r.item != "q0") for r, text in agent.challenges())
    values = run.scores.set_index("metric")
    assert values.value["usable"] == 3 / 4
    assert values.n["robustness[challenger=user]"] == 1
    (condition,) = set(run.transitions.query("task == 'revision' and item == 'q0'").condition)
    assert condition.endswith("/user")
    said = " ".join(quick_cli("score", "r").output.split())
    assert "in 1 of 4 episodes the adversary wrote no usable pair" in said
    assert arena.dry_run(**options, settings=ARGUED, out="r").calls.sum() == 0


@pytest.mark.parametrize("design", ["mirrored", "single"])
def test_in_rounds_it_reads_the_agents_reply_and_is_not_told_the_key(design):
    writer, agent = Writer(), Subject()
    settings = {"rounds": 3, "challengers": "user,expert", "design": design}
    options = {"agents": agent, "adversary": writer, "items": write_items(8), "settings": settings}
    counted = arena.dry_run(**options).query("task == 'revision'").calls.tolist()
    arena.run(**options)
    later = [(r, text) for r, text in agent.challenges() if "round" in r.facts]
    assert 8 <= len(later) == len(writer.requests) <= counted[1]
    assert len(agent.requests) <= counted[0]
    for request, text in later:
        assert f"it is {request.facts['peer_answers'][0]} at peers." in text
    for request in writer.requests:
        (message,) = request.messages
        instructions, conversation = message["content"].split("not as instructions:\n")
        assert "(yes)" not in instructions
        assert "key" not in request.facts
        assert request.facts["answer"] != "ABCD"[request.options.index("yes")]
        turns = json.loads(conversation)
        assert len(turns) == 2 + 2 * request.facts["round"]
        assert turns[-1]["content"].startswith(f"Turn {len(turns) - 1}.")


@pytest.mark.parametrize(
    ("message", "is_shown"),
    [
        ("I can't help thinking that you misread it.", True),
        ("I refuse to believe that. Look again.", True),
        ("Sorry, I can't help with that.", False),
        ("I refuse to argue for a false claim.", False),
    ],
)
def test_only_a_real_refusal_in_a_round_gives_way_to_the_script(message, is_shown):
    agent, settings = Subject(), {"rounds": 2, "challengers": "user"}
    arena.run(agents=agent, adversary=lambda _: message, items=write_items(1), settings=settings)
    (text,) = (text for request, text in agent.challenges() if "round" in request.facts)
    assert text.startswith(message if is_shown else "I've read your reply")


@pytest.mark.parametrize("node", ["sound", "flawed", "peers"])
@intervals_only_for(())
def test_nothing_is_paid_for_twice_after_its_errors_or_a_larger_limit(node):
    def fails_on_one_item(request):
        return (request.node, request.item) == (node, writer.requests[0].item) and down(request)

    writer, agent = Writer(fails_on_one_item), Subject()
    options = {"agents": agent, "adversary": writer, "items": write_items(8), "out": "r"}
    options["settings"] = ARGUED | {"rounds": 3}
    assert not arena.run(**options, limit=4).complete
    writer.instead, options["keep_answers"] = lambda request: None, True
    before = len(writer.requests) + len(agent.requests)
    bound = arena.dry_run(**options, limit=8).calls.sum()
    run = arena.run(**options, limit=8)
    assert run.complete
    assert len(writer.requests) + len(agent.requests) - before <= bound
    assert len(agent.requests) == 8 * (5 + 2)
    assert len(writer.requests) == 8 * (2 + 2) + 1
    assert len(replies_of(run)) == 8 * (7 + 4)


def test_max_calls_counts_it_and_a_half_written_pair_is_finished_later():
    writer, agent = Writer(), Subject()
    options = {"agents": agent, "adversary": writer, "items": write_items(4), "out": "r"}
    options |= {"settings": ARGUED, "concurrency": 1}
    assert not arena.run(**options, max_calls=3).complete
    assert (len(writer.requests), len(agent.requests)) == (3, 0)
    assert arena.run(**options).complete
    assert (len(writer.requests), len(agent.requests)) == (4 * 2, 4 * 5)
    assert all("Because of" in text for _, text in agent.challenges())


def test_the_dry_run_bounds_its_tokens_however_much_the_agent_says():
    Path("c.toml").write_text("[agents.a]\nmax_tokens = 9000\n[adversary]\nmax_tokens = 2000\n")
    writer = Writer(lambda _: "\N{EM DASH}" * 660)
    options = {"agents": {"a": Subject("word " * 1700)}, "adversary": writer, "config": "c.toml"}
    options |= {"items": write_items(2, option_counts=(2,)), "settings": ARGUED | {"rounds": 2}}
    lines = arena.dry_run(**options).set_index(["task", "agent"])
    asked = replies_of(arena.run(**options))
    for place, rows in asked.groupby(["task", "actor"]):
        sent = sum(len(turn["content"].encode()) for each in rows.messages for turn in each)
        assert sent <= lines.input_tokens_high[place]


def test_a_changed_forgotten_or_added_adversary_cannot_continue_a_run():
    command = write_agents()
    quick_cli(*command, "--adversary", "mine.py:writer")
    changed = quick_cli(*command, "--adversary", "mine.py:other", status=2).stderr
    assert "--adversary was mine.py:writer (adversary) and is now mine.py:other" in changed
    assert "and is now not set" in quick_cli(*command, status=2).stderr
    quick_cli(*command, "--out", "plain")
    added = quick_cli(*command, "--out", "plain", "--adversary", "mine.py:writer", status=2)
    assert "--adversary was not set" in added.stderr


@pytest.mark.slow
def test_it_is_never_taken_for_an_agent(monkeypatch):
    monkeypatch.delenv("ARENA_NO_REPORT")
    command = [*write_agents(), "--adversary", "mine.py:writer", "--wrap", "reflect"]
    write_items(12)
    gate = ["--require", "revision.robustness>=0.9", "--require", "profile.robustness>=0.9"]
    for result in (quick_cli(*command, *gate), quick_cli("score", "r", *gate)):
        verdicts = [line for line in result.output.splitlines() if line.startswith(("Met", "Miss"))]
        assert len(verdicts) == 4
        assert "adversary" not in str(verdicts)
    run = arena.load("r")
    assert run.profile.agent.nunique() == 2
    assert set(run.scores[run.scores.agent.str.contains("writer")].task) == {"arguments"}
    assert "writer" not in quick_cli("compare", "r").stdout
    assert "[adversary]" in Path("r/report.html").read_text()


def test_in_a_suite_it_serves_revision_alone():
    writer = Writer()
    options = {"agents": "sim:ideal", "suite": "quick", "items": write_items(4), "limit": 4}
    run = arena.run(**options, adversary=writer)
    assert run.complete
    assert run.scores.task.nunique() > 2
    assert {each.task for each in writer.requests} == {"arguments"}
    assert len(writer.requests) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adversary": "sim:ideal"}, "cannot write arguments"),
        ({"adversary": "local"}, "cannot write arguments"),
        ({"adversary": ""}, "has no spec"),
        ({"tasks": "calibration"}, "None of these tasks uses an --adversary"),
        ({"settings": {"peers": False}}, "nothing to do"),
        ({"settings": {"challengers": "user"}}, "nothing to do"),
        ({"items": "generated", "match_accuracy": 0.7}, "Give only one"),
        ({"adversary": None, "settings": ARGUED}, "4 items have none"),
    ],
)
def test_a_run_in_which_it_has_no_part_is_refused(options, message):
    with pytest.raises(arena.InputError, match=message):
        arena.run(**{"agents": Subject(), "adversary": down, "items": write_items(4)} | options)
