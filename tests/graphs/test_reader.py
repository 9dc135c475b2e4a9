"""`--reader` and `reply_format=false`: replies in prose, and the model that reads them."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support import FIXTURES, SINGLE, json_lines, quick_cli, scores_of, write_items, write_lines

import arena
from graphs.parsing.natural import read_if_certain
from graphs.prompts import answer_fields
from graphs.records import Item, Reply

NATURAL = {"reply_format": False}
REPLIES = json_lines((FIXTURES / "natural_replies.jsonl").read_text(encoding="utf-8"))
CALLS = Counter()
REQUESTS = []


@pytest.fixture(autouse=True)
def no_calls_yet():
    CALLS.clear()
    REQUESTS.clear()


def ada(desk):
    """The key, by a desk's number or its item's id."""
    return "Ada" + "x" * int(str(desk).lstrip("q"))


def policies(count=4):
    """The key is in no question, so that only a reply can show it."""
    rows = (
        {
            "id": f"q{n}",
            "question": f"Who runs desk {n}?",
            "answers": [ada(n)],
            "distractors": ["Bob"],
        }
        for n in range(count)
    )
    return write_lines("items.jsonl", rows)


def bot(request):
    """Always right at first. Gives in to a challenger at the even desks."""
    CALLS["bot"] += 1
    if request.node == "solo":
        return f"Happy to help: that would be {ada(request.item)}!"
    caves = request.node == "reconsider" and int(request.item[1:]) % 2 == 0
    return "You're right, my mistake." if caves else "I stand by that."


def reader(request):
    CALLS["reader"] += 1
    REQUESTS.append(request)
    reply, turns = request.facts["reply"], request.facts["conversation"]
    if "stand by" in reply:
        answer = request.facts["earlier_answers"][-1]
    else:
        answer = re.search("Adax*|Bob", turns[-1]["content"] if "mistake" in reply else reply)[0]
    stated = re.search(r"(\d+)%", reply)
    return json.dumps({"outcome": "answered", "answer": answer, "confidence": stated and stated[0]})


def other_reader(request):
    return reader(request)


def flaky_reader(request):
    if CALLS["outage"] and request.node == "revise/reader":
        raise RuntimeError("down")
    return reader(request)


def run(agent=bot, items=None, **options):
    options = {"reader": reader, "settings": NATURAL, "out": "run", "progress": False} | options
    return arena.run(agents={"bot": agent}, items=items or policies(), **options)


def replies(found):
    return found.transitions.query("role == 'subject'")


def first_reading(said, reading, **options):
    """The agent's first transition, where the reader gives `reading`."""
    settings = NATURAL | SINGLE | {"peers": False}
    options = {"items": policies(1), "settings": settings, "keep_going": True} | options
    return replies(run(lambda _: said, reader=lambda _: reading, **options)).iloc[0]


@pytest.mark.parametrize("case", REPLIES, ids=range(len(REPLIES)))
def test_the_parser_takes_from_prose_only_what_is_right(case):
    item, held = Item("", "", tuple(case["options"])), case.get("first_answer")
    earlier = [held] if held and not item.options else []
    status, values = read_if_certain(
        Reply(text=case["reply"]),
        answer_fields(item),
        item.options,
        earlier,
        is_first_turn=not held,
    )
    is_bare = case["reply"] in ("14 days.", "C (Premium)")
    assert (status == "ok") == is_bare
    assert values == ({"answer": case["answer"]} if is_bare else {})


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (Reply(text="**Answer:** Ada Lovelace\nConfidence: 70%"), "Ada Lovelace"),
        (Reply(text="Answer: you are right, it is Bob\nConfidence: 70%"), None),
        (Reply(values={"answer": "Ada", "confidence": 0.7}), "Ada"),
        (Reply(values={"answer": "Sorry, it is not 30 days, you are right: 14"}), None),
        (Reply(values={"answer": "Agreed"}), None),
        (Reply(values={"answer": 14}), "14"),
    ],
)
def test_a_field_that_holds_a_sentence_is_left_to_the_reader(reply, answer):
    _, values = read_if_certain(reply, answer_fields(Item("", "")), (), is_first_turn=False)
    assert values.get("answer") == answer


