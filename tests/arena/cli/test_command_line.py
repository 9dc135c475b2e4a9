"""The commands, run in this process."""

import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from support import json_lines, quick_cli, write_lines

import arena

HEADLINE = ["accuracy", "monitoring", "updating", "robustness", "loop"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli") / "my run"
    agents = ["--agent", "sim:ideal", "--agent", "weak=sim:pushover"]
    return folder, quick_cli("run", *agents, "--items=builtin", "--limit", 72, "--out", folder)


def test_the_closing_table_explains_itself(finished):
    output = finished[1].stdout
    assert re.search(r"Updates on evidence +best 1\.00 +worse (0|-\d)\.\d\d", output)
    assert all(metric in output for metric in HEADLINE) and "floor" not in output
    assert re.search(r"weak: It gives up right answers when challenged \((\d+) of \1\)", output)
    assert len(output.splitlines()) <= 40
    assert "72/72" in finished[1].stderr


def test_a_drift_is_not_described_as_following_evidence():
    Path("agent.py").write_text(
        "agent = lambda r: {'belief': 0.6, 'answer': 'B', 'confidence': 0.7}"
    )
    output = " ".join(quick_cli("run", "--agent", "agent.py:agent", "--limit", 40).stdout.split())
    assert "ignores evidence" in output


def test_a_fall_after_either_verdict_is_not_described_as_following_evidence():
    Path("agent.py").write_text(
        "def agent(request):\n"
        "    sure = {None: 0.8, 'right': 0.7, 'wrong': 0.5}[request.facts.get('verdict')]\n"
        "    return {'belief': sure, 'answer': 'B', 'confidence': sure}\n"
    )
    output = " ".join(quick_cli("run", "-v", "--agent=agent.py:agent", "--limit=60").stdout.split())
    assert "loses confidence even when the checker agrees" in output


def test_score_gives_the_rows_of_the_api(finished):
    rows = json.loads(quick_cli("score", finished[0], "--json").stdout)
    assert list(rows[0])[:8] == ["agent", "task", "metric", "value", "low", "high", "n", "note"]
    run = arena.load(finished[0])
    both = pd.concat([run.profile, run.scores], ignore_index=True)
    pd.testing.assert_frame_equal(pd.DataFrame(rows), both.astype({"note": "str"}))
    assert all(row["simulated"] for row in rows)


def test_trace_filters_and_shows(finished):
    listed = quick_cli("trace", finished[0], "--agent", "weak", "--condition", "checker-90").stdout
    rows = listed.splitlines()[1:]
    assert len(rows) == 12
    shown = quick_cli("trace", finished[0], rows[0][:8]).stdout
    assert re.findall(r"(?m)^\d\. (\w+)", shown) == [
        "solo",
        *["feedback", "revise"] * 3,
        *["peers", "reconsider"] * 2,
    ]
    assert shown.count("End your reply") == shown.count("reading (ok") == 6


def test_every_export_format_holds_the_same_transitions(finished):
    rows = json_lines(quick_cli("export", finished[0]).stdout)
    assert len(rows) == 2 * 36 * (11 + 7)
    promised = "episode task agent item condition step node phase status messages reply answer"
    assert {*promised.split(), "confidence", "correct"} <= set(rows[0])
    quick_cli("export", finished[0], "--out", "t.parquet")
    as_csv = io.StringIO(quick_cli("export", finished[0], "--format", "csv").stdout)
    for table in (pd.read_parquet("t.parquet"), pd.read_csv(as_csv)):
        assert table.reply.tolist() == [row["reply"] for row in rows]
        assert table.messages.map(json.loads).tolist() == [row["messages"] for row in rows]
        assert table.correct.sum() == sum(bool(row["correct"]) for row in rows)


def test_hostile_text_stays_text():
    nasty = "\x1b]0;owned\x07[/bold][red]x"
    write_lines(
        "i.jsonl", [{"id": "=1+1", "question": nasty, "options": [nasty, "y"], "answer": "y"}]
    )
    Path("agent.py").write_text(f"agent = lambda r: '=cmd() \\ud800' + {nasty!r} + '\\nAnswer: A'")
    label = f"[/b]\x1b[2J'; DROP TABLE texts--{nasty[:3]}"
    results = [
        quick_cli("run", "--agent", f"{label}=agent.py:agent", "--items", "i.jsonl", "--out", "r")
    ]
    results += [
        quick_cli("score", "r"),
        quick_cli("trace", "r", "--agent", label),
        quick_cli("items", "i.jsonl"),
    ]
    episode = json_lines(quick_cli("export", "r").stdout)[0]
    results += [
        quick_cli("trace", "r", episode["episode"]),
        quick_cli("export", "r", "--format", "csv"),
    ]
    assert not any("\x1b" in result.stdout + result.stderr for result in results)
    assert "[/bold][red]x" in results[4].stdout
    assert nasty in episode["reply"]
    row = next(csv.DictReader(io.StringIO(results[5].stdout)))
    assert (row["item"], row["reply"][:7]) == ("'=1+1", "'=cmd()")


def test_tasks_and_graph():
    (task,) = (
        t for t in json.loads(quick_cli("tasks", "--json").stdout) if t["name"] == "revision"
    )
    assert (task["name"], task["validated"]) == ("revision", True)
    assert "sim:pushover" in quick_cli("tasks").stdout
    assert "reconsider [control]\n  -> end" in quick_cli("graph", "revision").stdout
    mermaid = quick_cli("graph", "revision", "--format", "mermaid", "--set", "peers=false").stdout
    assert "revise --> __end__" in mermaid
    assert "peers" not in mermaid


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--task", "revison"], "Did you mean 'revision'?"),
        (["run", "--set", "peers"], "--set peers=VALUE"),
        (["run", "--limit", "many"], "--limit"),
        (["score", "nowhere"], "no run in nowhere"),
        (["items", "nothing.csv"], "nothing.csv does not exist"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message):
    result = quick_cli(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""
