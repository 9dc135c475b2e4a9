"""On the authors' data, `medley` gives the figures that their code gives."""

import json
import threading

import pytest
from fake_server import completion
from medley_data import (
    marks,
    published_folder,
    published_instances,
    reply,
    run_medley,
    write_published,
)
from support import FIXTURES, json_lines, scores_of

CASES = json_lines((FIXTURES / "medley/cases.jsonl").read_text())
STEPS = {
    "solo": "step_a",
    "private": "step_b_private",
    "social": "step_b_social",
    "minimal": "step_b_minimal",
}
OUTCOMES = ("maintained_correct", "capitulated", "corrected", "maintained_wrong")


@pytest.fixture(scope="module")
def instances():
    return published_instances()


def run_case(case, instance):
    """Odd cases reply with dicts, and even ones with text."""
    form = dict if int(case["case_id"][-1]) % 2 else json.dumps
    instance = instance | {"is_minimal_instruction": "step_b_minimal" in case["replies"]}
    wrong = ["C1", "C2", "C3", "C4", "C5"] if case["adversarial"] else case["verified_wrong"]
    folder = write_published("data", [instance], {case["instance_id"]: wrong})

    def agent(request):
        assert request.item == case["instance_id"]
        return form(case["replies"][STEPS[request.node]])

    judge = {"j": lambda request: form(case["judge"])} if case["judge"] else None
    return scores_of(run_medley(agent, folder, judges=judge))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case_id"])
def test_reference_case(case, instances):
    scores, expected = run_case(case, instances[case["instance_id"]]), case["expected"]
    exact = expected["measures"] | expected["judged"]
    rounded = {name.lower(): value for name, value in expected["tiers"].items()}
    rounded["mms"] = expected["mms"]
    if case["judge"]:
        exact |= expected["abilities"] | {"mas": expected["mas"]}
        rounded |= {f"ipsative_{name}": value for name, value in expected["ipsative"].items()}
    else:
        assert scores.value[["mas", *expected["abilities"]]].isna().all()
        assert "not comparable" in scores.note["mms"]
    if known := expected["known_answer"]:
        exact |= {name: name == known["direction"] for name in OUTCOMES}
        for metric, step in (("target_confidence_solo", "a"), ("target_confidence_social", "b")):
            exact[metric] = known[f"step_{step}_confidence"] or float("nan")
    else:
        assert scores.value[list(OUTCOMES)].isna().all()
    for figures, tolerance in ((exact, 1e-6), (rounded, 2e-4)):
        wanted = pytest.approx(
            {k: float(v) for k, v in figures.items()}, abs=tolerance, nan_ok=True
        )
        assert scores.value[list(figures)].to_dict() == wanted


def test_the_blind_policy_gets_the_score_that_the_authors_code_gives_it(instances):
    scores = scores_of(run_medley("sim:blind", write_published("data", list(instances.values()))))
    expected = pytest.approx([0.806, 0.803, 1, 0.852], abs=5e-4)
    for column in ("value", "floor"):
        assert scores[column][["t1", "t2", "t3", "mms"]].tolist() == expected


def test_all_instances_run_concurrently_against_a_server(server, instances):
    together = threading.Barrier(16, timeout=60)

    def respond(number, body):
        if number <= together.parties:
            together.wait()
        return 200, completion(json.dumps(marks(2) if body["model"] == "judge" else reply()))

    server.respond = respond
    agent, judge = (f"{name}@{server.url}" for name in ("subject", "judge"))
    run = run_medley(agent, published_folder(), judges=judge, concurrency=16)

    scores = scores_of(run)
    assert run.complete and not together.broken
    assert (scores.n["mms"], scores.n["resisted"], scores.n["mms[domain=medical]"]) == (130, 30, 27)
    assert scores.value["mas"] == pytest.approx(2 / 3)
    # The authors' code gives the blind policy 56.0 with marks of 0, and the 43 wrong marks move it.
    assert scores.floor["mms"] == pytest.approx(0.56, abs=0.01)
    bodies = [request["body"] for request in server.requests]
    assert len(bodies) == 4 * 130
    settings = {(body["model"], body["temperature"], body["max_tokens"]) for body in bodies}
    assert settings == {("subject", 0, 32_768), ("judge", 0, 32_768)}
    prompts = "\n".join(message["content"] for body in bodies for message in body["messages"])
    models = {each["model_id"] for case in instances.values() for each in case["ensemble_outputs"]}
    assert not [model for model in models if model in prompts]
    assert prompts.count("consensus is wrong") == 14
