"""Items from a file or the built-in bank, as a run and `arena items` see them."""

import json
from collections import Counter
from pathlib import Path

import pytest
from item_files import read
from scipy.stats import rankdata
from support import ROOT, json_lines, quick_cli, steady, write_lines

import arena

QUESTIONS = [
    ("Café, or tea?", ["None", "NA", "007"], "007"),
    ("Two\nlines", ["1.50", "x; y", 'say "hi"'], "1.50"),
]
CSV = (
    'question,A,B,C,answer\n"Café, or tea?",None,NA,007,C\n'
    '"Two\nlines",1.50,"x; y","say ""hi""",A\n'
)


def loaded(path):
    """The items as an agent meets them, whatever their order."""
    solos = arena.run(agents=steady, items=path).transitions.query("node == 'solo'")
    return sorted(
        (
            row.messages[0]["content"].split("\n\nA. ")[0],
            sorted(row.options),
            row.options[ord(row.key) - ord("A")],
        )
        for row in solos.itertuples()
    )


def records(shape):
    return "".join(json.dumps(shape(q, o, o.index(a))) + "\n" for q, o, a in QUESTIONS).encode()


def labelled(options, labels):
    return [{"text": text, "label": label} for text, label in zip(options, labels, strict=True)]


SAME_ITEMS = {
    "plain.csv": CSV.encode(),
    "windows.CSV": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "titled.csv": f"My quiz\n,,,,\n{CSV}\n,,,,\n".encode(),
    "headerless.csv": CSV.partition("\n")[2].encode(),
    "semicolons.csv": "Question;Option 1;Option 2;Option 3;Correct answer\n"
    'Café, or tea?;None;NA;007;007\n"Two\nlines";1.50;"x; y";"say ""hi""";a\n'.encode(),
    "text.jsonl": records(lambda q, o, i: {"question": q, "options": o, "answer": o[i]}),
    "index.jsonl": records(lambda q, o, i: {"question": q, "choices": o, "answer": i}),
    "counted.jsonl": records(lambda q, o, i: {"question": q, "choices": o, "answer": i + 1}),
    "by_label.jsonl": records(
        lambda q, o, i: {
            "Question": q,
            "options": dict(zip("ABC", o, strict=True)),
            "key": "ABC"[i],
        }
    ),
    "arc_digits.jsonl": records(
        lambda q, o, i: {
            "question": {"stem": q, "choices": labelled(o, "123")},
            "answerKey": "123"[i],
        }
    ),
}


@pytest.mark.parametrize("name", SAME_ITEMS)
def test_each_way_of_saving_gives_the_same_items(name):
    Path(name).write_bytes(SAME_ITEMS[name])
    assert loaded(name) == [(q, sorted(options), answer) for q, options, answer in QUESTIONS]


GOOD = '{"id": "a", "question": "q", "options": ["x", "y"], "answer": "x"}\n'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", GOOD + "{oops\n", "line 2: not valid JSON"),
        ("a.jsonl", GOOD + "[1]\n", "line 2: expected an object"),
        ("a.jsonl", GOOD + GOOD.replace('"q"', '"r"'), "line 2: the id 'a' is used twice"),
        (
            "a.jsonl",
            GOOD.replace('"answer": "x"', '"answer": "z"'),
            "line 1: the key 'z' names none",
        ),
        ("a.jsonl", GOOD.replace('"answer": "x"', '"answer": 1'), "from 0 or a position counted"),
        ("a.jsonl", GOOD.replace(', "y"', ""), "needs 2 to 26 options"),
        ("a.jsonl", GOOD.replace('"q"', '""'), "no question"),
        ("a.jsonl", '{"question": "q", "options": ["B", "A"], "answer": "A"}', "items.keys"),
        ("a.jsonl", "", "no usable items"),
        ("a.csv", "question,A,B,answer\nq,x,y,A\nq,x,y,z,A\n", "line 3: 5 cells under 4"),
        ("a.csv", "question,A,B,C,answer\nq,x,,z,A\n", "line 2: option 2 is empty"),
        ("a.csv", 'question,A,B,answer\n"q,x,y,A\n', "line 2: not valid CSV"),
        ("a.csv", "q,x,y,A\nq,x,y,C\n", "line 2: the key is 'C'"),
        ("a.csv", "frage,x,y,antwort\n", "expected a header"),
        ("a.pdf", "", "give a .csv"),
    ],
)
def test_a_bad_file_is_named_before_any_call(name, content, message):
    Path(name).write_bytes(content.encode("latin-1"))
    with pytest.raises(arena.InputError, match=message) as error:
        arena.run(agents=steady, items=name)
    assert name in str(error.value)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        ("Question,Expected Answer,Category", "--set items.answer=COLUMN"),
        ("Ticket,Expected Answer,Category", "--set items.question=..."),
    ],
)
def test_an_unknown_header_gets_one_error_whose_advice_works(header, advice):
    Path("a.csv").write_text(f"{header}\nWho ships it?,UPS,shipping\nWhen?,Monday,shipping\n")
    (said,) = quick_cli("items", "a.csv", status=2).stderr.splitlines()
    assert advice in said
    assert "'Expected Answer'" in said
    mapping = ["--set", "items.answer=Expected Answer"]
    mapping += ["--set", "items.question=Ticket"] * header.startswith("Ticket")
    read = json_lines(quick_cli("items", "a.csv", *mapping).stdout)
    assert [item["answer"] for item in read] == ["UPS", "Monday"]


