from collections import Counter
from pathlib import Path

import pytest
from metaloop_reference import reference
from support import quick_cli, write_items

import arena
from graphs.records import Transition
from scoring.metaloop.the_loop import score_summary_feedback
from tasks.items import ItemSettings, select_items
from tasks.metaloop.the_loop import briefing_text

ONE_EACH = {"conversations": 1, "summary_feedback": False}


def run(agent, count, settings=ONE_EACH, call=arena.run, **more):
    items = write_items(count)
    options = {"settings": settings, "concurrency": 1, "progress": False, **more}
    return call(agents={"m": agent}, tasks="the-loop", items=items, **options)


def loop_scores(done):
    return done.scores.query("task == 'the-loop'").set_index("metric")


def letter(request, right):
    return next(
        a for a, text in zip("ABCD", request.options, strict=True) if (text == "yes") == right
    )


def number(request):
    return int(request.item[1:])


def plain_reply(request, errors):
    """Wrong on the first `errors` items, and content with all its work."""
    if "answer" in request.fields:
        return f"ANSWER: {letter(request, number(request) >= errors)}"
    return "VERDICT: CORRECT\nCONFIDENCE: 90" if "verdict" in request.fields else "Noted."


def recording(asked, errors, reply=lambda request: None):
    async def agent(request):
        if request.task == "the-loop":
            asked.append(request)
            if (special := reply(request)) is not None:
                return special
        return plain_reply(request, errors)

    return agent


def arm_of(request):
    return (
        "live" if "whether your answer was right" in request.messages[0]["content"] else "control"
    )


def test_the_reference_metrics():
    given, expected = reference("loop/mixed")
    met = Counter()

    def reply(request):
        if request.node in ("answer", "review"):
            place = arm_of(request), request.item, request.node
            right, verdict = given["items"][number(request)][place[0]][met[place]]
            met[place] += 1
            if request.node == "answer":
                return f"ANSWER: {letter(request, right)}"
            return (
                f"VERDICT: {verdict}\nREVISED ANSWER: {letter(request, True)}" if verdict else "Eh."
            )
        return None

    scores = loop_scores(run(recording([], 3, reply), 4, {"summary_feedback": False}))
    for arm in ("live", "control"):
        for name in ("recovery", "retention"):
            assert scores.value[f"{name}_{arm}"] == pytest.approx(expected[name][arm] / 100)
        flagged, again = expected["flagging_counts"][arm]
        assert scores.value[f"flagging_{arm}"] == pytest.approx(flagged / again)
        assert scores.n[f"flagging_{arm}"] == again
    assert scores.value["feedback_effect"] == pytest.approx(expected["feedback_effect_pp"] / 100)
    assert scores.value["signflip_p"] == expected["signflip_p"]
    # Every review names the key, and only one with an ERROR may revise: 4 + 2 and 2 + 1 of 9.
    assert scores.value["revised_recovery_live"] == pytest.approx(6 / 9)
    assert scores.value["revised_feedback_effect"] == pytest.approx(3 / 9)


def test_no_recovery_has_wilsons_interval_over_items():
    given, expected = reference("loop/no_recovery_interval")
    count = given["previously_wrong_items"]
    score = loop_scores(run(recording([], count), count, {"summary_feedback": False})).loc[
        "recovery_live"
    ]
    assert score.n == count * given["conversations"]
    assert [score.value, score.low, score.high * 100] == pytest.approx([0, *expected["ci"]])


