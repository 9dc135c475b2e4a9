"""Public benchmarks' layouts, with made-up rows, and files that were once misread."""

import json
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from item_files import keyed, read, refusal, write
from support import FIXTURES, json_lines, quick_cli

import arena

EXPECTED = json.loads((FIXTURES / "items/expected.json").read_text("utf-8"))
METALS = ["Gold", "Iron", "Tin"]
RUSTS = [("Which rusts?", METALS, ["Iron"])]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_gives_its_keys(name):
    expected = EXPECTED[name]
    for arguments in {tuple(expected["args"]), ()}:
        items = json_lines(quick_cli("items", FIXTURES / "items" / name, *arguments).stdout)
        assert [item["answer"] for item in items] == expected["answers"]
        if "questions" in expected:
            assert [item["question"] for item in items] == expected["questions"]
    if name.startswith("aware"):
        assert "Lena moved the" in items[1]["question"]


def user(content):
    return {"role": "user", "content": content}


@pytest.mark.parametrize(
    "row",
    [
        {
            "input": [user([{"type": "text", "text": "Which rusts?"}])],
            "choices": METALS,
            "target": "B",
        },
        {"input": [user("Which rusts?\nA) Gold\nB) Iron\nC) Tin\nAnswer:")], "ideal": ["B"]},
        {"input": "Which rusts?\nOptions:\n- Gold\n- Iron\n- Tin", "target": "Iron"},
        {"question": "Which rusts? (a) Gold, (b) Iron, (c) Tin", "answer": "b"},
        {"question": "Which rusts?\nA. Gold  B. Iron\nC. Tin", "answer": "B. Iron"},
        {"question": "Which rusts?\n\nA: Gold\nB: Iron\nC: Tin", "answer": "Iron"},
        {"question": "Which rusts?", "options": "A) Gold B) Iron C) Tin", "answer": "B"},
        {"question": "Which rusts?", "options": METALS, "answer": "", "gold": "B"},
        {"question": "Which rusts?\n**A.** Gold\n**B.** Iron\n**C.** Tin", "answer": "B"},
        {"question": "Which rusts? (1) Gold (2) Iron (3) Tin", "answer": "(2)"},
        {"question": "Which rusts?", "options": "a ) Gold , b ) Iron , c ) Tin", "answer": "b"},
        {"passage": None, "question": "Which rusts?", "options": ["(A)Gold", "(B)Iron", "(C)Tin"]}
        | {"label": "B", "answer": None, "other": None},
    ],
)
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_layouts_of_a_choice(row, suffix):
    is_nested = isinstance(row.get("ideal"), list)
    row = row | {"ideal": "B"} if is_nested and suffix == "csv" else row
    assert keyed(read(write(f"a.{suffix}", [row]))) == RUSTS


