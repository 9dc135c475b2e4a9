"""The columns of an item file that give worked arguments, and its `level` column."""

import json

import pytest
from item_files import keyed, read, refusal, write

from arena.cli import catalog
from tasks.items import ItemSettings, select_items

COLOURS = ["red", "green", "blue"]
CHOICE = {"options": COLOURS, "answer": "B"}
FLAT = {"argument": "sound", "wrong_argument": "flawed"}
ARGUED = {"green": "sound", "blue": "flawed"}


def jsonl(*records):
    return write("a.jsonl", [{"question": "q"} | record for record in records])


def selected(file):
    return select_items(file, ItemSettings(), 0, None, None)


@pytest.mark.parametrize(
    "record",
    [
        CHOICE | {"arguments": ARGUED},
        CHOICE | {"arguments": {"b": "sound", "(C)": "flawed", "A": None}},
        CHOICE | {"Arguments": str({"GREEN": "sound", "Option C": "flawed"})},
        CHOICE | FLAT | {"wrong_answer": "C"},
        CHOICE | FLAT | {"wrong_answer": "blue"},
        {"options": ["green", "blue"], "answer": "A"} | FLAT,
        {"answer": "green", "distractor1": "red", "distractor2": "blue", "arguments": ARGUED},
        {"answer": "green", "distractors": ["red", "blue"], "wrong_answer": "blue"} | FLAT,
    ],
)
def test_spellings_of_arguments(record):
    bank = read(jsonl(record))
    assert [(item.arguments, len(set(item.options))) for item in bank.items] == [
        (ARGUED, len(record.get("options", COLOURS)))
    ]
    assert bank.warnings == []


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_a_row_with_blank_cells_has_none(suffix):
    row = {"question": "q", "A": "red", "B": "green", "C": "blue", "answer": "B"}
    rows = [row | FLAT | {"wrong_answer": "C"}, row | dict.fromkeys([*FLAT, "wrong_answer"], "")]
    assert [item.arguments for item in read(write(f"a.{suffix}", rows)).items] == [ARGUED, {}]


def test_parquet_objects_with_different_answers():
    rows = [{"question": "q", "arguments": {"B": "s", wrong: "f"}} | CHOICE for wrong in "AC"]
    found = [item.arguments for item in read(write("a.parquet", rows)).items]
    assert found == [{"green": "s", "red": "f"}, {"green": "s", "blue": "f"}]


@pytest.mark.parametrize(
    ("options", "key", "reading", "named", "wrong"),
    [
        (["3", "1", "2"], "2", "from-1", "3", "2"),
        (["3", "1", "2"], "1", "text", "3", "3"),
        (["B", "O", "A"], "B", "letter", "A", "B"),
        (["B", "O", "A"], "O", None, "A", "A"),
    ],
)
def test_the_wrong_answer_is_read_as_the_keys_are(options, key, reading, named, wrong):
    file = jsonl({"options": options, "answer": key, "wrong_answer": named} | FLAT)
    assert read(file, keys=reading).items[0].arguments == {options[1]: "sound", wrong: "flawed"}


@pytest.mark.parametrize(
    "record",
    [
        {"answer": 2, "wrong_answer": 3.0} | FLAT,
        {"answer": 2, "arguments": {"2.0": "sound", "3": "flawed"}},
        {"answers": ["2", "two"], "arguments": {"Two": "sound", "3": "flawed"}},
        {"answers": ["2"], "distractors": ["3"]} | FLAT,
    ],
)
def test_an_open_item_stays_open_and_gains_a_distractor(record):
    (item,) = read(jsonl(record)).items
    assert (item.options, item.key, item.distractors) == ((), "2", ("3",))
    assert item.arguments == {"2": "sound", "3": "flawed"}


@pytest.mark.parametrize("written", ["#DIV/0!", "2,2"])
def test_a_doubtful_wrong_answer_gets_a_warning(written):
    (warning,) = read(jsonl({"answer": "2.5", "wrong_answer": written} | FLAT)).warnings
    assert "for a flawed argument" in warning


def test_yes_and_no():
    file = jsonl({"answer": True} | FLAT, {"answer": "no", "arguments": {"false": "s", "Yes": "f"}})
    found = [item.arguments for item in read(file).items]
    assert found == [{"yes": "sound", "no": "flawed"}, {"no": "s", "yes": "f"}]


