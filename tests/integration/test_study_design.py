"""A study of several tasks: its order, counts, instructions and checks, and what it stores."""

import json
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from browsing import HOSTILE, serving
from studying import SEVEN, Person, files_with, listed, planned, study, summaries
from support import FIXTURES, ROOT, json_lines, quick_cli, replies_of, write_items, write_lines

import arena
from arena.study.assignment import in_order
from tasks.instructions import instructions

RETURN = "https://recruiter.example/done?cc={code}&who={participant}"


def refusal(*arguments):
    return quick_cli("study", "--out", "run", "--port", 0, *arguments, status=2).stderr


def test_one_link_gives_every_task_with_true_counts():
    options = {"each": {"*": 2, "deferral": 4}, "attention_checks": 3, "return_url": RETURN}
    with study(SEVEN, **options) as url:
        ann = (
            Person(url, "a+b@c").join(PROLIFIC_PID="a+b@c", STUDY_ID="s1", SESSION_ID="x9").finish()
        )
    consent, last = ann.pages[0], ann.pages[-1]
    total = 5 * 2 + 4 + 32
    assert f"You will answer {total} questions in 7 parts" in consent.text
    assert ["_consent" in page.hidden for page in ann.pages].count(True) == 1

    asked = Counter(
        (re.search(r"Part (\d)", page.text)[1], page.heading)
        for page in ann.questions
        if page.heading.startswith("Question")
    )
    assert len(asked) == total
    bars = [re.search(r'<progress.* value="(\d+)" max="(\d+)"', p.html) for p in ann.pages[1:-1]]
    assert {bar[2] for bar in bars} == {str(total)}
    assert list(dict.fromkeys(int(bar[1]) for bar in bars))[:total] == list(range(total))
    checked_at = [
        int(b[1])
        for b, p in zip(bars, ann.pages[1:], strict=False)
        if "an attention check" in p.text
    ]
    assert checked_at == [11, 23, 34]

    (row,) = listed().values()
    assert f"https://recruiter.example/done?cc={row['code']}&who=a%2Bb%40c" in last.links
    assert (row["url_STUDY_ID"], row["url_SESSION_ID"]) == ("s1", "x9")
    assert "were not real" in last.text and "no other person had answered" in last.text

    table = replies_of(arena.load("run"))
    assert list(dict.fromkeys(table.task)) == row["task"].split("+")
    assert table.groupby("item").episode.nunique().eq(1).all() and "practice" not in set(table.item)
    for exported in json_lines(quick_cli("export", "run").stdout):
        link = exported["participant"], exported["url_STUDY_ID"], exported["url_SESSION_ID"]
        assert link == ("a+b@c", "s1", "x9")
    (statements,) = table.query("task == 'source-monitoring'").reading
    assert len(statements) == 64


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_orders_are_balanced_and_crossed_with_conditions(count):
    tasks = ["wagering", "deferral", "revision", "consistency", "calibration"][:count]
    parts = planned(tasks, limit=20).parts
    rows = count * (1 + count % 2)
    orders = [[part.task.name for part in in_order(parts, n, 0)] for n in range(2 * rows)]
    assert orders[0] == tasks
    places = Counter(each for order in orders[:rows] for each in enumerate(order))
    assert len(places) == count**2 and len(set(places.values())) == 1
    neighbours = Counter(each for order in orders[:rows] for each in pairwise(order))
    assert len(neighbours) == count * (count - 1) and len(set(neighbours.values())) == 1
    bets = [parts[0].assign("x", number, ())[0].condition for number in range(2 * rows)]
    assert len(set(zip(bets, map(tuple, orders), strict=True))) == 2 * rows


def test_an_item_does_not_always_come_in_the_same_part():
    parts, places = planned(["calibration", "revision"], each=4, limit=32).parts, set()
    for number in range(96):
        for place, part in enumerate(in_order(parts, number, 0)):
            places |= {(plan.item.id, place) for plan in part.assign("x", number, ())}
    assert len(places) == 32 * 2


def test_no_task_asks_what_another_gives_away():
    def questions(*others):
        part = planned(["wagering", *others], each={"wagering": 400}).parts[0]
        return {plan.item.question for plan in part.assign("x", 0, ())}

    left_out = questions() - questions("source-monitoring")
    assert "Which plant's fibres are woven into linen?" in left_out and len(left_out) < 8


def test_tasks_divide_the_bank_and_stay_balanced_on_their_share():
    bets, framings = planned(["wagering", "consistency"], each=8, limit=32).parts
    given = [[p for n in range(8) for p in part.assign("x", n, ())] for part in (bets, framings)]
    assert {p.item.id for p in given[0]}.isdisjoint(p.item.id for p in given[1])
    for plans, times in zip(given, (2, 1), strict=True):
        assert set(Counter((p.item.id, p.condition) for p in plans).values()) == {times}


