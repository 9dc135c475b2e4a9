import os
import shutil
from pathlib import Path

import pytest
from fake_server import KEY, FakeServer
from hypothesis import settings
from support import EVERYTHING, ROOT

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
# For every fixture and subprocess. The tests of the report unset it.
os.environ["ARENA_NO_REPORT"] = "1"
# The other cores run other tests.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SLOWEST = ["real_server", "installation", "retries", "cluster", "validate", "hf_agent"]
SLOWEST += ["revision_policies", "secrecy", "resume", "user_agents", "command_line"]


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no process is left to finish one alone."""
    places = {f"test_{name}": place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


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


@pytest.fixture
def server():
    with FakeServer() as running:
        yield running


@pytest.fixture(params=["direct", "litellm"])
def spec(request, server, monkeypatch):
    """The fake server's model, by each route in turn."""
    if request.param == "direct":
        monkeypatch.setenv("ARENA_API_KEY", KEY)
        return f"fake@{server.url}"
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    return "openai/fake"


@pytest.fixture(scope="session")
def banks():
    folder = Path(os.environ.get("ARENA_TEST_BANKS") or ROOT.parent / "shared/data/banks")
    if not folder.is_dir():
        pytest.skip("needs the public question banks; set ARENA_TEST_BANKS")
    return folder


@pytest.fixture(scope="session")
def downloads():
    if not EVERYTHING:
        pytest.skip("downloads models or packages; set ARENA_TEST_EVERYTHING=1")


@pytest.fixture(scope="module")
def browser():
    """For a module only: Playwright holds an event loop, which other tests must not meet."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def new_page(browser):
    """Opens a page with cookies of its own. A console error or a dialog fails the test."""
    contexts, faults = [], []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
