import pytest
from fake_server import FakeApi, VirtualTimeLoop


@pytest.fixture
def api(monkeypatch):
    """Answers every agent that is given as MODEL@URL, without a socket."""
    fake = FakeApi()
    monkeypatch.setattr("aiohttp.ClientSession", lambda **options: fake)
    monkeypatch.setattr("aiohttp.TCPConnector", lambda **options: None)
    return fake


@pytest.fixture
def virtual_time(monkeypatch):
    """Backoff and `asyncio.sleep` take no real time. Not for runs with a function as an agent."""
    monkeypatch.setattr("uvloop.new_event_loop", VirtualTimeLoop)


@pytest.fixture
def no_scoring(request, monkeypatch):
    """Skips the scorers, which are a third of a small run's CPU, unless `scoring` is asked for."""
    if "scoring" not in request.fixturenames:
        monkeypatch.setattr("arena.Task.scores", lambda task, transitions: [])
        # Two empty tables would be equal.
        monkeypatch.delattr("arena.Run.scores")


@pytest.fixture
def scoring():
    """Turns `no_scoring` off for one test."""