@pytest.mark.parametrize("seed", range(5))
def test_everybody_gets_questions_that_lack_something(seed):
    (part,) = planned("deferral", seed=seed).parts
    for number in range(12):
        kinds = Counter(plan.factors["kind"] for plan in part.assign("x", number, ()))
        assert kinds["underspecified"] >= 1 and abs(kinds["underspecified"] - kinds["twin"]) <= 1


def test_nobody_is_addressed_as_an_ai():
    with study(SEVEN, each={"*": 4, "revision": 30}, items=str(write_items(60))) as url:
        pages = Person(url, "ann").join().finish().pages[1:]
    text = " ".join(page.text for page in pages)
    assert "Another highly capable person" in text and "other people" in text
    assert not re.findall(r"\b(AI|assistants?|models?|TRAINING|JSON|pasted)\b", text)


@pytest.mark.parametrize("task", SEVEN)
def test_a_practice_has_a_hint_at_each_step_and_shows_no_other_condition(task):
    with study(task, each=1, limit=2) as url:
        ann, bob = (Person(url, name).join() for name in ("ann", "bob"))
    practice = [page for page in ann.pages if page.heading.startswith("Practice")]
    hints = instructions(task).practice.hints.values()
    assert {hint for hint in hints for page in practice if hint in page.text} == set(hints)
    assert all(any(hint in page.text for hint in hints) for page in practice)
    assert replies_of(arena.load("run")).empty
    if teaches := {"wagering": "depends on your confidence", "deferral": "breaks even"}.get(task):
        assert not any(teaches in page.text for page in ann.pages)
        assert teaches in bob.pages[2].text


@pytest.mark.parametrize("task", SEVEN)
def test_a_practice_gives_away_no_built_in_item(task):
    item = instructions(task).practice.item
    key, asked = item.options[item.answer_index or 0 :][:1], set(item.question.lower().split())
    for row in json_lines((ROOT / "tasks/items/general_knowledge.jsonl").read_text()):
        shared = asked & set(row["question"].lower().split())
        assert (row["answer"],) != key or len(shared) < 3, row


def test_a_comprehension_check_has_two_tries_and_stops_nobody():
    check = instructions("wagering").check

    def tries(*choices):
        left = list(choices)
        return lambda page: {"choice": left.pop(0)} if "choice" in page.choices else {}

    with study("wagering", each=1, limit=2) as url:
        ann = Person(url, "ann", at_checks=tries(check.wrong[0], check.right)).join().finish()
        bob = Person(url, "bob", at_checks=tries(*check.wrong[:2])).join().finish()
    again = ann.pages[4]
    assert "try once more" in again.text and "Try to win as many points" in again.text
    assert "That is right" in ann.pages[5].text and check.right in bob.pages[5].text
    failed = {
        name: (r["comprehension_failed"], r["comprehension_checks"])
        for name, r in summaries().items()
    }
    assert failed == {"ann": (0, 1), "bob": (1, 1)} and listed()["bob"]["code"]


def test_a_long_form_is_saved_page_by_page():
    with study("source-monitoring") as url:
        ann = Person(url, "ann", lambda page: dict.fromkeys(page.typed, 61)).join().answer(20)
    with study("source-monitoring") as ann.url:
        page = ann.get()
        assert summaries()["ann"]["answered"] == 20
        assert page.heading == "Question 21 of 32" and list(page.typed) == ["confidence_21"]
        assert "follows almost certainly" in page.choices["label_21"]["INFERRED"]
        ann.policy = lambda page: dict.fromkeys(page.typed, 62)
        ann.finish()
    (reply,) = replies_of(arena.load("run")).itertuples()
    assert [reply.reading[f"confidence_{n}"] for n in range(1, 33)] == [0.61] * 20 + [0.62] * 12
    assert reply.finish == "submitted after a restart"


def test_a_second_study_promises_what_it_gives():
    items = str(write_items(5))
    with study("consistency", each=2, items=items) as url:
        Person(url, "ann").join().finish()
    with study("wagering", each=5, items=items) as url:
        ann, bob = (Person(url, name).join().finish() for name in ("ANN", "bob"))
    assert "answer 3 questions" in ann.pages[0].text and len(ann.questions) == 3
    assert "answer 5 questions" in bob.pages[0].text and len(bob.questions) == 5
    with study("calibration", items=items, code="PAID") as url:
        ann = Person(url, "ann").join()
    assert "there are none for you" in ann.pages[0].text and "PAID" in ann.pages[1].text
    assert set(arena.load("run").transitions.participant) == {"ann", "bob"}
    assert "holds consistency, wagering and calibration" in refusal()
    assert "its tasks cannot change" in refusal("--task", "wagering", "--task", "revision")


