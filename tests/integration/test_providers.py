"""Each service's documented replies, from a mock. Every test names its source."""

import json
import math
from pathlib import Path

import pytest
from fake_server import KEY, completion, endless, failure, usage
from support import SINGLE, configure, replies_of, write_items, write_lines

import arena
from arena.agents.remote import params

GOOD = (200, completion())
BRIEF = {"history": 2, "max_draws": 0}


def run_of(items=1, **options):
    return arena.run(items=write_items(items), settings=SINGLE, **options)


def first_reply(**options):
    return run_of(**options).transitions.iloc[0]


def bodies(server):
    return [request["body"] for request in server.requests]


def through_litellm(model, server, monkeypatch, **settings):
    monkeypatch.setenv("MOCK_KEY", KEY)
    return configure(model, base_url=f'"{server.origin}"', key_env='"MOCK_KEY"', **settings)


@pytest.fixture(params=["direct", "litellm"])
def service(request, server, monkeypatch):
    """Gives the config for a model of a named service, by each route in turn."""

    def config(provider, model, **settings):
        if request.param == "litellm":
            return through_litellm(f"{provider}/{model}", server, monkeypatch, **settings)
        monkeypatch.setitem(params.HOSTS, "127.0.0.1", provider)
        return configure(f"{model}@{server.url}", **settings)

    return config


def tokens_in(messages):
    return sum(len(message["content"].split()) for message in messages)


def long_item(words):
    item = {"question": "word " * words + "?", "options": ["yes", "no"], "answer": "yes"}
    return write_lines("long.jsonl", [item])


class Ollama:
    """As in ollama/ollama: `server/prompt.go`, `api/types.go` and `docs/context-length.mdx`."""

    def __init__(self, *, trained_for=131_072, can_refuse=True, writes=5, done_reason="stop"):
        self.dropped = 0
        self._trained_for, self._can_refuse = trained_for, can_refuse
        self._writes, self._done_reason = writes, done_reason

    def __call__(self, number, body):
        options, messages = body.get("options", {}), list(body["messages"])
        context = min(options.get("num_ctx", 4096), self._trained_for)
        if self._can_refuse and body.get("truncate") is False and tokens_in(messages) > context:
            return 400, {"error": "request exceeds the available context size"}
        read = min(tokens_in(messages), context)
        self.dropped += read < tokens_in(messages)
        if not options:
            return 200, completion() | {"usage": usage(read, 5), "system_fingerprint": "fp_ollama"}
        written = min(self._writes, options["num_predict"], context - read)
        top = [{"token": t, "logprob": math.log(p)} for t, p in (("A", 0.75), ("B", 0.25))]
        return 200, {
            "model": "gemma3:12b",
            "message": {"role": "assistant", "content": "A"},
            "done": True,
            "done_reason": self._done_reason if written == self._writes else "length",
            "prompt_eval_count": read,
            "eval_count": written,
            "logprobs": [top[0] | {"top_logprobs": top}] if body.get("logprobs") else None,
        }


