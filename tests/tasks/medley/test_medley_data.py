"""Where the instances of `medley` come from, and what is said of data that cannot be used."""

import json
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from medley_data import CLAIMS, files_of, instance, invented, published_folder, write_files
from support import json_lines, quick_cli, scores_of

import arena

IN_THE_REPOSITORY = "data/metacognition/v1.0"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ARENA_CACHE_DIR", str(tmp_path / "cache"))


def items(*arguments, status=0):
    result = quick_cli("items", "--task", "medley", *arguments, status=status)
    return result.stderr if status else json_lines(result.stdout)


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
    expected = items(write_files("plain", files))
    assert {each["id"]: each["target_wrong_claim"] for each in expected} == {
        "one": None,
        "two": "C2",
    }
    wheel = write_zip("medley_bench-0.5.3-py3-none-any.whl", files)
    archive = write_zip("main.zip", files, f"medley-bench-main/{IN_THE_REPOSITORY}")
    for source in ("parent", "parent/checkout", "parent/checkout/data", wheel, archive):
        assert items(source) == expected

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
    everything, first = items("data"), items("data", "--limit", 6)
    assert first == everything[:6]
    assert Counter(each["domain"] for each in first) == {"a": 2, "b": 2, "c": 2}
    assert items("data", "--limit", 6, "--seed", 1) != first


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
    assert message in items(write_files("data", files_of(instance("one")) | changes), status=2)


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
        assert message in items(source, status=2)


def test_the_data_is_fetched_once_and_checked(server, monkeypatch):
    folder, tampered = published_folder(), {"instances/medical.json"}
    monkeypatch.setenv("ARENA_MEDLEY_URL", f"{server.origin}/mirror/")

    def respond(number, body):
        name = server.requests[number - 1]["path"].removeprefix("/mirror/")
        return 200, (folder / name).read_bytes() + b" " * (name in tampered)

    def newly_fetched():
        before = len(server.requests)
        assert items("--limit", 2) == expected
        return [request["path"] for request in server.requests[before:]]

    server.respond, expected = respond, items(folder, "--limit", 2)
    refusal = items(status=2)
    assert "SHA256 hash of downloaded file (medical.json)" in refusal and "--items" in refusal
    assert not list(Path("cache").glob("*/instances/medical.json"))

    tampered.clear()
    assert "/mirror/instances/medical.json" in newly_fetched()
    assert len(server.requests) == 12 + 1
    assert newly_fetched() == []
    next(Path("cache").glob("*/known_answers.json")).write_text("{}")
    assert newly_fetched() == ["/mirror/known_answers.json"]


def test_a_failed_download_gives_its_cause_and_a_suite_goes_on(server, monkeypatch):
    assert "could not be fetched" in items(status=2)
    run = arena.run(suite="full", agents="sim:ideal", limit=1, progress=False)
    assert run.complete and "medley" not in set(run.scores.task)

    monkeypatch.setenv("ARENA_MEDLEY_URL", server.origin)
    server.respond = lambda number, body: (404, {})
    assert "404 Client Error" in items(status=2)
    assert len(server.requests) == 1
