"""`arena export --format otlp`, read with the official protobuf classes."""

import json
import re
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from otlp_reading import from_json_lines, tree
from policy_bot import FINE_PRINT, bot_run
from support import FIXTURES, SINGLE, json_lines, quick_cli, steady, write_items
from viewing import record

import arena

INPUT = "gen_ai.usage.input_tokens"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return bot_run(tmp_path_factory.mktemp("otlp"), settings=SINGLE)


def exported(folder, *arguments):
    return from_json_lines(quick_cli("export", folder, "--format", "otlp", *arguments).stdout)


def named(spans, name, item="q1"):
    return [s for s in spans if s.name == name and s.values["arena.item"] == item]


def check_nesting(spans):
    by_id = {span.id: span for span in spans}
    assert len(by_id) == len(spans)
    assert set(Counter(s.trace for s in spans if not s.parent).values()) == {1}
    for span in spans:
        parent = by_id[span.parent] if span.parent else span
        assert parent.trace == span.trace
        assert 0 < parent.start <= span.start <= span.end <= parent.end


def test_an_episode_is_a_trace_of_nodes_replies_and_steps(run):
    spans = exported(run)
    check_nesting(spans)
    assert len({span.trace for span in spans}) == 4
    later = ["    invoke_agent bot", "      model", "        chat scripted-1"]
    assert list(tree([s for s in spans if s.values["arena.item"] == "q1"])) == [
        "invoke_workflow revision",
        "  solo",
        *later,
        "      tools",
        "        execute_tool search_policy",
        "          retrieval Handbook",
        *later[1:],
        *["  feedback", "  revise", *later, "  peers", "  reconsider", *later],
    ]


