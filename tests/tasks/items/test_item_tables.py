"""Files as people save them."""

import json
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from item_files import SHEET, edit_workbook, keyed, read, refusal, workbook, write

from tasks.errors import InputError

SUFFIXES = [".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx"]
RECORDS = [
    {"question": "Café, or “tea”?", "A": "None", "B": "NA", "C": "007", "answer": "C"},
    {"question": "Two\nlines", "A": "1.50", "B": "x; y", "C": 'say "hi"', "answer": "A"},
]
EXPECTED = [
    ("Café, or “tea”?", ["None", "NA", "007"], ["007"]),
    ("Two\nlines", ["1.50", "x; y", 'say "hi"'], ["1.50"]),
]
ROWS = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
quick = settings(max_examples=30, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings_that_need_no_setting(suffix, encoding):
    text = (
        Path(write("a.csv", RECORDS)).read_text("utf-8") if suffix == ".csv" else "\n".join(LINES)
    )
    bank = read(write(f"b{suffix}", text.replace("\n", "\r\n").encode(encoding)))
    assert keyed(bank) == EXPECTED
    guesses = ["Windows-1252" in each and "items.encoding" in each for each in bank.warnings]
    assert guesses == [True] * (encoding == "cp1252")


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Москва", "cp1251"),
        ("日本の首都は東京です", "shift-jis"),
        ("中国的首都是北京", "gbk"),
        ("Wrocław leży nad Odrą", "cp1250"),
        ("Un café à Zürich", "mac-roman"),
        ("2 × 3", "cp1252"),
        ("Foë Sînî-Meçmülä", "cp1252"),
        ("café", "utf-16-le"),
    ],
)
def test_other_encodings_are_detected(word, encoding):
    plain = "What is the capital of Peru?,Lima\n" * 3 * (encoding == "cp1252")
    file = write("a.csv", f"question,answer\n{plain}q,{word}\n".encode(encoding))
    for named in (None, encoding):
        assert keyed(read(file, encoding=named))[-1] == ("q", [], [word])


def test_a_named_encoding_that_does_not_fit_is_refused():
    file = write("a.csv", b"question,answer\nq,caf\xe9\n")
    assert "a.csv is not utf-8 text" in refusal(file, encoding="utf-8")


def test_an_unusual_separator():
    file = write("a.csv", "question^answer\nq, then^12\n")
    assert keyed(read(file, separator="^")) == [("q, then", [], ["12"])]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("longest", [130, 137, 1000])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        "\n\ufeff".join(LINES),
        "\n \n".join(json.dumps(record, indent=2) for record in RECORDS),
    ],
)
def test_layouts_of_json(name, text, longest, monkeypatch):
    monkeypatch.setattr("tasks.items.tables.text.MAX_ROW_CHARACTERS", longest)
    assert keyed(read(write(name, text))) == EXPECTED


def test_lists_inside_a_json_object():
    assert keyed(read(write("a.json", {"version": 1.5, "tags": [1], "data": RECORDS}))) == EXPECTED
    file = write("a.json", {"train": RECORDS[:1], "test": RECORDS[1:]})
    assert "--set items.sheet=" in refusal(file)
    assert keyed(read(file, sheet="test")) == EXPECTED[1:]
    file = write("a.json", [RECORDS[0], {"answer": "A"}])
    assert refusal(file).startswith("a.json, line 9, record 2: no question")


def test_no_sheet_is_dropped_in_silence():
    offset = [["My quiz"], [], *([None, *row] for row in ROWS)]
    workbook(Notes=[["Read me"]], Empty=[], Quiz=offset).save("a.xlsx")
    bank = read("a.xlsx")
    assert keyed(bank) == EXPECTED
    assert "not 'Notes'" in bank.warnings[0]
    workbook(One=ROWS[:2], Two=ROWS[::2]).save("a.xlsx")
    assert "'One', 'Two'. Choose one with --set items.sheet=" in refusal("a.xlsx")
    assert "It has: 'One', 'Two'" in refusal("a.xlsx", sheet="Three")
    assert keyed(read("a.xlsx", sheet="two")) == EXPECTED[1:]
    assert [item.id for item in read("a.xlsx", sheet="*").items] == ["a/One-1", "a/Two-1"]


SHOWN = [
    (7, "000", "007"),
    (7.0, "General", "7"),
    (0.1 + 0.2, "General", "0.3"),
    (0.00001, "General", "0.00001"),
    (1.5, "0.00", "1.50"),
    (2.5, "0", "3"),
    (0.125, "0.0%", "12.5%"),
    (1234567.5, "#,##0.00", "1,234,567.50"),
    (-5, '"$"#,##0_);[Red]("$"#,##0)', "-$5"),
    (-5, "0.0", "-5.0"),
    (5, "#,##0.00\\ [$€-407]", "5.00 €"),
    (5, 'General" kg"', "5 kg"),
    (12345, "0.00E+00", "1.23E+04"),
    (1.75, "# ?/?", "1 3/4"),
    (551234, "000-0000", "055-1234"),
    (True, "General", "TRUE"),
    (date(1989, 11, 9), "mm-dd-yy", "1989-11-09"),
    (date(1989, 11, 9), "d mmmm yyyy", "9 November 1989"),
    (datetime(2024, 1, 2, 15, 4), "dd/mm/yy hh:mm", "02/01/24 15:04"),
    (time(15, 4), "h:mm AM/PM", "3:04 PM"),
    (timedelta(hours=30, minutes=5), "[h]:mm:ss", "30:05:00"),
    ("a_x000D_\nb", "General", "a\nb"),
]


