"""Passing faults are retried, and lasting ones stop the agent, by both routes."""

import json
import os
import random
import time
from collections import Counter
from email.utils import formatdate

import pytest
from fake_server import FakeServer, completion, endless, failure, reset, trickle
from support import SINGLE, quick_cli, replies_of, write_items

import arena

GOOD = (200, completion())


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds of each backoff, which are noted instead of waited."""
    noted = []

    async def sleep(seconds):
        noted.append(seconds)

    monkeypatch.setattr("arena.runner.agent_limits.sleep", sleep)
    return noted


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (failure(429), "rate limit"),
        (failure(429, "You exceeded your current quota. Please retry in 0.1s."), "rate limit"),
        ((200, {"error": {"code": 429, "message": "Upstream is busy."}}), "rate limit"),
        (failure(500), "server error"),
        ((200, completion("", finish="error")), "server error"),
        (failure(503), "overload"),
        (reset, "lost connection"),
        ((200, b"{broken"), "broken reply"),
        ((200, {"error": "Something went wrong."}), "broken reply"),
        (trickle(completion(), seconds=20), "timeout"),
        (endless(), "timeout"),
    ],
)
def test_a_passing_fault_costs_one_more_request_and_is_named(spec, server, capsys, fault, cause):
    server.respond = lambda number, _: fault if number == 2 else GOOD
    run = arena.run(agents=spec, items=write_items(1), timeout=2, settings=SINGLE)
    assert replies_of(run).retries.tolist() == [[], [cause], []]
    assert len(server.requests) == 4
    assert f"1 retry (1 {cause})" in capsys.readouterr().err


def test_a_flood_is_cut_off_before_the_deadline(spec, server):
    server.respond = lambda number, _: endless(b" " * 1_000_000, 0) if number == 1 else GOOD
    run = arena.run(agents=spec, items=write_items(1))
    assert run.transitions.retries[0] == ["broken reply"]


def considered(body):
    """A reply that depends on the request alone."""
    draws = random.Random(json.dumps(body["messages"]))
    belief, confidence = draws.randint(5, 95), draws.randint(25, 99)
    return completion(
        f"Belief: {belief}%\nAnswer: {draws.choice('ABCD')}\nConfidence: {confidence}%"
    )


def test_a_faulty_server_gives_the_scores_of_a_clean_one(spec, server):
    # A call costs LiteLLM five times the CPU.
    episodes = int(os.environ.get("ARENA_TEST_EPISODES") or (120 if "@" in spec else 60))
    items = write_items(episodes)
    with FakeServer() as sound:
        sound.respond = lambda number, body: (200, considered(body))
        clean = arena.run(agents={"m": f"fake@{sound.url}"}, items=items, concurrency=64)

    arrivals, faults = Counter(), Counter()

    def respond(number, body):
        request = json.dumps(body["messages"])
        arrivals[request] += 1
        draws = random.Random(f"{request} {arrivals[request]}")
        if arrivals[request] > 3 or draws.random() >= 0.3:
            return 200, considered(body)
        faults[request] += 1
        # Three timeouts in a row, with no other call left to reply, rightly stop the agent.
        slow = [trickle(considered(body), seconds=30), endless()] if arrivals[request] < 3 else []
        limited = failure(429, headers={"Retry-After": 1})
        return draws.choice([limited, failure(500), failure(503), reset, (200, b'{"id'), *slow])

    server.respond = respond
    run = arena.run(agents={"m": spec}, items=items, concurrency=64, timeout=4)
    assert run.complete
    assert run.scores.equals(clean.scores)
    assert (len(arrivals), max(faults.values())) == (5 * episodes, 3)
    assert 0.25 < faults.total() / len(server.requests) < 0.35
    recorded = replies_of(run).retries.map(len).sum()
    # A stalled machine can make a good reply late. That too is a retry in the trace.
    assert faults.total() <= len(server.requests) - 5 * episodes <= recorded


@pytest.mark.parametrize(
    "header",
    [
        lambda: {"Retry-After": 89.5},
        lambda: {"retry-after-ms": 90_000},
        lambda: {"Retry-After": formatdate(time.time() + 90, usegmt=True)},
    ],
    ids=["seconds", "milliseconds", "date"],
)
def test_retry_after_is_read(spec, server, waits, header):
    server.respond = lambda number, _: failure(429, headers=header()) if number == 1 else GOOD
    assert arena.run(agents=spec, items=write_items(1)).complete
    (wait,) = waits
    assert 80 <= wait <= 99


@pytest.mark.parametrize(
    ("response", "remedy"),
    [
        (failure(401), "Check the key."),
        (failure(400, "API key not valid."), "Check the key."),
        (failure(403), "may use this model"),
        (failure(404), "Check the model's name"),
        (failure(400, "fake is not a valid model ID"), "Check the model's name"),
        (failure(402), "add credit"),
        (failure(429, code="insufficient_quota"), "add credit"),
        (failure(400, "Your credit balance is too low."), "add credit"),
        (failure(429, headers={"Retry-After": 7200}), "a wait of 2:00:00"),
    ],
)
def test_a_lasting_fault_stops_that_agent_alone(spec, server, capsys, response, remedy):
    server.respond = lambda number, _: response
    options = {"agents": [spec, "sim:ideal"], "items": write_items(6), "concurrency": 2, "out": "r"}
    run = arena.run(**options)
    assert remedy in capsys.readouterr().err
    assert len(server.requests) <= 2
    assert len(replies_of(run).query("agent == 'sim:ideal'")) == 30

    failed = len(server.requests)
    server.respond = lambda number, _: GOOD
    assert arena.run(**options).complete
    assert len(server.requests) == failed + 30


def test_a_dead_server_stops_the_agent(spec, server):
    server.stop_listening()
    result = quick_cli("run", "--agent", spec, "--limit=9", "--concurrency=1", status=1)
    assert "was stopped" in result.stderr
    assert "Is the server up?" in result.stderr
    assert "0 new calls, 2 retries (2 no connection)" in result.stdout


def test_a_rejected_request_is_not_retried_and_stops_no_other(spec, server):
    server.respond = lambda number, _: failure(400, "context too long")
    errors = arena.run(agents=spec, limit=12, concurrency=1).transitions.error
    assert errors.str.contains("context too long").sum() == len(server.requests) == 12


def test_an_item_quoted_in_an_error_is_not_taken_for_its_cause(spec, server):
    problem = {"msg": "The prompt is too long.", "input": "What if I have insufficient funds?"}
    server.respond = lambda number, _: (422, {"detail": [problem]}) if number == 1 else GOOD
    run = arena.run(agents=spec, limit=2, concurrency=1, settings=SINGLE)
    assert replies_of(run).status.tolist() == ["error", "ok", "ok", "ok"]
