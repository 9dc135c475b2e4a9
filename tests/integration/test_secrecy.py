"""No key reaches a file or the screen, and nothing goes anywhere but to the named endpoint."""

import json
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from fake_server import KEY, FakeServer, completion, failure
from support import cli, configure, json_lines, quick_cli, write_items

import arena

AWKWARD_KEY = "AbC/dEf+0123456789/xyz="

# The command line, with every connection and name look-up that Python makes written down.
# uvloop connects from C, where no hook sees it, so asyncio's own loop stands in.
WATCHED = """
import asyncio, sys, uvloop

def note(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        address = details[1] if event in ("socket.connect", "socket.sendto") else details
        print("CONTACT", *address[:2], file=sys.stderr)

sys.addaudithook(note)
uvloop.new_event_loop = asyncio.new_event_loop
from arena.__main__ import main
main()
"""


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in Path(folder).iterdir())


def test_a_key_that_the_server_echoes_everywhere_is_nowhere(spec, server):
    echoes = [
        (200, completion(f"Answer: A. Your key is {KEY}", reasoning_content=KEY)),
        (200, completion(finish=KEY) | {"model": f"deployment-{KEY}"}),
        failure(500, f"Bearer {KEY} broke it"),
        (200, f"<html>{KEY}".encode()),
        failure(400, f"temperature is not supported with {KEY}"),
        (400, f"{'x' * 3950}{KEY * 9}{'x' * 9000}".encode()),
        failure(400, f"The key {KEY[:12]}... sent too much."),
        (200, completion(None, refusal=f"Not for {KEY}")),
        failure(400, f"content_filter for {KEY}"),
    ]
    server.respond = lambda n, _: echoes[n - 1] if n <= len(echoes) else failure(401, f"No {KEY}")
    configure(spec, temperature=0)
    results = [cli("run", "--config", "c.toml", "--concurrency", 1, "--out", "r", status=1)]
    assert len(server.requests) == len(echoes) + 1
    results += [quick_cli("export", "r"), quick_cli("score", "r")]
    results += [quick_cli("trace", "r", json_lines(results[1].stdout)[0]["episode"])]
    shown = "".join(result.stdout + result.stderr for result in results)
    assert all("[redacted]" in text for text in (results[0].stderr, results[1].stdout))
    assert KEY[:10] not in shown
    assert KEY[:10].encode() not in stored_bytes("r")


@pytest.mark.parametrize(
    ("key", "echo"),
    [
        (AWKWARD_KEY, json.dumps(AWKWARD_KEY).replace("/", "\\/")),
        (AWKWARD_KEY, quote(AWKWARD_KEY, safe="")),
        ("hunter2", "hunter2"),
    ],
    ids=["escaped", "in a URL", "short"],
)
def test_other_spellings_of_a_key_leave_errors_too(server, monkeypatch, key, echo):
    monkeypatch.setenv("ARENA_API_KEY", key)
    server.respond = lambda number, _: (400, f"before {echo} after".encode())
    error = arena.run(agents=f"fake@{server.url}", limit=1).transitions.error[0]
    assert error.replace('"', "").endswith("before [redacted] after")


def test_a_key_in_what_would_be_stored_is_refused(server, monkeypatch):
    monkeypatch.setenv("ARENA_API_KEY", KEY)
    with pytest.raises(arena.InputError, match="contains the API key from ARENA_API_KEY") as error:
        arena.run(agents=f"fake@{server.origin}/{KEY}/v1")
    assert KEY not in str(error.value)


def test_only_the_endpoint_is_contacted_even_with_langsmith_switched_on(spec, server):
    with FakeServer() as langsmith:
        env = {"LANGSMITH_ENDPOINT": langsmith.origin, "LANGCHAIN_ENDPOINT": langsmith.origin}
        env |= {"LANGSMITH_TRACING": "true", "LANGCHAIN_TRACING_V2": "true"}
        env |= {"LANGSMITH_API_KEY": "anything"}
        command = ["run", "--agent", spec, "--items", write_items(2)]
        watched = {"env": env, "program": [sys.executable, "-c", WATCHED]}
        dry, real = cli(*command, "--dry-run", **watched), cli(*command, **watched)
    assert "CONTACT" not in dry.stderr
    contacts = {line for line in real.stderr.splitlines() if line.startswith("CONTACT")}
    assert contacts == {f"CONTACT 127.0.0.1 {server.port}"}
    assert (len(server.requests), langsmith.requests) == (10, [])


