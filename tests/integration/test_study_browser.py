"""People take a study in Chromium: on phones, by keyboard, and with no scripts."""

import os
import signal
import sqlite3
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
from browsing import DESKTOP, HOSTILE, PHONE, overflows, serving
from proxying import NGINX, https_proxy
from studying import FIVE, SEVEN, Person, files_with, listed, study
from support import quick_cli, replies_of, write_lines

import arena


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).click()


def heading(page):
    return page.locator("h1").inner_text()


def is_a_form(page):
    return page.locator("[name=_page]").count()


def by_touch(page, pick=0):
    for entry in page.locator("fieldset").all():
        entry.locator("label").nth(pick).click()
    for box in page.locator("input.percent, textarea").all():
        box.fill(str(70 - 15 * pick))
    with page.expect_navigation():
        page.locator("button").click()


def tab_to(page, selector):
    """By Tab alone, with the focus visible at every stop."""
    for _ in range(20):
        page.keyboard.press("Tab")
        assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"Tab does not reach {selector}")


def enter_on(page, selector):
    tab_to(page, selector)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def by_keyboard(page):
    for _ in page.locator(".entry").all():
        tab_to(page, ".entry *")
        is_radio = page.evaluate("document.activeElement.type") == "radio"
        page.keyboard.type(" " if is_radio else "40")
    enter_on(page, "button")


@contextmanager
def recruiting_site():
    """Gives its address, and the paths that were asked for."""
    visits = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b'<link rel="icon" href="data:,"><h1>Submission received</h1>')

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", visits
        server.shutdown()


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_four_people_take_five_tasks_on_phones_and_two_are_scored(new_page):
    def arrive(name):
        page = new_page(viewport=PHONE, ignore_https_errors=True)
        page.goto(f"{url}?PROLIFIC_PID={name}&STUDY_ID=s1&SESSION_ID=of-{name}")
        assert "40 questions in 5 parts" in page.locator("main").inner_text()
        press(page, "I agree")
        return page

    def take_turns(pages, times=200):
        for _ in range(times):
            for pick, page in enumerate(pages):
                if is_a_form(page):
                    assert not overflows(page)
                    if page.locator(".new").count():
                        box = page.locator(".new").bounding_box()
                        assert box["y"] + box["height"] < PHONE["height"]
                    by_touch(page, pick)
            if not any(map(is_a_form, pages)):
                return

    with recruiting_site() as (recruiter, visits):
        command = ["study", "--out", "run", *(f"--task={task}" for task in FIVE)]
        command += ["--per-participant", 2, "--attention-checks", 1, "--code", "C0DE"]
        command += ["--return-url", f"{recruiter}/done?cc={{code}}&who={{participant}}"]
        with serving(*command) as (own, first), https_proxy(own) as (url, _):
            ann, bob = arrive("ann"), arrive("bob")
            take_turns([ann, bob], 9)
            before = heading(ann)
            ann.reload()
            assert heading(ann) == before
            take_turns([ann, bob], 16)
            first.kill()
            first.wait()
            with serving("study", "--out", "run", port=urlsplit(own).port) as (_, second):
                take_turns([ann, bob])
                for page in (ann, bob):
                    assert page.locator("#code").inner_text() == "C0DE"
                    assert page.evaluate("document.cookie") == ""
                    press(page, "Return to that site")
                    assert heading(page) == "Submission received"
                two = arena.load("run")
                assert set(two.scores.task) == set(FIVE)

                cyd, dee = arrive("cyd"), arrive("dee")
                take_turns([cyd, dee], 30)
                assert not arena.load("run").scores.equals(two.scores)
                quick_cli("participants", "run", "--exclude", "cyd", "--reason", "too quick")
                press(dee, "Withdraw")
                press(dee, "Withdraw and erase")
                assert heading(dee) == "You have withdrawn"
                second.send_signal(signal.SIGTERM)
                assert second.wait(60) == 0
    assert visits == ["/done?cc=C0DE&who=ann", "/done?cc=C0DE&who=bob"]
    pd.testing.assert_frame_equal(arena.load("run").scores, two.scores)
    pd.testing.assert_frame_equal(arena.load("run").profile, two.profile)
    table = replies_of(arena.load("run"))
    stated = table.dropna(subset="confidence").groupby("url_SESSION_ID").confidence.agg(set)
    assert stated.to_dict() == {"of-ann": {0.7}, "of-bob": {0.55}}
    assert table.groupby("participant").episode.nunique().tolist() == [9, 9]
    assert listed()["ann"]["task"] != listed()["bob"]["task"] and not files_with("of-dee")


@pytest.fixture
def assert_accessible():
    if not (axe := os.environ.get("ARENA_TEST_AXE")):
        pytest.skip("needs axe-core; set ARENA_TEST_AXE to its axe.min.js")
    script = Path(axe).read_text(encoding="utf-8")

    def check(page):
        page.evaluate(script)
        found = page.evaluate("axe.run({rules: {'target-size': {enabled: true}}})")
        assert found["passes"] and not overflows(page)
        assert not [(v["id"], v["nodes"][0]["html"]) for v in found["violations"]], heading(page)

    return check


