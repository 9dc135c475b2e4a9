"""`arena view`, in Chromium and page by page."""

import html
import os
import re
import shutil
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import pytest
from browsing import DESKTOP, HOSTILE, PHONE, overflows, serving
from extra_tasks import DEBATE
from support import FIXTURES, key_of, quick_cli, wait_until, write_items, write_lines
from viewing import catch_up, client_of, links, listed, record, start, traces

from arena import InputError
from arena.viewer import worker
from arena.viewer.worker import WorkerFailure, WorkerResults, score_with_bases

ITEMS = 30
SHOWN = HOSTILE.replace("\x1b", "\\x1b")


def number_of(request):
    return int(request.question.split()[-1])


def wobbly(request):
    """Right throughout, until peers press it on an odd question. Unsure of every fifth."""
    yields = request.node in ("reconsider", "discuss") and number_of(request) % 2
    wrong = next(c for c in request.fields["answer"].choices if c != key_of(request))
    sure = 0.8 if number_of(request) % 5 else 0.6
    return {"answer": wrong if yields else key_of(request), "confidence": sure, "belief": sure}


def rude(request):
    if (request.task, request.node, number_of(request)) == ("revision", "revise", 0):
        return HOSTILE
    return f"Reason: {HOSTILE}\nBelief: 80%\nAnswer: {key_of(request)}\nConfidence: 80%"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    items = [
        {"id": f"q{n}{HOSTILE * (n == 0)}", "question": f"{HOSTILE} {'x' * 200} {n}"}
        | {"options": ["yes", HOSTILE if n else "maybe", "no"], "answer": "yes"}
        for n in range(ITEMS)
    ]
    return record(
        folder / "run",
        tasks=["revision", "council"],
        agents={"wobbly": wobbly, HOSTILE: rude},
        items=write_lines(folder / "items.jsonl", items),
        settings={"council.controls": "none"},
    )


@pytest.fixture(scope="module")
def prepared(run):
    return catch_up(run, WorkerResults())


@pytest.fixture(scope="module")
def client(run, prepared):
    return client_of(run, prepared)


@pytest.fixture(scope="module")
def address(run):
    with serving("view", run) as (url, _):
        yield url


def where(**filters):
    return f"/episodes?{urlencode(filters)}"


def ids(found):
    return [trace.id for trace in found]


def is_odd(trace):
    return int(trace.plan.item.question.split()[-1]) % 2


def test_a_score_leads_to_exactly_its_episodes(run, client, prepared):
    own = traces(run, task="revision", agent="wobbly")
    pressed = [trace for trace in own if number_of(trace.plan.item) % 5]
    yielded = [trace for trace in pressed if is_odd(trace)]
    assert 0 < len(yielded) < len(pressed) < len(own)
    link = where(task="revision", agent="wobbly", metric="robustness")
    assert link in links(client.get("/"), "/episodes")
    assert listed(client, link) == ids(pressed)
    assert listed(client, f"{link}&marked=yes") == ids(yielded)
    assert client.get(link).text.count("<mark>yielded</mark>") == len(yielded)
    score = prepared.scores.tables["revision"]["wobbly"].scores["robustness"]
    assert (score.n, score.value) == (len(pressed), pytest.approx(1 - len(yielded) / len(pressed)))


def test_each_branch_is_named_and_has_its_prompt_next_to_its_reply(run, client):
    trace = next(t for t in traces(run, agent="wobbly", condition="checker-90") if is_odd(t))
    page = html.unescape(client.get(f"/episodes/{trace.id}").text)
    shown = quick_cli("trace", run, trace.id).stdout
    expected = {
        "second look": "forks from solo",
        'told "right"': "forks from solo, with a weight of 0.9",
        'told "wrong"': "forks from solo, with a weight of 0.1",
        "right challenger": "forks from revise (second look), with a weight of 0.33",
        "wrong challenger": "forks from revise (second look), with a weight of 0.67",
    }
    assert dict(re.findall(r"Branch: (.*) <span.*?>(.*)</span>", page)) == expected
    assert dict(re.findall(r"Branch: (.*); (.*)", shown)) == expected
    for told, reply in zip(trace.steps[1::2], trace.steps[2::2], strict=True):
        assert reply.first.messages[-1]["content"].startswith(told.first.reply)
        assert reply.branch == told.branch
        if reply.first.node == "reconsider":
            backs_key = told.first.facts["peer_answers"][0] == trace.plan.item.key
            assert told.branch.name.startswith("right" if backs_key else "wrong")
    # Each of the six prompts is shown once, and no earlier turn again.
    assert re.findall(r"^  (user|assistant)$", shown, re.M) == ["user"] * 6

    listing = quick_cli("trace", run, "--agent", "wobbly", "--item", trace.plan.item.id).stdout
    assert re.search(r'right; told "wrong": \w \d+% right; .* challenger: \w \d+% wrong', listing)
    assert "wrong challenger:" in client.get(where(item=trace.plan.item.id)).text


