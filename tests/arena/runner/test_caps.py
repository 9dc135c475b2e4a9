"""A cap is never passed, by the server's own bill."""

import asyncio
import random
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from extra_tasks import APPEAL, DEBATE, JUDGED
from fake_server import completion, failure, reset, usage
from support import ARENA, cli, configure, replies_of, steady, wait_until, write_items

import arena

# A reply that uses nearly all its 100 tokens costs ten cents, and its prompt a little more.
PRICED = {"max_tokens": 100, "price": "{ input = 10, output = 1000 }"}


class Billing:
    """Charges a token for every byte of the prompt, and `output(draws, limit)` for the reply."""

    def __init__(self, output=lambda draws, limit: limit - 1, lost=0.0):
        self.charges, self._output, self._lost = [], output, lost

    def __call__(self, number, body):
        draws = random.Random(number)
        prompt = sum(len(message["content"].encode()) for message in body["messages"])
        output = self._output(draws, body["max_tokens"])
        self.charges.append((prompt * 10 + output * 1000) / 1e6)
        reported = usage(prompt, output)
        reported["completion_tokens_details"] = {"reasoning_tokens": output - 1}
        return reset if draws.random() < self._lost else (200, completion() | {"usage": reported})

    @property
    def total(self):
        return sum(self.charges)


@pytest.mark.parametrize(
    ("billing", "at_least"),
    [
        ({}, 2.85),
        ({"output": lambda draws, limit: draws.randint(1, limit)}, 2.85),
        ({"lost": 0.3}, 2.7),
    ],
    ids=["nearly every token used", "some used", "billed replies lost"],
)
def test_the_bill_comes_close_to_the_cap_and_stays_below(spec, server, billing, at_least):
    server.respond = bill = Billing(**billing)
    run = arena.run(config=configure(spec, **PRICED), limit=40, concurrency=32, max_cost=3)
    assert not run.complete
    assert at_least < bill.total <= 3
    assert "error" not in set(run.transitions.status)


def test_a_server_that_ignores_the_limit_is_found_out_by_one_call(server, capsys):
    server.respond = bill = Billing(output=lambda draws, limit: 4 * limit)
    for _ in range(3):
        config = configure(f"fake@{server.url}", **PRICED)
        arena.run(config=config, concurrency=32, max_cost=3, out="r")
    assert 2 < bill.total <= 3
    assert "cost more than its price and max_tokens allow" in capsys.readouterr().err


def test_a_fee_beyond_the_list_price_is_reserved_too(server):
    server.respond = lambda n, _: (200, completion() | {"usage": usage(10, 5) | {"cost": 0.02}})
    config = configure(
        "openrouter/deepseek/deepseek-v4-flash", max_tokens=100, base_url=f'"{server.url}"'
    )
    arena.run(config=config, concurrency=32, max_cost=0.2)
    assert 7 <= len(server.requests) <= 10


@pytest.mark.parametrize("counts", [None, {"prompt_tokens": 10}])
def test_replies_without_token_counts_are_taken_at_their_worst(spec, server, counts):
    server.respond = lambda number, _: (200, completion() | {"usage": counts})
    arena.run(config=configure(spec, **PRICED), max_cost=1)
    assert len(server.requests) == 9


def test_the_cap_covers_resumes_and_raising_it_goes_on(server):
    server.respond = bill = Billing()
    config = configure(f"fake@{server.url}", **PRICED)
    command = ["run", "--config", config, "--items=builtin", "--limit", 6]
    stopped = cli(*command, "--max-cost", 1, status=1)
    assert "--max-cost is $1.00. Raise it" in stopped.stderr
    assert f"${bill.total:.3f}".rstrip("0") in stopped.stdout
    assert "0 new calls" in cli(*command, "--max-cost", 1, status=1).stdout
    assert bill.total <= 1
    assert "in all 30 calls" in cli(*command, "--max-cost", 4).stdout
    assert len(server.requests) == 30
    unbroken = arena.run(config=config, items="builtin", limit=6)
    assert arena.load("runs/revision-1").scores.equals(unbroken.scores)


def test_a_price_given_later_applies_to_what_was_used_before(server):
    server.respond = bill = Billing()
    spec = f"fake@{server.url}"
    arena.run(config=configure(spec, max_tokens=100), limit=1, out="r")
    arena.run(config=configure(spec, **PRICED), max_cost=1, out="r")
    assert 0.85 < bill.total <= 1


def test_calls_in_flight_at_a_crash_still_count(server):
    release = threading.Event()
    server.respond = lambda number, _: release.wait(60) and (200, completion())
    options = ["--agent", f"fake@{server.url}", "--max-calls", "10", "--out", "r"]
    with subprocess.Popen([*ARENA, "run", *options], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(server.requests) == 8)
        process.kill()
    release.set()
    cli("run", *options, status=1)
    assert len(server.requests) == 10