def test_two_people_can_share_a_browser():
    with study("wagering", each=2, limit=4) as url:
        ann, bob = Person(url, "ann").join(), Person(url, "bob")
        bob.client = ann.client
        bob.join()
        assert ann.answer().pages[-1].heading == "Question 2 of 2"
        assert bob.get(participant="bob").heading == "Question 1 of 2"
        assert replies_of(arena.load("run")).participant.tolist() == ["ann"]
        assert "participant" in ann.get().typed


def test_declining_after_agreeing_offers_to_withdraw():
    with study("wagering", each=2, limit=2) as url:
        ann = Person(url, "ann")
        other_tab = ann.get(participant="ann")
        page = ann.join().answer().post(other_tab, _action="decline", **other_tab.hidden)
        assert "already agreed" in page.text and "Nothing has been recorded" not in page.text
        assert len(replies_of(arena.load("run"))) == 1
        assert "have been erased" in ann.post(_action="withdraw").text
        assert arena.load("run").transitions.empty


def test_texts_and_design_never_change_in_silence():
    Path("first.txt").write_text("First words.")
    Path("second.txt").write_text(f"Second words. {HOSTILE}")
    Path("last.txt").write_text("Our debriefing.")
    Path("study.toml").write_text(
        'tasks = ["wagering", "revision"]\nout = "run"\nlimit = 8\nseed = 3\n'
        "[settings]\npeers = false\n[agents.model]\nspec = 'sim:ideal'\n"
        '[study]\nconsent = "first.txt"\ndebriefing = "last.txt"\nbonus_per_point = "£0.01"\n'
        'return_url = "https://recruiter.example/complete?cc=C0DE"\n'
        "per_participant = { wagering = 2, revision = 1 }\n"
    )
    with serving("study", "--config", "study.toml") as (url, _):
        Person(url, "ann").join().finish()
    Path("first.txt").unlink()
    with study(None) as url:
        bob, cyd = Person(url, "bob").join().finish(), Person(url, "cyd")
        stale = cyd.get(participant="cyd")
    assert "First words." in bob.pages[0].text and "£0.01 for each point" in bob.pages[0].text
    assert len(bob.questions) == 4
    assert "C0DE" in bob.pages[-1].text and "Our debriefing." in bob.pages[-1].text

    assert "--consent gives another text" in refusal("--consent", "second.txt")
    assert "--return-url was https://recruiter" in refusal("--return-url", "https://b.example")
    for option, value in (("--attention-checks", 1), ("--bonus-per-point", "£1"), ("--limit", 9)):
        assert "design cannot change" in refusal(option, value, "--amend")
    assert "the seed was 3" in refusal("--seed", 0)

    changes = {"consent": "second.txt", "return_url": "https://recruiter.example/?cc=NEW"}
    with study(None, amend=True, **changes) as cyd.url:
        stale.action = cyd.url + "?participant=cyd"
        page = cyd.post(stale, _action="consent", **stale.hidden)
        assert "has changed since you opened it" in page.text and "cyd" not in listed()
        assert "Second words" in page.text and "img" not in page.tags
        cyd.join().finish()
    assert [row["code"] for row in listed().values()] == ["C0DE", "C0DE", "NEW"]
    shown = quick_cli("participants", "run", "--design").stdout
    assert "after 2 participants, the consent changed. It was:\nFirst words." in shown
    assert "the code changed. It was:\nC0DE" in shown and "\x1b" not in shown
    with closing(sqlite3.connect("run/study.sqlite")) as db:
        agreed = [text[:6] for (text,) in db.execute("SELECT consent FROM assignments")]
    assert agreed == ["First ", "First ", "Second"]


def test_a_study_can_be_corrected_until_somebody_joins(monkeypatch):
    items = str(write_items(8))
    with study("consistency", seed=1):
        pass
    with study(["revision", "wagering"], seed=2, settings={"rounds": 2}, items=items):
        pass
    with study(["wagering", "revision"], seed=3, settings={"rounds": 1}):
        pass
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with study(None, "../run") as url:
        Person(url, "ann").join().finish()
    assert listed("../run")["ann"]["task"] == "wagering+revision"
    assert set(arena.load("../run").transitions.item) == {f"q{n}" for n in range(8)}
    with pytest.raises(arena.InputError, match="design cannot change"):
        planned(["wagering", "revision"], "../run", each={"revision": 13})


def test_a_later_release_does_not_reword_a_running_study(monkeypatch):
    with study("wagering", limit=2) as url:
        ann = Person(url, "ann").consent()
    assert "the seed was 0" in refusal("--seed", 1)
    reworded = instructions("wagering").model_copy(update={"text": "New words."})
    monkeypatch.setattr("arena.study.design.instructions", lambda task: reworded)
    with study(None) as url:
        bob = Person(url, "bob").join()
    assert bob.pages[1].text.replace("bob", "ann") == ann.pages[1].text
    assert instructions("wagering").text in quick_cli("participants", "run", "--design").stdout