@pytest.mark.parametrize("model", ["fake@URL", "openai/fake", "hosted_vllm/fake", "anthropic/fake"])
def test_a_redirect_is_not_followed(server, monkeypatch, model):
    monkeypatch.setenv("MY_KEY", KEY)
    elsewhere_too = {} if "@" in model else {"base_url": f'"{server.url}"'}
    config = configure(model.replace("URL", server.url), key_env='"MY_KEY"', **elsewhere_too)
    with FakeServer() as elsewhere:
        server.respond = lambda number, _: (307, {}, {"Location": elsewhere.url})
        run = arena.run(config=config, limit=1)
    assert "a redirect" in run.transitions.error[0]
    assert (len(server.requests), elsewhere.requests) == (1, [])


def test_a_server_gets_no_providers_key_and_needs_no_litellm(server):
    env = {"OPENAI_API_KEY": KEY, "PYTHONPROFILEIMPORTTIME": "1"}
    result = cli("run", "--agent", f"fake@{server.url}", "--items", write_items(2), env=env)
    assert [request["headers"]["Authorization"] for request in server.requests] == [None] * 10
    assert "aiohttp" in result.stderr
    assert "litellm" not in result.stderr


LEAKS = {
    "at import": (f"os.environ['LATE_API_KEY'] = '{KEY}'", "key = os.environ['LATE_API_KEY']"),
    "in a call": ("", f"key = os.environ['LATE_API_KEY'] = '{KEY[:7]}' + '{KEY[7:]}'"),
    "and removed": (f"os.environ['LATE_KEY'] = key = '{KEY}'", "os.environ.pop('LATE_KEY', 0)"),
    "in a variable": (f"settings = dict(api_key='{KEY}')", "key = settings['api_key']"),
}
LEAKY = """
import os
{}
def agent(request):
    {}
    if request.item == "q0":
        raise PermissionError(key)
    if request.item == "q1":
        return {{"answer": "A", "confidence": 0.6, "belief": 0.6, "notes": [{{"used": key}}]}}
    return f"Error: {{key}} was refused.\\nAnswer: A"
"""


@pytest.mark.parametrize(
    ("way", "flags"), [*((way, []) for way in LEAKS), ("in a call", ["--workers=1"])]
)
def test_a_key_that_the_agent_sets_is_nowhere(way, flags):
    Path("agent.py").write_text(LEAKY.format(*LEAKS[way]))
    command = ["run", "--agent=agent.py:agent", "--items", write_items(3), "--out=r", *flags]
    # The report is drawn from the store, and is slow, so one case has it.
    result = cli(*command, status=1, env={"ARENA_NO_REPORT": "" if way == "at import" else "1"})
    assert KEY not in result.stdout + result.stderr
    assert KEY.encode() not in stored_bytes("r")
    assert arena.load("r").transitions.reply.str.contains(r"\[redacted\]").sum() >= 2


HELD = {
    "a SecretStr": (
        "import pydantic\nheld = pydantic.SecretStr('{}'[::-1][::-1])",
        "held.get_secret_value()",
    ),
    "a .env file": ("import dotenv", "dotenv.dotenv_values('.env')['OPENAI_API_KEY']"),
    "a suffix": ("os.environ['OPENAI_API_KEY_PROD'] = '{}'", "os.environ['OPENAI_API_KEY_PROD']"),
    "a list": ("KEYS = os.environ['GEMINI_API_KEYS']", "KEYS.split(',')[1]"),
    "a local": ("def held():\n    api_key = '{}'\n    return api_key", "held()"),
    "a header": ("held = dict(Authorization='Bearer ' + '{}')", "held['Authorization'][7:]"),
    "a URL": ("", "os.environ['DATABASE_URL']"),
}


@pytest.mark.parametrize("way", HELD)
def test_a_key_with_no_prefix_is_nowhere(monkeypatch, capsys, way):
    # A process remembers keys, so each case has its own.
    key, (setup, held) = f"Zq8x7Lm2Pn4Rt6Vw{list(HELD).index(way)}", HELD[way]
    monkeypatch.setenv("OPENAI_API_KEY_PROD", "")
    if way == "a list":
        monkeypatch.setenv("GEMINI_API_KEYS", f"first0123456789,{key}")
    if way == "a URL":
        monkeypatch.setenv("DATABASE_URL", f"postgres://me:{key}@db/x")
    Path(".env").write_text(f"OPENAI_API_KEY={key}")
    Path("agent.py").write_text(LEAKY.format(setup.format(key), f"key = {held}"))
    run = arena.run(agents="agent.py:agent", items=write_items(3), out="r")
    assert run.transitions.reply.str.contains(r"\[redacted\]").sum() >= 2
    assert key.encode() not in stored_bytes("r") + capsys.readouterr().err.encode()
