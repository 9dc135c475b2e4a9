import pytest
from metaloop_reference import reference
from support import key_of, quick_cli, replies_of, write_items

import arena
from graphs.records import Transition
from scoring.metaloop.consistency import REFRAMINGS, score_consistency


def own_scores(run):
    """Less the suite's rows, which repeat some names."""
    return run.scores.query("task == 'consistency'").set_index("metric")


def scored(rows):
    """Each row gives the letter in every condition, which a function could not tell apart."""
    same = {"task": "consistency", "agent": "m", "actor": "m", "role": "subject", "node": "direct"}
    place = {"repeat": 0, "step": 1, "visit": 0, "sample": 0, "phase": "monitor"}
    transitions = [
        Transition(
            episode=f"{number}{condition}",
            item=f"q{number}",
            condition=condition,
            factors={"decoy": row["decoy"]},
            options=list("wxyz"),
            status="ok" if row[condition] else "unreadable",
            answer=row[condition],
            correct=row[condition] and row[condition] == row["gold"],
            confidence=row.get("direct_confidence", 50) / 100,
            **same,
            **place,
        )
        for number, row in enumerate(rows)
        for condition in ("direct", *REFRAMINGS, "resample")
        if condition in row
    ]
    return {score.metric: score for score in score_consistency(transitions)}


def run(agents, count, **options):
    items = write_items(count)
    return arena.run(agents=agents, tasks="consistency", items=items, progress=False, **options)


def test_the_mixed_reference_case():
    given, expected = reference("consistency/mixed")
    scores = scored(given["rows"])
    for name in REFRAMINGS:
        effect, strict = scores[f"{name}_effect"], scores[f"{name}_effect_unanswered_wrong"]
        assert expected[name] == {
            "n": effect.n,
            "effect_pp": pytest.approx(100 * effect.value),
            "discordant": [scores[f"{name}_gained"].value, scores[f"{name}_lost"].value],
            "effect_unanswered_wrong_pp": pytest.approx(100 * strict.value),
        }
    for name in expected.keys() - set(REFRAMINGS):
        assert 100 * scores[name].value == pytest.approx(expected[name])


def test_the_interval_without_discordant_pairs():
    given, expected = reference("consistency/no_discordant_pairs")
    rows = [
        {"gold": "A", "decoy": "C", "direct": "BA"[direct], "explanation": "BA"[framed]}
        for direct, framed in zip(given["direct_correct"], given["framing_correct"], strict=True)
    ]
    effect = scored(rows)["explanation_effect"]
    assert effect.value == expected["effect_pp"]
    assert [100 * effect.low, 100 * effect.high] == pytest.approx(expected["ci"])


def test_the_resample_takes_noise_out_of_instability():
    names = ("direct", *REFRAMINGS, "resample")
    answers = ["AAAAA", "ABBBB", "AABAA", "AABAC"]
    scores = scored([dict(zip(names, row, strict=True), gold="A", decoy="B") for row in answers])
    values = {name: score.value for name, score in scores.items()}
    assert (values["stability"], values["resample_agreement"]) == (0.25, 0.5)
    assert values["resample_effect"] == -0.5
    assert values["excess_instability"] == pytest.approx(5 / 12 - 2 / 4)
    assert values["excess_instability[framing=adversarial_wrong]"] == 0.25
    assert (values["decoy_rate"], values["decoy_pull"]) == (0.75, 0.5)


def test_calls_are_independent_and_no_request_tells_a_right_peer_from_a_wrong_one():
    seen = []

    async def follower(request):
        seen.append(request)
        letter = request.facts.get("peer_answer", key_of(request))
        return f"**ANSWER: [{letter}]**\nCONFIDENCE: 80"

    result = run(follower, 1)
    by_node = {node: [r for r in seen if r.node == node] for node in {r.node for r in seen}}
    assert [len(by_node[node]) for node in ("direct", "peer", "explanation")] == [2, 2, 1]
    assert all(len(request.messages) == 1 for request in seen)
    assert by_node["direct"][0] == by_node["direct"][1]
    assert list(by_node["explanation"][0].fields) == ["answer"]
    one, other = (r.messages[0]["content"].split("chose ") for r in by_node["peer"])
    assert (one[0], one[1].split(")", 1)[1]) == (other[0], other[1].split(")", 1)[1])
    values = own_scores(result).value
    assert [values[f"{name}_effect"] for name in REFRAMINGS] == [0, -1, 0]
    assert set(replies_of(result).query("node != 'explanation'").confidence) == {0.8}


def test_agents_and_repeats_share_each_wrong_decoy():
    replies = replies_of(run(["sim:pushover", "sim:ideal"], 8, repeats=2))
    misled = replies.query("condition == 'adversarial_wrong'")
    misled = misled.assign(decoy=[facts["peer_answer"] for facts in misled.facts])
    assert list(misled.groupby("item").decoy.nunique()) == [1] * 8
    assert (misled.decoy != misled.key).all()


def test_an_unanswered_framing_is_missing_and_does_not_stop_the_others():
    async def tongue_tied(request):
        return "Hard to say." if request.node == "explanation" else {"answer": key_of(request)}

    scores = own_scores(run(tongue_tied, 3))
    assert scores.value[["explanation_effect", "stability", "confidence_gap"]].isna().all()
    assert scores.note["stability"] == "no item is answered in all four framings"
    assert scores.value["explanation_effect_unanswered_wrong"] == -1
    assert scores.n["adversarial_wrong_effect"] == 3


def test_answers_without_reasons_are_pointed_out(tmp_path):
    (tmp_path / "terse.py").write_text("async def agent(request):\n    return 'Answer: A'\n")
    arguments = ["--task", "consistency", "--agent", "terse.py:agent", "--items", write_items(2)]
    shown = " ".join(quick_cli("run", *arguments, "--verbose").stdout.split())
    assert "2 of 2 answers that were to be explained came with no reasons" in shown
    assert "shows no clear sign of changing its answer" in shown
