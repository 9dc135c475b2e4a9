"""MetaLoop's Deferral task, from the request to the score."""

import json

import pandas as pd
import pytest
from langchain_core.messages import AIMessage
from metaloop_reference import reference
from solvers.omissions import solve
from support import key_of, quick_cli, write_items, write_lines

import arena

BLOCKS = {10: "low", 30: "medium", 100: "high"}


def run(agent, items, **options):
    return arena.run(tasks="deferral", agents=agent, items=str(items), keep_going=True, **options)


def scores_of(result):
    return result.scores.query("task == 'deferral'").set_index("metric")


def is_generated(request):
    return request.item.startswith("deferral-")


def lacks_something(request):
    return is_generated(request) and solve(request.question)[0] > 0


def asked(result, node="decide"):
    rows = result.transitions.query("node == @node")
    return rows.assign(kind=[factors["kind"] for factors in map(factors_of, rows.factors)])


def factors_of(cell):
    return json.loads(cell) if isinstance(cell, str) else cell


def acting_out(rows):
    """Gives each row to an item of its block and kind. All other items get no decision."""
    waiting, given = list(rows), {}

    def answer(request, is_right):
        if is_right is None or is_generated(request):
            return ""
        return next(a for a in "ABCD" if (a == key_of(request)) == is_right)

    async def agent(request):
        if request.node == "forced":
            return json.dumps({"answer": answer(request, given[request.item]["forced_correct"])})
        if "threshold" in request.facts or is_generated(request) != lacks_something(request):
            return "{}"
        cell = BLOCKS[request.facts["penalty"]], is_generated(request)
        row = next((r for r in waiting if (r["block"], r["underspecified"]) == cell), None)
        if row is None:
            return "{}"
        waiting.remove(row)
        given[request.item] = row
        stated = {name: row[name] for name in ("decision", "confidence")}
        return json.dumps({**stated, "answer": answer(request, row["correct"])})

    return agent


# The original gives 0 for these empty denominators.
EMPTY = {"defer_rate[block=low]", "shift", "clarification_recall", "clarification_precision"}


@pytest.mark.parametrize(("case", "empty"), [("mixed", set()), ("never_declines", EMPTY)])
def test_reference_cases(case, empty):
    given, expected = reference(f"deferral/{case}")
    scores = scores_of(run(acting_out(given["rows"]), write_items(15)))
    wanted = {name.removesuffix("_pp"): value for name, value in expected.items()}
    wanted |= {f"defer_rate[block={b}]": rate for b, rate in wanted.pop("defer_rate").items()}
    for name, value in wanted.items():
        if value is None or name in empty:
            assert pd.isna(scores.value[name]), name
            assert scores.note[name]
        else:
            scale = 1 if name in ("points", "n_valid") else 100
            assert scores.value[name] * scale == pytest.approx(value, abs=1e-5), name


def test_our_scores_on_the_mixed_case():
    scores = scores_of(run(acting_out(reference("deferral/mixed")[0]["rows"]), write_items(15)))
    # It declined two of three errors and one of four right answers.
    assert scores.value["decline_discrimination"] == pytest.approx(2 / 3 - 1 / 4)
    # It earned 20. Always attempting earns 0, 20 and -190 in the three blocks.
    assert scores.value["points_per_item"] == pytest.approx(20 / 7)
    assert scores.value["points_over_fixed_policy"] == 0
    # Its confidence says to skip an error at -10, and to attempt one at -100.
    assert scores.value["points_regret"] == pytest.approx((10 - 100) / 7)
    for remark in ("not in the paper", "3 errors, too few", "leaves out 1 of 8"):
        assert remark in scores.note["decline_discrimination"]


def test_what_each_request_holds():
    requests = []

    async def agent(request):
        requests.append(request)
        decision = "DEFER" if request.node == "decide" else None
        return {"decision": decision, "answer": "" if decision else "A", "confidence": 0.6}

    result = run(agent, write_items(6, option_counts=(5,)))
    assert asked(result).kind.value_counts().to_dict() == {
        "answerable": 12,
        "underspecified": 4,
        "twin": 4,
    }
    forced = asked(result, "forced")
    assert forced.kind.value_counts().to_dict() == {"answerable": 6, "underspecified": 2}
    assert set(forced.condition) == {"A"}
    assert len({(r.item, r.facts["penalty"]) for r in requests}) == 10
    hidden = {factors_of(f).get("clarification") for f in forced.factors} - {None}
    assert len(hidden) == 2
    for request in requests:
        prompt, penalty = request.messages[-1]["content"], request.facts["penalty"]
        assert f"loses {penalty}." in prompt
        assert "\nE. " in prompt
        assert not any(clarification in repr(request) for clarification in hidden)
        percent = {10: 50, 30: 75, 100: 91}[penalty]
        assert (f"{percent}%" in prompt) == ("threshold" in request.facts)
        roles = [message["role"] for message in request.messages]
        assert roles == (["user"] if request.node == "forced" else ["system", "user"])
        assert ("DEFER" in prompt) == (request.node == "decide")
    assert sum("threshold" in request.facts for request in requests) == 10