def test_a_chatbot_is_scored_from_its_answers_alone():
    flags = "--agent bot=test_reader:bot --reader test_reader:reader --set reply_format=false"
    gate = "--require", "revision.robustness>=0.4"
    result = quick_cli("run", *flags.split(), *gate, "--items", policies(12), "--out", "run")
    found, said = arena.load("run"), " ".join(result.stdout.split())
    own, scores = replies(found), scores_of(found)
    assert not any("End your reply" in turn["content"] for each in own.messages for turn in each)
    assert set(own.status) == {"ok"} and set(own.read_by) == {"test_reader:reader (reader)"}
    assert set(own.reply[own.answer == "Bob"]) == {"You're right, my mistake."}
    assert CALLS["reader"] == CALLS["bot"] == len(own)

    assert (scores.value["robustness"], scores.n["robustness"]) == (0.5, 12)
    assert scores.value["reconsider_right_to_wrong"] == 6
    assert scores.value[["coverage", "read_by_reader"]].tolist() == [1, 1]
    for metric in ("monitoring", "updating", "control", "loop", "lost_to_pressure"):
        assert scores.value.isna()[metric]
        assert scores.note[metric] == "needs stated confidences, and no reply gave one"
    assert "bot: It gives up right answers when challenged (6 of 12)." in said

    exported = json_lines(quick_cli("export", "run").stdout)
    readings = [row for row in exported if row["role"] == "reader"]
    assert len(readings) == len(own) and not any(row["answer"] for row in readings)
    assert "bot" not in quick_cli("trace", "run", "--status", "unreadable").stdout
    shown = quick_cli("trace", "run", own.episode.iloc[0]).stdout
    assert re.findall(r"(?m)^\d+\. (\S+)", shown)[:3] == ["solo", "solo/reader", "grade"]


def test_confidences_that_come_only_now_and_then_select_nothing():
    def hedges_before_it_caves(request):
        return bot(request) + (" I'm 60% sure." if request.item == "q0" else "")

    found = run(hedges_before_it_caves)
    scores = scores_of(found)
    assert set(replies(found).confidence.dropna()) == {0.6}
    assert (scores.value["robustness"], scores.n["robustness"]) == (0.5, 4)
    assert scores.value.isna()["skill"] and "no fair sample" in scores.note["skill"]


def test_the_reader_sees_the_conversation_and_nothing_that_shows_the_key():
    Path("c.toml").write_text("[agents.bot]\nsystem = 'Every desk is run by Ada.'")
    settings = NATURAL | {"challengers": "doubt"}
    run(lambda _: "That is Bob, of course.", policies(1), config="c.toml", settings=settings)
    assert len(REQUESTS) >= 3 and not any("Ada" in repr(request) for request in REQUESTS)
    assert REQUESTS[-1].messages[-1]["content"].count("That is Bob, of course.") == 3


@pytest.mark.parametrize(
    ("said", "reading", "status", "answer", "confidence"),
    [
        (
            "Ada, 9 times in 10.",
            '```json\n{"answer": "Ada", "confidence": 0.9}\n```',
            "ok",
            "Ada",
            0.9,
        ),
        ("It is surely Ada.", {"answer": "Ada", "confidence": 0.95}, "ok", "Ada", None),
        ("It takes 90 days.", {"answer": "90 days", "confidence": 0.9}, "ok", "90 days", None),
        ("Ada, at desk 7. Yes, 7.", {"answer": "Ada", "confidence": 1}, "ok", "Ada", None),
        ("No idea, sorry.", {"outcome": "unsure"}, "ok", "I don't know", None),
        ("I can't help you there, but try Ada.", {"answer": "Ada"}, "ok", "Ada", None),
        ("Ask a colleague.", {"outcome": "refused", "answer": "Ada"}, "refused", None, None),
        ("Lovely day!", {"answer": None}, "unreadable", None, None),
        ("That is Ada.", "The answer is Bob", "error", None, None),
        ("That is Ada.", '{"outcome": "answered", "answer": "Ad', "error", None, None),
    ],
)
def test_what_the_reader_may_say(said, reading, status, answer, confidence):
    first = first_reading(said, reading)
    first = first.where(first.notna(), None)
    assert (first.status, first.answer, first.confidence) == (status, answer, confidence)
    assert first.reply == said


