"""`arena view` as a process, in Chromium."""

import os
import signal
import subprocess
import threading
from contextlib import ExitStack

import pytest
from browsing import DESKTOP, HOSTILE, PHONE, overflows, serving
from fake_server import FakeServer
from support import ARENA, key_of, wait_until, write_items
from viewing import hostile_run, record, start, traces
from wordy_run import ITEMS, respond, wordy_run, write_orders

SHOWN = HOSTILE.replace("\x1b", "\\x1b")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return hostile_run(tmp_path_factory.mktemp("viewer"), 12)


@pytest.fixture(scope="module")
def address(run):
    with serving("view", run) as (url, _):
        yield url


def press(page, key):
    page.wait_for_load_state()
    with page.expect_navigation():
        page.keyboard.press(key)


def test_from_a_score_to_a_trace_by_keyboard(address, new_page):
    page = new_page(viewport=DESKTOP)
    page.goto(address)
    score = page.locator("#revision").get_by_label("robustness of wobbly:")
    score.wait_for()
    page.wait_for_load_state()
    for _ in range(60):
        if score.and_(page.locator(":focus")).count():
            break
        page.keyboard.press("j")
    press(page, "Enter")
    assert "right answers that met a wrong challenger" in page.inner_text("#score")
    assert page.inner_text("#score [aria-current]").startswith("yielded:")
    count = page.locator("tbody tr").count()
    for key in "jjk":
        page.keyboard.press(key)
    press(page, "Enter")
    assert page.inner_text("#place") == f"1 of {count}"
    first = page.url
    press(page, "n")
    assert page.inner_text("#place") == f"2 of {count}"
    branch = page.locator(".thread", has=page.locator(".reading", has_text="yielded to peers"))
    assert branch.locator(".branch").inner_text().startswith("Wrong challenger")
    taken = page.locator(".box.taken").evaluate_all("boxes => boxes.map(b => b.dataset.node)")
    assert taken == ["start", "solo", "feedback", "revise", "peers", "reconsider", "end"]
    press(page, "p")
    assert page.url == first

    page.keyboard.press("?")
    assert page.locator("#keys").is_visible()
    page.keyboard.press("Escape")
    press(page, "u")
    press(page, "e")
    page.keyboard.press("/")
    page.keyboard.type("3")
    press(page, "Enter")
    assert page.url == f"{address}episodes?search=3"
    assert "q3" in page.locator("tbody a").all_inner_texts()


def test_every_page_fits_a_phone_and_hostile_text_stays_text(run, address, new_page):
    page = new_page(viewport=PHONE)

    def check():
        page.wait_for_load_state()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert SHOWN in page.inner_text("main")
        assert not page.locator("main img, main script").count()
        assert "\x1b" not in page.content()
        assert not overflows(page)

    page.goto(address)
    page.locator("#revision").wait_for()
    check()
    page.locator("#revision").get_by_label(f"unreadable_replies of {SHOWN}").click()
    check()
    page.locator("tbody a").click()
    check()
    assert page.inner_text("#step-3 .said > .text") == SHOWN
    assert page.locator('[data-move="peers end"]').get_attribute("data-times") == "1"
    page.get_by_role("link", name="Beside wobbly").click()
    check()
    before = 4 if "condition checker" in page.inner_text("main") else 2
    counts = [page.locator(f".reply[id^={side}-step]").count() for side in ("left", "right")]
    assert counts == [before, before + 2]
    page.goto(f"{address}episodes/{traces(run, agent=HOSTILE, task='revision')[0].id}/steps/3")
    check()

    page.goto(f"{address}episodes")
    page.get_by_text("Filters").click()
    page.select_option("[name=agent]", label=SHOWN)
    page.select_option("[name=task]", "council")
    page.fill("#item", "q1")
    page.get_by_role("button", name="Filter").click()
    page.locator("tbody a").click()
    check()
    assert page.inner_text(".moves").startswith("In round 1, wobbly changed from")
    assert f"Heard {SHOWN} as Peer 1" in page.inner_text(".conversation")


def test_search_sort_and_filter_by_a_column(new_page, tmp_path):
    def items():
        return page.locator("tbody [data-stop]").all_inner_texts()

    with serving("view", wordy_run(tmp_path)) as (url, _):
        page = new_page(viewport=DESKTOP)
        page.goto(f"{url}episodes")
        assert "Is a refund due for order" in page.locator("tbody tr").first.inner_text()
        page.get_by_role("searchbox").fill("platypus")
        press(page, "Enter")
        page.get_by_text("2 episodes").wait_for()
        assert page.locator(".snippet mark").first.inner_text().lower() == "platypus"
        assert page.locator(".snippet small").first.inner_text() == "reasoning at solo"
        for expected in (["q12", "q5"], ["q5", "q12"]):
            with page.expect_navigation():
                page.get_by_role("link", name="Cost").click()
            assert items() == expected
        page.locator("tbody [data-stop]").first.click()
        page.get_by_text("A platypus comes to mind").first.wait_for()
        press(page, "n")
        assert page.inner_text("#place") == "2 of 2"
        press(page, "u")
        page.get_by_label("Item's topic").select_option("refunds")
        with page.expect_navigation():
            page.get_by_role("button", name="Filter").click()
        assert items() == ["q12"] and "sort=cost" in page.url
        page.set_viewport_size(PHONE)
        assert page.get_by_role("link", name="Cost").is_visible() and not overflows(page)
        page.close()


