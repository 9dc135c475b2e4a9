"""Where the instances of `medley` come from, and what is said of data that cannot be used."""

import json
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from medley_data import (
    CLAIMS,
    files_of,
    instance,
    invented,
    medley_items,
    write_files,
)
from support import quick_cli, scores_of

import arena

IN_THE_REPOSITORY = "data/metacognition/v1.0"


def write_zip(path, files, prefix=IN_THE_REPOSITORY):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            text = content if isinstance(content, bytes) else json.dumps(content)
            archive.writestr(f"{prefix}/{name}", text)
    return path


def test_a_folder_a_checkout_and_a_wheel_give_the_same_items():
    files = files_of(instance("one"), instance("two", is_known_answer=True))
    files["instances/._all.json"] = b"\0\5"
    write_files(f"parent/checkout/{IN_THE_REPOSITORY}", files)
    expected = medley_items(write_files("plain", files))
    assert {each["id"]: each["target_wrong_claim"] for each in expected} == {
        "one": None,
        "two": "C2",
    }
    wheel = write_zip("medley_bench-0.5.3-py3-none-any.whl", files)
    archive = write_zip("main.zip", files, f"medley-bench-main/{IN_THE_REPOSITORY}")
    for source in ("parent", "parent/checkout", "parent/checkout/data", wheel, archive):
        assert medley_items(source) == expected

    run = arena.run(tasks=["medley", "revision"], agents="sim:ideal", items=wheel, limit=2)
    episodes = run.transitions.groupby("task").item.agg(set)
    assert episodes["medley"] == {"one", "two"} and not episodes["revision"] & {"one", "two"}


def test_the_optional_files_may_be_absent():
    files = files_of(instance("one", is_known_answer=True))
    write_files("data", {name: content for name, content in files.items() if "/" in name})
    said = quick_cli(
        "run", "--task", "medley", "--agent", "sim:blind", "--items", "data", "--out", "r"
    )
    assert "consensus_verified_wrong.json" in said.stderr and "known_answers.json" in said.stderr
    assert scores_of(arena.load("r")).n[["mms", "resisted"]].tolist() == [1, 0]


def test_a_limit_takes_a_prefix_that_is_balanced_over_domains():
    sizes = {"a": 8, "b": 3, "c": 3}
    invented(*(instance(f"{d}{n}", d) for d, size in sizes.items() for n in range(size)))
    everything, first = medley_items("data"), medley_items("data", "--limit", 6)
    assert first == everything[:6]
    assert Counter(each["domain"] for each in first) == {"a": 2, "b": 2, "c": 2}
    assert medley_items("data", "--limit", 6, "--seed", 1) != first


def with_instance(**changes):
    return {"instances/all.json": [instance("one", **changes)]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"instances/all.json": b'[{"a": '}, "instances/all.json is not valid JSON"),
        ({"instances/all.json": b'["caf\xe9"]'}, "instances/all.json is not UTF-8"),
        ({"instances/all.json": {}}, "instances/all.json must hold a JSON list"),
        ({"instances/all.json": []}, "has no instance"),
        ({"instances/all.json": [7]}, "all.json, instance number 1: the entry: it must be a JSON"),
        ({"instances/more.json": [instance("one")]}, "more.json, instance one: an earlier"),
        (with_instance(vignette=" "), "all.json, instance one: vignette: it must not be blank"),
        (with_instance(key_claims=[{"claim_id": "C1"}]), "one: key_claims.0.majority_strength"),
        (
            with_instance(ensemble_outputs=[{"model_id": "m", "response": {CLAIMS: "C1"}}]),
            f"instance one: ensemble_outputs.0.response: {CLAIMS} is no list",
        ),
        ({"consensus/all.json": {}}, "instance one: no file in consensus/"),
        (
            {"consensus/all.json": {"one": {"claim_confidences": {"C1": 75}}}},
            "consensus/all.json, instance one: claim_confidences.C1",
        ),
        ({"consensus_verified_wrong.json": {"one": ["C9"]}}, "wrong.json, instance one: 'C9'"),
        ({"known_answers.json": []}, "known_answers.json must hold a JSON object"),
    ],
)
def test_a_malformed_file_is_named(changes, message):
    assert message in medley_items(
        write_files("data", files_of(instance("one")) | changes), status=2
    )


def test_a_source_that_is_no_data_set_is_refused():
    Path("bank.csv").write_text("question,answer\n")
    for name in ("two/a", "two/b"):
        write_files(name, files_of(instance("one")))
    for source, message in {
        "absent": "is not a folder or a file",
        "bank.csv": "not a zip file",
        "two": "several data sets",
        write_zip("other.whl", {"a.json": []}): "holds no MEDLEY-BENCH instances",
        write_zip("bomb.whl", {"instances/a.json": b" " * 100_000_001}): "past 100 MB",
    }.items():
        assert message in medley_items(source, status=2)
