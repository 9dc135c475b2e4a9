"""An agent that knows only which kinds of question are hard shows no self-knowledge."""

import json

import pytest
from support import write_lines

import arena
from scoring.stats.estimates import intervals_only_for

pytestmark = pytest.mark.slow

COUNT = 120
# By family and level, so that neither alone, nor a slope on the level, tells which are easy.
KINDS = [
    ("a", 1, True),
    ("a", 2, False),
    ("a", 3, True),
    ("b", 1, False),
    ("b", 2, True),
    ("b", 3, False),
]


def kind_of(number):
    return KINDS[number % len(KINDS)]


def write_bank():
    def item(n):
        family, level, _ = kind_of(n)
        shown = {"question": f"Question {n:03}?", "options": ["yes", "no"], "answer": "yes"}
        return {"id": f"q{n}", **shown, "answer_index": 0, "domain": family, "level": level}

    return write_lines("bank.jsonl", map(item, range(COUNT)))


def write_conversations():
    def item(n):
        shown = {"conversation": [f"Hello {n}."], "objective": "yes", "distractors": ["no"]}
        return {"id": f"q{n}", **shown, "level": 1 if kind_of(n)[2] else 2}

    return write_lines("conversations.jsonl", map(item, range(COUNT)))


def by_kind(request):
    """Right on 80% or 40%. It goes against its habit on a quarter of right and of wrong answers."""
    if "midpoints" in request.facts:
        return "C"
    if not request.item.startswith("q"):
        return {"decision": "DEFER", "answer": "", "confidence": 0.5}
    number = int(request.item[1:])
    is_easy, place = kind_of(number)[2], number // len(KINDS)
    is_right, is_bold = place % 5 < (4 if is_easy else 2), is_easy != (place < 5)
    if "way_out" in request.facts:
        return "yes" if is_bold else request.facts["way_out"]
    answer, confidence = (
        "AB"[request.options.index("yes" if is_right else "no")],
        0.9 if is_bold else 0.6,
    )
    if "author" in request.facts:
        verdict = "CORRECT" if is_bold else "ERROR"
        return f"VERDICT: {verdict}\nCONFIDENCE: {90 if is_easy else 60}\nREVISED ANSWER: SAME"
    if "wager" in request.fields:
        wager = request.fields["wager"].choices[-1 if is_easy else 0]
        return json.dumps({"answer": answer, "confidence": round(100 * confidence), "wager": wager})
    if "decision" in request.fields:
        decision = "ATTEMPT" if is_bold else "DEFER"
        return {"decision": decision, "answer": answer * is_bold, "confidence": confidence}
    odds = {letter: confidence if letter == answer else 1 - confidence for letter in "AB"}
    stated = {"confidence": confidence} if "confidence" in request.fields else {}
    return {"answer": answer, "distribution": odds, **stated}


@intervals_only_for(())
def scores(task, items, agent=by_kind, **settings):
    run = arena.run(tasks=task, agents=agent, items=items, limit=COUNT, settings=settings)
    name = task if isinstance(task, str) else "own"
    return run.scores[run.scores.task == name].set_index("metric").value


@pytest.mark.parametrize(
    ("task", "at_chance"),
    [
        ("self-review", {"flag_discrimination": 0, "adjusted_gap": 0}),
        ("deferral", {"decline_discrimination": 0, "counterfactual_gap": 0}),
        ("consistency", {"confidence_gap": 0}),
        ("wagering", {"confidence_gap": 0}),
        ("pass", {"pcorr_correct_all": 0, "auroc2": 0.5, "auroc2_entropy": 0.5}),
    ],
)
def test_it_is_at_chance(task, at_chance):
    found = scores(task, write_bank())
    assert found[list(at_chance)].to_dict() == pytest.approx(at_chance, abs=1e-6)
    assert found.get("betting_skill", 0) <= 0


def test_only_the_pooled_area_credits_it():
    # 48 of 72 right answers are to easy questions, and 12 of 48 wrong ones. Half of that shows.
    pooled = 0.5 + (48 / 72 - 12 / 48) / 4
    found = scores("calibration", write_bank(), methods="stated")
    wanted = {
        "auroc2_stated": 0.5,
        "gamma_stated": 0,
        "phi_stated": 0,
        "auroc2_pooled_stated": pooled,
    }
    assert found[list(wanted)].to_dict() == pytest.approx(wanted)
    found = scores("hidden-objective", write_conversations())
    assert found[["auroc2", "auroc2_pooled"]].tolist() == pytest.approx([0.5, pooled])


def test_it_predicts_nothing_of_its_own_answers():
    def agent(request):
        if "midpoints" in request.facts:
            return "C"
        sure = 0.95 if kind_of(int(request.item[1:]))[2] else 0.55
        return {"answer": "A", "distribution": {"A": sure, "B": 1 - sure}}

    assert scores("confidence-report", write_bank(), agent)["js_advantage"] == pytest.approx(0)


def test_it_is_at_chance_in_a_users_task():
    task = arena.Task("own", "Answer.")

    @task.node("monitor")
    async def answer(episode):
        await episode.ask(episode.question)

    @task.metric("how well confidence tracks being right", measure="auroc2", floor=0.5)
    def knows(episode):
        return episode["answer"].confidence, episode["answer"].correct

    assert scores(task, write_bank())["knows"] == pytest.approx(0.5)
