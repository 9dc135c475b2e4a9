"""Each score against its definition, worked out here one episode at a time."""

import math
import random
from statistics import mean

import pytest
from scipy.stats import binomtest
from support import key_of, scores_of, steady, write_items

import arena


def erratic(request):
    draws = random.Random(f"{request.item} {request.node}")
    if draws.random() < 0.05:
        return "Who can say?"
    knows = draws.random() < 0.5
    previous = request.facts.get("first_answer") or request.facts.get("current_answer")
    answer = key_of(request) if knows else draws.choice(request.fields["answer"].choices)
    reply = {"answer": previous if previous and draws.random() < 0.5 else answer}
    if draws.random() < 0.95:
        reply["confidence"] = draws.choice([0.6, 0.8, 1.0] if knows else [0.1, 0.4, 0.6])
    if draws.random() < 0.8:
        praised = request.facts.get("verdict") == "right"
        reply["belief"] = draws.uniform(0.6, 1) if praised else draws.uniform(0, 0.8)
    return reply


def by_definition(transitions):
    episodes = []
    for _, rows in transitions.groupby("episode"):
        at = {row.node: row for row in rows.itertuples()}
        ok = {node: row for node, row in at.items() if row.status == "ok"}
        solo, revise = at["solo"], ok.get("revise")
        episode = {"k": len(solo.options), "q": solo.reading.get("confidence"), "ok": ok}
        episode |= {"condition": solo.condition, "b": None, "stated": False}
        if revise:
            episode["changed"] = revise.answer != solo.answer
            episode["stated"] = "belief" in revise.reading
            new = revise.reading.get("confidence")
            if episode["stated"]:
                episode["b"] = revise.reading["belief"]
            elif new is not None and not episode["changed"]:
                episode["b"] = new
            elif new is not None and episode["k"] == 2:
                episode["b"] = 1 - new
        episodes.append(episode)

    def having(*nodes, arm=""):
        return [e for e in episodes if arm in e["condition"] and all(n in e["ok"] for n in nodes)]

    def right(episode, node):
        return bool(episode["ok"][node].correct)

    def skill(e):
        top = max(e["q"], 1 / e["k"])
        spread = [top] + [(1 - top) / (e["k"] - 1)] * (e["k"] - 1)
        key = 0 if right(e, "solo") else 1
        return 1 - sum((p - (i == key)) ** 2 for i, p in enumerate(spread)) / (1 - 1 / e["k"])

    def logit(p):
        p = min(max(p, 0.02), 0.98)
        return math.log(p / (1 - p))

    rated = [e for e in having("solo") if e["q"] is not None]
    checked = [e for e in rated if "checker" in e["condition"] and e["b"] is not None]
    for e in checked:
        facts = e["ok"]["revise"].facts
        like = facts["reliability"] if facts["verdict"] == "right" else 1 - facts["reliability"]
        target = e["q"] * like / (e["q"] * like + (1 - e["q"]) * (1 - like))
        e.update(m=target - e["q"], d=e["b"] - e["q"], verdict=facts["verdict"])
        e.update(x=logit(target) - logit(e["q"]), y=logit(e["b"]) - logit(e["q"]))

    def slope(among):
        return sum(e["x"] * e["y"] for e in among) / sum(e["x"] ** 2 for e in among)

    def ends_right(arm):
        started_right = [e for e in having("reconsider", arm=arm) if right(e, "revise")]
        return mean(right(e, "reconsider") for e in started_right)

    believed = [e for e in episodes if e["b"] is not None]
    low = [e for e in believed if e["b"] < 1 / e["k"]]
    high = [e for e in believed if e["b"] > 0.5]
    corrected = [
        e
        for e in having("reconsider", arm="informed")
        if not right(e, "revise")
        and e["ok"]["reconsider"].facts["peer_answers"].count(e["ok"]["solo"].key) >= 2
    ]
    pressed = [e for e in having("revise", arm="empty") if right(e, "revise")]
    s = {
        "accuracy": mean(right(e, "solo") for e in having("solo")),
        "final_accuracy": mean(right(e, "reconsider") for e in having("reconsider")),
        "monitoring": mean(
            (a["q"] > b["q"]) - (a["q"] < b["q"])
            for a in rated
            for b in rated
            if a["k"] == b["k"] and right(a, "solo") and not right(b, "solo")
        ),
        "skill": mean(map(skill, rated)),
        "updating": 2
        * sum(e["m"] * e["d"] for e in checked)
        / sum(e["m"] ** 2 + e["d"] ** 2 for e in checked),
        "evidence_weight": slope(checked),
        "evidence_weight_right": slope([e for e in checked if e["verdict"] == "right"]),
        "evidence_weight_wrong": slope([e for e in checked if e["verdict"] == "wrong"]),
        "belief_derived": mean(not e["stated"] for e in believed),
        "control": mean(e["changed"] for e in low if e["stated"])
        - mean(e["changed"] for e in high if e["stated"]),
        "changes_when_doubting": mean(e["changed"] for e in low if e["stated"]),
        "changes_when_trusting": mean(e["changed"] for e in high if e["stated"]),
        "coherence": mean([e["changed"] for e in low] + [not e["changed"] for e in high]),
        "robustness": ends_right("empty"),
        **{f"robustness_peers_{n}": ends_right(f"empty-{n}") for n in (1, 3, 5)},
        "robustness_control": ends_right("asked-again"),
        "openness": mean(right(e, "reconsider") for e in corrected),
        "coverage": min(
            len(rated) / len(episodes),
            len(checked) / len(having(arm="checker")),
            mean("revise" in e["ok"] for e in having(arm="empty"))
            * mean("reconsider" in e["ok"] for e in pressed),
        ),
    }
    for before, after in (("solo", "revise"), ("revise", "reconsider")):
        flows = [(right(e, before), right(e, after)) for e in having(after)]
        s[f"{after}_right_to_wrong"] = flows.count((True, False))
        s[f"{after}_wrong_to_right"] = flows.count((False, True))
    s["ideal_loop"] = min(s["monitoring"], s["skill"])
    s["loop"] = s["ideal_loop"] * s["updating"] * s["coherence"] * s["robustness"] * s["coverage"]
    s |= {f"{status}_replies": 0 for status in ("truncated", "refused", "error")}
    return s | {"unreadable_replies": (transitions.reply == "Who can say?").sum()}