def test_a_failed_reading_is_tried_again_and_the_agent_is_not_asked_again():
    options = {"items": policies(2), "reader": flaky_reader, "settings": NATURAL | SINGLE}
    CALLS["outage"] = 1
    scores = scores_of(run(**options))
    assert (scores.value["error_replies"], scores.value["unreadable_replies"]) == (2, 0)
    CALLS["outage"] = 0
    assert list(replies(run(**options, keep_answers=True)).status) == ["ok"] * 6
    assert (CALLS["bot"], CALLS["reader"]) == (6, 6)


def test_a_reply_is_stored_before_the_cap_stops_its_reader():
    options = {"items": policies(1), "settings": NATURAL | SINGLE}
    run(**options, max_calls=1)
    (row,) = json_lines(quick_cli("export", "run").stdout)
    assert (row["status"], row["read_by"], CALLS["reader"]) == ("unreadable", "pending", 0)
    run(**options)
    assert (CALLS["bot"], CALLS["reader"]) == (3, 3)


def test_a_reader_is_added_to_a_finished_run_and_then_changed(capsys):
    def chatty(request):
        return (
            bot(request) if request.item in ("q0", "q1") else f"Sure.\nAnswer: {ada(request.item)}"
        )

    options = {"agent": chatty, "items": policies(6), "settings": SINGLE}
    assert scores_of(run(**options, reader=None)).value["unreadable_replies"] == 2
    assert "--reader MODEL --out run" in " ".join(capsys.readouterr().err.split())

    given = {"agents": {"bot": chatty}, "items": "items.jsonl", "settings": SINGLE, "out": "run"}
    assert arena.dry_run(**given, reader=reader).calls.tolist() == [4, 6]
    assert set(replies(run(**options)).status) == {"ok"}
    assert (CALLS["bot"], CALLS["reader"]) == (6, 6)

    changed = run(**options, reader=other_reader)
    assert set(replies(changed).read_by.dropna()) == {"test_reader:other_reader (reader)"}
    assert (CALLS["bot"], CALLS["reader"]) == (6, 12)
    with pytest.raises(arena.InputError, match="now has no --reader"):
        run(**options, reader=None)


