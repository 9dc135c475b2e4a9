"""What a server receives of a user's parameters, on each route."""

import json
import math
import re
from pathlib import Path

import pytest
from fake_server import KEY, ODDS, completion, failure, spoken, token
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_ollama import ChatOllama
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from support import SINGLE, configure, quick_cli, replies_of, write_items

import arena

THINKING = {"type": "enabled", "budget_tokens": 2000}
SECRET = "gateway-Zx81kQ0pLm42"
HEADERS = {"X-Team": "research", "X-Gateway-Key": SECRET}
ALL = {
    "reasoning_effort": "low",
    "thinking": THINKING,
    "top_p": 0.5,
    "seed": 7,
    "extra_headers": HEADERS,
    "extra_body": {"chat_template_kwargs": {"enable_thinking": True}},
    "api_version": "2025-04-01-preview",
}
CALLS = 3
"""In one episode."""
AS_JSON = json.dumps({"reasoning": "Not A, at 30%.", "belief": 0, "answer": "B", "confidence": 1})


def run_of(items=1, **options):
    return arena.run(items=write_items(items), settings=SINGLE, **options)


def bodies(server):
    return [request["body"] for request in server.requests]


def any_api(server, text="Answer: A\nConfidence: 60"):
    """Replies in the format of the API whose path is called."""
    replies = {
        "/messages": {
            "id": "1",
            "role": "assistant",
            "model": "claude",
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 5},
        },
        ":generateContent": {
            "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5},
        },
        "/api/chat": {
            "model": "m",
            "message": {"role": "assistant", "content": text},
            "done": True,
            "done_reason": "stop",
            "prompt_eval_count": 10,
            "eval_count": 5,
        },
    }

    def respond(number, body):
        path = server.requests[number - 1]["path"]
        return 200, next((r for end, r in replies.items() if end in path), completion(text))

    server.respond = respond


@pytest.fixture
def agent(request, server, monkeypatch):
    """The arguments of `run` for one agent at the server."""
    monkeypatch.setenv("MOCK_KEY", KEY)
    any_api(server)
    name, client = request.param, {"api_key": KEY, "max_retries": 0}
    if name == "direct":
        return {"agents": f"fake@{server.url}"}
    if "/" in name:
        return {"config": configure(name, base_url=f'"{server.origin}"', key_env='"MOCK_KEY"')}
    if name == "ChatOllama":
        return {"agents": ChatOllama(model="m", base_url=server.origin, top_k=9)}
    if name == "AzureChatOpenAI":
        where = {"azure_endpoint": server.origin, "azure_deployment": "d", "api_version": "old"}
        return {"agents": AzureChatOpenAI(**where, **client)}
    model = ChatOpenAI(model="fake", base_url=server.url, **client)
    if name == "chain":
        prompt = ChatPromptTemplate([MessagesPlaceholder("messages")])
        return {
            "agents": prompt
            | model.bind(top_p=0.9).with_retry(stop_after_attempt=1)
            | StrOutputParser()
        }
    return {"agents": model}


