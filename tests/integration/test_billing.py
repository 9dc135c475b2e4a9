"""A cap is never passed by either route, going by the server's own bill."""

import subprocess
import threading

import pytest
from fake_server import PRICED, Billing, completion, failure, usage
from support import ARENA, configure, quick_cli, replies_of, wait_until

import arena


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


def test_calls_in_flight_at_a_crash_still_count(server):
    release = threading.Event()
    server.respond = lambda number, _: release.wait(60) and (200, completion())
    options = ["--agent", f"fake@{server.url}", "--max-calls", "10", "--out", "r"]
    with subprocess.Popen([*ARENA, "run", *options], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(server.requests) == 8)
        process.kill()
    release.set()
    quick_cli("run", *options, status=1)
    assert len(server.requests) == 10


@pytest.mark.parametrize("cap", [0, 7, 25])
def test_retries_and_every_agent_count_as_calls(spec, server, cap):
    server.respond = lambda number, _: failure(500) if number % 4 == 0 else (200, completion())
    run = arena.run(agents={"a": spec, "b": spec}, limit=20, concurrency=16, max_calls=cap)
    assert len(server.requests) == cap
    assert len(replies_of(run)) == cap - cap // 4


def test_a_money_cap_asks_for_an_unknown_price(spec, server, tmp_path):
    with pytest.raises(arena.InputError, match=r"needs a price for") as asked:
        arena.run(agents=[spec, "sim:ideal"], max_cost=5)
    assert not server.requests
    assert not (tmp_path / "runs").exists()
    suggested = [line for line in str(asked.value).splitlines() if line.startswith("  ")]
    (tmp_path / "c.toml").write_text("\n".join(suggested))
    assert arena.run(agents=spec, config="c.toml", limit=1, max_cost=5).complete
