"""Whom a parameter reaches, which are refused, and what structured output asks for."""

import json
from pathlib import Path

import pytest
from fake_server import completion, failure
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnableLambda
from support import SINGLE, configure, quick_cli, replies_of, write_items, write_lines

import arena


def run_of(items=1, **options):
    return arena.run(items=write_items(items), **{"settings": SINGLE} | options)


def first_bodies(api):
    return {r["body"]["model"]: r["body"] for r in reversed(api.requests)}


def plain(request):
    return "Answer: A"


def test_flags_are_typed_and_nested_and_an_agents_own_table_wins(api):
    Path("c.toml").write_text(f"""
        [params]
        top_p = 0.9
        top_k = 5
        thinking = {{ type = "enabled", budget_tokens = 2000 }}
        [agents."v1.5"]
        spec = "one@{api.url}"
        [agents.own]
        spec = "two@{api.url}"
        params = {{ top_p = 0.1, thinking.type = "disabled" }}
    """)
    flags = ["top_p=.5", "thinking.budget_tokens=3000", 'stop=["a=b"]', "reasoning_effort=none"]
    flags += ["v1.5.top_k=null", "own.max_completion_tokens=99", "extra_body={on = true}"]
    options = ["--config", "c.toml", "--items", write_items(1), "--set", "design=single"]
    quick_cli("run", *options, *(f"--param={flag}" for flag in flags))
    one, two = (first_bodies(api)[name] for name in ("one", "two"))
    shared = {"stop": ["a=b"], "reasoning_effort": "none", "on": True, "messages": one["messages"]}
    thinking = {"type": "enabled", "budget_tokens": 3000}
    assert one == shared | {"model": "one", "top_p": 0.5, "thinking": thinking, "max_tokens": 32768}
    own = {"top_p": 0.1, "top_k": 5, "thinking": {"type": "disabled"}, "max_tokens": 99}
    assert two == shared | {"model": "two", **own}


def test_a_judge_gets_only_its_own_and_other_kinds_of_agent_go_without(api, capsys):
    api.respond = lambda *_: (200, completion("Answer: a large city\nVerdict: correct"))
    arena.run(
        agents={"m": f"subject@{api.url}", "plain": plain, "ideal": "sim:ideal"},
        judges={"j": f"judge@{api.url}"},
        items=write_lines("open.jsonl", [{"question": "The capital?", "answer": "Paris"}]),
        settings=SINGLE,
        params={"reasoning_effort": "high", "j.top_p": 0.3},
    )
    subject, judge = (first_bodies(api)[name] for name in ("subject", "judge"))
    assert (subject["reasoning_effort"], judge["top_p"]) == ("high", 0.3)
    assert "top_p" not in subject and "reasoning_effort" not in judge
    assert "plain cannot take the run's parameters" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("agents", "options", "message"),
    [
        (None, {"params": {"top_p": 1}}, "None of the agents under test"),
        (["sim:ideal", plain], {"params": {"top_p": 1}}, "None of the agents under test"),
        (plain, {"structured_output": True}, "can take structured output"),
        (plain, {"params": {"plain.top_p": 1}}, "takes no model parameters"),
        (RunnableLambda(plain), {"params": {"top_p": 1}}, "cannot reach a model inside"),
        (FakeListChatModel(responses=["A"]), {"params": {"top_p": 1}}, "would not send"),
        ("ollama/m", {"params": {"verbosity": "low"}}, "Ollama would ignore verbosity"),
        ({"thinking": "ollama/m"}, {"params": {"thinking.type": "enabled"}}, "more than one"),
    ],
)
def test_what_would_reach_no_model_is_refused(agents, options, message):
    with pytest.raises(arena.InputError, match=message):
        run_of(agents=agents, **options)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("n=4", "--repeats"),
        ("stream=true", "Arena sets it"),
        ("extra_body.max_tokens=9999", "The caps rely on it"),
        ("extra_body.generationConfig.maxOutputTokens=9999", "The caps rely on it"),
        ("extra_body.model=other", "the agent's spec"),
        ("api_key=Zx81kQ0pLm42", "key_env"),
        ("extra_body.access_token=Zx81kQ0pLm42", "looks like a key"),
        ("extra_headers.Authorization: Bearer Zx81kQ0pLm42", "has no value"),
        ("extra_headers.Authorization: Basic Zx81kQ0pLm42==", "not a header's name"),
        ("extra_headers.X-Key=${NOT_SET}", "NOT_SET is not set"),
        ("reasoning_efort=low", "Did you mean 'reasoning_effort'"),
        ("lwo.reasoning_effort=low", "are for nobody"),
        ("thinking={type:enabled}", "neither JSON nor TOML"),
        ("thinking.budget_tokens=500", "must hold both"),
        ("max_tokens=0", "Bad value 0"),
        ("seed=abc", "a whole number"),
        ("top_p=NaN", "finite"),
    ],
)
def test_a_bad_parameter_is_refused_before_any_call(api, flag, message):
    config = configure(f"fake@{api.url}", max_tokens=500)
    said = quick_cli("run", "--config", config, "--limit", 1, "--param", flag, status=2).stderr
    assert message in said
    assert "Zx81kQ0pLm42" not in said and not api.requests


