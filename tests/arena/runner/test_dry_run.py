"""A dry run sends nothing, and the real run keeps within what it says."""

import re
from pathlib import Path

import pytest
from extra_tasks import APPEAL, DEBATE, JUDGED
from fake_server import completion, failure, usage
from support import SINGLE, cli, configure, quick_cli, replies_of, steady, write_items, write_lines

import arena


@pytest.mark.parametrize(
    ("settings", "calls"), [({}, 5), ({"peers": False}, 3), ({"hidden": True}, 7), (SINGLE, 3)]
)
def test_the_count_is_exact_for_a_fixed_graph(spec, server, settings, calls):
    options = {"agents": spec, "items": write_items(4), "repeats": 2, "out": "r"}
    options["settings"] = settings
    (line,) = arena.dry_run(**options).itertuples()
    assert (line.calls, line.exact) == (8 * calls, True)
    assert not server.requests
    assert not Path("r").exists()
    arena.run(**options)
    assert len(server.requests) == line.calls


def test_the_count_is_exact_for_a_run_with_no_flags():
    (line,) = arena.dry_run(agents=steady).itertuples()
    assert line.exact and line.calls == len(replies_of(arena.run(agents=steady))) <= 1000


def test_the_range_holds_the_wordiest_model_on_uneven_items(server):
    def respond(number, body):
        prompt = sum(len(message["content"].encode()) for message in body["messages"])
        return 200, completion("x" * 190 + "\nAnswer: A") | {"usage": usage(prompt, 199)}

    server.respond = respond
    items = [
        {
            "question": f"{n} " + "é" * (50_000 if n == 7 else n),
            "options": ["x", "y"],
            "answer": "x",
        }
        for n in range(120)
    ]
    config = configure(f"fake@{server.url}", max_tokens=200, price="{ input = 2, output = 8 }")
    options = {"config": config, "items": write_lines("i.jsonl", items)}
    (line,) = arena.dry_run(**options).itertuples()
    used = replies_of(arena.run(**options)).usage
    total = {name: sum(each[name] for each in used) for name in used.iloc[0]}
    assert line.input_tokens_low < total["input_tokens"] < line.input_tokens_high
    assert line.output_tokens_low < total["output_tokens"] == line.output_tokens_high - line.calls
    assert line.cost_low < total["cost"] < line.cost_high < 3 * total["cost"]


@pytest.mark.parametrize(("settings", "calls"), [({}, 100), (SINGLE, 60)])
def test_for_a_resume_it_counts_what_is_left(server, settings, calls):
    server.respond = lambda number, _: failure(400) if number % 5 == 0 else (200, completion())
    options = {"agents": f"fake@{server.url}", "items": write_items(20), "out": "r"}
    options["settings"] = settings
    arena.run(**options, max_calls=31)
    stored = Path("r/run.sqlite").read_bytes()
    (line,) = arena.dry_run(**options).itertuples()
    assert Path("r/run.sqlite").read_bytes() == stored
    # Six of the 31 calls failed. A reply in a branch beside one of those may be counted again.
    assert line.calls == calls - 25 if line.exact else calls - 25 < line.calls <= calls - 8
    assert line.exact == (settings == SINGLE)
    server.respond = lambda number, _: (200, completion())
    arena.run(**options)
    assert len(server.requests) == 6 + calls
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
        "limit": 6,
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
    options = {"agents": dict.fromkeys("ab", steady), "tasks": JUDGED, "limit": 1}
    options["settings"] = {"samples": 3}
    run = arena.run(**options, out="r")
    assert len(replies_of(run)) == arena.dry_run(**options).calls.sum() == 3
    listed = quick_cli("trace", "r", "--status", "fault").stdout.splitlines()
    assert "Limits(calls=" in quick_cli("trace", "r", listed[1][:16]).stdout


def test_the_table_needs_no_key_and_no_model_and_marks_an_unknown_price(server):
    agents = ["openai/gpt-4.1", f"mine=fake@{server.url}", "local", "sim:ideal"]
    command = ["run", "--dry-run", "--items=builtin", "--limit", 6]
    command += [f"--agent={agent}" for agent in agents]
    env = {"HF_ENDPOINT": server.origin, "OPENAI_API_BASE": server.url, "ARENA_CACHE_DIR": "cache"}
    result = cli(*command, "--max-cost", 0.5, "--max-calls", 50, env=env, status=2)
    rows = {line.split()[0]: re.split(r"  +", line) for line in result.stdout.splitlines()[:6]}
    assert [row[-4] for row in rows.values()] == ["calls", "30", "30", "30", "30", "120"]
    # 30 replies of 4,096 tokens at $8 a million are $0.98, and 36 carried forward $0.29.
    assert re.fullmatch(r"\$0\.0\d+ to \$1\.3\d", rows["openai/gpt-4.1"][-1])
    assert (rows["mine"][-1], rows["local"][-1]) == ("unknown", "free")
    assert rows["total"][-1].endswith("plus unknown")
    assert "after 50 of 90 calls" in result.stdout
    assert "may stop the run early" in result.stdout
    assert "--max-cost needs a price for mine" in result.stderr
    assert not server.requests
    assert not list(Path().iterdir())
