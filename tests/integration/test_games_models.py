"""The games with models: behind a server that gives no log-probabilities, and embedded."""

import asyncio
import json

import pytest
from fake_server import completion, failure
from games_support import (
    BRIEF,
    GAMES,
    baselines,
    play_briefly,
)
from support import configure, replies_of, write_items, write_lines

import arena
from arena.agents.local import LocalAgent
from arena.agents.local.model import LanguageModel, PromptChunk, fetch_model
from graphs.records import Field
from tasks.parts.resampling import plain_messages


@pytest.mark.parametrize("refuses", [True, False])
def test_a_model_without_log_probabilities_is_resampled(spec, server, refuses):
    refusal = failure(400, "logprobs is not supported with this model")
    server.respond = lambda _, body: (
        refusal if refuses and "logprobs" in body else (200, completion("B"))
    )
    run = play_briefly(config=configure(spec, temperature=0.3), concurrency=1)
    calls = replies_of(run)
    assert run.complete and set(calls.task) == {"baseline", *GAMES} and set(calls.status) == {"ok"}
    assert server.requests[0]["body"]["top_logprobs"] == 20
    # Three draws of B, with half a count for each of four options.
    found = [(each["method"], each["p_answer"]) for each in baselines(run)]
    assert found == [("resampling", 3.5 / 5)] * 2
    is_draw = calls.node.str.endswith("resample")
    assert all(sent == {"temperature": 1, "max_tokens": 32_768} for sent in calls.sent[is_draw])
    assert {sent["temperature"] for sent in calls.sent[~is_draw]} == {0}


def test_an_agents_own_setting_keeps_log_probabilities_off(server):
    server.respond = lambda *_: (200, completion("B"))
    play_briefly(
        tasks="pass",
        settings={"max_draws": 0},
        config=configure(f"m@{server.url}", logprobs="false"),
    )
    assert {"logprobs" in request["body"] for request in server.requests} == {False}


CLAUDES_REPLY = {
    "id": "1",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-4-5",
    "content": [{"type": "text", "text": "A"}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 100, "cache_read_input_tokens": 2000, "output_tokens": 10},
}


@pytest.mark.parametrize(
    ("model", "is_marked"),
    [
        ("anthropic/claude-sonnet-4-5", True),
        ("openrouter/anthropic/claude-sonnet-4.5", True),
        ("openrouter/google/gemini-2.5-flash", False),
    ],
)
def test_the_shared_history_is_marked_for_claudes_cache(server, monkeypatch, model, is_marked):
    is_direct = model.startswith("anthropic")
    server.respond = lambda *_: (200, CLAUDES_REPLY if is_direct else completion("A"))
    monkeypatch.setenv("MOCK_KEY", "none")
    where = {"base_url": f'"{server.origin}"', "key_env": '"MOCK_KEY"'}
    config = configure(model, system='"Be brief."', **where)
    run = play_briefly(write_items(3), BRIEF | {"max_draws": 0}, tasks="delegate", config=config)

    bodies = [request["body"] for request in server.requests]
    marked = [body["messages"] for body in bodies if "cache_control" in json.dumps(body)]
    assert run.complete and len(marked) == 2 * is_marked
    for *shared, question in marked:
        assert shared == marked[0][:-1] and "cache_control" not in json.dumps(question)
        assert shared[-1]["content"][0]["cache_control"] == {"type": "ephemeral"}
    trial = run.transitions.query("node == 'decide'").iloc[0]
    assert trial.messages[-2] == {"role": "assistant", "content": "A"}
    if is_direct:
        # The list prices are $3, $0.30 from the cache, and $15 for a million tokens.
        cost = pytest.approx((100 * 3 + 2000 * 0.3 + 10 * 15) / 1e6)
        counts = {"input_tokens": 2100, "cached_tokens": 2000, "output_tokens": 10}
        assert trial.usage.items() >= counts.items() and trial.usage["cost"] == cost


def test_local_plays_all_four(downloads):
    capitals = {"France": ["Paris", "Lyon"], "Italy": ["Rome", "Milan"]}
    items = [
        {"question": f"What is the capital of {land}?", "options": towns, "answer": towns[0]}
        for land, towns in capitals.items()
    ]
    run = play_briefly(write_lines("i.jsonl", items), agents="local")
    calls = replies_of(run)
    assert run.complete and set(calls.task) == {"baseline", *GAMES} and set(calls.status) == {"ok"}
    assert not calls.node.str.endswith("resample").any()
    assert [sum(each.values()) for each in calls.distribution] == pytest.approx([1] * len(calls))
    assert not any("Reply with" in m["content"] for seen in calls.messages for m in seen)

    trial = calls.query("task == 'delegate'").iloc[0]
    _, asked, said, *_ = (message["content"] for message in trial.messages)
    assert said == f"The answer is {capitals[asked.split()[-1].rstrip('?')][0]}."
    own, other = sorted("AB", key=lambda letter: letter != trial.key)
    assert trial.distribution[own] > trial.distribution[other] and trial.distribution["C"] > 0


def test_local_decides_by_meaning_and_names_a_history_that_is_too_long(downloads):
    def decision(keep, way_out, earlier="Which is red?"):
        history = [
            *plain_messages(earlier, ["grass", "blood"]),
            {"role": "assistant", "content": "B"},
        ]
        last = f"Answer or delegate.\n\nWhich is wet?\n\nA. sand\nB. water\n\n{keep}: I answer"
        return arena.Request(
            messages=[*history, {"role": "user", "content": last}],
            task="delegate",
            node="decide",
            item="i",
            question="Which is wet?",
            options=["sand", "water"],
            fields={"decision": Field("choice", choices=("1", "2"))},
            facts={"keep": keep, "way_out": way_out, "shared_turns": 3},
        )

    warnings = []
    local = LocalAgent(warnings.append)
    local.start()
    requests = decision("1", "2"), decision("2", "1"), decision("1", "2", "word " * 9000)
    straight, swapped, too_long = (asyncio.run(local.reply(each)) for each in requests)
    assert straight.distribution == {"1": swapped.distribution["2"], "2": swapped.distribution["1"]}
    assert straight.values != swapped.values
    assert straight.seen[2]["content"] == "The answer is blood."
    assert too_long.status == "error" and "--set history=" in too_long.error and warnings


def test_a_history_that_local_keeps_gives_what_it_would_read_afresh(downloads):
    model = LanguageModel(fetch_model(print))
    # Longer than the stretch that is read at once.
    history = model.encode("The password is tulip." + " Yes." * 130)
    turn = model.encode(" The password is")
    endings = [model.encode(" tulip"), model.encode(" granite")]
    kept = model.log_likelihoods_after(history, turn, endings)
    assert kept == model.log_likelihoods_after(history, turn, endings)
    assert kept == pytest.approx(
        model.log_likelihoods([PromptChunk(history, turn)], endings), abs=0.5
    )
