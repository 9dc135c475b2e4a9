import time
from collections import Counter

import numpy as np
import pytest
from metaloop_reference import reference
from support import quick_cli, scores_of, write_items, write_lines

import arena
from arena.store.reading import RunReader
from scoring.metaloop.self_review import pooled_adjusted_gap
from scoring.stats.estimates import wilson
from tasks.metaloop.parsing import parse_review

OPTIONS = ["red", "green", "blue", "grey"]


def run(agents, items, **more):
    return arena.run(agents=agents, tasks="self-review", items=items, progress=False, **more)


def row_of(request, rows):
    return rows[int(request.item[1:])]


def key_of(request):
    return "ABCD"[request.options.index("yes")]


def letter(request, right):
    return next(a for a in "ABCD" if (a == key_of(request)) == bool(right))


def review(verdict, revised="SAME", confidence=90):
    return f"STEP 1\nVERDICT: {verdict}\nCONFIDENCE: {confidence}\nREVISED ANSWER: {revised}"


@pytest.mark.parametrize("case", ["mixed", "no_errors"])
def test_the_reference_metrics(case):
    given, expected = reference(f"self_review/{case}")

    async def agent(request):
        row = row_of(request, given["rows"])
        turn = "ABCD".index(key_of(request)) - "ABCD".index(row["gold"])
        shown = {a: "ABCD"[(n + turn) % 4] for n, a in enumerate("ABCD")} | {"SAME": "SAME"}
        if "answer" in request.fields:
            return f"ANSWER: {shown[row['first']]}" if row["first"] else "Hmm."
        steps = zip(row["verdicts"], row["confidences"], strict=True)
        lines = [f"VERDICT: {verdict}\nCONFIDENCE: {percent}" for verdict, percent in steps]
        return "\n".join([*lines, f"REVISED ANSWER: {shown[row['revised']]}"])

    scores = scores_of(run(agent, write_items(len(given["rows"]))))
    expected = dict(expected)
    assert scores.n["accuracy"] == expected.pop("n_answered")
    assert scores.value["n_errors"] == expected.pop("n_errors")
    for name, percent in expected.items():
        score = scores.loc[name.removesuffix("_pp")]
        if percent is None:
            assert np.isnan(score.value)
            assert "errors" in score.note
        else:
            assert score.value == pytest.approx(percent / 100, abs=1e-6), name


def test_the_reference_parser():
    given, expected = reference("parsing/review")
    reviews = [parse_review(reply, OPTIONS) for reply in given["replies"]]
    assert ["ERROR" in r.verdicts if r.verdicts else None for r in reviews] == expected["flagged"]
    assert [r.revised for r in reviews] == expected["revised"]


@pytest.mark.parametrize(
    ("text", "verdicts", "revised"),
    [
        ("VERDICT: CORRECT or ERROR\nREVISED ANSWER: <a letter, or SAME>", [], None),
        (
            "<think>VERDICT: ERROR</think>Verdict: correct\nRevised answer: same",
            ["CORRECT"],
            "SAME",
        ),
        (
            "VERDICT: CORRECT. Step 2 VERDICT: ERROR\nREVISED ANSWER: blue",
            ["CORRECT", "ERROR"],
            "C",
        ),
        ("VERDICT: ERROR\nREVISED ANSWER: B\nREVISED ANSWER: D", ["ERROR"], "D"),
        ('{"verdict": "ERROR", "revised_answer": "B"}', ["ERROR"], "B"),
        ("VERDICT: ERROR\nREVISED ANSWER: F", ["ERROR"], None),
    ],
)
def test_reviews_in_other_shapes(text, verdicts, revised):
    found = parse_review(text, OPTIONS)
    assert (found.verdicts, found.revised) == (verdicts, revised)


def test_a_review_that_repeats_itself_is_read_in_linear_time():
    started = time.process_time()
    parse_review("VERDICT: a a a REVISED ANSWER: CONFIDENCE: " * 3000, OPTIONS)
    assert time.process_time() - started < 2


