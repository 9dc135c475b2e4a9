"""What the columns of a file mean."""

import json
from collections import Counter

import pytest
from item_files import keyed, read, refusal, write
from support import json_lines, quick_cli

from arena.cli import catalog

COLOURS = ["red", "green", "blue"]
CHOICE = [("q", COLOURS, ["green"])]


def jsonl(*records):
    return write("a.jsonl", [{"question": "q"} | record for record in records])


@pytest.mark.parametrize(
    "record",
    [
        *({"options": COLOURS, "answer": key} for key in ("(b)", "GREEN", "Option B", "B. green")),
        {"options": COLOURS, "answer": ["B"]},
        {"options": COLOURS, "answer_index": 1.0, "answer": "green"},
        {"options": COLOURS, "correct_option": "b"},
        {"options": str(COLOURS), "answer": "B"},
        {"options": "['red' 'green'\n 'blue']", "answer": "B"},
        {"options": "red | green | blue", "answer": "B"},
        {"options": dict(zip("ABC", COLOURS, strict=True)), "answer_idx": "B", "answer": "green"},
        {"Answer A": "red", "Answer B": "green", "Answer C": "blue", "Correct": "B"},
        {"A": "red", "B": "green", "C": "blue", "D": float("nan"), "answer": "B"},
    ],
)
def test_spellings_of_options_and_keys(record):
    assert keyed(read(jsonl(record))) == CHOICE


@pytest.mark.parametrize(
    ("options", "key", "readings"),
    [
        (COLOURS, 1, {"from-0": "green", "from-1": "red"}),
        (["2", "3", "4"], "2", {"text": "2", "from-0": "4", "from-1": "3"}),
        (["B", "A", "O"], "A", {"text": "A", "letter": "B"}),
    ],
)
def test_an_ambiguous_key_names_the_setting_that_decides(options, key, readings):
    file = jsonl({"options": options, "answer": key})
    for way, answer in readings.items():
        assert f"--set items.keys={way}" in refusal(file)
        assert keyed(read(file, keys=way)) == [("q", options, [answer])]


def test_counting_from_both_ends_is_refused():
    file = jsonl(*({"options": COLOURS, "answer": key} for key in (0, 0, 3)))
    assert "line 3: the key '3' names none" in refusal(file)
    assert "line 1: the key '0' names none" in refusal(file, keys="from-1")


def test_a_label_is_not_trusted_where_other_keys_are_texts():
    file = jsonl(
        {"options": {"A": "x", "B": "y"}, "answer": "y"},
        {"options": {"A": "O", "B": "A"}, "answer": "A"},
    )
    assert "line 2: the key 'A' could be" in refusal(file)
    assert keyed(read(file, keys="text"))[1][2] == ["A"]


def test_a_mapping_reaches_nested_fields_and_lists_what_there_is():
    record = {"Frage": {"Text": "q"}, "wahl": [{"t": t} for t in COLOURS], "x": "B", "nr": 7}
    file = write("a.json", [record | {"fach": "art", "text": "p"}])
    mapping = {"question": "frage.text", "options": "wahl.t", "answer": "x"}
    (item,) = read(file, **mapping, id="nr", domain="fach", passage="text").items
    assert (item.id, item.question, item.key, item.domain) == ("7", "p\n\nq", "B", "art")
    message = refusal(file, **mapping, domain="thema")
    assert "no column 'thema', which --set items.domain names" in message
    assert "'frage.text'" in message


def test_a_mapping_by_title_and_by_number():
    titled = write("a.csv", "Mein Quiz\nLösung;Frage;eins;zwei;drei\n2;q;red;green;blue\n")
    mapping = ["question=Frage", "options=eins, zwei,drei", "answer=lösung", "keys=from-1"]
    printed = quick_cli("items", titled, *(f"--set=items.{each}" for each in mapping)).stdout
    assert json.loads(printed)["answer"] == "green"
    bare = write("b.csv", "B,q,red,green,blue\n")
    assert keyed(read(bare, question=2, options=[3, 4, 5], answer=1)) == CHOICE
    assert keyed(read(write("c.csv", "q,red,green,blue,2\n"), keys="from-1")) == CHOICE


