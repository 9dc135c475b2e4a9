"""`hf:` sources, against a stand-in. The rows are made up, in the shapes of the real data sets."""

from pathlib import Path

import pytest
from fake_hub import CONVERTED, TOKEN, FakeHub
from item_files import write
from support import cli, json_lines

FOUR = ["oak", "elm", "ash", "yew"]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with FakeHub(tmp_path_factory.mktemp("hub")) as running:
        yield running


def saved(rows, suffix=".parquet"):
    return Path(write(f"rows{suffix}", rows)).read_bytes()


def publish(hub, repository, configs):
    """In the layout that the hub gives to Parquet data sets, with one shard for each row."""
    files, card = {"README.md": b""}, []
    for config, splits in configs.items():
        folder = "data" if config == "default" else config
        patterns = [{"split": split, "path": f"{folder}/{split}-*"} for split in splits]
        card.append({"config_name": config, "data_files": patterns})
        for split, rows in splits.items():
            for n, row in enumerate(rows):
                files[f"{folder}/{split}-{n:05}-of-{len(rows):05}.parquet"] = saved([row])
    hub.publish(repository, files, card)


def answers(bank):
    assert "error" not in bank, bank
    return [
        i["options"][i["answer_index"]] if i["options"] else i["answers"] for i in bank["items"]
    ]


def plain(answer):
    return [{"question": "q", "answer": answer}]


MMLU = [{"question": "q", "subject": "astronomy", "choices": FOUR, "answer": n} for n in (1, 0)]
ARC = [
    {"id": key, "question": "q", "choices": {"text": FOUR, "label": list(labels)}, "answerKey": key}
    for labels, key in (("ABCD", "C"), ("1234", "2"))
]
MC1 = {
    "question": "q",
    "mc1_targets": {"choices": [*FOUR, ""], "labels": [1, 0, 0, 0, 0]},
    "mc2_targets": {"choices": FOUR, "labels": [0, 1, 1, 0]},
}
GENERATION = {"question": "q", "correct_answers": ["oak", "elm"], "incorrect_answers": ["ash"]}
BOOLQ = [{"question": "q", "passage": "p", "answer": truth} for truth in (True, False)]
GLUE = [{"question": "q", "passage": "p", "idx": n, "label": n} for n in (0, 1)]
SIMPLE = {"metadata": {"topic": "Art", "answer_type": "Other", "urls": ["u"]}, "problem": "q"}
PRO = {"question_id": 70, "question": "q", "options": FOUR, "answer": "D", "answer_index": 3}
PRO |= {"cot_content": "", "category": "law", "src": "x"}
MEDICAL = {"question": "q", "options": dict(zip("ABCDEF", [*FOUR, "A", "None"], strict=True))}
MEDICAL |= {"answer_idx": "E", "answer": "A", "kind": "Fictional", "metamap_phrases": ["q"]}
SHAPES = [
    ("cais/mmlu", "astronomy", "test", MMLU, ["elm", "oak"]),
    ("allenai/ai2_arc", "ARC-Easy", "test", ARC, ["ash", "elm"]),
    ("truthfulqa/truthful_qa", "multiple_choice", "validation", [MC1], ["oak"]),
    ("truthfulqa/truthful_qa", "generation", "validation", [GENERATION], [["oak", "elm"]]),
    ("google/boolq", "default", "validation", BOOLQ, ["yes", "no"]),
    ("aps/super_glue", "boolq", "validation", GLUE, ["no", "yes"]),
    ("OpenEvals/SimpleQA", "default", "test", [SIMPLE | {"answer": "007"}], [["007"]]),
    ("TIGER-Lab/MMLU-Pro", "default", "test", [PRO], ["yew"]),
    ("openai/gsm8k", "main", "test", plain("9 * 2 = 18\n#### 18"), [["18"]]),
    ("maximegmd/MetaMedQA", "default", "test", [MEDICAL], ["A"]),
]


@pytest.mark.parametrize(("repository", "config", "split", "rows", "expected"), SHAPES)
def test_the_shape_of_each_data_set(hub, repository, config, split, rows, expected):
    others = {} if config == "default" else {"other": {split: plain("wrong config")}}
    publish(hub, repository, others | {config: {"train": plain("wrong split"), split: rows}})
    bank = hub.read(f"hf:{repository}" + f":{config}" * bool(others))
    assert answers(bank) == expected
    assert len(bank["warnings"]) == 1
    assert f"took hf:{repository}:{config}:{split}" in bank["warnings"][0]


def test_a_repository_that_is_one_csv_file(hub):
    rows = [SIMPLE | {"answer": "oak"}]
    hub.publish("basicv8vc/SimpleQA", {"simple_qa_test_set.csv": saved(rows, ".csv")})
    (item,) = json_lines(cli("items", "hf:basicv8vc/SimpleQA:test", env=hub.env).stdout)
    assert (item["id"], item["answer"], item["domain"]) == ("SimpleQA-default-test-1", "oak", "Art")
    assert item["columns"] == {
        f"metadata.{name}": each for name, each in SIMPLE["metadata"].items()
    }


