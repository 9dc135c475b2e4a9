"""`arena export --endpoint`: to otel-tui, which embeds the OpenTelemetry Collector, and to
receivers that fail."""

import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest
from fake_server import KEY
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from otlp_reading import from_json_lines, spans_in
from policy_bot import bot_run
from support import SINGLE, quick_cli, wait_until, write_items
from viewing import record

PROTOBUF = {"Content-Type": "application/x-protobuf"}
LATER_REPLY = [(2, "invoke_agent bot"), (3, "model"), (4, "chat scripted-1")]
NESTING = [
    (0, "invoke_workflow revision"),
    (1, "solo"),
    *LATER_REPLY,
    (3, "tools"),
    (4, "execute_tool search_policy"),
    (5, "retrieval Handbook"),
    *LATER_REPLY[1:],
    *[(1, "feedback"), (1, "revise"), *LATER_REPLY, (1, "peers"), (1, "reconsider"), *LATER_REPLY],
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return bot_run(tmp_path_factory.mktemp("otlp"), 1, settings=SINGLE)


@pytest.fixture(autouse=True)
def own_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("OTEL_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def tmux(*arguments):
    command = ["tmux", "-u", "-S", "tmux.socket", "-f", os.devnull, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def receiver(*options):
    """Gives its address. It shows what it got only on a terminal, which tmux provides."""
    program = os.environ.get("ARENA_TEST_OTEL_TUI") or shutil.which("otel-tui")
    if not (program and shutil.which("tmux")):
        pytest.skip("needs tmux, and otel-tui on PATH or in ARENA_TEST_OTEL_TUI")
    http, grpc = free_ports(2)
    process = tmux(
        *["new-session", "-d", "-x", 240, "-y", 100, "-P", "-F", "#{pane_pid}"],
        *["env", f"AUTH_TOKEN={KEY}", "LC_ALL=C.UTF-8"],
        *[program, "--host", "127.0.0.1", "--http", http, "--grpc", grpc],
        *["--disable-internal-metrics", *options],
    )
    try:
        wait_until(lambda: is_listening(http))
        yield f"http://127.0.0.1:{http}"
    finally:
        # It would outlive tmux, whose SIGHUP the Collector takes for "reload". tmux ends with it.
        with suppress(ProcessLookupError):
            os.kill(int(process), signal.SIGKILL)


def shown_nesting():
    """Open the only trace, and read the depth and name of each span off its timeline."""

    def rows():
        found = re.findall(
            r"(?m)^.│( *└)?[▼ ]([a-z][\w -]*) [\d.]+[mµn]?s\b", tmux("capture-pane", "-p")
        )
        return [(len(indent), name) for indent, name in found]

    wait_until(lambda: "invoke_workflow revision" in tmux("capture-pane", "-p"), seconds=30)
    tmux("send-keys", "Enter")
    wait_until(lambda: "Trace Timeline" in tmux("capture-pane", "-p"), seconds=30)
    tmux("send-keys", *["Right"] * 4)
    wait_until(lambda: len(rows()) >= len(NESTING), seconds=20)
    return rows()


def test_a_real_receiver_gets_the_spans_with_their_nesting(run, monkeypatch):
    with receiver() as url:
        refused = quick_cli("export", run, "--endpoint", url, status=1).stderr
        assert "answered 401" in refused and "OTEL_EXPORTER_OTLP_HEADERS" in refused
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{KEY}")
        assert f"Sent {len(NESTING)} spans" in quick_cli("export", run, "--endpoint", url).stderr
        assert shown_nesting() == NESTING


def test_the_collector_reads_the_file(run):
    quick_cli("export", run, "--format", "otlp", "--out", "traces.jsonl")
    with receiver("--from-json-file", "traces.jsonl"):
        assert shown_nesting() == NESTING


def test_every_batch_is_sent_and_holds_what_the_file_does(server, monkeypatch):
    record("r", agents=f"fake@{server.url}", items=write_items(3), settings=SINGLE)
    server.requests.clear()
    server.respond = lambda number, _: (503, b"", {"Retry-After": 0}) if number == 2 else (200, b"")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"{server.origin}/from-the-environment")
    written = from_json_lines(quick_cli("export", "r", "--format", "otlp").stdout)
    assert not server.requests
    monkeypatch.setattr("arena.analysis.otlp.spans._BATCH_BYTES", 8000)
    quick_cli("export", "r", "--endpoint", f"{server.origin}/otel/")
    assert {request["path"] for request in server.requests} == {"/otel/v1/traces"}
    first, _, *rest = (ExportTraceServiceRequest.FromString(r["body"]) for r in server.requests)
    assert len(rest) > 2
    assert spans_in([first, *rest]) == written
    calls = [span.values for span in written if span.name == "chat fake"]
    assert [call["gen_ai.usage.input_tokens"] for call in calls] == [10] * 9
    assert (calls[0]["gen_ai.provider.name"], calls[0]["gen_ai.response.model"]) == (
        "openai",
        "fake-2026",
    )


PARTLY = ExportTraceServiceResponse(
    partial_success={"rejected_spans": 3, "error_message": "Too old"}
)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((403, {"error": "No such key: hunter-2"}), "answered 403 Forbidden"),
        ((307, b"", {"Location": "/login"}), "answered 307"),
        ((200, b"<html>", {"Content-Type": "text/html"}), "not as an OTLP receiver does"),
        ((200, PARTLY.SerializeToString(), PROTOBUF), "rejected 3 spans: Too old"),
        ((200, {"partialSuccess": {"rejectedSpans": "2"}}), "rejected 2 spans"),
    ],
)
def test_spans_that_did_not_arrive_are_an_error(run, server, monkeypatch, response, message):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=hunter-2")
    server.respond = lambda *_: response
    said = quick_cli("export", run, "--endpoint", server.origin, status=1).stderr
    assert (message in said, "hunter-2" in said) == (True, False)
    assert [request["headers"]["x-team"] for request in server.requests] == ["hunter-2"]


def test_a_receiver_that_is_down_and_a_malformed_header(run, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.5")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "Connection refused" in quick_cli("export", run, "--endpoint", url, status=1).stderr
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization: Bearer {KEY}")
        said = quick_cli("export", run, "--endpoint", url, status=2).stderr
    assert ("is malformed" in said, KEY in said + caplog.text) == (True, False)