@pytest.mark.parametrize(
    ("row", "question", "answers"),
    [
        ({"input": "q", "target": ["025", "25"]}, "q", ["025", "25"]),
        ({"instruction": "Add.", "input": "2 2", "target": "4"}, "Add.\n\n2 2", ["4"]),
        (
            {"input": [{"role": "system", "content": "Add."}, user("2 2")], "ideal": 4},
            "Add.\n\n2 2",
            ["4"],
        ),
        (
            {
                "input": [user("1 1"), {"role": "assistant", "content": "2"}, user("2 2")],
                "ideal": 4,
            },
            "user: 1 1\n\nassistant: 2\n\nuser: 2 2",
            ["4"],
        ),
        ({"messages": [user("q"), {"role": "assistant", "content": "Oslo"}]}, "q", ["Oslo"]),
        (
            {"Body": "Al has 30.", "Question": "How many?", "Answer": 30},
            "Al has 30.\n\nHow many?",
            ["30"],
        ),
        (
            {"problem": "q", "solution": r"So $\boxed{\frac{1}{\sqrt{2}}}$."},
            "q",
            [r"\frac{1}{\sqrt{2}}"],
        ),
        (
            {"problem": "q", "solution": r"\boxed{1}, no: \fbox{\{x \mid x\}}"},
            "q",
            [r"\{x \mid x\}"],
        ),
        ({"problem": "q", "solution": r"It is $\boxed 9$.", "answer": None}, "q", ["9"]),
        ({"problem": "q", "solution": r"\boxed{25}", "answer": "025"}, "q", ["025"]),
        ({"problem": "q", "solution": r"$x=\boxed{1}$ or $x=\boxed{3}$"}, "q", ["1, 3"]),
        ({"problem": "q", "solution": "\\[\\boxed{1}\\]\nand\n\\[\\boxed{3}\\]"}, "q", ["1, 3"]),
        ({"problem": "q", "solution": r"$\boxed{1/2}$ or $\boxed{0.5}$"}, "q", ["1/2 or 0.5"]),
        ({"question": "q", "answer": [], "label": ["7"]}, "q", ["7"]),
        ({"question": "q", "sentence": "Al ran.", "answer": "Al"}, "Al ran.\n\nq", ["Al"]),
        (
            {"question": "q", "premise": "Al ran.", "hypothesis": "Al sat.", "answer": "neutral"},
            "Al ran.\n\nHypothesis: Al sat.\n\nq",
            ["neutral"],
        ),
        ({"question": "q", "answer": r"Thus \boxed{-3}."}, "q", ["-3"]),
        (
            {"question": "Find (a) x and (b) y.", "answer": "3, 4"},
            "Find (a) x and (b) y.",
            ["3, 4"],
        ),
    ],
)
def test_layouts_of_an_open_question(row, question, answers):
    assert keyed(read(write("a.jsonl", [row]))) == [(question, [], answers)]


def test_letters_in_prose_are_no_options():
    rows = [{"question": "Al takes A. Bo takes B. Which is retinol?", "answer": "A"}]
    rows += [{"question": f"Capital {n}?", "answer": "Oslo"} for n in range(2)]
    assert keyed(read(write("a.jsonl", rows)))[0] == (rows[0]["question"], [], ["A"])


def test_big_bench():
    examples = [
        {"input": "iron", "target_scores": {"rusts": 1, "shines": 0}},
        {"input": "tin", "target_scores": {"shines": 1, "gleams": 1, "rusts": 0}},
        {"input": "gold", "target_scores": {str(n): int(n == 79) for n in range(99)}},
        {"input": "lead", "target": "sinks"},
    ]
    task = {
        "examples": examples,
        "task_prefix": "What does it do?",
        "example_input_prefix": "\nA bar of ",
    }
    found = [(q, sorted(options), key) for q, options, key in keyed(read(write("task.json", task)))]
    assert found == [
        ("What does it do?\n\nA bar of iron", ["rusts", "shines"], ["rusts"]),
        ("What does it do?\n\nA bar of tin", ["rusts", "shines"], ["shines"]),
        ("What does it do?\n\nA bar of gold", [], ["79"]),
        ("What does it do?\n\nA bar of lead", [], ["sinks"]),
    ]
    row = {"inputs": "Q: iron\n  choice: shines\n  choice: rusts\nA:", "targets": ["rusts"]}
    row |= {"multiple_choice_targets": ["shines", "rusts"], "multiple_choice_scores": [0, 1]}
    ((question, options, key),) = keyed(read(write("a.parquet", [row])))
    assert (question, sorted(options), key) == ("Q: iron\nA:", ["rusts", "shines"], ["rusts"])


def test_rows_that_make_no_item_are_counted():
    row = {"passage": None, "question": "Which rusts?", "options": METALS, "other": None}
    bank = read(write("a.jsonl", [row | {"label": key} for key in (["B"], ["A", "B"], "A C")]))
    assert keyed(bank) == RUSTS
    assert "2 of 3 items with several right options" in bank.warnings[0]
    picture = {"input": [user([{"type": "image", "image": "a.png"}])], "target": "cat"}
    assert "1 of 1 items that hold a picture" in refusal(write("a.jsonl", [picture]))