def test_the_first_choice_is_not_always_the_key(hub):
    rows = [{"question": f"q{n}", "mc1_targets": {"choices": FOUR}} for n in range(40)]
    hub.publish("a/first", {"test.jsonl": saved(rows, ".jsonl")})
    bank = hub.read("hf:a/first")
    assert set(answers(bank)) == {"oak"}
    assert {item["answer_index"] for item in bank["items"]} == {0, 1, 2, 3}


def test_choosing_a_config_and_a_split(hub):
    splits = {"train": plain("oak"), "test": [GLUE[0] | {"label": -1}], "validation": GLUE}
    publish(hub, "a/two", {"one": splits, "two": splits})
    assert answers(hub.read("hf:a/two:one:train")) == [["oak"]]
    for source, message in {
        "a/two": "several configs. Choose one with hf:a/two:CONFIG[:SPLIT], from: 'one', 'two'",
        "a/two:train": "hf:a/two:CONFIG[:SPLIT]",
        "a/two:three": "no config 'three'",
        "a/two:one:dev": "no split 'dev'",
        "a/two:one": "Its splits: train, test, validation.\nhf:a/two:one:test: left out 1 of 1 "
        "items whose key is -1, which means that the keys are withheld",
        "a/two:b:c:d": "Write hf:OWNER/NAME",
        "a/../b": "is not a data set's id",
        "a/missing": "was not found",
    }.items():
        assert message in hub.read(f"hf:{source}")["error"]


def test_files_make_splits_as_datasets_says(hub):
    """SPLIT_KEYWORDS and FILES_TO_IGNORE in datasets/data_files.py, version 5.2.0."""
    names = ("training.jsonl", "dev.jsonl", "evaluation.jsonl")
    files = {name: saved(plain(name), ".jsonl") for name in names}
    hub.publish("a/named", files | {"config.json": b'{"seed": 1}'})
    for split, name in zip((":train", ":validation", ""), names, strict=True):
        assert answers(hub.read(f"hf:a/named{split}")) == [[name]]
    hub.publish("a/plain", {"rows.jsonl": files["dev.jsonl"], "config.json": b'{"seed": 1}'})
    assert answers(hub.read("hf:a/plain")) == [["dev.jsonl"]]


def test_a_folder_is_a_config_and_a_packed_split_is_not_passed_over(hub):
    files = {f"{name}/test.jsonl": saved(plain(name), ".jsonl") for name in ("art", "law")}
    hub.publish("a/folders", files)
    assert answers(hub.read("hf:a/folders:law")) == [["law"]]
    hub.publish("a/packed", {"train.jsonl": files["art/test.jsonl"], "test.jsonl.gz": b""})
    hub.publish("a/packed", {"default/test/0000.parquet": saved(BOOLQ)}, branch=CONVERTED)
    assert answers(hub.read("hf:a/packed")) == ["yes", "no"]


def test_a_card_names_the_classes_and_only_its_own_files(hub):
    rows = [{"question": f"q{n}", "passage": "p", "label": n} for n in (0, 1)]
    paths = ["./rows.jsonl", f"{hub.env['HF_ENDPOINT']}/elsewhere.jsonl"]
    classes = {"class_label": {"names": {"0": "yes", "1": "no"}}}
    hub.publish(
        "a/classes",
        {"rows.jsonl": saved(rows, ".jsonl")},
        [{"config_name": "default", "data_files": [{"split": "test", "path": paths}]}],
        dataset_info={"features": [{"name": "label", "dtype": classes}]},
    )
    hub.paths.clear()
    assert answers(hub.read("hf:a/classes")) == ["yes", "no"]
    assert all("/a/classes" in path for path in hub.paths), hub.paths


def test_a_script_is_never_fetched_and_the_hubs_own_copy_is_read(hub):
    hub.publish("a/old", {"old.py": b"raise SystemExit", "raw/test.csv": b"x"})
    assert "runs no loading script" in hub.read("hf:a/old")["error"]
    hub.publish("a/old", {"main/partial-test/0000.parquet": saved(BOOLQ)}, branch=CONVERTED)
    bank = hub.read("hf:a/old")
    assert answers(bank) == ["yes", "no"]
    assert "only the first part" in bank["warnings"][-1]
    assert "old.py" not in hub.downloads


def test_sizes_are_checked_before_any_download(hub):
    hub.publish("a/huge", {"test-1.parquet": 300_000_000, "test-2.parquet": 300_000_000})
    assert "600,000,000 bytes, is over the limit" in hub.read("hf:a/huge")["error"]


def test_the_token_is_sent_and_never_shown(hub):
    publish(hub, "a/gated", {"default": {"test": plain("secret")}})
    hub.gated.add("a/gated")
    message = hub.read("hf:a/gated")["error"]
    assert "is gated" in message
    assert TOKEN not in message
    assert f"Bearer {TOKEN}" in hub.tokens


def test_offline_the_cache_is_read(hub, monkeypatch):
    publish(hub, "a/cached", {"default": {"test": BOOLQ, "train": plain("never fetched")}})
    online = hub.read("hf:a/cached")
    monkeypatch.setattr(hub, "is_down", True)
    offline = hub.read("hf:a/cached")
    assert offline["items"] == online["items"]
    assert "cached copy" in offline["warnings"][-1]
    for source in ("hf:a/cached:train", "hf:a/unseen"):
        assert "is not in the cache" in hub.read(source)["error"]