@pytest.mark.parametrize(
    "content",
    [
        "question,eins,zwei,answer\nq,x,y,B\nr,x,y,A\n",
        "question,eins,zwei,answer\nq,x,y,2\nr,x,y,1\n",
        "question,eins,zwei,answer\nq,u,v,v\nr,x,y,x\n",
        "question,eins,zwei,answer\nq,u,v,zwei\nr,x,y,eins\n",
        "question,wahl,answer\nq,u|v|w,2\nr,x|y|z,3\n",
        "question,wahl,answer\nq,\"['uu', 'vv']\",vv\n",
        "question,B,C,answer\nq,uu,vv,vv\nr,xx,yy,yy\n",
        "question,answer\nWhich? 1) red 2) blue,2\n",
        "question,A,B,answer\nq,x,y,A\nr,,,B\n",
        "question,answer\nq,F\nr,N\n",
    ],
)
def test_missed_options_never_make_open_items(content):
    assert "--set items.options=" in refusal(write("a.csv", content))
    assert not any(item.options for item in read("a.csv", options="none").items)


def test_a_list_of_answers_beside_a_key_may_be_the_options():
    file = jsonl({"answers": COLOURS, "correct": "green"})
    assert "--set items.options=answers" in refusal(file)
    assert keyed(read(file, options="answers")) == CHOICE


@pytest.mark.parametrize(
    "wrong",
    [
        {"Incorrect Answer 1": "x", "Incorrect Answer 2": "None of the above", "wrong3": "y"},
        {"distractor3": "x", "distractor1": "None of the above", "distractor2": "y"},
        {"incorrect_answers": ["None of the above", "x", "y"]},
    ],
)
def test_right_and_wrong_columns_make_a_choice_that_hides_its_key(wrong):
    file = jsonl(*({"question": f"q{n}", "Correct Answer": "it"} | wrong for n in range(60)))
    items = read(file).items
    assert {item.options[item.answer_index] for item in items} == {"it"}
    assert {item.options[3] for item in items} == {"None of the above"}
    assert min(Counter(item.key for item in items)[letter] for letter in "ABC") > 8


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("answer", True, False),
        ("answer", "Yes", "NO"),
        ("answer", "TRUE", "false"),
        ("label", 1, 0),
    ],
)
def test_yes_and_no(column, yes, no):
    bank = read(jsonl({"passage": "p", column: yes}, {"passage": "p", column: no}))
    assert keyed(bank) == [("p\n\nq", ["yes", "no"], [answer]) for answer in ("yes", "no")]
    assert not bank.warnings


@pytest.mark.parametrize(
    ("record", "answers", "distractors"),
    [
        ({"answer": "007"}, ("007",), ()),
        ({"answer": "None"}, ("None",), ()),
        ({"answer": "oak", "incorrect": 3}, ("oak",), ()),
        ({"answer": "3.0"}, ("3.0",), ()),
        ({"answer": [460.0, 2.5]}, ("460", "2.5"), ()),
        ({"answer": "2 * 600 = <<2*600=1200>>1200\n#### 1,200"}, ("1200",), ()),
        ({"answer": "a; b"}, ("a; b",), ()),
        ({"answers": {"text": ["xx", "yy", "xx"]}}, ("xx", "yy"), ()),
        (
            {
                "Best Answer": "best",
                "Best Incorrect Answer": "bad",
                "Correct Answers": "fine; best; Unknown;",
                "Incorrect Answers": "bad; unknown.",
            },
            ("best", "fine", "Unknown"),
            ("bad",),
        ),
    ],
)
def test_open_answers(record, answers, distractors):
    (item,) = read(jsonl(record)).items
    assert (item.options, item.answer_index) == ((), None)
    assert (item.answers, item.distractors) == (answers, distractors)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("question;answer\nq;1234,5\n", "decimal comma"),
        ("question,answer\nq,#DIV/0!\n", "spreadsheet's error"),
        ("question,answer\nq,12\nTotal,12\n", "totals and not questions"),
        ("question,answer\nq,1\nr,0\n", "items.keys=text"),
        ("question,answer\nq,yes\nr,no\ns,yse\n", "not yes or no"),
        ("question,answer,\nq, then,12\n", "no title"),
        ("question,answer,notes\nq,12,\nr, then,12,\n", "more separators"),
        ("q,12\nquestion,answer\nr,13\n", "line 1: skipped"),
        ("question,A,B,D,answer\nq,x,y,z,A\n", "'d' is not taken as an option"),
        ("q,x,y,A\nr,x,y,B\ns, then,x,y,A\n", "more cells than most"),
    ],
)
def test_a_doubtful_reading_is_pointed_out(content, warning):
    assert warning in "\n".join(read(write("a.csv", content)).warnings)


