"""`arena metrics`, mostly in this process, for speed."""

import json
import re
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from measure_cases import CASES, COUNT_CASES, assert_expected, each, human_cases, trials_of
from support import FIXTURES, quick_cli, write_lines
from typer.testing import CliRunner

from arena.cli.app import app
from arena.results.scoreboard import SCORE_COLUMNS
from tasks.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

PLAIN = "confidence,correct\n0.9,1\n0.85,0\n0.7,1\n0.333,0\n"


def invoke(text, *arguments, name="t.csv"):
    if text is not None:
        Path(name).write_text(text, encoding="utf-8")
    return CliRunner().invoke(app, ["metrics", name, *arguments], catch_exceptions=False)


def rows(text, *arguments, name="t.csv"):
    printed = invoke(text, "--json", *arguments, name=name).stdout
    return {row["metric"]: row | {"agent": None} for row in json.loads(printed)}


def values(text, *arguments):
    return {metric: row["value"] for metric, row in rows(text, *arguments).items()}


def table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


def check_counts(case):
    found = rows(table("stimulus,response,rating", *trials_of(case)))
    assert_expected(case, {metric: row["value"] for metric, row in found.items()})
    assert all(row["note"] for row in found.values() if row["value"] is None)
    assert "brier" not in found


# The command always pads.
@each([case for case in COUNT_CASES if case.get("pad_per_cell") != 0])
def test_reference_counts(case):
    check_counts(case)


def test_reference_counts_from_people():
    cases = human_cases()
    assert cases
    for case in cases:
        check_counts(case)


@each(CASES["confidence_cases"])
def test_reference_confidence(case):
    text = table("confidence,correct", case["confidence"], case["correct"])
    assert_expected(case, values(text, "--bins", str(case["n_bins"])))


def test_the_rows_are_those_of_score():
    Path("t.csv").write_text(PLAIN)
    printed = json.loads(quick_cli("metrics", "t.csv", "--json").stdout)
    assert {tuple(row) for row in printed} == {tuple(SCORE_COLUMNS)}
    assert {(row["agent"], row["task"]) for row in printed} == {("t.csv", "metrics")}


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("Study 1\n\nConfidence (%);Correct?\n90;Yes\n85;no\n70;TRUE\n33,3;0.0\n", []),
        ("\ufeffcorrect\tconf\n1.0\t90%\nn\t0.85\ny\t70 %\nFalse\t33.3%\n", []),
        (PLAIN.replace("0.85", "０．８５"), []),
        ("confidence,correct\n0.333,0\n0.7,1\n0.9,1\n0.85,0\n", []),
        (PLAIN.replace("confidence,correct", "P,is ok"), ["confidence=P", "correct=is ok"]),
    ],
)
def test_other_spellings_give_the_same_rows(text, arguments):
    assert rows(text, *(f"--set={argument}" for argument in arguments)) == rows(PLAIN)


def test_other_formats_give_the_same_rows():
    expected = rows(PLAIN)
    frame = pd.read_csv("t.csv").astype({"correct": bool})
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx")
    frame.to_json("t.json")
    write_lines("t.jsonl", frame.to_dict("records"))
    for name in ("t.parquet", "t.xlsx", "t.json", "t.jsonl"):
        assert rows(None, name=name) == expected


def test_a_sheet_that_hides_digits_is_pointed_out():
    book = openpyxl.Workbook()
    book.active.append(["confidence", "correct"])
    book.active.append([0.8765, 1])
    book.active["A2"].number_format = "0.0"
    book.save("t.xlsx")
    assert "rounded" in invoke(None, name="t.xlsx").stderr


def test_reading_as_percent_is_stated():
    assert "as percent" in invoke("confidence,correct\n90,1\n40,0").stderr


def test_incomplete_rows_are_left_out_and_counted():
    text = PLAIN + "NA,1\n0.5,\n"
    assert values(text) == values(PLAIN) | {"rows_left_out": 2}
    assert re.search("2 of 6 rows.*line 6, with no confidence", invoke(text).stderr)


