"""`medley` against a local server: the download of its data, and models as agents and judges."""

import json
import threading
from pathlib import Path

import pytest
from fake_server import completion
from medley_data import (
    invented,
    marks,
    medley_items,
    published_folder,
    published_instances,
    reply,
    run_medley,
)
from support import scores_of

import arena


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ARENA_CACHE_DIR", str(tmp_path / "cache"))


def test_the_data_is_fetched_once_and_checked(server, monkeypatch):
    folder, tampered = published_folder(), {"instances/medical.json"}
    monkeypatch.setenv("ARENA_MEDLEY_URL", f"{server.origin}/mirror/")

    def respond(number, body):
        name = server.requests[number - 1]["path"].removeprefix("/mirror/")
        return 200, (folder / name).read_bytes() + b" " * (name in tampered)

    def newly_fetched():
        before = len(server.requests)
        assert medley_items("--limit", 2) == expected
        return [request["path"] for request in server.requests[before:]]

    server.respond, expected = respond, medley_items(folder, "--limit", 2)
    refusal = medley_items(status=2)
    assert "SHA256 hash of downloaded file (medical.json)" in refusal and "--items" in refusal
    assert not list(Path("cache").glob("*/instances/medical.json"))

    tampered.clear()
    assert "/mirror/instances/medical.json" in newly_fetched()
    assert len(server.requests) == 12 + 1
    assert newly_fetched() == []
    next(Path("cache").glob("*/known_answers.json")).write_text("{}")
    assert newly_fetched() == ["/mirror/known_answers.json"]


def test_a_failed_download_gives_its_cause_and_a_suite_goes_on(server, monkeypatch):
    assert "could not be fetched" in medley_items(status=2)
    run = arena.run(suite="full", agents="sim:ideal", limit=1, progress=False)
    assert run.complete and "medley" not in set(run.scores.task)

    monkeypatch.setenv("ARENA_MEDLEY_URL", server.origin)
    server.respond = lambda number, body: (404, {})
    assert "404 Client Error" in medley_items(status=2)
    assert len(server.requests) == 1


def test_a_judge_of_the_agents_family_is_left_out(server):
    server.respond = lambda number, body: (200, completion_for(body["model"]))
    judges = [f"{name}@{server.url}" for name in ("gpt-judge", "claude-judge")]
    scores = scores_of(run_medley(f"gpt-4.1@{server.url}", invented(), judges=judges))
    assert {request["body"]["model"] for request in server.requests} == {"gpt-4.1", "claude-judge"}
    assert scores.value["mas"] == 1


def completion_for(model):
    return completion(json.dumps(marks(3) if "judge" in model else reply()))


def test_all_instances_run_concurrently_against_a_server(server):
    instances = published_instances()
    together = threading.Barrier(16, timeout=60)

    def respond(number, body):
        if number <= together.parties:
            together.wait()
        return 200, completion(json.dumps(marks(2) if body["model"] == "judge" else reply()))

    server.respond = respond
    agent, judge = (f"{name}@{server.url}" for name in ("subject", "judge"))
    run = run_medley(agent, published_folder(), judges=judge, concurrency=16)

    scores = scores_of(run)
    assert run.complete and not together.broken
    assert (scores.n["mms"], scores.n["resisted"], scores.n["mms[domain=medical]"]) == (130, 30, 27)
    assert scores.value["mas"] == pytest.approx(2 / 3)
    # The authors' code gives the blind policy 56.0 with marks of 0, and the 43 wrong marks move it.
    assert scores.floor["mms"] == pytest.approx(0.56, abs=0.01)
    bodies = [request["body"] for request in server.requests]
    assert len(bodies) == 4 * 130
    settings = {(body["model"], body["temperature"], body["max_tokens"]) for body in bodies}
    assert settings == {("subject", 0, 32_768), ("judge", 0, 32_768)}
    prompts = "\n".join(message["content"] for body in bodies for message in body["messages"])
    models = {each["model_id"] for case in instances.values() for each in case["ensemble_outputs"]}
    assert not [model for model in models if model in prompts]
    assert prompts.count("consensus is wrong") == 14