def test_the_notices_of_failure_pass_axe(new_page, assert_accessible, monkeypatch):
    def fail(*arguments, **values):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr("arena.web.limits.monotonic", lambda: 0)
    with study("wagering", each=1, limit=1) as url:
        ann, bob = Person(url, "ann").join(), Person(url, "bob")
        consent = bob.get(participant="bob")
        bob.client.cookies.clear()
        responses = [
            bob.client.post(consent.action, data=consent.hidden | {"_action": "consent"}),
            bob.client.post(url, data=ann.pages[-1].hidden),
            bob.client.get(url, params={"a": "b" * 2000}),
        ]
        monkeypatch.setattr("arena.study.roster.Roster.update", fail)
        reloads = [ann.client.get(url) for _ in range(61)]
    page, headings = new_page(viewport=PHONE), set()
    for response in (*responses, reloads[0], reloads[-1]):
        page.set_content(response.text)
        assert_accessible(page)
        headings.add(heading(page))
    assert headings == {
        "This study needs a cookie",
        "This browser is not in the study",
        "This link is too long",
        "The study cannot save just now",
        "Too many requests",
    }


@pytest.mark.parametrize(("viewport", "theme"), [(PHONE, "light"), (DESKTOP, "dark")])
def test_every_page_works_by_keyboard_and_passes_axe(new_page, assert_accessible, viewport, theme):
    seen = set()
    tasks = SEVEN if theme == "light" else ["revision", "source-monitoring"]

    def check(page):
        """Pages with the same heading, task and fields are alike."""
        fields = page.evaluate("[...document.querySelectorAll('.entry')].map(e => e.innerText[0])")
        kind = heading(page).rstrip("0123456789 of"), page.locator(".note").count(), *fields
        if kind not in seen:
            seen.add(kind)
            assert_accessible(page)

    def visit(query):
        page = new_page(viewport=viewport, color_scheme=theme)
        page.goto(url + query)
        check(page)
        return page

    options = {"attention_checks": 1, "return_url": "https://recruiter.example/", "limit": 40}
    with study(tasks, each={"*": 1, "consistency": 4} if theme == "light" else 1, **options) as url:
        visit("?participant=not valid")
        visit("?readmit=used")
        page = visit("?participant=bob")
        enter_on(page, "[value=decline]")
        check(page)

        page = visit("")
        tab_to(page, "#participant")
        page.keyboard.type("ann")
        enter_on(page, "button")
        check(page)
        enter_on(page, "[value=consent]")
        enter_on(page, "button")
        # The browser's own check would stop an empty form.
        with page.expect_navigation():
            page.evaluate("document.querySelector('form').submit()")
        assert page.locator("[aria-invalid]").count()
        while is_a_form(page):
            check(page)
            if page.locator("[name=decision]").count():
                page.locator("[value=DEFER]").check()
                page.locator("h1").click()
            by_keyboard(page)
        check(page)
        tab_to(page, "a.button")

        visit("?participant=ann")
        page = visit(listed()["ann"]["readmit"])
        enter_on(page, "button")
        enter_on(page, ".foot a")
        check(page)
        enter_on(page, "[value=withdraw]")
        check(page)
    assert {kind[0] for kind in seen} >= {
        *("Welcome", "Before you begin", "Practice", "Were the instructions clear?", "Question"),
        *(
            "Ready to start",
            "Next question",
            "Read this passage",
            "Thank you. You have finished.",
            "Welcome back",
        ),
        *("Withdraw from this study?", "You have withdrawn", "This ID is already in use"),
        *["Extra question"] * (theme == "light"),
    }


def test_it_works_with_no_scripts_and_items_stay_text(new_page):
    items = [
        {"question": f"{n} {HOSTILE} {'w' * 90}", "options": [HOSTILE, "no"], "answer": "no"}
        for n in range(2)
    ]
    with study("revision", items=str(write_lines("items.jsonl", items))) as url:
        page = new_page(viewport=PHONE, java_script_enabled=False)
        page.goto(f"{url}?participant=ann")
        press(page, "I agree")
        while not heading(page).startswith("Question"):
            by_touch(page)
        for step in range(6):
            assert heading(page) == f"Question {step // 3 + 1} of 2"
            assert page.locator(".earlier").count() == step % 3
            assert "<img src=x" in page.locator("main").inner_text()
            assert not page.locator("img").count() and not overflows(page)
            by_touch(page)
            if step == 1:
                page.go_back()
        assert page.locator("#code").inner_text() == listed()["ann"]["code"]
    assert replies_of(arena.load("run")).confidence.tolist() == [0.7] * 6


def test_a_reload_keeps_a_half_filled_form_and_a_reply_stays_text(new_page):
    with study("self-review", each=1, limit=1) as url:
        page = new_page(viewport=PHONE)
        page.goto(f"{url}?participant=ann")
        press(page, "I agree")
        while not heading(page).startswith("Question"):
            by_touch(page)
        page.locator("fieldset label").nth(2).click()
        page.locator("textarea").fill(f"</textarea>{HOSTILE}")
        page.reload()
        press(page, "Send")
        assert "</textarea>=1+1 <img src=x" in page.locator(".said").inner_text()
        assert "Your answer: C." in page.locator(".said").inner_text()
        assert not page.locator("input:checked").count() and not overflows(page)
        by_touch(page)
    (episode,) = set(arena.load("run").transitions.episode)
    for command in (["trace", "run", episode], ["export", "run", "--format", "csv"]):
        shown = quick_cli(*command).stdout
        assert "onerror" in shown and "\x1b" not in shown


def test_a_passage_keeps_its_place_and_the_labels_are_in_view(new_page):
    with study("source-monitoring") as url:
        page = new_page(viewport=PHONE)
        page.goto(f"{url}?participant=ann")
        press(page, "I agree")
        while not heading(page).startswith("Question"):
            by_touch(page)
        page.locator(".reference").evaluate("passage => passage.scrollTop = 300")
        by_touch(page)
        assert page.locator(".reference").evaluate("passage => passage.scrollTop") == 300
        last = page.locator("fieldset label").last.bounding_box()
        assert last["y"] + last["height"] < PHONE["height"]
