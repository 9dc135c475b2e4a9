"""A cap is never passed, by the server's own bill."""

import asyncio
from collections import Counter
from pathlib import Path

import pytest
from extra_tasks import APPEAL, DEBATE, JUDGED
from fake_server import PRICED, Billing, completion, failure
from support import configure, quick_cli, replies_of, steady, write_items

import arena

pytestmark = pytest.mark.usefixtures("no_scoring")


def test_a_server_that_ignores_the_limit_is_found_out_by_one_call(api, capsys):
    api.respond = bill = Billing(output=lambda draws, limit: 4 * limit)
    for _ in range(3):
        config = configure(f"fake@{api.url}", **PRICED)
        arena.run(config=config, limit=40, concurrency=32, max_cost=3, out="r")
    assert 2 < bill.total <= 3
    assert "cost more than its price and max_tokens allow" in capsys.readouterr().err


def test_the_cap_covers_resumes_and_raising_it_goes_on(scoring, api):
    api.respond = bill = Billing()
    config = configure(f"fake@{api.url}", **PRICED)
    command = ["run", "--config", config, "--items=builtin", "--limit", 6]
    stopped = quick_cli(*command, "--max-cost", 1, status=1)
    assert "--max-cost is $1.00. Raise it" in stopped.stderr
    assert f"${bill.total:.3f}".rstrip("0") in stopped.stdout
    assert "0 new calls" in quick_cli(*command, "--max-cost", 1, status=1).stdout
    assert bill.total <= 1
    assert "in all 30 calls" in quick_cli(*command, "--max-cost", 4).stdout
    assert len(api.requests) == 30
    unbroken = arena.run(config=config, items="builtin", limit=6)
    assert arena.load("runs/revision-1").scores.equals(unbroken.scores)


def test_a_price_given_later_applies_to_what_was_used_before(api):
    api.respond = bill = Billing()
    spec = f"fake@{api.url}"
    arena.run(config=configure(spec, max_tokens=100), limit=1, out="r")
    arena.run(config=configure(spec, **PRICED), limit=20, max_cost=1, out="r")
    assert 0.85 < bill.total <= 1


def test_a_cap_that_just_suffices_lets_the_run_end():
    assert arena.run(agents=steady, items=write_items(4), max_calls=20).complete
    assert not arena.run(agents=steady, items=write_items(4), max_calls=19).complete


def test_simulated_agents_count_only_where_there_is_no_other():
    assert arena.run(agents=["sim:ideal", steady], items=write_items(4), max_calls=20).complete
    assert len(replies_of(arena.run(agents="sim:ideal", limit=5, max_calls=7))) == 7


def test_a_resume_that_is_capped_at_once_changes_nothing(scoring):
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


def test_a_judges_calls_are_capped_at_its_own_price(api):
    api.respond = bill = Billing()
    config = configure(f"fake@{api.url}", **PRICED)
    with Path(config).open("a") as file:
        file.write("\n[agents.subject]\nprice = { input = 0, output = 0 }")
    agents = {"subject": steady, "m": None}
    run = arena.run(agents=agents, tasks=JUDGED, config=config, items=write_items(20), max_cost=2)
    assert 1.85 < bill.total <= 2
    assert "judge" in set(run.transitions.role)


def test_a_cap_in_one_branch_loses_no_reply_of_another():
    made = Counter()

    async def member(request):
        made[request.facts["round"]] += 1
        await asyncio.sleep(0.1)
        return "A"

    options = {
        "tasks": DEBATE,
        "agents": dict.fromkeys("abc", member),
        "items": write_items(1),
        "out": "r",
    }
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


def test_a_stop_in_one_branch_loses_no_reply_of_another(api, virtual_time):
    async def respond(_, body):
        if "your answer is wrong" in body["messages"][-1]["content"]:
            await asyncio.sleep(1)
            return failure(402)
        await asyncio.sleep(2 * (len(body["messages"]) > 1))
        return 200, completion()

    api.respond = respond
    options = {"agents": f"fake@{api.url}", "items": write_items(2), "out": "r"}
    # Both first answers, and then three branches of one item and one of the other.
    assert Counter(replies_of(arena.run(**options)).status) == {"ok": 5, "error": 1}
    api.respond = lambda number, _: (200, completion())
    assert arena.run(**options).complete
    assert len(api.requests) == 10 + 1
