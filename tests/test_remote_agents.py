"""Both routes to a model behave alike, against a fake server."""

import time
from pathlib import Path

import pytest
from support import FakeServer, cli, completion

import arena

KEY = "secret-0123456789"


@pytest.fixture(params=["direct", "litellm"])
def spec(request, server, monkeypatch):
    if request.param == "direct":
        monkeypatch.setenv("ARENA_API_KEY", KEY)
        return f"fake@{server.url}"
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    return "openai/fake"


def first_reply(spec, **options):
    return arena.run(agents=spec, limit=1, **options).transitions.iloc[0]


def test_settings_go_out_and_are_recorded(spec, server):
    Path("c.toml").write_text(
        f'[agents.m]\nspec = "{spec}"\nsystem = "Be brief."\ntemperature = 0\nmax_tokens = 99\n'
        "price = { input = 1000, output = 2000 }"
    )
    first = first_reply("m", config="c.toml")
    request = server.requests[0]
    assert len(server.requests) == 3
    assert request["path"] == "/v1/chat/completions"
    assert request["headers"]["Authorization"] == f"Bearer {KEY}"
    assert request["body"] == {"model": "fake", **first.sent, "messages": first.messages}
    assert first.sent["temperature"] == 0
    assert first.sent["max_tokens"] == 99
    assert first.messages[0] == {"role": "system", "content": "Be brief."}
    assert (first.answer, first.confidence, first.model) == ("A", 0.6, "fake-2026")
    assert first.usage == {"input_tokens": 10, "output_tokens": 5, "cost": 0.02}


def test_an_unknown_price_is_not_zero(spec):
    assert "cost" not in first_reply(spec).usage


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (completion("Answer: A\nConfidence: 8", finish="length"), "truncated"),
        (completion(None, finish="length"), "truncated"),
        (completion("", finish="content_filter"), "refused"),
        (completion(None, refusal="No."), "refused"),
        (completion(None), "unreadable"),
    ],
)
def test_replies_that_are_no_answer(spec, server, body, status):
    server.respond = lambda number, _: (200, body)
    run = arena.run(agents=spec, limit=1)
    assert run.transitions.status.tolist() == [status]
    assert run.transitions.answer.isna().all()
    assert len(server.requests) == 1
    assert run.complete


def test_passing_faults_are_retried_once_each(spec, server):
    def respond(number, _):
        if number == 5:
            time.sleep(3)
        faults = {1: (429, {"error": {"message": "slow down"}}), 3: (200, b"{broken")}
        return faults.get(number, (200, completion()))

    server.respond = respond
    assert arena.run(agents=spec, limit=1, timeout=2).complete
    assert len(server.requests) == 6


def test_a_filtered_prompt_is_a_refusal(spec, server):
    error = {"code": "content_filter", "message": "Blocked by the content filter."}
    server.respond = lambda number, _: (400, {"error": error})
    assert first_reply(spec).status == "refused"


def test_reasoning_is_kept_apart_and_a_failed_generation_is_retried(spec, server):
    failed, good = completion("", finish="error"), completion(reasoning_content="Answer: C")
    server.respond = lambda number, _: (200, failed if number == 1 else good)
    first = first_reply(spec)
    assert (first.answer, first.reasoning) == ("A", "Answer: C")


def test_a_rejected_request_is_not_retried_and_stops_no_other(spec, server):
    server.respond = lambda number, _: (400, {"error": {"message": "context too long"}})
    errors = arena.run(agents=spec, limit=12, concurrency=1).transitions.error
    assert errors.str.contains("context too long").sum() == len(server.requests) == 12


def test_a_bad_key_stops_that_agent_and_is_never_shown(spec, server):
    server.respond = lambda number, _: (401, {"error": {"message": f"bad key {KEY}"}})
    arguments = ["run", "--agent", spec, "--agent", "sim:ideal", "--limit", 20, "--out", "r"]
    result = cli(*arguments, "--concurrency", 2, status=1)
    assert "Check the key." in result.stderr
    assert len(server.requests) <= 2
    assert arena.load("r").scores.query("agent == 'sim:ideal'").n.max() == 60

    server.respond = lambda number, _: (200, completion(f"Answer: A. Your key is {KEY}"))
    second = cli(*arguments)
    assert KEY not in result.stdout + result.stderr + second.stdout + second.stderr
    assert not any(KEY.encode() in file.read_bytes() for file in Path("r").iterdir())


@pytest.mark.parametrize(
    "response",
    [
        (400, f"{'x' * 1986}{KEY}".encode()),
        (200, completion() | {"model": f"deployment-{KEY}"}),
    ],
    ids=["cut short in a long error", "in the model's name"],
)
def test_no_part_of_an_echoed_key_is_stored(server, monkeypatch, response):
    monkeypatch.setenv("ARENA_API_KEY", KEY)
    server.respond = lambda number, _: response
    run = arena.run(agents=f"fake@{server.url}", limit=1, out="r")
    assert "[redacted]" in run.transitions.to_json()
    assert not any(KEY[:12].encode() in file.read_bytes() for file in Path("r").iterdir())


def test_a_server_gets_no_providers_key_and_nothing_goes_to_langsmith(server):
    with FakeServer() as langsmith:
        env = {
            "OPENAI_API_KEY": KEY,
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": langsmith.origin,
            "LANGSMITH_API_KEY": "anything",
            "PYTHONPROFILEIMPORTTIME": "1",
        }
        result = cli("run", "--agent", f"fake@{server.url}", "--limit", 2, env=env)
    assert [request["headers"]["Authorization"] for request in server.requests] == [None] * 6
    assert langsmith.requests == []
    assert "aiohttp" in result.stderr
    assert "litellm" not in result.stderr


def test_a_dead_server_stops_the_agent():
    with FakeServer() as gone:
        pass
    result = cli("run", "--agent", f"fake@{gone.url}", status=1)
    assert "was stopped" in result.stderr
    assert "Is the server up?" in result.stderr