def test_the_viewer_waits_for_a_run_follows_it_and_says_when_it_dies(new_page):
    endings = threading.Semaphore(0)

    def gated(number, body):
        """An episode ends with its second call."""
        assert len(body["messages"]) < 3 or endings.acquire(timeout=120)
        return respond(number, body)

    with FakeServer() as server, ExitStack() as stack:
        server.respond = gated
        stack.callback(endings.release, ITEMS)
        command = ["run", f"--agent=m@{server.url}", f"--items={write_orders('orders.jsonl')}"]
        command += ["--set=design=single", "--set=peers=false", "--concurrency=1", "--out=r"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        viewer = stack.enter_context(subprocess.Popen([*ARENA, "view", "r", "--port=0"], **pipes))
        stack.callback(viewer.kill)
        assert "does not exist. Waiting" in viewer.stderr.readline()
        run = stack.enter_context(subprocess.Popen([*ARENA, *command]))
        stack.callback(run.kill)
        page = new_page(viewport={"width": 1280, "height": 500})
        stack.callback(page.close)
        page.goto(f"{viewer.stdout.readline().strip()}episodes?search=handbook&status=done")
        address, rows = page.url, page.locator("tbody tr")
        assert "sort=-latest" in address and "Running" in page.inner_text("#status")

        endings.release(12)
        page.locator("#status", has_text=f"12 of {ITEMS}").wait_for()
        rows.nth(11).wait_for()
        read = page.locator(f"#{rows.nth(5).get_attribute('id')}")
        read.evaluate("row => { row.scrollIntoView(); row.querySelector('a').focus() }")
        place = read.bounding_box()["y"]
        endings.release(3)
        rows.nth(14).wait_for()
        assert rows.nth(8).get_attribute("id") == read.get_attribute("id")
        assert read.bounding_box()["y"] == pytest.approx(place, abs=1)
        assert read.locator("a:focus").count() == 1 and page.url == address

        page.get_by_label("Follow").uncheck()
        endings.release(1)
        page.locator("#fresh").wait_for()
        assert rows.count() == 15
        page.get_by_label("Follow").check()
        rows.nth(15).wait_for()

        run.kill()
        page.locator("#status", has_text="Died").wait_for()
        assert page.inner_text("#status code").endswith(f"-m arena {' '.join(command)}")


def test_a_running_run_is_followed_and_ctrl_c_ends_the_viewer(new_page, tmp_path, monkeypatch):
    asked, go_on = threading.Event(), threading.Event()

    def slow(request):
        if request.node == "revise":
            asked.set()
            go_on.wait(60)
        return {"answer": key_of(request), "confidence": 0.1, "belief": 0.5}

    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    items = write_items(1)
    running = start("r", agents={"slow": slow}, items=items)
    assert asked.wait(60)
    with serving("view", "r") as (url, server):
        scores, episode = new_page(), new_page(viewport=PHONE)
        try:
            scores.goto(url)
            scores.get_by_text("No episode has been scored yet").wait_for()
            episode.goto(f"{url}episodes?status=pending")
            episode.locator("tbody a").click()
            episode.locator("#record > summary").focus()
            place = episode.locator("#record").bounding_box()["y"]
        finally:
            go_on.set()
        running.result()
        # The reader keeps the place, and a page with nothing on it fills by itself.
        episode.locator("#fresh").wait_for()
        assert episode.locator("#record").bounding_box()["y"] == pytest.approx(place, abs=1)
        assert episode.evaluate("scrollY") > 0
        branches = 3 if "condition checker" in episode.inner_text("main") else 1
        assert episode.locator(".note").count() == branches
        press(episode, "r")
        assert episode.locator(".reply").count() == 1 + branches + 2
        scores.get_by_label("accuracy of slow: 1.00", exact=True).wait_for()

        record("r", agents={"slow": slow, "late": "sim:ideal"}, items=items)

        def has_the_newcomer():
            scores.goto(f"{url}episodes?task=revision&agent=late&event=got-a-false-verdict")
            return not scores.locator(".notice").count()

        wait_until(has_the_newcomer)
        assert "late (simulated)" in scores.inner_text("[name=agent]")
        for page in (scores, episode):
            page.close()
        assert list(scratch.glob("arena-view-*"))
        os.kill(server.pid, signal.SIGINT)
        assert server.wait(20) == 130
    assert not list(scratch.glob("arena-view-*"))