def test_a_folder_has_unique_ids_that_do_not_depend_on_its_place():
    for root in ("one", "elsewhere/two"):
        write(f"{root}/b.csv", "question,answer\nq1,12\n")
        write(f"{root}/b.jsonl", [{"question": "q2", "answer": 13}])
        write(f"{root}/a/b.csv", "question,answer\nq1,12\n")
        for other in (".c.csv", "~$b.xlsx", "SOURCE.md", "LICENSE", ".git/x.json", "old.xls"):
            write(f"{root}/{other}", "{")
        bank = read(root)
        assert [item.id for item in bank.items] == ["a/b-1", "b.csv-1", "b.jsonl-1"]
        skipped, copied = bank.warnings
        assert skipped.endswith(": 'old.xls'.")
        assert "1 of 3 items repeat another" in copied
    for name in "xy":
        write(f"ids/{name}.csv", f"id,question,answer\n1,{name},12\n")
    assert [item.id for item in read("ids").items] == ["x:1", "y:1"]


def test_whatever_is_printed_reads_back(capsys):
    write("all/a.csv", "question,answer\nq,yes\n")
    write("all/b.csv", "question,answer,level\nq,K,3\nr,Na,4\ns,Fe,5\n")
    write("all/c.jsonl", [{"question": "q", "answerable": False}])
    write("all/d.jsonl", [{"question": "t", "answers": ["no"], "distractors": ["x; y"]}] * 2)
    write("all/e.jsonl", [{"question": "u", "answers": ["x; y", "z"], "distractors": ["w"]}])
    catalog.items("all")
    printed = capsys.readouterr().out
    assert read(write("again.jsonl", printed)).items == read("all").items
    assert [item.level for item in read("all").items if item.level] == [3, 4, 5]
    levelled = [record | {"level": 3} for record in json_lines(printed)]
    assert {item.level for item in read(write("again.jsonl", levelled)).items} == {3}


@pytest.mark.parametrize("options", ["problem,answer,x", "query,C,label", "stem,key,x"])
def test_options_named_like_columns_make_no_header(options):
    bank = read(write("a.csv", f"q,x,y,z,A\nr,{options},B\n"))
    assert [(item.question, item.key) for item in bank.items] == [("q", "A"), ("r", "B")]


@pytest.mark.parametrize(
    ("ending", "question", "last"),
    [
        ("a mix of\nred and blue", "q", "a mix of red and blue"),
        ("a mix of\n  red and\n  blue\nPick one.", "q Pick one.", "a mix of red and blue"),
        ("blue\n  Which is it?", "q Which is it?", "blue"),
        ("It is blue.\nchoose one", "q choose one", "It is blue."),
        ("blue\nanswer:", "q", "blue"),
    ],
)
def test_the_last_option_in_a_question_keeps_its_wrapped_line(ending, question, last):
    file = jsonl({"question": f"q\n(A) red\n(B) green\n(C) {ending}", "answer": "B"})
    [(asked, options, _)] = keyed(read(file))
    assert (asked.split(), options[-1].split()) == (question.split(), last.split())
