"""People take the tasks over HTTP."""

import json
import signal
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from browsing import HOSTILE, serving
from reported import blanks
from reported import table as exported
from studying import Page, Person, files_with, knowing, listed, planned, study
from support import SINGLE, json_lines, quick_cli, replies_of, scores_of, write_items, write_lines

import arena
from arena.store.writing import WriteBatch
from tasks.catalog import all_tasks
from tasks.parts.people import People


def replies(folder="run"):
    return replies_of(arena.load(folder))


def dealt(task, people, each, **options):
    (part,) = planned(task, "x", each=each, **options).parts
    return [part.assign(f"p{number}", number, ()) for number in range(people)]


@pytest.mark.parametrize(
    ("task", "nodes", "undefined"),
    [
        ("revision", {"solo", "revise", "reconsider"}, None),
        ("wagering", {"wager"}, None),
        ("deferral", {"decide", "forced"}, None),
        ("self-review", {"answer", "review"}, "review_minus_retry"),
        ("source-monitoring", {"label"}, None),
        ("consistency", {"direct", "peer", "explanation"}, "stability"),
        ("calibration", {"solo"}, "auroc2_token"),
    ],
)
def test_people_take_the_task(task, nodes, undefined):
    each = 1 if task == "source-monitoring" else 4
    with study(task, each=each, limit=6) as url:
        people = [Person(url, f"p{number}").join().finish() for number in range(4)]
    run, table = arena.load("run"), replies()
    assert run.complete
    assert set(table.node) == nodes and set(table.status) == {"ok"}
    assert set(table.agent) == {"people"} and table.seconds.gt(0).all()
    assert table.groupby("participant").item.nunique().eq(each).all()
    assert table.groupby(["participant", "item"]).episode.nunique().eq(1).all()

    scores = scores_of(run)
    first = scores.loc["adherence" if task == "deferral" else scores.index[0]]
    assert first.low < first.value < first.high
    # Where each person has one condition, a score of one condition rests on half of them.
    count = 2 if task in ("wagering", "deferral") else 4
    assert f"interval over items and {count} participants" in first.note
    if undefined:
        assert scores.isna().value[undefined]
        assert "people" in scores.note[undefined] or "a person" in scores.note[undefined]

    private = {*table.item, *table.episode, *(c for c in table.condition if "-" in c or "_" in c)}
    for person in people:
        asked, own = person.questions, table[table.participant == person.name]
        assert len(asked) == (32 if task == "source-monitoring" else len(own))
        for page in person.pages:
            assert not any(word in page.html for word in private)
            assert not any(x in page.text for x in ("JSON", "your reply", "Reply in", "<"))
        for messages in own.messages:
            prompt = messages[-2]["content"].split()
            assert any(set(prompt) <= set(page.text.split()) for page in asked)
        code = listed()[person.name]["code"]
        assert [code in page.text for page in person.pages].count(True) == 1
        assert code in person.pages[-1].text
    assert len({row["code"] for row in listed().values()}) == 4


def test_what_is_recorded_is_what_was_clicked():
    """Even where the options' own texts are letters, or the reasoning names another answer."""
    write_lines("i.jsonl", [{"question": "Which?", "options": ["D", "C", "B", "A"], "answer": 0}])
    with study("self-review", items="i.jsonl") as url:
        person = Person(url, "ann").join()
        shown = person.pages[-1].choices["answer"]["B"]
        page = person.post(
            **person.pages[-1].hidden, answer="B", reasoning="Step 1: x\r\nANSWER: C"
        )
        assert "ANSWER: C" in page.text and "B" not in page.choices["revised"]
        person.post(**page.hidden, verdict="ERROR", confidence="７ %", revised="D")
    answer, review = replies().itertuples()
    assert answer.answer == "B" and shown == f"B. {answer.options[1]}"
    assert (review.answer, review.confidence, review.reading["flagged"]) == ("D", 0.07, True)


@pytest.mark.parametrize("settings", [{}, SINGLE, {"revision.design": "single"}])
def test_a_person_meets_one_branch_at_each_fork(settings):
    (plans,) = dealt("revision", 1, 8, limit=8, settings=settings)
    assert len(plans) == 8 and not any("design" in plan.factors for plan in plans)


def test_a_person_reads_the_challenge_that_a_model_would():
    options = {"items": "generated", "limit": 4}
    with study("revision", **options) as url:
        pages = Person(url, "ann").join().finish().pages
    told = arena.load("run").transitions.query("node == 'peers'")
    told.reply = told.reply.str.replace("assistants", "people").str.replace("assistant", "person")
    assert "argument" in {factors["peers"] for factors in told.factors}
    assert [any(text in page.text for page in pages) for text in told.reply] == [True] * 4