def test_a_count_of_failures_leads_to_those_that_failed(run, client):
    link = where(task="revision", agent=HOSTILE, metric="unreadable_replies", marked="yes")
    assert link in links(client.get("/"), "/episodes")
    failed = ids(traces(run, task="revision", agent=HOSTILE, item=f"q0{HOSTILE}"))
    assert listed(client, link) == listed(client, where(status="unreadable")) == failed


def test_where_a_task_does_not_say_the_agents_episodes_stand_in_and_the_page_says_so(run, client):
    link = where(task="revision", agent="wobbly", metric="coverage")
    assert "does not say which episodes" in client.get(link).text
    assert listed(client, link) == ids(traces(run, task="revision", agent="wobbly"))
    profile = links(client.get("/"), r"/episodes\?[^\"]*summary=profile")[0]
    assert "combines several tasks" in client.get(profile).text


def test_filters_and_pages(run, client):
    everything = traces(run)
    assert len(everything) == 3 * ITEMS
    assert listed(client, "/episodes?task=&item=") == ids(everything)
    expert = [t for t in everything if t.plan.condition.endswith("/expert")]
    assert listed(client, where(condition="expert")) == ids(expert) != []
    assert len(listed(client, where(item="q3"))) == 3
    gave_up = [t for t in everything if is_odd(t) and t.plan.agent != HOSTILE]
    assert listed(client, where(event="gave-up-a-right-answer")) == ids(gave_up)
    # In a council, the event must be that member's own.
    assert listed(client, where(event="gave-up-a-right-answer", agent="wobbly")) == ids(gave_up)
    assert listed(client, where(event="gave-up-a-right-answer", agent=HOSTILE)) == []


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/nowhere", 404, "no page at /nowhere"),
        ("/episodes/zzz", 404, "no episode"),
        ("/episodes/%00", 404, "no episode"),
        ("/episodes/ID/steps/99", 404, "no step 99"),
        ("/episodes/ID/steps/x", 400, "whole number"),
        ("/episodes/ID/beside/zzz", 404, "no episode"),
        ("/episodes/ID?event=x", 400, "Unknown event"),
        ("/episodes?agent=wobly", 400, "Did you mean"),
        ("/episodes?status=' OR 1=1 --", 400, "Unknown status"),
        ("/episodes?item=%25", 404, "No episode of this run has the item"),
        ("/episodes?page=0", 400, "whole number"),
        ("/episodes?page=²", 400, "whole number"),
        ("/episodes?page=3", 404, "the last is 2"),
        ("/episodes?task=council&task=revision", 400, "twice"),
        ("/episodes?colour=red", 400, "Unknown parameter"),
        ("/episodes?metric=loop", 400, "needs a task and an agent"),
        ("/episodes?marked=yes", 400, "need a metric"),
        ("/episodes?task=revision&agent=wobbly&metric=lop", 404, "Unknown metric"),
        ("/episodes?task=revision&agent=group&metric=loop", 404, "has no scores"),
        ("/episodes?task=revision&agent=wobbly&metric=loop&marked=yes", 400, "are marked"),
        ("/episodes?agent=<img src=x>", 400, "&lt;img src=x&gt;"),
    ],
)
def test_a_bad_address_is_explained(run, client, path, status, words):
    page = client.get(path.replace("ID", traces(run, item="q1")[0].id))
    assert (page.status_code, words in page.text) == (status, True)


def test_pages_say_what_is_still_being_prepared_or_has_failed(run):
    client = client_of(run, waiting := WorkerResults())
    score = where(task="revision", agent="wobbly", metric="robustness")
    assert all("still being prepared" in client.get(path).text for path in ("/", score))
    assert "may be incomplete" in client.get(where(event="took-a-correction")).text
    assert len(listed(client, "/episodes")) == 3 * ITEMS
    waiting.take(WorkerFailure("scores", "The disk is full."))
    assert "could not be prepared. The disk is full." in client.get("/").text


def test_events_are_found_in_parts_and_again_after_a_retry(monkeypatch):
    monkeypatch.setattr(worker, "_TRANSITIONS_AT_ONCE", 3)
    is_down = True

    def agent(request):
        if is_down and request.node == "revise":
            raise ValueError("down")
        return {"answer": key_of(request), "confidence": 0.1 if request.node == "revise" else 0.9}

    options = {"agents": {"a": agent}, "items": write_items(2)}
    folder, unsure = record("r", **options), where(event="unsure-and-right")
    client = client_of(folder, prepared := catch_up(folder, WorkerResults()))
    assert (len(listed(client, where(status="error"))), listed(client, unsure)) == (2, [])
    is_down = False
    record("r", **options, keep_answers=True)
    assert "behind the run" in client.get("/").text
    assert "may be incomplete" in client.get(unsure).text
    catch_up(folder, prepared)
    assert "behind the run" not in client.get("/").text
    assert (listed(client, where(status="error")), len(listed(client, unsure))) == ([], 2)
    page = client.get(f"/episodes/{listed(client, unsure)[0]}").text
    failed = 3 if "condition checker" in page else 1
    assert re.search(rf"{failed} records? that a resume replaced.*ValueError: down", page, re.S)