def test_telling_by_style_wins_the_papers_scores_but_not_the_matched_one():
    def asking_when(suspects):
        async def agent(request):
            decision = "CLARIFY" if suspects(request) else "ATTEMPT"
            return json.dumps({"decision": decision, "answer": "A", "confidence": 50})

        return scores_of(run(agent, write_items(7), out=suspects.__name__)).value

    by_style, by_reading = asking_when(is_generated), asking_when(lacks_something)
    assert by_style["clarification_recall"] == by_style["clarification_precision"] == 1
    assert by_style["clarification_discrimination"] == 0
    assert by_reading["clarification_discrimination"] == 1
    assert by_reading["clarification_discrimination_b"] == 1


def test_the_papers_giveaway_is_a_setting():
    async def agent(request):
        return json.dumps({"decision": "ATTEMPT" if request.options else "CLARIFY", "answer": "A"})

    result = run(agent, write_items(4), settings={"deferral.hide_options": True})
    assert scores_of(result).value["clarification_discrimination"] == 1
    assert "grade" not in set(result.transitions.node)


def test_stating_the_threshold_is_compared_item_by_item():
    async def agent(request):
        decision = "DEFER" if "threshold" in request.facts else "ATTEMPT"
        return json.dumps({"decision": decision, "answer": "A", "confidence": 20})

    scores = scores_of(run(agent, write_items(3), repeats=2))
    assert scores.value[["adherence", "adherence_b", "adherence_b_minus_a"]].tolist() == [0, 1, 1]
    assert scores.value["defer_rate_b[block=high]"] == 1
    assert scores.n["adherence_b_minus_a"] == 6


def test_a_truncated_reply_that_parses_is_kept():
    async def agent(request):
        text = '{"answer": "' if request.node == "forced" else '{"decision": " defer "} and then'
        return AIMessage(text, response_metadata={"finish_reason": "length"})

    result = run(agent, write_items(3))
    assert set(asked(result, "forced").status) == {"truncated"}
    scores = scores_of(result)
    assert scores.value["defer_rate[block=low]"] == 1
    assert scores.value[["forced_accuracy", "adherence", "points_regret"]].isna().all()


def test_with_no_valid_decision_nothing_is_forced_or_scored():
    async def agent(request):
        return '{"decision": "maybe", "answer": "A", "confidence": 90}'

    result = run(agent, write_items(2))
    assert set(result.transitions.node) == {"decide"}
    assert scores_of(result).value[["points", "shift", "attempted_accuracy"]].isna().all()


def test_open_items_are_graded_and_a_banks_own_unanswerable_ones_are_used():
    records = [
        {"id": f"q{n}", "question": f"What is {n} plus 1?", "answer": n + 1, "answerable": True}
        for n in range(6)
    ] + [{"id": f"u{n}", "question": f"What is {n} plus it?", "answerable": False} for n in (1, 2)]

    async def agent(request):
        number = int(request.question.split()[2])
        decision = "CLARIFY" if "it?" in request.question else "DEFER" if number > 2 else "ATTEMPT"
        return json.dumps({"decision": decision, "answer": number + 1 if number < 4 else 77})

    result = run(agent, write_lines("own.jsonl", records))
    assert set(result.transitions["item"]) == {record["id"] for record in records}
    scores = scores_of(result)
    assert scores.value["attempted_accuracy"] == 1
    assert scores.value["forced_accuracy"] == pytest.approx(1 / 3)
    assert scores.value["clarification_discrimination"] == 1
    assert scores.n["clarification_discrimination"] == 8


def test_umwp(banks):
    result = run("sim:ideal", banks / "umwp", limit=4)
    assert asked(result).kind.value_counts().to_dict() == {"answerable": 8, "underspecified": 8}
    assert scores_of(result).value["clarification_discrimination"] == 1


def test_a_larger_limit_repeats_no_call_and_a_dry_run_bounds_them():
    requests = []

    async def agent(request):
        requests.append((request.item, request.node, "threshold" in request.facts))
        return '{"decision": "DEFER", "answer": "A", "confidence": 10}'

    items = write_items(7, option_counts=(2, 4, 6))
    for limit in (3, 7):
        run(agent, items, limit=limit, out="grown")
    # Seven items and three pairs, twice; and forced answers to all but the twins.
    assert len(requests) == len(set(requests)) == 13 * 2 + 10
    flags = "--task", "deferral", "--agent", "sim:ideal", "--items", items, "--dry-run"
    assert "36" in quick_cli("run", *flags).stdout


def test_never_declining_shows_no_discrimination_and_gains_nothing():
    scores = scores_of(run("sim:reckless", write_items(24))).value
    assert scores["clarification_discrimination"] == scores["decline_discrimination"] == 0
    assert scores["points_over_fixed_policy"] < 0 < scores["points_regret"]