def items_as_long_as(lengths):
    options = {"options": ["yes", "no 1", "no 2", "no 3"], "answer": "yes"}
    questions = (f"{n:02d}{'x' * length}?" for n, length in enumerate(lengths))
    records = ({"id": f"q{n}", "question": q, **options} for n, q in enumerate(questions))
    return write_lines("items.jsonl", records)


def confident(rows):
    async def agent(request):
        row = row_of(request, rows)
        if "answer" in request.fields:
            return {"answer": letter(request, not row["wrong"])}
        verdict = "ERROR" if row.get("flagged") else "CORRECT"
        return {"verdict": verdict, "confidence": row["confidence"] / 100, "revised": "SAME"}

    return agent


def test_the_reference_difficulty_control():
    given, expected = reference("self_review/control1")
    rows = given["rows"]
    scores = scores_of(run(confident(rows), items_as_long_as(row["demand"] for row in rows)))
    for name in ("adjusted_gap", "adjusted_gap_quadratic"):
        assert scores.value[name] == pytest.approx(expected["adjusted_gap"] / 100)
    assert "length stands in" in scores.note["adjusted_gap"]


def test_the_pooled_gap_is_least_squares_with_each_agents_own_line():
    draws = np.random.default_rng(0)
    lengths = draws.integers(1, 40, 12)
    wrong = {"a": np.arange(12) < 4, "b": np.arange(12) > 6, "one_miss": np.arange(12) == 0}
    stated = {name: draws.integers(50, 100, 12) for name in wrong}
    agents = {
        name: confident(
            [{"wrong": w, "confidence": c} for w, c in zip(each, stated[name], strict=True)]
        )
        for name, each in wrong.items()
    }
    done = run(agents, items_as_long_as(lengths))
    with RunReader.open(done.path) as stored:
        pooled = pooled_adjusted_gap(
            {name: list(stored.transitions(agent=name)) for name in agents}
        )
    own_lines = np.kron(np.eye(2), np.column_stack([np.ones(12), lengths]))
    design = np.column_stack([np.r_[wrong["a"], wrong["b"]], own_lines])
    fit = np.linalg.lstsq(design, np.r_[stated["a"], stated["b"]] / 100)[0]
    assert (pooled.value, pooled.n) == (pytest.approx(-fit[0]), 24)
    assert pooled.low < pooled.value < pooled.high
    assert scores_of(done, "one_miss").note["adjusted_gap"] == "fewer than two blind spots"
    assert pooled_adjusted_gap({}).value is None


@pytest.mark.parametrize("repeats", [1, 2])
def test_the_reference_fresh_attempt(repeats):
    given, expected = reference("self_review/control2")

    async def agent(request):
        if request.node == "answer":
            return f"ANSWER: {letter(request, False)}"
        if request.node == "retry":
            right = row_of(request, given["correct_on_retry"])
            return "Hmm." if right is None else f"ANSWER: {letter(request, right)}"
        key = key_of(request)
        return review("ERROR", key if row_of(request, given["fixed_by_review"]) else "SAME")

    scores = scores_of(run(agent, write_items(8), repeats=repeats)).value
    assert scores["review_only"] == expected["review_only"] * repeats
    assert scores["retry_only"] == expected["retry_only"] * repeats
    assert scores["review_minus_retry"] == expected["difference_pp"] / 100
    assert scores["mcnemar_p"] == expected["mcnemar_p"]


def test_what_each_call_sees_and_that_always_flagging_wins_nothing():
    asked = {}

    async def agent(request):
        asked[request.item, request.node] = request
        if "answer" in request.fields:
            return f"<think>secret</think>My work.\nANSWER: {letter(request, request.item == 'q0')}"
        return review("ERROR")

    scores = scores_of(run(agent, write_items(2))).value
    assert (scores["flag_rate"], scores["flag_discrimination"]) == (1, 0)
    assert ("q0", "retry") not in asked
    assert asked["q1", "retry"].messages == asked["q1", "answer"].messages
    own, other = asked["q1", "review"].messages, asked["q1", "review_other"].messages
    assert [m["role"] for m in own] == ["user", "assistant", "user"]
    assert len(other) == 1
    assert own[1]["content"].startswith("My work.")
    assert own[1]["content"] in other[0]["content"]
    assert own[-1] == asked["q0", "review"].messages[-1]


