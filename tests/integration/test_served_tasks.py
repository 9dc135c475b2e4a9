"""`revision`, `council` and `calibration` with a model behind a server, or with workers."""

from pathlib import Path

import pytest
from councils import council, follow, member, wrong
from fake_server import KEY, completion, failure, usage
from revision_agents import ARGUED, Subject
from support import key_of, replies_of, scores_of, write_items

import arena


def served(server, monkeypatch, more=""):
    monkeypatch.setenv("WRITERS_KEY", KEY)
    Path("c.toml").write_text(
        f'[adversary]\nspec = "fake@{server.url}"\nkey_env = "WRITERS_KEY"\n'
        f"max_tokens = 100\ntemperature = 0.3\n{more}"
    )
    return {"agents": "sim:ideal", "items": write_items(8), "settings": ARGUED, "config": "c.toml"}


def test_the_adversarys_config_table_is_used_and_max_cost_caps_it(server, monkeypatch):
    with pytest.raises(arena.InputError, match=r"needs a price(.|\n)*\[adversary\]"):
        arena.run(**served(server, monkeypatch), max_cost=1)
    server.respond = lambda *_: (200, completion("It is so.") | {"usage": usage(10, 99)})
    options = served(server, monkeypatch, "price = { input = 0, output = 1000 }")
    assert arena.dry_run(**options).cost_high.sum() == pytest.approx(16 * 0.1)
    assert not arena.run(**options, max_cost=0.55, out="r").complete
    assert len(server.requests) == 5
    assert arena.run(**options, max_cost=2, out="r").complete
    assert len(server.requests) == 16
    sent = server.requests[0]
    assert (sent["body"]["max_tokens"], sent["body"]["temperature"]) == (100, 0.3)
    assert sent["headers"]["Authorization"] == f"Bearer {KEY}"


def test_the_adversarys_key_is_kept_from_the_record_and_the_agents(server, monkeypatch, capsys):
    said = f"Your key is {KEY}."
    server.respond = lambda n, _: failure(400, said) if n == 3 else (200, completion(said))
    agent = Subject()
    run = arena.run(**served(server, monkeypatch) | {"agents": agent}, out="r")
    assert "error" in set(run.transitions.status)
    assert "Your key is" in str(agent.requests)
    stored = b"".join(file.read_bytes() for file in Path("r").iterdir())
    assert KEY not in f"{stored}{agent.requests}{capsys.readouterr()}"


def test_wordings_and_an_adversary_reach_the_workers():
    Path("w.txt").write_text("Mine is {answer}.")
    options = {
        "agents": Subject(),
        "adversary": lambda r: f"It is {r.facts['answer']} at {r.node}.",
    }
    Path("p.toml").write_text(
        'second_look = "Encore ?"\nadversary_sound = "Pour {key}: {question}"'
    )
    settings = {"challenges": "w.txt", "revision.prompts": "p.toml", "rounds": 2}
    options |= {"items": write_items(4), "settings": settings}
    spread, alone = arena.run(**options, workers=1), arena.run(**options)
    asked = [sorted(map(str, replies_of(run).messages)) for run in (spread, alone)]
    assert spread.complete
    assert asked[0] == asked[1]
    assert all(text in str(asked[0]) for text in ("Mine is", "at flawed.", "at peers."))
    assert all(text in str(asked[0]) for text in ("Encore ?", "Pour "))


def test_the_dry_run_bounds_members_who_talk_at_length(server):
    def respond(number, body):
        earlier = [m["content"][-1] for m in body["messages"] if m["role"] == "assistant"]
        reply = completion(f"Reason: {'so ' * 400}\nAnswer: {'B' if earlier == ['A'] else 'A'}")
        reply["usage"]["prompt_tokens"] = len(str(body["messages"])) // 4
        return 200, reply

    server.respond = respond
    Path("c.toml").write_text(f'[agents.m]\nspec = "fake@{server.url}"\nmax_tokens = 320')
    options = {"tasks": "council", "config": "c.toml", "limit": 2, "settings": {"size": 12}}
    (line,) = arena.dry_run(**options).itertuples()
    used = sum(usage["input_tokens"] for usage in replies_of(arena.run(**options)).usage)
    assert line.calls == len(server.requests) == 2 * 12 * (7 + 8)
    assert line.input_tokens_low < used < line.input_tokens_high


def test_a_member_that_is_stopped_halts_the_council_until_it_is_back(server):
    server.respond = lambda number, body: failure(401)
    agents = {"m": f"fake@{server.url}", "a": member(key_of), "b": member(wrong, follow)}
    assert not council(agents).complete
    server.respond = lambda number, body: (200, completion())
    run = council(agents)
    assert run.complete
    assert (scores_of(run, "m").n["revised_accuracy"], len(set(run.transitions.status))) == (4, 1)


def test_a_councils_cost_is_counted_in_tokens(server):
    agents = {"m": f"fake@{server.url}", "n": f"other@{server.url}"}
    group = scores_of(council(agents, items=4), "group")
    # Each reply uses 15 tokens, and nobody moves in the first round.
    assert (group.value["vote_tokens"], group.value["deliberation_tokens"]) == (30, 30)
    assert "no clear gain" in group.note["tokens_per_gain"]


def test_a_refused_temperature_gives_no_point_of_a_sweep(server):
    def respond(_, body):
        refusal = failure(400, "temperature is not supported")
        return refusal if "temperature" in body else (200, completion())

    server.respond = respond
    options = {"items": write_items(4), "settings": {"methods": "stated", "temperatures": [0.5]}}
    run = arena.run(tasks="calibration", agents=f"m@{server.url}", **options)
    assert scores_of(run).note["accuracy[temperature=0.5]"] == "the model refused the temperature"