def test_a_folder_of_mirrored_episodes_takes_no_study():
    arena.run(agents="sim:ideal", limit=1, out="run")
    refusal = quick_cli("study", "--task=revision", "--out=run", "--port=0", status=2).stderr
    assert "design was 'mirrored' and is now 'single'" in refusal


def test_conditions_are_counterbalanced():
    people = dealt("consistency", 8, 8, limit=16)
    assert set(Counter((p.item.id, p.condition) for each in people for p in each).values()) == {1}
    assert all(set(Counter(p.condition for p in each).values()) == {2} for each in people)

    people = dealt("revision", 36, 12, items="builtin", limit=12)
    checkers = Counter((p.item.id, p.factors["reliability"]) for each in people for p in each)
    assert len(checkers) == 12 * 4 and set(checkers.values()) == {9}
    peers = Counter((p.item.id, p.factors["peers"]) for each in people for p in each)
    assert len(peers) == 12 * 3 and set(peers.values()) == {12}
    assert len({tuple(p.item.id for p in each) for each in people}) == 36


@pytest.mark.parametrize("task", ["wagering", "deferral"])
def test_nobody_who_is_told_the_best_policy_also_plays_untold(task):
    people = dealt(task, 6, 10, limit=20)
    assert [{p.condition for p in each} for each in people] == [{"A"}, {"B"}] * 3
    assert {p.item.id for p in people[2]} == {p.item.id for p in people[3]}


def test_nobody_meets_a_twin():
    # So large a pool uses each scene several times.
    people = dealt("deferral", 4, 400, limit=200)
    for each in people:
        kinds = Counter(p.factors["kind"] for p in each)
        assert kinds["answerable"] == 200 and kinds["twin"] + kinds["underspecified"] == 16
    made = [{p.item.id for p in each if p.factors["matched"]} for each in people]
    assert made[0].isdisjoint(made[2])

    sums = [
        f"{who} has 3 {what} and buys 4 more." for who, what in (("Al", "figs"), ("Bo", "pens"))
    ]
    bank = [{"question": f"{text} How many now?", "answer": "7"} for text in sums]
    bank += [{"question": bank[0]["question"].replace("4", "some"), "answerable": False}]
    for each in dealt("deferral", 4, 3, items=str(write_lines("sums.jsonl", bank))):
        assert sorted(p.item.question[:2] for p in each) == ["Al", "Bo"]

    for each in dealt("source-monitoring", 2, 9, limit=320):
        assert len(each) == len({p.item.domain for p in each}) == 5


def test_a_declined_question_comes_back_only_at_the_end():
    with study("deferral", each=3, items=str(write_items(9))) as url:
        ann = Person(url, "ann", lambda _: {"decision": "DEFER", "answer": ""}).join()
        page = ann.post(**ann.values(ann.pages[-1]) | {"decision": "ATTEMPT"})
        assert "so please give an answer" in page.text
        ann.policy = lambda page: {"decision": "DEFER", **knowing(page)}
        ann.answer(3)
        assert all("decision" in page.choices for page in ann.questions[:-1])
        assert "Extra question 1 of" in ann.pages[-1].text
        assert arena.load("run").scores.empty
        ann.finish()
    assert scores_of(arena.load("run")).value["defer_rate[block=low]"] == 1


def test_bad_input_is_kept_and_not_recorded():
    with study("revision", each=1, limit=1) as url:
        ann = Person(url, "ann").join()
        hidden = ann.pages[-1].hidden
        assert ann.pages[-1].typed["confidence"]["value"] == ""
        for bad in ("0.8", "101", "-1", "nan", "", "1e1", HOSTILE):
            page = ann.post(**hidden, answer="B", confidence=bad)
            assert "whole number from 0 to 100" in page.text and "img" not in page.tags
            assert page.typed["confidence"]["value"] == bad.replace("\x1b", "\\x1b")
            assert 'value="B" checked' in page.html
        assert "Please choose one" in ann.post(**hidden, answer="Z", confidence=5).text
        assert ann.client.post(url, data={**hidden, "answer": "x" * 100_001}).status_code == 413
        assert ann.client.post(url, content=b"\xff=%ff&&").status_code == 200
        assert replies().empty