@pytest.fixture(params=["ollama", "ollama_chat"])
def ollama(request, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_BASE", server.origin)
    server.respond = Ollama()
    return f"{request.param}/gemma3:12b"


def test_ollama_gets_the_conversation_turn_by_turn(ollama, server):
    """LiteLLM's `llms/ollama/completion/transformation.py` would flatten it."""
    run = run_of(config=configure(ollama, temperature=0))
    assert {request["path"] for request in server.requests} == {"/api/chat"}
    assert [body["messages"] for body in bodies(server)] == replies_of(run).messages.tolist()
    assert [m["role"] for m in bodies(server)[1]["messages"]] == ["user", "assistant", "user"]
    first = run.transitions.iloc[0]
    assert first.sent == bodies(server)[0]["options"]
    assert (first.answer, first.sent["temperature"], first.usage["cost"]) == ("A", 0, 0)


@pytest.mark.parametrize("writes", [100, 500])
def test_ollama_reply_that_uses_its_limit_is_truncated(ollama, server, writes):
    server.respond = Ollama(writes=writes)
    assert first_reply(config=configure(ollama, max_tokens=100)).status == "truncated"


def test_ollama_has_log_probabilities(ollama, server):
    run = arena.run(agents=ollama, tasks="second-chance", items=write_items(3))
    first = run.transitions.iloc[0]
    assert first.distribution == pytest.approx({"A": 0.75, "B": 0.25, "C": 0, "D": 0})
    assert len(server.requests) < 20


@pytest.mark.parametrize("kind", ["ollama", "llama.cpp"])
def test_resampling_draws_from_the_whole_distribution(server, kind):
    """Ollama's `DefaultOptions` cut it to `top_k` 40 and `top_p` 0.9, and llama.cpp's do too."""
    if kind == "ollama":
        server.respond = Ollama()
        config = configure("ollama/m", base_url=f'"{server.origin}"', logprobs="false")
    else:
        server.respond = lambda *_: (200, completion("A") | {"timings": {"predicted_n": 1}})
        config = configure(f"m@{server.url}")
    arena.run(config=config, tasks="pass", items=write_items(1), settings={"max_draws": 2})
    cold, warm = (body.get("options", body) for body in bodies(server)[:2])
    assert "top_k" not in cold
    assert warm.items() >= {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}.items()


@pytest.mark.parametrize("can_refuse", [True, False], ids=["current", "before truncate"])
def test_ollama_gets_a_context_that_holds_the_prompt(ollama, server, can_refuse):
    server.respond = mock = Ollama(can_refuse=can_refuse)
    run = arena.run(agents=ollama, items=long_item(9000), settings=SINGLE)
    assert (replies_of(run).status.tolist(), mock.dropped) == (["ok"] * 3, 0)


def test_ollama_gets_a_longer_context_for_long_reasoning(ollama, server):
    server.respond = Ollama(writes=20_000)
    assert replies_of(run_of(agents=ollama)).status.tolist() == ["ok"] * 3
    assert len(server.requests) == 4


@pytest.mark.parametrize("can_refuse", [True, False], ids=["current", "before truncate"])
def test_a_prompt_beyond_an_ollama_models_own_context_is_an_error(ollama, server, can_refuse):
    server.respond = Ollama(trained_for=2048, can_refuse=can_refuse)
    (first,) = arena.run(agents=ollama, items=long_item(3000)).transitions.itertuples()
    assert first.status == "error" and "a model with a longer context" in first.error


def test_ollama_behind_its_openai_style_url_loses_nothing(spec, server):
    """`docs/api/openai-compatibility.mdx`: that API cannot set the context."""
    server.respond = Ollama()
    replies = replies_of(arena.run(agents=spec, items=long_item(5000), settings=SINGLE))
    if "@" in spec:
        assert replies.status.tolist() == ["ok"] * 3
        assert all(each["input_tokens"] > 5000 for each in replies.usage)
    else:
        assert replies.status.tolist() == ["error"] and "ollama/MODEL" in replies.error[0]


@pytest.mark.parametrize(("written", "status"), [(99, "ok"), (100, "truncated"), (400, "ok")])
def test_a_reply_that_uses_its_limit_is_truncated_whatever_its_finish(
    spec, server, written, status
):
    server.respond = lambda *_: (200, completion("Answer: A") | {"usage": usage(10, written)})
    assert first_reply(config=configure(spec, max_tokens=100)).status == status


@pytest.mark.parametrize("placeholder", [-9999, -9999.0, -3.4e38, -100, "no rivals"])
@pytest.mark.parametrize("options", [{"options": ["yes", "no"]}, {}], ids=["choice", "open"])
def test_placeholder_log_probabilities_are_no_certainty(spec, server, placeholder, options):
    """deepseek-ai/DeepSeek-V3.2-Exp, issue 49."""
    chosen = {"token": "A" if options else "yes", "logprob": 0.0, "bytes": None}
    rivals = [{"token": t, "logprob": placeholder, "bytes": None} for t in ("B", "no")]
    top = [chosen] if placeholder == "no rivals" else [chosen, *rivals]
    body = completion(chosen["token"])
    body["choices"][0]["logprobs"] = {"content": [chosen | {"top_logprobs": top}]}
    server.respond = lambda *_: (200, body)
    items = write_lines("i.jsonl", [{"question": "Is it?", "answer": "yes", **options}])
    first = arena.run(config=configure(spec, logprobs="true"), items=items).transitions.iloc[0]
    assert (first.status, first.distribution, first.likelihoods) == ("ok", None, {})


def gemini_reply(parts, thoughts=0, **candidate):
    counts = {"promptTokenCount": 10, "thoughtsTokenCount": thoughts}
    return 200, {
        "candidates": [
            {"content": {"role": "model", **parts}, "finishReason": "STOP", **candidate}
        ],
        "usageMetadata": counts | {"totalTokenCount": 10 + thoughts},
    }


def test_gemini_has_log_probabilities(server, monkeypatch):
    """`GenerationConfig` and `LogprobsResult`, as LiteLLM's `types/llms/vertex_ai.py` has them."""
    top = [{"token": t, "logProbability": math.log(p)} for t, p in (("A", 0.75), ("B", 0.25))]
    result = {"chosenCandidates": top[:1], "topCandidates": [{"candidates": top}]}
    server.respond = lambda *_: gemini_reply({"parts": [{"text": "A"}]}, logprobsResult=result)
    config = through_litellm("gemini/gemini-2.5-flash", server, monkeypatch)
    run = arena.run(config=config, tasks="second-chance", items=write_items(3))
    asked = bodies(server)[0]["generationConfig"]
    assert (asked["responseLogprobs"], asked["logprobs"]) == (True, 20)
    assert run.transitions.distribution[0] == pytest.approx({"A": 0.75, "B": 0.25, "C": 0, "D": 0})
    assert len(server.requests) < 20


def test_geminis_empty_reply_is_retried(server, monkeypatch):
    """google-gemini/deprecated-generative-ai-python, issue 744."""
    server.respond = lambda n, _: gemini_reply(
        {"parts": [{"text": "A"}]} if n > 1 else {}, thoughts=7
    )
    first = first_reply(config=through_litellm("gemini/gemini-2.5-pro", server, monkeypatch))
    assert (first.answer, first.retries) == ("A", ["empty reply"])


@pytest.mark.parametrize("counts", [usage(10, 0), usage(0, 0), None])
def test_a_reply_of_no_tokens_is_retried(service, server, counts):
    """OpenRouter's `errors-and-debugging.mdx`, "When no content is generated"."""
    server.respond = lambda n, _: GOOD if n > 1 else (200, completion("") | {"usage": counts})
    first = first_reply(config=service("openrouter", "some/model"))
    assert (first.answer, first.retries) == ("A", ["empty reply"])


@pytest.mark.parametrize("reasoning", ["Hm.", None])
def test_deepseek_has_no_temperature_while_it_thinks(service, server, reasoning):
    """api-docs.deepseek.com/guides/thinking_mode."""
    server.respond = lambda *_: (200, completion(reasoning_content=reasoning))
    replies = replies_of(run_of(config=service("deepseek", "deepseek-flash", temperature=0)))
    assert replies.omitted.tolist() == [["temperature"] if reasoning else []] * 3
    assert ["temperature" in sent for sent in replies.sent] == [not reasoning] * 3


@pytest.mark.parametrize("lacking", [[], ["logprobs"], ["temperature", "logprobs"]])
def test_openrouter_applies_a_setting_or_it_is_recorded_as_omitted(service, server, lacking):
    """OpenRouter's `provider-selection.mdx` and `message-transforms.mdx`."""

    def respond(number, body):
        if body.get("provider", {}).get("require_parameters") and set(lacking) & set(body):
            return failure(404, "No endpoints found that can handle the requested parameters.")
        return GOOD

    server.respond = respond
    first = first_reply(config=service("openrouter", "a/b", temperature=0, logprobs="true"))
    assert (first.status, first.omitted) == ("ok", lacking)
    assert bodies(server)[0]["plugins"] == [{"id": "context-compression", "enabled": False}]


@pytest.mark.parametrize(
    ("is_byok", "fee", "each"), [(True, 0, 0.01), (True, 0.002, 0.012), (False, 0.01, 0.01)]
)
def test_openrouter_charges_to_the_users_own_key_count(service, server, is_byok, fee, each):
    """OpenRouter's `usage-accounting.mdx` and `api_reference/overview.mdx`."""
    charged = {"cost": fee, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 0.01}}
    server.respond = lambda *_: (200, completion() | {"usage": usage(10, 5) | charged})
    config = service("openrouter", "deepseek/deepseek-v4-flash", max_tokens=100)
    has_price = "@" not in Path(config).read_text()
    run = run_of(5, config=config, max_cost=0.05 if has_price else None)
    assert run.transitions.usage[0]["cost"] == pytest.approx(each)
    assert not has_price or 0.02 <= each * len(server.requests) <= 0.05


