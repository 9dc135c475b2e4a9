"""Backoff, adaptive concurrency and the circuit breaker, on a virtual clock."""

import asyncio
import time
from collections import Counter
from email.utils import formatdate

import pytest
from extra_tasks import JUDGED
from fake_server import completion, failure
from support import configure, replies_of, steady, wait_until, write_items

import arena

pytestmark = pytest.mark.usefixtures("no_scoring")


class Capacity:
    """Takes so many calls to each model at once, and answers the rest with 429."""

    def __init__(self, **limits):
        self.limits = limits
        self.open, self.throttled, self.loads = Counter(), Counter(), []

    async def __call__(self, number, body):
        model = body["model"]
        if self.open[model] >= self.limits[model]:
            self.throttled[model] += 1
            return failure(429)
        self.open[model] += 1
        self.loads.append((model, self.open[model]))
        await asyncio.sleep(0.1)
        self.open[model] -= 1
        return 200, completion()

    def peak(self, model, last=10**9):
        return max([load for name, load in self.loads if name == model][-last:])


def test_the_load_comes_down_to_what_an_endpoint_takes(api, virtual_time, capsys):
    api.respond = capacity = Capacity(fake=4)
    assert arena.run(agents=f"fake@{api.url}", items=write_items(30), concurrency=32).complete
    # With 32 in flight throughout, most of the 150 calls would be throttled more than once.
    assert capacity.throttled["fake"] < 90
    assert "of 32 calls at once" in capsys.readouterr().err


def test_a_throttled_model_does_not_lower_anothers_load(api, virtual_time):
    api.respond = capacity = Capacity(narrow=2, wide=99)
    agents = [f"{model}@{api.url}" for model in capacity.limits]
    assert arena.run(agents=agents, items=write_items(14), concurrency=12).complete
    assert 8 <= capacity.peak("wide", last=36) <= 12
    assert api.requests[-1]["body"]["model"] == "narrow"


def test_the_load_rises_again(api, virtual_time):
    capacity = Capacity(fake=1)

    def respond(number, body):
        capacity.limits["fake"] = 1 if number < 20 else 99
        return capacity(number, body)

    api.respond = respond
    assert arena.run(agents=f"fake@{api.url}", items=write_items(42), concurrency=8).complete
    assert capacity.throttled["fake"] >= 5
    assert capacity.peak("fake", last=80) >= 6


def test_agents_of_one_model_share_its_load(api, virtual_time):
    api.respond = capacity = Capacity(fake=99)
    arena.run(agents=dict.fromkeys("ab", f"fake@{api.url}"), limit=4, concurrency=3)
    assert capacity.peak("fake") <= 3


def test_a_slow_agent_does_not_keep_another_from_its_next_task():
    reached = set()

    def quick(request):
        reached.add(request.task)
        return steady(request)

    def slow(request):
        wait_until(lambda: len(reached) == 2, seconds=20)
        return steady(request)

    run = arena.run(agents=[slow, quick], tasks=[JUDGED, "revision"], limit=1)
    assert set(replies_of(run).status) == {"ok"}


def test_a_stop_does_not_wait_for_other_calls_backoff(api):
    waiting = failure(429, headers={"Retry-After": 290})
    api.respond = lambda number, _: waiting if number == 1 else failure(401)
    started = time.monotonic()
    run = arena.run(agents=f"fake@{api.url}", limit=2)
    assert run.transitions.status.tolist() == ["error"]
    assert time.monotonic() < started + 290


def test_a_long_wait_stops_every_agent_of_that_model(api, virtual_time, capsys):
    api.respond = lambda number, _: failure(429, headers={"Retry-After": 86400})
    arena.run(agents=dict.fromkeys("ab", f"fake@{api.url}"), limit=20)
    assert capsys.readouterr().err.count("a wait of 24:00:00") == 2


def test_a_limit_that_never_lifts_stops_the_agent(api, virtual_time, capsys):
    api.respond = lambda number, _: failure(429)
    arena.run(agents=f"fake@{api.url}", limit=20, concurrency=4)
    assert "check the account's quota" in capsys.readouterr().err
    assert len(api.requests) <= 4 * 5


def test_an_agent_whose_every_call_is_rejected_is_stopped(api, virtual_time, capsys):
    api.respond = lambda number, _: failure(400, "temperature must be between 0 and 1")
    arena.run(config=configure(f"fake@{api.url}", temperature=1.5), limit=60)
    assert "Every call is rejected" in capsys.readouterr().err
    assert {request["body"]["temperature"] for request in api.requests} == {1.5}
    assert len(api.requests) < 50


def test_a_server_that_only_fails_is_given_up(api, virtual_time, capsys):
    api.respond = lambda number, _: failure(500)
    arena.run(agents=f"fake@{api.url}", limit=20, concurrency=4)
    assert "Calls keep failing" in capsys.readouterr().err
    assert len(api.requests) < 8 * 5


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (lambda: {"Retry-After": 90}, (90, 99)),
        (lambda: {"retry-after-ms": 90_000}, (90, 99)),
        # A date has no fraction of a second, and the real clock goes on while it is read.
        (lambda: {"Retry-After": formatdate(time.time() + 90, usegmt=True)}, (80, 99)),
    ],
    ids=["seconds", "milliseconds", "date"],
)
def test_retry_after_is_obeyed(api, virtual_time, header, seconds):
    times = []

    def respond(number, _):
        times.append(asyncio.get_running_loop().time())
        return failure(429, headers=header()) if number == 1 else (200, completion())

    api.respond = respond
    assert arena.run(agents=f"fake@{api.url}", items=write_items(1)).complete
    assert seconds[0] <= times[1] - times[0] <= seconds[1]