def on(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def test_low_and_high_effort_of_one_model_compare_in_one_run(spec, server):
    def respond(number, body):
        """With high effort it finds the right option, and with low effort a wrong one."""
        wanted = {"high": "yes", "low": "no 1"}[body["reasoning_effort"]]
        letter = re.search(rf"(?m)^(\w)\. {wanted}$", body["messages"][0]["content"])[1]
        return 200, completion(f"Answer: {letter}\nConfidence: 80")

    server.respond = respond
    agents = ["--agent", f"low={spec}", "--agent", f"high={spec}"]
    params = ["--param", "reasoning_effort=low", "--param", "high.reasoning_effort=high"]
    quick_cli(
        "run", *agents, *params, "--items", write_items(12), "--set", "design=single", "--out", "r"
    )
    replies = replies_of(arena.load("r"))
    seen = [body["reasoning_effort"] for body in bodies(server)]
    assert seen.count("low") == seen.count("high") == len(replies) / 2
    assert [sent["reasoning_effort"] for sent in replies.sent] == replies.agent.tolist()
    assert replies.groupby("agent").correct.mean().to_dict() == {"high": 1, "low": 0}
    compared = quick_cli("compare", "r").stdout
    assert compared.startswith("A: low\nB: high\n")
    assert re.search(r"Gets answers right +0.00 +1.00 +-1.00 .* worse", compared)


@on("direct", "openai/fake", "azure/deployment", "ChatOpenAI", "AzureChatOpenAI", "chain")
def test_an_openai_style_server_gets_every_parameter(agent, server):
    run = run_of(**agent, params=ALL)
    assert len(server.requests) == CALLS
    for request in server.requests:
        body = request["body"]
        assert (body["reasoning_effort"], body["top_p"], body["seed"]) == ("low", 0.5, 7)
        assert body["thinking"] == THINKING
        assert body["chat_template_kwargs"] == {"enable_thinking": True}
        assert not {"extra_body", "extra_headers", "api_version"} & set(body)
        assert {name: request["headers"][name] for name in HEADERS} == HEADERS
        assert request["path"].endswith("/chat/completions?api-version=2025-04-01-preview")
    hidden = {"extra_headers": HEADERS | {"X-Gateway-Key": "[redacted]"}}
    for sent in replies_of(run).sent:
        assert {name: sent[name] for name in ALL} == ALL | hidden


@on("anthropic/claude-sonnet-4-5")
def test_claude_gets_its_own_names_and_room_beyond_its_budget(agent, server):
    thinking = THINKING | {"budget_tokens": 40_000}
    params = {"thinking": thinking, "api_version": "2023-01-01", "top_k": 4}
    run_of(**agent, params=params | {"extra_headers": {"anthropic-beta": "brand-new"}})
    first = server.requests[0]
    assert (first["body"]["thinking"], first["body"]["top_k"]) == (thinking, 4)
    assert first["body"]["max_tokens"] == 40_000 + 4096
    assert first["headers"]["anthropic-version"] == "2023-01-01"
    assert "brand-new" in first["headers"]["anthropic-beta"]


@on("gemini/gemini-2.5-flash")
def test_gemini_gets_its_own_names(agent, server):
    run = run_of(**agent, params={"thinking": THINKING, "top_p": 0.5, "seed": 7})
    config = bodies(server)[0]["generationConfig"]
    assert (config["thinkingConfig"]["thinkingBudget"], config["top_p"], config["seed"]) == (
        2000,
        0.5,
        7,
    )
    assert replies_of(run).sent.iloc[0]["thinking"] == THINKING


@on("gemini/gemini-2.5-flash")
def test_a_request_from_which_litellm_dropped_a_parameter_never_leaves(agent, server):
    run = run_of(5, **agent, params={"made_up": 1})
    assert not server.requests
    assert "LiteLLM would not send made_up" in run.transitions.error.iloc[0]


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("anthropic/claude-sonnet-4-5", {"seed": 1}, "does not support parameters"),
        (
            "anthropic/claude-sonnet-4-5",
            {"thinking": THINKING, "reasoning_effort": "low"},
            "would not send",
        ),
        ("anthropic/claude-sonnet-4-5", {"thinking.budget_tokens": 900_000}, "must hold both"),
        ("openai/gpt-4.1", {"reasoning_effort": "low"}, "does not support parameters"),
        ("openai/gpt-5", {"mock_response": "Answer: A"}, "option of LiteLLM itself"),
        ("gemini/gemini-2.5-flash", {"api_version": "v1"}, "no api_version"),
    ],
)
def test_a_dry_run_finds_what_litellm_would_not_send(model, params, message):
    with pytest.raises(arena.InputError, match=message):
        arena.dry_run(agents=model, params=params, limit=1)


def test_a_dearer_service_tier_needs_a_price_under_a_money_cap(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    costs = [
        arena.dry_run(agents="openai/gpt-5", params={"service_tier": tier}, limit=1).cost_high[0]
        for tier in ("flex", "priority")
    ]
    assert costs[0] > 0 and math.isnan(costs[1])


@on("ollama/m", "ChatOllama")
def test_ollama_gets_its_own_names(agent, server):
    params = {"reasoning_effort": "high", "top_p": 0.5, "seed": 7, "stop": "END", "temperature": 1}
    run_of(**agent, params=params | {"extra_headers": HEADERS, "extra_body.options.mirostat": 1})
    first = server.requests[0]
    wanted = {"top_p": 0.5, "seed": 7, "stop": ["END"], "temperature": 1, "mirostat": 1}
    assert wanted.items() <= first["body"]["options"].items()
    assert first["body"]["options"]["top_k"] == (9 if "agents" in agent else 0)
    assert (first["body"]["think"], first["headers"]["X-Gateway-Key"]) == ("high", SECRET)


@on("direct")
@pytest.mark.parametrize(
    ("name", "path"), [("top_p", "/v1/chat/completions"), ("top_k", "/api/chat")]
)
def test_ollama_by_its_url_gets_a_parameter_on_an_api_that_takes_it(agent, server, name, path):
    native, in_openai_style = server.respond, completion() | {"system_fingerprint": "fp_ollama"}
    server.respond = lambda n, body: (
        native(n, body) if "options" in body else (200, in_openai_style)
    )
    run_of(**agent, params={name: 1})
    for request in server.requests[-CALLS:]:
        assert (request["path"], request["body"].get("options", request["body"])[name]) == (path, 1)


@on("direct", "openai/fake", "ChatOpenAI")
@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"top_p": 0.5}, "Unsupported parameter: 'top_p' is not supported with this model."),
        ({"thinking": THINKING}, "`max_tokens` must be greater than `thinking.budget_tokens`."),
    ],
)
def test_a_rejected_parameter_stops_the_agent(agent, server, params, said):
    server.respond = lambda *_: failure(400, said)
    run = run_of(5, **agent, params=params, concurrency=1)
    assert len(server.requests) == 1
    assert f"The server rejected {next(iter(params))}" in run.transitions.error.iloc[0]


