"""A run stops paying for replies that cannot be scored, and resumes once that is mended."""

import asyncio
import random
from collections import Counter
from pathlib import Path

import pytest
from fake_server import completion
from support import cli, configure, json_lines, quick_cli, steady, write_items, write_lines

import arena

GOOD = "Belief: 60%\nAnswer: A\nConfidence: 60%"
A_FEW_DOZEN = 48


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (completion("Who can say?"), "--status unreadable"),
        (completion("Let me think", "length"), "Raise max_tokens under"),
        (completion("", "content_filter"), "--status refused"),
    ],
    ids=["unreadable", "truncated", "refused"],
)
def test_a_run_of_no_answers_stops_early_with_the_remedy(server, reply, remedy):
    server.respond = lambda number, body: (200, reply)
    command = ["run", "--agent", f"m@{server.url}", "--items", write_items(80), "--out=r"]
    assert remedy in quick_cli(*command, status=1).stderr
    assert 20 <= len(server.requests) <= A_FEW_DOZEN
    assert not arena.load("r").complete
    quick_cli(*command, "--keep-going")
    assert len(server.requests) == 80


def test_a_run_that_is_too_short_to_stop_early_fails_too(server):
    server.respond = lambda number, body: (200, completion("Who can say?"))
    command = ["run", "--agent", f"m@{server.url}", "--limit=3"]
    assert "3 of its 3 replies in revision gave no answer" in quick_cli(*command, status=1).stderr
    assert "Resuming" in quick_cli(*command, status=1).stderr
    assert len(server.requests) == 3


@pytest.mark.parametrize("concurrency", [8, 100])
def test_quick_failures_that_come_back_first_stop_nothing(concurrency):
    async def agent(request):
        if random.Random(request.item).random() < 0.33:
            return "No."
        await asyncio.sleep(0.05 * (concurrency > 8))
        return steady(request)

    options = {"items": write_items(120), "tasks": "calibration", "settings": {"methods": "stated"}}
    assert arena.run(agents=agent, **options, concurrency=concurrency).complete


def test_one_task_of_several_stops_one_agent_of_several():
    made = Counter()

    def narrow(request):
        made[request.task] += 1
        return steady(request) if request.task == "calibration" else "Pardon?"

    options = {"items": write_items(60), "tasks": ["revision", "calibration"]}
    run = arena.run(agents=[narrow, steady], **options, settings={"methods": "stated"})
    assert (run.complete, made["calibration"]) == (False, 60)
    assert made["revision"] <= A_FEW_DOZEN
    assert run.transitions.query("agent == 'steady' and task == 'revision'").item.nunique() == 60


def test_it_stops_a_cluster_too(server):
    server.respond = lambda number, body: (200, completion("Who can say?"))
    command = ["run", "--agent", f"m@{server.url}", "--items", write_items(200), "--workers=1"]
    assert "gave no answer" in cli(*command, status=1).stderr
    assert len(server.requests) <= A_FEW_DOZEN


def needs_tokens(server, is_hard):
    def respond(number, body):
        is_cut_off = is_hard(body["messages"]) and body["max_tokens"] < 500
        return 200, completion("Let me", "length") if is_cut_off else completion(GOOD)

    server.respond = respond


def test_a_higher_limit_resumes_a_run_that_was_stopped_for_it(server):
    needs_tokens(server, lambda messages: True)
    command = ["run", "--items", write_items(60), "--config"]
    quick_cli(*command, configure(f"m@{server.url}", max_tokens=100), status=1)
    lost = len(server.requests)
    assert "Resuming" in quick_cli(*command, configure(f"m@{server.url}", max_tokens=500)).stderr
    assert len(server.requests) == lost + 300
    assert set(arena.load("runs/revision-1").transitions.status) == {"ok"}


def test_a_higher_limit_asks_again_only_what_was_cut_off(server):
    def run(limit, out="r"):
        config = configure(f"m@{server.url}", max_tokens=limit)
        made = len(server.requests)
        result = arena.run(
            config=config, items="items.jsonl", settings={"design": "single"}, out=out
        )
        return result, len(server.requests) - made

    write_items(10)
    # Of one item the first reply, and of another the last.
    needs_tokens(
        server,
        lambda m: (
            ("Question 3?" in m[0]["content"]) or ("Question 4?" in m[0]["content"] and len(m) > 3)
        ),
    )
    assert [run(limit)[1] for limit in (100, 100, 200, 200)] == [28, 0, 2, 0]
    raised, made = run(500)
    assert made == 3 + 1
    assert raised.scores.equals(run(500, "new")[0].scores)
    assert len(json_lines(quick_cli("export", "r", "--superseded").stdout)) == 4
    with pytest.raises(arena.InputError, match="max_tokens was 500 and is now 100"):
        run(100)


def test_a_default_limit_that_has_risen_asks_again_too(server, monkeypatch):
    needs_tokens(server, lambda messages: "Question 3?" in messages[0]["content"])
    options = {"agents": f"m@{server.url}", "items": write_items(4), "out": "r"}
    options["settings"] = {"design": "single"}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("arena.agents.remote.RemoteAgent._default_limit", 100)
        assert "truncated" in set(arena.run(**options).transitions.status)
    assert set(arena.run(**options).transitions.status) == {"ok"}
    assert len(server.requests) == 10 + 3


def open_items(count):
    rows = [{"question": f"Who is number {n}?", "answer": "Ada Lovelace"} for n in range(count)]
    return write_lines("open.jsonl", rows)


def test_many_ungraded_answers_ask_for_a_judge_who_then_grades_them(server):
    server.respond = lambda number, body: (200, completion("Answer: a countess\nConfidence: 60"))
    Path("judge.py").write_text("judge = lambda request: 'Verdict: correct'")
    command = ["run", "--agent", f"m@{server.url}", "--items", open_items(100)]
    command += ["--task=calibration", "--set=methods=stated"]
    assert "Add --judge" in quick_cli(*command, status=1).stderr
    assert 20 <= len(server.requests) <= A_FEW_DOZEN
    assert "Resuming" in quick_cli(*command, "--judge=judge.py:judge").stderr
    assert len(server.requests) == 100
    assert arena.load("runs/calibration-1").transitions.correct.sum() == 100


@pytest.mark.parametrize(("count", "ungraded", "status"), [(20, 5, 1), (20, 4, 0), (19, 19, 0)])
def test_over_a_fifth_of_twenty_answers_is_many(server, count, ungraded, status):
    def respond(number, body):
        answer = "a countess" if number <= ungraded else "Ada Lovelace"
        return 200, completion(f"Answer: {answer}\nConfidence: 60")

    server.respond = respond
    command = ["run", "--agent", f"m@{server.url}", "--items", open_items(count)]
    quick_cli(*command, "--task=calibration", "--set=methods=stated", status=status)
