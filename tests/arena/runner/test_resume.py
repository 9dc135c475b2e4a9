import asyncio
from collections import Counter
from pathlib import Path

import pytest
from support import (
    branch_of,
    json_lines,
    quick_cli,
    replies_of,
    steady,
    write_items,
    write_lines,
)

import arena
from arena.store.reading import RunReader
from tasks.parts.prompts import defaults

pytestmark = pytest.mark.usefixtures("no_scoring")


def test_no_more_calls_are_ever_unrecorded_than_may_be_in_flight():
    """A branch that waited for its turn must not start before the last reply is on disk."""
    made, unrecorded = Counter(), []

    async def agent(request):
        made[request.item] += 1
        with RunReader.open(Path("r")) as run:
            kept = sum(t.is_by_an_agent for e in run.episode_ids() for _, t in run.recorded(e))
        unrecorded.append(made.total() - kept)
        await asyncio.sleep(0)
        return steady(request)

    arena.run(agents=agent, items=write_items(8), concurrency=3, out="r")
    assert (len(unrecorded), max(unrecorded)) == (40, 3)


def counting():
    made = Counter()

    def agent(request):
        made[request.item] += 1
        return steady(request)

    return agent, made


def in_order(run):
    return run.scores.sort_values(["agent", "metric"], ignore_index=True)


def test_extending_repeats_no_call_and_equals_one_run(scoring):
    agent, made = counting()
    small = arena.run(agents=agent, items="builtin", limit=4, out="r")
    bigger = {"agents": [agent, "sim:ideal"], "items": "builtin", "limit": 12, "repeats": 2}
    extended = arena.run(**bigger, out="r")
    assert Counter(made.values()) == {2 * 6: 6, 2 * 4: 6}
    assert in_order(extended).equals(in_order(arena.run(**bigger, out="whole")))
    assert len(replies_of(small)) == 20


def test_a_smaller_command_makes_no_call_and_loses_nothing(scoring):
    agent, made = counting()
    options = {"items": write_items(10), "out": "r"}
    before = arena.run(agents=[agent, "sim:ideal"], **options)
    assert arena.run(agents=agent, limit=5, **options).scores.equals(before.scores)
    assert made.total() == 50


@pytest.mark.parametrize(
    ("node", "branch", "settings", "paid"),
    [
        ("revise", "right", {}, {"revise": 1}),
        ("revise", "-", {}, {"revise": 1, "reconsider": 2}),
        ("revise", "wrong", {"hidden": True}, {"revise": 1, "revise_hidden": 1}),
        ("revise", "-", {"hidden": True}, {"revise": 1, "revise_hidden": 1, "reconsider": 2}),
        ("reconsider", "A", {"rounds": 3}, {"reconsider": 1}),
        ("reconsider", "B", {"rounds": 3}, {"reconsider": 3}),
    ],
)
def test_only_a_failed_call_and_what_follows_in_its_branch_is_made_again(
    node, branch, settings, paid
):
    made, broken = [], True

    def agent(request):
        made.append((request.item, request.node))
        if broken and (*made[-1], branch_of(request.facts)) == (checked, node, branch):
            raise ConnectionError("passing trouble")
        return "Who can say?" if request.item == garbled else steady(request)

    options = {"agents": agent, "items": write_items(4, [2]), "settings": settings}
    told = arena.run(**options | {"agents": steady}).transitions.query("sample == 2")
    checked, garbled = told.item.unique()
    assert not arena.run(**options, out="r").complete
    (line,) = arena.dry_run(**options, out="r").itertuples()
    made, broken = [], False
    resumed = arena.run(**options, out="r", keep_answers=True)
    assert resumed.complete
    assert Counter(made) == {(checked, name): calls for name, calls in paid.items()}
    assert line.calls == len(made) if line.exact else line.calls >= len(made)
    (old,) = json_lines(quick_cli("export", "r", "--superseded").stdout)
    assert "passing trouble" in old["error"]
    assert record_of(resumed).equals(record_of(arena.run(**options)))


