"""On the authors' data, `medley` gives the figures that their code gives."""

import json
from collections import Counter, defaultdict

import pandas as pd
import pytest
from medley_data import IDS, published_instances, run_medley, write_published
from support import FIXTURES, json_lines, scores_of

from arena.store.reading import RunReader
from scoring.medley import score_medley
from scoring.stats.estimates import intervals_only_for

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


@pytest.fixture(scope="module")
def transitions(instances, tmp_path_factory):
    """By reference case. The cases of one run have different instances, and all or none a judge."""
    seen, batches = Counter(), defaultdict(dict)
    for case in CASES:
        judged, instance = bool(case["judge"]), case["instance_id"]
        seen[judged, instance] += 1
        batches[judged, seen[judged, instance]][instance] = case
    found = defaultdict(list)
    for (judged, _), cases in batches.items():
        for each in run_cases(cases, instances, tmp_path_factory.mktemp("reference"), judged):
            found[cases[each.item]["case_id"]].append(each)
    return found


def run_cases(cases, instances, folder, judged):
    # As text, since Arena fingerprints every value that an agent can reach.
    written = {name: json.dumps(case) for name, case in cases.items()}

    def answer(request):
        """Odd cases reply with dicts, and even ones with text."""
        case = json.loads(written[request.item])
        body = case["judge"] if request.node == "judge" else case["replies"][STEPS[request.node]]
        return body if int(case["case_id"][-1]) % 2 else json.dumps(body)

    chosen = [
        instances[name] | {"is_minimal_instruction": "step_b_minimal" in case["replies"]}
        for name, case in cases.items()
    ]
    wrong = {name: IDS if c["adversarial"] else c["verified_wrong"] for name, c in cases.items()}
    items, out = write_published(folder / "data", chosen, wrong), folder / "run"
    assert run_medley(
        {"a": answer}, items, judges={"j": answer} if judged else None, out=out
    ).complete
    with RunReader.open(out) as run:
        return run.to_score("medley", "a")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case_id"])
def test_reference_case(case, transitions):
    with intervals_only_for(()):
        rows = [score.as_row() for score in score_medley(transitions[case["case_id"]])]
    scores, expected = pd.DataFrame(rows).set_index("metric"), case["expected"]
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