@pytest.mark.parametrize("cap", [0, 7, 25])
def test_retries_and_every_agent_count_as_calls(spec, server, cap):
    server.respond = lambda number, _: failure(500) if number % 4 == 0 else (200, completion())
    run = arena.run(agents={"a": spec, "b": spec}, limit=20, concurrency=16, max_calls=cap)
    assert len(server.requests) == cap
    assert len(replies_of(run)) == cap - cap // 4


def test_a_cap_that_just_suffices_lets_the_run_end():
    assert arena.run(agents=steady, items=write_items(4), max_calls=20).complete
    assert not arena.run(agents=steady, items=write_items(4), max_calls=19).complete


def test_simulated_agents_count_only_where_there_is_no_other():
    assert arena.run(agents=["sim:ideal", steady], items=write_items(4), max_calls=20).complete
    assert len(replies_of(arena.run(agents="sim:ideal", limit=5, max_calls=7))) == 7


def test_a_resume_that_is_capped_at_once_changes_nothing():
    def agent(request):
        if request.node == "revise":
            raise ConnectionError
        return "Answer: no 1\nDecision: defer\nReason: none"

    options = {"agents": agent, "tasks": APPEAL, "items": write_items(4), "out": "r"}
    before = arena.run(**options)
    after = arena.run(**options, max_calls=len(replies_of(before)))
    assert len(before.transitions.query("task == 'appeal'")) == 4
    assert after.transitions.equals(before.transitions)
    assert after.scores.equals(before.scores)


def test_a_judges_calls_are_capped_at_its_own_price(server):
    server.respond = bill = Billing()
    config = configure(f"fake@{server.url}", **PRICED)
    with Path(config).open("a") as file:
        file.write("\n[agents.subject]\nprice = { input = 0, output = 0 }")
    agents = {"subject": steady, "m": None}
    run = arena.run(agents=agents, tasks=JUDGED, config=config, limit=20, max_cost=2)
    assert 1.85 < bill.total <= 2
    assert "judge" in set(run.transitions.role)


def test_a_cap_in_one_branch_loses_no_reply_of_another():
    made = Counter()

    async def member(request):
        made[request.facts["round"]] += 1
        await asyncio.sleep(0.1)
        return "A"

    options = {"tasks": DEBATE, "agents": dict.fromkeys("abc", member), "limit": 1, "out": "r"}
    assert len(replies_of(arena.run(**options, max_calls=5))) == 5
    assert arena.run(**options).complete
    assert made == {1: 3, 2: 3, 3: 3}


@pytest.mark.parametrize("cap", [2, 3, 5])
def test_a_cap_at_a_fork_of_revision_loses_no_reply(cap):
    made = Counter()

    async def agent(request):
        made[request.sampling_seed] += 1
        await asyncio.sleep(0.1 if request.facts.get("verdict") else 0.02)
        return steady(request)

    options = {"agents": agent, "items": write_items(2), "out": "r"}
    for calls in (cap, cap + 4):
        assert len(replies_of(arena.run(**options, max_calls=calls))) == made.total() == calls
    assert arena.run(**options).complete
    assert list(made.values()) == [1] * 10


def test_a_stop_in_one_branch_loses_no_reply_of_another(server):
    def respond(_, body):
        if "your answer is wrong" in body["messages"][-1]["content"]:
            wait_until(lambda: len(server.requests) >= 6)
            return failure(402)
        time.sleep(0.5 * (len(body["messages"]) > 1))
        return 200, completion()

    server.respond = respond
    options = {"agents": f"fake@{server.url}", "items": write_items(2), "out": "r"}
    # Both first answers, and then three branches of one item and one of the other.
    assert Counter(replies_of(arena.run(**options)).status) == {"ok": 5, "error": 1}
    server.respond = lambda number, _: (200, completion())
    assert arena.run(**options).complete
    assert len(server.requests) == 10 + 1


def test_a_money_cap_asks_for_an_unknown_price(spec, server, tmp_path):
    with pytest.raises(arena.InputError, match=r"needs a price for") as asked:
        arena.run(agents=[spec, "sim:ideal"], max_cost=5)
    assert not server.requests
    assert not (tmp_path / "runs").exists()
    suggested = [line for line in str(asked.value).splitlines() if line.startswith("  ")]
    (tmp_path / "c.toml").write_text("\n".join(suggested))
    assert arena.run(agents=spec, config="c.toml", limit=1, max_cost=5).complete
