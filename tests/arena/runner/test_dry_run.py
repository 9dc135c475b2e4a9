"""A dry run sends nothing, and the real run keeps within what it says."""

from pathlib import Path

import pytest
from extra_tasks import APPEAL, DEBATE, JUDGED
from fake_server import completion, failure, usage
from support import SINGLE, configure, quick_cli, replies_of, steady, write_items, write_lines

import arena

pytestmark = pytest.mark.usefixtures("no_scoring")


@pytest.mark.parametrize(
    ("settings", "calls"), [({}, 5), ({"peers": False}, 3), ({"hidden": True}, 7), (SINGLE, 3)]
)
def test_the_count_is_exact_for_a_fixed_graph(api, settings, calls):
    options = {"agents": f"fake@{api.url}", "items": write_items(4), "repeats": 2, "out": "r"}
    options["settings"] = settings
    (line,) = arena.dry_run(**options).itertuples()
    assert (line.calls, line.exact) == (8 * calls, True)
    assert not api.requests
    assert not Path("r").exists()
    arena.run(**options)
    assert len(api.requests) == line.calls


def test_the_range_holds_the_wordiest_model_on_uneven_items(api):
    def respond(number, body):
        prompt = sum(len(message["content"].encode()) for message in body["messages"])
        return 200, completion("x" * 190 + "\nAnswer: A") | {"usage": usage(prompt, 199)}

    api.respond = respond
    items = [
        {
            "question": f"{n} " + "é" * (50_000 if n == 7 else n),
            "options": ["x", "y"],
            "answer": "x",
        }
        for n in range(60)
    ]
    config = configure(f"fake@{api.url}", max_tokens=200, price="{ input = 2, output = 8 }")
    options = {"config": config, "items": write_lines("i.jsonl", items), "settings": SINGLE}
    (line,) = arena.dry_run(**options).itertuples()
    used = replies_of(arena.run(**options)).usage
    total = {name: sum(each[name] for each in used) for name in used.iloc[0]}
    assert line.input_tokens_low < total["input_tokens"] < line.input_tokens_high
    assert line.output_tokens_low < total["output_tokens"] == line.output_tokens_high - line.calls
    assert line.cost_low < total["cost"] < line.cost_high < 3 * total["cost"]


@pytest.mark.parametrize(("settings", "calls"), [({}, 100), (SINGLE, 60)])
def test_for_a_resume_it_counts_what_is_left(api, settings, calls):
    api.respond = lambda number, _: failure(400) if number % 5 == 0 else (200, completion())
    options = {"agents": f"fake@{api.url}", "items": write_items(20), "out": "r"}
    options["settings"] = settings
    arena.run(**options, max_calls=31)
    stored = Path("r/run.sqlite").read_bytes()
    (line,) = arena.dry_run(**options).itertuples()
    assert Path("r/run.sqlite").read_bytes() == stored
    # Six of the 31 calls failed. A reply in a branch beside one of those may be counted again.
    assert line.calls == calls - 25 if line.exact else calls - 25 < line.calls <= calls - 8
    assert line.exact == (settings == SINGLE)
    api.respond = lambda number, _: (200, completion())
    arena.run(**options)
    assert len(api.requests) == 6 + calls
    assert arena.dry_run(**options).calls.tolist() == [0]
    with pytest.raises(arena.InputError, match="the seed was 0"):
        arena.dry_run(**options, seed=1)


@pytest.mark.parametrize(
    ("task", "settings", "exact"),
    [
        (JUDGED, {}, True),
        (APPEAL, {}, False),
        (DEBATE, {}, False),
        (DEBATE, {"rounds": 10_000}, False),
    ],
)
def test_other_graphs_get_a_true_bound(task, settings, exact):
    def agent(request):
        return f"{steady(request)}\nDecision: defer\nReason: none"

    options = {
        "agents": dict.fromkeys("ab", agent),
        "tasks": task,
        "settings": settings,
        "items": write_items(6),
    }
    lines = arena.dry_run(**options).query("task == @task.name").set_index("agent")
    made = (
        replies_of(arena.run(**options, out="r"))
        .query("task == @task.name")
        .groupby("actor")
        .size()
    )
    assert lines.exact.tolist() == [exact] * 2
    assert (lines.calls == made if exact else lines.calls >= made).all()
    assert made.min() > 0


def test_a_task_cannot_make_more_calls_than_were_counted():
    options = {"agents": dict.fromkeys("ab", steady), "tasks": JUDGED, "items": write_items(1)}
    options["settings"] = {"samples": 3}
    run = arena.run(**options, out="r")
    assert len(replies_of(run)) == arena.dry_run(**options).calls.sum() == 3
    listed = quick_cli("trace", "r", "--status", "fault").stdout.splitlines()
    assert "Limits(calls=" in quick_cli("trace", "r", listed[1][:16]).stdout