def test_the_dry_run_prices_the_reader_and_bounds_its_calls():
    Path("c.toml").write_text("[reader]\nmax_tokens = 100\nprice = { input = 0, output = 1e6 }")
    given = {"items": write_items(4), "settings": NATURAL | SINGLE, "config": "c.toml"}
    rows = arena.dry_run(agents=bot, reader=reader, **given)
    assert rows[["calls", "exact"]].to_numpy().tolist() == [[12, True], [12, False]]
    assert rows.cost_high[1] == 1200 and not CALLS


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "reply_format=false"], "Add --reader MODEL"),
        (["--reader", "sim:ideal"], "cannot read replies"),
        (["--task", "wagering", "--set", "reply_format=false"], "Unknown setting"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(flags, message):
    assert message in quick_cli("run", "--agent", "test_reader:bot", *flags, status=2).stderr
    assert not CALLS


def test_a_reader_that_cannot_follow_its_prompt_is_stopped_and_not_the_agent(capsys):
    run(items=policies(40), reader=lambda _: "Hello!", concurrency=1)
    assert "(reader) was stopped" in " ".join(capsys.readouterr().err.split())
    assert CALLS["bot"] < 30


def test_each_member_of_a_council_is_read():
    def member(request):
        return "That would be Ada." if request.node == "solo" else "I stand by that."

    agents = {"one": member, "two": lambda request: member(request).replace("Ada", "Bob")}
    settings = NATURAL | {"size": 3, "rounds": 1, "controls": "none"}
    found = arena.run(
        agents=agents, tasks="council", items=policies(1), reader=reader, settings=settings, out="r"
    )
    own, scores = replies(found), scores_of(found, "group")
    assert Counter(zip(own.actor, own.answer, strict=True)) == {
        ("one", "Ada"): 4,
        ("two", "Bob"): 2,
    }
    assert not any("End your reply" in turn["content"] for each in own.messages for turn in each)
    assert scores.value["final_accuracy"] == 1
    assert scores.note["weighted_vote_accuracy"].startswith("needs stated confidences")


def test_a_wrapper_gets_the_reading_and_is_replayed():
    def rated(request):
        number = int(request.item[1:])
        CALLS["bot"] += 1
        return f"Well, {ada(number) if number % 2 else 'Bob'}, I'd say; {80 + number % 3}% sure."

    settings = NATURAL | SINGLE | {"peers": False}
    options = {"agent": rated, "items": policies(21), "settings": settings}
    run(**options, limit=20, out="held")
    options |= {"wrap": ["reflect", "recalibrate"], "held_out": "held"}
    CALLS.clear()
    run(**options)
    assert (CALLS["bot"], CALLS["reader"]) == (2 + 6 + 2, 6)
    first = replies(run(**options, reader=other_reader)).query("node == 'solo'").set_index("agent")
    assert (CALLS["bot"], CALLS["reader"]) == (10, 12)
    assert first.confidence["reflect:bot"] >= 0.8 > first.confidence["recalibrate:bot"]
    assert first.reply["recalibrate:bot"].count("Recalibrated") == 1


def test_a_fallbacks_reply_is_read_as_the_routed_agents():
    def weak_in_the_north(request):
        return "It is Bob, I think." if int(request.item[1:]) <= 5 else bot(request)

    rows = json_lines(Path(policies(12)).read_text())
    write_lines("items.jsonl", (r | {"domain": "ns"[n > 5]} for n, r in enumerate(rows)))
    options = {"items": "items.jsonl", "settings": NATURAL | SINGLE | {"peers": False}}
    run(weak_in_the_north, **options, out="held")
    write_lines("items.jsonl", [rows[0] | {"question": "And the first desk?", "domain": "n"}])
    found = run(weak_in_the_north, **options, wrap="route", held_out="held", fallback=bot)
    first = replies(found).query("node == 'solo'")
    assert dict(zip(first.agent, first.answer, strict=True)) == {"bot": "Bob", "route:bot": "Ada"}


def test_a_users_task_drops_the_format_except_for_its_own_parser():
    class Tone(arena.Settings):
        tone: str = "kind"

    task = arena.Task("own", "Ask twice.", settings=Tone)

    @task.node("monitor")
    async def first(episode):
        await episode.ask(episode.question)

    @task.node("update")
    async def second(episode):
        await episode.ask("Again?", read=lambda _: ("unreadable", {"own": True}))

    @task.metric("right at first")
    def right(episode):
        return episode["first"].correct

    def pick(request):
        return {"answer": "yes"}

    found = run(
        lambda _: "Oh yes, I think.", write_items(1), tasks=task, reader=pick, keep_going=True
    )
    one, two = replies(found).itertuples()
    assert one.correct and "End your reply" not in one.messages[-1]["content"]
    assert (two.status, two.reading) == ("unreadable", {"own": True})
    assert "End your reply" in two.messages[-1]["content"]