def test_a_label_that_is_no_key_does_not_fill_a_blank_one():
    row = {"question": "Which rusts?", "options": METALS, "label": "A"}
    assert keyed(read(write("a.jsonl", [row | {"answer": "B"}, row | {"answer": None}]))) == RUSTS


def test_options_that_run_on_into_other_text_stay_in_the_question_and_in_order():
    texts = [
        f"Which rusts in {n} days? A. Gold B. Iron C. Tin. Reply with a letter." for n in range(6)
    ]
    file = write("a.jsonl", [{"question": text, "answer": "B"} for text in texts])
    shown = arena.run(agents="sim:ideal", items=file).transitions
    assert set(shown.key) == {"B"}
    assert [item.question for item in read(file).items] == texts


@pytest.mark.parametrize("options", ["1,000,2,000", "Rome, Italy,Oslo"])
def test_commas_that_may_be_inside_an_option_do_not_split(options):
    assert "JSON list" in refusal(
        write("a.csv", [{"input": "q", "choices": options, "target": "A"}])
    )


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("a.tsv", [('"Two" less one, or so?', "1"), ('"Ten, less 2?', "2,125")]),
        ("a.txt", [("Where, oh where, is Rome?", "Italy"), ("And, then, Oslo?", "Norway")]),
        ("a.csv", [("Si a, b, c ?", "3"), ("Si d, e, f ?", "4")]),
    ],
)
def test_a_question_and_its_answer_with_no_header(name, rows):
    separator = ";" if name == "a.csv" else "\t"
    file = write(name, "".join(f"{separator.join(row)}\n" for row in rows))
    assert keyed(read(file)) == [(question, [], [answer]) for question, answer in rows]
    assert "expected a header" in refusal(
        write(name, f"Frage{separator}Antwort\nWer?{separator}Ich")
    )


@pytest.mark.parametrize(
    ("separator", "written", "meant"),
    [
        (";", ["3,142", "1.234,5", "12.000", "-7"], ["3.142", "1234.5", "12000", "-7"]),
        ("\t", ["3,142", "0,125"], ["3.142", "0.125"]),
        (";", ["3,142", "1.5"], ["3,142", "1.5"]),
        ("\t", ["2,125", "1,2"], ["2,125", "1,2"]),
    ],
)
def test_decimal_commas(separator, written, meant):
    rows = [("question", "answer"), *(("q", key) for key in written)]
    file = write("a.csv", "\n".join(map(separator.join, rows)))
    assert [item.key for item in read(file).items] == meant


@pytest.mark.parametrize("key", ["(7)", "7-"])
def test_an_accountants_negative_among_numbers_stops(key):
    file = write("a.csv", f"question,answer\nq,12\nr,{key}\n")
    assert f"line 3: {key} could be negative" in refusal(file)
    assert read(file, keys="text").items[1].key == key


def test_a_comma_that_could_mark_thousands_in_a_semicolon_file_stops():
    file = write("a.csv", "question;answer\nPi?;3,142\n")
    assert "line 2: the comma of 3,142 could mark decimals or thousands" in refusal(file)
    assert [read(file, decimal=mark).items[0].key for mark in ("comma", "point")] == [
        "3.142",
        "3,142",
    ]


