"""Two people take a study at once in Chromium: one at a desk, one on a phone with no scripts."""

from browsing import DESKTOP, HOSTILE, PHONE, overflows
from studying import listed, study
from support import quick_cli, replies_of, write_lines

import arena


def send(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Send").click()


def by_mouse(page):
    for entry in page.locator("fieldset").all():
        entry.locator("label").first.click()
    for box in page.locator("input.percent").all():
        box.fill("70")
    send(page)


def by_keyboard(page):
    page.locator("summary").focus()
    for entry in page.locator(".entry").all():
        page.keyboard.press("Tab")
        page.keyboard.type("40" if entry.locator(".percent").count() else " ")
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_two_participants_finish_at_once(new_page):
    items = [
        {"question": f"{n} {HOSTILE} {'w' * 90}", "options": [HOSTILE, "no"], "answer": "no"}
        for n in range(2)
    ]
    with study("revision", items=str(write_lines("items.jsonl", items))) as url:
        ann, bob = new_page(viewport=DESKTOP), new_page(viewport=PHONE, java_script_enabled=False)
        for page, query in ((ann, "participant=ann"), (bob, "PROLIFIC_PID=bob")):
            page.goto(f"{url}?{query}")
            with page.expect_navigation():
                page.get_by_role("button", name="I agree").click()
        for step in range(6):
            for page, answer in ((ann, by_mouse), (bob, by_keyboard)):
                assert page.locator("h1").inner_text() == f"Item {step // 3 + 1} of 2"
                assert page.locator(".earlier").count() == step % 3
                assert "<img src=x" in page.locator("main").inner_text()
                assert not page.locator("img").count() and not overflows(page)
                answer(page)
            if step == 1:
                ann.go_back()
                bob.reload()
        for page, name in ((ann, "ann"), (bob, "bob")):
            assert page.locator("#code").inner_text() == listed()[name]["code"]
        assert ann.evaluate("document.cookie") == ""
    table = replies_of(arena.load("run"))
    assert table.groupby("repeat").confidence.agg(list).tolist() == [[0.7] * 6, [0.4] * 6]


def test_a_reload_keeps_a_half_filled_form_and_a_reply_stays_text(new_page):
    with study("self-review", each=1, limit=1) as url:
        page = new_page(viewport=PHONE)
        page.goto(url)
        page.get_by_label("participant ID").fill("ann")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        page.locator("fieldset label").nth(2).click()
        page.locator("textarea").fill(f"</textarea>{HOSTILE}")
        page.reload()
        send(page)
        assert "</textarea>=1+1 <img src=x" in page.locator(".said").inner_text()
        assert "Your answer: C." in page.locator(".said").inner_text()
        assert not page.locator("input:checked").count() and not overflows(page)
        by_mouse(page)
    (episode,) = set(arena.load("run").transitions.episode)
    for command in (["trace", "run", episode], ["export", "run", "--format", "csv"]):
        shown = quick_cli(*command).stdout
        assert "onerror" in shown and "\x1b" not in shown
