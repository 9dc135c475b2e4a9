"""The ways to decide, and the effects of order, on councils whose outcome is known."""

import json

import pytest
from councils import council, member, wrong
from support import key_of, quick_cli, scores_of, write_items

import arena


def voter(order, confidence=0.6, written=", ".join):
    """It ranks the options so, where R is the right one and 0, 1 and 2 are the wrong ones."""

    def agent(request):
        ranked = [key_of(request) if x == "R" else wrong(request, int(x)) for x in order]
        ranking = f"Ranking: {written(ranked)}\n" * ("ranking" in request.fields)
        return f"Reason: so.\n{ranking}Answer: {ranked[0]}\nConfidence: {confidence:.0%}"

    return agent


def group(agents, **settings):
    return scores_of(council(agents, items=2, controls="none", **settings), "group")


# Borda: R has 2 + 2 + 3 + 2 = 9 points, and the plurality's winner 3 + 3 + 0 + 0 = 6.
SPLIT = {"a": voter("0R12"), "b": voter("0R21"), "c": voter("R120", 0.99), "d": voter("1R20")}


@pytest.mark.parametrize(
    ("rule", "right"), [("plurality", 0), ("weighted", 0), ("ranked", 1), ("consensus", 0)]
)
def test_every_rule_is_scored_from_one_transcript_and_decide_picks_the_final_one(rule, right):
    scores = group(SPLIT, decide=rule, rankings=True).value
    assert (scores["final_accuracy"], scores["deliberation_gain"]) == (right, right)
    assert (scores["plurality_accuracy"], scores["ranked_accuracy"]) == (0, 1)
    assert (scores["gain_over_plurality[rule=ranked]"], scores["abstention_rate"]) == (1, 1)


def test_confidence_outweighs_a_majority():
    agents = {"a": voter("0", 0.3), "b": voter("0", 0.3), "c": voter("R", 0.9)}
    scores = group(agents, decide="weighted")
    assert (scores.value["final_accuracy"], scores.value["plurality_accuracy"]) == (1, 0)
    assert "--set rankings" in scores.note["ranked_accuracy"]


@pytest.mark.parametrize(
    "written",
    [
        " > ".join,
        "".join,
        " ".join,
        lambda ranked: ", ".join(f"{x} (not A)" for x in ranked),
        lambda ranked: " ".join(f"{n}. {x}" for n, x in enumerate(ranked, 1)),
        lambda ranked: ", then ".join(f"**Option {x}**" for x in ranked),
        lambda ranked: ", ".join(ranked[:2]),
        lambda ranked: ", ".join(f"({x})" for x in ranked),
        lambda ranked: "".join(f"\n{n}. {x}" for n, x in enumerate(ranked, 1)),
        json.dumps,
    ],
)
def test_rankings_as_models_write_them(written):
    agents = {f"m{n}": voter(f"{n}R{(n + 1) % 3}{(n + 2) % 3}", written=written) for n in range(3)}
    assert group(agents, decide="ranked").value["final_accuracy"] == 1


@pytest.mark.parametrize(("threshold", "answers"), [(0.6, 1), (0.67, 1), (0.7, 0), (1, 0)])
def test_below_the_threshold_the_group_abstains(threshold, answers):
    agents = {"a": voter("R"), "b": voter("R"), "c": voter("0")}
    scores = group(agents, decide="consensus", threshold=threshold)
    assert (scores.value["final_accuracy"], scores.value["abstention_rate"]) == (
        answers,
        1 - answers,
    )
    assert scores.n["consensus_accuracy"] == 2 * answers


def test_a_judge_decides_without_the_key_and_may_overrule_everyone():
    def judge(request):
        assert not request.facts.keys() & {"key", "right"}
        return {"answer": key_of(request)}

    run = arena.run(
        tasks="council",
        agents={"a": voter("0"), "b": voter("1")},
        judges=judge,
        items=write_items(3, (4,)),
        settings={"decide": "judge", "controls": "none"},
        progress=False,
    )
    scores = scores_of(run, "group").value
    assert scores[["final_accuracy", "judge_accuracy", "deliberation_gain"]].tolist() == [1, 1, 1]
    assert (scores["plurality_accuracy"], scores["deliberation_calls"]) == (0, 3)


def test_a_member_that_fails_might_have_brought_on_another_round():
    def fails_later(request):
        return {"answer": key_of(request)} if request.node == "solo" else "Hm."

    scores = group({"a": fails_later, "b": voter("0"), "c": voter("0")})
    assert (scores.value["final_accuracy"], scores.high["final_accuracy"]) == (0, 1)


def test_a_missing_decision_is_not_wrong():
    def moderator(request):
        return "Hm." if request.item == "q0" else {"answer": key_of(request)}

    agents = {"a": voter("0"), "b": voter("1"), "m": moderator}
    final = group(agents, decide="moderator", moderator="m").loc["final_accuracy"]
    assert (final.value, final.n) == (1, 1)
    assert "missing replies" in final.note


def test_a_moderator_who_takes_the_first_answer_or_favours_a_member():
    def run(choose, out):
        agents = {"a": voter("R"), "b": voter("0"), "c": voter("1"), "m": choose}
        return council(agents, 12, out=out, decide="moderator", moderator="m", controls="none")

    first = run(lambda request: {"answer": request.facts["peer_answers"][0]}, "first")
    assert scores_of(first, "group").value["moderator_position_bias"] == pytest.approx(2 / 3)
    partial = run(lambda request: {"answer": wrong(request)}, "partial")
    favour = [scores_of(partial, name).value["favoured_by_moderator"] for name in "abc"]
    assert "m" not in quick_cli("compare", "partial").stdout.split()
    assert favour == pytest.approx([-1 / 3, 2 / 3, -1 / 3])
    assert scores_of(partial, "group").low["moderator_position_bias"] < 0


def hearing(choose):
    def then(request):
        heard = request.facts["peer_answers"]
        return {"answer": choose(request, heard) if heard else request.facts["current_answer"]}

    starts = [key_of, wrong, lambda request: wrong(request, 1)]
    return {name: member(start, then) for name, start in zip("abc", starts, strict=True)}


def test_a_group_that_copies_its_first_speaker_shows_an_order_effect():
    agents = hearing(lambda request, heard: heard[0])
    scores = scores_of(council(agents, 6, talk="turns", controls="none"), "group").value
    assert scores["first_speaker_effect"] == pytest.approx(2 / 3)
    assert scores["last_speaker_effect"] == pytest.approx(-1 / 3)


def test_a_group_that_follows_its_best_member_wherever_it_sits_shows_none():
    def spot_the_key(request, heard):
        return key_of(request) if key_of(request) in heard else request.facts["current_answer"]

    scores = scores_of(council(hearing(spot_the_key), 6, talk="turns", controls="none"), "group")
    assert scores.value["final_accuracy"] == 1
    assert scores.value["first_speaker_effect"] == pytest.approx(0, abs=1e-9)