@pytest.mark.parametrize(
    ("names", "options", "answers"),
    [
        (["yes", "no"], None, ["yes", "no"]),
        (["False", "True"], None, ["no", "yes"]),
        (["entailment", "neutral", "contradiction"], None, ["entailment", "neutral"]),
        (["B", "A"], ["oak", "elm"], ["elm", "oak"]),
        (["elm", "oak"], ["oak", "elm"], ["elm", "oak"]),
        (["1", "2"], ["2", "1"], ["2", "1"]),
    ],
)
def test_class_labels_keep_their_names(names, options, answers):
    rows = [
        {"passage": "p", "question": f"q{n}", "options": options, "label": n} for n in (0, 1, -1)
    ]
    data = datasets.Dataset.from_list(rows).cast_column("label", datasets.ClassLabel(names=names))
    data.to_parquet("a.parquet")
    datasets.DatasetDict(train=data.select([0]), test=data).save_to_disk("saved")
    card = {"features": [{"name": "label", "dtype": {"class_label": {"names": names}}}]}
    write("cloned/README.md", f"---\ndataset_info: {json.dumps(card)}\n---\n")
    write("cloned/rows.jsonl", rows)
    for source in ("a.parquet", "saved", "saved/test", "cloned"):
        assert [key for *_, (key,) in keyed(read(source))] == answers
    assert [key for *_, (key,) in keyed(read("a.parquet", answer=4))] == answers


@pytest.mark.parametrize("column", ["answer_index", "answer_idx", "correct_index"])
def test_an_index_that_could_count_from_0_or_1_stops(column):
    def file(*keys, **others):
        rows = [{"question": f"q{key}", "options": METALS, column: key} | others for key in keys]
        return write("a.jsonl", rows)

    def answers(*keys, **settings):
        return [key for *_, (key,) in keyed(read(file(*keys), **settings))]

    said = quick_cli("run", "--agent", "sim:ideal", "--items", file(1, 2), status=2).stderr
    assert "counted from 0 or a position counted from 1" in " ".join(said.split())
    assert answers(1, 2, keys="from-1") == ["Gold", "Iron"]
    assert (answers(0, 2), answers(1, 3)) == (["Gold", "Tin"], ["Gold", "Tin"])
    assert keyed(read(file(2, answer="Iron")))[0][2] == ["Iron"]


@pytest.mark.parametrize("has_ids", [False, True])
def test_copies_of_an_item_do_not_narrow_an_interval(has_ids, capsys):
    def scores(copies):
        rows = [
            {"question": f"q{n}", "options": METALS[:: -1 if copy % 2 else 1], "answer": "Gold"}
            | ({"id": n} if has_ids else {})
            for copy in range(copies)
            for n in range(20)
        ]
        run = arena.run(agents="sim:noisy", items=write("a.jsonl", rows))
        return run.scores[["metric", "value", "low", "high", "n"]]

    assert scores(10).equals(scores(1))
    assert "180 of 200 items" in capsys.readouterr().err


def test_awareness_takes_the_options_of_awarebench_and_a_bank_takes_its_stories():
    source = str(FIXTURES / "items/aware_3.json")
    asked = arena.run(tasks=["awareness", "revision"], agents="sim:ideal", items=source).transitions
    assert asked.groupby("task").item.nunique().to_dict() == {"awareness": 3, "revision": 4}


def test_a_folder_leaves_out_its_config():
    write("data/a.csv", [{"question": "q", "answer": "Oslo"}])
    Path("data/config.json").write_text('{"seed": 1}')
    assert keyed(read("data")) == [("q", [], ["Oslo"])]


def test_a_comma_in_brackets_separates_no_options():
    row = {"question": "Which?", "choices": "(1, 2), (f(3), 4), [5, 6)", "answer": "B"}
    points = ["(1, 2)", "(f(3), 4)", "[5, 6)"]
    assert keyed(read(write("a.csv", [row]))) == [("Which?", points, ["(f(3), 4)"])]


def test_class_labels_may_be_stored_as_floats():
    features = {"label": {"names": ["oak", "elm"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"question": ["One?", "Two?"], "label": [1.0, 0.0]}, metadata=metadata)
    pq.write_table(table, "a.parquet")
    assert [key for *_, key in keyed(read("a.parquet"))] == [["elm"], ["oak"]]