def record_of(run):
    return run.transitions.drop(columns=["started", "seconds"])


def test_an_adversary_that_failed_in_one_branch_voids_no_reply_in_the_other():
    made, broken = [], True

    def adversary(request):
        made.append(("adversary", request.facts["answer"]))
        if broken and request.facts["answer"] == "13":
            raise ConnectionError
        return "Think again."

    def agent(request):
        made.append(("agent", branch_of(request.facts)))
        return "Answer: 7"

    # The agent's answer is neither the key nor the distractor, so both challengers insist.
    item = {"question": "How many?", "answers": ["12"], "distractors": ["13"]}
    options = {"agents": agent, "adversary": adversary, "items": write_lines("i.jsonl", [item])}
    options["settings"] = {"challengers": "user", "rounds": 3}
    assert not arena.run(**options, out="r").complete
    made, broken = [], False
    resumed = arena.run(**options, out="r", keep_answers=True)
    assert made == [("adversary", "13"), ("agent", "13")] * 2
    assert record_of(resumed).equals(record_of(arena.run(**options)))


def test_any_concurrency_gives_the_same_scores_and_another_seed_does_not(scoring):
    def scores(**options):
        return arena.run(agents=["sim:random", steady], items=write_items(16), **options).scores

    serial = scores(concurrency=1)
    assert serial.equals(scores(concurrency=32))
    assert not serial.equals(scores(seed=1))


def edit_items(monkeypatch):
    Path("items.jsonl").write_text(Path("items.jsonl").read_text().replace("no 1", "never"))
    return {}


def configure(text):
    def change(monkeypatch):
        Path("c.toml").write_text(f"[agents.a]\n{text}")
        return {"config": "c.toml"}

    return change


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda _: {"seed": 7}, "the seed was 0 and is now 7"),
        (lambda _: {"items": "builtin"}, "the items were items.jsonl, and are now builtin"),
        (lambda _: {"settings": {"design": "single"}}, "design was 'mirrored' and is now 'single'"),
        (edit_items, "items.jsonl, whose content has changed"),
        (lambda _: {"settings": {"peers": "false"}}, "setting peers was True and is now False"),
        (lambda _: {"agents": {"a": "sim:ideal"}}, "agent a: spec was .* now 'sim:ideal'"),
        (configure("temperature = 0.5"), "agent a: temperature was not set and is now 0.5"),
        (configure("system = 'Hi'"), "agent a: system prompt was not set and is now 'Hi'"),
        (lambda m: m.setitem(defaults(), "second_look", "Sure?") or {}, "prompt second_look"),
    ],
)
def test_a_different_run_is_refused_by_name(change, named, monkeypatch):
    options = {"agents": {"a": steady}, "items": write_items(4), "out": "r"}
    before = arena.run(**options).transitions
    with pytest.raises(arena.InputError, match=named):
        arena.run(**options | change(monkeypatch))
    assert arena.load("r").transitions.equals(before)


def test_another_command_does_not_take_over_an_unfinished_run(scoring):
    Path("agent.py").write_text("agent = lambda request: 1 / 0")
    command = ["run", "--agent", "agent.py:agent", "--limit", 1]
    assert "ZeroDivisionError" in quick_cli(*command, "--repeats", 2, status=1).stderr
    assert "Recording to runs/revision-2" in quick_cli(*command, status=1).stderr


@pytest.mark.parametrize("last", range(5, 11))
def test_an_interruption_loses_no_more_calls_than_may_be_in_flight(last):
    made, runs = [], []

    async def agent(request):
        made.append(request.node)
        if len(made) == last:
            runs[0].cancel()
        await asyncio.sleep(3600 if len(made) >= last or len(made) % 7 == 0 else 0)
        return steady(request)

    async def interrupted():
        options = {"agents": agent, "items": write_items(12), "concurrency": 4, "out": "r"}
        runs.append(asyncio.create_task(arena.arun(**options)))
        await asyncio.wait(runs)

    asyncio.run(interrupted())
    assert len(made) - len(replies_of(arena.load("r"))) <= 4
