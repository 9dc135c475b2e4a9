import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import EVERYTHING, ROOT

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
# For every fixture and subprocess. The tests of the report unset it.
os.environ["ARENA_NO_REPORT"] = "1"
# The other cores run other tests.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SLOWEST = ["every_task_validates", "real_server", "large_samples", "installation", "cluster"]
SLOWEST += ["retries", "hf_agent", "secrecy"]


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no process is left to finish one alone."""
    places = {f"test_{name}": place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def pytest_collection_finish():
    """Otherwise the garbage collector walks every imported module and test, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if EVERYTHING and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure under ARENA_TEST_EVERYTHING: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder, with nobody's real keys or endpoints."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "LANGSMITH_", "LANGCHAIN_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    # Nor does a suite fetch MEDLEY-BENCH from its authors.
    monkeypatch.setenv("ARENA_MEDLEY_URL", (tmp_path / "no-mirror").as_uri())
    for name in ("FORCE_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def no_cost_estimate(request, monkeypatch):
    """It is a fifth of a small run's CPU. Its own tests and the integration tests keep it."""

    async def nothing_to_pay(experiment, **options):
        return []

    if request.path.stem != "test_spending" and request.path.parent.name != "integration":
        monkeypatch.setattr("arena.api.estimate_paid_calls", nothing_to_pay)


@pytest.fixture(scope="session")
def banks():
    folder = Path(os.environ.get("ARENA_TEST_BANKS") or ROOT.parent / "shared/data/banks")
    if not folder.is_dir():
        pytest.skip("needs the public question banks; set ARENA_TEST_BANKS")
    return folder