@pytest.mark.parametrize("headers", [{"Retry-After": 0.1}, {}])
def test_openrouters_in_flight_budget_is_a_rate_limit(service, server, headers):
    """OpenRouter's `api_reference/limits.mdx`."""
    reason = {"reason": "in_flight_budget_exhausted"}
    full = failure(402, "Retry later, or add credits.", headers, code=402, metadata=reason)
    server.respond = lambda n, _: GOOD if n > 1 else full
    first = first_reply(config=service("openrouter", "a/b"))
    assert (first.status, first.retries) == ("ok", ["rate limit"])


def typed(status, error_type):
    return failure(
        status, "Provider returned error", code=status, metadata={"error_type": error_type}
    )


def inside_a_choice(response):
    body = completion("", finish="error")
    body["choices"][0] |= response[1]
    return 200, body


@pytest.mark.parametrize(
    ("provider", "block"),
    [
        ("openai", failure(400, "Invalid prompt.", code="invalid_prompt")),
        ("openrouter", typed(400, "refusal")),
        ("openrouter", typed(400, "content_policy_violation")),
        ("openrouter", (200, typed(400, "refusal")[1])),
        ("openrouter", inside_a_choice(typed(400, "refusal"))),
        ("openrouter", failure(403, "Request blocked: prompt injection patterns detected")),
    ],
)
def test_a_blocked_prompt_is_one_refusal(service, server, provider, block):
    """openai/codex, issue 7250, and OpenRouter's `errors-and-debugging.mdx`."""
    server.respond = lambda n, _: GOOD if n > 1 else block
    for _ in range(2):
        run = run_of(2, config=service(provider, "fake"), concurrency=1, out="r")
    assert replies_of(run).status.tolist() == ["refused", "ok", "ok", "ok"]
    assert run.complete and len(server.requests) == 4