@on("anthropic/claude-sonnet-4-5")
def test_a_temperature_that_thinking_rules_out_is_omitted_and_the_thinking_stays(agent, server):
    accept, said = server.respond, "`temperature` may only be set to 1 when thinking is enabled."
    server.respond = lambda n, b: failure(400, said) if "temperature" in b else accept(n, b)
    run = run_of(**agent, params={"thinking": THINKING, "temperature": 0})
    assert [body["thinking"] for body in bodies(server)] == [THINKING] * (1 + CALLS)
    assert replies_of(run).omitted.tolist() == [["temperature"]] * CALLS


@pytest.mark.parametrize(
    ("spec", "value"),
    [("litellm", SECRET), ("direct", "${GATEWAY}"), ("direct", "hunter2")],
    indirect=["spec"],
)
def test_a_secret_header_is_nowhere_and_may_be_rotated(spec, server, monkeypatch, value):
    if value == SECRET:
        monkeypatch.delenv("ARENA_NO_REPORT", raising=False)
    monkeypatch.setenv("GATEWAY", SECRET)
    secret = value.replace("${GATEWAY}", SECRET)
    refusal = failure(401, f"Who is {secret}?")
    server.respond = lambda n, _: (200, completion()) if n < 3 else refusal
    command = ["run", "--agent", spec, "--items", write_items(2), "--set", "design=single"]
    command += ["--concurrency", 1, "--out", "r", "--param"]
    shown = quick_cli(*command, f"extra_headers.Authorization=Bearer {value}", status=1).output
    assert server.requests[0]["headers"].get_all("Authorization") == [f"Bearer {secret}"]
    stored = b"".join(file.read_bytes() for file in Path("r").iterdir())
    assert b"Authorization" in stored and "Who is" in shown
    assert secret.encode() not in stored + shown.encode()

    server.respond = lambda *_: (200, completion())
    monkeypatch.setenv("ARENA_NO_REPORT", "1")
    quick_cli(*command, "extra_headers.Authorization=Bearer rotated-0123456789")
    assert len(server.requests) == 2 * CALLS + 1


def schema_in(body):
    """Where each API has it."""
    return (
        body.get("format")
        or body.get("output_format", {}).get("schema")
        or body.get("generationConfig", {}).get("response_json_schema")
        or body["response_format"]["json_schema"]["schema"]
    )


@on(
    *("direct", "openai/gpt-4.1", "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-flash"),
    *("ollama/m", "chain", "ChatOllama"),
)
def test_structured_output_has_a_strict_schema_and_is_read_on_its_scale(agent, server):
    any_api(server, AS_JSON)
    replies = replies_of(run_of(**agent, structured_output=True))
    schema = schema_in(bodies(server)[0])
    assert schema["required"] == list(schema["properties"]) == ["reasoning", "answer", "confidence"]
    assert schema["additionalProperties"] is False
    assert schema["properties"]["answer"]["enum"] == list("ABCD")
    assert "percent" not in json.dumps(bodies(server))
    # As text, a bare 1 could also mean 1%.
    assert list(zip(replies.answer, replies.confidence, strict=True)) == [("B", 1)] * CALLS
    assert all(sent["structured_output"] for sent in replies.sent)


def test_log_probabilities_are_read_from_structured_output(spec, server):
    opening = ['{"reasoning": "The answer is', token(" B", {" B": 0.9, " A": 0.1}), '", "answer']
    logprobs, text = spoken(*opening, '": "', token("B", ODDS), '", "confidence": 0.5}')
    body = completion(text)
    body["choices"][0]["logprobs"] = logprobs
    server.respond = lambda *_: (200, body)
    run = run_of(config=configure(spec, logprobs="true", structured_output="true"))
    assert run.transitions.distribution.iloc[0] == pytest.approx(
        {"A": 0, "B": 2 / 3, "C": 1 / 3, "D": 0}
    )


@pytest.mark.slow
def test_workers_give_the_runs_parameters_to_a_model_and_not_to_a_function(server):
    Path("mine.py").write_text(
        "from langchain_openai import ChatOpenAI\n"
        f"model = ChatOpenAI(model='fake', base_url='{server.url}', api_key='none')\n"
        "def plain(request):\n    return 'Answer: A'\n"
    )
    options = {"agents": ["mine.py:model", "mine.py:plain"], "params": {"top_p": 0.5}, "out": "r"}
    run_of(**options, workers=1)
    assert [body["top_p"] for body in bodies(server)] == [0.5] * CALLS
    # In one process, it resumes as the same run.
    run_of(**options)
    assert len(server.requests) == CALLS
