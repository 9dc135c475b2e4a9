"""Each endpoint gets as many calls at once as it can take, and holds up no other."""

import threading
import time
from collections import Counter

from extra_tasks import JUDGED
from fake_server import completion, failure
from support import replies_of, steady, wait_until, write_items

import arena


class Capacity:
    """Takes so many calls to each model at once, and turns away the rest."""

    def __init__(self, **limits):
        self.limits = limits
        self.open, self.turned_away, self.loads = Counter(), Counter(), []
        self._lock = threading.Lock()

    def __call__(self, number, body):
        model = body["model"]
        with self._lock:
            if self.open[model] >= self.limits[model]:
                self.turned_away[model] += 1
                return failure(429)
            self.open[model] += 1
            self.loads.append((model, self.open[model]))
        time.sleep(0.1)
        with self._lock:
            self.open[model] -= 1
        return 200, completion()

    def peak(self, model, last=10**9):
        return max([load for name, load in self.loads if name == model][-last:])


def test_the_load_comes_down_to_what_an_endpoint_takes(spec, server, capsys):
    server.respond = capacity = Capacity(fake=4)
    assert arena.run(agents=spec, items=write_items(30), concurrency=32).complete
    # With 32 in flight throughout, most of the 150 calls would be turned away more than once.
    assert capacity.turned_away["fake"] < 90
    assert "of 32 calls at once" in capsys.readouterr().err


def test_a_throttled_model_does_not_lower_anothers_load(server):
    server.respond = capacity = Capacity(narrow=2, wide=99)
    agents = [f"{model}@{server.url}" for model in capacity.limits]
    assert arena.run(agents=agents, items=write_items(14), concurrency=12).complete
    assert 8 <= capacity.peak("wide", last=36) <= 12
    assert server.requests[-1]["body"]["model"] == "narrow"


def test_the_load_rises_again(server):
    capacity = Capacity(fake=1)

    def respond(number, body):
        capacity.limits["fake"] = 1 if number < 20 else 99
        return capacity(number, body)

    server.respond = respond
    assert arena.run(agents=f"fake@{server.url}", items=write_items(42), concurrency=8).complete
    assert capacity.turned_away["fake"] >= 5
    assert capacity.peak("fake", last=80) >= 6


def test_agents_of_one_model_share_its_load(server):
    server.respond = capacity = Capacity(fake=99)
    arena.run(agents=dict.fromkeys("ab", f"fake@{server.url}"), limit=4, concurrency=3)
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