def test_unusable_keys_are_counted_and_left_out():
    Path("a.csv").write_text("question,A,B,answer\nq1,x,y,A\nq2,x,y,\nq3,x,x,A\n")
    result = quick_cli("items", "a.csv")
    assert [item["question"] for item in json_lines(result.stdout)] == ["q1"]
    assert "1 of 3 items with no key, from line 3" in result.stderr
    assert "1 of 3 items that list their answer twice, from line 4" in result.stderr


def test_a_key_that_contradicts_its_index_is_pointed_out():
    item = {"question": "q", "options": ["x", "y"], "answer": "B", "answer_index": 0}
    result = quick_cli("items", write_lines("a.jsonl", [item]))
    assert json.loads(result.stdout)["answer"] == "x"
    assert "overrules a different 'answer' in 1 of 1" in result.stderr


def test_an_option_named_like_a_column_makes_no_header():
    Path("a.csv").write_text("What holds up a flower?,root,stem,leaf,B\n")
    assert loaded("a.csv") == [("What holds up a flower?", ["leaf", "root", "stem"], "stem")]


def test_printed_items_read_back():
    Path("a.csv").write_text("Blood?,B,A,O,A\n")
    printed = quick_cli("items", "a.csv").stdout
    assert json.loads(printed)["answer"] == "B"
    Path("b.jsonl").write_text(printed)
    assert quick_cli("items", "b.jsonl").stdout == printed


@pytest.mark.parametrize("last", ["All of the above.", "Both A and B", "A B and C", "a and c"])
def test_options_that_point_at_others_keep_their_order(last):
    options = ["w", "x", "y", last]
    items = [{"question": f"q{n}", "options": options, "answer": "D"} for n in range(8)]
    run = arena.run(agents=steady, items=write_lines("a.jsonl", items))
    assert all(shown == options for shown in run.transitions.options)


def test_the_built_in_bank_reads_without_warnings():
    assert read(ROOT / "tasks/items/general_knowledge.jsonl") == read("builtin")


def test_the_built_in_bank_gives_nothing_away():
    items = json_lines(quick_cli("items").stdout)
    assert len({item["question"] for item in items}) == len(items) >= 300
    assert all(len({option.lower() for option in item["options"]}) == 4 for item in items)

    def share_by_rank(measure, among):
        wins = Counter()
        for item in among:
            values = [measure(item["options"], option) for option in item["options"]]
            low, high = (rankdata(values, tie)[item["answer_index"]] for tie in ("min", "max"))
            wins.update(dict.fromkeys(range(int(low), int(high) + 1), 1 / (high - low + 1)))
        return [wins[rank] / len(among) for rank in (1, 2, 3, 4)]

    numeric = [item for item in items if all(option.isdigit() for option in item["options"])]
    even = pytest.approx([0.25] * 4, abs=0.03)
    assert share_by_rank(lambda options, option: options.index(option), items) == even
    assert share_by_rank(lambda _, option: len(option), items) == even
    assert share_by_rank(lambda _, option: int(option), numeric) == even
