"""Files that have been through pandas or a spreadsheet, and tables with more than questions."""

import re
from pathlib import Path

import pandas as pd
import pytest
from item_files import SHEET, edit_workbook, keyed, read, refusal, shared_strings, write
from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

FRAME = pd.DataFrame(
    {"question": ["Cap?", "Sum?"], "choices": [["Rome", "it's"], ["1", "2"]], "answer": ["B", "A"]}
)
ITEMS = [("Cap?", ["Rome", "it's"], ["it's"]), ("Sum?", ["1", "2"], ["1"])]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table"])
def test_each_json_orient(orient):
    FRAME.to_json("a.json", orient=orient)
    assert keyed(read("a.json")) == ITEMS


def test_nested_fields_that_were_saved_as_csv():
    nested = FRAME.assign(choices=[{"text": texts, "label": ["A", "B"]} for texts in FRAME.choices])
    nested.to_parquet("a.parquet")
    pd.read_parquet("a.parquet").to_csv("a.csv")
    assert keyed(read("a.csv")) == ITEMS

    stems = [{"stem": row.question, "choices": row.choices} for row in FRAME.itertuples()]
    pd.DataFrame({"question": stems, "answerKey": FRAME.answer}).to_csv("b.csv")
    assert keyed(read("b.csv")) == ITEMS


def test_a_table_with_no_header_and_what_pandas_adds_to_it():
    bare = pd.DataFrame([["Cap?", "Rome", "it's", "B"], ["Sum?", "1", "2", "A"]])
    bare.to_csv("a.csv", index=False)
    assert keyed(read("a.csv")) == ITEMS
    for header in (True, False):
        bare.to_csv("a.csv", header=header)
        assert "first column seems to number the rows" in refusal("a.csv")
        assert keyed(read("a.csv", question="2", options="3,4", answer="5")) == ITEMS


def test_a_number_is_its_options_text_with_or_without_a_decimal_point():
    file = write("a.csv", "question,A,B,C,answer\n1+2,3,1.5,1,3\n1+1,2,3.0,1,2\n6/2,1,3.0,2,3\n")
    assert "items.keys=text" in refusal(file)
    assert [item[2] for item in keyed(read(file, keys="text"))] == [["3"], ["2"], ["3.0"]]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("question,A,B,answer\nq,2,1,2\nr,3,4,1\n", "items.keys=... decides"),
        ("question,A,B,answer,gold\nq,x,y,A,B\n", "from 'answer', and not 'gold'"),
        ("question,A,B,C.,answer\nq,x,y,z,A\n", "'c.' is not taken as an option"),
        ("question,Option A,Option B,Option C (if any),answer\nq,x,y,z,A\n", "is not taken as"),
        ("key,question,response\nQ-1,Cap?,Paris\n", "'key' was taken as the answer"),
        ("Text,Question,Answer\nAl has 30.,How many?,30\n", "'text' is not shown"),
        ('question\tanswer\n"To be\tHamlet\nor\nIs 12"\ta foot\n', "may have joined rows"),
        ("question;answer\n1/8?;0,125\n", "decimal comma"),
    ],
)
def test_a_doubtful_reading_is_pointed_out(content, warning):
    assert warning in "\n".join(read(write("a.csv", content)).warnings)


@pytest.mark.parametrize(
    ("content", "setting"),
    [
        ("question,answer,correct_answer\nCap?,Rome,Paris\n", "items.answer"),
        ("question,target,prediction,correct\nCap?,Paris,Rome,False\n", "items.answer"),
        ("Question,Correct Answer,Answer 2,Answer 3\nCap?,Paris,Rome,Oslo\n", "items.options"),
    ],
)
def test_an_open_reading_is_not_guessed(content, setting):
    assert setting in refusal(write("a.csv", content))


@pytest.mark.parametrize("question", ["Was heißt „groß“?", "Que veut dire «\xa0été\xa0»\xa0?"])
def test_western_quotation_marks(question):
    Path("a.csv").write_bytes(f"question;answer\n{question};big\n".encode("cp1252"))
    assert read("a.csv").items[0].question == question


def workbook(question, key, number_format="General"):
    book = Workbook()
    book.active.append(["question", "answer"])
    book.active.append([question, key])
    book.active["B2"].number_format = number_format
    book.save("a.xlsx")
    return "a.xlsx"


def test_a_key_that_hides_digits_is_pointed_out():
    bank = read(workbook("An eighth?", 0.125, "0.00"))
    assert bank.items[0].key == "0.13"
    assert "fewer digits than the cell holds" in bank.warnings[0]
    assert read(workbook("An eighth?", 0.125, "0.0%")).warnings == []


def test_raised_text_is_not_flattened():
    raised = TextBlock(InlineFont(vertAlign="superscript"), "-3")
    file = workbook(CellRichText("What is 2", raised, "?"), 0.125)
    assert "cell A2 has raised or lowered text" in refusal(file)

    # Spreadsheet programs keep the text in a table of shared strings instead.
    runs = '<r><t>What is 2</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>-3</t></r>'
    shared = '<c r="A2" t="s"><v>0</v></c>'
    edits = {SHEET: lambda old: re.sub(r'<c r="A2".*?</c>', shared, old)}
    edit_workbook(file, edits | shared_strings(runs))
    assert read(file).items[0].question == "What is 2^(-3)"