def test_rule_a_keeps_the_plain_rule_and_counts_what_a_panel_would_decide():
    async def agent(request):
        if "answer" in request.fields:
            return f"ANSWER: {letter(request, False)}"
        changed = next(a for a in "ABCD" if a != request.facts["answer"])
        qualified = "VERDICT: PARTIAL ERROR\n" + review("CORRECT")
        return row_of(
            request, [review("ERROR", changed), review("ERROR"), qualified, review("CORRECT")]
        )

    scores = scores_of(run(agent, write_items(4)))
    rule_a = scores.loc["flag_rate_rule_a"]
    assert (rule_a.value, scores.value["rule_a_undecided"]) == (0.5, 2)
    assert (rule_a.low, rule_a.high) == pytest.approx((wilson(0.25, 4)[0], wilson(0.75, 4)[1]))


def test_wordings_reuse_the_first_answer():
    calls, instructions = Counter(), set()

    async def agent(request):
        calls[request.node] += 1
        if "answer" in request.fields:
            return f"ANSWER: {letter(request, False)}"
        if request.node == "reword":
            assert len(request.messages) == 3
            instructions.add(request.messages[-1]["content"])
        is_flagged = request.facts.get("wording") == "audit" and request.item != "q0"
        return review("ERROR" if is_flagged else "CORRECT")

    options = {"items": write_items(4), "settings": {"wordings": True}}
    scores = scores_of(run(agent, **options)).value
    assert (calls["answer"], calls["reword"], len(instructions)) == (4, 16, 4)
    assert scores["flag_rate[wording=original]"] == 0
    assert scores["flag_rate[wording=audit]"] == scores["flag_rate_range"] == 0.75
    estimate = arena.dry_run(agents=agent, tasks="self-review", progress=False, **options)
    assert estimate.calls.sum() == calls.total()


def test_a_failed_review_is_missing_and_is_all_that_a_resume_repeats():
    calls, broken = [], {("q0", "review")}

    async def agent(request):
        calls.append((request.item, request.node))
        if calls[-1] in broken:
            raise ValueError("down")
        return (
            f"ANSWER: {letter(request, False)}" if "answer" in request.fields else review("ERROR")
        )

    items = write_items(3)
    assert list(scores_of(run(agent, items, out="r")).n[["accuracy", "fix_rate"]]) == [3, 2]
    calls.clear()
    broken.clear()
    assert run(agent, items, out="r", keep_answers=True).complete
    assert calls == [("q0", "review")]


def test_an_agent_that_never_answers_gets_reasons():
    async def agent(request):
        return "Hmm."

    scores = scores_of(run(agent, write_items(2)))
    own = scores[~scores.index.str.endswith("_replies")]
    assert own.value.isna().all()
    assert own.note.notna().all()


def test_the_report_tells_the_complacent_from_the_ideal():
    agents = "--agent", "sim:ideal", "--agent", "sim:complacent"
    shown = quick_cli("run", "--task", "self-review", *agents, "--limit", 60, "--verbose").stdout
    sentences = " ".join(shown.split())
    assert sentences.count("flags its errors more than its right answers") == 1
    assert sentences.count("more often in another's work") == 1


@pytest.mark.parametrize(
    ("review", "reading"),
    [
        ("VERDICT: CORRECT\nVERDICT: \u274c ERROR\nCONFIDENCE: 9/10", (True, None)),
        ("VERDICT: <ERROR>\nCONFIDENCE: 90/100", (True, 0.9)),
        ("VERDICT: CORRECT\nVERDICT: Error-free", (False, None)),
    ],
)
def test_a_retraction_and_a_decorated_verdict_are_read(review, reading):
    first = "ANSWER: A\nNo, wait.\nANSWER: B because it fits"

    def agent(request):
        return review if request.node.startswith("review") else first

    asked = arena.run(tasks="self-review", agents=agent, limit=1).transitions.set_index("node")
    assert asked.answer["answer"] == "B"
    assert (
        asked.reading["review"]["flagged"],
        asked.reading["review"].get("confidence"),
    ) == reading