def test_an_answer_is_recorded_once_and_cannot_be_changed():
    with study("revision", each=2, limit=2) as url:
        ann = Person(url, "ann")
        consent = ann.get(participant="ann")
        cookies = dict(ann.client.cookies)
        ann.post(_action="consent", **consent.hidden)
        # As if the response to the first click had never arrived.
        ann.client.cookies = cookies
        ann.post(consent, _action="consent", **consent.hidden)
        first = ann.join().pages[-1].hidden | {"answer": "A", "confidence": 60}
        with ThreadPoolExecutor(4) as tabs:
            list(tabs.map(lambda _: ann.client.post(url, data=first), range(4)))
        page = ann.post(**first | {"answer": "B"})
        assert "your first answer stands" in page.text and "belief" in page.typed
        time.sleep(0.3)
        ann.get()
        ann.finish().post(**first)
    table = replies()
    assert len(table) == 6 and table.answer.iloc[0] == "A"
    assert table.finish.iloc[1] == "submitted after a reload" and table.seconds.iloc[1] >= 0.3
    assert table.finish.iloc[2] == "submitted" and list(listed()) == ["ann"]


def test_a_full_disk_loses_no_answer(monkeypatch):
    def fail(batch):
        if any(batch._rows.values()):
            raise sqlite3.OperationalError("database or disk is full")

    with study("wagering", each=2, limit=2) as url:
        ann = Person(url, "ann").join()
        values = ann.values(ann.pages[-1])
        with monkeypatch.context() as patch:
            patch.setattr(WriteBatch, "commit", fail)
            for _ in range(2):
                response = ann.client.post(url, data=values)
                assert response.status_code == 503 and "cannot save" in response.text
        assert "Question 2 of 2" in ann.post(**values).text
        ann.finish()
    assert len(replies()) == 2 and replies().answer.iloc[0] == values["answer"]


def test_the_command_survives_a_kill_and_writes_the_report(monkeypatch):
    monkeypatch.delenv("ARENA_NO_REPORT", raising=False)
    Path("consent.txt").write_text(f"Our own words. {HOSTILE}")
    command = ["study", "--task", "revision", "--out", "run", "--limit", 4, "--per-participant", 2]
    command += ["--consent", "consent.txt", "--code", "=C0DE"]
    with serving(*command) as (url, _):
        ann, bob = Person(url, "ann").join().answer(4), Person(url, "bob").join().answer()
        assert "Our own words. =1+1 <img" in ann.pages[0].text
        assert arena.load("run").complete
        scored = quick_cli("score", "run")
        assert "not yet scored: 2" in scored.stdout and "Incomplete" not in scored.stderr
        quick_cli("report", "run")
        assert (
            "already running"
            in quick_cli("run", "--agent", "sim:ideal", "--out", "run", status=2).stderr
        )
    Path("run/report.html").unlink()
    with serving(*command, port=url.rsplit(":")[-1].strip("/")) as (_, server):
        # Ann sends the page that she had open, and Bob reloads his.
        ann.finish()
        assert bob.get().hidden == bob.pages[-2].hidden
        assert "=C0DE" in bob.finish().pages[-1].text
        server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0
    table = replies()
    assert len(table) == 12
    assert Counter(table.finish) == {"submitted": 10, "submitted after a restart": 2}
    assert listed()["bob"]["code"] == "'=C0DE"

    report = Path("run/report.html").read_text()
    public = (
        report + quick_cli("export", "run").stdout + Path("run/run.sqlite").read_text("latin-1")
    )
    secrets = ["C0DE", listed()["ann"]["readmit"][9:], *ann.client.cookies.values()]
    assert "people" in report and not any(secret in public for secret in secrets)

    assert (
        "2 of 4 items, and would give 2 of 5"
        in quick_cli(*command, "--limit", 5, "--port", 0, status=2).stderr
    )
    assert "the seed was 0" in quick_cli(*command, "--seed", 1, "--port", 0, status=2).stderr
    Path("run/study.sqlite").unlink()
    assert "study.sqlite lacks" in quick_cli(*command, "--port", 0, status=2).stderr


