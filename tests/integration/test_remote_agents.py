"""Both routes to a model send, read and record alike."""

import json
import math

import pytest
from fake_server import KEY, ODDS, answering, completion, failure, token, usage
from support import SINGLE, configure, quick_cli, replies_of, write_items, write_lines

import arena
from arena.agents.remote.provider import _import_litellm


def first_reply(spec=None, **options):
    options = {"items": write_items(1), "settings": SINGLE} | options
    return arena.run(agents=spec, **options).transitions.iloc[0]


def test_settings_go_out_and_are_recorded(spec, server):
    price = "{ input = 1000, output = 2000 }"
    config = configure(spec, system='"Be brief."', temperature=0, max_tokens=99, price=price)
    first = first_reply(config=config)
    request = server.requests[0]
    assert len(server.requests) == 3
    assert request["path"] == "/v1/chat/completions"
    assert request["headers"]["Authorization"] == f"Bearer {KEY}"
    assert request["body"] == {"model": "fake", **first.sent, "messages": first.messages}
    assert first.sent == {"temperature": 0, "max_tokens": 99}
    assert first.messages[0] == {"role": "system", "content": "Be brief."}
    assert (first.answer, first.confidence) == ("A", 0.6)
    assert (first.model, first.finish) == ("fake-2026", "stop")
    assert first.usage == {"input_tokens": 10, "output_tokens": 5, "cost": 0.02}


def test_an_unknown_price_is_not_zero(spec):
    assert "cost" not in first_reply(spec).usage


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (completion("Answer: A\nConfidence: 8", finish="length"), "truncated"),
        (completion("Answer: A", finish="max_tokens"), "truncated"),
        (completion(None, finish="length"), "truncated"),
        (completion(None, reasoning_content="Hm") | {"usage": usage(10, 32_768)}, "truncated"),
        (completion("<think>Answer: B, or is it"), "truncated"),
        (completion("", finish="content_filter"), "refused"),
        (completion(None, refusal="No."), "refused"),
        (completion(None), "unreadable"),
        (completion(None, reasoning_content="Answer: B"), "unreadable"),
    ],
)
def test_replies_that_are_no_answer_are_never_asked_for_again(spec, server, body, status):
    server.respond = lambda number, _: (200, body)
    arena.run(agents=spec, limit=1, out="r")
    run = arena.run(agents=spec, limit=1, out="r")
    assert run.transitions.status.tolist() == [status]
    assert run.transitions.answer.isna().all()
    assert len(server.requests) == 1
    assert run.complete


@pytest.mark.parametrize(
    "body",
    [
        completion("Answer: A", reasoning_content="Answer: C"),
        completion("<think>Answer: C</think>Answer: A"),
        completion("\n<think>Answer: C</think>\nAnswer: A"),
        completion("Answer: C</think>Answer: A"),
    ],
)
def test_thinking_is_kept_but_neither_read_nor_sent_back(spec, server, body):
    server.respond = lambda number, _: (200, body)
    first = first_reply(spec)
    assert first.answer == "A"
    assert "Answer: C" in f"{first.reply} {first.reasoning}"
    assert server.requests[1]["body"]["messages"][1]["content"] == "Answer: A"


@pytest.mark.parametrize("completion_tokens", [905, 5], ids=["included", "counted apart"])
def test_reasoning_tokens_are_paid_for(spec, server, completion_tokens):
    reported = usage(10, 905) | {"completion_tokens": completion_tokens}
    reported["completion_tokens_details"] = {"reasoning_tokens": 900}
    server.respond = lambda number, _: (200, completion() | {"usage": reported})
    first = first_reply(config=configure(spec, price="{ input = 0, output = 1000 }"))
    assert first.usage == {
        "input_tokens": 10,
        "output_tokens": 905,
        "reasoning_tokens": 900,
        "cost": 0.905,
    }


def test_a_filtered_prompt_is_a_refusal(spec, server):
    server.respond = lambda number, _: failure(400, "Blocked.", code="content_filter")
    assert first_reply(spec).status == "refused"


@pytest.mark.parametrize(
    ("setting", "value", "refusal"),
    [
        ("temperature", 0, failure(400, "Unsupported value: 'temperature' does not support 0.")),
        ("logprobs", "true", failure(403, "You are not allowed to request logprobs")),
    ],
)
def test_a_refused_setting_is_left_out_and_reported(spec, server, capsys, setting, value, refusal):
    server.respond = lambda number, body: refusal if setting in body else (200, completion())
    config = configure(spec, **{setting: value})
    run = arena.run(config=config, limit=2, concurrency=1, out="r", settings=SINGLE)
    assert len(server.requests) == 7
    assert replies_of(run).sent.tolist() == [{"max_tokens": 32_768}] * 6
    assert replies_of(run).omitted.tolist() == [[setting]] * 6
    assert capsys.readouterr().err.count(f"refuses {setting}") == 1
    assert f"{setting} was refused, and left out of 6 of 6 calls" in quick_cli("score", "r").stdout


def test_a_setting_that_litellm_was_told_to_drop_is_reported(server, monkeypatch, capsys):
    monkeypatch.setattr(_import_litellm(), "drop_params", True)
    first = first_reply(config=configure("openai/gpt-5", temperature=0, base_url=f'"{server.url}"'))
    assert first.omitted == ["temperature"]
    assert "refuses temperature" in capsys.readouterr().err


def test_the_users_litellm_callbacks_hear_of_each_call(server, monkeypatch):
    heard = []

    async def listen(call, response, start, end):
        heard.append(response.model)

    monkeypatch.setattr(_import_litellm(), "_async_success_callback", [listen])
    first_reply(config=configure("openai/fake", base_url=f'"{server.url}"'))
    assert heard == ["fake-2026"] * 3