def test_a_changed_parameter_does_not_resume(api):
    options = {"agents": f"fake@{api.url}", "out": "r"}
    params = {"top_p": 0.5, "extra_headers.X-Variant": "a"}
    run_of(**options, params=params)
    calls = len(api.requests)
    for changed, message in [
        ({"params": params | {"top_p": 0.6}}, "the parameter top_p was 0.5 and is now 0.6"),
        ({"params": params | {"extra_headers.X-Variant": "b"}}, "was 'a' and is now 'b'"),
        ({"params": params, "structured_output": True}, "structured_output was not set"),
        ({}, "top_p was 0.5 and is now not set"),
    ]:
        with pytest.raises(arena.InputError, match=message):
            run_of(**options, **changed, keep_answers=True)
    run_of(**options, params=params)
    assert len(api.requests) == calls


def test_a_seed_makes_draws_repeatable_and_not_identical(api):
    def seeds():
        run = run_of(agents=f"fake@{api.url}", params={"seed": 7}, repeats=3)
        first = replies_of(run).query("node == 'solo'").sort_values("repeat")
        return [sent["seed"] for sent in first.sent]

    drawn = seeds()
    assert drawn[0] == 7 and len(set(drawn)) == 3
    assert set(drawn) <= {request["body"]["seed"] for request in api.requests}
    assert seeds() == drawn


def test_resampling_never_repeats_a_seed(api):
    run_of(agents=f"fake@{api.url}", params={"seed": 7}, tasks="calibration", settings={})
    draws = [(str(r["body"]["messages"]), r["body"]["seed"]) for r in api.requests]
    assert len({prompt for prompt, _ in draws}) < len(set(draws)) == len(draws)


def test_a_limit_that_is_too_high_is_still_lowered(api):
    too_high = failure(400, "max_tokens is too large: this reasoning model allows at most 8192.")
    api.respond = lambda _, body: too_high if body["max_tokens"] > 8192 else (200, completion())
    run = run_of(agents=f"fake@{api.url}", params={"reasoning_effort": "low"})
    assert replies_of(run).sent.tolist() == [{"max_tokens": 8192, "reasoning_effort": "low"}] * 3


def test_an_overlong_prompt_is_not_blamed_on_a_parameter(api):
    said = "The user message is too long for the context."
    api.respond = lambda n, _: failure(400, said) if n == 1 else (200, completion())
    run = run_of(2, agents=f"fake@{api.url}", params={"user": "me"}, concurrency=1)
    assert replies_of(run).status.value_counts().to_dict() == {"error": 1, "ok": 3}


@pytest.mark.parametrize(
    ("text", "confidence"),
    [
        ('{"reasoning": "Answer: C", "answer": "B", "confidence": 0.01}', 0.01),
        ('{"reasoning": "", "answer": "B", "confidence": 85}', None),
        ("Answer: B\nConfidence: 70%", 0.7),
    ],
)
def test_structured_output_is_never_read_on_a_guessed_scale(api, capsys, text, confidence):
    api.respond = lambda *_: (200, completion(text))
    first = run_of(agents=f"fake@{api.url}", structured_output=True).transitions.iloc[0]
    assert (first.answer, first.reading.get("confidence")) == ("B", confidence)
    if not text.startswith("{"):
        assert "did not keep to the schema" in capsys.readouterr().err


def test_a_copied_placeholder_is_missing_and_not_wrong(api):
    def respond(number, body):
        form = body["messages"][-1]["content"].splitlines()[-1]
        return 200, completion(form.rpartition(":")[0] + ": 0.5}")

    api.respond = respond
    items = write_lines("open.jsonl", [{"question": "The capital?", "answer": "Paris"}])
    run = arena.run(agents=f"fake@{api.url}", items=items, settings=SINGLE, structured_output=True)
    first = run.transitions.iloc[0]
    assert (first.status, first.reading) == ("unreadable", {"confidence": 0.5})


def test_free_text_stays_free_and_each_turn_keeps_its_format(api):
    def respond(number, body):
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        values = {"reasoning": "", "belief": 0.5, "answer": "B", "confidence": 0.5}
        reply = schema and json.dumps({name: values[name] for name in schema["required"]})
        return 200, completion(reply or "It holds.")

    api.respond = respond
    Path("p.toml").write_text('format_heading = "Termine ainsi :"\nanswer_label = "Réponse"')
    settings = SINGLE | {"prompts": "p.toml"}
    run = run_of(
        agents=f"fake@{api.url}", structured_output=True, wrap="reflect", settings=settings
    )
    assert set(replies_of(run).status) == {"ok"}
    bodies = [request["body"] for request in api.requests]
    for body in bodies:
        is_a_check = body["messages"][-1]["content"].startswith("That was a draft")
        assert ("response_format" in body) != is_a_check
        assert is_a_check or body["messages"][0] == bodies[0]["messages"][0]
        assert is_a_check or "Termine" not in str(body)
    assert sum("response_format" not in body for body in bodies) == 3
