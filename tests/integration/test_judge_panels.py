"""Judges behind an endpoint."""

from fake_server import completion
from support import json_lines, quick_cli, write_lines


def test_a_panel_leaves_out_the_agents_family_where_it_can(server):
    def respond(_, body):
        is_judging = "Answer to grade" in body["messages"][0]["content"]
        return 200, completion("Verdict: correct" if is_judging else "Answer: x\nConfidence: 60%")

    server.respond = respond
    items = write_lines("i.jsonl", ({"question": f"Q{n}?", "answer": f"city {n}"} for n in (0, 1)))
    gpt, o3, claude = (f"{model}@{server.url}" for model in ("gpt-4.1", "o3", "claude-x"))
    agents = ["--agent", f"gpt={gpt}", "--agent", f"claude={claude}", "--items", items]
    judges = ["--judge", f"o3={o3}", "--judge", f"claude={claude}"]
    estimate = quick_cli("run", *agents, *judges, "--dry-run").stdout
    assert "o3 (judge)" in estimate
    quick_cli("run", *agents, *judges, "--out", "r")
    verdicts = [t for t in json_lines(quick_cli("export", "r").stdout) if t["role"] == "judge"]
    assert {(t["agent"], t["actor"]) for t in verdicts} == {
        ("gpt", "claude (judge)"),
        ("claude", "o3 (judge)"),
    }
    assert all(t["sent"]["temperature"] == 0 for t in verdicts)
    assert "gpt is graded by its own family" in quick_cli("run", *agents, *judges[:2]).stderr