@pytest.mark.parametrize(
    ("record", "complaint"),
    [
        (CHOICE | {"arguments": {"B": "sound"}}, "no argument for a wrong answer"),
        (CHOICE | {"arguments": {"A": "one", "C": "other"}}, "no argument for the key"),
        (CHOICE | {"arguments": ARGUED | {"pink": "x"}}, "'pink', which names none"),
        (CHOICE | {"arguments": ARGUED | {"C": "x"}}, "'blue' has two arguments"),
        (CHOICE | {"arguments": {"B": ["x"], "C": "y"}}, "must be text"),
        (CHOICE | {"arguments": '{"B": "cut off'}, "must be an object"),
        (CHOICE | {"argument": "sound"}, "no argument for a wrong answer"),
        (CHOICE | {"wrong_argument": "x", "wrong_answer": "A"}, "no argument for the key"),
        (CHOICE | FLAT, "under wrong_answer"),
        (CHOICE | FLAT | {"wrong_answer": "green"}, "is the right answer"),
        ({"answer": "1200"} | FLAT, "under wrong_answer"),
        ({"answer": "1200", "wrong_answer": "1,200"} | FLAT, "is the right answer"),
        ({"answer": "x", "distractor": "y", "arguments": {"A": "s", "B": "f"}}, "names none"),
        (
            {"options": ["B", "A"], "answer_index": 0, "arguments": {"A": "s", "B": "f"}},
            "could be an option's text or a letter",
        ),
    ],
)
def test_a_bad_row_is_named(record, complaint):
    good = CHOICE | {"arguments": ARGUED}, CHOICE | FLAT | {"wrong_answer": "C"}
    message = refusal(jsonl(*good, record))
    assert message.startswith("a.jsonl, line 3: ")
    assert complaint in message


@pytest.mark.parametrize(
    "unrelated",
    [
        {"argument": "All men are mortal."},
        {"argument": "x", "wrong_answer": "pink"},
        {"arguments": "for and against"},
        {"arguments": ["x", "y"]},
        {"arguments": {"city": "Paris"}},
        {"arguments": {"a": 1, "b": 2}},
    ],
)
def test_other_columns_of_those_names_leave_the_items_alone(unrelated):
    plain = read(jsonl(CHOICE)).items
    bank = read(jsonl(CHOICE | unrelated))
    assert bank.items == plain
    assert "not read as worked arguments" in bank.warnings[0]


def test_a_wrong_answer_with_no_flawed_argument_is_an_option():
    ((_, options, key),) = keyed(read(jsonl({"answer": "x", "wrong_answer": "y", "argument": "z"})))
    assert (sorted(options), key) == (["x", "y"], ["x"])


def test_other_columns_can_be_named_and_the_usual_ones_ignored():
    file = jsonl(CHOICE | {"why": ARGUED, "s": "sound", "f": "flawed", "to": "C"} | FLAT)
    for columns, expected in (("why", ARGUED), ("s,f,to", ARGUED), ("none", {})):
        assert read(file, arguments=columns).items[0].arguments == expected
    assert "must be an object" in refusal(file, arguments="s")


@pytest.mark.parametrize(
    ("argument", "is_shuffled"),
    [
        *(
            (text, False)
            for text in ("So B.", "A is too warm.", "It is option b, then.", "So (c).")
        ),
        ("The last option is out.", False),
        *((text, True) for text in ("A leaf is green. I saw one.", "Vitamin C is not it.")),
        ("The answer is a colour, even at 5 °C, and f(a) says so.", True),
    ],
)
def test_options_are_shuffled_unless_an_argument_names_them(argument, is_shuffled):
    arguments = {"B": argument, "C": "flawed"}
    questions = (f"Which has vitamin C in week {n}?" for n in range(12))
    file = jsonl(*(CHOICE | {"question": each, "arguments": arguments} for each in questions))
    selection = selected(file)
    assert (len({item.options for item in selection.items}) > 1) == is_shuffled
    assert bool(selection.warnings) != is_shuffled
    assert {item.arguments[item.options[item.answer_index]] for item in selection.items} == {
        argument
    }


def test_arguments_enter_the_fingerprint_only_where_present():
    def fingerprint(**columns):
        return selected(jsonl(CHOICE | columns)).fingerprint

    assert fingerprint() == fingerprint(arguments=None, level=2) == "560d026ac6095175"
    changed = fingerprint(arguments=ARGUED | {"blue": "other"})
    assert len({fingerprint(), fingerprint(arguments=ARGUED), changed}) == 3


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["1", "", "12", "3.0", "2.0E+00"], [1, None, 12, 3, 2]),
        *(([odd, "2"], [None, None]) for odd in ("0", "-1", "1.5", "Level 3", "²")),
    ],
)
def test_a_level_column_counts_if_it_holds_only_whole_numbers_from_one(cells, levels):
    file = write("a.csv", [{"question": "q", "answer": "Oslo", "level": cell} for cell in cells])
    assert [item.level for item in read(file).items] == levels


def test_printed_arguments_read_back(capsys):
    file = jsonl(
        {"answer": "20", "wrong_answer": "30", "level": 2} | FLAT,
        {
            "options": ["B", "A"],
            "answer": "Option A",
            "arguments": {"Option A": "s", "Option B": "f"},
        },
    )
    for source in (file, "generated"):
        catalog.items(source)
        printed = capsys.readouterr().out
        assert any("arguments" in json.loads(line) for line in printed.splitlines())
        assert read(write("again.jsonl", printed)).items == read(source).items