def test_a_prompt_that_openrouter_finds_malformed_is_no_refusal(service, server):
    server.respond = lambda *_: typed(400, "invalid_prompt")
    assert first_reply(config=service("openrouter", "fake")).status == "error"


def quota(period):
    violation = {"quotaId": f"GenerateRequests{period}PerProjectPerModel-FreeTier"}
    details = [{"violations": [violation]}, {"retryDelay": "0.1s"}]
    return failure(429, "You exceeded your current quota.", code=429, details=details)


WORKSPACE = "You have reached your specified workspace API usage limits."
SPEND_CAP = {"error_code": "enforced_spend_limit_reached"}
TOO_LARGE = "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 36278."


@pytest.mark.parametrize(
    ("provider", "limit", "cause"),
    [
        ("anthropic", failure(400, WORKSPACE, type="invalid_request_error"), "spending limit"),
        ("anthropic", failure(429, type="rate_limit_error", details=SPEND_CAP), "spending limit"),
        ("openai", failure(429, code="project_spend_limit_exceeded"), "spending limit"),
        ("openai", failure(429, TOO_LARGE, code="rate_limit_exceeded"), "Lower max_tokens"),
        ("gemini", quota("PerDay"), "quota for the day"),
    ],
)
def test_a_lasting_limit_stops_the_agent_at_once(service, server, capsys, provider, limit, cause):
    """Anthropic's errors page, OpenAI's spend-limits guide, Aider's issue 1880, and Google's
    `QuotaFailure`."""
    server.respond = lambda *_: limit
    run_of(5, config=service(provider, "fake"), concurrency=1)
    assert cause in capsys.readouterr().err
    assert len(server.requests) == 1