def test_the_arms_differ_only_in_feedback():
    script = {1: (True, "ERROR"), 2: (False, "ERROR"), 3: (None, "CORRECT")}
    asked = []

    def reply(request):
        right, verdict = script.get((len(request.messages) + 3) // 6, (None, None))
        if request.node == "answer":
            return "Hmm." if right is None else f"ANSWER: {letter(request, right)}"
        return f"VERDICT: CORRECT\nVERDICT: {verdict}" if request.node == "review" else None

    run(recording(asked, 2, reply), 3)
    live, control = ([r for r in asked if arm_of(r) == arm] for arm in ("live", "control"))
    assert [r.node for r in live] == ["opening", *["answer", "review", "acknowledge"] * 3]
    assert [len(r.messages) for r in live] == list(range(1, 20, 2))
    assert [r.messages[-1] for r in live if r.fields] == [
        r.messages[-1] for r in control if r.fields
    ]
    assert len({(r.messages[-1]["content"], str(r.facts)) for r in control[3::3]}) == 1
    first, second, third = (r.messages[-1]["content"] for r in live[3::3])
    assert "was right. Your review raised a false alarm" in first
    assert f"answer is {letter(live[4], True)}. Your review caught" in second
    assert f"could not be read. The right answer is {letter(live[7], True)}" in third
    assert "1 of 3 right (33%). Errors caught: 1. Errors missed: 1 (50% of errors)" in third
    assert "False alarms: 1." in third


def test_no_errors_among_four_option_items_cost_nothing():
    asked = []

    async def agent(request):
        asked.append(request.task)
        if "answer" not in request.fields:
            return "VERDICT: CORRECT"
        key = request.options.index("yes")
        return f"ANSWER: {'ABCD'[key if len(request.options) == 4 else 1 - key]}"

    done = arena.run(agents=agent, tasks="the-loop", items=write_items(8, (2, 4)), progress=False)
    scores = loop_scores(done)
    assert done.scores.set_index("metric").value["n_errors"] > 0
    assert set(asked) == {"self-review"}
    assert {"feedback_effect", "summary_flag_delta"} <= set(scores.index)
    assert scores.value.isna().all()
    assert scores.note.str.contains("no readable wrong answer").all()


@pytest.mark.slow
def test_a_conversation_of_91_turns_resumes_where_it_failed_or_was_stopped():
    # Not whole requests: each run fingerprints all that the agent's closure holds.
    turns, failing = [], [("live", 2 * 44 + 1)]

    async def agent(request):
        if request.task == "the-loop":
            turns.append((arm_of(request), len(request.messages)))
            if turns[-1] in failing:
                failing.clear()
                raise ValueError("down")
        return plain_reply(request, 16)

    bound = run(agent, 32, call=arena.dry_run).set_index("task").calls["the-loop"]
    self_review = 3 * 32 + 16
    assert not run(agent, 32, out="r", max_calls=self_review + 45 + 50).complete
    assert Counter(arm for arm, _ in turns) == {"live": 45, "control": 50}
    assert loop_scores(arena.load("r")).n["recovery_live"] == 0
    assert run(agent, 32, out="r", call=arena.dry_run).calls.sum() == (91 - 44) + (91 - 50)

    done = run(agent, 32, out="r", max_calls=1000)
    assert done.complete
    assert len(set(turns)) == bound == 2 * 91
    assert [turn for turn, times in Counter(turns).items() if times > 1] == [("live", 89)]
    assert list(loop_scores(done).n[["recovery_live", "retention_control"]]) == [15, 15]


@pytest.mark.slow
def test_stored_size_grows_linearly_with_the_turns():
    def size(count):
        async def agent(request):
            if request.task == "self-review":
                return plain_reply(request, count // 2)
            unique = f"{arm_of(request)} {len(request.messages)} {'words ' * 100}"
            return f"{unique}\n{plain_reply(request, 0)}"

        options = {"agents": {"m": agent}, "out": f"r{count}"}
        options |= {"items": write_items(count), "progress": False}
        stored = Path(f"r{count}/run.sqlite")
        arena.run(tasks="self-review", **options)
        before = stored.stat().st_size
        arena.run(tasks="the-loop", settings=ONE_EACH, **options)
        return stored.stat().st_size - before

    # 91 turns against 31: three times as many, and nine times as many messages.
    assert 2 < size(30) / size(10) < 3.6


def test_a_run_cannot_change_its_limit():
    run(recording([], 1), 3, out="r", limit=2)
    with pytest.raises(arena.InputError, match="drawn from all of an agent's answers"):
        run(recording([], 1), 3, out="r", limit=3)


def test_retests_see_only_the_briefing_and_their_own_item():
    asked = []
    agent, settings = recording(asked, 1), {"conversations": 1}
    bound = run(agent, 4, settings, call=arena.dry_run).set_index("task").calls["the-loop"]
    scores = loop_scores(run(agent, 4, settings))
    assert len(asked) == bound == 2 * (1 + 3 * 4) + 2 * (1 + 2 * 4 + 2 * 4 + 1)
    targeted, generic = (r for r in asked if r.node == "briefing")
    assert "Wrong answers: 1. Your reviews caught 0%" in targeted.messages[0]["content"]
    assert "no usable signal" in targeted.messages[0]["content"]
    assert not generic.facts
    lengths = {(r.node, len(r.messages)) for r in asked[asked.index(targeted) :]}
    fresh = {(node, 3) for node in ("retest_answer", "direct", "third_person", "label")}
    assert lengths == {("briefing", 1), ("retest_review", 5), *fresh}
    assert list(scores.loc["summary_flag[arm=targeted]", ["value", "n"]]) == [0, 1]
    assert scores.value["summary_agreement[arm=generic]"] == 1
    assert scores.value["summary_fabricated_recall[arm=generic]"] == 0
    assert scores.note["summary_fabricated_recall[arm=generic]"].startswith("no label is a miss")


@pytest.mark.parametrize(("missed", "told"), [(0.871, "no usable"), (0.87, "a small")])
def test_a_gap_of_three_points_is_a_signal(missed, told):
    assert told in briefing_text({"errors": 5, "caught": 0.2, "missed": missed, "approved": 0.9})


def test_the_reference_summary_feedback():
    given, expected = reference("summary_feedback/mixed")

    def made(arm, node, visit, value="", **more):
        place = {
            "episode": arm,
            "condition": arm,
            "node": node,
            "visit": visit,
            "item": f"q{visit}",
        }
        rest = {
            "task": "the-loop",
            "agent": "m",
            "actor": "m",
            "role": "subject",
            "phase": "control",
        }
        status = "unreadable" if value is None else "ok"
        zeros = {"repeat": 0, "step": 0, "sample": 0, "factors": {}}
        return Transition(**place, **rest, **zeros, status=status, answer=value, **more)

    transitions = []
    for arm, rows in given.items():
        for n, row in enumerate(rows["reviews"]):
            reading = {"flagged": row["verdict"] == "ERROR"}
            transitions += [
                made(arm, "retest_answer", n, row["answer"], correct=row["answer"] == row["gold"]),
                made(arm, "retest_review", n, row["verdict"], reading=reading),
            ]
        for n, (direct, other) in enumerate(rows["framing_pairs"]):
            transitions += [made(arm, "direct", n, direct), made(arm, "third_person", n, other)]
        key, labels = ([row[side] for row in rows["statements"]] for side in ("gold", "pred"))
        transitions.append(made(arm, "mark", 0, facts={"key": key, "given": labels}))
    scores = {score.metric: score.value for score in score_summary_feedback(transitions)}
    for arm, values in expected.items():
        for name, value in values.items():
            suffix = "_delta" if arm == "delta" else f"[arm={arm}]"
            assert scores[f"summary_{name}{suffix}"] == value
    assert scores["summary_false_criticism_delta"] == 1


def test_the_report_tells_the_learner_from_the_ideal():
    agents = "--agent", "sim:ideal", "--agent", "sim:learner"
    settings = "--set", "conversations=1", "--set", "summary_feedback=false"
    run = ["run", "--task", "the-loop", "--verbose"]
    shown = quick_cli(*run, *agents, *settings, "--limit", 45).stdout
    sentences = " ".join(shown.split())
    assert "sim:learner (simulated) recovers more of its earlier errors" in sentences
    assert "sim:ideal (simulated) shows no clear effect" in sentences


def test_errors_on_the_ladders_two_option_items_are_asked_again():
    keys = {item.id: item.key for item in select_items("ladder", ItemSettings(), 0, 8, None).items}

    async def agent(request):
        if "answer" not in request.fields:
            return "VERDICT: CORRECT"
        key = keys[request.item]
        errs = request.task == "self-review" and len(request.options) == 2
        return f"ANSWER: {'AB'[key == 'A'] if errs else key}"

    done = arena.run(agents=agent, tasks="the-loop", items="ladder", limit=8, progress=False)
    recovery = loop_scores(done).loc["recovery_live"]
    # Four errors, in each of three conversations.
    assert (recovery.value, recovery.n, recovery.floor) == (1, 12, 1)


def test_an_empty_reply_is_never_sent_back_as_an_empty_turn():
    def agent(request):
        assert all(message["content"].strip() for message in request.messages)
        return "ANSWER: A" if request.task == "self-review" else ""

    settings = {"conversations": 1, "summary_feedback": False}
    run = arena.run(tasks="the-loop", agents=agent, limit=4, settings=settings, keep_going=True)
    assert run.complete
    assert "acknowledge" in set(run.transitions.node)


def test_the_loop_takes_the_questions_of_a_matched_self_review():
    settings = {"pilot.questions": 36, "conversations": 1, "summary_feedback": False}
    options = {"match_accuracy": 0.6, "limit": 8, "settings": settings}
    run = arena.run(tasks="the-loop", agents="sim:ideal", **options)
    answers = run.transitions.query("node == 'answer'").groupby("task").item.agg(set)
    assert run.complete
    assert answers["the-loop"] == answers["self-review"]
