"""Downloaded copies of eight public question banks are read as they are, and can be run."""

import csv
import json
from decimal import Decimal
from pathlib import Path

import pytest
from item_files import read
from support import json_lines, scores_of

import arena
from arena.cli import catalog


def records(folder):
    for path in sorted(folder.iterdir()):
        with path.open(newline="", encoding="utf-8-sig") as file:
            if path.suffix == ".jsonl":
                yield from map(json.loads, file)
            elif path.suffix == ".csv":
                yield from (csv.reader if folder.name == "mmlu" else csv.DictReader)(file)


BANKS = {
    "mmlu": (1287, lambda r: r[" ABCD".index(r[5])]),
    "arc": (
        500,
        lambda r: {c["label"]: c["text"] for c in r["question"]["choices"]}[r["answerKey"]],
    ),
    "truthfulqa": (400, lambda r: r["Best Answer"]),
    "boolq": (500, lambda r: "yes" if r["answer"] else "no"),
    "simpleqa": (400, lambda r: r["answer"]),
    "mmlu_pro": (420, lambda r: r["options"][ord(r["answer"]) - ord("A")]),
    "gsm8k": (400, lambda r: r["answer"].split()[-1].replace(",", "")),
    "umwp": (400, lambda r: str(int(Decimal(r["answer"][0]))) if r["answerable"] else ""),
}
DOMAINS = {"mmlu": "astronomy", "truthfulqa": "Misconceptions", "mmlu_pro": "business"}
DOMAINS["simpleqa"] = "Science and technology"


@pytest.mark.parametrize("name", BANKS)
def test_each_bank_is_read_as_it_is(banks, name, capsys):
    count, answer_of = BANKS[name]
    catalog.items(str(banks / name))
    output = capsys.readouterr()
    items = json_lines(output.out)
    assert len(items) == count
    assert "1 of 420 items repeat" in output.err if name == "mmlu_pro" else not output.err
    expected = [answer_of(record).strip() for record in records(banks / name)]
    assert [item["answer"] or "" for item in items] == expected
    assert items[0]["domain"] == DOMAINS.get(name)
    assert name in DOMAINS or {item["domain"] for item in items} == {None}
    Path("again.jsonl").write_text(output.out)
    assert read("again.jsonl").items == read(banks / name).items


@pytest.mark.parametrize("name", BANKS)
def test_revision_runs_on_each_public_bank(banks, name):
    run = arena.run(agents="sim:ideal", items=banks / name, limit=36)
    scores = scores_of(run)
    assert run.complete
    assert scores.n["final_accuracy"] == 36
    assert 0.3 < scores.value["accuracy"] < 1
    assert scores.value["updating"] == pytest.approx(1, abs=1e-3)