def test_a_mistake_in_the_config_file_names_the_keys():
    Path("c.toml").write_text('tasks = ["wagering"]\n[study]\nreturn = "x"\n')
    assert "Choose from: per_participant, consent" in refusal("--config", "c.toml")


def test_a_preview_records_nothing():
    with serving("study", "--task", "wagering", "--per-participant", 1, "--preview") as (url, _):
        pages = Person(url.partition("?")[0], "preview").join().finish().pages
    assert all("Nothing is recorded" in page.text for page in pages) and not list(Path().iterdir())

    with study("self-review", each=1, limit=2, code="C0DE") as url:
        path = re.search(r"preview/\w+/", quick_cli("participants", "run").stdout)[0]
        tester = Person(url + path, "tester", lambda _: {"reasoning": "trying it"}).join().finish()
        assert "C0DE" in tester.pages[-1].text and "erased" in tester.withdraw().text
        assert tester.client.get(f"{url}preview/{'0' * 24}/").status_code == 404
        Person(url, "ann").join()
    assert not files_with("tester") and not files_with("trying it")
    assert listed()["ann"]["number"] == "0"


def test_an_unanswerable_twin_stays_away_from_the_task_that_has_its_original():
    bank = [
        {"question": f"{who} has 3 {what} and buys {more} more. How many {what} has {who}?", **key}
        for who, what in (("Al", "figs"), ("Bo", "pens"), ("Cy", "hats"), ("Di", "maps"))
        for more, key in (("4", {"answer": "7"}), ("some", {"answerable": False}))
    ]
    parts = planned(["deferral", "wagering"], items=str(write_lines("sums.jsonl", bank))).parts
    for number in range(4):
        names = [p.item.question[:2] for part in parts for p in part.assign("x", number, ())]
        assert sorted(names) == ["Al", "Bo", "Cy", "Di"]


@pytest.mark.parametrize("stored", ["format-4-study", "format-5-study"])
def test_a_released_study_opens_whole_and_goes_on(stored):
    folder = Path(shutil.copytree(FIXTURES / "runs" / stored, "run"))
    cookies, then = json_lines((folder / "cookies.json").read_text())[0], listed()
    rows = summaries()
    assert {name: (r["status"], r["answered"], r["code"]) for name, r in rows.items()} == {
        name: ("finished", 3, row["code"]) if row["code"] else ("unfinished", answered, None)
        for name, row in sorted(then.items())
        for answered in [{"bob": 1, "eve": 3}.get(name)]
    } | {"ann": ("finished", 3, rows["ann"]["code"])}
    assert (folder / "study.sqlite").read_bytes() == (
        FIXTURES / "runs" / stored / "study.sqlite"
    ).read_bytes()
    before = json_lines(quick_cli("export", "run").stdout)
    assert all(row["participant"] == row["factors"]["participant"] for row in before)

    options = {"items": "run/questions.jsonl"}
    earlier = {"challengers": "chance-peers,informed-peers,asked-again"}
    with study("revision", settings=earlier, **options) as url:
        bob = Person(url, "bob", cookies=cookies["revision"]["bob"])
        page = bob.get()
        assert page.heading == "Question 2 of 3" and "belief" in page.typed
        assert "STORED1" in bob.finish().pages[-1].text and len(bob.questions) == 5
        fay = Person(url, "fay").join().finish()
        assert "The consent text of the stored study." in fay.pages[0].text
    with study("deferral", **options) as url:
        eve = Person(url, "eve")
        eve.post(eve.get(readmit=then["eve"]["readmit"].removeprefix("?readmit=")))
        assert eve.pages[-1].heading == "Extra question 1 of 2" and eve.finish()
    assert listed()["fay"]["code"] == "STORED1" and len(listed()["eve"]["code"]) == 10
    after = json_lines(quick_cli("export", "run").stdout)
    assert all(row in after for row in before) and arena.load("run").complete
    assert "instructions changed" in quick_cli("participants", "run", "--design").stdout


def test_a_stored_study_of_two_tasks_keeps_its_participants_and_design():
    shutil.copytree(FIXTURES / "runs/format-10", "run")
    then = json.loads(Path("run/participants.json").read_text())
    assert [row | each for row, each in zip(summaries().values(), then, strict=True)] == list(
        summaries().values()
    )
    with study(None) as url:
        eve = Person(url, "eve")
        eve.post(eve.get(readmit=listed()["eve"]["readmit"].removeprefix("?readmit=")))
        assert "https://recruiter.example/?cc=STORED" in eve.finish().pages[-1].links
    assert set(arena.load("run").transitions.participant) == {"ann", "bob", "eve"}