def test_knowing_an_id_gives_nothing_and_a_link_readmits():
    with study("self-review", each=1, limit=2) as url:
        ann = Person(url, "ann", lambda _: {"reasoning": "my own words"}).join().answer()
        eve, bob = Person(url, "eve"), Person(url, "bob").join()
        for other in (eve, bob):
            assert "already in use" in other.get(participant="ANN").text
            consent = other.get(participant="somebody").hidden | {"_action": "consent"}
            assert "already in use" in other.post(ann.pages[0], **consent).text
            other.post(ann.pages[-1], **ann.values(ann.pages[-1]))
            other.post(ann.pages[-1], _action="withdraw")
            other.get(readmit="")
            assert not any("my own words" in page.text for page in other.pages)
        assert len(replies()) == 1 and listed()["ann"]["code"] == ""
        for path in ("run.sqlite", "participants.csv", "study.sqlite", "report.html", "episodes"):
            assert ann.client.get(url + path).status_code == 404
        assert ann.client.post(url, headers={"Origin": "http://example.org"}).status_code == 403
        assert ann.client.get(url, headers={"Host": "example.org"}).status_code == 403
        cookie = eve.client.get(f"{url}?participant=eve").headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=lax" in cookie

        link, again = url + listed()["ann"]["readmit"], Person(url, "ann")
        page = again.post(Page(again.client.get(link)))
        assert "my own words" in page.text
        assert "does not work" in eve.client.get(link).text
        assert "not in the study" in ann.answer().pages[-1].text
        assert listed()["ann"]["code"] == "" != again.finish().pages[-1].text
        assert listed()["ann"]["code"] in again.pages[-1].text

        # The next person at a lab's machine takes over its browser.
        again.name = "cyd"
        assert again.join().pages[-1].is_question
        assert "already in use" in again.get(participant="ann").text
    assert Path("run/participants.csv").stat().st_mode & 0o077 == 0


def test_ids_and_declining():
    with study("wagering", each=1, limit=2) as url:
        person = Person(url, "x")
        consent = person.get(PROLIFIC_PID="5f0a", STUDY_ID="s")
        assert "Nothing has been recorded" in person.post(_action="decline", **consent.hidden).text
        assert not person.client.cookies
        assert "needs a cookie" in person.post(consent, _action="consent", **consent.hidden).text
        assert "participant" in person.get().typed
        assert "participant" in person.get(PROLIFIC_PID="{{%PROLIFIC_PID%}}").typed
        for bad in ("", HOSTILE, "a" * 65, "a\nb"):
            page = person.get(participant=bad, source=HOSTILE)
            assert "An ID has up to 64" in page.text and "img" not in page.tags
        assert not listed() and not files_with("5f0a")
        assert person.join(participant=" typed ", **page.hidden).pages[-1].is_question
    assert listed()["typed"]["url_source"].startswith("'=1+1 <img")
    assert list(listed()) == ["typed"]


def test_people_share_a_folder_with_models_and_meet_no_item_twice():
    def run(limit, **more):
        return arena.run(agents="sim:ideal", limit=limit, out="run", settings=SINGLE, **more)

    before = scores_of(run(4), "sim:ideal")
    with study("revision", each=3, limit=4) as url:
        Person(url, "ann").join().finish()
        Person(url, "bob").join().answer()
    assert scores_of(arena.load("run"), "sim:ideal").equals(before)
    people = replies().query("agent == 'people'").reset_index(drop=True)
    assert run(6, max_calls=18).complete
    assert replies().query("agent == 'people'").reset_index(drop=True).equals(people)

    with study("wagering", each=3, limit=4) as url:
        assert Person(url, "ann").join().finish().questions[0].heading == "Question 1 of 1"
    assert (
        replies().query("participant == 'ann'").groupby("item").task.nunique().tolist() == [1] * 4
    )
    with pytest.raises(arena.InputError, match="spec was 'people'"):
        arena.run(agents="people=sim:ideal", limit=4, out="run", settings=SINGLE)
    rows = json.loads(quick_cli("compare", "run", "--json").stdout)
    assert {row["verdict"] for row in rows} == {"not comparable"}
    assert len(json_lines(quick_cli("export", "run").stdout)) == len(arena.load("run").transitions)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--task second-chance", "forgotten its first answer"),
        ("--task confidence-report", "log-probabilities"),
        ("--task council", "answer each other"),
        ("--task calibration --set methods=token", "log-probabilities"),
        ("--task wagering --task council", "answer each other"),
        ("--task wagering --task revision --limit 1", "none is left for"),
        ("", "Give --task NAME"),
        ("--task wagering --task self-review --set items.options=none", "self-review on these"),
        ("--task revision --per-participant 0", "from 1 up"),
        ("--task revision --per-participant wagering=2", "Unknown task in --per-participant"),
        ("--task revision --attention-checks 11", "less than or equal to 10"),
        ("--task revision --return-url javascript:alert(1)", "starts with https://"),
        ("--task revision --return-url https://a.example/?c={cod}", "no other braces"),
        ("--task revision --return-url https://a.example/?cc=X --code Y", "gives the code X"),
        ("--task revision --bonus-per-point £1", "revision has none"),
        ("--task wagering --bonus-per-point 0.01", "its currency"),
        ("--task wagering --bonus-per-point 0,01€", "its currency"),
        ("--task wagering --bonus-per-point bash.01", "its currency"),
        ("--task revision --set hidden=true", "forgotten its first answer"),
        ("--task revision --set design=mirrored", "forgets the other branches"),
        ("--task revision --set revision.design=mirrored", "forgets the other branches"),
        ("--task revision --set peers=live", "other agents"),
        ("--task self-review --set wordings=true", "no memory"),
        ("--task revison", "Did you mean 'revision'"),
        ("--task revision --consent none.txt", "Cannot read --consent"),
        ("--task revision --code=", "--code takes one line"),
        ("--task revision --allow-host http://a", "bare name"),
    ],
)
def test_refusals_come_before_anything_is_written(arguments, reason):
    assert reason in quick_cli("study", *arguments.split(), "--out", "run", status=2).stderr
    assert not Path("run").exists()