def test_cells_come_out_as_they_are_shown():
    book = workbook(S=[["question", "answer"], *([f"q{code}", value] for value, code, _ in SHOWN)])
    for cell, (_, code, _) in zip(book["S"]["B"][1:], SHOWN, strict=True):
        cell.number_format = code
    book.save("a.xlsx")
    assert [item.key for item in read("a.xlsx").items] == [shown for *_, shown in SHOWN]


@pytest.mark.parametrize(
    ("cell", "stored", "message"),
    [
        ("=6*7", "", "row 2: the formula in B2 has no stored value"),
        ("=6*7", "0", "row 2: the formula in B2 has no stored value"),
        ("#DIV/0!", "", "row 2: cell B2 holds the error #DIV/0!"),
        ("=6*7", "42", None),
    ],
)
def test_formulas_and_errors(cell, stored, message):
    file = write("a.xlsx", [{"question": "q", "answer": cell, "notes": "#REF!"}])
    edit_workbook(file, {SHEET: lambda xml: re.sub("<v ?/>|<v></v>", f"<v>{stored}</v>", xml)})
    if message:
        assert f"a.xlsx, sheet 'Sheet', {message}" in refusal(file)
    else:
        assert keyed(read(file)) == [("q", [], ["42"])]


def test_merged_cells_and_false_dimensions():
    rows = [["passage", "question", "answer"], ["p", "q", 11], [None, "r", 12], [None, "s", 13]]
    book = workbook(S=rows)
    book["S"].merge_cells("A2:A3")
    book.save("a.xlsx")
    edit_workbook("a.xlsx", {SHEET: lambda xml: xml.replace('ref="A1:C4"', 'ref="A1:C2"')})
    assert [item.question for item in read("a.xlsx").items] == ["p\n\nq", "p\n\nr", "s"]


def test_the_types_of_parquet():
    table = pa.table(
        {
            "question": pa.array(["q"]).dictionary_encode(),
            "options": pa.array([[0.1, 0.2, 0.3]], pa.list_(pa.float32(), 3)),
            "answer": [1],
            "image": [b"\xff"],
            "extra": pa.array([[("k", "v")]], pa.map_(pa.string(), pa.string())),
        }
    )
    features = {"answer": {"names": ["A", "B", "C"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), "a.parquet")
    assert keyed(read("a.parquet")) == [("q", ["0.1", "0.2", "0.3"], ["0.2"])]
    assert read("a.parquet", domain="extra.k").items[0].domain == "v"
    assert "record 1: a value is binary data" in refusal("a.parquet", passage="image")


# A spreadsheet takes "=1" for a formula and "#N/A" for an error, and holds no control characters.
letters = st.characters(exclude_categories=["C"]) | st.sampled_from(list(",;|\t\n\"' "))
texts = st.sampled_from(["None", "NA", "007", "1.0", "true", "A", "question", "[1]"]) | st.text(
    letters, min_size=1, max_size=12
).map(str.strip).filter(lambda text: text and text[0] not in "=#")


@pytest.mark.parametrize("suffix", SUFFIXES)
@quick
@given(st.data())
def test_any_items_survive_each_format(suffix, data):
    count = data.draw(st.integers(2, 26))
    options = st.lists(texts, min_size=count, max_size=count, unique=True)
    rows = data.draw(
        st.lists(st.tuples(texts, options, st.integers(0, count - 1)), min_size=1, max_size=3)
    )
    records = [
        {"Question": q, **{f"Option {n}": t for n, t in enumerate(o, 1)}, "Answer": i + 1}
        for q, o, i in rows
    ]
    bank = read(write(f"a{suffix}", records), keys="from-1")
    assert keyed(bank) == [(q, o, [o[i]]) for q, o, i in rows]


def gives_sound_items_or_an_input_error(file):
    with suppress(InputError):
        for item in read(file).items:
            assert item.id and item.question and all(item.options) and all(item.answers)
            assert item.answer_index in (range(len(item.options)) if item.options else [None])
    return True


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(quick, max_examples=60)
@given(start=st.floats(0, 1), length=st.sampled_from([0, 1, 4, 10**6]), noise=st.binary(max_size=9))
def test_a_damaged_file_never_crashes(suffix, start, length, noise):
    clean = Path(f"clean{suffix}")
    data = (clean if clean.exists() else Path(write(clean, RECORDS))).read_bytes()
    cut = int(start * len(data))
    damaged = write(f"a{suffix}", data[:cut] + noise + data[cut + length :])
    assert gives_sound_items_or_an_input_error(damaged)


def test_no_damage_to_the_footer_of_parquet_aborts_the_process():
    pq.write_table(
        pa.table({"question": ["q"], "answer": [["x1"]]}), "a.parquet", store_schema=False
    )
    data = Path("a.parquet").read_bytes()
    for at in range(len(data) - 8 - int.from_bytes(data[-8:-4], "little"), len(data)):
        for byte in (b"\0", b"\4"):
            damaged = write("a.parquet", data[:at] + byte + data[at + 1 :])
            assert gives_sound_items_or_an_input_error(damaged)


names = st.sampled_from(
    [
        *("question", "options", "answer", "answer_index", "answer_idx", "answers", "distractors"),
        *("answerable", "label", "text", "choices", "labels", "mc1_targets", "passage", "id"),
        *("category", "metadata", "level", "a", "b"),
    ]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
)


@settings(quick, max_examples=200)
@given(st.lists(st.dictionaries(names, values, max_size=5), min_size=1, max_size=2))
def test_records_of_any_shape_never_crash(records):
    file = write("a.jsonl", [{"question": "q"} | record for record in records])
    assert gives_sound_items_or_an_input_error(file)