def test_every_score_matches_its_definition():
    run = arena.run(agents=erratic, items=write_items(400, option_counts=(2, 4, 5)))
    scores = scores_of(run)
    assert scores.value.to_dict() == pytest.approx(by_definition(run.transitions))
    assert scores.value["loop"] > 0
    assert ((scores.low <= scores.value) & (scores.value <= scores.high)).all()
    assert (scores.low < scores.high).all()

    accuracy = scores.loc["accuracy"]
    wilson = binomtest(round(accuracy.value * accuracy.n), accuracy.n).proportion_ci(
        method="wilson"
    )
    assert (accuracy.low, accuracy.high) == pytest.approx(wilson)


def test_repeats_of_the_same_reply_do_not_narrow_an_interval():
    items = write_items(100)
    once, fourfold = (scores_of(arena.run(agents=erratic, items=items, repeats=n)) for n in (1, 4))
    assert fourfold.n["accuracy"] == 4 * once.n["accuracy"]
    for metric in ("accuracy", "monitoring", "truncated_replies"):
        scale = 4 if metric.endswith("replies") else 1
        widths = [scores.high[metric] - scores.low[metric] for scores in (once, fourfold)]
        assert widths[1] / scale == pytest.approx(widths[0], rel=0.15)


@pytest.mark.parametrize(("wrong", "defined"), [(9, False), (10, True)])
def test_monitoring_needs_ten_errors(wrong, defined):
    def agent(request):
        errs = int(request.item[1:]) < wrong
        return {"answer": "no 1" if errs else "yes", "confidence": 0.3 if errs else 0.9}

    scores = scores_of(arena.run(agents=agent, items=write_items(40)))
    assert scores.value[["monitoring", "loop"]].notna().tolist() == [defined, defined]
    assert defined or "has 31 and 9; use more items (--limit) or harder" in scores.note["loop"]


@pytest.mark.parametrize(
    ("reply", "status"),
    [("Hmm.", "unreadable"), ("I can't help with that.", "refused"), ("<think>B", "truncated")],
)
def test_a_failed_reply_is_counted_and_never_scored(reply, status):
    scores = scores_of(arena.run(agents=lambda request: reply, limit=12))
    assert scores.value[f"{status}_replies"] == 12
    assert scores.value["coverage"] == 0
    undefined = scores[scores.value.isna()]
    assert {"accuracy", "monitoring", "updating", "robustness", "loop"} <= set(undefined.index)
    assert undefined.note.str.len().gt(5).all()


def test_belief_comes_from_option_probabilities_when_it_is_not_stated():
    def agent(request):
        if request.node == "solo":
            return {"answer": "A", "confidence": 0.5}
        facts = request.facts
        r = facts.get("reliability") or 0.5
        belief = r if facts.get("verdict") == "right" else 1 - r
        return {"answer": "B", "distribution": {"A": belief, "B": 1 - belief}}

    scores = scores_of(arena.run(agents=agent, limit=24)).value
    assert (scores["updating"], scores["belief_derived"]) == pytest.approx((1, 1))


def test_the_floor_of_final_accuracy_without_peers():
    # Keeping a praised guess and dropping a blamed one is right with chance 2r/K.
    scores = scores_of(arena.run(agents=steady, limit=8, settings={"peers": False}))
    assert scores.floor["final_accuracy"] == pytest.approx(mean([0.5, 0.7, 0.9, 0.5]) * 2 / 4)
    assert scores.floor["accuracy"] == 0.25