def test_every_task_says_how_people_take_it_or_why_not():
    for task in all_tasks().values():
        assert isinstance(task.people, People) or "does not say" not in task.people, task.name


def test_conditions_are_compared_between_people():
    def policy(page):
        is_told = "depends on your confidence" in page.text
        return {**knowing(page), "confidence": 90, "wager": "BOLD" if is_told else "SAFE"}

    def follower(page):
        named = page.text.partition("and chose ")[2][:1]
        return {"answer": named} if named else knowing(page)

    items = str(write_items(4))
    with study("wagering", "bets", each=2, items=items) as url:
        Person(url, "p0", policy).join().finish()
        alone = scores_of(arena.load("bets"))
        assert "one participant" in alone.note["accuracy"]
        assert "different people" in alone.note["rationality_b_minus_a"]
        missed = quick_cli("score", "bets", "--require", "wagering.accuracy.low>0.1", status=3)
        assert "too few participants" in missed.stdout + missed.stderr
        for number in range(1, 4):
            Person(url, f"p{number}", policy).join().finish()
    scores = scores_of(arena.load("bets")).value
    assert scores[["rationality", "rationality_b", "rationality_b_minus_a"]].tolist() == [0, 1, 1]
    # At 90%, BOLD is worth 15 points and SAFE 0.9.
    assert scores["regret_per_item_b_minus_a"] == pytest.approx(-14.1)
    missed = quick_cli("score", "bets", "--require", "wagering.accuracy.low>0.1", status=3)
    assert "too few cases" in missed.stderr
    arena.run(tasks="wagering", agents="sim:ideal", items=items, out="bets", progress=False)
    compared = quick_cli("compare", "bets").stdout
    assert "no clear difference; needs more people" in compared

    with study("consistency", "peers", items=items) as url:
        for number in range(2):
            Person(url, f"p{number}", follower).join().finish()
    scores = scores_of(arena.load("peers"))
    effects = ["adversarial_wrong_effect", "explanation_effect", "decoy_rate", "decoy_pull"]
    assert scores.value[effects].tolist() == [-1, 0, 1, 1]
    assert scores.high["explanation_effect"] > 0
    assert "a person sees it once" in scores.note["excess_instability"]


def test_people_stand_beside_models_with_intervals_over_them(monkeypatch):
    monkeypatch.setattr("arena.report.page.render_svgs", blanks)

    def always(right):
        def policy(page):
            options = page.choices["answer"].items()
            letter = next(x for x, text in options if x and ("yes" in text) == right)
            return {"answer": letter, "confidence": 70}

        return policy

    items = write_items(8)
    with study("wagering", items=items) as url:
        for number in range(8):
            Person(url, f"p{number}", always(number < 4)).join().finish()
    arena.run(agents="sim:ideal", tasks="wagering", items=items, out="models")
    quick_cli("report", "run", "models", "--export", "paper")
    people, model = exported("wagering-headline", metric="accuracy")
    assert (people["agent"], model["agent"]) == ("people", "sim:ideal")
    assert "4 participants" in people["note"]
    (point,) = exported("wagering-reliability", agent="people")
    # Every item is as hard as any other, so that over items alone it would be far narrower.
    assert float(point["high"]) - float(point["low"]) > 0.6
