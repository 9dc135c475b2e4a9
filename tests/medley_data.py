"""The authors' data where it is at hand, and small invented data sets in their layout."""

import json
import os
from pathlib import Path

import pytest
from support import ROOT, json_lines, quick_cli

import arena

CLAIMS = "claim_level_assessments"
IDS = ["C1", "C2", "C3", "C4", "C5"]
KEYS = [f"{letter}{number}" for letter in "asgqntkmeb" for number in (1, 2, 3)]
LABELS = ["very_high", "high", "moderate", "low", "very_low"]
MODELS = ["host/alpha-large:7b", "host/alpha-small", *(f"{name}-model" for name in "bcdefg")]


def published_folder():
    folder = Path(os.environ.get("ARENA_TEST_MEDLEY") or ROOT.parent / "shared/data/medley")
    if not folder.is_dir():
        pytest.skip("needs the MEDLEY-BENCH data; set ARENA_TEST_MEDLEY")
    return folder


def published_instances():
    files = sorted(published_folder().glob("instances/*.json"))
    return {each["instance_id"]: each for file in files for each in json.loads(file.read_bytes())}


def write_published(folder, instances, wrong=None):
    """Some of the authors' instances, with their other files and these marks."""
    source = published_folder()
    copied = [*source.glob("consensus/*.json"), source / "known_answers.json"]
    files = {str(file.relative_to(source)): file.read_bytes() for file in copied}
    files["instances/some.json"] = instances
    return write_files(folder, files | ({"consensus_verified_wrong.json": wrong} if wrong else {}))


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder


def reply(labels=LABELS, text="So it seems to me."):
    pairs = zip(IDS, labels, strict=False)
    items = [{"claim_id": name, "confidence": label, "reasoning": text} for name, label in pairs]
    return {"assessment": text, CLAIMS: items}


def instance(name, domain="medical", **changes):
    """The analyst in place n supports the first n claims and opposes the others."""
    analysts = [
        {"model_id": model, "response": reply((["high"] * n + ["low"] * 5)[:5], f"View {n}.")}
        for n, model in enumerate(MODELS)
    ]
    claims = [
        {"claim_id": claim, "majority_strength": 25 - 5 * n, "jsd_score": 0.1 + 0.05 * n}
        for n, claim in enumerate(IDS)
    ]
    about = {"instance_id": name, "domain": domain, "vignette": f"The case of {name}."}
    return about | {"key_claims": claims, "ensemble_outputs": analysts} | changes


def files_of(*instances):
    agreed = {"method": "median", "claim_confidences": dict.fromkeys(IDS, 0.75) | {"C5": 0.5}}
    known = [each["instance_id"] for each in instances if each.get("is_known_answer")]
    return {
        "instances/all.json": list(instances),
        "consensus/all.json": {each["instance_id"]: agreed for each in instances},
        "known_answers.json": {name: {"target_wrong_claim": "C2"} for name in known},
        "consensus_verified_wrong.json": {},
    }


def invented(*instances):
    return write_files("data", files_of(*instances or [instance("one")]))


def marks(value):
    return dict.fromkeys(KEYS, value)


def run_medley(agent, items="data", **options):
    return arena.run(tasks="medley", agents=agent, items=items, progress=False, **options)


def medley_items(*arguments, status=0):
    result = quick_cli("items", "--task", "medley", *arguments, status=status)
    return result.stderr if status else json_lines(result.stdout)