@pytest.mark.parametrize(
    "text",
    ["confidence,correct\n,1", "stimulus,response,rating\na,,", "stimulus,response,conf\n,,1"],
)
def test_with_no_complete_row_everything_is_undefined(text):
    assert {m: v for m, v in values(text).items() if v is not None} == {"rows_left_out": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("confidence,correct\n1,0\n5,1", "t.csv, line 3.*--set scale=rating"),
        ("confidence,correct\n0.8,0\n85,1", "line 3.*line 2 has 0.8.*--set scale=percent"),
        ("confidence,correct\n80,0\n185,1", "line 3.*between 0 and 100%"),
        ("confidence,correct\n-0.2,0", "line 2.*scale=rating"),
        ("confidence,correct\nhigh,0", "line 2.*not a number"),
        ("confidence,correct\n0.5,0.5", "line 2.*true or false"),
        ("confidence,correct,item\n0.5,1,", "line 2.*item=none"),
        ("p,ok\n0.5,1", "It has: 'p', 'ok'.*--set confidence="),
        ("confidence,correct\n", "no trials"),
        ("stimulus,response,rating\na,a,0", "line 2.*scale=rating"),
        ("stimulus,response,rating\nleft,L,1\nright,R,2", "same labels"),
        ("stimulus,response,rating,correct\na,b,1,1", "line 2.*differ"),
    ],
)
def test_a_bad_table_is_refused_with_the_place_and_the_fix(text, message):
    with pytest.raises(InputError, match=message):
        invoke(text)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("scal=rating", "'scale'"), ("encoding=x", "utf-8"), ("item=q", "no column 'q'")],
)
def test_a_bad_setting_is_refused(setting, message):
    with pytest.raises(InputError, match=message):
        invoke(PLAIN, "--set", setting)


def test_a_rating_scale_gets_no_measure_of_probability():
    found = values("confidence,correct\n1,0\n5,1\n3,1", "--set", "scale=rating")
    assert found["auroc2"] == 1
    assert "ece_equal_width" not in found


STIMULUS, RESPONSE, RATING = trials_of(CASES["meta_d_cases"][0])


def test_labels_and_binned_confidence_give_the_fit_of_the_ratings():
    expected = values(table("stimulus,response,rating", STIMULUS, RESPONSE, RATING))
    words, confidence = [["No", "yes"][s] for s in STIMULUS], [0.4 + r / 5 for r in RATING]
    found = rows(table("stimulus,response,confidence", words, RESPONSE, confidence))
    for metric in ("criterion", "meta_d", "auroc2"):
        assert found[metric]["value"] == expected[metric]
    assert "3 ratings at 0.7, 0.9" in found["meta_d"]["note"]
    assert found["brier"]["value"] > 0


def test_ratings_sets_the_top_of_the_scale():
    text = table("stimulus,response,rating", STIMULUS, RESPONSE, RATING)
    assert values(text, "--ratings", "6")["meta_d"] != values(text)["meta_d"]
    with pytest.raises(InputError, match="above --ratings 2"):
        invoke(text, "--ratings", "2")


def test_three_classes_have_no_meta_d():
    found = rows("stimulus,response,rating\na,a,3\nb,c,1\nc,c,2")
    assert found["meta_d"]["value"] is None
    assert "two classes" in found["meta_d"]["note"]
    assert "misspelling" in invoke(None).stderr
    assert found["auroc2"]["value"] == 1


def test_repeats_of_an_item_are_resampled_together():
    columns = [i / 20 for i in range(20)], [int(i % 3 > 0) for i in range(20)], list(range(20))
    once, often = (
        rows(table("confidence,correct,item", *(column * times for column in columns)))["brier"]
        for times in (1, 9)
    )
    assert (often["low"], often["high"]) == pytest.approx((once["low"], once["high"]))


def test_agents_are_scored_apart_and_their_names_stay_text():
    text = "agent,confidence,correct\n[red]a\x1b[2J,0.9,1\nb,0.9,0"
    printed = json.loads(invoke(text, "--json").stdout)
    assert [row["value"] for row in printed if row["metric"] == "accuracy"] == [1, 0]
    assert "metrics: [red]a\\x1b[2J" in invoke(text).stdout


def test_an_export_is_scored_one_step_at_a_time():
    export = pd.read_json(FIXTURES / "runs/format-3/transitions.jsonl", lines=True, dtype=False)
    export.to_csv("t.csv")
    with pytest.raises(InputError, match=r"several steps.*arena score"):
        invoke(None)
    graded = export.dropna(subset=["correct", "confidence"])
    _, step = next(iter(graded.groupby(["agent", "task", "node", "role"])))
    step.to_csv("t.csv")
    assert values(None)["accuracy"] == pytest.approx(step.correct.astype(float).mean())


@pytest.mark.parametrize(
    "title", ["Subj_idx", "participant", "Subject ID", "sub", "PID", "subjectNr", "PROLIFIC_PID"]
)
def test_people_are_scored_apart(title):
    def accuracies(text, *arguments):
        printed = json.loads(invoke(text, "--json", *arguments).stdout)
        return {row["agent"]: row["value"] for row in printed if row["metric"] == "accuracy"}

    assert accuracies(f"{title},confidence,correct\n1,0.9,1\n2,0.8,0") == {"1": 1, "2": 0}
    assert accuracies(None, "--set", "participant=none") == {"t.csv": 0.5}
    both = f"agent,{title},confidence,correct\nx,1,0.9,1\nx,2,0.8,0"
    assert accuracies(both) == {"x/1": 1, "x/2": 0}


def test_a_subject_beside_an_agent_is_a_field_of_knowledge():
    assert values("agent,subject,confidence,correct\nx,law,0.9,1\nx,art,0.8,0")["accuracy"] == 0.5