def test_the_file_has_hex_ids_and_numbers_for_enums(run):
    (line,) = json_lines(quick_cli("export", run, "--format", "otlp").stdout)
    root, child, *_ = line["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert re.fullmatch("[0-9a-f]{32} [0-9a-f]{16}", f"{root['traceId']} {root['spanId']}")
    assert (child["parentSpanId"], child["kind"]) == (root["spanId"], 1)
    assert abs(int(root["startTimeUnixNano"]) / 1e9 - time.time()) < 3600


def test_spans_hold_the_conventions_attributes_and_arenas(run):
    spans = exported(run)
    (tool,) = named(spans, "execute_tool search_policy")
    assert json.loads(tool.values["gen_ai.tool.call.arguments"]) == {"number": "1"}
    assert tool.values["gen_ai.tool.call.result"].endswith(FINE_PRINT)
    assert (tool.values["arena.item.topic"], tool.error) == ("refunds", None)
    (failed,) = named(spans, "execute_tool search_policy", "q2")
    assert (failed.error, failed.values["error.type"]) == ("The index is offline.", "_OTHER")
    (found,) = json.loads(
        named(spans, "retrieval Handbook")[0].values["gen_ai.retrieval.documents"]
    )
    assert found["content"] == "Policy 1: the answer is yes."
    (asks,) = json.loads(named(spans, "chat scripted-1")[0].values["gen_ai.output.messages"])
    call = {"type": "tool_call", "name": "search_policy", "arguments": {"number": "1"}}
    assert asks["parts"] == [call]

    first, _, last = (span.values for span in named(spans, "invoke_agent bot"))
    assert (first["arena.correct"], first["arena.confidence"]) == (True, 0.9)
    assert (last["arena.correct"], "gave-up-a-right-answer" in last["arena.events"]) == (
        False,
        True,
    )
    roles = [message["role"] for message in json.loads(last["gen_ai.input.messages"])]
    assert roles == ["user", "assistant"] * 2 + ["user"]
    ((name, _, told),) = named(spans, "peers")[0].events
    assert (name, "peer_answers" in json.loads(told["arena.facts"])) == ("arena.record", True)
    assert spans[0].resource == {"service.name": "arena", "arena.run": "run"}
    assert {s.values["arena.item"] for s in exported(run, "--where", "topic=shipping")} == {
        "q2",
        "q3",
    }


def test_each_token_stands_on_one_span(run):
    counted = [span for span in exported(run) if INPUT in span.values]
    assert {span.name for span in counted} == {"chat scripted-1"}
    assert sum(span.values[INPUT] for span in counted) == 4 * 4 * 100


def test_ids_are_the_same_in_every_export_and_differ_between_runs(run):
    shutil.copytree(run, "copy")
    ids = [(span.trace, span.id, span.start) for span in exported(run)]
    assert ids == [(span.trace, span.id, span.start) for span in exported("copy")]
    twins = [
        exported(record(out, agents="sim:ideal", limit=1, items=write_items(1))) for out in "ab"
    ]
    assert len({spans[0].values["arena.episode"] for spans in twins}) == 1
    assert len({spans[0].trace for spans in twins}) == 2


def test_a_session_and_a_failure_and_text_that_protobuf_refuses():
    def agent(request):
        with arena.step("look \ud800", input={"n": 2**70}) as step:
            step.output = "\ud800"
        if request.node == "revise":
            raise RuntimeError("The bot is down.")
        return steady(request)

    agent.stateful = True
    folder = record("r", agents={"bot": agent}, items=write_items(1), settings=SINGLE)
    spans = exported(folder)
    session = json_lines(quick_cli("export", "r").stdout)[0]["sent"]["session"]
    tool = named(spans, "execute_tool look ?", "q0")[0]
    assert tool.values["gen_ai.conversation.id"] == session
    fine, failed = named(spans, "invoke_agent bot", "q0")
    assert (fine.error, spans[0].error) == (None, "A call failed.")
    assert "The bot is down." in failed.error


@pytest.mark.parametrize("stored", sorted((FIXTURES / "runs").glob("format-[1-7]")), ids=str)
def test_an_older_run_is_laid_out_step_by_step(stored):
    shutil.copytree(stored, "r")
    spans, rows = exported("r"), json_lines(quick_cli("export", "r").stdout)
    check_nesting(spans)
    replies = [span for span in spans if "arena.status" in span.values]
    calls = [row for row in rows if row["role"] != "environment"]
    assert len(replies) == len(calls)
    assert sum(s.end - s.start for s in replies) / 1e9 == pytest.approx(
        sum(row["seconds"] or 0 for row in calls)
    )
    assert sum(s.values.get(INPUT, 0) for s in spans) == sum(
        row["usage"].get("input_tokens", 0) for row in rows
    )
    assert spans[0].values["arena.times_estimated"]
    assert spans[0].end == Path("r/run.sqlite").stat().st_mtime_ns
    steps = {(row["episode"], row["node"], row["visit"]): row["step"] for row in rows}
    nodes = [s for s in spans if s.parent == spans[0].id]
    step = lambda s: steps[tuple(s.values[f"arena.{n}"] for n in ("episode", "node", "visit"))]  # noqa: E731
    assert all(a.end <= b.start for a in nodes for b in nodes if step(a) < step(b))


def test_no_line_is_longer_than_the_collector_reads():
    def agent(request):
        with arena.step("read") as step:
            step.output = "é" * 19_000
        return steady(request)

    record("r", agents=agent, items=write_items(2))
    lines = quick_cli("export", "r", "--format", "otlp").stdout.splitlines()
    assert max(map(len, lines)) < 2**20 < sum(map(len, lines))
    assert [s.name for s in from_json_lines("\n".join(lines))].count("execute_tool read") == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--endpoint", ""], "is no HTTP address"),
        (["--endpoint", "localhost:4318"], "is no HTTP address"),
        (["--endpoint", "http://localhost:port"], "is no HTTP address"),
        (["--endpoint", "http://me:hunter2@127.0.0.1:1"], "Put credentials in"),
        (["--endpoint", "http://127.0.0.1:1", "--out", "t.jsonl"], "Leave out --out"),
        (["--format", "otlp", "--superseded"], "Leave out --superseded"),
        (["--where", "topic=sport", "--out", "t.jsonl"], "refunds, shipping"),
    ],
)
def test_bad_options_are_explained(run, arguments, message):
    said = quick_cli("export", run, *arguments, status=2).stderr
    assert (message in said, "hunter2" in said, Path("t.jsonl").exists()) == (True, False, False)


def test_only_sending_needs_the_sdk(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "arena.analysis.otlp.sending", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    said = quick_cli("export", run, "--endpoint", "http://127.0.0.1:1", status=2).stderr
    assert "pip install '.[otel]'" in said
    assert exported(run)