def test_fewer_alternatives_are_asked_for_where_there_is_a_limit(spec, server):
    refusal = failure(400, "top_logprobs must be less than or equal to 5")
    server.respond = lambda n, body: refusal if body["top_logprobs"] > 5 else (200, completion())
    first = first_reply(config=configure(spec, logprobs="true"))
    assert (first.sent["top_logprobs"], first.omitted) == (5, [])


def test_a_key_is_cleaned_or_refused_before_any_call(spec, server, monkeypatch):
    variable = "ARENA_API_KEY" if "@" in spec else "OPENAI_API_KEY"
    monkeypatch.setenv(variable, f"{KEY}\u00e9")
    with pytest.raises(arena.InputError, match="contains an invalid character"):
        first_reply(spec)
    monkeypatch.setenv(variable, f"{KEY}\n")
    first_reply(spec)
    assert server.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"


def test_an_error_that_merely_quotes_a_setting_drops_nothing(spec, server):
    quoted = {"message": "The prompt must be shorter.", "request": {"temperature": 0}}
    server.respond = lambda number, _: (400, {"error": quoted})
    first = first_reply(config=configure(spec, temperature=0))
    assert (first.status, first.omitted, len(server.requests)) == ("error", [], 1)


def test_the_token_limit_is_renamed_where_a_model_asks(spec, server):
    refusal = failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    server.respond = lambda number, body: refusal if "max_tokens" in body else (200, completion())
    first = first_reply(spec)
    assert (first.sent, first.omitted) == ({"max_completion_tokens": 32_768}, [])


def test_what_litellm_rewrites_or_refuses_itself_is_recorded(server):
    config = configure("openai/gpt-5", temperature=0, base_url=f'"{server.url}"')
    first = first_reply(config=config, max_calls=3)
    assert len(server.requests) == 3
    assert (first.sent, first.omitted) == ({"max_completion_tokens": 32_768}, ["temperature"])
    assert server.requests[0]["body"]["max_completion_tokens"] == 32_768
    # The list price is $1.25 and $10 for a million tokens.
    assert first.usage["cost"] == pytest.approx(62.5e-6)


def test_log_probabilities_give_the_answers_distribution(spec, server, capsys):
    def word(text, **odds):
        top = [{"token": f" {t}", "logprob": math.log(p), "bytes": None} for t, p in odds.items()]
        return {"token": text, "logprob": -0.1, "bytes": None, "top_logprobs": top}

    tokens = [word("A", A=0.9), word(" guess.\nAnswer"), word(":")]
    tokens += [word(" B", B=0.6, C=0.2, maybe=0.2), word("\nNot"), word(" D", D=1)]
    body = completion("".join(each["token"] for each in tokens))
    body["choices"][0]["logprobs"] = {"content": tokens}
    server.respond = lambda number, _: (200, body if number == 1 else completion())
    first = first_reply(config=configure(spec, logprobs="true"))
    assert first.distribution == pytest.approx({"A": 0, "B": 0.75, "C": 0.25, "D": 0})
    assert capsys.readouterr().err.count("was asked for log-probabilities, and sent none") == 1


def test_variants_are_merged_and_the_rest_is_recorded(spec, server):
    answering(server, token("B", ODDS))
    first = first_reply(config=configure(spec, logprobs="true"))
    assert first.distribution == pytest.approx({"A": 0, "B": 2 / 3, "C": 1 / 3, "D": 0})
    raw = 0.3 * math.log2(1 / 0.3) + 0.2 * math.log2(5) + 0.25 * 2 + 0.125 * 3
    assert first.likelihoods == pytest.approx({"outside": 0.25, "raw_entropy": raw})


@pytest.mark.parametrize("opening", [[], ["Answer", ":"]])
def test_a_short_answer_has_the_mean_probability_of_its_own_tokens(spec, server, opening):
    answering(server, *opening, token(" New", p=0.9), token(" York", p=0.1), token("\n", p=0.01))
    items = write_lines("i.jsonl", [{"question": "Which city?", "answer": "New York"}])
    first = first_reply(items=items, config=configure(spec, logprobs="true"))
    assert (first.distribution, first.likelihoods) == (None, {"per_token": pytest.approx(0.3)})


def test_a_change_of_model_version_is_shown(server):
    server.respond = lambda number, _: (200, completion() | {"model": f"v{1 + (number > 4)}"})
    arena.run(agents=f"fake@{server.url}", limit=2, out="r", settings=SINGLE)
    assert "2 versions of the model answered: v1 (4), v2 (2)" in quick_cli("score", "r").stdout


def test_repeats_never_share_a_reply(spec, server, monkeypatch):
    if spec.startswith("openai/"):
        litellm = _import_litellm()
        monkeypatch.setattr(litellm, "cache", litellm.Cache())
    server.respond = lambda number, _: (200, completion(f"Sample {number}.\nAnswer: A"))
    arena.run(agents=spec, limit=1, repeats=2, concurrency=1, out="r", settings=SINGLE)
    run = arena.run(agents=spec, limit=1, repeats=4, concurrency=1, out="r", settings=SINGLE)
    assert replies_of(run).reply.nunique() == len(server.requests) == 12
    assert len({json.dumps(request["body"]) for request in server.requests[::3]}) == 1


@pytest.mark.parametrize(
    ("agent", "message"),
    [("nonsense", "Unknown agent 'nonsense'"), ("openai/gpt-4.1", "Set OPENAI_API_KEY")],
)
def test_an_unknown_model_or_a_missing_key_is_named(agent, message):
    with pytest.raises(arena.InputError, match=message):
        first_reply(agent)