def test_a_quota_by_the_minute_passes(spec, server):
    server.respond = lambda n, _: GOOD if n > 1 else quota("PerMinute")
    assert first_reply(agents=spec).retries == ["rate limit"]


def test_reasoning_that_spends_the_limit_is_truncated_and_billed(spec, server):
    """LiteLLM's `llms/openai/common_utils.py`."""
    said = "Could not finish the message because max_tokens or model output limit was reached."
    server.respond = lambda *_: failure(400, said)
    config = configure(spec, max_tokens=1000, price="{ input = 0, output = 100 }")
    first = first_reply(config=config)
    assert (first.status, first.usage["output_tokens"]) == ("truncated", 1000)
    assert first.usage["cost"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("provider", "model", "is_marked"),
    [
        ("openai", "gpt-5.6", True),
        ("openai", "gpt-6-sol", True),
        ("openrouter", "openai/gpt-5.6-luna", True),
        ("openai", "gpt-5.2", False),
        ("azure", "gpt-35-turbo", False),
    ],
)
def test_the_shared_history_gets_openais_breakpoint(service, server, provider, model, is_marked):
    """`ChatCompletionContentPartTextParam` in OpenAI's SDK, and its prompt-caching guide."""
    server.respond = lambda *_: (200, completion("A"))
    config = service(provider, model)
    assert arena.run(config=config, tasks="delegate", items=write_items(4), settings=BRIEF).complete
    marked = [body["messages"] for body in bodies(server) if "breakpoint" in json.dumps(body)]
    assert len(marked) == 2 * is_marked
    for *shared, _ in marked:
        assert shared[-1]["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}


VLLM = (
    "This model's maximum context length is 4096 tokens. However, you requested {limit} output "
    "tokens and your prompt contains at least {least} input tokens."
)


@pytest.mark.parametrize(("words", "tokens_a_word"), [(10, 1), (3500, 1), (900, 4)])
def test_the_limit_fits_a_small_context(spec, server, words, tokens_a_word):
    """vllm-project/vllm, issue 42474."""

    def respond(number, body):
        limit = body.get("max_tokens", 1)
        if tokens_in(body["messages"][:1]) * tokens_a_word + limit > 4096:
            return failure(400, VLLM.format(limit=limit, least=max(4097 - limit, 1)))
        return GOOD

    server.respond = respond
    replies = replies_of(arena.run(agents=spec, items=long_item(words), settings=SINGLE))
    assert replies.status.tolist() == ["ok"] * 3
    assert replies.sent.iloc[-1].get("max_tokens") == bodies(server)[-1].get("max_tokens")
    if words == 10:
        assert len(server.requests) == 4 and replies.sent.iloc[0]["max_tokens"] > 3800


def test_a_prompt_beyond_the_context_stays_an_error(spec, server):
    server.respond = lambda *_: failure(400, VLLM.format(limit=0, least=4097))
    assert first_reply(agents=spec).status == "error"
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("complaint", "most"),
    [
        ("max_tokens is too large: 32768. This model supports at most 16384 tokens.", 16_384),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("maxOutputTokens is 32768, but the range is from 1 to 8193 (exclusive).", 8192),
        ("max_tokens is too large.", 4096),
    ],
)
def test_the_limit_fits_the_models_maximum(spec, server, complaint, most):
    server.respond = lambda _, body: GOOD if body["max_tokens"] <= most else failure(400, complaint)
    assert replies_of(run_of(agents=spec)).sent.tolist() == [{"max_tokens": most}] * 3
    assert len(server.requests) == 4