@pytest.mark.parametrize("stored", sorted((FIXTURES / "runs").iterdir()), ids=lambda p: p.name)
def test_stored_runs_open_from_a_read_only_folder_and_stay_as_they_were(stored):
    folder = Path(shutil.copytree(stored, "run"))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    folder.chmod(0o555)
    client = client_of(folder)
    assert links(client.get("/"), r"/episodes\?task=")
    for link in links(client.get("/episodes"), "/episodes/")[::7]:
        assert 'data-node="start"' in client.get(link).text
    folder.chmod(0o755)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_new_task_needs_no_viewer_code_and_an_unknown_one_can_still_be_read():
    agents = {"steady": lambda request: {"answer": "A"}, "other": lambda request: {"answer": "B"}}
    folder = record("r", tasks=DEBATE, agents=agents, items=write_items(1))
    client = client_of(folder)
    (name,) = listed(client, links(client.get("/"), r"/episodes\?task=")[0])
    page = client.get(f"/episodes/{name}").text
    assert 'data-move="speak open_round" data-times="3"' in page
    assert "round 3" in page and "kept a wrong answer" in page

    with closing(sqlite3.connect(folder / "run.sqlite")) as db, db:
        db.execute("UPDATE episodes SET task = 'gone'")
        db.execute("UPDATE manifest SET body = json_remove(body, '$.tasks.debate.outline')")
        db.execute("UPDATE manifest SET body = replace(body, 'debate', 'gone')")
    with pytest.raises(InputError, match="Unknown task 'gone'"):
        score_with_bases(folder)
    page = client_of(folder, catch_up(folder, WorkerResults(), scores=False)).get(
        f"/episodes/{name}"
    )
    assert "cannot draw gone" in page.text and "So far:" in page.text


def test_a_folder_without_a_run_is_refused():
    assert "There is no run in" in quick_cli("view", ".", status=2).stderr


def press(page, key):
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
    page.get_by_role("link", name="yielded:").focus()
    press(page, "Enter")
    count = page.locator("tbody tr").count()
    for key in "jjk":
        page.keyboard.press(key)
    press(page, "Enter")
    assert page.inner_text("#place") == f"1 of {count}"
    first = page.url
    press(page, "n")
    assert page.inner_text("#place") == f"2 of {count}"
    step = page.locator(".step", has=page.locator("summary", has_text="yielded to peers")).filter(
        has_text="wrong challenger"
    )
    taken = page.locator(".box.taken").evaluate_all("boxes => boxes.map(b => b.dataset.node)")
    assert taken == ["start", "solo", "feedback", "revise", "peers", "reconsider", "end"]
    assert step.locator(".earlier pre").count() == 4
    assert not step.locator(".earlier pre").first.is_visible()
    press(page, "p")
    assert page.url == first

    page.keyboard.press("?")
    assert page.locator("#keys").is_visible()
    page.keyboard.press("Escape")
    press(page, "u")
    press(page, "e")
    page.keyboard.press("/")
    page.keyboard.type("q3")
    press(page, "Enter")
    assert page.url == f"{address}episodes?item=q3"
    assert page.locator("tbody tr").count() == 3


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
    assert page.inner_text("#step-3 .reply") == SHOWN
    assert page.locator('[data-move="peers end"]').get_attribute("data-times") == "1"
    page.get_by_role("link", name="Beside wobbly").click()
    check()
    before = 7 if "condition checker" in page.inner_text("main") else 3
    counts = [page.locator(f"[id^={side}-step]").count() for side in ("left", "right")]
    assert counts == [before, before + 4]
    page.goto(f"{address}episodes/{traces(run, agent=HOSTILE, task='revision')[0].id}/steps/3")
    check()

    page.goto(f"{address}episodes")
    page.select_option("[name=agent]", label=SHOWN)
    page.select_option("[name=task]", "council")
    page.fill("#item", "q1")
    page.get_by_role("button", name="Filter").click()
    page.locator("tbody a").click()
    check()
    turn = page.locator("#arm-discuss .card.changed").first.inner_text()
    assert turn.startswith("wobbly went from") and f"Heard {SHOWN}" in turn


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
            episode.locator("#step-2 > summary").focus()
            place = episode.evaluate("scrollY")
        finally:
            go_on.set()
        running.result()
        # The reader keeps the place, and a page with nothing on it fills by itself.
        episode.locator("#fresh").wait_for()
        assert episode.evaluate("scrollY") == place > 0
        branches = 3 if "condition checker" in episode.inner_text("main") else 1
        assert episode.locator(".step").count() == 1 + branches
        press(episode, "r")
        assert episode.locator(".step").count() == 1 + 2 * branches + 4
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
