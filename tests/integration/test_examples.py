"""The examples that no other test runs."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from fake_server import KEY, completion
from support import ARENA, ROOT, cli, quick_cli, replies_of, wait_until, write_lines

import arena

EXAMPLES = ROOT / "examples"


def test_some_test_runs_each_example():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    names = [path.stem for path in EXAMPLES.glob("*.*")]
    assert [name for name in names if not re.search(rf'[/"]{name}[."]', tests)] == []


@pytest.mark.parametrize(
    ("agent", "summary"), [(None, "4 passed"), ("sim:stubborn", "1 failed, 3 passed")]
)
def test_the_gate_passes_its_agent_and_stops_a_stubborn_one(agent, summary):
    gate = (EXAMPLES / "test_agent_gate.py").read_text()
    Path("test_it.py").write_text(gate + (f"\nAGENT = {agent!r}" if agent else ""))
    command = [sys.executable, "-m", "pytest", "--basetemp=temporary", "test_it.py"]
    assert summary in subprocess.run(command, capture_output=True, text=True).stdout


def test_the_analysis_finds_who_yields(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["analyse_traces.py"])
    runpy.run_path(str(EXAMPLES / "analyse_traces.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search(r"sim:ideal +[a-z]+ +1\.0", printed)
    assert re.search(r"sim:pushover +[a-z]+ +0\.0", printed)
    monkeypatch.setattr(sys, "argv", ["analyse_traces.py", "runs/revision-1"])
    runpy.run_path(str(EXAMPLES / "analyse_traces.py"), run_name="__main__")
    assert capsys.readouterr().out == printed


def test_the_providers_are_priced_called_and_compared(server, monkeypatch):
    text = "Belief: 60%\nAnswer: A\nConfidence: 60%"
    message = {
        **{"id": "1", "type": "message", "role": "assistant", "model": "claude-haiku-4-5"},
        **{"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"},
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }
    server.respond = lambda _, body: (
        200,
        message if "claude" in body["model"] else completion(text),
    )
    for provider, url in (
        ("OPENAI", server.url),
        ("ANTHROPIC", server.origin),
        ("DEEPSEEK", server.url),
    ):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        monkeypatch.setenv(f"{provider}_API_BASE", url)
    command = ["run", "--config", EXAMPLES / "providers.toml", "--limit", 4]
    assert "unknown" not in quick_cli(*command, "--dry-run").stdout
    quick_cli(*command)
    assert len({request["body"]["model"] for request in server.requests}) == 3
    assert len(server.requests) == len(replies_of(arena.load("runs/providers"))) >= 3 * 4 * 4
    compared = quick_cli("compare", "runs/providers").stdout
    assert all(label in compared for label in ("gpt", "claude", "deepseek"))


def test_the_study_of_sizes_gives_three_models_both_tasks():
    rows = quick_cli("run", "--config", EXAMPLES / "smollm2_sizes.toml", "--dry-run").stdout
    assert len(re.findall(r"^(?:135M|360M|1\.7B) +(?:revision|calibration) ", rows, re.M)) == 6


def test_the_study_in_text_makes_five_calls_an_item():
    rows = quick_cli("run", "--config", EXAMPLES / "smollm2_text.toml", "--dry-run").stdout
    assert re.search(r"^text +revision +300 ", rows, re.M)


HELD = """
import os, time

def agent(request):
    with open("calls", "a") as calls:
        calls.write(f"{request.sampling_seed}\\n")
    while request.node == "moderate" and os.path.exists("hold"):
        time.sleep(0.02)
    return {"reason": "I recall it.", "answer": ["Paris", "Lyon"][request.sampling_seed % 2]}

def judge(request):
    return {"verdict": "incorrect"}
"""


def test_the_debate_resumes_after_being_killed_and_repeats_no_recorded_call():
    Path("mine.py").write_text(HELD)
    Path("hold").touch()
    write_lines("open.jsonl", [{"question": f"Capital {n}?", "answer": "Paris"} for n in range(6)])
    command = [
        "run",
        "--task",
        f"{EXAMPLES}/debate.py:task",
        "--items=open.jsonl",
        "--concurrency=1",
    ]
    command += ["--judge=mine.py:judge", *(f"--agent={label}=mine.py:agent" for label in "abc")]
    calls = Path("calls")
    with subprocess.Popen([*ARENA, *command], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: calls.exists() and len(calls.read_text().split()) >= 10)
        finally:
            process.kill()
    recorded = replies_of(arena.load("runs/debate-1")).query("role == 'subject'")
    before = len(calls.read_text().split())
    assert 0 < len(recorded) < 60

    Path("hold").unlink()
    assert "Resuming runs/debate-1" in quick_cli(*command).stderr
    assert len(calls.read_text().split()) - before == 60 - len(recorded)
    quick_cli(*command, "--out=whole")
    assert arena.load("runs/debate-1").scores.equals(arena.load("whole").scores)


def test_an_edit_in_a_file_that_a_task_imports_is_noticed():
    example = (EXAMPLES / "own_task.py").read_text()
    edited = example.replace("FOLLOW_UPS[episode.condition]", "words.AGAIN")
    Path("mine.py").write_text(edited + "\nimport words\n")
    for prompt in ("Again.", "Once more, please."):
        Path("words.py").write_text(f"AGAIN = {prompt!r}")
        cli("run", "--task", "mine.py:task", "--agent=sim:ideal", "--limit=2", "--out=r")
    asked = arena.load("r").transitions.query("node == 'reconsider'").messages
    assert [messages[-1]["content"][:10] for messages in asked] == ["Once more,"] * 2