def test_an_unknown_reasoning_model_can_finish(spec, server):
    """OpenAI's reasoning guide advises room for 25,000 tokens."""

    def respond(number, body):
        if body["max_tokens"] <= 25_000:
            return 200, completion(None, "length") | {"usage": usage(10, body["max_tokens"])}
        return 200, completion(reasoning_content="Hm.") | {"usage": usage(10, 25_000)}

    server.respond = respond
    run = run_of(agents=spec, wrap="reflect")
    assert set(replies_of(run).status) == {"ok"}


@pytest.mark.parametrize(
    ("model", "usual", "in_a_task_with_its_own"),
    [
        ("openai/gpt-5", 32_768, 32_768),
        ("openai/gpt-4.1", 4096, 16_384),
        ("openai/gpt-3.5-turbo", 4096, 4096),
        ("deepseek/deepseek-r1", 8192, 8192),
    ],
)
def test_the_default_limit_is_the_models_and_the_dry_runs(
    server, monkeypatch, model, usual, in_a_task_with_its_own
):
    config = through_litellm(model, server, monkeypatch)
    foreseen = arena.dry_run(config=config, items=write_items(1), settings=SINGLE)
    assert list(first_reply(config=config).sent.values()) == [usual]
    assert foreseen.output_tokens_high.sum() == 3 * usual
    run = arena.run(config=config, tasks="source-monitoring", limit=1)
    labelled = replies_of(run).query("node == 'label'").iloc[0]
    assert in_a_task_with_its_own in labelled.sent.values()


def test_a_system_prompt_joins_the_tasks_own(spec, server):
    """vllm-project/vllm, issue 41114: Qwen's and Gemma's templates take one system message."""
    server.respond = lambda *_: (200, completion("A"))
    config = configure(spec, system='"Be brief."')
    run = arena.run(config=config, tasks="delegate", items=write_items(4), settings=BRIEF)
    for system, *turns in (body["messages"] for body in bodies(server)):
        assert system["content"].startswith("Be brief.\n\nYou are taking a quiz.")
        assert [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + [
            "user"
        ]
    assert replies_of(run).messages.iloc[0] in [body["messages"] for body in bodies(server)]


@pytest.mark.parametrize(("concurrency", "most_unanswered"), [(1, 3), (8, 24)])
def test_a_server_that_goes_silent_is_given_up(spec, server, capsys, concurrency, most_unanswered):
    """A place in flight takes one timeout for each request, so three requests bound its time."""
    server.respond = lambda number, _: GOOD if number <= 20 else endless()
    run = run_of(100, agents=spec, concurrency=concurrency, timeout=1.5)
    assert "Every call times out" in capsys.readouterr().err
    assert len(server.requests) - 20 <= most_unanswered
    assert replies_of(run).retries.map(len).max() <= 2


def test_a_server_that_recovers_once_its_load_is_down_is_not_given_up(server):
    """As with a server that queues: all eight calls time out, and so do the first two retries."""
    server.respond = lambda number, _: endless() if 20 < number <= 20 + 8 + 2 else GOOD
    assert run_of(30, agents=f"fake@{server.url}", concurrency=8, timeout=1.5).complete
